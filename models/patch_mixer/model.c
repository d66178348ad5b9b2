/* model.c - the model "patch_mixer": a classifier of images and clips. */
#include "layers/sizes.h"
#include "model/classes.h"
#include "patch_mixer/mixer.h"

#include <stdio.h>

static mt_status list_buckets(const mt_patch_mixer *m, const mt_declaration *from, mt_layout *layout,
                              mt_error *err)
{
    const mt_numbers *given = &m->config.bucket_lengths;
    const char *origin = mt_settings_origin(from->settings, "bucket_lengths");
    for (int64_t i = 0; i < given->count; i++) {
        if (given->of[i] != floor(given->of[i]))
            return mt_fail(err, MT_BAD_INPUT, "%s: bucket_lengths has %g; expected whole numbers of tokens",
                           origin, given->of[i]);
        if (!mt_layout_add_length(layout, m->tokens, (int64_t)given->of[i]))
            return mt_fail(err, MT_BAD_INPUT, "%s: bucket_lengths gives more than %d buckets: list fewer",
                           origin, MT_MAX_BUCKETS);
    }
    char list[MT_MAX_BUCKETS * 12] = "";
    for (int i = 0; i < layout->length_count; i++)
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%lld", i ? ", " : "",
                 (long long)layout->lengths[i]);
    if (layout->length_count > 0)
        mt_log(from->logger, "buckets of %s tokens per sample", list);
    return MT_OK;
}

static mt_status declare(void *state, const mt_declaration *from, mt_model_spec *model_spec, mt_error *err)
{
    mt_patch_mixer *m = state;
    const mt_patch_config *c = &m->config;
    mt_layout *layout = &model_spec->layout;
    if (from->only_packs)
        return MT_OK;
    m->train_set = from->train_set;
    MT_TRY(mt_settle_classes(m, from, &model_spec->heap, err));
    MT_TRY(mt_patch_mixer_fit(m, from, err));
    MT_TRY(mt_check_augmentation(c, from, err));
    MT_TRY(mt_check_pixel_scales(m, from, err));
    if (mt_has_token_axis(c)) {
        m->tokens = mt_layout_axis(layout, "tokens", mt_visible_count(c, m->most_patches));
        m->ranges = mt_layout_ranges(layout, m->tokens);
        if (m->has_positions)
            m->positions =
                mt_layout_input(layout, (mt_input){MT_ROLE_LABEL, MT_I32, {m->tokens, 1, MT_GRID_AXES}});
        if (from->with_tokens)
            m->patch_numbers = mt_layout_labels(layout, m->tokens);
        /* All samples have as many tokens, so a token's index is also its row among the Mixer's. */
        if (c->mixer_depth > 0)
            m->mixer_rows = mt_layout_indices(layout, m->tokens, m->tokens);
    }
    mt_shape patches =
        c->mixer_depth > 0 ? (mt_shape){MT_SAMPLES, m->most_patches} : (mt_shape){m->tokens, 1};
    patches.cols = mt_patch_values(c);
    m->patches = mt_layout_data(layout, model_spec->activation, patches);
    m->labels = mt_layout_labels(layout, MT_SAMPLES);
    m->labelled = mt_layout_counter(layout);
    m->weights = mt_layout_weights(layout, (mt_shape){MT_SAMPLES, 1, 1}, m->labelled);
    const bool only_evaluates =
        from->awaits_arrays || (from->valid_set->count > 0 && from->train_set->count == 0);
    if ((c->mixup_alpha > 0 || c->label_smoothing > 0) && !only_evaluates)
        m->target_shifts = mt_layout_data(layout, MT_F32, (mt_shape){MT_SAMPLES, 1, c->num_classes});
    return list_buckets(m, from, layout, err);
}

static void read_sizes(const mt_tensor_file *weights, json_t *sizes)
{
    const mt_array *stem = mt_tensor_file_find(weights, "stem.proj.weight");
    if (!stem || stem->dims.rank != 4)
        return;
    mt_size_from_width(weights, "stem.proj.weight", sizes, "hidden_dim");
    json_object_set_new(sizes, "in_channels", json_integer(stem->dims.size[1]));
    json_object_set_new(sizes, "patch_size", json_integer(stem->dims.size[2]));
    mt_size_from_depth(weights, "blocks", sizes, "mixer_depth");
    mt_size_from_depth(weights, "attention_blocks", sizes, "attention_depth");
    mt_size_from_width(weights, "blocks.0.mlp_tokens.fc1.weight", sizes, "token_mlp_dim");
    if (!mt_size_from_width(weights, "blocks.0.mlp_channels.fc1.weight", sizes, "channel_mlp_dim"))
        mt_size_from_width(weights, "attention_blocks.0.mlp.fc1.weight", sizes, "channel_mlp_dim");
    mt_size_from_width(weights, "head.weight", sizes, "num_classes");
}

