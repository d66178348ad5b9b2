/* mixer_grad.c - the fused MLP's gradient. A task sums its elements' parameter gradients into its own part,
 * and the parts are then added in order. mixer_group.h has the method.
 * The results for fc1 or fc2 are absent if that layer is frozen, and its GEMM is then spared. */
#include "cpu/kernels/mixer_group.h"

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
        if (call->out[MT_MIXER_W2].cols > 0)
            add_gradients(&m, part + place_in_part(call, MT_MIXER_W2), &call->in[MT_MIXER_W2], m.out,
                          m.active, next_group(&m, &call->in[MT_MIXER_DY]));
        if (call->out[MT_MIXER_W1].cols > 0)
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
