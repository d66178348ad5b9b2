#include "cuda/enqueue.h"

#include "cuda/status.h"

static mt_launcher *const launchers[MT_OP_COUNT] = {
    [MT_OP_COLUMN_SUM] = mt_launch_column_sum,
    [MT_OP_LAYER_NORM] = mt_launch_layer_norm,
    [MT_OP_LAYER_NORM_GRAD] = mt_launch_layer_norm_grad,
    [MT_OP_ADD] = mt_launch_add,
    [MT_OP_SCALE] = mt_launch_scale,
    [MT_OP_GELU] = mt_launch_gelu,
    [MT_OP_GELU_GRAD] = mt_launch_gelu_grad,
    [MT_OP_DROPOUT] = mt_launch_dropout,
    [MT_OP_ROPE] = mt_launch_rope,
    [MT_OP_GRID_ROPE] = mt_launch_grid_rope,
    [MT_OP_TRANSPOSE] = mt_launch_transpose,
    [MT_OP_POOL] = mt_launch_pool,
    [MT_OP_SPREAD] = mt_launch_spread,
    [MT_OP_GATHER] = mt_launch_gather,
    [MT_OP_SCATTER] = mt_launch_scatter,
    [MT_OP_ATTENTION] = mt_launch_attention,
    [MT_OP_ATTENTION_GRAD] = mt_launch_attention_grad,
    [MT_OP_DISTANCE] = mt_launch_distance,
    [MT_OP_DISTANCE_GRAD] = mt_launch_distance_grad,
    [MT_OP_SWISH] = mt_launch_swish,
    [MT_OP_SWISH_GRAD] = mt_launch_swish_grad,
    [MT_OP_MULTIPLY] = mt_launch_multiply,
    [MT_OP_PICK] = mt_launch_pick,
    [MT_OP_SAMPLE_SUM] = mt_launch_sample_sum,
    [MT_OP_SAMPLE_SPREAD] = mt_launch_sample_spread,
    [MT_OP_DRAW] = mt_launch_draw,
    [MT_OP_DIFFUSE] = mt_launch_diffuse,
    [MT_OP_POSE_ERROR] = mt_launch_pose_error,
    [MT_OP_POSE_ERROR_GRAD] = mt_launch_pose_error_grad,
    [MT_OP_INTRUSION] = mt_launch_intrusion,
    [MT_OP_INTRUSION_GRAD] = mt_launch_intrusion_grad,
    [MT_OP_ARGMAX] = mt_launch_argmax,
    [MT_OP_CROSS_ENTROPY] = mt_launch_cross_entropy,
    [MT_OP_CROSS_ENTROPY_GRAD] = mt_launch_cross_entropy_grad,
    [MT_OP_WEIGHTED_SUM] = mt_launch_weighted_sum,
    [MT_OP_GRADIENT_NORM] = mt_launch_gradient_norm,
    [MT_OP_ADAMW] = mt_launch_adamw,
    [MT_OP_FLASH_ATTENTION] = mt_launch_flash_attention,
    [MT_OP_FLASH_ATTENTION_GRAD] = mt_launch_flash_attention_grad,
    [MT_OP_ACTIVATE] = mt_launch_activate,
    [MT_OP_ACTIVATE_GRAD] = mt_launch_activate_grad,
    [MT_OP_RESIDUAL] = mt_launch_residual,
    [MT_OP_RESIDUAL_GRAD] = mt_launch_residual_grad,
    [MT_OP_MIXER] = mt_launch_mixer,
    [MT_OP_MIXER_GRAD] = mt_launch_mixer_grad,
};

/* Everything but the product itself. */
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
