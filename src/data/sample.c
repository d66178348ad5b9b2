#include "data/sample.h"

#include "base/avx2.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

enum { WORD_BYTES = 4 };

static int64_t words_per_element(const mt_input *input)
{
    if (input->role == MT_ROLE_RANGE || input->role == MT_ROLE_PROBE_INPUT)
        return 0;
    return input->role == MT_ROLE_IDENTITY ? 1 : input->shape.tokens * input->shape.cols;
}

static int64_t place(const mt_layout *layout, const mt_counts *counts, int64_t starts[MT_MAX_INPUTS])
{
    int64_t words = 0;
    for (int i = 0; i < layout->input_count; i++) {
        starts[i] = words;
        words += counts->of[layout->inputs[i].shape.axis] * words_per_element(&layout->inputs[i]);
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
    memset(sample->counters, 0, sizeof sample->counters);
    sample->counters[MT_COUNTER_SAMPLES] = 1;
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

void mt_sample_set_slot(const mt_sample *sample, int axis, int64_t element, int64_t slot)
{
    *mt_sample_integer(sample, sample->layout->axes[axis].identity, element) = (int32_t)slot;
}

#ifdef __SSE2__
/* Rounds four floats to bf16, to nearest even. The results are sign-extended, so that narrowing them to 16
 * bits does not saturate. */
static __m128i rounded_halves(__m128 values)
{
    __m128i bits = _mm_castps_si128(values);
    __m128i odd = _mm_and_si128(_mm_srli_epi32(bits, 16), _mm_set1_epi32(1));
    return _mm_srai_epi32(_mm_add_epi32(_mm_add_epi32(bits, _mm_set1_epi32(0x7fff)), odd), 16);
}
#endif

#if MT_HAVE_X86
/* As rounded_halves, for eight floats. */
MT_FOR_AVX2 static __m256i rounded_halves_avx2(__m256 values)
{
    __m256i bits = _mm256_castps_si256(values);
    __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    return _mm256_srai_epi32(_mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7fff)), odd), 16);
}

/* Returns how many values it has rounded: it stops before a NaN, or the last few. */
MT_FOR_AVX2 static int64_t round_with_avx2(mt_bf16 *to, const float *from, int64_t count)
{
    int64_t i = 0;
    for (; i + 16 <= count; i += 16) {
        __m256 low = _mm256_loadu_ps(from + i);
        __m256 high = _mm256_loadu_ps(from + i + 8);
        if (_mm256_movemask_ps(_mm256_cmp_ps(low, high, _CMP_UNORD_Q)))
            break;
        __builtin_prefetch(to + i + 1024, 1);
        /* Packing works within each half of a register, and the permutation restores the order. */
        __m256i packed = _mm256_packs_epi32(rounded_halves_avx2(low), rounded_halves_avx2(high));
        _mm256_storeu_si256((void *)(to + i), _mm256_permute4x64_epi64(packed, 0xd8));
    }
    return i;
}
#endif

static void round_to_bf16(mt_bf16 *restrict to, const float *restrict from, int64_t count)
{
    int64_t i = 0;
#if MT_HAVE_X86
    if (mt_has_avx2())
        i = round_with_avx2(to, from, count);
#endif
#ifdef __SSE2__
    /* This takes a third of the instructions that compilers make of mt_to_bf16. That function takes over at
     * the first NaN. */
    for (; i + 8 <= count; i += 8) {
        __m128 low = _mm_loadu_ps(from + i);
        __m128 high = _mm_loadu_ps(from + i + 4);
        if (_mm_movemask_ps(_mm_cmpunord_ps(low, high)))
            break;
        _mm_storeu_si128((void *)(to + i), _mm_packs_epi32(rounded_halves(low), rounded_halves(high)));
    }
#endif
    for (; i < count; i++)
        to[i] = mt_to_bf16(from[i]);
}

int64_t mt_finished_bytes(const mt_layout *layout, const mt_counts *counts)
{
    int64_t bytes = 0;
    for (const mt_input *input = layout->inputs; input < layout->inputs + layout->input_count; input++)
        bytes += counts->of[input->shape.axis] *
                 mt_round_up(words_per_element(input) * mt_dtype_bytes(input->type), WORD_BYTES);
    return bytes;
}

void mt_sample_finish(mt_sample *to, const mt_sample *filled)
{
    void *memory = to->memory;
    *to = *filled;
    to->memory = memory;
    int64_t words = 0;
    for (int i = 0; i < to->layout->input_count; i++) {
        const mt_input *input = &to->layout->inputs[i];
        int64_t values = to->counts.of[input->shape.axis] * words_per_element(input);
        to->starts[i] = words;
        words += mt_ceil_div(values * mt_dtype_bytes(input->type), WORD_BYTES);
        if (input->type == MT_BF16)
            round_to_bf16(element_of(to, i, 0), element_of(filled, i, 0), values);
        else
            memcpy(element_of(to, i, 0), element_of(filled, i, 0), (size_t)values * WORD_BYTES);
    }
}

mt_status mt_reader_open(const mt_sample_reader *kind, const void *model, mt_heap *heap, void **reader,
                         mt_error *err)
{
    *reader = kind->open ? NULL : (void *)model;
    return kind->open ? kind->open(model, heap, reader, err) : MT_OK;
}

void mt_reader_close(const mt_sample_reader *kind, void *reader)
{
    if (reader && kind->close)
        kind->close(reader);
}
