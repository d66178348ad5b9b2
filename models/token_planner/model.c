/* model.c - the model "token_planner": the scene encoder under a decoder of the ego's future as tokens. */
#include "scene/encoder.h"
#include "scene/reader.h"
#include "token_planner/planner.h"

#define KEY(field) MT_FIELD(mt_token_config, field)

/* clang-format off */
static const mt_key keys[] = {
#include "scene/keys.h"
    {KEY(decoder_depth), MT_KEY_INT, "2", "The number of blocks in the causal decoder.", 1, MT_MOST_TOKEN_BLOCKS},
    {KEY(decoder_drop_path_rate), MT_KEY_RATE, "0.1", "The rate of dropout in the decoder's attention and MLPs."},
    {KEY(tokenizer_path), MT_KEY_PATH, NULL, "The folder of a FAST tokenizer. If unset, one is fitted to the training set. A checkpoint's own tokenizer overrides both.", MT_INCIDENTAL},
    {KEY(tokenizer_scale), MT_KEY_REAL, "10", "When a tokenizer is fitted, the factor by which DCT coefficients are multiplied before rounding.", 1e-3, 1e4},
    {KEY(tokenizer_vocab_size), MT_KEY_INT, "1024", "When a tokenizer is fitted, the largest size of its vocabulary. 256 of its ids are the single bytes.", MT_BYTES, 65536},
    {KEY(tokenizer_fit_samples), MT_KEY_INT, "4096", "The most scenes that are read to fit the tokenizer and to find the actions' percentiles.", 1, 1e8},
    {KEY(max_action_tokens), MT_KEY_INT, "32", "The most tokens in a future, its start and end tokens included. Decoding takes a pass of the decoder for each.", 3, MT_MOST_ACTION_TOKENS},
    {KEY(allow_truncation), MT_KEY_BOOL, "true", "Cut a future that needs more than max_action_tokens, and count it. If false, such a scene is a bad sample."},
    {NULL},
};

static const mt_key_use uses[] = {
    {MT_JOBS_THAT_BUILD_THE_MODEL, "decoder_depth max_action_tokens allow_truncation tokenizer_path tokenizer_fit_samples"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "tokenizer_scale tokenizer_vocab_size", "!tokenizer_path"},
    {MT_JOBS_WITH_DROPOUT, "decoder_drop_path_rate"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "alpha_neighbor_loss", "!model=token_planner"}, /* it predicts only the ego */
#include "scene/uses.h"
    {0},
};
/* clang-format on */

static void read_sizes(const mt_tensor_file *weights, json_t *sizes)
{
    const mt_array *places = mt_tensor_file_find(weights, "token_decoder.position_embedding.weight");
    mt_encoder_sizes(weights, sizes);
    if (!places || places->dims.rank != 2)
        return;
    json_object_set_new(sizes, "max_action_tokens", json_integer(places->dims.size[0] + 1));
    mt_size_from_depth(weights, "token_decoder.blocks", sizes, "decoder_depth");
}

static int64_t action_values(const mt_token_planner *m)
{
    return MT_ACTION_COLS * m->config.scene.future_len;
}

static mt_status declare(void *state, const mt_declaration *from, mt_model_spec *model_spec, mt_error *err)
{
    mt_token_planner *m = state;
    mt_layout *layout = &model_spec->layout;
    MT_TRY(mt_normalizer_load(&m->normalizer, &m->config.scene, from, &model_spec->heap, err));
    if (from->only_packs)
        return MT_OK;
    MT_TRY(mt_token_planner_adopt_vocabulary(m, from, &model_spec->heap, err));
    m->start = (int32_t)m->tokenizer->size;
    m->end = m->start + 1;
    MT_TRY(mt_token_codec_start(m, &model_spec->heap, &m->codec, err));
    MT_NEW(&model_spec->heap, m->actions, action_values(m), err);

    mt_elements_declare(&m->elements, &m->config.scene, model_spec);
    m->token_count = mt_layout_counter(layout);
    m->quantization_ade = mt_layout_counter(layout);
    m->clamped = mt_layout_counter(layout);
    m->truncated = mt_layout_counter(layout);
    m->baseline = mt_baseline_declare(layout);
    m->tokens = mt_layout_axis(layout, "action_tokens", m->config.max_action_tokens - 1);
    m->token_ranges = mt_layout_ranges(layout, m->tokens);
    m->ids = mt_layout_labels(layout, m->tokens);
    m->positions = mt_layout_labels(layout, m->tokens);
    m->next_ids = mt_layout_labels(layout, m->tokens);
    m->weights = mt_layout_weights(layout, (mt_shape){m->tokens, 1, 1}, m->token_count);
    m->zeros = mt_layout_labels(layout, MT_SAMPLES);
    m->motion = mt_layout_data(layout, MT_F32, (mt_shape){MT_SAMPLES, 1, sizeof(mt_motion) / sizeof(float)});
    m->offsets = mt_layout_data(layout, MT_F32, (mt_shape){MT_SAMPLES, 1, action_values(m)});
    return MT_OK;
}

