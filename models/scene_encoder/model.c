/* model.c - the model "scene_encoder": the encoder under the forecasting head. */
#include "model/model.h"

#include "scene/encoder.h"
#include "scene/reader.h"
#include "scene_encoder/head.h"
#include "scene_encoder/windows.h"

typedef struct model {
    union { /* first, since the keys fill it by offset */
        mt_scene_config config;
        mt_track_config tracks;
    };
    mt_normalizer normalizer;
    mt_elements elements;
    mt_head head;
    bool probes_encoder; /* `probe --given` supplies the encoding's gradient, so there is no head */
    int probe_gradient;
} model;

#define KEY(field) MT_FIELD(mt_track_config, field)

/* clang-format off */
static const mt_key keys[] = {
#include "scene/keys.h"
    {KEY(data_format), MT_KEY_CHOICE, "scenes", "The kind of data: scenes for Diffusion Planner's .npz files, or tracks for text tables of frame, id, x, y.", .choices = "scenes, tracks"},
    {KEY(track_columns), MT_KEY_WORDS, NULL, "A table's columns from left to right, such as id,frame,x,y, in place of any header. Others, or -, are passed over. Unset, a header names them, or else they are frame,id,x,y.", MT_INCIDENTAL},
    {KEY(track_frame_step), MT_KEY_REAL, "0", "The difference in frame between two steps of a track. 0 takes each recording's most common difference.", 0, 1e15},
    {KEY(track_max_gap), MT_KEY_REAL, "0", "Take any two consecutive rows of an agent as one step if they are at most this many frames apart. 0 does so only for the uneven ticks of a clock that the agents share.", 0, 1e15, MT_INCIDENTAL},
    {KEY(track_predict), MT_KEY_CHOICE, "auto", "What predict gives for tracks: latest for a forecast from each track's last position, all for that and every window, or auto for every window, with forecasts where the future is written as unknown or a table has no window.", .choices = "auto, latest, all", MT_INCIDENTAL},
    {KEY(track_mirror_prob), MT_KEY_REAL, "0.5", "The probability that a window of a track is mirrored in training.", 0, 1},
    {KEY(track_noise), MT_KEY_REAL, "0", "In training, add noise to half of the agents' pasts, with a standard deviation of up to this, in the file's units.", 0, 1e9},
    {NULL},
};

static const mt_key_use uses[] = {
    {MT_JOBS_THAT_READ_DATA, "data_format"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "track_columns track_frame_step track_max_gap", "data_format=tracks"},
    {MT_JOB_PREDICT, "track_predict", "data_format=tracks"},
    {MT_JOBS_THAT_PLAN_TRAINING, "track_mirror_prob track_noise", "data_format=tracks"},
    {MT_JOBS_THAT_RUN_THE_MODEL, "use_turn_indicators", "data_format=scenes"},
#include "scene/uses.h"
    {0},
};
/* clang-format on */

/* The head's unit, as a share of the data's usual step. For a walker that comes to about MT_DRIVING_UNIT. */
static const float unit_per_step = 0.3F;

static bool reads_tracks(const model *m)
{
    return strcmp(m->tracks.data_format, "tracks") == 0;
}

static const mt_data_format *data_format(const void *state)
{
    return reads_tracks(state) ? &mt_track_format : mt_scene_format(state);
}

static mt_status check(const void *state, const mt_settings *settings, mt_error *err)
{
    const mt_track_config *c = state;
    if (c->track_frame_step > 0 && c->track_max_gap > 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "track_frame_step is %g (%s) and track_max_gap is %g (%s), but each says what a step is: set "
            "one of them to 0",
            c->track_frame_step, mt_settings_origin(settings, "track_frame_step"), c->track_max_gap,
            mt_settings_origin(settings, "track_max_gap"));
    if (reads_tracks(state) && mt_sees_oldest_steps(state))
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: ego_history is oldest, which is only for driving scenes, and data_format is tracks: "
            "give --ego_history newest",
            mt_settings_origin(settings, "ego_history"));
    return mt_scene_config_check(state, settings, err);
}

static mt_status load_normalizer(model *m, const mt_declaration *from, mt_heap *heap, mt_error *err)
{
    if (reads_tracks(m) &&
        (from->train_set->kind == &mt_synthetic_set || from->valid_set->kind == &mt_synthetic_set))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: data_format is tracks, and synthetic sets are scenes: give tables",
                       mt_settings_origin(from->settings, "data_format"));
    if (!reads_tracks(m) || m->config.normalization_file_path || from->normalization)
        return mt_normalizer_load(&m->normalizer, &m->config, from, heap, err);
    if (from->bare_weights && from->train_set->count == 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: has no normalisation for tracks: use the run's checkpoint, or set normalization_file_path",
            from->bare_weights);
    return mt_windows_normalizer(&m->normalizer, &m->tracks,
                                 from->train_set->count > 0 ? from->train_set : from->valid_set, heap, err);
}

