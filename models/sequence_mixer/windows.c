/* windows.c - turn a window into a sample, and the model's output into errors and a forecast.
 *
 * Each column of a window is normalised by its own known past: the model sees (value - centre) / scale, and
 * its output is scaled back. A missing value takes no part in those statistics, in the loss or in any metric.
 * In the past it is interpolated between the window's known values, and flagged if the model takes flags. */
#include "layers/layers.h"
#include "sequence_mixer/forecast.h"

#include <math.h>

enum {
    LANES = 8
}; /* partial sums, which let the compiler use vectors without changing the order of adding */

static const float variance_floor = 1e-5F; /* in standardised units, for a past that is constant */

/* One column of one window, in standardised units. */
typedef struct column_view {
    const float *past;   /* [time_len] */
    const float *future; /* [future_len], or NULL past the series' end */
    int64_t known;       /* values in the past */
    float last;          /* the latest of those; 0, the training mean, if there is none */
    float centre, scale;
} column_view;

mt_window mt_window_of(const mt_sequence_mixer *m, mt_source source)
{
    if (!source.collection)
        return mt_synthetic_window(&m->forecaster.synthetic, source);
    return ((const mt_window_set *)source.collection)->windows[source.index];
}

/* Sets the sums of 1, of (value - origin) and of its square, over the values that are known. */
static void add_moments(const float *values, int64_t count, float origin, double sums[3])
{
    float lanes[3][LANES] = {{0}};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        for (int lane = 0; lane < LANES; lane++) {
            const float off = values[i + lane] - origin;
            const float used = isnan(off) ? 0 : off;
            lanes[0][lane] += isnan(off) ? 0.0F : 1.0F;
            lanes[1][lane] += used;
            lanes[2][lane] += used * used;
        }
    }
    for (; i < count; i++) {
        const float off = values[i] - origin;
        if (isnan(off))
            continue;
        lanes[0][0] += 1;
        lanes[1][0] += off;
        lanes[2][0] += off * off;
    }
    for (int power = 0; power < 3; power++) {
        sums[power] = 0;
        for (int lane = 0; lane < LANES; lane++)
            sums[power] += lanes[power][lane];
    }
}

static column_view view_column(const mt_sequence_mixer *m, mt_window w, int64_t column)
{
    const int64_t length = m->config.forecast.time_len;
    const mt_window_norm norm = m->forecaster.norm;
    const float *now = w.series->standard + column * w.series->raw.rows + w.row;
    column_view v = {now - length, w.row < w.series->raw.rows ? now : NULL, .scale = 1};
    int64_t latest = length - 1;
    while (latest >= 0 && isnan(v.past[latest]))
        latest--;
    if (latest < 0)
        return v;
    double sums[3];
    v.last = v.past[latest];
    add_moments(v.past, length, v.last, sums);
    const double mean = sums[1] / sums[0];
    v.known = (int64_t)sums[0];
    v.centre = norm == MT_NORM_NONE ? 0 : norm == MT_NORM_LAST ? v.last : (float)(v.last + mean);
    if (norm == MT_NORM_STANDARD)
        v.scale = sqrtf((float)fmax(0, sums[2] / sums[0] - mean * mean) + variance_floor);
    return v;
}

/* ---- Samples ---- */

mt_status mt_window_reader_open(const void *model, mt_heap *heap, void **reader, mt_error *err)
{
    mt_window_reader *r;
    MT_NEW(heap, r, 1, err);
    r->model = model;
    MT_NEW(heap, r->past, r->model->config.forecast.time_len, err);
    *reader = r;
    return MT_OK;
}

int64_t mt_window_reader_bytes(const void *model)
{
    return ((const mt_sequence_config *)model)->forecast.time_len * (int64_t)sizeof(float);
}

/* Replaces each run of NaN by a line between its neighbours. A run at an end repeats its one neighbour. */
static void interpolate(float *values, int64_t count)
{
    for (int64_t first = 0; first < count; first++) {
        int64_t end = first;
        while (end < count && isnan(values[end]))
            end++;
        const float before = first > 0 ? values[first - 1] : end < count ? values[end] : 0;
        const float after = end < count ? values[end] : before;
        for (int64_t i = first; i < end; i++)
            values[i] = before + (after - before) * (float)(i - first + 1) / (float)(end - first + 1);
        first = end;
    }
}

static void normalize(float *restrict to, const float *restrict from, int64_t count, const column_view *v)
{
    const float centre = v->centre;
    const float factor = 1 / v->scale;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            to[i + lane] = (from[i + lane] - centre) * factor;
    for (; i < count; i++)
        to[i] = (from[i] - centre) * factor;
}

/* Writes a column's part of each patch: its values, and then their flags. The last patch ends at the present,
 * so the first may start with zeros. */
static void write_patches(const mt_window_reader *r, const column_view *v, float *patches)
{
    const mt_forecast_config *c = &r->model->config.forecast;
    const mt_forecaster *f = &r->model->forecaster;
    const bool writes_flags = f->flags_missing && v->known < c->time_len;
    for (int64_t p = 0; p < f->patch_count; p++, patches += mt_padded(f->patch_values)) {
        const int64_t start = c->time_len - (f->patch_count - p) * c->patch_len;
        const int64_t blank = mt_max(0, -start);
        memcpy(patches + blank, r->past + start + blank, (size_t)(c->patch_len - blank) * sizeof *patches);
        for (int64_t i = blank; writes_flags && i < c->patch_len; i++)
            patches[c->patch_len + i] = isnan(v->past[start + i]) ? 1.0F : 0.0F;
    }
}

