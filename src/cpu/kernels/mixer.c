/* mixer.c - the fused MLP within each element, forward and backward.
 *
 * A few elements at a time pass through scratch that stays in cache, as one matrix of rows; when mixing
 * over tokens, each is transposed on the way in and out. In the gradient a task sums its elements'
 * parameter gradients into its own part. */
#include "cpu/kernels/functions.h"
#include "cpu/kernels/kernels.h"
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
    m.statistics = scratch;
    return m;
}

static void lay_out_weights(const mt_cpu_job *job, mt_range task)
{
    const mixer m = open_mixer(job, task.scratch);
    const mt_view *weight = &job->call->in[task.part == 0 ? MT_MIXER_W1 : MT_MIXER_W2];
    const mt_view *bias = weight + 1;
    const matrix across = task.part == 0 ? m.w1_across : m.w2_across;
    const matrix down = task.part == 0 ? m.w1 : m.w2;
    ISA(transpose_block)
    (across.data, across.stride, operand_of(weight), weight->cols, across.cols, down.cols);
    ISA(copy_block)((task.part == 0 ? m.b1 : m.b2).data, 0, operand_of(bias), 0, 1, across.cols);
    if (job->call->op == MT_OP_MIXER_GRAD)
        ISA(copy_block)(down.data, down.stride, operand_of(weight), weight->cols, across.cols, down.cols);
}

ALWAYS_INLINE operand element_of(const mt_view *view, int64_t element, int64_t token)
{
    return advanced(operand_of(view), (element * view->tokens + token) * view->cols);
}

ALWAYS_INLINE uint32_t key_of(const mixer *m, uint32_t salt, int64_t e)
{
    return element_key(&m->call->in[MT_MIXER_CONTROL], salt, m->first + e);
}

/* c = a b + bias, for the rows of the current group. */
static void multiply(const mixer *m, matrix c, matrix a, matrix b, const float *bias)
{
    ISA(gemm)
    (&(gemm){.m = m->count * m->size.rows,
             .n = c.cols,
             .k = a.cols,
             .a = a.data,
             .a_row = a.stride,
             .a_col = 1,
             .b = b.data,
             .b_row = b.stride,
             .c = floats_at(c.data),
             .c_row = c.stride,
             .bias = bias});
}

/* Copy the group's element e from `view` into its rows of `to`, transposed if the MLP mixes over tokens. */
static void load_element(const mixer *m, matrix to, int64_t e, const mt_view *view)
{
    (m->over_tokens ? ISA(transpose_block) : ISA(copy_block))(at_row(to, e * m->size.rows), to.stride,
                                                              element_of(view, m->first + e, 0), view->cols,
                                                              view->tokens, view->cols);
}

/* Element e of `from`, in the orientation of x and y. */
static matrix transposed_back(const mixer *m, matrix from, int64_t e)
{
    matrix rows = {at_row(from, e * m->size.rows), from.cols, from.stride};
    if (!m->over_tokens)
        return rows;
    ISA(transpose_block)
    (m->element.data, m->element.stride, floats_at(rows.data), rows.stride, m->size.rows, rows.cols);
    return m->element;
}

static void read_input(const mixer *m)
{
    const mt_view *x = &m->call->in[MT_MIXER_X];
    const norm n = m->norm;
    for (int64_t e = 0; e < m->count; e++) {
        if (!m->is_residual) {
            load_element(m, m->in, e, x);
            continue;
        }
        float *rows = at_row(m->in, e * m->size.rows);
        matrix to = m->over_tokens ? m->element : (matrix){rows, m->in.cols, m->in.stride};
        for (int64_t t = 0; t < x->tokens; t++)
            normalise_row(n, floats_at(at_row(to, t)), element_of(x, m->first + e, t),
                          m->statistics + 2 * (e * x->tokens + t));
        if (m->over_tokens)
            ISA(transpose_block)(rows, m->in.stride, floats_at(to.data), to.stride, x->tokens, x->cols);
    }
}

/* Apply the second dropout and drop path to element e of the branch, or of its gradient. Both `to` and
 * `from` have the orientation and the shape of y. */
