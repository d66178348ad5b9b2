/* reference_fused.c - the Mixer and the row chains. Nothing between their steps is rounded. */
#include "reference/reference.h"
#include "support/suite.h"

/* A chain's last two inputs are the control record and the identities. */
static double chain_factor(const mt_call *call, int64_t index)
{
    const mt_attributes *a = &call->attributes;
    const mt_view *x = &call->in[0];
    mt_mask dropout = {call, call->in_count - 2, a->salt, a->rate};
    mt_mask path = {call, call->in_count - 2, a->path_salt, a->path_rate, .per_sample = true};
    return mt_mask_factor(dropout, index, x->tokens, x->cols) *
           mt_mask_factor(path, index, x->tokens, x->cols);
}

void mt_reference_activate(const mt_operands *o)
{
    for (int64_t i = 0; i < mt_values(&o->call->in[0]); i++)
        o->out[0][i] = mt_exact_gelu(o->in[0][i]) * chain_factor(o->call, i);
}

void mt_reference_activate_grad(const mt_operands *o)
{
    (o->call->attributes.factor == 0 ? mt_reference_gelu_grad : mt_reference_swish_grad)(o);
    for (int64_t i = 0; i < mt_values(&o->call->in[0]); i++) {
        o->out[0][i] *= chain_factor(o->call, i);
        o->out[1][i % o->call->in[0].cols] += o->out[0][i];
    }
}

void mt_reference_residual(const mt_operands *o)
{
    for (int64_t i = 0; i < mt_values(&o->call->in[0]); i++)
        o->out[0][i] = o->in[0][i] + o->in[1][i] * chain_factor(o->call, i);
    mt_reference_layer_norm(&(mt_operands){o->call, {o->out[0], o->in[2], o->in[3]}, {o->out[1], o->out[2]}});
}

void mt_reference_residual_grad(const mt_operands *o)
{
    const mt_call *call = o->call;
    mt_reference_layer_norm_grad(o);
    for (int64_t i = 0; i < mt_values(&call->in[0]); i++) {
        for (int other = 4; other <= 5; other++)
            o->out[0][i] += mt_values(&call->in[other]) > 0 ? o->in[other][i] : 0;
        double dbranch = o->out[0][i] * chain_factor(call, i);
        if (mt_values(&call->out[3]) > 0)
            o->out[3][i % call->in[0].cols] += dbranch;
        if (mt_values(&call->out[4]) > 0)
            o->out[4][i] = dbranch;
    }
}

/* The MLP takes a line at a time: a token's cols, or a col's tokens. */
typedef struct mixer {
    const mt_operands *o;
    mt_heap heap;
    int64_t lines, in, hidden, out; /* `lines` in one element */
    int64_t w1_stride;
    bool is_residual;
    mt_mask drop1, drop2, path;
    const double *m;       /* x, or its norm */
    double *statistics;    /* of that norm */
    double *pre, *dhidden; /* of one line */
} mixer;

static double *zeros(mixer *m, int64_t count)
{
    mt_error err;
    double *values = mt_heap_alloc(&m->heap, (size_t)count + 1, sizeof *values, &err);
    if (!values)
        ck_abort_msg("%s", err.message);
    return values;
}

static void start(mixer *m, const mt_operands *o)
{
    const mt_call *call = o->call;
    const mt_view *x = &call->in[MT_MIXER_X], *w2 = &call->in[MT_MIXER_W2];
    const mt_attributes *a = &call->attributes;
    *m = (mixer){.o = o,
                 .lines = a->over_tokens ? x->cols : x->tokens,
                 .in = a->over_tokens ? x->tokens : x->cols,
                 .hidden = w2->cols,
                 .out = w2->tokens,
                 .w1_stride = call->in[MT_MIXER_W1].cols,
                 .is_residual = mt_values(&call->in[MT_MIXER_NORM_WEIGHT]) > 0,
                 .drop1 = {call, MT_MIXER_CONTROL, a->salt, a->rate},
                 .drop2 = {call, MT_MIXER_CONTROL, a->second_salt, a->rate},
                 .path = {call, MT_MIXER_CONTROL, a->path_salt, a->path_rate, .per_sample = true},
                 .m = o->in[MT_MIXER_X]};
    m->pre = zeros(m, m->hidden);
    m->dhidden = zeros(m, m->hidden);
    if (!m->is_residual)
        return;
    double *normalised = zeros(m, mt_values(x));
    m->statistics = zeros(m, 2 * mt_rows(x));
    mt_reference_layer_norm(&(mt_operands){
        call, {m->m, o->in[MT_MIXER_NORM_WEIGHT], o->in[MT_MIXER_NORM_BIAS]}, {normalised, m->statistics}});
    m->m = normalised;
}

/* Where value i of a line lies, in a tensor whose lines are `length` long. */
static int64_t place(const mixer *m, int64_t line, int64_t i, int64_t length)
{
    if (!m->o->call->attributes.over_tokens)
        return line * length + i;
    return (line / m->lines * length + i) * m->lines + line % m->lines;
}

static double hidden_factor(const mixer *m, int64_t line, int64_t unit)
{
    return mt_mask_factor(m->drop1, line * m->hidden + unit, m->lines, m->hidden);
}

