#include "graph/traffic.h"

static const mt_launch_access whole_call[MT_MAX_LAUNCHES] = {{~0U, 0, ~0U}};
/* A GEMM of inputs 0 and 1, and then a kernel that adds input 2, the bias, to its result. */
static const mt_launch_access gemm_then_bias[MT_MAX_LAUNCHES] = {{0x3, 0, 0x1}, {0x4, 0x1, 0x1}};

static double bytes_of(const mt_view *views, int count, uint32_t chosen)
{
    double bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += (chosen >> i) & 1 ? (double)mt_view_bytes(&views[i]) : 0;
    return bytes;
}

void mt_traffic_add(mt_traffic *sum, const mt_call *call, int64_t bias_offset)
{
    const mt_op_info *op = &mt_ops[call->op];
    const mt_launch_access *list = op->launches->results_written ? op->launches : whole_call;
    if (call->op == MT_OP_LINEAR && bias_offset % MT_LEAST_BIAS_ALIGNMENT != 0)
        list = gemm_then_bias;
    uint32_t unread = call->attributes.rate > 0 || call->attributes.path_rate > 0 ? 0 : op->dropout_inputs;
    for (const mt_launch_access *l = list; l < list + MT_MAX_LAUNCHES && l->results_written; l++) {
        uint32_t reread = l == list && call->attributes.has_chunks ? 1 : 0;
        double bytes = bytes_of(call->in, call->in_count, l->inputs_read & ~unread) +
                       bytes_of(call->out, call->out_count, l->results_read | reread) +
                       bytes_of(call->out, call->out_count, l->results_written);
        sum->launches++;
        sum->bytes += bytes;
        sum->idle_bytes += op->awaits_apply ? (double)sizeof(mt_control) : bytes;
    }
}
