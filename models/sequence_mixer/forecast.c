/* forecast.c - sequence_mixer as a forecaster: its batch, its graph and its predictions.
 *
 *   future = head(dropout(flatten(mixer(patches of the past)))) + linear(past)
 *
 * Both sides are normalised by the window's past; see windows.c. The second term is the key linear_path. */
#include "sequence_mixer/forecast.h"

#include "layers/layers.h"
#include "model/classes.h"
#include "sequence_mixer/forecast_plot.h"

/* The job's first set of series, or NULL if it has only synthetic sets or none. */
static const mt_window_set *first_set(const mt_declaration *from)
{
    const mt_collection *train = from->train_set->common.collection;
    return (const mt_window_set *)(train ? train : from->valid_set->common.collection);
}

static bool is_synthetic(const mt_set *set)
{
    return set->kind == &mt_synthetic_set;
}

/* Settles the keys that were left to the data, so that the run records their values. */
static void choose_sizes(mt_forecast_config *c, const mt_window_set *set)
{
    const int64_t plenty = INT32_MAX; /* rows */
    if (c->future_len == 0)
        c->future_len = set ? set->future_len : mt_usual_future_len(plenty);
    if (c->time_len == 0)
        c->time_len = set ? set->time_len : mt_usual_time_len(plenty, c->future_len);
    if (c->patch_len == 0)
        c->patch_len = mt_usual_patch_len(c->time_len);
    if (strcmp(c->flag_missing, "auto") == 0)
        c->flag_missing = set && set->has_missing && set->is_for_training ? "on" : "off";
}

static mt_status choose_columns(mt_sequence_mixer *m, const mt_declaration *from, mt_heap *heap,
                                mt_error *err)
{
    const mt_forecast_config *c = &m->config.forecast;
    const mt_window_set *set = first_set(from);
    mt_forecaster *f = &m->forecaster;
    if (set)
        f->columns = set->columns;
    else
        MT_TRY(mt_columns_from_record(&f->columns, from->normalization, heap, err));
    if (f->columns.count == 0 && from->awaits_arrays)
        return mt_fail(err, MT_BAD_INPUT,
                       "the weights come with no record of their columns and scaling: give a checkpoint");
    if (from->weights && !from->normalization && !from->train_set->count)
        mt_log(from->logger, "%s records no scaling, so it is taken from this data", from->weights_path);
    if (!set || is_synthetic(from->train_set) || is_synthetic(from->valid_set)) {
        f->synthetic = (mt_window_set){.columns = f->columns, c->time_len, c->future_len};
        MT_TRY(from->awaits_arrays ? MT_OK : mt_make_synthetic_series(&f->synthetic, heap, err));
        f->columns = f->synthetic.columns;
    }
    MT_NEW(heap, f->targets, f->columns.count, err);
    MT_NEW(heap, f->target_names, f->columns.count, err);
    MT_TRY(mt_find_targets(&f->columns, c, f->targets, &f->target_count, err));
    for (int64_t t = 0; t < f->target_count; t++)
        f->target_names[t] = f->columns.names[f->targets[t]];
    if (!c->mix_columns && f->target_count < f->columns.count && from->train_set->count > 0)
        mt_log(
            from->logger,
            "each target column is forecast from its own past alone; --mix_columns true would also use the "
            "other %lld",
            (long long)(f->columns.count - f->target_count));
    return MT_OK;
}

static mt_window_norm norm_of(const char *name)
{
    return strcmp(name, "standard") == 0 ? MT_NORM_STANDARD
           : strcmp(name, "mean") == 0   ? MT_NORM_MEAN
           : strcmp(name, "last") == 0   ? MT_NORM_LAST
                                         : MT_NORM_NONE;
}

/* Starting weights that forecast another number of values keep their Mixer, and lose their head. */
static bool needs_new_head(const mt_declaration *from, int64_t outputs)
{
    const int64_t in_head = mt_classes_of_head(from);
    if (in_head == 0 || in_head == outputs)
        return false;
    mt_log(
        from->logger,
        "%s forecasts %lld values at once and this run %lld, so a new head starts untrained; all but head.* "
        "is loaded",
        from->weights_path, (long long)in_head, (long long)outputs);
    return true;
}