static void drop_branch(const mixer *m, int64_t e, matrix to, operand from, int64_t from_stride)
{
    const mt_attributes *a = &m->call->attributes;
    const dropper drop = m->drop;
    const uint32_t key = key_of(m, a->second_salt, e);
    const float path = path_factor(m->drop_path, &m->call->in[MT_MIXER_CONTROL], a->path_salt, m->first + e);
    const int64_t tokens = m->over_tokens ? m->size.out : m->size.rows;
    for (int64_t t = 0; t < tokens; t++) {
        const uint32_t seed = row_seed(key, t, to.cols);
        for (int64_t j = 0; j < to.cols; j += LANES)
            storef(at_row(to, t) + j,
                   path * dropped(drop, seed, j, load(from, t * from_stride + j, to.cols - j)));
    }
}

static bool drops_branch(const mixer *m)
{
    return m->drop.threshold || m->drop_path.threshold;
}

static void activate(const mixer *m, int64_t e)
{
    const mt_view *kept = &m->call->out[1];
    const dropper drop = m->drop;
    const uint32_t key = key_of(m, m->call->attributes.salt, e);
    const int64_t cols = m->hidden.cols;
    for (int64_t i = 0; i < m->size.rows; i++) {
        float *row = at_row(m->hidden, e * m->size.rows + i);
        if (kept->cols > 0)
            copy_values(element_of(kept, m->first + e, i), floats_at(row), cols);
        const uint32_t seed = row_seed(key, i, cols);
        for (int64_t j = 0; j < cols; j += LANES)
            storef(row + j, dropped(drop, seed, j, gelu_of(load(floats_at(row), j, cols - j))));
    }
}

static void write_result(const mixer *m, const mt_view *view, matrix rows, int64_t e, bool adds_x)
{
    const int64_t cols = view->cols;
    for (int64_t t = 0; t < view->tokens; t++) {
        const operand x = element_of(&m->call->in[MT_MIXER_X], m->first + e, adds_x ? t : 0);
        const operand y = element_of(view, m->first + e, t);
        const operand row = floats_at(at_row(rows, t));
        for (int64_t j = 0; j < cols; j += LANES)
            store(y, j, cols - j,
                  adds_x ? load(row, j, cols - j) + load(x, j, cols - j) : load(row, j, cols - j));
    }
}

static void mix_elements(const mt_cpu_job *job, mt_range elements)
{
    mixer m = open_mixer(job, elements.scratch);
    for (m.first = elements.begin; m.first < elements.end; m.first += m.count) {
        m.count = mt_min(m.size.group, elements.end - m.first);
        read_input(&m);
        multiply(&m, m.hidden, m.in, m.w1_across, m.b1.data);
        for (int64_t e = 0; e < m.count; e++)
            activate(&m, e);
        multiply(&m, m.out, m.hidden, m.w2_across, m.b2.data);
        for (int64_t e = 0; e < m.count; e++) {
            const matrix branch = transposed_back(&m, m.out, e);
            if (drops_branch(&m))
                drop_branch(&m, e, branch, floats_at(branch.data), branch.stride);
            write_result(&m, &job->call->out[0], branch, e, m.is_residual);
        }
    }
}

void ISA(mixer)(const mt_cpu_job *job)
{
    mt_mixer_tiles size = mt_mixer_tiles_of(job->call);
    mt_cpu_for(job, 2, 1, lay_out_weights);
    mt_cpu_for(job, job->call->in[MT_MIXER_X].elements,
               size.group * mt_cpu_grain(size.group * size.rows * size.hidden), mix_elements);
}

/* dweight += d' input, and dbias += the rows of d. `sums` holds dweight, followed by dbias. */
static void add_gradients(const mixer *m, float *sums, const mt_view *weight, matrix d, matrix input)
{
    const int64_t rows = m->count * m->size.rows;
    ISA(gemm)
    (&(gemm){.m = d.cols,
             .n = input.cols,
             .k = rows,
             .a = d.data,
             .a_row = 1,
             .a_col = d.stride,
             .b = input.data,
             .b_row = input.stride,
             .c = floats_at(sums),
             .c_row = weight->cols,
             .accumulate = true});
    for (int64_t j = 0; j < d.cols; j += LANES) {
        vec even = splat(0);
        vec odd = splat(0);
        for (int64_t i = 0; i < rows; i += 2) {
            even += loadf(at_row(d, i) + j);
            odd += i + 1 < rows ? loadf(at_row(d, i + 1) + j) : splat(0);
        }
        add_to(floats_at(sums + mt_values(weight)), j, d.cols - j, even + odd);
    }
}

