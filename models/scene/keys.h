/* keys.h - the first rows of the table of keys, for a model whose state starts with an mt_scene_config. */
#define SCENE_KEY(field) MT_FIELD(mt_scene_config, field)
/* clang-format off */
{SCENE_KEY(encoder_mixer_hidden_dim), MT_KEY_INT, "32", "Channels of each element's Mixer.", 1, 8192},
{SCENE_KEY(encoder_mixer_token_dim), MT_KEY_INT, "32", "Tokens of each element's Mixer.", 1, 8192},
{SCENE_KEY(encoder_mixer_depth), MT_KEY_INT, "1", "Blocks of each element's Mixer.", 0, 128},
{SCENE_KEY(hidden_dim), MT_KEY_INT, "256", "Width of the scene's tokens; a multiple of num_heads.", 1, 8192},
{SCENE_KEY(num_heads), MT_KEY_INT, "8", "Attention heads.", 1, 8192},
{SCENE_KEY(encoder_fusion_depth), MT_KEY_INT, "6", "Attention blocks over the scene's tokens.", 0, 128},
{SCENE_KEY(encoder_drop_path_rate), MT_KEY_RATE, "0.1", "The rate of every dropout and of drop path."},
{SCENE_KEY(ego_history_dropout_rate), MT_KEY_RATE, "0.4", "Further dropout on the ego's token."},
{SCENE_KEY(use_rope), MT_KEY_BOOL, "false", "Turn each point's channel pairs by its position; needs an even Mixer width."},
{SCENE_KEY(rope_theta), MT_KEY_REAL, "10000", "The base of those angles.", 1, 1e12},
{SCENE_KEY(alpha_neighbor_loss), MT_KEY_REAL, "0.1", "The neighbours' share of the loss.", 0, 1e6},

{SCENE_KEY(normalization_file_path), MT_KEY_PATH, NULL, "Means and deviations by array name. Unset: that of the weights' run, or else Diffusion Planner's; for tracks, that of the training data.", MT_INCIDENTAL},
{SCENE_KEY(history_steps), MT_KEY_INT, "6", "Past steps that the encoder sees; earlier ones are zeroed.", 1, 4096},
{SCENE_KEY(use_ego_history), MT_KEY_BOOL, "true", "Else the ego's past is zeroed."},
{SCENE_KEY(use_turn_indicators), MT_KEY_BOOL, "true", "Else the turn indicators are zeroed."},

{SCENE_KEY(agent_num), MT_KEY_INT, "320", "Slots for neighbours. Unused slots cost no arithmetic.", 1, 16384},
{SCENE_KEY(static_objects_num), MT_KEY_INT, "5", "Slots for static objects.", 1, 16384},
{SCENE_KEY(lane_num), MT_KEY_INT, "140", "Slots for lanes.", 1, 16384},
{SCENE_KEY(route_num), MT_KEY_INT, "25", "Slots for the route's lanes.", 1, 16384},
{SCENE_KEY(polygon_num), MT_KEY_INT, "10", "Slots for polygons.", 1, 16384},
{SCENE_KEY(line_string_num), MT_KEY_INT, "60", "Slots for line strings.", 1, 16384},
{SCENE_KEY(time_len), MT_KEY_INT, "31", "Past steps in a scene file, the present included.", 2, 4096},
{SCENE_KEY(future_len), MT_KEY_INT, "80", "Future steps in a scene file.", 1, 4096},
{SCENE_KEY(lane_len), MT_KEY_INT, "20", "Points per lane.", 1, 4096},
{SCENE_KEY(route_len), MT_KEY_INT, "20", "Points per lane of the route.", 1, 4096},
{SCENE_KEY(polygon_len), MT_KEY_INT, "40", "Points per polygon.", 1, 4096},
{SCENE_KEY(line_string_len), MT_KEY_INT, "20", "Points per line string.", 1, 4096},
/* clang-format on */
#undef SCENE_KEY
