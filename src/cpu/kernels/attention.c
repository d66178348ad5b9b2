/* attention.c - attention and its gradient. A task is one head of one sample, and one more task zeroes the
 * padding rows.
 *
 * The head's keys and values are copied to scratch as fp32. Queries then pass in blocks, so only
 * MT_QUERY_ROWS rows of scores exist at a time. */
#include "cpu/kernels/functions.h"
#include "cpu/kernels/kernels.h"

typedef struct head {
    const mt_call *call;
    int64_t sample;
    int64_t index, size, width;   /* the head's number, its columns, and the columns of all heads */
    int64_t first_query, queries; /* the sample's rows */
    int64_t first_key, keys;
    int64_t size_row, keys_row; /* row strides in scratch, in whole vectors */
    float *scratch;             /* the part of the thread's scratch that is still free */
    float *keys_across;         /* the keys transposed, as [size][keys] */
    float *q, *scores;          /* [block][size] and [block][keys] */
} head;

static float *take(head *h, int64_t rows, int64_t stride)
{
    h->scratch += rows * stride;
    return h->scratch - rows * stride;
}

/* This head's part of a [rows, width] or a [rows, 2 width] tensor. */
static operand query_part(const head *h, const mt_view *view, int64_t query)
{
    return advanced(operand_of(view), (h->first_query + query) * h->width + h->index * h->size);
}

static operand key_part(const head *h, const mt_view *view, bool values)
{
    return advanced(operand_of(view), (2 * h->first_key + values) * h->width + h->index * h->size);
}

static float *log_sum_at(const head *h, const mt_view *view, int64_t query)
{
    return (float *)view->data + (h->first_query + query) * view->cols + h->index;
}

static head open_head(const mt_call *call, mt_range task)
{
    int64_t sample = task.part / call->attributes.heads;
    const int32_t *queries = (const int32_t *)call->in[MT_ATTENTION_QUERY_RANGES].data + 2 * sample;
    const int32_t *keys = (const int32_t *)call->in[MT_ATTENTION_KEY_RANGES].data + 2 * sample;
    head h = {.call = call,
              .sample = sample,
              .index = task.part % call->attributes.heads,
              .width = call->in[MT_ATTENTION_Q].cols,
              .first_query = queries[0],
              .queries = queries[1] - queries[0],
              .first_key = keys[0],
              .keys = keys[1] - keys[0],
              .scratch = task.scratch};
    h.size = h.width / call->attributes.heads;
    h.size_row = mt_round_up(h.size, LANES);
    h.keys_row = mt_round_up(h.keys, LANES);
    h.keys_across = take(&h, h.size, h.keys_row);
    h.q = take(&h, MT_QUERY_ROWS, h.size_row);
    h.scores = take(&h, MT_QUERY_ROWS, h.keys_row);
    ISA(transpose_block)
    (h.keys_across, h.keys_row, key_part(&h, &call->in[MT_ATTENTION_KV], false), 2 * h.width, h.keys, h.size);
    return h;
}

/* out[rows][keys] = block[rows][size] across[size][keys] */
static void against_keys(const head *h, float *out, const float *block, const float *across, int64_t rows)
{
    ISA(gemm)
    (&(gemm){.m = rows,
             .n = h->keys_row,
             .k = h->size,
             .a = block,
             .a_row = h->size_row,
             .a_col = 1,
             .b = across,
             .b_row = h->keys_row,
             .c = floats_at(out),
             .c_row = h->keys_row});
}

/* out[rows][size] = weights[rows][keys] down[keys][size], where the rows of `out` are `out_row` apart */
static void over_keys(const head *h, operand out, int64_t out_row, const float *weights, const float *down,
                      int64_t rows)
{
    ISA(gemm)
    (&(gemm){.m = rows,
             .n = h->size,
             .k = h->keys,
             .a = weights,
             .a_row = h->keys_row,
             .a_col = 1,
             .b = down,
             .b_row = h->size_row,
             .c = out,
             .c_row = out_row});
}

/* sums[keys][size] += weights[rows][keys]' block[rows][size] */
static void over_queries(const head *h, float *sums, const float *weights, const float *block, int64_t rows)
{
    ISA(gemm)
    (&(gemm){.m = h->keys,
             .n = h->size_row,
             .k = rows,
             .a = weights,
             .a_row = 1,
             .a_col = h->keys_row,
             .b = block,
             .b_row = h->size_row,
             .c = floats_at(sums),
             .c_row = h->size_row,
             .accumulate = true});
}

static void score_block(const head *h, int64_t first, int64_t rows)
{
    ISA(copy_block)
    (h->q, h->size_row, query_part(h, &h->call->in[MT_ATTENTION_Q], first), h->width, rows, h->size);
    against_keys(h, h->scores, h->q, h->keys_across, rows);
}

