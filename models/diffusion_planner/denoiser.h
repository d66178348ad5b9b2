/* denoiser.h - Diffusion Planner's DiT, with the tensor names of its PyTorch state dict. */
#ifndef MT_DIFFUSION_PLANNER_DENOISER_H
#define MT_DIFFUSION_PLANNER_DENOISER_H

#include "diffusion_planner/planner.h"

/* The noise schedule: beta rises linearly from the first value at time 0 to the last at time 1. Times are
 * drawn from [MT_LEAST_TIME, 1), and the sampler stops at MT_LEAST_TIME. */
#define MT_FIRST_BETA 0.1
#define MT_LAST_BETA 20.0

/* The denoiser for one encoding of the scenes. Each block's keys and values of that encoding are computed
 * once, and serve every pass. */
typedef struct mt_denoiser {
    mt_scope s;
    const mt_planner *model;
    mt_value scene_keys[MT_MOST_DECODER_BLOCKS];
} mt_denoiser;

void mt_denoiser_start(mt_denoiser *denoiser, mt_scope s, const mt_planner *model, mt_value encoding);
/* Predicts clean fp32 paths from noised `paths` and each step's diffusion time. Both are in the type of
 * activations, with padded rows. `times` may be one row for all agents. */
mt_value mt_denoise(const mt_denoiser *denoiser, mt_value paths, mt_value times);
/* Samples normalised paths with DPM-Solver++, starting from zeros in place of noise. */
mt_value mt_sample_paths(const mt_denoiser *denoiser);

#endif
