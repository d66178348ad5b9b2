/* traffic.c - each op's launches, as sets of its operands in the order of call.h.
 *
 * tests/cuda holds every row to the stand-in's own count of what the kernels touch. */
#include "graph/traffic.h"

enum { MOST_LAUNCHES = 3 };

#define AT(index) (1U << (index))
#define SPAN(first, last) (2 * AT(last) - AT(first))
#define ALL (~0U)

typedef struct launch {
    uint32_t inputs_read, results_read, results_written;
} launch;

/* The second launch of a sum: it reads the parts, and adds them to the gradients. */
#define ADD_PARTS(parts, gradients)             \
    {                                           \
        0, AT(parts) | (gradients), (gradients) \
    }

/* clang-format off */
/* Any other op is one launch that reads all its inputs and writes all its results. */
static const launch launches_of[MT_OP_COUNT][MOST_LAUNCHES] = {
    [MT_OP_LINEAR_DW]       = {{ALL, AT(0), AT(0)}},
    [MT_OP_COLUMN_SUM]      = {{ALL, 0, AT(1)}, ADD_PARTS(1, AT(0))},
    [MT_OP_LAYER_NORM_GRAD] = {{ALL, 0, AT(0)}, {SPAN(0, 2), 0, AT(3)}, ADD_PARTS(3, SPAN(1, 2))},
    [MT_OP_SCATTER]         = {{0, 0, AT(0)}, {ALL, 0, AT(0)}},
    [MT_OP_ATTENTION_GRAD]  = {{ALL, 0, AT(0) | AT(2)}, {~AT(MT_ATTENTION_Y), AT(2), AT(1)}},
    [MT_OP_WEIGHTED_SUM]    = {{ALL, 0, AT(1)}, {0, AT(1), AT(0)}},
    [MT_OP_GRADIENT_NORM]   = {{ALL, 0, AT(1)}, {AT(0), ALL, AT(0)}},
    [MT_OP_ADAMW]           = {{ALL, SPAN(0, 3) | AT(5), ALL}},
    [MT_OP_MIXER_GRAD]      = {{~AT(MT_MIXER_B2), 0, AT(MT_MIXER_DX) | AT(MT_MIXER_PARTS)},
                               ADD_PARTS(MT_MIXER_PARTS, SPAN(MT_MIXER_W1, MT_MIXER_NORM_BIAS))},
    [MT_OP_FLASH_ATTENTION_GRAD] = {{ALL, 0, AT(0) | AT(2)}, {~AT(MT_ATTENTION_Y), AT(2), AT(1)}},
    [MT_OP_ACTIVATE_GRAD]   = {{ALL, 0, AT(0) | AT(2)}, ADD_PARTS(2, AT(1))},
    [MT_OP_RESIDUAL_GRAD]   = {{ALL, 0, AT(0) | SPAN(4, 5)}, ADD_PARTS(5, SPAN(1, 3))},
};

static const launch whole_call[MOST_LAUNCHES]        = {{ALL, 0, ALL}};
static const launch gemm_then_bias[MOST_LAUNCHES] = {{SPAN(0, 1), 0, AT(0)}, {AT(2), AT(0), AT(0)}};
/* clang-format on */

/* With nothing to drop, the control record and the identities after it are not read. */
static uint32_t inputs_ignored(const mt_call *call)
{
    if (call->attributes.rate > 0 || call->attributes.path_rate > 0)
        return 0;
    switch (call->op) {
    case MT_OP_ATTENTION:
    case MT_OP_ATTENTION_GRAD:
    case MT_OP_FLASH_ATTENTION:
    case MT_OP_FLASH_ATTENTION_GRAD:
        return SPAN(MT_ATTENTION_CONTROL, MT_ATTENTION_IDENTITY);
    case MT_OP_MIXER:
    case MT_OP_MIXER_GRAD:
        return AT(MT_MIXER_IDENTITY); /* these load the step's key in any case */
    case MT_OP_ACTIVATE:
    case MT_OP_ACTIVATE_GRAD:
    case MT_OP_RESIDUAL:
    case MT_OP_RESIDUAL_GRAD:
        return SPAN(call->in_count - 2, call->in_count - 1);
    default:
        return 0;
    }
}

static double bytes_of(const mt_view *views, int count, uint32_t chosen)
{
    double bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += chosen & AT(i) ? (double)mt_view_bytes(&views[i]) : 0;
    return bytes;
}

void mt_traffic_add(mt_traffic *sum, const mt_call *call, int64_t bias_offset)
{
    const launch *list = launches_of[call->op]->results_written ? launches_of[call->op] : whole_call;
    if (call->op == MT_OP_LINEAR && bias_offset % MT_LEAST_BIAS_ALIGNMENT != 0)
        list = gemm_then_bias;
    bool may_rest = call->op == MT_OP_GRADIENT_NORM || call->op == MT_OP_ADAMW;
    for (const launch *l = list; l < list + MOST_LAUNCHES && l->results_written; l++) {
        double bytes = bytes_of(call->in, call->in_count, l->inputs_read & ~inputs_ignored(call)) +
                       bytes_of(call->out, call->out_count, l->results_read) +
                       bytes_of(call->out, call->out_count, l->results_written);
        sum->launches++;
        sum->bytes += bytes;
        sum->idle_bytes += may_rest ? (double)sizeof(mt_control) : bytes;
    }
}