static int64_t visible_keys(const head *h, int64_t query)
{
    return h->call->attributes.causal ? mt_min(query + 1, h->keys) : h->keys;
}

static uint32_t drop_key(const head *h, int64_t query)
{
    const mt_view *control = &h->call->in[MT_ATTENTION_CONTROL];
    return mt_draw(element_key(control, h->call->attributes.salt, h->first_query + query),
                   (uint32_t)h->index);
}

/* Turn a row of scores into probabilities with dropout applied, and return the scores' log-sum-exp. */
static float softmax_row(const head *h, float *row, int64_t query)
{
    const float factor = h->call->attributes.factor;
    const dropper drop = dropper_of(h->call->attributes.rate);
    const int64_t visible = visible_keys(h, query);
    if (visible == 0)
        return 0;
    vec most = splat(row[0]);
    for (int64_t j = 0; j < visible; j += LANES)
        most = choose(first_lanes(visible - j) & (loadf(row + j) > most), loadf(row + j), most);
    float peak = most[0];
    for (int lane = 1; lane < LANES; lane++)
        peak = most[lane] > peak ? most[lane] : peak;
    vec sum = splat(0);
    for (int64_t j = 0; j < h->keys; j += LANES) {
        vec weight = only(first_lanes(visible - j), exp_of((loadf(row + j) - peak) * factor));
        sum += weight;
        storef(row + j, weight);
    }
    float total = lane_sum(sum);
    float share = 1 / total;
    uint32_t key = drop_key(h, query);
    for (int64_t j = 0; j < visible; j += LANES)
        storef(row + j,
               loadf(row + j) * (drop.threshold ? share * keep_factors(drop, key, j) : splat(share)));
    return peak * factor + logf(total);
}

static void clear_padding(const mt_view *view, const mt_view *ranges)
{
    int64_t used = ((const int32_t *)ranges->data)[2 * ranges->elements - 1];
    clear_values(advanced(operand_of(view), used * view->cols), (view->elements - used) * view->cols);
}

static int64_t head_count(const mt_call *call)
{
    return call->in[MT_ATTENTION_QUERY_RANGES].elements * call->attributes.heads;
}

static void attend(const mt_cpu_job *job, mt_range task)
{
    const mt_call *call = job->call;
    if (task.part == head_count(call)) {
        clear_padding(&call->out[0], &call->in[MT_ATTENTION_QUERY_RANGES]);
        clear_padding(&call->out[1], &call->in[MT_ATTENTION_QUERY_RANGES]);
        return;
    }
    head h = open_head(call, task);
    float *values = take(&h, h.keys, h.size_row);
    ISA(copy_block)
    (values, h.size_row, key_part(&h, &call->in[MT_ATTENTION_KV], true), 2 * h.width, h.keys, h.size);
    for (int64_t first = 0; first < h.queries; first += MT_QUERY_ROWS) {
        int64_t rows = mt_min(MT_QUERY_ROWS, h.queries - first);
        score_block(&h, first, rows);
        for (int64_t i = 0; i < rows; i++)
            *log_sum_at(&h, &call->out[1], first + i) = softmax_row(&h, h.scores + i * h.keys_row, first + i);
        over_keys(&h, query_part(&h, &call->out[0], first), h.width, h.scores, values, rows);
    }
}

void ISA(attention)(const mt_cpu_job *job)
{
    mt_cpu_for(job, head_count(job->call) + 1, 1, attend);
}

/* On entry, `scores` is a row of q . key and `grads` a row of dy . value. On return they are the
 * probabilities after dropout, and the scores' gradient. */
static void softmax_grad_row(const head *h, float *scores, float *grads, const float *dy, int64_t query)
{
    const mt_call *call = h->call;
    const float factor = call->attributes.factor;
    const dropper drop = dropper_of(call->attributes.rate);
    const int64_t visible = visible_keys(h, query);
    const float log_sum = *log_sum_at(h, &call->in[MT_ATTENTION_LOG_SUMS], query);
    const operand y = query_part(h, &call->in[MT_ATTENTION_Y], query);
    const uint32_t key = drop_key(h, query);
    vec sum = splat(0);
    for (int64_t j = 0; j < h->size; j += LANES)
        sum = fma_of(loadf(dy + j), load(y, j, h->size - j), sum);
    const float delta = lane_sum(sum);
    for (int64_t j = 0; j < h->keys; j += LANES) {
        vec p = only(first_lanes(visible - j), exp_of(loadf(scores + j) * factor - log_sum));
        vec keep = drop.threshold ? keep_factors(drop, key, j) : splat(1);
        storef(scores + j, p * keep);
        storef(grads + j, factor * p * (keep * loadf(grads + j) - delta));
    }
}

