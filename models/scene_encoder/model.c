/* model.c - the model "scene_encoder": the encoder under the forecasting head. */
#include "train/model.h"

#include "scene_encoder/encoder.h"
#include "scene_encoder/head.h"
#include "scene_encoder/normalizer.h"
#include "scene_encoder/plot.h"
#include "scene_encoder/record.h"
#include "scene_encoder/sizes.h"

typedef struct model {
    mt_scene_config config; /* first, since the keys fill it by offset */
    mt_normalizer normalizer;
    mt_elements elements;
    mt_head head;
    bool probes_encoder; /* no head: the encoding's gradient is given */
    int given_gradient;
} model;

typedef struct reader {
    const model *model;
    mt_npz *npz;
    mt_scene scene;
    mt_motion *motions;
} reader;

static mt_status declare(void *state, const mt_declaration *from, mt_blueprint *blueprint, mt_error *err)
{
    model *m = state;
    bool with_givens = from->with_givens;
    MT_TRY(mt_scene_config_check(&m->config, from->settings, err));
    MT_TRY(mt_normalizer_load(&m->normalizer, &m->config, from->normalization, &blueprint->heap, err));
    mt_elements_declare(&m->elements, &m->config, blueprint);
    m->probes_encoder = with_givens;
    mt_shape encoding = {m->elements.tokens, 1, m->config.hidden_dim};
    if (with_givens)
        m->given_gradient = mt_layout_input(&blueprint->layout, (mt_input){MT_ROLE_GIVEN, MT_F32, encoding});
    else
        mt_head_declare(&m->head, &m->config, &m->elements, &blueprint->layout);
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
               mt_given(root, "encoding.grad", m->given_gradient, m->elements.slots), 1);
}

static int64_t reader_bytes(const void *state)
{
    mt_scene form = mt_scene_form(&((const model *)state)->config);
    return mt_scene_bytes(&form) + (int64_t)mt_npz_host_bytes(mt_scene_largest_member(&form));
}

static mt_status open_reader(const void *state, mt_heap *heap, void **out, mt_error *err)
{
    reader *r;
    MT_NEW(heap, r, 1, err);
    r->model = state;
    r->scene = mt_scene_form(&r->model->config);
    MT_TRY(mt_scene_allocate(&r->scene, heap, err));
    MT_NEW(heap, r->motions, 1 + r->model->config.agent_num, err);
    MT_TRY(mt_npz_create(&r->npz, mt_scene_largest_member(&r->scene), err));
    *out = r;
    return MT_OK;
}

static void close_reader(void *opened)
{
    mt_npz_destroy(((reader *)opened)->npz);
}

static mt_status load_scene(reader *r, mt_source source, mt_error *err)
{
    if (source.record.data)
        return mt_scene_from_record(&r->scene, source.record, err);
    if (source.path)
        return mt_scene_read(&r->scene, r->npz, source.path, err);
    mt_scene_generate(&r->scene, source.seed, source.index);
    return MT_OK;
}

static int64_t record_bytes(const void *state)
{
    mt_scene form = mt_scene_form(&((const model *)state)->config);
    return mt_scene_record_most_bytes(&form);
}

static mt_status write_record(void *opened, mt_source source, void *record, int64_t *bytes, mt_error *err)
{
    reader *r = opened;
    MT_TRY(load_scene(r, source, err));
    *bytes = mt_scene_to_record(&r->scene, record);
    return MT_OK;
}

static mt_status read_sample(void *opened, mt_source source, mt_sample *sample, mt_error *err)
{
    reader *r = opened;
    const model *m = r->model;
    MT_TRY(load_scene(r, source, err));
    mt_head_observe(&r->scene, r->motions);
    mt_scene_prepare(&r->scene, &m->normalizer, &m->config);

    mt_counts counts = {{0}};
    mt_elements_count(&m->elements, &r->scene, &counts);
    if (!m->probes_encoder)
        mt_head_count(&m->head, &r->scene, &counts);
    mt_sample_start(sample, &counts);
    mt_elements_fill(&m->elements, &r->scene, sample);
    if (!m->probes_encoder)
        mt_head_fill(&m->head, &m->elements, &r->scene, r->motions, sample);
    return MT_OK;
}

static int context_input(const void *state)
{
    return ((const model *)state)->head.motion;
}

static void finish_prediction(const void *state, const float *context, float *values)
{
    mt_head_to_poses(context, ((const model *)state)->config.future_len, values);
}

static mt_status plot(void *opened, mt_source source, const mt_prediction *prediction, mt_svg *svg,
                      mt_error *err)
{
    reader *r = opened;
    MT_TRY(load_scene(r, source, err));
    mt_scene_plot(&r->scene, prediction, svg);
    return MT_OK;
}

/* Few elements, in sizes that have fused kernels on every back end; only some of the lengths do. */
static const char *const selftest_settings[][2] = {
    {"encoder_mixer_hidden_dim", "32"},
    {"encoder_mixer_token_dim", "32"},
    {"hidden_dim", "32"},
    {"num_heads", "2"},
    {"encoder_fusion_depth", "1"},
    {"use_rope", "true"},
    {"agent_num", "3"},
    {"static_objects_num", "1"},
    {"lane_num", "4"},
    {"route_num", "2"},
    {"polygon_num", "1"},
    {"line_string_num", "2"},
    {"time_len", "7"},
    {"future_len", "10"},
    {"lane_len", "5"},
    {"route_len", "20"},
    {"polygon_len", "4"},
    {"line_string_len", "3"},
    {NULL},
};

const mt_model mt_scene_encoder_model = {
    .name = "scene_encoder",
    .keys = mt_scene_keys,
    .state_bytes = sizeof(model),
    .best_metric = "ade",
    .optional_prefix = "head.",
    .selftest_settings = selftest_settings,
    .read_sizes = mt_encoder_sizes,
    .declare = declare,
    .normalization = normalization,
    .build = build,
    .reading = {reader_bytes, open_reader, close_reader, read_sample},
    .recording = {MT_SCENE_RECORD_KIND, MT_SCENE_RECORD_VERSION, record_bytes, write_record},
    .predicting = {MT_POSE, context_input, finish_prediction, plot},
};
