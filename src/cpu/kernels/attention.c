/* attention.c - attention and its gradient. A task is one head of one sample, and one more task zeroes the
 * padding rows.
 *
 * The head's keys and values are laid out in scratch for the GEMM. Queries then pass in blocks, so only
 * MT_QUERY_ROWS rows of scores exist at a time. */
#include "cpu/kernels/functions.h"
#include "cpu/kernels/gemm.h"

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

static block query_block(const head *h, int input, int64_t first, int64_t rows)
{
    return (block){query_part(h, &h->call->in[input], first), h->width, rows, h->size};
}

static block key_block(const head *h, bool values)
{
    return (block){key_part(h, &h->call->in[MT_ATTENTION_KV], values), 2 * h->width, h->keys, h->size};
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
    ISA(pack_transposed_b)(h.keys_across, h.keys_row, key_block(&h, false));
    return h;
}

/* out[rows][keys] = queries[rows][size] across[size][keys] */
static void against_keys(const head *h, float *out, const float *queries, const float *across, int64_t rows)
{
    ISA(gemm)
    (&(gemm){.m = rows,
             .n = h->keys_row,
             .k = h->size,
             .a = queries,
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

/* sums[keys][size] += weights[rows][keys]' queries[rows][size]. `spare` has room for both, as pairs. */
static void over_queries(const head *h, float *sums, float *weights, float *queries, int64_t rows,
                         float *spare)
{
    ISA(gemm)
    (&(gemm){.m = h->keys,
             .n = h->size_row,
             .k = rows,
             .a = by_columns(weights, h->keys_row, rows, h->keys, spare),
             .a_row = 1,
             .a_col = h->keys_row,
             .b = by_columns(queries, h->size_row, rows, h->size, spare + MT_QUERY_ROWS / 2 * h->keys_row),
             .b_row = h->size_row,
             .c = floats_at(sums),
             .c_row = h->size_row,
             .accumulate = true});
}

static void score_block(const head *h, int64_t first, int64_t rows)
{
    ISA(pack_a)(h->q, h->size_row, query_block(h, MT_ATTENTION_Q, first, rows));
    against_keys(h, h->scores, h->q, h->keys_across, rows);
}

/* Gives the padding, and the keys that the query may not see, scores whose probability is 0. */
static void hide_keys(const head *h, float *scores, int64_t query)
{
    const int64_t visible = h->call->attributes.causal ? mt_min(query + 1, h->keys) : h->keys;
    for (int64_t j = visible / LANES * LANES; j < h->keys; j += LANES)
        storef(scores + j, choose(first_lanes(visible - j), loadf(scores + j), splat(-INFINITY)));
}

static uint32_t drop_key(const head *h, int64_t query)
{
    const mt_view *control = &h->call->in[MT_ATTENTION_CONTROL];
    return mt_draw(element_key(control, h->call->attributes.salt, h->first_query + query),
                   (uint32_t)h->index);
}

/* Turns a row of scores into weights for the GEMM, with dropout applied, and stores the scores' log-sum-exp.
 * Returns the factor that makes the weights probabilities. */
static float softmax_row(const head *h, float *row, int64_t query)
{
    const float factor = h->call->attributes.factor;
    const dropper drop = dropper_of(h->call->attributes.rate);
    const int64_t keys = h->keys;
    float *log_sum = log_sum_at(h, &h->call->out[1], query);
    *log_sum = 0;
    if (keys == 0)
        return 0;
    hide_keys(h, row, query);
    vec most = loadf(row);
    for (int64_t j = LANES; j < keys; j += LANES)
        most = max_of(most, loadf(row + j));
    const float peak = lane_max(most);
    const uint32_t key = drop_key(h, query);
    vec sum = splat(0);
    for (int64_t j = 0; j < keys; j += LANES) {
        vec weight = exp2_of((loadf(row + j) - peak) * (factor * LOG2_E));
        sum += weight;
        store(words_at(row), j, LANES, dropped(drop, key, j, weight));
    }
    const float total = lane_sum(sum);
    *log_sum = peak * factor + logf(total);
    return 1 / total;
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
    ISA(pack_b)(values, h.size_row, key_block(&h, true));
    for (int64_t first = 0; first < h.queries; first += MT_QUERY_ROWS) {
        int64_t rows = mt_min(MT_QUERY_ROWS, h.queries - first);
        float shares[MT_QUERY_ROWS];
        score_block(&h, first, rows);
        for (int64_t i = 0; i < rows; i++)
            shares[i] = softmax_row(&h, h.scores + i * h.keys_row, first + i);
        float *sums = h.q;
        over_keys(&h, floats_at(sums), h.size_row, h.scores, values, rows);
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < h.size; j += LANES)
                store(query_part(&h, &call->out[0], first + i), j, h.size - j,
                      shares[i] * load(floats_at(sums), i * h.size_row + j, h.size - j));
    }
}

void ISA(attention)(const mt_cpu_job *job)
{
    mt_cpu_for(job, head_count(job->call) + 1, 1, attend);
}

/* On entry, `scores` is a row of q . key and `grads` a row of dy . value. On return they are the
 * probabilities after dropout, and the scores' gradient, both as words for the GEMM. */
static void softmax_grad_row(const head *h, float *scores, float *grads, int64_t query)
{
    const mt_call *call = h->call;
    const float factor = call->attributes.factor;
    const dropper drop = dropper_of(call->attributes.rate);
    const int64_t keys = h->keys;
    const float log_sum = *log_sum_at(h, &call->in[MT_ATTENTION_LOG_SUMS], query);
    const operand y = query_part(h, &call->in[MT_ATTENTION_Y], query);
    const operand dy = query_part(h, &call->in[MT_ATTENTION_DY], query);
    const uint32_t key = drop_key(h, query);
    vec sum = splat(0);
    for (int64_t j = 0; j < h->size; j += LANES)
        sum = fma_of(load(dy, j, h->size - j), load(y, j, h->size - j), sum);
    const float delta = lane_sum(sum);
    hide_keys(h, scores, query);
    for (int64_t j = 0; j < keys; j += LANES) {
        vec p = exp_of(loadf(scores + j) * factor - log_sum);
        vec keep = dropped(drop, key, j, splat(1));
        store(words_at(grads), j, LANES, p * (factor * fma_of(keep, loadf(grads + j), splat(-delta))));
        store(words_at(scores), j, LANES, p * keep);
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

static void add_rows(const head *h, float *sums, const float *values, int64_t rows)
{
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < h->size; j++)
            sums[j] += values[i * h->size_row + j];
}

static void differentiate(const mt_cpu_job *job, mt_range task)
{
    const mt_call *call = job->call;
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
    float *spare = take(&h, MT_QUERY_ROWS / 2, h.keys_row + h.size_row);
    ISA(pack_b)(keys, h.size_row, key_block(&h, false));
    ISA(pack_transposed_b)(values_across, h.keys_row, key_block(&h, true));
    clear_values(floats_at(dk), 2 * h.keys * h.size_row);
    float *dq_sums = bias_part(&h, MT_FLASH_DQ_BIAS);
    for (int64_t first = 0; first < h.queries; first += MT_QUERY_ROWS) {
        int64_t rows = mt_min(MT_QUERY_ROWS, h.queries - first);
        score_block(&h, first, rows);
        ISA(pack_a)(dy, h.size_row, query_block(&h, MT_ATTENTION_DY, first, rows));
        against_keys(&h, grads, dy, values_across, rows);
        for (int64_t i = 0; i < rows; i++)
            softmax_grad_row(&h, h.scores + i * h.keys_row, grads + i * h.keys_row, first + i);
        over_keys(&h, query_part(&h, &call->out[0], first), h.width, grads, keys, rows);
        over_queries(&h, dk, grads, h.q, rows, spare);
        over_queries(&h, dv, h.scores, dy, rows, spare);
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
