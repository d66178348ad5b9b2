/* keys.h - the first rows of the table of keys, for a model whose state starts with an mt_scene_config.
 * Include it inside that table. */
#define SCENE_KEY(field) MT_FIELD(mt_scene_config, field)
/* clang-format off */
{SCENE_KEY(encoder_mixer_hidden_dim), MT_KEY_INT, "32", "The number of channels in the MLP-Mixer that encodes each element of a scene, such as an agent or a lane.", 1, 8192},
{SCENE_KEY(encoder_mixer_token_dim), MT_KEY_INT, "32", "The number of tokens that an element's points are projected to for its Mixer.", 1, 8192},
{SCENE_KEY(encoder_mixer_depth), MT_KEY_INT, "1", "The number of blocks in each element's Mixer.", 0, 128},
{SCENE_KEY(hidden_dim), MT_KEY_INT, "256", "The width of the scene's tokens, of which each element has one. It must be a multiple of num_heads.", 1, 8192},
{SCENE_KEY(num_heads), MT_KEY_INT, "8", "The number of attention heads.", 1, 8192},
{SCENE_KEY(encoder_fusion_depth), MT_KEY_INT, "6", "The number of attention blocks over the scene's tokens.", 0, 128},
{SCENE_KEY(use_prenorm_kv_self_attention), MT_KEY_BOOL, "false", "In those blocks, normalise the attention's keys and values as well as its queries. A deep stack needs this for a finite gradient."},
{SCENE_KEY(use_padding_tokens), MT_KEY_BOOL, "false", "Give every unused slot a token too, which attends to the elements and which a decoder attends to, as Diffusion Planner's main branch does. Unused slots then cost arithmetic."},
{SCENE_KEY(use_outline_centroids), MT_KEY_BOOL, "false", "Place the token of a polygon or line string at its centroid, heading from its first point to its last, and give its points no step into the padding."},
{SCENE_KEY(encoder_drop_path_rate), MT_KEY_RATE, "0.1", "The rate of dropout and of drop path (stochastic depth) throughout the encoder."},
{SCENE_KEY(ego_history_dropout_rate), MT_KEY_RATE, "0.4", "The rate of a further dropout on the token of the ego's history."},
{SCENE_KEY(use_rope), MT_KEY_BOOL, "false", "Apply rotary position embedding (RoPE) to each element's points. encoder_mixer_hidden_dim must then be even."},
{SCENE_KEY(rope_theta), MT_KEY_REAL, "10000", "The base of RoPE's frequencies.", 1, 1e12},
{SCENE_KEY(alpha_neighbor_loss), MT_KEY_REAL, "0.1", "The weight in the loss of the error in the neighbours' futures.", 0, 1e6},

{SCENE_KEY(normalization_file_path), MT_KEY_PATH, NULL, "A JSON file of means and standard deviations, by array name. If unset, they are those stored with the starting weights, or else Diffusion Planner's; for tracks, those of the training set.", MT_INCIDENTAL},
{SCENE_KEY(history_steps), MT_KEY_INT, "6", "How many of the latest past steps the encoder sees. Earlier ones are zeroed.", 1, 4096},
{SCENE_KEY(ego_history), MT_KEY_CHOICE, "newest", "Which history_steps of the ego's past the encoder sees. Diffusion Planner has had both forms, with the same tensors. Of the neighbours' it always sees the newest.", .choices = "newest, oldest"},
{SCENE_KEY(use_ego_history), MT_KEY_BOOL, "true", "Show the ego's past to the encoder. If false, it is zeroed."},
{SCENE_KEY(use_turn_indicators), MT_KEY_BOOL, "true", "Show the turn indicators to the encoder. If false, they are zeroed."},

{SCENE_KEY(agent_num), MT_KEY_INT, "320", "The most neighbours in a scene. Unused slots cost no arithmetic.", 1, 16384},
{SCENE_KEY(static_objects_num), MT_KEY_INT, "5", "The most static objects in a scene.", 1, 16384},
{SCENE_KEY(lane_num), MT_KEY_INT, "140", "The most lanes in a scene.", 1, 16384},
{SCENE_KEY(route_num), MT_KEY_INT, "25", "The most lanes in a scene's route.", 1, 16384},
{SCENE_KEY(polygon_num), MT_KEY_INT, "10", "The most polygons in a scene.", 1, 16384},
{SCENE_KEY(line_string_num), MT_KEY_INT, "60", "The most line strings in a scene.", 1, 16384},
{SCENE_KEY(time_len), MT_KEY_INT, "31", "The number of past steps in a scene, the present included.", 2, 4096},
{SCENE_KEY(future_len), MT_KEY_INT, "80", "The number of future steps in a scene.", 1, 4096},
{SCENE_KEY(lane_len), MT_KEY_INT, "20", "The number of points in a lane.", 1, 4096},
{SCENE_KEY(route_len), MT_KEY_INT, "20", "The number of points in a lane of the route.", 1, 4096},
{SCENE_KEY(polygon_len), MT_KEY_INT, "40", "The number of points in a polygon.", 1, 4096},
{SCENE_KEY(line_string_len), MT_KEY_INT, "20", "The number of points in a line string.", 1, 4096},
/* clang-format on */
#undef SCENE_KEY
