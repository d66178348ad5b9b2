#include "diffusion_planner/config.h"

#define KEY(field) MT_FIELD(mt_planner_config, field)
#define AUGMENT_KEY(field) #field, offsetof(mt_planner_config, augment.field)

/* clang-format off */
const mt_key mt_planner_keys[] = {
#include "scene/keys.h"
    {KEY(decoder_depth), MT_KEY_INT, "3", "Blocks of the denoiser.", 0, MT_MOST_DECODER_BLOCKS},
    {KEY(decoder_drop_path_rate), MT_KEY_RATE, "0.1", "Dropout on the probabilities of its attention."},
    {KEY(predicted_neighbor_num), MT_KEY_INT, "320", "The first slots of neighbours, up to agent_num, whose futures are predicted.", 0, 16384},

    {KEY(alpha_planning_loss), MT_KEY_REAL, "1", "The ego's share of the loss.", 0, 1e6},
    {KEY(ego_prediction_horizon), MT_KEY_INT, "80", "The ego's first steps, up to future_len, that count in it.", 1, 4096},
    {KEY(coeff_position_lat_loss), MT_KEY_REAL, "1", "Weight of the error across the true heading.", 0, 1e6},
    {KEY(coeff_position_lon_loss), MT_KEY_REAL, "1", "Weight of the error along it.", 0, 1e6},
    {KEY(coeff_heading_l2_loss), MT_KEY_REAL, "1", "Weight of the squared error in cosine and sine.", 0, 1e6},
    {KEY(coeff_velocity), MT_KEY_REAL, "1", "The error along is divided by this times the ego's normalised speed, if that exceeds 1.", 0, 1e6},
    {KEY(coeff_timestep), MT_KEY_LIST, "[1, 1, 1, 1]", "Weights of equal parts of the future.", 0, 1e6},
    {KEY(coeff_road_border_loss), MT_KEY_REAL, "1", "The road border's share of the loss.", 0, 1e6},
    {KEY(road_border_margin), MT_KEY_REAL, "0.25", "Metres that the ego's box should keep from a road border.", 0, 1e3},
    {KEY(road_border_n_interp), MT_KEY_INT, "2", "Points between the corners of each of the box's edges.", 0, 64},
    {KEY(neighbor_collision_margin_vehicle), MT_KEY_REAL, "0.25", "Metres around a vehicle, for the metric ego_neighbor_margin_loss.", 0, 1e3, MT_INCIDENTAL},
    {KEY(neighbor_collision_margin_pedestrian), MT_KEY_REAL, "1", "Likewise around a pedestrian.", 0, 1e3, MT_INCIDENTAL},
    {KEY(neighbor_collision_margin_bicycle), MT_KEY_REAL, "0.5", "Likewise around a bicycle.", 0, 1e3, MT_INCIDENTAL},

    {KEY(use_data_augment), MT_KEY_BOOL, "true", "Augment the training scenes, as the next four keys say."},
    {AUGMENT_KEY(augment_prob), MT_KEY_REAL, "0.5", "The chance that a moving ego's state is perturbed.", 0, 1},
    {AUGMENT_KEY(num_refine), MT_KEY_INT, "20", "Steps in which it rejoins its true future; fewer than future_len.", 2, 4096},
    {AUGMENT_KEY(ego_past_noise_std), MT_KEY_REAL, "0.1", "Deviation of the factor on its past positions, speed and acceleration.", 0, 10},
    {AUGMENT_KEY(use_smoothing_future_trajectory), MT_KEY_BOOL, "true", "Refit every ego's future to a unicycle's smooth acceleration and curvature."},

    {KEY(observation_normalizer), MT_KEY_OBJECT, NULL, "With the next key, it replaces normalization_file_path.", MT_INCIDENTAL},
    {KEY(state_normalizer), MT_KEY_OBJECT, NULL, "The futures' means and deviations, a row per agent.", MT_INCIDENTAL},
    {NULL},
};
/* clang-format on */

mt_status mt_planner_config_check(const void *config, const mt_settings *settings, mt_error *err)
{
    const mt_planner_config *c = config;
    MT_TRY(mt_scene_config_check(&c->scene, settings, err));
    if (c->use_data_augment && c->augment.num_refine >= c->scene.future_len)
        return mt_fail(err, MT_BAD_INPUT,
                       "num_refine is %lld (%s); expected fewer than future_len, which is %lld (%s), unless "
                       "use_data_augment is false",
                       (long long)c->augment.num_refine, mt_settings_origin(settings, "num_refine"),
                       (long long)c->scene.future_len, mt_settings_origin(settings, "future_len"));
    return MT_OK;
}