/* A reader's scratch memory, for tokenising one future. */
typedef struct future {
    mt_codec *codec;
    int32_t tokens[MT_MOST_ACTION_TOKENS];
    float values[]; /* the ego's offsets, followed by as much room to work in */
} future;

static int64_t reader_bytes(const void *state)
{
    const mt_token_planner *m = state;
    return mt_scene_reader_bytes(m) +
           mt_codec_bytes(m->tokenizer, m->config.scene.future_len, MT_ACTION_COLS);
}

static mt_status open_reader(const void *state, mt_heap *heap, void **out, mt_error *err)
{
    MT_TRY(mt_scene_reader_open(state, sizeof(future) + 2 * (size_t)action_values(state) * sizeof(float),
                                heap, out, err));
    future *f = ((mt_scene_reader *)*out)->scratch;
    const mt_token_planner *m = state;
    return m->tokenizer ? mt_token_codec_start(m, heap, &f->codec, err) : MT_OK; /* `pack` has no tokenizer */
}

static void fill_tokens(const mt_token_planner *m, const int32_t *tokens, bool is_known, mt_sample *sample)
{
    for (int32_t place = 0; place < sample->counts.of[m->tokens]; place++) {
        mt_sample_set_slot(sample, m->tokens, place, place);
        *mt_sample_integer(sample, m->ids, place) = tokens[place];
        *mt_sample_integer(sample, m->positions, place) = place;
        *mt_sample_integer(sample, m->next_ids, place) = tokens[place + 1];
        *mt_sample_floats(sample, m->weights, place) = is_known ? 1 : 0;
        sample->counters[m->token_count] += is_known;
    }
    *mt_sample_integer(sample, m->zeros, 0) = 0;
}

static mt_status read_sample(void *opened, mt_source source, mt_sample *sample, mt_error *err)
{
    mt_scene_reader *r = opened;
    const mt_token_planner *m = r->model;
    const int64_t steps = m->config.scene.future_len;
    future *f = r->scratch;
    float *work = f->values + action_values(m);
    mt_token_losses losses = {0};
    int64_t length = 0;
    MT_TRY(mt_scene_reader_load(r, source, err));
    const mt_motion last_step = mt_motion_of(&r->scene.arrays[MT_EGO_PAST], 0);
    const mt_motion motion = mt_ego_offsets(&m->config.scene, &r->scene, f->values);
    mt_offsets_to_actions(m, f->values, steps, work);
    if (r->scene.lacks_future) { /* its row has no ids, and no weight */
        f->tokens[length++] = m->start;
        f->tokens[length++] = m->end;
    } else if (mt_codec_ids(f->codec, work, &length, &losses, err) != MT_OK ||
               mt_codec_frame(f->codec, f->codec->ids, length, (mt_token_rows){f->tokens}, &length, &losses,
                              err) != MT_OK) {
        mt_error_prefix(err, "ego_agent_future");
        return mt_scene_blame(source, err);
    }
    mt_scene_prepare(&r->scene, &m->normalizer, &m->config.scene);

    mt_counts counts = {{0}};
    mt_elements_count(&m->elements, &r->scene, &counts);
    counts.of[m->tokens] = length - 1;
    mt_sample_start(sample, &counts);
    mt_elements_fill(&m->elements, &r->scene, sample);
    fill_tokens(m, f->tokens, !r->scene.lacks_future, sample);
    memcpy(mt_sample_floats(sample, m->motion, 0), &motion, sizeof motion);
    if (r->scene.lacks_future)
        return MT_OK;
    memcpy(mt_sample_floats(sample, m->offsets, 0), f->values, (size_t)action_values(m) * sizeof(float));
    mt_baseline_fill(m->baseline, &last_step, &r->scene, sample);
    sample->counters[m->clamped] = (double)losses.clamped_coefficients;
    sample->counters[m->truncated] = (double)losses.truncated_chunks;
    if (!source.augment) {
        mt_tokens_to_offsets(m, f->codec, f->tokens, length, work);
        sample->counters[m->quantization_ade] = mt_mean_distance(work, f->values, steps, &(double){0});
    }
    return MT_OK;
}

