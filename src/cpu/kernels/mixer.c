/* mixer.c - the fused MLP within each element, forward and backward.
 *
 * A few elements at a time pass through scratch that stays in cache, as one matrix of rows; when mixing
 * over tokens, each is transposed on the way in and out. In the gradient a task sums its elements'
 * parameter gradients into its own part.
 *
 * A GEMM leaves floats in a matrix, and the next step turns them into the next GEMM's words in place. Rows
 * are handled in whole vectors, whose spare lanes are 0. Each GEMM prefetches what a later step will touch.
 */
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

static matrix take(float **scratch, int64_t rows, int64_t cols)
{
    matrix m = {*scratch, cols, mt_skewed(cols)};
    *scratch += rows * m.stride;
    return m;
}

ALWAYS_INLINE float *at_row(matrix m, int64_t row)
{
    return m.data + row * m.stride;
}

static mixer open_mixer(const mt_cpu_job *job, float *scratch)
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
    m.statistics = scratch + mt_ceil_div(size->group * size->rows, 2) *
                                 (m.hidden.stride + mt_max(m.in.stride, m.out.stride));
    return m;
}

static void lay_out_weights(const mt_cpu_job *job, mt_range task)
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

static region this_group(const mixer *m, const mt_view *view)
{
    return view->cols > 0 ? run_of(element_of(view, m->first), m->count * view->tokens * view->cols)
                          : (region){0};
}