/* The second dropout's factor times drop path's, for the value at `at` in y. */
static double branch_factor(const mixer *m, int64_t at)
{
    int64_t tokens = m->o->call->attributes.over_tokens ? m->out : m->lines;
    int64_t cols = m->lines * m->out / tokens;
    return mt_mask_factor(m->drop2, at, tokens, cols) * mt_mask_factor(m->path, at, tokens, cols);
}

static void first_gemm(const mixer *m, int64_t line)
{
    const double *w1 = m->o->in[MT_MIXER_W1];
    memcpy(m->pre, m->o->in[MT_MIXER_B1], (size_t)m->hidden * sizeof *m->pre);
    for (int64_t i = 0; i < m->in; i++) {
        double value = m->m[place(m, line, i, m->in)];
        for (int64_t h = 0; h < m->hidden; h++)
            m->pre[h] += value * w1[h * m->w1_stride + i];
    }
}

static void activate(const mixer *m, int64_t line, double *active)
{
    for (int64_t h = 0; h < m->hidden; h++)
        active[h] = mt_exact_gelu(m->pre[h]) * hidden_factor(m, line, h);
}

void mt_reference_mixer(const mt_operands *o)
{
    mixer m;
    start(&m, o);
    double *active = zeros(&m, m.hidden);
    for (int64_t line = 0; line < o->call->in[MT_MIXER_X].elements * m.lines; line++) {
        first_gemm(&m, line);
        if (mt_values(&o->call->out[1]) > 0)
            memcpy(o->out[1] + line * m.hidden, m.pre, (size_t)m.hidden * sizeof *m.pre);
        activate(&m, line, active);
        for (int64_t j = 0; j < m.out; j++) {
            double sum = o->in[MT_MIXER_B2][j];
            for (int64_t h = 0; h < m.hidden; h++)
                sum += active[h] * o->in[MT_MIXER_W2][j * m.hidden + h];
            int64_t at = place(&m, line, j, m.out);
            o->out[0][at] = sum * branch_factor(&m, at) + (m.is_residual ? o->in[MT_MIXER_X][at] : 0);
        }
    }
    mt_heap_free(&m.heap);
}

static void second_gemm_grad(const mixer *m, int64_t line, const double *active)
{
    const mt_operands *o = m->o;
    memset(m->dhidden, 0, (size_t)m->hidden * sizeof *m->dhidden);
    for (int64_t j = 0; j < m->out; j++) {
        int64_t at = place(m, line, j, m->out);
        double d = o->in[MT_MIXER_DY][at] * branch_factor(m, at);
        o->out[MT_MIXER_B2][j] += d;
        for (int64_t h = 0; h < m->hidden; h++) {
            o->out[MT_MIXER_W2][j * m->hidden + h] += d * active[h];
            m->dhidden[h] += d * o->in[MT_MIXER_W2][j * m->hidden + h];
        }
    }
}

static void first_gemm_grad(const mixer *m, int64_t line, double *dm)
{
    const mt_operands *o = m->o;
    for (int64_t h = 0; h < m->hidden; h++) {
        m->dhidden[h] *= hidden_factor(m, line, h) * mt_exact_gelu_derivative(m->pre[h]);
        o->out[MT_MIXER_B1][h] += m->dhidden[h];
    }
    for (int64_t i = 0; i < m->in; i++) {
        int64_t at = place(m, line, i, m->in);
        for (int64_t h = 0; h < m->hidden; h++) {
            o->out[MT_MIXER_W1][h * m->w1_stride + i] += m->dhidden[h] * m->m[at];
            dm[at] += m->dhidden[h] * o->in[MT_MIXER_W1][h * m->w1_stride + i];
        }
    }
}

/* If the hidden values are given, their rounding is part of the input. */
void mt_reference_mixer_grad(const mt_operands *o)
{
    const mt_call *call = o->call;
    mixer m;
    start(&m, o);
    double *active = zeros(&m, m.hidden);
    double *dm = zeros(&m, mt_values(&call->in[MT_MIXER_X]));
    double *dx = o->out[MT_MIXER_DX];
    for (int64_t line = 0; line < call->in[MT_MIXER_X].elements * m.lines; line++) {
        if (mt_values(&call->in[MT_MIXER_HIDDEN]) > 0)
            memcpy(m.pre, o->in[MT_MIXER_HIDDEN] + line * m.hidden, (size_t)m.hidden * sizeof *m.pre);
        else
            first_gemm(&m, line);
        activate(&m, line, active);
        second_gemm_grad(&m, line, active);
        first_gemm_grad(&m, line, dm);
    }
    if (m.is_residual)
        mt_reference_layer_norm_grad(
            &(mt_operands){call,
                           {dm, o->in[MT_MIXER_X], m.statistics, o->in[MT_MIXER_NORM_WEIGHT]},
                           {dx, o->out[MT_MIXER_NORM_WEIGHT], o->out[MT_MIXER_NORM_BIAS]}});
    for (int64_t i = 0; i < mt_values(&call->out[MT_MIXER_DX]); i++)
        dx[i] = m.is_residual ? dx[i] + o->in[MT_MIXER_DY][i] : dm[i];
    mt_heap_free(&m.heap);
}