static mt_status declare(void *state, const mt_declaration *from, mt_model_spec *model_spec, mt_error *err)
{
    model *m = state;
    bool with_probe_inputs = from->with_probe_inputs;
    MT_TRY(load_normalizer(m, from, &model_spec->heap, err));
    float unit = reads_tracks(m) ? unit_per_step * mt_usual_step(&m->normalizer) : MT_DRIVING_UNIT;
    mt_elements_declare(&m->elements, &m->config, model_spec);
    m->probes_encoder = with_probe_inputs;
    mt_shape encoding = {m->elements.tokens, 1, m->config.hidden_dim};
    if (with_probe_inputs)
        m->probe_gradient =
            mt_layout_input(&model_spec->layout, (mt_input){MT_ROLE_PROBE_INPUT, MT_F32, encoding});
    else
        mt_head_declare(&m->head, &m->config, &m->elements, unit, &model_spec->layout);
    return MT_OK;
}

static json_t *normalization(const void *state)
{
    const model *m = state;
    return mt_normalizer_to_json(&m->normalizer, &m->config);
}

static void build(const void *state, mt_scope root)
{
    const model *m = state;
    mt_value encoding = mt_encode_scene(mt_sub(root, "encoder"), &m->config, &m->elements);
    if (!m->probes_encoder) {
        mt_head_build(mt_sub(root, "head"), &m->head, &m->config, encoding);
        return;
    }
    encoding = mt_convert(root, encoding, MT_F32);
    mt_mark_output(root, "encoding", encoding, m->elements.slots);
    mt_measure(root, "objective", encoding,
               mt_probe_input(root, "encoding.grad", m->probe_gradient, m->elements.slots,
                              (mt_dims){1, {m->config.hidden_dim}}),
               1);
}

static mt_status open_reader(const void *state, mt_heap *heap, void **out, mt_error *err)
{
    const model *m = state;
    /* A window needs its scratch only until the scene is made. */
    int64_t bytes = mt_max((1 + m->config.agent_num) * (int64_t)sizeof(mt_motion),
                           (int64_t)mt_window_scratch_bytes(&m->tracks));
    return mt_scene_reader_open(m, (size_t)bytes, heap, out, err);
}

static mt_status read_sample(void *opened, mt_source source, mt_sample *sample, mt_error *err)
{
    mt_scene_reader *r = opened;
    const model *m = r->model;
    mt_motion *motions = r->scratch;
    if (source.collection)
        mt_window_to_scene(&m->tracks, source, r->scratch, &r->scene);
    else
        MT_TRY(mt_scene_reader_load(r, source, err));
    mt_head_observe(&r->scene, motions);
    mt_scene_prepare(&r->scene, &m->normalizer, &m->config);

    mt_counts counts = {{0}};
    mt_elements_count(&m->elements, &r->scene, &counts);
    if (!m->probes_encoder)
        mt_head_count(&m->head, &r->scene, &counts);
    mt_sample_start(sample, &counts);
    mt_elements_fill(&m->elements, &r->scene, sample);
    if (!m->probes_encoder)
        mt_head_fill(&m->head, &m->elements, &r->scene, motions,
                     source.collection ? mt_window_has_future(&m->tracks, source) : !r->scene.lacks_future,
                     sample);
    return MT_OK;
}

static mt_prediction_form prediction_form(const void *state)
{
    const mt_scene_config *c = state;
    if (reads_tracks(state))
        return (mt_prediction_form){
            "positions", 1, c->future_len, 2, .is_precise = true, .columns = mt_pose_columns};
    return (mt_prediction_form){"poses", 1 + c->agent_num, c->future_len, MT_POSE,
                                .columns = mt_pose_columns};
}

static void finish_prediction(const void *state, const mt_sample_outputs *sample,
                              mt_prediction_buffer *buffer)
{
    const model *m = state;
    if (reads_tracks(m))
        mt_window_forecast(&m->tracks, sample->source, sample->inputs[m->head.motion], sample->outputs[0],
                           buffer);
    else
        mt_head_finish(&m->head, m->config.future_len, sample, buffer);
}

static mt_status plot(void *opened, mt_source source, const mt_prediction *prediction, mt_svg *svg,
                      mt_error *err)
{
    mt_scene_reader *r = opened;
    const model *m = r->model;
    if (!reads_tracks(m))
        return mt_scene_reader_plot(r, source, prediction, svg, err);
    return mt_window_plot(&m->tracks, mt_usual_step(&m->normalizer), source, prediction, r->scratch,
                          &r->scene, svg, err);
}

/* The widths have fused kernels on every back end. Only some of the lengths do, so both paths run. */
static const mt_setting selftest_settings[] = {
    {"encoder_mixer_hidden_dim", "32"},
    {"encoder_mixer_token_dim", "32"},
    {"hidden_dim", "32"},
    {"num_heads", "2"},
    {"encoder_fusion_depth", "1"},
    {"use_rope", "true"},
    MT_TINY_SCENES,
    {NULL},
};

const mt_model mt_scene_encoder_model = {
    .name = "scene_encoder",
    .state_bytes = sizeof(model),
    .settings = {keys, .selftest = selftest_settings, .check = check, .read_sizes = mt_encoder_sizes,
                 .uses = uses},
    .data = {{read_sample, open_reader, mt_scene_reader_close, mt_scene_reader_bytes},
             data_format,
             (const mt_setting[]){{"data_format", "scenes"}, {"data_format", "tracks"}, {NULL}},
             &mt_scene_records,
             normalization},
    .graph = {declare, build, .optional_prefix = "head."},
    .metrics = {.best = "ade",
                .headlines = "loss ade fde constant_velocity_ade constant_velocity_fde ema_ade ema_fde"},
    .exports = {prediction_form, finish_prediction, plot},
};
