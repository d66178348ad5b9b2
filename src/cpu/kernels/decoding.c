/* decoding.c - append a token to a cache, and attend with one query for each sample.
 *
 * One query uses each key once, so keys and values are read where they lie. */
#include "cpu/kernels/functions.h"
#include "cpu/kernels/kernels.h"

static void append_elements(const mt_cpu_job *job, mt_range r)
{
    const mt_view *cache = &job->call->out[0];
    const int64_t cols = cache->cols;
    const int64_t position = job->call->attributes.position;
    for (int64_t e = r.begin; e < r.end; e++) {
        const operand tokens = advanced(operand_of(cache), e * cache->tokens * cols);
        if (position == 0)
            clear_values(tokens, cache->tokens * cols);
        copy_values(advanced(tokens, position * cols), advanced(operand_of(&job->call->in[0]), e * cols),
                    cols);
    }
}

void ISA(append)(const mt_cpu_job *job)
{
    const mt_view *x = &job->call->in[0];
    mt_cpu_for(job, x->elements, mt_cpu_grain(x->cols), append_elements);
}

/* One head of one sample. */
typedef struct head {
    operand q, keys, values, y;
    int64_t size;          /* its columns */
    int64_t count, stride; /* of its keys, and of its values */
} head;

static head head_of(const mt_call *call, int64_t sample, int64_t index)
{
    const mt_view *kv = &call->in[1];
    const int64_t width = call->in[0].cols;
    const int64_t size = width / call->attributes.heads;
    const int32_t *range = call->in_count > 2 ? (const int32_t *)call->in[2].data + 2 * sample : NULL;
    const int64_t first_key = range ? range[0] : sample * kv->tokens;
    const operand keys = advanced(operand_of(kv), first_key * kv->cols + index * size);
    return (head){.q = advanced(operand_of(&call->in[0]), sample * width + index * size),
                  .keys = keys,
                  .values = advanced(keys, width),
                  .y = advanced(operand_of(&call->out[0]), sample * width + index * size),
                  .size = size,
                  .count = range ? range[1] - range[0] : call->attributes.most_keys,
                  .stride = kv->cols};
}

/* Write q . key for each key, and return the largest. */
static float score_keys(const head *h, float *scores)
{
    float peak = -INFINITY;
    for (int64_t key = 0; key < h->count; key++) {
        vec sum = splat(0);
        for (int64_t j = 0; j < h->size; j += LANES)
            sum = fma_of(load(h->q, j, h->size - j), load(h->keys, key * h->stride + j, h->size - j), sum);
        scores[key] = lane_sum(sum);
        peak = scores[key] > peak ? scores[key] : peak;
    }
    return peak;
}

static void attend(const head *h, float factor, float *weights)
{
    const float peak = score_keys(h, weights);
    vec total = splat(0);
    for (int64_t key = 0; key < h->count; key += LANES) {
        vec scores = load(floats_at(weights), key, h->count - key);
        vec weight = only(first_lanes(h->count - key), exp_of((scores - peak) * factor));
        total += weight;
        storef(weights + key, weight);
    }
    const float share = h->count > 0 ? 1 / lane_sum(total) : 0;
    for (int64_t j = 0; j < h->size; j += LANES) {
        vec sum = splat(0);
        for (int64_t key = 0; key < h->count; key++)
            sum = fma_of(splat(weights[key]), load(h->values, key * h->stride + j, h->size - j), sum);
        store(h->y, j, h->size - j, share * sum);
    }
}

/* The range counts through the heads of all samples. */
static void attend_heads(const mt_cpu_job *job, mt_range r)
{
    const mt_attributes *a = &job->call->attributes;
    for (int64_t i = r.begin; i < r.end; i++) {
        const head h = head_of(job->call, i / a->heads, i % a->heads);
        attend(&h, a->factor, r.scratch);
    }
}

void ISA(decode_attention)(const mt_cpu_job *job)
{
    const mt_attributes *a = &job->call->attributes;
    const mt_view *kv = &job->call->in[1];
    mt_cpu_for(job, job->call->in[0].elements * a->heads, mt_cpu_grain(a->most_keys * kv->cols / a->heads),
               attend_heads);
}