/* Decodes a sample's predicted tokens into offsets in m->actions. Returns false if they are malformed. */
static bool decode_sample(const mt_token_planner *m, const mt_sample_outputs *sample)
{
    int32_t tokens[MT_MOST_ACTION_TOKENS];
    const int64_t count = m->config.max_action_tokens - 1;
    bool is_finite = true;
    for (int64_t i = 0; i < count; i++) {
        tokens[i] = (int32_t)sample->outputs[0][i] - 1;
        is_finite &= tokens[i] >= 0;
    }
    for (int64_t i = 0; !is_finite && i < action_values(m); i++)
        m->actions[i] = NAN;
    return is_finite && mt_tokens_to_offsets(m, m->codec, tokens, count, m->actions);
}

static void measure(const void *state, const mt_sample_outputs *sample, double *numbers)
{
    const mt_token_planner *m = state;
    numbers[2] = !decode_sample(m, sample);
    if (*(const float *)sample->inputs[m->weights] > 0) /* else the future is not known */
        numbers[0] =
            mt_mean_distance(m->actions, sample->inputs[m->offsets], m->config.scene.future_len, &numbers[1]);
}

static mt_prediction_form prediction_form(const void *state)
{
    const mt_scene_config *c = state;
    return (mt_prediction_form){"poses", 1, c->future_len, MT_POSE, .columns = mt_pose_columns};
}

/* The heading is along the path, and stays as it was while the ego hardly moves. */
static void finish_prediction(const void *state, const mt_sample_outputs *sample,
                              mt_prediction_buffer *buffer)
{
    const float least_step = 0.05F;
    const mt_token_planner *m = state;
    const mt_motion *motion = sample->inputs[m->motion];
    mt_figure_add(&buffer->figures, "malformed", !decode_sample(m, sample));
    buffer->elements = 1;
    buffer->slots[0] = 0;
    const float *before = motion->pose;
    for (int64_t t = 0; t < m->config.scene.future_len; before = buffer->values + MT_POSE * t++) {
        float *pose = buffer->values + MT_POSE * t;
        for (int i = 0; i < MT_ACTION_COLS; i++)
            pose[i] = m->actions[MT_ACTION_COLS * t + i] + motion->pose[i] + (float)(t + 1) * motion->step[i];
        const float length = hypotf(pose[0] - before[0], pose[1] - before[1]);
        for (int i = 0; i < MT_ACTION_COLS; i++)
            pose[2 + i] = length < least_step ? before[2 + i] : (pose[i] - before[i]) / length;
    }
}

static const mt_setting selftest_settings[] = {
    {"encoder_mixer_depth", "0"},
    {"hidden_dim", "32"},
    {"num_heads", "2"},
    {"encoder_fusion_depth", "0"},
    {"decoder_depth", "1"},
    {"max_action_tokens", "12"},
    MT_TINY_SCENES,
    {NULL},
};

static const mt_data_warning data_warnings[] = {
    {"truncated_futures", "raise max_action_tokens"},
    {"clamped_coefficients", "fit the tokenizer to more scenes, with tokenizer_fit_samples"},
    {NULL},
};

const mt_model mt_token_planner_model = {
    .name = "token_planner",
    .state_bytes = sizeof(mt_token_planner),
    .settings = {keys, .selftest = selftest_settings, .check = mt_scene_config_check,
                 .read_sizes = read_sizes, .uses = uses},
    .data = {{read_sample, open_reader, mt_scene_reader_close, reader_bytes},
             mt_scene_format,
             .records = &mt_scene_records,
             .normalization = mt_token_planner_normalization},
    .graph = {declare, mt_token_planner_build, .optional_prefix = "token_decoder."},
    /* The ADE would favour early weights, whose short rows of tokens stay near constant velocity. */
    .metrics = {.best = "cross_entropy",
                .headlines = "loss token_accuracy ade fde malformed_share quantization_ade "
                             "constant_velocity_ade truncated_futures clamped_coefficients",
                .measure = measure,
                .data_warnings = data_warnings},
    .exports = {prediction_form, finish_prediction, mt_scene_reader_plot},
};