/* Returns the number of future values that enter the loss. */
static int64_t write_future(const mt_sequence_mixer *m, const column_view *v, float *future, float *weights)
{
    const int64_t length = m->config.forecast.future_len;
    const float weight = m->forecaster.trains_on_mae ? v->scale : v->scale * v->scale;
    int64_t known = length;
    if (!v->future || v->known == 0)
        return 0;
    normalize(future, v->future, length, v);
    for (int64_t t = 0; t < length; t++) {
        if (isnan(future[t])) {
            future[t] = 0;
            known--;
        } else {
            weights[t] = weight;
        }
    }
    return known;
}

static void write_column(const mt_window_reader *r, mt_window w, int64_t column, int64_t group, int64_t place,
                         mt_sample *sample)
{
    const mt_forecast_config *c = &r->model->config.forecast;
    const mt_forecaster *f = &r->model->forecaster;
    const column_view v = view_column(r->model, w, column);
    normalize(r->past, v.past, c->time_len, &v);
    if (v.known < c->time_len)
        interpolate(r->past, c->time_len);
    write_patches(r, &v,
                  mt_sample_floats(sample, f->patches, group) + place * (f->patch_values / f->group_columns));
    for (int64_t t = 0; t < f->group_targets; t++) {
        if (f->targets[group * f->group_targets + t] != column)
            continue;
        if (c->linear_path)
            memcpy(mt_sample_floats(sample, f->past, group) + t * mt_padded(c->time_len), r->past,
                   (size_t)c->time_len * sizeof *r->past);
        sample->counters[f->known] +=
            (double)write_future(r->model, &v, mt_sample_floats(sample, f->future, group) + t * c->future_len,
                                 mt_sample_floats(sample, f->weights, group) + t * c->future_len);
    }
}

mt_status mt_window_read(void *reader, mt_source source, mt_sample *sample, mt_error *err)
{
    (void)err;
    const mt_window_reader *r = reader;
    const mt_forecast_config *c = &r->model->config.forecast;
    const mt_forecaster *f = &r->model->forecaster;
    const mt_window w = mt_window_of(r->model, source);
    mt_counts counts = {{0}};
    counts.of[f->axis] = f->groups;
    mt_sample_start(sample, &counts);
    for (int64_t group = 0; group < f->groups; group++) {
        if (f->axis != MT_SAMPLES)
            mt_sample_set_slot(sample, f->axis, group, group);
        for (int64_t place = 0; place < f->group_columns; place++)
            write_column(r, w, c->mix_columns ? place : f->targets[group], group, place, sample);
    }
    sample->counters[f->all] = (double)(f->target_count * c->future_len);
    sample->counters[f->missing] = sample->counters[f->all] - sample->counters[f->known];
    return MT_OK;
}

/* ---- Outputs, which are [target_count, future_len] however the columns are grouped ---- */

void mt_window_measure(const void *state, const mt_sample_outputs *sample, double *numbers)
{
    const mt_sequence_mixer *m = state;
    const mt_forecaster *f = &m->forecaster;
    const int64_t length = m->config.forecast.future_len;
    const mt_window w = mt_window_of(m, sample->source);
    double known = 0;
    double squared[2] = {0}; /* of the model's errors, and of the last value's */
    double absolute[2] = {0};
    for (int64_t target = 0; target < f->target_count; target++) {
        const column_view v = view_column(m, w, f->targets[target]);
        const float *output = sample->outputs[0] + target * length;
        for (int64_t t = 0; v.future && v.known > 0 && t < length; t++) {
            if (isnan(v.future[t]))
                continue;
            const double errors[2] = {(double)output[t] * v.scale + v.centre - v.future[t],
                                      (double)v.last - v.future[t]};
            for (int i = 0; i < 2; i++) {
                squared[i] += errors[i] * errors[i];
                absolute[i] += fabs(errors[i]);
            }
            known++;
        }
    }
    /* In the order of forecast.c's calls of mt_measure_on_host. */
    const double all[] = {f->trains_on_mae ? squared[0] : absolute[0], squared[1], known, absolute[1], known};
    memcpy(numbers, all, sizeof all);
}

void mt_window_finish(const void *state, const mt_sample_outputs *sample, mt_prediction_buffer *buffer)
{
    const mt_sequence_mixer *m = state;
    const mt_forecaster *f = &m->forecaster;
    const int64_t length = m->config.forecast.future_len;
    const mt_window w = mt_window_of(m, sample->source);
    for (int64_t target = 0; target < f->target_count; target++) {
        const int64_t column = f->targets[target];
        const column_view v = view_column(m, w, column);
        for (int64_t t = 0; t < length; t++) {
            const double standard = (double)sample->outputs[0][target * length + t] * v.scale + v.centre;
            buffer->precise[t * f->target_count + target] =
                standard * f->columns.deviation[column] + f->columns.mean[column];
        }
    }
    buffer->elements = 1;
    buffer->slots[0] = 0;
}
