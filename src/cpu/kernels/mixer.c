/* mixer.c - the fused MLP within each element. mixer_group.h has the method. */
#include "cpu/kernels/mixer_group.h"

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
