/* queue.h - the launchers of the GPU kernels, for host code in C. They only enqueue. */
#ifndef MT_CUDA_QUEUE_H
#define MT_CUDA_QUEUE_H

#include "graph/call.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MT_MAX_KERNELS = 128 };

typedef struct mt_queue {
    cudaStream_t stream;
    cudaError_t error; /* the first; launchers do nothing after it */
    /* Kernels load lazily, and take memory when they do. While `loading` is set, launchers only
     * force that, so that it cannot happen during a capture. */
    bool loading;
    const void *loaded[MT_MAX_KERNELS];
    int loaded_count;
} mt_queue;

typedef void mt_launcher(mt_queue *queue, const mt_call *call);

mt_launcher mt_launch_add, mt_launch_scale, mt_launch_gelu, mt_launch_gelu_grad, mt_launch_dropout;
mt_launcher mt_launch_rope, mt_launch_grid_rope, mt_launch_distance, mt_launch_distance_grad;
mt_launcher mt_launch_transpose, mt_launch_pool, mt_launch_spread, mt_launch_gather, mt_launch_scatter;
mt_launcher mt_launch_swish, mt_launch_swish_grad, mt_launch_multiply;
mt_launcher mt_launch_pick, mt_launch_sample_sum, mt_launch_sample_spread;
mt_launcher mt_launch_draw, mt_launch_diffuse;
mt_launcher mt_launch_pose_error, mt_launch_pose_error_grad, mt_launch_intrusion, mt_launch_intrusion_grad;
mt_launcher mt_launch_argmax, mt_launch_cross_entropy, mt_launch_cross_entropy_grad;
mt_launcher mt_launch_layer_norm, mt_launch_layer_norm_grad;
mt_launcher mt_launch_mixer, mt_launch_mixer_grad;
mt_launcher mt_launch_column_sum, mt_launch_weighted_sum, mt_launch_gradient_norm, mt_launch_adamw;
mt_launcher mt_launch_attention, mt_launch_attention_grad;
mt_launcher mt_launch_flash_attention, mt_launch_flash_attention_grad;
mt_launcher mt_launch_activate, mt_launch_activate_grad, mt_launch_residual, mt_launch_residual_grad;
/* Adds a linear call's bias to its output, where cuBLASLt will not. */
mt_launcher mt_launch_add_bias;
/* The weight and bias gradients of a layer_norm_grad call. */
mt_launcher mt_launch_layer_norm_sums;

/* For checking a product. Value i becomes 1 if i / run % period >= first, else 0. */
void mt_launch_fill_ones(mt_queue *queue, const mt_view *view, int64_t run, int64_t period, int64_t first);
/* For timing a product: values spread evenly over [-1, 1). */
void mt_launch_fill_noise(mt_queue *queue, const mt_view *view, uint32_t seed);
/* Sets *flag, on the device, to whether any value differs from `expected`. */
void mt_launch_compare(mt_queue *queue, const mt_view *view, float expected, int32_t *flag);

#ifdef __cplusplus
}
#endif
#endif
