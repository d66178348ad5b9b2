/* reference_adaln.c - the adaptive LayerNorm and the plain ops for its chunks, a row at a time. */
#include "reference/reference.h"
#include "support/suite.h"

/* Where a row's chunk of `cols` values starts in the modulation; -1 for MT_NO_CHUNK and for padding. */
static int64_t chunk_start(const mt_view *modulation, const mt_view *ranges, int64_t row, int64_t chunk,
                           int64_t cols)
{
    if (chunk == MT_NO_CHUNK)
        return -1;
    if (mt_values(ranges) == 0)
        return chunk * cols;
    for (int64_t sample = 0; sample < ranges->elements; sample++) {
        const int32_t *range = (const int32_t *)ranges->data + 2 * sample;
        int64_t token = mt_min(row - range[0], modulation->tokens - 1);
        if (row >= range[0] && row < range[1])
            return (sample * modulation->tokens + token) * modulation->cols + chunk * cols;
    }
    return -1;
}

void mt_reference_chunk_spread(const mt_operands *o)
{
    const mt_call *call = o->call;
    int64_t cols = call->out[0].cols;
    for (int64_t row = 0; row < mt_rows(&call->out[0]); row++) {
        int64_t at = chunk_start(&call->in[0], &call->in[1], row, call->attributes.chunk, cols);
        for (int64_t j = 0; j < cols; j++)
            o->out[0][row * cols + j] = at < 0 ? 0 : o->in[0][at + j];
    }
}

void mt_reference_chunk_sum(const mt_operands *o)
{
    const mt_call *call = o->call;
    int64_t cols = call->in[0].cols;
    memset(o->out[0], 0, (size_t)mt_values(&call->out[0]) * sizeof(double));
    for (int64_t row = 0; row < mt_rows(&call->in[0]); row++) {
        int64_t at = chunk_start(&call->out[0], &call->in[1], row, call->attributes.chunk, cols);
        for (int64_t j = 0; at >= 0 && j < cols; j++)
            o->out[0][at + j] += o->in[0][row * cols + j];
    }
}

/* The place in the modulation of the value of `chunk` that goes with value i of the rows, or -1. */
static int64_t place_in(const mt_call *call, int64_t chunk, int64_t i)
{
    int64_t cols = call->in[0].cols;
    int64_t at =
        chunk_start(&call->in[MT_ADALN_MODULATION], &call->in[MT_ADALN_RANGES], i / cols, chunk, cols);
    return at < 0 ? at : at + i % cols;
}

static double value_in(const mt_operands *o, int64_t chunk, int64_t i)
{
    int64_t at = place_in(o->call, chunk, i);
    return at < 0 ? 0 : o->in[MT_ADALN_MODULATION][at];
}

static double gate_of(const mt_operands *o, int64_t i)
{
    int64_t chunk = o->call->attributes.chunks.gate;
    return chunk == MT_NO_CHUNK ? 1 : value_in(o, chunk, i);
}

void mt_reference_adaln(const mt_operands *o)
{
    const mt_chunks *chunks = &o->call->attributes.chunks;
    double *y = o->out[MT_ADALN_Y], *sum = o->out[MT_ADALN_SUM];
    for (int64_t i = 0; i < mt_values(&o->call->in[0]); i++)
        sum[i] = o->in[MT_ADALN_SKIP][i] + gate_of(o, i) * o->in[MT_ADALN_BRANCH][i];
    mt_reference_layer_norm(&(mt_operands){
        o->call, {sum, o->in[MT_ADALN_WEIGHT], o->in[MT_ADALN_BIAS]}, {y, o->out[MT_ADALN_STATISTICS]}});
    for (int64_t i = 0; i < mt_values(&o->call->in[0]); i++)
        y[i] = y[i] * (1 + value_in(o, chunks->scale, i)) + value_in(o, chunks->shift, i);
}

static void add_to_chunk(const mt_operands *o, int64_t chunk, int64_t i, double term)
{
    int64_t at = place_in(o->call, chunk, i);
    if (at >= 0)
        o->out[MT_ADALN_DMODULATION][at] += term;
}

/* Through the scale and the shift, to the gradient of the norm's result. */
static void differentiate_modulation(const mt_operands *o, double *dnorm)
{
    const mt_chunks *chunks = &o->call->attributes.chunks;
    int64_t cols = o->call->in[0].cols;
    for (int64_t i = 0; i < mt_values(&o->call->in[0]); i++) {
        const double *statistics = o->in[MT_ADALN_SAVED_STATISTICS] + i / cols * 2;
        double unit = (o->in[MT_ADALN_SAVED_SUM][i] - statistics[0]) * statistics[1];
        double norm = unit * o->in[MT_ADALN_WEIGHT][i % cols] + o->in[MT_ADALN_BIAS][i % cols];
        add_to_chunk(o, chunks->shift, i, o->in[MT_ADALN_DY][i]);
        add_to_chunk(o, chunks->scale, i, o->in[MT_ADALN_DY][i] * norm);
        dnorm[i] = o->in[MT_ADALN_DY][i] * (1 + value_in(o, chunks->scale, i));
    }
}

void mt_reference_adaln_grad(const mt_operands *o)
{
    const mt_call *call = o->call;
    mt_heap heap = {0};
    mt_error err;
    double *dsum = o->out[MT_ADALN_DSUM];
    double *dnorm = mt_heap_alloc(&heap, (size_t)mt_values(&call->in[0]) + 1, sizeof *dnorm, &err);
    if (!dnorm)
        ck_abort_msg("%s", err.message);
    memset(o->out[MT_ADALN_DMODULATION], 0,
           (size_t)mt_values(&call->out[MT_ADALN_DMODULATION]) * sizeof(double));
    differentiate_modulation(o, dnorm);
    mt_reference_layer_norm_grad(&(mt_operands){
        call,
        {dnorm, o->in[MT_ADALN_SAVED_SUM], o->in[MT_ADALN_SAVED_STATISTICS], o->in[MT_ADALN_WEIGHT]},
        {dsum, o->out[MT_ADALN_DWEIGHT], o->out[MT_ADALN_DBIAS]}});
    for (int64_t i = 0; i < mt_values(&call->in[0]); i++) {
        dsum[i] += mt_values(&call->in[MT_ADALN_OTHER]) > 0 ? o->in[MT_ADALN_OTHER][i] : 0;
        if (mt_values(&call->out[MT_ADALN_DBRANCH_BIAS]) > 0)
            o->out[MT_ADALN_DBRANCH_BIAS][i % call->in[0].cols] += dsum[i] * gate_of(o, i);
        if (call->attributes.chunks.gate != MT_NO_CHUNK) {
            o->out[MT_ADALN_DBRANCH][i] = dsum[i] * gate_of(o, i);
            add_to_chunk(o, call->attributes.chunks.gate, i, dsum[i] * o->in[MT_ADALN_BRANCH][i]);
        }
    }
    mt_heap_free(&heap);
}
