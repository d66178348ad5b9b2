/* model.c - the model "scene_encoder": the encoder under the forecasting head. */
#include "train/model.h"

#include "scene_encoder/encoder.h"
#include "scene_encoder/head.h"
#include "scene_encoder/normalizer.h"
#include "scene_encoder/reader.h"

typedef struct model {
    mt_scene_config config; /* first, since the keys fill it by offset */
    mt_normalizer normalizer;
    mt_elements elements;
    mt_head head;
    bool probes_encoder; /* no head: the encoding's gradient is given */
    int given_gradient;
} model;

static const mt_key keys[] = {
#include "scene_encoder/keys.h"
    {NULL},
};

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
               mt_given(root, "encoding.grad", m->given_gradient, m->elements.slots,
                        (mt_dims){1, {m->config.hidden_dim}}),
               1);
}

static mt_status open_reader(const void *state, mt_heap *heap, void **out, mt_error *err)
{
    const model *m = state;
    return mt_scene_reader_open(m, (size_t)(1 + m->config.agent_num) * sizeof(mt_motion), heap, out, err);
}

static mt_status read_sample(void *opened, mt_source source, mt_sample *sample, mt_error *err)
{
    mt_scene_reader *r = opened;
    const model *m = r->model;
    mt_motion *motions = r->scratch;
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
        mt_head_fill(&m->head, &m->elements, &r->scene, motions, sample);
    return MT_OK;
}

static mt_prediction_form prediction_form(const void *state)
{
    const mt_scene_config *c = state;
    return (mt_prediction_form){"poses", 1 + c->agent_num, c->future_len, MT_POSE};
}

static void finish_prediction(const void *state, const mt_outcome *outcome, mt_forecast *forecast)
{
    const model *m = state;
    mt_head_finish(&m->head, m->config.future_len, outcome, forecast);
}

/* Few elements, in sizes that have fused kernels on every back end; only some of the lengths do. */
static const char *const selftest_settings[][2] = {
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
    .keys = keys,
    .state_bytes = sizeof(model),
    .best_metric = "ade",
    .headlines = "loss ade fde constant_velocity_ade constant_velocity_fde ema_ade ema_fde",
    .optional_prefix = "head.",
    .selftest_settings = selftest_settings,
    .read_sizes = mt_encoder_sizes,
    .declare = declare,
    .normalization = normalization,
    .build = build,
    .reading = {mt_scene_reader_bytes, open_reader, mt_scene_reader_close, read_sample},
    .recording = MT_SCENE_RECORDING,
    .predicting = {prediction_form, finish_prediction, .plot = mt_scene_reader_plot},
};
