#include "cuda/enqueue.h"

#include "cuda/status.h"

/* The GEMM ops go to cuBLASLt, so their places in the table stay empty. */
#define mt_launch_linear NULL
#define mt_launch_linear_dx NULL
#define mt_launch_linear_dw NULL

static mt_launcher *const launchers[MT_OP_COUNT] = {
#define MT_OP(id, name, ...) mt_launch_##name,
#include "graph/ops.def"
};

/* Launch the call's own kernels. For a GEMM, that is only the bias, and only if cuBLASLt does not add it. */
static mt_status launch_kernels(const mt_choices *choices, const mt_call *call, mt_error *err)
{
    mt_queue *queue = &choices->on->queue;
    if (!mt_is_gemm(call))
        launchers[call->op](queue, call);
    else if (mt_operands_of(call).bias && !mt_chosen_gemm(choices, call)->fuses_bias)
        mt_launch_add_bias(queue, call);
    return mt_cuda_status(queue->error, queue->loading ? "loading a kernel" : "launching a kernel", err);
}

mt_status mt_cuda_prepare(mt_choices *choices, const mt_call *call, mt_error *err)
{
    if (mt_is_gemm(call))
        MT_TRY(mt_choose_gemm(choices, call, err));
    choices->on->queue.loading = true;
    mt_status status = launch_kernels(choices, call, err);
    choices->on->queue.loading = false;
    return status;
}

mt_status mt_cuda_enqueue(const mt_choices *choices, const mt_call *call, mt_error *err)
{
    if (mt_is_gemm(call))
        MT_TRY(mt_gemm_enqueue(mt_chosen_gemm(choices, call), choices->on, call, NULL, err));
    return launch_kernels(choices, call, err);
}
