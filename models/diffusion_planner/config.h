/* config.h - the planner's settings, under Diffusion Planner's names. Each field is a key, which its help in
 * config.c explains. */
#ifndef MT_DIFFUSION_PLANNER_CONFIG_H
#define MT_DIFFUSION_PLANNER_CONFIG_H

#include "diffusion_planner/augment.h"
#include "model/usage.h"

enum { MT_MOST_DECODER_BLOCKS = 64, MT_MOST_PATH_COEFFICIENTS = 16 };

typedef struct mt_planner_config {
    mt_scene_config scene; /* first, since the rows of scene/keys.h fill it by offset */
    int64_t decoder_depth, predicted_neighbor_num, ego_prediction_horizon, road_border_n_interp;
    int64_t path_coefficients;
    bool use_social_pooling;
    double decoder_drop_path_rate, alpha_planning_loss;
    double coeff_position_lat_loss, coeff_position_lon_loss, coeff_heading_l2_loss, coeff_velocity;
    mt_numbers coeff_timestep;
    double coeff_road_border_loss, road_border_margin;
    double neighbor_collision_margin_vehicle, neighbor_collision_margin_pedestrian;
    double neighbor_collision_margin_bicycle;
    int64_t num_samples;
    double temperature;
    bool use_data_augment;
    mt_augment_config augment;
    const json_t *state_normalizer, *observation_normalizer;
} mt_planner_config;

extern const mt_key mt_planner_keys[];
extern const mt_key_use mt_planner_uses[];

/* The model's settings.check: refuses values that do not go together. */
mt_status mt_planner_config_check(const void *config, const mt_settings *settings, mt_error *err);

/* The most agents whose futures are predicted: the ego and its neighbour slots. */
static inline int64_t mt_agent_slots(const mt_planner_config *c)
{
    return 1 + mt_min(c->predicted_neighbor_num, c->scene.agent_num);
}

/* The number of poses in a path: the present one, then the future's. */
static inline int64_t mt_path_steps(const mt_planner_config *c)
{
    return 1 + c->scene.future_len;
}

/* The rows of MT_POSE values in an agent's state, which is what the denoiser takes and gives. The state is
 * the path itself, or its present pose and the coefficients of offsets.h. */
static inline int64_t mt_state_rows(const mt_planner_config *c)
{
    return c->path_coefficients ? 1 + c->path_coefficients : mt_path_steps(c);
}

static inline bool mt_pools_traffic(const mt_planner_config *c)
{
    return c->path_coefficients && c->use_social_pooling;
}

#endif
