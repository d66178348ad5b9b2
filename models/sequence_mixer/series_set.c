/* series_set.c - load a set's series, and list the windows of the split that a job asks for.
 *
 * A window belongs to the split that holds its whole future. Its past may reach into the split before. */
#include "format/crc.h"
#include "sequence_mixer/mixer.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

/* A set while it is collected. */
typedef struct collecting {
    const mt_set_spec *spec;
    const mt_forecast_config *config;
    mt_window_set *set;
    const mt_window_set *trained; /* the job's training set, if this is its validation set */
    const mt_numbers *sizes;      /* split_sizes, or NULL if the series are taken whole */
    bool takes_ends;              /* the windows are those whose future lies past each series' end */
    int64_t *targets, target_count;
    int64_t split_rows, missing_values; /* in the split, over all series */
    int64_t empty_windows, short_series;
} collecting;

static void name_window(const mt_collection *collection, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    const mt_window *w = &((const mt_window_set *)collection)->windows[index];
    char time[MT_TIME_BYTES];
    mt_series_time_text(&w->series->raw.clock, w->row - 1, time);
    if (w->series->name)
        snprintf(room, MT_SAMPLE_NAME_BYTES, "%s after %s", mt_path_for_name(w->series->name), time);
    else
        snprintf(room, MT_SAMPLE_NAME_BYTES, "sample %lld after %s", (long long)w->series->number, time);
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static const char *origin_of(const collecting *c, const mt_scaled_series *series)
{
    return c->spec->in_memory ? "x" : mt_file_list_path(c->spec->files, series->number);
}

/* ---- Series ---- */

/* Takes the columns and the window's sizes from the model, its training set or its checkpoint, if any has
 * them. */
static mt_status inherit(collecting *c, mt_error *err)
{
    const mt_set_spec *spec = c->spec;
    mt_window_set *set = c->set;
    set->time_len = c->trained ? c->trained->time_len : c->config->time_len;
    set->future_len = c->trained ? c->trained->future_len : c->config->future_len;
    if (spec->most_samples > 0)
        set->columns = ((const mt_sequence_mixer *)spec->model)->forecaster.columns;
    else if (c->trained)
        set->columns = c->trained->columns;
    /* Weights that take each column alone can be trained further on any columns. */
    else if (!spec->is_for_training || c->config->mix_columns)
        return mt_columns_from_record(&set->columns, spec->normalization, spec->heap, err);
    return MT_OK;
}

static mt_status load_files(collecting *c, mt_error *err)
{
    const mt_set_spec *spec = c->spec;
    const mt_file_list *files = spec->files;
    const mt_logger silent = {0};
    mt_window_set *set = c->set;
    const char *const *wanted = set->columns.names;
    int64_t wanted_count = set->columns.count;
    set->series_count = files->count;
    MT_NEW(spec->heap, set->series, files->count, err);
    for (int64_t i = 0; i < files->count; i++) {
        mt_scaled_series *s = &set->series[i];
        const char *path = mt_file_list_path(files, i);
        if (strcasecmp(mt_path_ending(path), ".npz") == 0 || strcasecmp(mt_path_ending(path), ".npy") == 0)
            return mt_fail(err, MT_BAD_INPUT,
                           "%s holds arrays, but the task forecast reads tables: save the series as CSV. To "
                           "learn y from x instead, leave out task, future_len and any forecaster's weights",
                           path);
        MT_TRY(mt_series_load(spec->heap, path, &c->config->file, wanted, wanted_count,
                              i < MT_FILES_INTRODUCED ? spec->logger : &silent, &s->raw, err));
        s->number = i;
        s->name = files->folder_length > 0 ? path + files->folder_length : mt_path_name(path);
        s->name += strspn(s->name, "/");
        wanted = s->raw.names;
        wanted_count = s->raw.columns;
    }
    if (files->count > MT_FILES_INTRODUCED)
        mt_log(spec->logger, "%s: %lld more files were read in the same way", spec->key,
               (long long)(files->count - MT_FILES_INTRODUCED));
    return MT_OK;
}

static void warn_of_other_step(const collecting *c)
{
    const mt_window_set *set = c->set;
    for (const mt_scaled_series *s = set->series; s < set->series + set->series_count; s++) {
        char step[MT_TIME_BYTES];
        if (!s->name || !*set->columns.step ||
            strcmp(mt_step_text(s->raw.clock.step, s->raw.clock.form, step), set->columns.step) == 0)
            continue;
        mt_log(c->spec->logger,
               "warning: %s has a step of %s, but the model's is %s. It counts rows, not time, so it will "
               "expect cycles of the wrong length",
               origin_of(c, s), step, set->columns.step);
        return;
    }
}

static const mt_scaled_series *longest_series(const mt_window_set *set)
{
    const mt_scaled_series *longest = set->series;
    for (const mt_scaled_series *s = set->series; s < set->series + set->series_count; s++)
        longest = s->raw.rows > longest->raw.rows ? s : longest;
    return longest;
}

static void choose_sizes(const collecting *c)
{
    mt_window_set *set = c->set;
    int64_t rows = longest_series(set)->raw.rows;
    if (set->future_len == 0)
        set->future_len = mt_usual_future_len(rows);
    if (c->sizes)
        rows = mt_min(rows, mt_rows_of_split(c->sizes, MT_SPLIT_TRAIN, rows, set->future_len).end);
    if (set->time_len == 0)
        set->time_len = mt_usual_time_len(rows, set->future_len);
}

static mt_status load_series(collecting *c, mt_error *err)
{
    const mt_set_spec *spec = c->spec;
    mt_window_set *set = c->set;
    if (c->trained && spec->shares_series) {
        set->series = c->trained->series;
        set->series_count = c->trained->series_count;
        return MT_OK;
    }
    MT_TRY(spec->in_memory ? mt_load_series_arrays(set, spec, err) : load_files(c, err));
    for (const mt_scaled_series *s = set->series; s < set->series + set->series_count; s++) {
        set->collection.host_bytes += s->raw.bytes;
        set->collection.loading_bytes = mt_max(set->collection.loading_bytes, s->raw.loading_bytes);
    }
    choose_sizes(c);
    if (set->columns.count == 0)
        MT_TRY(mt_fit_columns(set, c->sizes, spec->heap, spec->logger, err));
    warn_of_other_step(c);
    return mt_standardize(set, spec->heap, err);
}

/* ---- Windows ---- */

static const char *split_word(const collecting *c)
{
    static const char *const words[] = {"validation", "training", "validation", "test"};
    return words[c->spec->split];
}

/* The split's rows, as split_sizes gives them. */
static mt_row_span wanted_rows(const collecting *c, const mt_scaled_series *series)
{
    const int64_t rows = series->raw.rows;
    return c->sizes ? mt_rows_of_split(c->sizes, c->spec->split, rows, c->set->future_len)
                    : (mt_row_span){0, rows};
}

/* The rows at which the future of one of the split's windows may start. */
static mt_row_span starts_of(const collecting *c, const mt_scaled_series *series)
{
    const mt_row_span rows = wanted_rows(c, series);
    const int64_t first = mt_max(rows.first, c->set->time_len);
    return (mt_row_span){first, mt_max(first, rows.end - c->set->future_len + 1)};
}

/* Marks the windows in which a column has a known value in the past, and another in the future. */
static void mark_usable(const mt_window_set *set, const float *column, mt_row_span starts, bool *is_usable)
{
    int64_t past = 0;
    int64_t future = 0;
    for (int64_t row = starts.first - set->time_len; row < starts.first + set->future_len - 1; row++)
        *(row < starts.first ? &past : &future) += !isnan(column[row]);
    for (int64_t row = starts.first; row < starts.end; row++) {
        future += !isnan(column[row + set->future_len - 1]);
        is_usable[row - starts.first] |= past > 0 && future > 0;
        past += !isnan(column[row]) - !isnan(column[row - set->time_len]);
        future -= !isnan(column[row]);
    }
}

static mt_status add_windows(collecting *c, const mt_scaled_series *series, mt_error *err)
{
    mt_window_set *set = c->set;
    const mt_row_span rows = wanted_rows(c, series);
    const mt_row_span starts = starts_of(c, series);
    const int64_t columns = series->raw.columns;
    c->split_rows += rows.end - rows.first;
    for (int64_t i = rows.first * columns; i < rows.end * columns; i++)
        c->missing_values += isnan(series->raw.values[i]) != 0;
    c->short_series += starts.first == starts.end;
    if (starts.first == starts.end)
        return MT_OK;
    mt_heap work = mt_work_heap(c->spec->heap);
    bool *is_usable;
    MT_NEW(&work, is_usable, starts.end - starts.first, err);
    for (int64_t t = 0; t < c->target_count; t++)
        mark_usable(set, series->standard + c->targets[t] * series->raw.rows, starts, is_usable);
    for (int64_t row = starts.first; row < starts.end; row++) {
        if (is_usable[row - starts.first])
            set->windows[set->collection.count++] = (mt_window){series, row};
        else
            c->empty_windows++;
    }
    mt_heap_free(&work);
    return MT_OK;
}

static mt_status refuse_no_window(const collecting *c, mt_error *err)
{
    const mt_window_set *set = c->set;
    const mt_scaled_series *series = longest_series(set);
    const mt_row_span rows = wanted_rows(c, series);
    const int64_t needed = mt_max(0, set->time_len - rows.first) + set->future_len;
    const char *which = set->series_count > 1 ? ", the longest series," : "";
    if (c->empty_windows > 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: none of the %lld %s windows has a target column with a value in both its past and "
            "its future: check target_columns and split_sizes",
            origin_of(c, series), (long long)c->empty_windows, split_word(c));
    if (!c->sizes)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s%s has %lld rows, but a window needs %lld: time_len %lld and future_len %lld. Give a "
            "longer series, or train with lower values",
            origin_of(c, series), which, (long long)series->raw.rows, (long long)needed,
            (long long)set->time_len, (long long)set->future_len);
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s%s has %lld rows, and its %s split has %lld of them. A window needs %lld there: future_len "
        "%lld, after time_len %lld. Give a longer series, train with lower values, or change "
        "split_sizes",
        origin_of(c, series), which, (long long)series->raw.rows, split_word(c),
        (long long)(rows.end - rows.first), (long long)needed, (long long)set->future_len,
        (long long)set->time_len);
}

