/* registry.c - the models that the `model` key can name. */
#include "model/model.h"

extern const mt_model mt_scene_encoder_model, mt_diffusion_planner_model, mt_patch_mixer_model,
    mt_token_planner_model;

const mt_model *const mt_models[] = {&mt_scene_encoder_model, &mt_diffusion_planner_model,
                                     &mt_patch_mixer_model, &mt_token_planner_model, NULL};
const char mt_model_names[] = "scene_encoder, diffusion_planner, patch_mixer, token_planner";