/* On entry, `active` holds the activation's gradient. On return it holds the activation itself, and
 * `hidden` holds the gradient of fc1's result. */
static void differentiate_activation(const mixer *m, int64_t e)
{
    const mt_view *kept = &m->call->in[MT_MIXER_HIDDEN];
    const dropper drop = m->drop;
    const uint32_t key = key_of(m, m->call->attributes.salt, e);
    const int64_t cols = m->hidden.cols;
    for (int64_t i = 0; i < m->size.rows; i++) {
        float *hidden = at_row(m->hidden, e * m->size.rows + i);
        float *active = at_row(m->active, e * m->size.rows + i);
        const operand from = kept->cols > 0 ? element_of(kept, m->first + e, i) : floats_at(hidden);
        const uint32_t seed = row_seed(key, i, cols);
        for (int64_t j = 0; j < cols; j += LANES) {
            vec h = load(from, j, cols - j);
            vec keep = dropped(drop, seed, j, splat(1));
            vec density;
            vec cdf = normal_cdf(h, &density);
            storef(hidden + j, keep * load(floats_at(active), j, cols - j) * fma_of(h, density, cdf));
            storef(active + j, keep * h * cdf);
        }
    }
}

static void differentiate_norm(const mixer *m, int64_t e, float *sums)
{
    const mt_call *call = m->call;
    const mt_view *x = &call->in[MT_MIXER_X];
    const matrix d = transposed_back(m, m->in, e);
    const norm n = m->norm;
    for (int64_t t = 0; t < x->tokens; t++)
        differentiate_row(n, element_of(&call->out[MT_MIXER_DX], m->first + e, t), floats_at(at_row(d, t)),
                          element_of(x, m->first + e, t), m->statistics + 2 * (e * x->tokens + t),
                          element_of(&call->in[MT_MIXER_DY], m->first + e, t), floats_at(sums));
}

/* Fill element e of m->out with the gradient of fc2's result. */
static void read_gradient(const mixer *m, int64_t e)
{
    const mt_view *dy = &m->call->in[MT_MIXER_DY];
    if (!drops_branch(m)) {
        load_element(m, m->out, e, dy);
        return;
    }
    float *rows = at_row(m->out, e * m->size.rows);
    const matrix to = m->over_tokens ? m->element : (matrix){rows, m->out.cols, m->out.stride};
    drop_branch(m, e, to, element_of(dy, m->first + e, 0), dy->cols);
    if (m->over_tokens)
        ISA(transpose_block)(rows, m->out.stride, floats_at(to.data), to.stride, dy->tokens, dy->cols);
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
            multiply(&m, m.hidden, m.in, m.w1_across, m.b1.data);
        for (int64_t e = 0; e < m.count; e++)
            read_gradient(&m, e);
        multiply(&m, m.active, m.out, m.w2, NULL);
        for (int64_t e = 0; e < m.count; e++)
            differentiate_activation(&m, e);
        add_gradients(&m, part + place_in_part(call, MT_MIXER_W2), &call->in[MT_MIXER_W2], m.out, m.active);
        add_gradients(&m, part, &call->in[MT_MIXER_W1], m.hidden, m.in);
        if (dx->cols == 0)
            continue;
        multiply(&m, m.in, m.hidden, m.w1, NULL);
        for (int64_t e = 0; e < m.count; e++) {
            if (m.is_residual)
                differentiate_norm(&m, e, part + place_in_part(call, MT_MIXER_NORM_WEIGHT));
            else
                write_result(&m, dx, transposed_back(&m, m.in, e), e, false);
        }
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
    for (int i = MT_MIXER_W1; i <= MT_MIXER_NORM_BIAS; i++) {
        int64_t place = place_in_part(call, i);
        int64_t begin = mt_max(values.begin, place);
        int64_t end = mt_min(values.end, place + mt_values(&call->out[i]));
        if (begin < end)
            ISA(sum_parts)
        ((float *)call->out[i].data + begin - place, (float *)parts->data + begin, split_elements(call).parts,
         parts->cols, end - begin);
    }
}

void ISA(mixer_grad)(const mt_cpu_job *job)
{
    mt_cpu_for(job, 2, 1, lay_out_weights);
    mt_cpu_for(job, job->call->in[MT_MIXER_X].elements, split_elements(job->call).per_part,
               differentiate_elements);
    mt_cpu_for(job, job->call->out[MT_MIXER_PARTS].cols, 2048, add_mixer_parts);
}
