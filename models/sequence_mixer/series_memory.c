/* series_memory.c - series that come from no file: a program's arrays, and the synthetic one. */
#include "sequence_mixer/mixer.h"

#include <float.h>
#include <math.h>

enum { SYNTHETIC_COLUMNS = 3, SYNTHETIC_WINDOWS = 4096 /* in each half of the series */ };

/* A predictor may be handed more series than it runs at once. Memory that is not used costs nothing. */
enum { SPARE_BYTES = 64 << 20 };

static const mt_series_clock row_numbers = {{MT_STEP_FIXED, 1}, MT_NO_TIME};

/* Gives the names of the set's columns, or "0", "1" and so on if it has none yet. */
static mt_status name_columns(const mt_window_set *set, int64_t count, mt_heap *heap, const char *const **out,
                              mt_error *err)
{
    const char **names;
    *out = set->columns.names;
    if (set->columns.count > 0)
        return MT_OK;
    MT_NEW(heap, names, count, err);
    for (int64_t i = 0; i < count; i++)
        if (!(names[i] = mt_heap_format(heap, err, "%lld", (long long)i)))
            return MT_NO_MEMORY;
    *out = names;
    return MT_OK;
}

static mt_status find_x(const mt_window_set *set, const mt_set_spec *spec, mt_array *x, mt_error *err)
{
    char shape[MT_SHAPE_TEXT];
    if (spec->in_memory->source)
        return mt_fail(err, MT_BAD_INPUT, "a forecast takes whole series, not a function: give the array x");
    const mt_arrays *given = &spec->in_memory->arrays;
    MT_TRY(mt_arrays_load(given, mt_arrays_numbers(given, "arr_0") ? "arr_0" : "x", x, err));
    mt_dims_text(&x->dims, shape);
    if (x->dims.rank == 1)
        x->dims = (mt_dims){2, {x->dims.size[0], 1}};
    if (x->dims.rank < 2 || x->dims.rank > 3 || mt_dims_count(&x->dims) == 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "x is %s; expected [rows], [rows, columns] or [series, rows, columns]", shape);
    if (set->columns.count > 0 && x->dims.size[x->dims.rank - 1] != set->columns.count)
        return mt_fail(
            err, MT_BAD_INPUT,
            "x is %s, but the model was trained on %lld columns: give those, in their order, on the "
            "last axis",
            shape, (long long)set->columns.count);
    return MT_OK;
}

mt_status mt_load_series_arrays(mt_window_set *set, const mt_set_spec *spec, mt_error *err)
{
    mt_array x;
    MT_TRY(find_x(set, spec, &x, err));
    const int64_t given_rows = x.dims.size[x.dims.rank - 2];
    /* A predictor has room for the one window at each series' end. */
    mt_series raw = {spec->most_samples > 0 ? mt_min(given_rows, set->time_len) : given_rows,
                     x.dims.size[x.dims.rank - 1], .clock = row_numbers};
    const int64_t skipped = given_rows - raw.rows;
    const int64_t size = raw.rows * raw.columns;
    double *values;
    raw.clock.start = (double)skipped;
    raw.bytes = size * (int64_t)sizeof *values;
    set->series_count = x.dims.rank == 3 ? x.dims.size[0] : 1;
    MT_TRY(name_columns(set, raw.columns, spec->heap, &raw.names, err));
    MT_NEW(spec->heap, set->series, set->series_count, err);
    MT_NEW(spec->heap, values, set->series_count * size, err);
    for (int64_t s = 0; s < set->series_count; s++, values += size) {
        for (int64_t i = 0; i < size; i++) {
            const int64_t at = (s * given_rows + skipped) * raw.columns + i;
            values[i] = mt_array_stored_double(&x, at);
            if (fabs(values[i]) > FLT_MAX)
                return mt_fail(
                    err, MT_BAD_INPUT,
                    "x has %g in series %lld, row %lld, column %lld: write NaN for a missing value",
                    values[i], (long long)s, (long long)(skipped + i / raw.columns),
                    (long long)(i % raw.columns));
        }
        raw.values = values;
        set->series[s] = (mt_scaled_series){raw, .number = s};
    }
    return MT_OK;
}

int64_t mt_series_arrays_bytes(const void *model, int64_t most_samples)
{
    const mt_sequence_mixer *m = model;
    const int64_t rows = m->config.forecast.time_len;
    const int64_t columns = m->forecaster.columns.count;
    const int64_t each = rows * columns * (int64_t)(sizeof(double) + sizeof(float)) +
                         (int64_t)(sizeof(mt_scaled_series) + sizeof(mt_window));
    return most_samples * each + SPARE_BYTES;
}

/* Each column has a daily and a weekly wave of hourly rows, a wandering level, and noise. */
static void make_column(double *values, const mt_series *raw, int64_t column)
{
    mt_random random = mt_random_start(0, "series", (uint64_t)column);
    const double phase = mt_random_uniform(&random, 0, 2 * M_PI);
    double level = 0;
    for (int64_t row = 0; row < raw->rows; row++) {
        const double angle = 2 * M_PI * (double)row / 24 + phase;
        level = 0.99 * level + 0.05 * mt_random_normal(&random);
        values[row * raw->columns + column] =
            sin(angle) + 0.5 * sin(angle / 7) + level + 0.1 * mt_random_normal(&random);
    }
}

static int64_t synthetic_half(const mt_window_set *set)
{
    return set->time_len + set->future_len + SYNTHETIC_WINDOWS - 1;
}

mt_status mt_make_synthetic_series(mt_window_set *set, mt_heap *heap, mt_error *err)
{
    const mt_series_columns *columns = &set->columns;
    mt_series raw = {2 * synthetic_half(set), columns->count > 0 ? columns->count : SYNTHETIC_COLUMNS,
                     .clock = row_numbers};
    double *values;
    MT_TRY(name_columns(set, raw.columns, heap, &raw.names, err));
    MT_NEW(heap, values, raw.rows * raw.columns, err);
    for (int64_t column = 0; column < raw.columns; column++)
        make_column(values, &raw, column);
    for (int64_t i = 0; columns->count > 0 && i < raw.rows * raw.columns; i++)
        values[i] = columns->mean[i % raw.columns] + values[i] * columns->deviation[i % raw.columns];
    raw.values = values;
    MT_NEW(heap, set->series, 1, err);
    set->series->raw = raw;
    set->series_count = 1;
    if (columns->count == 0)
        MT_TRY(mt_fit_columns(set, &(mt_numbers){2, {0.5, 0.5}}, heap, &(mt_logger){0}, err));
    return mt_standardize(set, heap, err);
}

/* The set of seed 0 lies in the series' first half, and any other in its second. */
mt_window mt_synthetic_window(const mt_window_set *set, mt_source source)
{
    const int64_t place = mt_shuffled(source.seed, source.index % SYNTHETIC_WINDOWS, SYNTHETIC_WINDOWS);
    return (mt_window){set->series, (source.seed ? synthetic_half(set) : 0) + set->time_len + place};
}
