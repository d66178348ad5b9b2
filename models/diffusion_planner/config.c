#include "diffusion_planner/config.h"

#define KEY(field) MT_FIELD(mt_planner_config, field)
#define AUGMENT_KEY(field) #field, offsetof(mt_planner_config, augment.field)

/* clang-format off */
const mt_key mt_planner_keys[] = {
#include "scene/keys.h"
    {KEY(decoder_depth), MT_KEY_INT, "3", "The number of blocks in the denoiser.", 0, MT_MOST_DECODER_BLOCKS},
    {KEY(decoder_drop_path_rate), MT_KEY_RATE, "0.1", "The rate of dropout on the denoiser's attention probabilities."},
    {KEY(predicted_neighbor_num), MT_KEY_INT, "320", "Predict the futures of the neighbours in this many of the first slots, or in all agent_num if that is fewer.", 0, 16384},
    {KEY(path_coefficients), MT_KEY_INT, "0", "Above 0, denoise this many coefficients of each agent's smooth offset from constant velocity, which takes far less data to learn. Diffusion Planner cannot load such weights. 0 denoises the poses, as it does.", 0, MT_MOST_PATH_COEFFICIENTS},
    {KEY(use_social_pooling), MT_KEY_BOOL, "false", "With path_coefficients, tell the denoiser how the other predicted agents around each agent move relative to it, which attention does not learn from a few scenes."},

    {KEY(alpha_planning_loss), MT_KEY_REAL, "1", "The weight in the loss of the error in the ego's future.", 0, 1e6},
    {KEY(ego_prediction_horizon), MT_KEY_INT, "80", "How many of the ego's first future steps count in the loss, up to future_len.", 1, 4096},
    {KEY(coeff_position_lat_loss), MT_KEY_REAL, "1", "The weight of the lateral position error, which is across the true heading.", 0, 1e6},
    {KEY(coeff_position_lon_loss), MT_KEY_REAL, "1", "The weight of the longitudinal position error, which is along the true heading.", 0, 1e6},
    {KEY(coeff_heading_l2_loss), MT_KEY_REAL, "1", "The weight of the squared error in the heading's cosine and sine.", 0, 1e6},
    {KEY(coeff_velocity), MT_KEY_REAL, "1", "The longitudinal error is divided by this times the ego's normalised speed, where that is above 1.", 0, 1e6},
    {KEY(coeff_timestep), MT_KEY_LIST, "[1, 1, 1, 1]", "The future is cut into as many equal parts as this list has numbers, and each part's errors get that weight.", 0, 1e6},
    {KEY(coeff_road_border_loss), MT_KEY_REAL, "1", "The weight in the loss of the penalty for coming near a road border.", 0, 1e6},
    {KEY(road_border_margin), MT_KEY_REAL, "0.25", "The distance in metres that the ego's box should keep from a road border.", 0, 1e3},
    {KEY(road_border_n_interp), MT_KEY_INT, "2", "How many points between the corners of each edge of the ego's box are tested against road borders.", 0, 64},
    {KEY(neighbor_collision_margin_vehicle), MT_KEY_REAL, "0.25", "The margin in metres around a vehicle, for the metric ego_neighbor_margin_loss.", 0, 1e3, MT_INCIDENTAL},
    {KEY(neighbor_collision_margin_pedestrian), MT_KEY_REAL, "1", "The margin in metres around a pedestrian, for the metric ego_neighbor_margin_loss.", 0, 1e3, MT_INCIDENTAL},
    {KEY(neighbor_collision_margin_bicycle), MT_KEY_REAL, "0.5", "The margin in metres around a bicycle, for the metric ego_neighbor_margin_loss.", 0, 1e3, MT_INCIDENTAL},

    {KEY(num_samples), MT_KEY_INT, "0", "Beside the path that starts from zero noise, sample this many futures of each scene from seeded noise. They are predicted as sampled_poses, and validated as min_ade and min_fde.", 0, 64, MT_INCIDENTAL},
    {KEY(temperature), MT_KEY_REAL, "1", "The standard deviation of the noise that a sampled future starts from. 1 is that of training, and less keeps the samples nearer to the zero-noise path.", 0, 10, MT_INCIDENTAL},

    {KEY(use_data_augment), MT_KEY_BOOL, "true", "Augment the training scenes by perturbing the ego's state and smoothing its future."},
    {AUGMENT_KEY(augment_prob), MT_KEY_REAL, "0.5", "The probability that augmentation perturbs the state of an ego that is moving.", 0, 1},
    {AUGMENT_KEY(num_refine), MT_KEY_INT, "20", "The number of steps in which a perturbed ego rejoins its true future. It must be below future_len.", 2, 4096},
    {AUGMENT_KEY(ego_past_noise_std), MT_KEY_REAL, "0.1", "The standard deviation of the random factor on a perturbed ego's past positions, speed and acceleration.", 0, 10},
    {AUGMENT_KEY(use_smoothing_future_trajectory), MT_KEY_BOOL, "true", "In augmentation, refit every ego's future to a unicycle model with smooth acceleration and curvature."},
    {AUGMENT_KEY(use_augment_fixes), MT_KEY_BOOL, "true", "In augmentation, move the goal into the perturbed ego's frame, and draw each part of the perturbation apart, as later versions of Diffusion Planner do. A resumed run keeps what it began with.", .former = "false"},

    {KEY(observation_normalizer), MT_KEY_OBJECT, NULL, "The inputs' means and standard deviations, as in Diffusion Planner's args.json. With state_normalizer, it replaces normalization_file_path.", MT_INCIDENTAL},
    {KEY(state_normalizer), MT_KEY_OBJECT, NULL, "The futures' means and standard deviations, with a row for each agent, as in Diffusion Planner's args.json.", MT_INCIDENTAL},
    {NULL},
};

