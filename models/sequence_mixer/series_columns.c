/* series_columns.c - standardise each column by its training rows, and keep that scaling in checkpoints. */
#include "sequence_mixer/window_set.h"

#include <math.h>
#include <stdio.h>

enum { RECORD_VERSION = 1 };

static const double farthest = 1e15; /* deviations from the mean. Squared errors then still fit in fp32 */

/* Returns the number of known training values in a column, and adds up (value - centre) and its square. */
static int64_t add_up(const mt_window_set *set, const mt_numbers *sizes, int64_t column, double centre,
                      double sums[2])
{
    int64_t known = 0;
    for (const mt_scaled_series *s = set->series; s < set->series + set->series_count; s++) {
        const int64_t rows = s->raw.rows;
        const int64_t end = sizes ? mt_rows_of_split(sizes, MT_SPLIT_TRAIN, rows, set->future_len).end : rows;
        for (int64_t row = 0; row < mt_min(end, rows); row++) {
            const double off = s->raw.values[row * s->raw.columns + column] - centre;
            if (isnan(off))
                continue;
            sums[0] += off;
            sums[1] += off * off;
            known++;
        }
    }
    return known;
}

static void fit_column(mt_window_set *set, const mt_numbers *sizes, int64_t column, const mt_logger *logger)
{
    mt_series_columns *columns = &set->columns;
    double rough[2] = {0};
    double sums[2] = {0};
    const int64_t known = add_up(set, sizes, column, 0, rough);
    const double count = (double)mt_max(known, 1);
    const double centre = rough[0] / count;
    add_up(set, sizes, column, centre, sums);
    const double rest = sums[0] / count;
    const double deviation = sqrt(fmax(0, sums[1] / count - rest * rest));
    const bool varies = deviation > 1e-14 * fabs(centre) && deviation > 1e-100;
    columns->mean[column] = centre + rest;
    columns->deviation[column] = varies ? deviation : 1;
    if (!varies)
        mt_log(logger, "the column \"%s\" %s in the training rows, so its errors stay in its own units",
               columns->names[column], known > 0 ? "is constant" : "has no value");
}

mt_status mt_fit_columns(mt_window_set *set, const mt_numbers *sizes, mt_heap *heap, const mt_logger *logger,
                         mt_error *err)
{
    const mt_scaled_series *first = set->series;
    mt_series_columns *columns = &set->columns;
    *columns = (mt_series_columns){first->raw.columns, first->raw.names, .was_split = sizes != NULL};
    if (first->name)
        mt_step_text(first->raw.clock.step, first->raw.clock.form, columns->step);
    MT_NEW(heap, columns->mean, columns->count, err);
    MT_NEW(heap, columns->deviation, columns->count, err);
    for (int64_t column = 0; column < columns->count; column++)
        fit_column(set, sizes, column, logger);
    return MT_OK;
}

mt_status mt_standardize(mt_window_set *set, mt_heap *heap, mt_error *err)
{
    const mt_series_columns *columns = &set->columns;
    int64_t values = 0;
    float *out;
    for (int64_t i = 0; i < set->series_count; i++)
        values += set->series[i].raw.rows * columns->count;
    MT_NEW(heap, out, values, err);
    set->collection.host_bytes += values * (int64_t)sizeof *out;
    for (mt_scaled_series *s = set->series; s < set->series + set->series_count; s++) {
        s->standard = out;
        for (int64_t column = 0; column < columns->count; column++) {
            for (int64_t row = 0; row < s->raw.rows; row++) {
                char time[MT_TIME_BYTES];
                const double value = s->raw.values[row * columns->count + column];
                const double standard = (value - columns->mean[column]) / columns->deviation[column];
                if (fabs(standard) > farthest)
                    return mt_fail(
                        err, MT_BAD_INPUT,
                        "%s: \"%s\" is %g at %s, but in the training rows it has a mean of %g and a "
                        "deviation of %g: correct the value, or mark it as missing",
                        s->name ? s->name : "x", columns->names[column], value,
                        mt_series_time_text(&s->raw.clock, row, time), columns->mean[column],
                        columns->deviation[column]);
                *out++ = (float)standard;
            }
        }
    }
    return MT_OK;
}

mt_status mt_find_targets(const mt_series_columns *columns, const mt_forecast_config *c, int64_t *targets,
                          int64_t *count, mt_error *err)
{
    if (c->target_columns)
        return mt_find_columns(columns->names, columns->count, "target_columns", c->target_columns, targets,
                               count, err);
    for (*count = 0; *count < columns->count; ++*count)
        targets[*count] = *count;
    return MT_OK;
}

json_t *mt_columns_record(const mt_series_columns *columns)
{
    json_t *list = json_array();
    for (int64_t i = 0; i < columns->count; i++)
        json_array_append_new(list, json_pack("{s:s, s:f, s:f}", "name", columns->names[i], "mean",
                                              columns->mean[i], "std", columns->deviation[i]));
    return json_pack("{s:i, s:o, s:s, s:b}", "series_version", RECORD_VERSION, "columns", list, "time_step",
                     columns->step, "was_split", columns->was_split);
}

static mt_status refuse_record(mt_error *err)
{
    return mt_fail(
        err, MT_BAD_INPUT,
        "the checkpoint's record of its columns is damaged, or newer than version %d: give another "
        "checkpoint, or use the release that wrote it",
        RECORD_VERSION);
}

mt_status mt_columns_from_record(mt_series_columns *columns, const json_t *record, mt_heap *heap,
                                 mt_error *err)
{
    const json_t *version = json_object_get(record, "series_version");
    const json_t *list = json_object_get(record, "columns");
    const char *step = json_string_value(json_object_get(record, "time_step"));
    const int64_t count = (int64_t)json_array_size(list);
    const char **names;
    *columns = (mt_series_columns){.was_split = json_is_true(json_object_get(record, "was_split"))};
    if (!version)
        return MT_OK;
    if (json_integer_value(version) != RECORD_VERSION || count == 0 || !step)
        return refuse_record(err);
    MT_NEW(heap, names, count, err);
    MT_NEW(heap, columns->mean, count, err);
    MT_NEW(heap, columns->deviation, count, err);
    for (int64_t i = 0; i < count; i++) {
        const char *name;
        if (json_unpack(json_array_get(list, (size_t)i), "{s:s, s:F, s:F}", "name", &name, "mean",
                        &columns->mean[i], "std", &columns->deviation[i]) != 0 ||
            columns->deviation[i] <= 0)
            return refuse_record(err);
        names[i] = mt_heap_format(heap, err, "%s", name);
        if (!names[i])
            return MT_NO_MEMORY;
    }
    snprintf(columns->step, sizeof columns->step, "%s", step);
    columns->names = names;
    columns->count = count;
    return MT_OK;
}