static mt_status declare(void *state, const mt_declaration *from, mt_model_spec *model_spec, mt_error *err)
{
    mt_sequence_mixer *m = state;
    mt_forecast_config *c = &m->config.forecast;
    mt_forecaster *f = &m->forecaster;
    mt_layout *layout = &model_spec->layout;
    choose_sizes(c, first_set(from));
    if (c->patch_len > c->time_len)
        return mt_fail(err, MT_BAD_INPUT, "%s: patch_len is %lld; expected at most time_len, which is %lld",
                       mt_settings_origin(from->settings, "patch_len"), (long long)c->patch_len,
                       (long long)c->time_len);
    MT_TRY(choose_columns(m, from, &model_spec->heap, err));
    f->norm = norm_of(c->window_norm);
    f->flags_missing = strcmp(c->flag_missing, "on") == 0;
    f->trains_on_mae = strcmp(m->config.loss, "mae") == 0;
    f->groups = c->mix_columns ? 1 : f->target_count;
    f->group_columns = c->mix_columns ? f->columns.count : 1;
    f->group_targets = f->target_count / f->groups;
    f->patch_count = mt_ceil_div(c->time_len, c->patch_len);
    f->patch_values = f->group_columns * c->patch_len * (f->flags_missing ? 2 : 1);
    m->has_new_head = needs_new_head(from, f->group_targets * c->future_len);

    f->axis = f->groups > 1 ? mt_layout_axis(layout, "columns", f->groups) : MT_SAMPLES;
    f->known = mt_layout_counter(layout);
    f->missing = mt_layout_counter(layout);
    f->all = mt_layout_counter(layout);
    f->patches = mt_layout_data(layout, model_spec->activation,
                                (mt_shape){f->axis, f->patch_count, mt_padded(f->patch_values)});
    if (c->linear_path)
        f->past = mt_layout_data(layout, model_spec->activation,
                                 (mt_shape){f->axis, f->group_targets, mt_padded(c->time_len)});
    const mt_shape future = {f->axis, f->group_targets, c->future_len};
    f->future = mt_layout_data(layout, MT_F32, future);
    f->weights = mt_layout_weights(layout, future, f->known);
    return MT_OK;
}

static void build(const void *state, mt_scope root)
{
    const mt_sequence_mixer *m = state;
    const mt_forecast_config *c = &m->config.forecast;
    const mt_forecaster *f = &m->forecaster;
    mt_value x = mt_sequence_trunk(root, &m->config, mt_batch_input(root, f->patches), f->patch_values);
    root.graph->encoding = (mt_encoding){x};
    mt_value y = mt_sequence_head(root, &m->config, x, true, f->group_targets * c->future_len);
    if (f->group_targets > 1)
        y = mt_reshape(root, y, f->group_targets, c->future_len);
    if (c->linear_path) {
        const mt_linear_spec direct = {c->time_len, c->future_len, MT_INIT_ZEROS, .f32 = true};
        y = mt_add(root, y,
                   mt_linear(mt_sub(root, "head.linear_path"), mt_batch_input(root, f->past), direct));
    }

    mt_value errors = mt_pointwise_loss(root, y, mt_batch_input(root, f->future),
                                        f->trains_on_mae ? MT_ABSOLUTE_ERROR : MT_SQUARED_ERROR);
    mt_measure(root, f->trains_on_mae ? "mae" : "mse", errors, mt_batch_input(root, f->weights), 1);
    if (!root.graph->predicts)
        return;
    mt_mark_output(root, "normalized_forecast", y, f->axis == MT_SAMPLES ? MT_ONE_PER_SAMPLE : f->groups);
    mt_measure_on_host(root, f->trains_on_mae ? "mse" : "mae", f->known);
    mt_measure_on_host(root, "last_value_mse", MT_COUNTED_ON_HOST_FROM_DATA);
    mt_measure_on_host(root, "last_value_mae", MT_COUNTED_ON_HOST_FROM_DATA);
    mt_measure_counter(root, "masked_share", f->missing, f->all);
}

static json_t *normalization(const void *state)
{
    return mt_columns_record(&((const mt_sequence_mixer *)state)->forecaster.columns);
}

static mt_prediction_form form(const void *state)
{
    const mt_sequence_mixer *m = state;
    return (mt_prediction_form){"forecast",
                                1,
                                m->config.forecast.future_len,
                                m->forecaster.target_count,
                                .is_precise = true,
                                .columns = m->forecaster.target_names,
                                .label_heading = "time"};
}

static void label_row(const void *state, mt_source source, int64_t row, char out[MT_LABEL_BYTES])
{
    const mt_window w = mt_window_of(state, source);
    mt_series_time_text(&w.series->raw.clock, w.row + row, out);
}

static mt_status plot(void *reader, mt_source source, const mt_prediction *prediction, mt_svg *svg,
                      mt_error *err)
{
    (void)err;
    const mt_sequence_mixer *m = ((const mt_window_reader *)reader)->model;
    const mt_window w = mt_window_of(m, source);
    const mt_forecast_view view = {&w.series->raw, w.row, m->config.forecast.time_len, m->forecaster.targets};
    mt_plot_forecast(view, prediction, svg);
    return MT_OK;
}

const mt_sequence_data mt_series_data = {
    .format = &mt_series_format,
    .declare = declare,
    .build = build,
    .reader = {mt_window_read, mt_window_reader_open, .bytes = mt_window_reader_bytes},
    .normalization = normalization,
    .measure = mt_window_measure,
    .form = form,
    .finish = mt_window_finish,
    .plot = plot,
    .label_row = label_row,
};