static void log_windows(const collecting *c)
{
    const mt_set_spec *spec = c->spec;
    const mt_window_set *set = c->set;
    const mt_row_span rows = wanted_rows(c, set->series);
    char first[MT_TIME_BYTES];
    char last[MT_TIME_BYTES];
    char span[3 * MT_TIME_BYTES];
    char split[32];
    snprintf(split, sizeof split, "the %s split's", split_word(c));
    if (set->series_count == 1)
        snprintf(span, sizeof span, "from %s to %s",
                 mt_series_time_text(&set->series->raw.clock, rows.first, first),
                 mt_series_time_text(&set->series->raw.clock, rows.end - 1, last));
    else
        snprintf(span, sizeof span, "of %lld series", (long long)set->series_count);
    mt_log(spec->logger, "%s: %lld window%s of time_len %lld and future_len %lld, in %s %lld row%s %s",
           spec->key, (long long)set->collection.count, plural(set->collection.count),
           (long long)set->time_len, (long long)set->future_len, c->sizes ? split : "all",
           (long long)c->split_rows, plural(c->split_rows), span);
    if (c->missing_values > 0)
        mt_log(spec->logger, "%s: masked as missing: %lld of those rows' %lld values", spec->key,
               (long long)c->missing_values, (long long)c->split_rows * set->columns.count);
    if (c->empty_windows > 0)
        mt_log(spec->logger, "%s: windows left out for lack of a known past or future: %lld", spec->key,
               (long long)c->empty_windows);
    if (c->short_series > 0)
        mt_log(spec->logger, "%s: %lld of the %lld series are too short to have a window there", spec->key,
               (long long)c->short_series, (long long)set->series_count);
    if (!c->sizes && c->config->split_sizes.count > 0 && spec->is_for_training)
        mt_log(spec->logger, "split_sizes has no effect on training, since valid_set_list names other data");
}

