#include "data/collate.h"

#include "base/streaming.h"

static float weight_scale(const mt_collation *collation, const mt_input *input)
{
    double counter = collation->batch_counters ? collation->batch_counters[input->refers_to] : 1;
    return counter > 0 ? (float)(1 / counter) : 0;
}

/* Writes one input of sample `index`. `before` counts the elements of the samples before this one.
 * Returns the end of what it wrote. */
static void *collate_input(const mt_collation *collation, int64_t index, int input_index,
                           const mt_counts *before, void *to)
{
    const mt_sample *sample = collation->samples[index];
    const mt_input *input = &sample->layout->inputs[input_index];
    int64_t values = mt_shape_values(input->shape, &sample->counts);
    const float *floats = mt_sample_floats(sample, input_index, 0);
    const int32_t *integers = mt_sample_integer(sample, input_index, 0);
    int32_t *out = to;
    switch (input->role) {
    case MT_ROLE_DATA:
    case MT_ROLE_LABEL:
        mt_copy_past_cache(to, floats, (size_t)(values * mt_dtype_bytes(input->type)));
        break;
    case MT_ROLE_WEIGHT:
        mt_scale_past_cache(to, floats, values, weight_scale(collation, input));
        break;
    case MT_ROLE_INDEX:
        for (int64_t i = 0; i < values; i++)
            out[i] = integers[i] < 0 ? -1 : (int32_t)(before->of[input->refers_to] + integers[i]);
        break;
    case MT_ROLE_IDENTITY:
        for (int64_t e = 0; e < values / 2; e++) {
            out[2 * e] =
                (int32_t)(collation->first_index + (collation->numbers_by_index ? sample->index : index));
            out[2 * e + 1] = integers[e];
        }
        break;
    case MT_ROLE_RANGE:
        out[0] = (int32_t)before->of[input->refers_to];
        out[1] = (int32_t)(before->of[input->refers_to] + sample->counts.of[input->refers_to]);
        break;
    case MT_ROLE_PROBE_INPUT:
        memset(to, 0, (size_t)values * sizeof(float));
        break;
    }
    return (char *)to + values * mt_dtype_bytes(input->type);
}

static void pad(const mt_input *input, const mt_counts *used, const mt_counts *capacity, void *to)
{
    int64_t values = mt_shape_values(input->shape, capacity) - mt_shape_values(input->shape, used);
    if (input->role == MT_ROLE_RANGE) {
        for (int64_t i = 0; i < values; i++)
            ((int32_t *)to)[i] = (int32_t)used->of[input->refers_to];
    } else {
        bool minus_one = input->role == MT_ROLE_INDEX || input->role == MT_ROLE_LABEL;
        memset(to, minus_one ? 0xff : 0, (size_t)(values * mt_dtype_bytes(input->type)));
    }
}

int64_t mt_collate(const mt_collation *collation, char *buffer)
{
    const mt_layout *layout = collation->layout;
    int64_t offsets[MT_MAX_INPUTS];
    int64_t bytes = mt_layout_place(layout, collation->capacity, offsets);
    void *ends[MT_MAX_INPUTS] = {NULL}; /* of what has been written of each input */
    for (int i = 0; i < layout->input_count; i++)
        ends[i] = buffer + offsets[i];
    mt_counts used = {{0}};
    for (int64_t n = 0; n < collation->count; n++) {
        for (int i = 0; i < layout->input_count; i++)
            ends[i] = collate_input(collation, n, i, &used, ends[i]);
        mt_counts_add(&used, &collation->samples[n]->counts);
    }
    for (int i = 0; i < layout->input_count; i++)
        pad(&layout->inputs[i], &used, collation->capacity, ends[i]);
    mt_finish_stores_past_cache();
    return bytes;
}

void mt_collate_finish(const mt_collation *collation, const mt_counts *counts, char *buffer)
{
    int64_t offsets[MT_MAX_INPUTS];
    mt_layout_place(collation->layout, collation->capacity, offsets);
    for (int i = 0; i < collation->layout->input_count; i++) {
        const mt_input *input = &collation->layout->inputs[i];
        const int64_t values = mt_shape_values(input->shape, counts);
        void *at = buffer + offsets[i];
        if (input->role == MT_ROLE_WEIGHT) {
            const float scale = weight_scale(collation, input);
            for (int64_t v = 0; v < values; v++)
                ((float *)at)[v] *= scale;
        }
        for (int64_t v = 0; input->role == MT_ROLE_IDENTITY && v < values; v += 2)
            ((int32_t *)at)[v] += (int32_t)collation->first_index;
    }
}