/* The next group may be another thread's, but it is more often this one's. */
static region next_group(const mixer *m, const mt_view *view)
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
static void multiply(const mixer *m, matrix c, matrix a, matrix b, const float *bias, region ahead,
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

static matrix rows_of(const mixer *m, matrix group, int64_t e)
{
    return (matrix){at_row(group, e * m->size.rows), group.cols, group.stride};
}

/* Lays an element out in its rows of `to`, transposed if the MLP mixes over tokens. */
static void pack_element(const mixer *m, matrix to, int64_t e, block from)
{
    (m->over_tokens ? ISA(pack_transposed_a) : ISA(pack_a))(rows_of(m, to, e).data, to.stride, from);
}

static void load_element(const mixer *m, matrix to, int64_t e, const mt_view *view)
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

static void finish_element(const mixer *m, matrix group, int64_t e, block made)
{
    if (m->over_tokens)
        pack_element(m, group, e, made);
}

/* Element e of `from`, in the orientation of x and y. */
static matrix transposed_back(const mixer *m, matrix from, int64_t e)
{
    const matrix rows = rows_of(m, from, e);
    if (!m->over_tokens)
        return rows;
    ISA(transpose_block)
    (m->element.data, m->element.stride, (block){floats_at(rows.data), rows.stride, m->size.rows, rows.cols});
    return m->element;
}

/* Each of LayerNorm's stages passes over all the tokens, so that their long sums overlap. */
static void normalise_element(const mixer *m, int64_t e)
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

static void read_input(const mixer *m)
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

static branch_mask mask_of_branch(const mixer *m, int64_t e)
{
    const mt_attributes *a = &m->call->attributes;
    return (branch_mask){
        m->drop, key_of(m, a->second_salt, e),
        path_factor(m->drop_path, &m->call->in[MT_MIXER_CONTROL], a->path_salt, m->first + e)};
}

static void activate(const mixer *m, int64_t e)
{
    const bool keeps = m->call->out[1].cols > 0;
    const operand kept = element_of(&m->call->out[1], m->first + e);
    const dropper drop = m->drop;
    const uint32_t key = key_of(m, m->call->attributes.salt, e);
    const matrix hidden = rows_of(m, m->hidden, e);
    const int64_t rows = m->size.rows;
    for (int64_t i = 0; i < rows; i++) {
        float *row = at_row(hidden, i);
        const uint32_t seed = row_seed(key, i, hidden.cols);
        for (int64_t j = 0; j < hidden.cols; j += LANES) {
            vec h = loadf(row + j);
            if (keeps)
                store(kept, i * hidden.cols + j, hidden.cols - j, h);
            store(words_at(row), j, LANES, dropped(drop, seed, j, activation_of(h).value));
        }
    }
}

static void write_result(const mixer *m, int64_t e)
{
    const mt_view *view = &m->call->out[0];
    const matrix branch = transposed_back(m, m->out, e);
    const branch_mask mask = mask_of_branch(m, e);
    const operand x = element_of(&m->call->in[MT_MIXER_X], m->first + e);
    const operand y = element_of(view, m->first + e);
    const bool adds_x = m->is_residual;
    const int64_t tokens = view->tokens;
    const int64_t cols = view->cols;
    for (int64_t t = 0; t < tokens; t++) {
        const uint32_t seed = row_seed(mask.key, t, cols);
        for (int64_t j = 0; j < cols; j += LANES) {
            vec r = dropped(mask.drop, seed, j, loadf(at_row(branch, t) + j));
            store(y, t * cols + j, cols - j,
                  adds_x ? fma_of(r, splat(mask.path), load(x, t * cols + j, cols - j)) : r);
        }
    }
}

static void mix_elements(const mt_cpu_job *job, mt_range elements)
{
    const mt_call *call = job->call;
    mixer m = open_mixer(job, elements.scratch);
    for (m.first = elements.begin; m.first < elements.end; m.first += m.count) {
        m.count = mt_min(m.size.group, elements.end - m.first);
        read_input(&m);
        multiply(&m, m.hidden, m.in, m.w1_across, m.b1.data, this_group(&m, &call->out[1]), (region){0});
        for (int64_t e = 0; e < m.count; e++)
            activate(&m, e);
        multiply(&m, m.out, m.hidden, m.w2_across, m.b2.data, this_group(&m, &call->out[0]),
                 next_group(&m, &call->in[MT_MIXER_X]));
        for (int64_t e = 0; e < m.count; e++)
            write_result(&m, e);
    }
}

void ISA(mixer)(const mt_cpu_job *job)
{
    const mt_mixer_tiles size = mt_mixer_tiles_of(job->call);
    const int64_t elements = job->call->in[MT_MIXER_X].elements;
    const int64_t groups = mt_min(mt_cpu_grain(size.group * size.rows * size.hidden / 4),
                                  elements / (size.group * 8 * job->threads));
    mt_cpu_for(job, 2, 1, lay_out_weights);
    mt_cpu_for(job, elements, size.group * mt_max(groups, 1), mix_elements);
}

/* dweight += d' input, and dbias += the rows of d. `sums` holds dweight, followed by dbias. */
static void add_gradients(const mixer *m, float *sums, const mt_view *weight, matrix d, matrix input,
                          region ahead)
{
    const int64_t rows = m->count * m->size.rows;
    const int64_t words = words_for(rows);
    const float *a = by_columns(d.data, d.stride, rows, d.cols, m->spare);
    ISA(gemm)
    (&(gemm){.m = d.cols,
             .n = input.cols,
             .k = rows,
             .a = a,
             .a_row = 1,
             .a_col = d.stride,
             .b =
                 by_columns(input.data, input.stride, rows, input.cols, m->spare + (rows + 1) / 2 * d.stride),
             .b_row = input.stride,
             .c = floats_at(sums),
             .c_row = weight->cols,
             .accumulate = true,
             .ahead = {ahead}});
    const vec ones = splat_word(&(uint32_t){MT_BF16_DOT ? 0x3f803f80 : 0x3f800000});
    for (int64_t j = 0; j < d.cols; j += LANES) {
        vec even = splat(0);
        vec odd = splat(0);
        for (int64_t i = 0; i < words; i += 2) {
            even = add_products(even, ones, loadf(a + i * d.stride + j));
            if (i + 1 < words)
                odd = add_products(odd, ones, loadf(a + (i + 1) * d.stride + j));
        }
        add_to(floats_at(sums + mt_values(weight)), j, d.cols - j, even + odd);
    }
}

/* On entry, `active` holds the activation's gradient. On return it holds the activation itself, and
 * `hidden` holds the gradient of fc1's result. */
static void differentiate_activation(const mixer *m, int64_t e)
{
    const bool was_kept = m->call->in[MT_MIXER_HIDDEN].cols > 0;
    const operand kept = element_of(&m->call->in[MT_MIXER_HIDDEN], m->first + e);
    const dropper drop = m->drop;
    const uint32_t key = key_of(m, m->call->attributes.salt, e);
    const matrix hidden = rows_of(m, m->hidden, e);
    const matrix active = rows_of(m, m->active, e);
    const int64_t rows = m->size.rows;
    for (int64_t i = 0; i < rows; i++) {
        const uint32_t seed = row_seed(key, i, hidden.cols);
        for (int64_t j = 0; j < hidden.cols; j += LANES) {
            const gelu g = activation_of(was_kept ? load(kept, i * hidden.cols + j, hidden.cols - j)
                                                  : loadf(at_row(hidden, i) + j));
            vec keep = dropped(drop, seed, j, splat(1));
            store(words_at(at_row(hidden, i)), j, LANES, keep * loadf(at_row(active, i) + j) * g.derivative);
            store(words_at(at_row(active, i)), j, LANES, keep * g.value);
        }
    }
}

/* Writes element e of dx, from the gradient of fc1's input. `sums` takes that of LayerNorm's parameters. */
static void write_gradient(const mixer *m, int64_t e, float *sums)
{
    const mt_view *view = &m->call->in[MT_MIXER_X];
    const matrix d = transposed_back(m, m->in, e);
    const operand dx = element_of(&m->call->out[MT_MIXER_DX], m->first + e);
    const int64_t tokens = view->tokens;
    const int64_t cols = view->cols;
    if (!m->is_residual) {
        for (int64_t t = 0; t < tokens; t++)
            copy_values(advanced(dx, t * cols), floats_at(at_row(d, t)), cols);
        return;
    }
    const norm n = {cols, .weight = floats_at(m->norm.weight.data)};
    const operand x = element_of(view, m->first + e);
    const operand dy = element_of(&m->call->in[MT_MIXER_DY], m->first + e);
    const float *statistics = m->statistics + 2 * e * tokens;
    for (int64_t t = 0; t < tokens; t++)
        differentiate_row(n, advanced(dx, t * cols), floats_at(at_row(d, t)), advanced(x, t * cols),
                          statistics + 2 * t, advanced(dy, t * cols), floats_at(sums));
}

/* Fills element e of m->out with the gradient of fc2's result. */
static void read_gradient(const mixer *m, int64_t e)
{
    const mt_view *view = &m->call->in[MT_MIXER_DY];
    if (!m->drop.threshold && !m->drop_path.threshold) {
        load_element(m, m->out, e, view);
        return;
    }
    const branch_mask mask = mask_of_branch(m, e);
    const operand dy = element_of(view, m->first + e);
    const block to = start_element(m, m->out, e, view);
    for (int64_t t = 0; t < to.rows; t++) {
        const uint32_t seed = row_seed(mask.key, t, to.cols);
        for (int64_t j = 0; j < to.cols; j += LANES)
            store(to.first, t * to.stride + j, LANES,
                  mask.path * dropped(mask.drop, seed, j, load(dy, t * to.cols + j, to.cols - j)));
    }
    finish_element(m, m->out, e, to);
}

/* Where a result's values start in a part. */
static int64_t place_in_part(const mt_call *call, int result)
{
    int64_t place = 0;
    for (int i = MT_MIXER_W1; i < result; i++)
        place += mt_values(&call->out[i]);
    return place;
}

static void differentiate_elements(const mt_cpu_job *job, mt_range elements)
{
    const mt_call *call = job->call;
    const mt_view *dx = &call->out[MT_MIXER_DX];
    const mt_view *parts = &call->out[MT_MIXER_PARTS];
    float *part = (float *)parts->data + elements.part * parts->cols;
    mixer m = open_mixer(job, elements.scratch);
    clear_values(floats_at(part), parts->cols);
    for (m.first = elements.begin; m.first < elements.end; m.first += m.count) {
        m.count = mt_min(m.size.group, elements.end - m.first);
        read_input(&m);
        if (call->in[MT_MIXER_HIDDEN].cols == 0)
            multiply(&m, m.hidden, m.in, m.w1_across, m.b1.data, (region){0}, (region){0});
        for (int64_t e = 0; e < m.count; e++)
            read_gradient(&m, e);
        multiply(&m, m.active, m.out, m.w2, NULL, this_group(&m, &call->in[MT_MIXER_HIDDEN]), (region){0});
        for (int64_t e = 0; e < m.count; e++)
            differentiate_activation(&m, e);
        add_gradients(&m, part + place_in_part(call, MT_MIXER_W2), &call->in[MT_MIXER_W2], m.out, m.active,
                      next_group(&m, &call->in[MT_MIXER_DY]));
        add_gradients(&m, part, &call->in[MT_MIXER_W1], m.hidden, m.in,
                      next_group(&m, &call->in[MT_MIXER_X]));
        if (dx->cols == 0)
            continue;
        multiply(&m, m.in, m.hidden, m.w1, NULL, this_group(&m, dx), (region){0});
        for (int64_t e = 0; e < m.count; e++)
            write_gradient(&m, e, part + place_in_part(call, MT_MIXER_NORM_WEIGHT));
    }
}

static mt_split split_elements(const mt_call *call)
{
    mt_mixer_tiles size = mt_mixer_tiles_of(call);
    return mt_split_sum(call->in[MT_MIXER_X].elements, mt_max(size.group, 4),
                        mt_min(call->out[MT_MIXER_PARTS].elements, MT_SUM_TASKS));
}

/* Add the parts to the parameters' gradients. The range counts a part's values, and may span several
 * gradients. */
static void add_mixer_parts(const mt_cpu_job *job, mt_range values)
{
    const mt_call *call = job->call;
    const mt_view *parts = &call->out[MT_MIXER_PARTS];
    const int64_t count = split_elements(call).parts;
    for (int i = MT_MIXER_W1; i <= MT_MIXER_NORM_BIAS; i++) {
        int64_t place = place_in_part(call, i);
        int64_t begin = mt_max(values.begin, place);
        int64_t end = mt_min(values.end, place + mt_values(&call->out[i]));
        if (begin >= end)
            continue;
        float *sums = (float *)call->out[i].data + begin - place;
        ISA(sum_parts)(sums, (float *)parts->data + begin, count, parts->cols, end - begin);
    }
}

void ISA(mixer_grad)(const mt_cpu_job *job)
{
    mt_cpu_for(job, 2, 1, lay_out_weights);
    mt_cpu_for(job, job->call->in[MT_MIXER_X].elements, split_elements(job->call).per_part,
               differentiate_elements);
    mt_cpu_for(job, job->call->out[MT_MIXER_PARTS].cols, 2048, add_mixer_parts);
}