static mt_status list_split(collecting *c, mt_error *err)
{
    mt_window_set *set = c->set;
    int64_t most = 0;
    for (const mt_scaled_series *s = set->series; s < set->series + set->series_count; s++) {
        if (wanted_rows(c, s).end > s->raw.rows)
            return mt_fail(
                err, MT_BAD_INPUT,
                "%s has %lld rows, but by split_sizes the %s split ends at row %lld: give sizes that "
                "fit, or shares such as 0.7,0.1,0.2",
                origin_of(c, s), (long long)s->raw.rows, split_word(c), (long long)wanted_rows(c, s).end);
        most += starts_of(c, s).end - starts_of(c, s).first;
    }
    MT_NEW(c->spec->heap, set->windows, mt_max(most, 1), err);
    for (int64_t i = 0; i < set->series_count; i++)
        MT_TRY(add_windows(c, &set->series[i], err));
    set->has_missing = c->missing_values > 0;
    if (c->trained && c->sizes && c->sizes->count > 0 && c->sizes->of[1] == 0) {
        mt_log(c->spec->logger, "split_sizes leaves no rows for validation, so there is none");
        return MT_OK;
    }
    if (set->collection.count == 0)
        return refuse_no_window(c, err);
    log_windows(c);
    return MT_OK;
}

