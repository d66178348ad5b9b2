/* tables.c - the fuzz targets for tables of tracks and of time series. */
#include "fuzz/common.h"
#include "fuzz/targets.h"

#include "data/array_set.h"
#include "data/open.h"
#include "format/series.h"
#include "scene_encoder/crowd.h"
#include "scene_encoder/windows.h"

#include <stdlib.h>

/* The tree's nearest neighbour must be as near as any in the crowd. */
static void check_nearest(const mt_track_point *ego)
{
    mt_neighbor nearest = {NULL, INFINITY};
    const mt_crowd *crowd = &ego->track->file->crowds[ego->tick];
    mt_find_nearest(ego, 1, &nearest);
    for (int64_t i = 0; i < crowd->count; i++) {
        const double *a = crowd->members[i]->at, *b = ego->at;
        double distance = hypot(hypot(a[0] - b[0], a[1] - b[1]), a[2] - b[2]);
        fuzz_require(crowd->members[i]->track == ego->track ||
                     distance * 1.001 + 1e-150 >= sqrt(nearest.distance));
    }
}

static bool open_tracks(const char *path, const mt_track_config *config, bool only_predicts)
{
    mt_set set;
    mt_error err;
    mt_normalizer normalizer = {false};
    mt_set_spec spec = {&mt_track_format, .model = config, "fuzz", .logger = &(mt_logger){NULL},
                        .only_predicts = only_predicts};
    bool ok = fuzz_accepted(mt_set_open(&set, path, &spec, &err), &err);
    fuzz_require(!ok || mt_windows_normalizer(&normalizer, config, &set, &set.heap, &err) == MT_OK);
    for (int64_t i = 0; ok && i < set.count; i++) {
        const mt_source source = mt_set_source(&set, i);
        const float offsets[2 * MT_POSE] = {1, 2};
        mt_prediction_buffer buffer = {.slots = (int32_t[1]){0}, .precise = (double[2 * 2]){0}};
        fuzz_require(*mt_set_name(&set, i, (char[MT_SAMPLE_NAME_BYTES]){0}));
        fuzz_require(only_predicts || mt_window_has_future(config, source));
        mt_window_forecast(config, source, &(mt_motion){{0}}, offsets, &buffer);
        check_nearest(((const mt_tracks *)source.collection)->windows[i]);
    }
    mt_set_free(&set);
    return ok;
}

/* The table's fields, row by row, become columns of text in memory. Its size chooses one column to be its
 * very bytes instead, as numbers of some type. */
static void fill_tracks(const uint8_t *bytes, size_t size, const mt_track_config *config)
{
    enum { COLUMNS = 4, MOST_ROWS = 256 };
    static const char *const names[COLUMNS] = {"time", "id", "x", "y"};
    static mt_set set;
    const char *cells[COLUMNS][MOST_ROWS];
    mt_arrays arrays = {0};
    mt_error err;
    const mt_set_spec spec = {&mt_track_format, .model = config, "fuzz", .only_predicts = true};
    char *text = strndup((const char *)bytes, size);
    int64_t fields = 0;
    fuzz_require(text && (set.kind || mt_reserve_array_set(&set, &spec, 1, &err) == MT_OK));
    for (char *rest = text; rest && fields < (int64_t)COLUMNS * MOST_ROWS; fields++)
        cells[fields % COLUMNS][fields / COLUMNS] = strsep(&rest, "; \t\n");
    for (size_t c = 0; c < COLUMNS; c++) {
        const int64_t rows = mt_min(fields / COLUMNS, (int64_t)size / 8);
        const bool is_text = size % 7 != c;
        const mt_value_type type = is_text ? MT_TYPE_TEXT : (mt_value_type)(1 + size % MT_TYPE_BOOL);
        fuzz_require(mt_arrays_set(&arrays, names[c], type, 1, &rows,
                                   is_text ? (const void *)cells[c] : bytes, &err) == MT_OK);
    }
    fuzz_accepted(mt_fill_array_set(&set, &spec, &arrays, &err), &err);
    free(text);
    for (int64_t i = 0; i < set.count; i++)
        fuzz_require(*mt_set_name(&set, i, (char[MT_SAMPLE_NAME_BYTES]){0}));
}

/* The table is read with the default settings. It is then read for prediction, with settings that its size
 * chooses, and with its first line as track_columns if that starts with '#'. Last it is read from memory. */
bool mt_fuzz_tracks(const uint8_t *bytes, size_t size)
{
    static const char *const modes[] = {"auto", "latest", "all"};
    mt_track_config config = {{.agent_num = 2,
                               .static_objects_num = 1,
                               .lane_num = 1,
                               .route_num = 1,
                               .polygon_num = 1,
                               .line_string_num = 1,
                               .time_len = 3,
                               .future_len = 2,
                               .history_steps = 3,
                               .use_ego_history = true}};
    const char *path = fuzz_as_file(bytes, size);
    bool ok = open_tracks(path, &config, false);
    char columns[64] = "";
    for (size_t i = 1; i < size && i < sizeof columns && *bytes == '#' && bytes[i] != '\n'; i++)
        columns[i - 1] = (char)bytes[i];
    config.track_columns = *columns ? columns : NULL;
    config.track_predict = modes[size % 3];
    config.track_frame_step = size % 5 == 0 ? 20 : 0;
    config.track_max_gap = size % 5 == 1 ? 25 : 0;
    /* Its first line has then been used, and must not serve as a header too. */
    size_t used = *columns ? 1 + strlen(columns) : 0;
    open_tracks(fuzz_as_file(bytes + used, size - used), &config, true);
    fill_tracks(bytes, size, &config);
    return ok;
}

static bool load_series(const char *path, mt_series_options options, size_t size)
{
    mt_heap heap = {0};
    mt_series s;
    mt_error err;
    char time[MT_TIME_BYTES];
    const bool ok =
        fuzz_accepted(mt_series_load(&heap, path, &options, NULL, 0, &(mt_logger){0}, &s, &err), &err);
    if (ok) {
        int64_t missing = 0;
        fuzz_require(s.rows >= 1 && s.columns >= 1 && s.rows * s.columns <= 110 * (int64_t)size);
        for (int64_t i = 0; i < s.rows * s.columns; i++) {
            fuzz_require(!isinf((float)s.values[i]));
            missing += isnan(s.values[i]) != 0;
        }
        fuzz_require(missing == s.missing_cells + s.gap_rows * s.columns);
        for (int64_t row = 0; row < 10000000; row = 3 * row + 1)
            fuzz_require(*mt_series_time_text(&s.clock, row, time));
    }
    mt_heap_free(&heap);
    return ok;
}

bool mt_fuzz_series(const uint8_t *bytes, size_t size)
{
    static const mt_series_options others[] = {{.time_column = "none", .decimal_mark = "comma"},
                                               {.time_step = "row", .date_order = "dmy"},
                                               {.time_step = "2h", .repeated_times = "mean"},
                                               {.time_step = "1q", .repeated_times = "last"},
                                               {.time_step = "1b", .repeated_times = "first"},
                                               {.time_step = "0.5", .missing_values = "-999,x"},
                                               {.time_column = "date,time", .ignore_columns = "site"}};
    const char *path = fuzz_as_file(bytes, size);
    load_series(path, others[size % MT_COUNT(others)], size);
    return load_series(path, (mt_series_options){0}, size);
}
