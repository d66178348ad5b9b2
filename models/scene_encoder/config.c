#include "scene_encoder/config.h"

#define KEY(field) MT_FIELD(mt_scene_config, field)

/* clang-format off */
const mt_key mt_scene_keys[] = {
    {KEY(encoder_mixer_hidden_dim), MT_KEY_INT, "32", "Channels of each element's Mixer.", 1, 8192},
    {KEY(encoder_mixer_token_dim), MT_KEY_INT, "32", "Tokens of each element's Mixer.", 1, 8192},
    {KEY(encoder_mixer_depth), MT_KEY_INT, "1", "Blocks of each element's Mixer.", 0, 128},
    {KEY(hidden_dim), MT_KEY_INT, "256", "Width of the scene's tokens; a multiple of num_heads.", 1, 8192},
    {KEY(num_heads), MT_KEY_INT, "8", "Attention heads.", 1, 8192},
    {KEY(encoder_fusion_depth), MT_KEY_INT, "6", "Attention blocks over the scene's tokens.", 0, 128},
    {KEY(encoder_drop_path_rate), MT_KEY_RATE, "0.1", "The rate of every dropout and of drop path."},
    {KEY(ego_history_dropout_rate), MT_KEY_RATE, "0.4", "Further dropout on the ego's token."},
    {KEY(use_rope), MT_KEY_BOOL, "false", "Turn each point's channel pairs by its position; needs an even Mixer width."},
    {KEY(rope_theta), MT_KEY_REAL, "10000", "The base of those angles.", 1, 1e12},
    {KEY(alpha_neighbor_loss), MT_KEY_REAL, "0.1", "The neighbours' share of the loss; the ego's is 1.", 0, 1e6},

    {KEY(normalization_file_path), MT_KEY_PATH, NULL, "Means and deviations by array name. Unset: that of the weights' run, or else Diffusion Planner's.", MT_INCIDENTAL},
    {KEY(history_steps), MT_KEY_INT, "6", "Past steps that the encoder sees; earlier ones are zeroed.", 1, 4096},
    {KEY(use_ego_history), MT_KEY_BOOL, "true", "Else the ego's past is zeroed."},
    {KEY(use_turn_indicators), MT_KEY_BOOL, "true", "Else the turn indicators are zeroed."},

    {KEY(agent_num), MT_KEY_INT, "320", "Slots for neighbours. Unused slots cost no arithmetic.", 1, 16384},
    {KEY(static_objects_num), MT_KEY_INT, "5", "Slots for static objects.", 1, 16384},
    {KEY(lane_num), MT_KEY_INT, "140", "Slots for lanes.", 1, 16384},
    {KEY(route_num), MT_KEY_INT, "25", "Slots for the route's lanes.", 1, 16384},
    {KEY(polygon_num), MT_KEY_INT, "10", "Slots for polygons.", 1, 16384},
    {KEY(line_string_num), MT_KEY_INT, "60", "Slots for line strings.", 1, 16384},
    {KEY(time_len), MT_KEY_INT, "31", "Past steps in a scene file, the present included.", 2, 4096},
    {KEY(future_len), MT_KEY_INT, "80", "Future steps in a scene file.", 1, 4096},
    {KEY(lane_len), MT_KEY_INT, "20", "Points per lane.", 1, 4096},
    {KEY(route_len), MT_KEY_INT, "20", "Points per lane of the route.", 1, 4096},
    {KEY(polygon_len), MT_KEY_INT, "40", "Points per polygon.", 1, 4096},
    {KEY(line_string_len), MT_KEY_INT, "20", "Points per line string.", 1, 4096},
    {NULL},
};
/* clang-format on */

mt_status mt_scene_config_check(const mt_scene_config *c, const mt_settings *settings, mt_error *err)
{
    if (c->hidden_dim % c->num_heads != 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "hidden_dim is %lld (%s); expected a multiple of num_heads, which is %lld (%s)",
                       (long long)c->hidden_dim, mt_settings_origin(settings, "hidden_dim"),
                       (long long)c->num_heads, mt_settings_origin(settings, "num_heads"));
    if (c->use_rope && c->encoder_mixer_hidden_dim % 2 != 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: encoder_mixer_hidden_dim is %lld; expected an even number, since use_rope turns pairs of "
            "channels",
            mt_settings_origin(settings, "encoder_mixer_hidden_dim"), (long long)c->encoder_mixer_hidden_dim);
    return MT_OK;
}