/* This head's columns of its sample's part of a bias's gradient, or NULL if the call has no such result. */
static float *bias_part(const head *h, mt_flash_result bias)
{
    const mt_view *out = h->call->out;
    if (h->call->op != MT_OP_FLASH_ATTENTION_GRAD || mt_values(&out[bias]) == 0)
        return NULL;
    int64_t first = bias == MT_FLASH_DKV_BIAS ? mt_values(&out[MT_FLASH_DQ_BIAS]) : 0;
    return (float *)out[MT_FLASH_PARTS].data + h->sample * out[MT_FLASH_PARTS].cols + first +
           h->index * h->size;
}

static void add_rows(const head *h, float *sums, const float *block, int64_t rows)
{
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < h->size; j++)
            sums[j] += block[i * h->size_row + j];
}

static void differentiate(const mt_cpu_job *job, mt_range task)
{
    const mt_call *call = job->call;
    const mt_view *kv = &call->in[MT_ATTENTION_KV];
    if (task.part == head_count(call)) {
        clear_padding(&call->out[0], &call->in[MT_ATTENTION_QUERY_RANGES]);
        clear_padding(&call->out[1], &call->in[MT_ATTENTION_KEY_RANGES]);
        return;
    }
    head h = open_head(call, task);
    float *keys = take(&h, h.keys, h.size_row);
    float *values_across = take(&h, h.size, h.keys_row);
    float *dk = take(&h, h.keys, h.size_row);
    float *dv = take(&h, h.keys, h.size_row);
    float *dy = take(&h, MT_QUERY_ROWS, h.size_row);
    float *grads = take(&h, MT_QUERY_ROWS, h.keys_row);
    ISA(copy_block)(keys, h.size_row, key_part(&h, kv, false), 2 * h.width, h.keys, h.size);
    ISA(transpose_block)(values_across, h.keys_row, key_part(&h, kv, true), 2 * h.width, h.keys, h.size);
    clear_values(floats_at(dk), 2 * h.keys * h.size_row);
    float *dq_sums = bias_part(&h, MT_FLASH_DQ_BIAS);
    for (int64_t first = 0; first < h.queries; first += MT_QUERY_ROWS) {
        int64_t rows = mt_min(MT_QUERY_ROWS, h.queries - first);
        score_block(&h, first, rows);
        ISA(copy_block)
        (dy, h.size_row, query_part(&h, &call->in[MT_ATTENTION_DY], first), h.width, rows, h.size);
        against_keys(&h, grads, dy, values_across, rows);
        for (int64_t i = 0; i < rows; i++)
            softmax_grad_row(&h, h.scores + i * h.keys_row, grads + i * h.keys_row, dy + i * h.size_row,
                             first + i);
        over_keys(&h, query_part(&h, &call->out[0], first), h.width, grads, keys, rows);
        over_queries(&h, dk, grads, h.q, rows);
        over_queries(&h, dv, h.scores, dy, rows);
        if (dq_sums) { /* of dq before it is rounded */
            over_keys(&h, floats_at(h.q), h.size_row, grads, keys, rows);
            add_rows(&h, dq_sums, h.q, rows);
        }
    }
    float *dkv_sums = bias_part(&h, MT_FLASH_DKV_BIAS);
    if (dkv_sums) {
        add_rows(&h, dkv_sums, dk, h.keys);
        add_rows(&h, dkv_sums + h.width, dv, h.keys);
    }
    for (int64_t j = 0; j < h.keys; j++) {
        copy_values(advanced(key_part(&h, &call->out[1], false), j * 2 * h.width),
                    floats_at(dk + j * h.size_row), h.size);
        copy_values(advanced(key_part(&h, &call->out[1], true), j * 2 * h.width),
                    floats_at(dv + j * h.size_row), h.size);
    }
}

void ISA(attention_grad)(const mt_cpu_job *job)
{
    mt_cpu_for(job, head_count(job->call) + 1, 1, differentiate);
}

/* The CPU's fusion never asks for the flash ops. It runs them so that the self-test can check a GPU's. It
 * stores no masks, and hashes every decision again. */
void ISA(flash_attention)(const mt_cpu_job *job)
{
    ISA(attention)(job);
}

void ISA(flash_attention_grad)(const mt_cpu_job *job)
{
    const mt_view *out = job->call->out;
    const mt_view *parts = &out[MT_FLASH_PARTS];
    clear_values(operand_of(parts), mt_values(parts));
    ISA(attention_grad)(job);
    float *first = parts->data;
    for (int bias = MT_FLASH_DQ_BIAS; bias <= MT_FLASH_DKV_BIAS; first += mt_values(&out[bias++]))
        ISA(sum_parts)(out[bias].data, first, parts->elements, parts->cols, mt_values(&out[bias]));
}
