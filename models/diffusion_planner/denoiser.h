/* denoiser.h - Diffusion Planner's DiT, with the tensor names of its PyTorch state dict. */
#ifndef MT_DIFFUSION_PLANNER_DENOISER_H
#define MT_DIFFUSION_PLANNER_DENOISER_H

#include "diffusion_planner/planner.h"

/* The noise schedule: beta rises linearly from the first value at time 0 to the last at time 1. Times are
 * drawn from [MT_LEAST_TIME, 1), and the sampler stops at MT_LEAST_TIME. */
#define MT_FIRST_BETA 0.1
#define MT_LAST_BETA 20.0

/* The denoiser for one batch of scenes, with what all its passes share. */
typedef struct mt_denoiser {
    mt_scope s;
    const mt_planner *model;
    mt_value scene_keys[MT_MOST_DECODER_BLOCKS]; /* each block's keys and values of the scenes' encoding */
    /* The embedding of each agent's role, and of its velocities and traffic if the model has those. */
    mt_value agents;
} mt_denoiser;

/* All that the denoiser computes from diffusion times alone: its layers' modulations, for each row of times.
 */
typedef struct mt_conditioning {
    mt_value of_blocks[MT_MOST_DECODER_BLOCKS], of_final_layer;
    mt_value ranges; /* of the agents if each scene has its own times, else MT_NONE */
    int64_t row;     /* without ranges: the row of times that all agents take. It starts at 0 */
} mt_conditioning;

void mt_denoiser_start(mt_denoiser *denoiser, mt_scope s, const mt_planner *model, mt_value encoding);
/* A row of `times` has the diffusion time of each row of a state, padded, in the type of activations. Either
 * each scene has two rows, its ego's and its neighbours', or `times` has no axis and any number of rows. */
mt_conditioning mt_condition_on(const mt_denoiser *denoiser, mt_value times);
/* Predicts clean fp32 states from noised `states`, which are in the type of activations, with padded rows. */
mt_value mt_denoise(const mt_denoiser *denoiser, mt_value states, const mt_conditioning *conditioning);

/* The conditioning for all of the sampler's times, which every draw shares. */
mt_conditioning mt_condition_sampler(const mt_denoiser *denoiser);
/* Runs DPM-Solver++, and returns the state that it ends in. Draw 0 starts from zeros, and each later one
 * from noise of its own, times the temperature. */
mt_value mt_sample_paths(const mt_denoiser *denoiser, mt_conditioning conditioning, int draw);

#endif
