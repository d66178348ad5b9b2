/* model.c - the model "diffusion_planner": the scene encoder under Diffusion Planner's decoder. */
#include "diffusion_planner/path_metrics.h"
#include "diffusion_planner/planner.h"

#include "scene/encoder.h"
#include "scene/reader.h"

static void read_sizes(const mt_tensor_file *weights, json_t *sizes)
{
    mt_encoder_sizes(weights, sizes);
    if (mt_tensor_file_find(weights, "decoder.dit.agent_embedding.weight"))
        mt_size_from_depth(weights, "decoder.dit.blocks", sizes, "decoder_depth");
    const mt_array *state = mt_tensor_file_find(weights, "decoder.dit.final_layer.proj.4.bias");
    if (!state || !mt_tensor_file_find(weights, "decoder.dit.velocity_embedder.fc1.weight"))
        return;
    json_object_set_new(sizes, "path_coefficients", json_integer(mt_dims_count(&state->dims) / MT_POSE - 1));
    json_object_set_new(
        sizes, "use_social_pooling",
        json_boolean(mt_tensor_file_find(weights, "decoder.dit.traffic_embedder.fc1.weight")));
}

static mt_status declare(void *state, const mt_declaration *from, mt_model_spec *model_spec, mt_error *err)
{
    mt_planner *m = state;
    MT_TRY(mt_planner_load_normalizer(m, from, &model_spec->heap, err));
    m->is_probed = from->with_probe_inputs;
    mt_elements_declare(&m->elements, &m->config.scene, model_spec);
    mt_agents_declare(&m->agents, &m->config, from->with_probe_inputs, &model_spec->layout);
    m->offsets = (mt_offsets){&m->config, &m->normalizer, &m->agents};
    if (mt_pools_traffic(&m->config))
        m->traffic = mt_pooling_declare(&m->offsets, model_spec);
    return m->config.path_coefficients ? mt_offsets_declare(&m->offsets, model_spec, err) : MT_OK;
}

static json_t *normalization(const void *state)
{
    const mt_planner *m = state;
    return mt_normalizer_to_json(&m->normalizer, &m->config.scene);
}

static mt_status open_reader(const void *state, mt_heap *heap, void **out, mt_error *err)
{
    const mt_planner_config *c = state;
    const size_t room = mt_augment_room(c->scene.future_len) + mt_observed_room(c) + mt_pooling_room(c);
    return mt_scene_reader_open(state, room, heap, out, err);
}

static mt_status read_sample(void *opened, mt_source source, mt_sample *sample, mt_error *err)
{
    mt_scene_reader *r = opened;
    const mt_planner *m = r->model;
    mt_observed observed;
    MT_TRY(mt_scene_reader_load(r, source, err));
    if (source.augment && m->config.use_data_augment)
        mt_augment(&r->scene, &m->config.augment, mt_augment_draw(&source.draws), r->scratch);
    if (mt_agents_observe(&observed, &m->config, &r->scene, r->scratch, err) != MT_OK)
        return mt_scene_blame(source, err);
    mt_scene_prepare(&r->scene, &m->normalizer, &m->config.scene);

    mt_counts counts = {{0}};
    mt_elements_count(&m->elements, &r->scene, &counts);
    mt_agents_count(&m->agents, &m->config, &r->scene, &observed, &counts);
    mt_sample_start(sample, &counts);
    mt_elements_fill(&m->elements, &r->scene, sample);
    mt_agents_fill(&m->agents, &m->config, &m->normalizer, &r->scene, &observed, sample);
    if (m->config.path_coefficients)
        mt_offsets_fill(&m->offsets, &r->scene, sample);
    if (mt_pools_traffic(&m->config))
        mt_pool_traffic(&m->offsets, m->traffic, &r->scene, sample, r->scratch);
    return MT_OK;
}

static mt_prediction_form prediction_form(const void *state)
{
    const mt_planner_config *c = state;
    return (mt_prediction_form){"poses",
                                mt_agent_slots(c),
                                c->scene.future_len,
                                MT_POSE,
                                .columns = mt_pose_columns,
                                .draws = c->num_samples,
                                .sampled_name = "sampled_poses"};
}

static const char *const *keys_of_metric(const char *metric)
{
    static const char *const sampling[] = {"num_samples", "temperature", NULL};
    static const char *const margins[] = {"neighbor_collision_margin_vehicle",
                                          "neighbor_collision_margin_pedestrian",
                                          "neighbor_collision_margin_bicycle", NULL};
    if (mt_is_metric_of_samples(metric))
        return sampling;
    return strcmp(metric, "ego_neighbor_margin_loss") == 0 ? margins : NULL;
}

/* The defaults of Diffusion Planner's own trainer. */
static const mt_setting defaults[] = {
    {"batch_size", "512"},
    {"drop_last", "true"},
    {"lr_schedule", "staged"},
    {"use_ema", "true"},
    {"validate_first", "true"},
    {"save_utd", "10"},
    {NULL},
};

static const mt_setting selftest_settings[] = {
    /* The border's gradient jumps as an untrained box moves, so at full weight rounding alone would part two
     * devices. Over 20 seeds, these keep bf16 within 0.6% of fp32, and half an update is off by 7% or more.
     */
    {"coeff_road_border_loss", "0.01"},
    {"learning_rate", "0.001"},
    {"encoder_mixer_depth", "0"},
    {"hidden_dim", "32"},
    {"num_heads", "2"},
    {"encoder_fusion_depth", "0"},
    {"decoder_depth", "1"},
    {"num_refine", "4"},
    MT_TINY_SCENES,
    {NULL},
};

const mt_model mt_diffusion_planner_model = {
    .name = "diffusion_planner",
    .state_bytes = sizeof(mt_planner),
    .settings = {mt_planner_keys, defaults, selftest_settings, mt_planner_config_check, read_sizes,
                 mt_planner_claims, mt_planner_adopt, mt_planner_annotate, mt_planner_uses},
    .data = {{read_sample, open_reader, mt_scene_reader_close, mt_scene_reader_bytes},
             mt_scene_format,
             .records = &mt_scene_records,
             .normalization = normalization},
    .graph = {declare, mt_planner_build, .optional_prefix = "decoder."},
    .metrics = {.best = "ego_position_lat_loss",
                .headlines =
                    "loss ade fde ego_position_lat_loss ego_position_lon_loss constant_velocity_ade ema_ade",
                .measure = mt_planner_measure,
                .keys_of = keys_of_metric},
    .exports = {prediction_form, mt_planner_finish, mt_scene_reader_plot, &mt_planner_files},
};
