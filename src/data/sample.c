#include "data/sample.h"

enum { WORD_BYTES = 4 };

static int64_t words_per_element(const mt_input *input)
{
    if (input->role == MT_ROLE_RANGE || input->role == MT_ROLE_GIVEN)
        return 0;
    return input->role == MT_ROLE_IDENTITY ? 1 : input->shape.tokens * input->shape.cols;
}

static int64_t place(const mt_layout *layout, const mt_counts *counts, int64_t starts[MT_MAX_INPUTS])
{
    int64_t words = 0;
    for (int i = 0; i < layout->input_count; i++) {
        starts[i] = words;
        words += counts->of[layout->inputs[i].shape.space] * words_per_element(&layout->inputs[i]);
    }
    return words * WORD_BYTES;
}

int64_t mt_sample_most_bytes(const mt_layout *layout)
{
    int64_t starts[MT_MAX_INPUTS];
    mt_counts largest = mt_layout_largest_sample(layout);
    return place(layout, &largest, starts);
}

void mt_sample_start(mt_sample *sample, const mt_counts *counts)
{
    sample->counts = *counts;
    sample->counts.of[MT_SAMPLES] = 1;
    memset(sample->memory, 0, (size_t)place(sample->layout, &sample->counts, sample->starts));
    memset(sample->tallies, 0, sizeof sample->tallies);
    sample->tallies[MT_TALLY_SAMPLES] = 1;
}

static void *element_of(const mt_sample *sample, int input, int64_t element)
{
    int64_t word = sample->starts[input] + element * words_per_element(&sample->layout->inputs[input]);
    return (char *)sample->memory + word * WORD_BYTES;
}

float *mt_sample_floats(const mt_sample *sample, int input, int64_t element)
{
    return element_of(sample, input, element);
}

int32_t *mt_sample_integer(const mt_sample *sample, int input, int64_t element)
{
    return element_of(sample, input, element);
}

void mt_sample_set_slot(const mt_sample *sample, int space, int64_t element, int64_t slot)
{
    *mt_sample_integer(sample, sample->layout->spaces[space].identity, element) = (int32_t)slot;
}
