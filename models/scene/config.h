/* config.h - the settings of every model of scenes, under Diffusion Planner's names. Each field is a key,
 * which its help in keys.h explains. */
#ifndef MT_SCENE_CONFIG_H
#define MT_SCENE_CONFIG_H

#include "settings/settings.h"

#include <string.h>

typedef struct mt_scene_config {
    int64_t encoder_mixer_hidden_dim, encoder_mixer_token_dim, encoder_mixer_depth;
    int64_t hidden_dim, num_heads, encoder_fusion_depth;
    int64_t agent_num, static_objects_num, lane_num, route_num, polygon_num, line_string_num;
    int64_t time_len, future_len, lane_len, route_len, polygon_len, line_string_len;
    int64_t history_steps;
    double encoder_drop_path_rate, ego_history_dropout_rate;
    double rope_theta, alpha_neighbor_loss;
    const char *normalization_file_path, *ego_history;
    bool use_ego_history, use_turn_indicators, use_rope;
    bool use_prenorm_kv_self_attention, use_padding_tokens, use_outline_centroids;
} mt_scene_config;

/* Whether the history_steps of the ego's past that the encoder sees are the first, and not the last. */
static inline bool mt_sees_oldest_steps(const mt_scene_config *c)
{
    return c->ego_history && strcmp(c->ego_history, "oldest") == 0;
}

/* Settings for scenes with few and short elements, as rows of a model's settings.selftest. */
/* clang-format off */
#define MT_TINY_SCENES                                                                                   \
    {"agent_num", "3"}, {"static_objects_num", "1"}, {"lane_num", "4"}, {"route_num", "2"},              \
    {"polygon_num", "1"}, {"line_string_num", "2"}, {"time_len", "7"}, {"future_len", "10"},             \
    {"lane_len", "5"}, {"route_len", "20"}, {"polygon_len", "4"}, {"line_string_len", "3"}
/* clang-format on */

/* A model's settings.check: refuses values that do not go together. */
mt_status mt_scene_config_check(const void *config, const mt_settings *settings, mt_error *err);

#endif
