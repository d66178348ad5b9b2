/* mixer_group.h - what the fused Mixer's forward and backward kernels share: their scratch, and the steps
 * that bring a group of elements into it.
 *
 * A few elements at a time pass through scratch that stays in cache, as one matrix of rows; when mixing over
 * tokens, each is transposed on the way in and out. A GEMM leaves floats in a matrix, and the next step turns
 * them into the next GEMM's words in place. Rows are handled in whole vectors, whose spare lanes are 0. Each
 * GEMM prefetches what a later step will touch. */
#ifndef MT_CPU_MIXER_GROUP_H
#define MT_CPU_MIXER_GROUP_H

#include "cpu/kernels/functions.h"
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/norm.h"

typedef struct matrix {
    float *data;
    int64_t cols, stride;
} matrix;

typedef struct mixer {
    const mt_call *call;
    mt_mixer_tiles size;
    bool over_tokens, is_residual;
    norm norm;
    dropper drop, drop_path;
    /* In shared scratch: each weight as the right-hand operand of its forward GEMM (across) and of its
     * backward GEMM, and the biases. */
    matrix w1_across, w2_across, w1, w2, b1, b2;
    /* In the thread's own scratch, for the current group: the `count` elements from element `first`. */
    matrix in, hidden, active, out;
    matrix element; /* one element, as x and y hold it */
    float *spare;   /* for by_columns */
    float *statistics;
    int64_t first, count;
} mixer;

static inline matrix take(float **scratch, int64_t rows, int64_t cols)
{
    matrix m = {*scratch, cols, mt_skewed(cols)};
    *scratch += rows * m.stride;
    return m;
}

ALWAYS_INLINE float *at_row(matrix m, int64_t row)
{
    return m.data + row * m.stride;
}

static inline mixer open_mixer(const mt_cpu_job *job, float *scratch)
{
    const mt_call *call = job->call;
    const mt_view *in = call->in;
    mixer m = {.call = call,
               .size = mt_mixer_tiles_of(call),
               .over_tokens = call->attributes.over_tokens,
               .is_residual = in[MT_MIXER_NORM_WEIGHT].cols > 0,
               .drop = dropper_of(call->attributes.rate),
               .drop_path = dropper_of(call->attributes.path_rate),
               .norm = norm_of(call, &in[MT_MIXER_NORM_WEIGHT], &in[MT_MIXER_NORM_BIAS])};
    const mt_mixer_tiles *size = &m.size;
    float *shared = job->shared;
    m.w1_across = take(&shared, size->in, size->hidden);
    m.w2_across = take(&shared, size->hidden, size->out);
    m.w1 = take(&shared, size->hidden, size->in);
    m.w2 = take(&shared, size->out, size->hidden);
    m.b1 = take(&shared, 1, size->hidden);
    m.b2 = take(&shared, 1, size->out);
    m.in = take(&scratch, size->group * size->rows, size->in);
    m.hidden = take(&scratch, size->group * size->rows, size->hidden);
    m.active = take(&scratch, size->group * size->rows, size->hidden);
    m.out = take(&scratch, size->group * size->rows, size->out);
    m.element = take(&scratch, mt_max(size->in, size->out), size->rows);
    m.spare = scratch;
    m.statistics = scratch + mt_mixer_spare_floats(size);
    return m;
}

static inline void lay_out_weights(const mt_cpu_job *job, mt_range task)
{
    const mixer m = open_mixer(job, task.scratch);
    const mt_view *weight = &job->call->in[task.part == 0 ? MT_MIXER_W1 : MT_MIXER_W2];
    const mt_view *bias = weight + 1;
    const matrix across = task.part == 0 ? m.w1_across : m.w2_across;
    const matrix down = task.part == 0 ? m.w1 : m.w2;
    const block values = {operand_of(weight), weight->cols, across.cols, down.cols};
    ISA(pack_transposed_b)(across.data, across.stride, values);
    ISA(copy_block)((task.part == 0 ? m.b1 : m.b2).data, 0, (block){operand_of(bias), 0, 1, across.cols});
    if (job->call->op == MT_OP_MIXER_GRAD)
        ISA(pack_b)(down.data, down.stride, values);
}

/* With MT_BF16_DOT the type is a constant, which spares the loops their tests of it. */
ALWAYS_INLINE operand element_of(const mt_view *view, int64_t element)
{
    const operand all = {view->data, MT_BF16_DOT ? MT_BF16 : view->type};
    return advanced(all, element * view->tokens * view->cols);
}

static inline region this_group(const mixer *m, const mt_view *view)
{
    return view->cols > 0 ? run_of(element_of(view, m->first), m->count * view->tokens * view->cols)
                          : (region){0};
}

/* The next group may be another thread's, but it is more often this one's. */
static inline region next_group(const mixer *m, const mt_view *view)
{
    const int64_t first = m->first + m->count;
    return run_of(element_of(view, first),
                  mt_min(m->count, view->elements - first) * view->tokens * view->cols);
}