static void warn_of_unknown_past(const collecting *c, const mt_scaled_series *series, int64_t column)
{
    const float *end = series->standard + (column + 1) * series->raw.rows;
    for (const float *value = end - c->set->time_len; value < end; value++)
        if (!isnan(*value))
            return;
    mt_log(c->spec->logger,
           "warning: %s: \"%s\" has no value in the last %lld rows, so its forecast starts from its training "
           "mean",
           origin_of(c, series), c->set->columns.names[column], (long long)c->set->time_len);
}

/* A spreadsheet often has the times that are to be forecast filled in already. */
static void warn_of_blank_end(const collecting *c, const mt_scaled_series *series)
{
    const int64_t rows = series->raw.rows;
    int64_t end = 0; /* of the rows in which a target has a value */
    for (int64_t t = 0; t < c->target_count; t++) {
        int64_t row = rows;
        while (row > end && isnan(series->standard[c->targets[t] * rows + row - 1]))
            row--;
        end = row;
    }
    if (end < rows)
        mt_log(c->spec->logger,
               "warning: %s ends with %lld row%s without a value to forecast, and the forecast starts after "
               "that. To start it at the last value instead, remove such rows",
               origin_of(c, series), (long long)(rows - end), plural(rows - end));
}

static mt_status list_ends(const collecting *c, mt_error *err)
{
    mt_window_set *set = c->set;
    MT_NEW(c->spec->heap, set->windows, set->series_count, err);
    for (const mt_scaled_series *s = set->series; s < set->series + set->series_count; s++) {
        if (s->raw.rows < set->time_len)
            return mt_fail(
                err, MT_BAD_INPUT,
                "%s has %lld rows, but the model forecasts from the last %lld: give a longer series, "
                "or train with a lower time_len",
                origin_of(c, s), (long long)s->raw.rows, (long long)set->time_len);
        for (int64_t t = 0; t < c->target_count; t++)
            warn_of_unknown_past(c, s, c->targets[t]);
        warn_of_blank_end(c, s);
        set->windows[set->collection.count++] = (mt_window){s, s->raw.rows};
    }
    if (c->spec->most_samples == 0)
        mt_log(c->spec->logger, "%s: forecasting %lld step%s past the end of %lld series", c->spec->key,
               (long long)set->future_len, plural(set->future_len), (long long)set->series_count);
    return MT_OK;
}

static uint32_t checksum_of(const collecting *c)
{
    uint64_t sum = 0;
    for (const mt_scaled_series *s = c->set->series; s < c->set->series + c->set->series_count; s++) {
        const size_t bytes = (size_t)(s->raw.rows * s->raw.columns) * sizeof *s->raw.values;
        sum += mt_fingerprint_term(mt_fingerprint_term(mt_crc32(s->raw.values, bytes), starts_of(c, s).first),
                                   s->number);
    }
    return (uint32_t)sum;
}

static mt_status collect(const mt_set_spec *spec, const mt_collection **out, mt_error *err)
{
    collecting c = {spec, &((const mt_sequence_config *)spec->model)->forecast,
                    .trained = (const mt_window_set *)spec->training,
                    .takes_ends = spec->only_predicts && spec->split == MT_SPLIT_AUTO};
    MT_NEW(spec->heap, c.set, 1, err);
    c.set->collection.name = name_window;
    c.set->is_for_training = spec->is_for_training;
    MT_TRY(inherit(&c, err));
    const bool names_a_split = !spec->is_for_training && spec->split != MT_SPLIT_AUTO;
    if (spec->shares_series || spec->needs_named_split || (names_a_split && c.set->columns.was_split))
        c.sizes = &c.config->split_sizes;
    MT_TRY(load_series(&c, err));
    MT_NEW(spec->heap, c.targets, c.set->columns.count, err);
    MT_TRY(mt_find_targets(&c.set->columns, c.config, c.targets, &c.target_count, err));
    MT_TRY(c.takes_ends ? list_ends(&c, err) : list_split(&c, err));
    c.set->collection.host_bytes += c.set->collection.count * (int64_t)sizeof(mt_window);
    c.set->collection.checksum = checksum_of(&c);
    *out = &c.set->collection;
    return MT_OK;
}

static bool is_table(const char *path)
{
    return strcasecmp(mt_path_ending(path), ".csv") == 0 || strcasecmp(mt_path_ending(path), ".tsv") == 0;
}

const mt_data_format mt_series_format = {
    {".csv or .tsv", is_table}, collect,
    .has_splits = true,         .arrays = {.collect = collect, .reserved_bytes = mt_series_arrays_bytes},
    .splits_in_time = true,
};
