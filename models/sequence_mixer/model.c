/* model.c - the model "sequence_mixer": an MLP-Mixer over [samples, tokens, channels]. Each function here
 * hands its call on to the kind of data that the settings choose. */
#include "layers/sizes.h"
#include "sequence_mixer/forecast.h"

static const mt_sequence_data *data_of(const void *state)
{
    const mt_sequence_config *c = state;
    return mt_is_choice(c->task, "forecast") ? &mt_series_data : &mt_array_data;
}

typedef struct reader {
    const mt_sequence_data *data;
    void *own; /* the reader of that kind of data */
} reader;

static mt_status open_reader(const void *state, mt_heap *heap, void **out, mt_error *err)
{
    reader *r;
    MT_NEW(heap, r, 1, err);
    r->data = data_of(state);
    *out = r;
    return mt_reader_open(&r->data->reader, state, heap, &r->own, err);
}

static mt_status read_sample(void *opened, mt_source source, mt_sample *sample, mt_error *err)
{
    const reader *r = opened;
    return r->data->reader.read(r->own, source, sample, err);
}

static int64_t reader_bytes(const void *state)
{
    return data_of(state)->reader.bytes ? data_of(state)->reader.bytes(state) : 0;
}

static const mt_data_format *data_format(const void *state)
{
    return data_of(state)->format;
}

static json_t *normalization(const void *state)
{
    return data_of(state)->normalization(state);
}

static mt_status declare(void *state, const mt_declaration *from, mt_model_spec *model_spec, mt_error *err)
{
    return data_of(state)->declare(state, from, model_spec, err);
}

static void build(const void *state, mt_scope root)
{
    data_of(state)->build(state, root);
}

static bool has_new_head(const void *state)
{
    return ((const mt_sequence_mixer *)state)->has_new_head;
}

static void measure(const void *state, const mt_sample_outputs *sample, double *numbers)
{
    data_of(state)->measure(state, sample, numbers);
}

static mt_prediction_form prediction_form(const void *state)
{
    return data_of(state)->form(state);
}

static void finish_prediction(const void *state, const mt_sample_outputs *sample,
                              mt_prediction_buffer *buffer)
{
    data_of(state)->finish(state, sample, buffer);
}

static mt_status plot(void *opened, mt_source source, const mt_prediction *prediction, mt_svg *svg,
                      mt_error *err)
{
    const reader *r = opened;
    return r->data->plot(r->own, source, prediction, svg, err);
}

static mt_status thumbnail(void *opened, mt_source source, mt_svg *svg, double x, double y, double side,
                           mt_error *err)
{
    const reader *r = opened;
    return r->data->thumbnail(r->own, source, svg, x, y, side, err);
}

static void label_row(const void *state, mt_source source, int64_t row, char out[MT_LABEL_BYTES])
{
    data_of(state)->label_row(state, source, row, out);
}

static void read_sizes(const mt_tensor_file *weights, json_t *sizes)
{
    if (!mt_size_from_width(weights, "stem.weight", sizes, "hidden_dim"))
        return;
    mt_size_from_depth(weights, "blocks", sizes, "mixer_depth");
    mt_size_from_width(weights, "blocks.0.mlp_tokens.fc1.weight", sizes, "token_mlp_dim");
    mt_size_from_width(weights, "blocks.0.mlp_channels.fc1.weight", sizes, "channel_mlp_dim");
}

static const mt_setting defaults[] = {{"learning_rate", "1e-3"}, {"lr_schedule", "cosine"}, {NULL}};

/* Arrays need no setting. */
static const mt_setting format_choices[] = {{NULL}, {"task", "forecast"}, {NULL}};

static const mt_setting selftest_settings[] = {
    {"task", "sequence"},  {"num_tokens", "12"},      {"in_channels", "3"},      {"out_tokens", "5"},
    {"out_channels", "2"}, {"hidden_dim", "32"},      {"channel_mlp_dim", "32"}, {"mixer_depth", "1"},
    {"use_rope", "true"},  {"proj_drop_rate", "0.1"}, {"head_drop_rate", "0.1"}, {NULL},
};

static const mt_data_warning data_warnings[] = {
    {"missing_inputs", "inputs that are NaN are given their channel's mean in the training set"},
    {"missing_targets", "targets that are NaN are left out of the loss and of the metrics"},
    {NULL},
};

const mt_model mt_sequence_mixer_model = {
    .name = "sequence_mixer",
    .state_bytes = sizeof(mt_sequence_mixer),
    .settings = {mt_sequence_keys, defaults, selftest_settings, mt_sequence_config_check, read_sizes,
                 .adopt = mt_forecast_adopt, .uses = mt_sequence_uses},
    .data = {{read_sample, open_reader, .bytes = reader_bytes},
             data_format,
             format_choices,
             .normalization = normalization},
    .graph = {declare, build, .optional_prefix = "head.", has_new_head},
    .metrics = {.headlines = "loss accuracy f1 mse mae last_value_mse",
                .measure = measure,
                .data_warnings = data_warnings},
    .exports = {prediction_form, finish_prediction, plot, .thumbnail = thumbnail, .label_row = label_row},
};