/* predict has the keys of the loss too, since --save_predictions_dir writes the metrics. */
const mt_key_use mt_planner_uses[] = {
    {MT_JOBS_THAT_BUILD_THE_MODEL, "decoder_depth predicted_neighbor_num path_coefficients observation_normalizer state_normalizer"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "use_social_pooling", "path_coefficients predicted_neighbor_num"},
    {MT_JOBS_WITH_DROPOUT, "decoder_drop_path_rate"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "alpha_planning_loss coeff_road_border_loss"},
    {MT_JOBS_THAT_RUN_THE_MODEL & ~MT_JOB_BENCH, "alpha_neighbor_loss", "predicted_neighbor_num"},
    {MT_JOBS_THAT_RUN_THE_MODEL, "coeff_position_lat_loss coeff_position_lon_loss coeff_heading_l2_loss"},
    {MT_JOBS_THAT_RUN_THE_MODEL, "ego_prediction_horizon coeff_timestep road_border_margin road_border_n_interp"},
    {MT_JOBS_THAT_RUN_THE_MODEL, "coeff_velocity", "coeff_position_lon_loss"},
    {MT_JOB_TRAIN | MT_JOBS_THAT_EVALUATE,
     "neighbor_collision_margin_vehicle neighbor_collision_margin_pedestrian neighbor_collision_margin_bicycle", "valid_set_list"},
    {MT_JOB_TRAIN | MT_JOB_PLAN | MT_JOB_TUNE | MT_JOBS_THAT_EVALUATE, "num_samples", "valid_set_list"},
    {MT_JOB_TRAIN | MT_JOBS_THAT_EVALUATE, "temperature", "num_samples valid_set_list"},
    {MT_JOBS_THAT_AUGMENT, "use_data_augment"},
    {MT_JOBS_THAT_AUGMENT, "augment_prob use_smoothing_future_trajectory use_augment_fixes", "use_data_augment"},
    {MT_JOBS_THAT_AUGMENT, "num_refine ego_past_noise_std", "use_data_augment augment_prob"},
#include "scene/uses.h"
    {0},
};
/* clang-format on */

mt_status mt_planner_config_check(const void *config, const mt_settings *settings, mt_error *err)
{
    const mt_planner_config *c = config;
    MT_TRY(mt_scene_config_check(&c->scene, settings, err));
    if (c->path_coefficients > c->scene.future_len)
        return mt_fail(err, MT_BAD_INPUT,
                       "path_coefficients is %lld (%s); expected at most future_len, which is %lld (%s)",
                       (long long)c->path_coefficients, mt_settings_origin(settings, "path_coefficients"),
                       (long long)c->scene.future_len, mt_settings_origin(settings, "future_len"));
    if (c->use_data_augment && c->augment.num_refine >= c->scene.future_len)
        return mt_fail(err, MT_BAD_INPUT,
                       "num_refine is %lld (%s); expected fewer than future_len, which is %lld (%s), unless "
                       "use_data_augment is false",
                       (long long)c->augment.num_refine, mt_settings_origin(settings, "num_refine"),
                       (long long)c->scene.future_len, mt_settings_origin(settings, "future_len"));
    return MT_OK;
}
