/* uses.h - the last rows of the table of uses, for a model that has the keys of keys.h. Include it inside
 * that table. */
/* clang-format off */
{MT_JOBS_THAT_READ_DATA, "agent_num static_objects_num lane_num route_num polygon_num line_string_num"},
{MT_JOBS_THAT_READ_DATA, "time_len future_len lane_len route_len polygon_len line_string_len"},
{MT_JOBS_THAT_BUILD_THE_MODEL, "encoder_mixer_hidden_dim encoder_mixer_token_dim encoder_mixer_depth"},
{MT_JOBS_THAT_BUILD_THE_MODEL, "hidden_dim num_heads encoder_fusion_depth use_rope"},
{MT_JOBS_THAT_BUILD_THE_MODEL, "normalization_file_path history_steps use_ego_history"},
{MT_JOBS_THAT_BUILD_THE_MODEL, "use_padding_tokens"},
{MT_JOBS_THAT_BUILD_THE_MODEL, "use_prenorm_kv_self_attention", "encoder_fusion_depth"},
{MT_JOBS_THAT_BUILD_THE_MODEL, "ego_history", "use_ego_history"},
{MT_JOBS_THAT_RUN_THE_MODEL, "use_turn_indicators use_outline_centroids"},
{MT_JOBS_THAT_RUN_THE_MODEL, "rope_theta", "use_rope"},
{MT_JOBS_WITH_DROPOUT, "encoder_drop_path_rate ego_history_dropout_rate"},
{MT_JOBS_THAT_BUILD_THE_MODEL & ~MT_JOB_PREDICT, "alpha_neighbor_loss"},
    /* clang-format on */