static json_t *normalization(const void *state)
{
    json_t *record = mt_pixel_scale_record(state);
    mt_record_extent(state, record);
    mt_record_class_names(state, record);
    return record;
}

static const mt_data_format *data_format(const void *state)
{
    (void)state;
    return &mt_clip_format;
}

static mt_prediction_form prediction_form(const void *state)
{
    const mt_patch_mixer *m = state;
    return (mt_prediction_form){"logits",
                                1,
                                1,
                                m->config.num_classes,
                                .is_flat = true,
                                .classifies = true,
                                .class_names = m->class_names};
}

static void finish_prediction(const void *state, const mt_sample_outputs *sample,
                              mt_prediction_buffer *buffer)
{
    const mt_patch_mixer *m = state;
    mt_finish_classes(buffer, sample->outputs[0], m->config.num_classes,
                      *(const int32_t *)sample->inputs[m->labels]);
}

static bool has_new_head(const void *state)
{
    return ((const mt_patch_mixer *)state)->has_new_head;
}

/* clang-format off */
static const mt_key_use uses[] = {
    {MT_JOBS_THAT_BUILD_THE_MODEL, "patch_size hidden_dim mixer_depth attention_depth num_classes in_channels image_axes"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "visible_share sampled_frames bucket_lengths"},
    {MT_JOBS_THAT_RUN_THE_MODEL, "pixel_mean pixel_std"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "check_pixel_scale scan_whole_arrays"},
    {MT_JOBS_THAT_EVALUATE, "train_pixel_range", "!split=auto"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "train_pixel_range", "train_set_list !train_set_list=synthetic:*"},
    {MT_JOB_TRAIN | MT_JOB_PLAN | MT_JOB_TUNE | MT_JOBS_THAT_EVALUATE, "valid_pixel_range",
     "valid_set_list !valid_set_list=synthetic:*"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "token_mlp_dim", "mixer_depth"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "channel_mlp_dim", "mixer_depth|attention_depth"},
    {MT_JOBS_WITH_DROPOUT, "proj_drop_rate drop_path_rate", "mixer_depth|attention_depth"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "num_heads use_rope rope_max_frames rope_max_rows rope_max_cols", "attention_depth"},
    {MT_JOBS_THAT_RUN_THE_MODEL, "rope_form rope_theta", "attention_depth use_rope"},
    {MT_JOB_PACK, "patch_size in_channels image_axes image_height image_width skip_bad_samples scan_whole_arrays"},
    /* Only the name of a file of arrays shows that no image will be resized. */
    {MT_JOBS_THAT_BUILD_THE_MODEL, "image_height image_width", "mixer_depth|!train_set_list=*.np[yz]|valid_set_list=synthetic:*"},
    {MT_JOB_PLAN, "num_frames",
     "mixer_depth|train_set_list=synthetic:*|valid_set_list=synthetic:*|!train_set_list"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "num_frames",
     "mixer_depth|train_set_list=synthetic:*|valid_set_list=synthetic:*|valid_set_list=" MT_PREDICTOR_SET},
    {MT_JOBS_THAT_AUGMENT, "flip_prob crop_padding"},
    {MT_JOBS_THAT_PLAN_TRAINING, "mixup_alpha"},
    {MT_JOBS_THAT_PLAN_TRAINING | MT_JOBS_THAT_PROBE, "label_smoothing"},
    {MT_JOBS_THAT_PLAN_TRAINING, "indexed_share sampled_share", "sampled_frames"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "bucket_growth", "!bucket_lengths"},
    {0},
};
/* clang-format on */

static const mt_setting defaults[] = {{"learning_rate", "1e-3"}, {"lr_schedule", "cosine"}, {NULL}};

static const mt_setting selftest_settings[] = {
    {"patch_size", "3"},        {"image_height", "9"},
    {"image_width", "6"},       {"num_frames", "2"},
    {"hidden_dim", "32"},       {"mixer_depth", "1"},
    {"channel_mlp_dim", "32"},  {"attention_depth", "1"},
    {"num_heads", "1"},         {"proj_drop_rate", "0.1"},
    {"crop_padding", "1"},      {"mixup_alpha", "0.2"},
    {"label_smoothing", "0.1"}, {NULL},
};

const mt_model mt_patch_mixer_model = {
    .name = "patch_mixer",
    .state_bytes = sizeof(mt_patch_mixer),
    .settings = {mt_patch_keys, defaults, selftest_settings, mt_patch_config_check, read_sizes, .uses = uses},
    .data = {{mt_patch_reader_read, mt_patch_reader_open, .bytes = mt_patch_reader_bytes},
             data_format,
             .normalization = normalization},
    .graph = {declare, mt_patch_mixer_build, .optional_prefix = "head.", has_new_head},
    .metrics = {.best = "accuracy", .best_is_greatest = true, .headlines = "loss accuracy ema_accuracy"},
    .exports = {prediction_form, finish_prediction, .thumbnail = mt_patch_reader_draw},
};
