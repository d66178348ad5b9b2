/* reference_decoding.c - the references of the ops that decode one token at a time. */
#include "reference/reference.h"

void mt_reference_append(const mt_operands *o)
{
    const mt_view *cache = &o->call->out[0];
    int64_t position = o->call->attributes.position;
    for (int64_t i = 0; i < mt_values(cache); i++) {
        int64_t row = i / cache->cols;
        if (row % cache->tokens == position)
            o->out[0][i] = o->in[0][row / cache->tokens * cache->cols + i % cache->cols];
        else if (position == 0)
            o->out[0][i] = 0;
    }
}

static double score_of(const double *q, const double *key, int64_t size)
{
    double sum = 0;
    for (int64_t j = 0; j < size; j++)
        sum += q[j] * key[j];
    return sum / sqrt((double)size);
}

/* `kv` points at the head's columns in the first of `count` rows, each of 2 `width` values. */
static void attend(const double *q, const double *kv, int64_t count, int64_t size, int64_t width, double *y)
{
    double peak = -INFINITY, total = 0;
    for (int64_t key = 0; key < count; key++)
        peak = fmax(peak, score_of(q, kv + key * 2 * width, size));
    for (int64_t key = 0; key < count; key++)
        total += exp(score_of(q, kv + key * 2 * width, size) - peak);
    for (int64_t j = 0; j < size; j++)
        y[j] = 0;
    for (int64_t key = 0; key < count; key++) {
        double probability = exp(score_of(q, kv + key * 2 * width, size) - peak) / total;
        for (int64_t j = 0; j < size; j++)
            y[j] += probability * kv[(key * 2 + 1) * width + j];
    }
}

void mt_reference_decode_attention(const mt_operands *o)
{
    const mt_call *call = o->call;
    const int32_t *ranges = call->in_count > 2 ? call->in[2].data : NULL;
    int64_t width = call->in[0].cols, size = width / call->attributes.heads;
    for (int64_t sample = 0; sample < call->in[0].elements; sample++) {
        int64_t first = ranges ? ranges[2 * sample] : sample * call->in[1].tokens;
        int64_t count = ranges ? ranges[2 * sample + 1] - first : call->attributes.most_keys;
        for (int64_t col = 0; col < width; col += size)
            attend(o->in[0] + sample * width + col, o->in[1] + first * 2 * width + col, count, size, width,
                   o->out[0] + sample * width + col);
    }
}
