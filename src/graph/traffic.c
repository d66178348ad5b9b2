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

/* The results that a Mixer's later chunks add to: y or dx, and with a norm also the gradient's parts. */
static uint32_t reread_in_chunks(const mt_call *call)
{
    bool adds_to_parts = call->op == MT_OP_MIXER_GRAD && mt_values(&call->in[MT_MIXER_NORM_WEIGHT]) > 0;
    return 1U | (uint32_t)adds_to_parts << MT_MIXER_PARTS;
}

uint32_t mt_unread_inputs(const mt_call *call)
{
    bool drops = call->attributes.rate > 0 || call->attributes.path_rate > 0;
    bool has_masks = call->op == MT_OP_FLASH_ATTENTION_GRAD && mt_values(&call->in[MT_ATTENTION_MASKS]) > 0;
    return drops && !has_masks ? 0 : mt_ops[call->op].dropout_inputs;
}

static double launch_bytes(const mt_call *call, const mt_launch_access *l, bool is_first)
{
    uint32_t reread = is_first && call->attributes.has_chunks ? reread_in_chunks(call) : 0;
    return bytes_of(call->in, call->in_count, l->inputs_read & ~mt_unread_inputs(call)) +
           bytes_of(call->out, call->out_count, l->results_read | reread) +
           bytes_of(call->out, call->out_count, l->results_written);
}

void mt_traffic_add(mt_traffic *sum, const mt_call *call, int64_t bias_offset)
{
    const mt_op_info *op = &mt_ops[call->op];
    const mt_launch_access *list = op->launches->results_written ? op->launches : whole_call;
    if (call->op == MT_OP_LINEAR && bias_offset % MT_LEAST_BIAS_ALIGNMENT != 0)
        list = gemm_then_bias;
    int count = 0;
    while (count < MT_MAX_LAUNCHES && list[count].results_written)
        count++;
    bool has_no_sums = op->row_sums != 0 && op->ends_in_scratch && call->out[call->out_count - 1].cols == 0;
    count -= call->attributes.leaves_parts || has_no_sums;
    sum->launches += count;
    for (const mt_call *member = call; member; member = member->next) {
        for (int l = 0; l < count; l++) {
            double bytes = launch_bytes(member, &list[l], l == 0);
            sum->bytes += bytes;
            sum->idle_bytes += op->awaits_apply ? (double)sizeof(mt_control) : bytes;
        }
    }
}