/* The activation is rounded to bf16 next, if the GEMM takes that. */
ALWAYS_INLINE gelu activation_of(vec hidden)
{
    return MT_BF16_DOT ? fast_gelu_of(hidden) : gelu_of(hidden);
}

ALWAYS_INLINE uint32_t key_of(const mixer *m, uint32_t salt, int64_t e)
{
    return element_key(&m->call->in[MT_MIXER_CONTROL], salt, m->first + e);
}

/* c = a b + bias, for the rows of the current group. */
static inline void multiply(const mixer *m, matrix c, matrix a, matrix b, const float *bias, region ahead,
                            region also)
{
    ISA(gemm)
    (&(gemm){.m = m->count * m->size.rows,
             .n = mt_round_up(c.cols, LANES),
             .k = a.cols,
             .a = a.data,
             .a_row = a.stride,
             .a_col = 1,
             .b = b.data,
             .b_row = b.stride,
             .c = floats_at(c.data),
             .c_row = c.stride,
             .bias = bias,
             .ahead = {ahead, also}});
}

static inline matrix rows_of(const mixer *m, matrix group, int64_t e)
{
    return (matrix){at_row(group, e * m->size.rows), group.cols, group.stride};
}

/* Lays an element out in its rows of `to`, transposed if the MLP mixes over tokens. */
static inline void pack_element(const mixer *m, matrix to, int64_t e, block from)
{
    (m->over_tokens ? ISA(pack_transposed_a) : ISA(pack_a))(rows_of(m, to, e).data, to.stride, from);
}

static inline void load_element(const mixer *m, matrix to, int64_t e, const mt_view *view)
{
    pack_element(m, to, e, (block){element_of(view, m->first + e), view->cols, view->tokens, view->cols});
}

/* A step that makes element e of `group` writes it here, in the orientation of x and y, and then calls
 * finish_element. The result's `first` has the type to write, and its stride counts such values. */
ALWAYS_INLINE block start_element(const mixer *m, matrix group, int64_t e, const mt_view *like)
{
    const matrix to = m->over_tokens ? m->element : rows_of(m, group, e);
    return (block){words_at(to.data), DEPTH * to.stride, like->tokens, like->cols};
}

static inline void finish_element(const mixer *m, matrix group, int64_t e, block made)
{
    if (m->over_tokens)
        pack_element(m, group, e, made);
}

/* Element e of `from`, in the orientation of x and y. */
static inline matrix transposed_back(const mixer *m, matrix from, int64_t e)
{
    const matrix rows = rows_of(m, from, e);
    if (!m->over_tokens)
        return rows;
    ISA(transpose_block)
    (m->element.data, m->element.stride, (block){floats_at(rows.data), rows.stride, m->size.rows, rows.cols});
    return m->element;
}

/* Each of LayerNorm's stages passes over all the tokens, so that their long sums overlap. */
static inline void normalise_element(const mixer *m, int64_t e)
{
    const mt_view *view = &m->call->in[MT_MIXER_X];
    const operand x = element_of(view, m->first + e);
    const norm n = {view->cols, m->norm.epsilon, floats_at(m->norm.weight.data),
                    floats_at(m->norm.bias.data)};
    const block to = start_element(m, m->in, e, view);
    float *statistics = m->statistics + 2 * e * to.rows;
    for (int64_t t = 0; t < to.rows; t++)
        statistics[2 * t] = mean_of(n, advanced(x, t * n.cols));
    for (int64_t t = 0; t < to.rows; t++)
        statistics[2 * t + 1] = scale_of(n, advanced(x, t * n.cols), statistics[2 * t]);
    for (int64_t t = 0; t < to.rows; t++) {
        const float mean = statistics[2 * t];
        const float scale = statistics[2 * t + 1];
        for (int64_t j = 0; j < n.cols; j += LANES)
            store(to.first, t * to.stride + j, LANES, normalised(n, advanced(x, t * n.cols), j, mean, scale));
    }
    finish_element(m, m->in, e, to);
}

static inline void read_input(const mixer *m)
{
    for (int64_t e = 0; e < m->count; e++) {
        if (m->is_residual)
            normalise_element(m, e);
        else
            load_element(m, m->in, e, &m->call->in[MT_MIXER_X]);
    }
}

/* The second dropout and drop path of one element, which cover its part of y. */
typedef struct branch_mask {
    dropper drop;
    uint32_t key;
    float path;
} branch_mask;

static inline branch_mask mask_of_branch(const mixer *m, int64_t e)
{
    const mt_attributes *a = &m->call->attributes;
    return (branch_mask){
        m->drop, key_of(m, a->second_salt, e),
        path_factor(m->drop_path, &m->call->in[MT_MIXER_CONTROL], a->path_salt, m->first + e)};
}

#endif
