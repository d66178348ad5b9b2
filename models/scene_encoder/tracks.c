#include "scene_encoder/tracks.h"

#include "base/numeric.h"
#include "scene_encoder/clock.h"
#include "scene_encoder/column_order.h"
#include "scene_encoder/table.h"
#include "scene_encoder/tally.h"

#include <fnmatch.h>
#include <libdeflate.h>
#include <stdio.h>

/* What a file's blocks of memory take beyond their contents. */
enum { FILE_OVERHEAD_BYTES = 4096 };
/* For a table in a reserved heap. A row usually takes under half of this, and only used pages take memory. */
enum { RESERVED_ROW_BYTES = 512 };

/* A set while its windows are being found. */
typedef struct finder {
    const mt_set_spec *spec;
    const mt_scene_config *scene;
    mt_tracks *tracks;
    mt_tally tally;
    int64_t forecasts;
    int64_t open_ends;             /* tracks that could be forecast from their last point, but are not */
    const mt_track_point *longest; /* the end of the longest run of steps */
} finder;

static bool is_table(const char *path)
{
    const char *name = mt_path_name(path);
    static const char *const notes[] = {"readme*", "licen[cs]e*", "copying*"};
    static const char *const tables[] = {"*.txt", "*.csv", "*.tsv"};
    bool is_wanted = false;
    for (int i = 0; i < MT_COUNT(tables); i++)
        is_wanted |= fnmatch(tables[i], name, FNM_CASEFOLD) == 0;
    for (int i = 0; i < MT_COUNT(notes); i++)
        is_wanted &= fnmatch(notes[i], name, FNM_CASEFOLD) != 0;
    return is_wanted;
}

static void name_window(const mt_collection *collection, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    char name[MT_TRACK_NAME_BYTES], frame[MT_TIME_BYTES];
    const mt_track_point *now = ((const mt_tracks *)collection)->windows[index];
    const mt_track_file *file = now->track->file;
    snprintf(room, MT_SAMPLE_NAME_BYTES, "%s: %s, frame %.36s", mt_path_for_name(file->path),
             mt_track_name(now->track, name), mt_format_time(frame, now->frame, file->time));
}

static bool has_past(const mt_scene_config *c, const mt_track_point *p)
{
    return p->steps_behind >= c->time_len - 1;
}

static bool is_whole_window(const mt_scene_config *c, const mt_track_point *p)
{
    return has_past(c, p) && p->steps_ahead >= c->future_len;
}

/* The steps that directly follow the track's last point as rows without a position. */
static double unknown_steps(const mt_track *track)
{
    const double gap = track->unknown_frame - track->points[track->count - 1].frame;
    const bool follows = track->unknown_rows > 0 && gap < (2 - MT_FRAME_SLACK) * track->step;
    return follows ? (double)track->unknown_rows * track->row_steps : 0;
}

/* Adds the track's windows. `wants_all` asks for those whose future has rows, and `wants_end` for one at the
 * last point even if no row follows it. */
static void add_windows(finder *f, const mt_track *track, bool wants_all, bool wants_end)
{
    const mt_scene_config *c = f->scene;
    mt_collection *all = &f->tracks->collection;
    mt_track_point *last = &track->points[track->count - 1];
    const double unknown = f->spec->only_predicts ? unknown_steps(track) : 0;
    /* The earliest present whose future is made up of the track's last steps and its unknown ones. */
    const mt_track_point *forecast = last;
    while (wants_all && forecast->before && (double)forecast->steps_ahead + 1 < (double)c->future_len)
        forecast = forecast->before;
    for (mt_track_point *p = track->points; p <= last; p++) {
        const double facts[] = {p->frame, p->at[0] + 0.0, p->at[1] + 0.0, (double)p->steps_behind};
        all->checksum = libdeflate_crc32(all->checksum, facts, sizeof facts);
        f->longest = !f->longest || p->steps_behind > f->longest->steps_behind ? p : f->longest;
        p->is_in_window = wants_all && p->steps_behind + 1 + p->steps_ahead >= c->time_len + c->future_len;
        bool is_forecast = p == forecast && has_past(c, p) &&
                           (p == last ? wants_end || unknown > 0
                                      : (double)p->steps_ahead + unknown >= (double)c->future_len);
        forecast = p == forecast ? p->after : forecast;
        if (is_forecast || (wants_all && is_whole_window(c, p)))
            f->tracks->windows[all->count++] = p;
        mt_track_point *seen = p;
        for (int64_t back = 0; is_forecast && back < c->time_len; back++, seen = seen->before)
            seen->is_in_window = true;
        f->forecasts += is_forecast;
        f->open_ends += p == last && has_past(c, p) && !is_forecast;
    }
}

static bool has_whole_window(const mt_scene_config *c, const mt_track_file *file)
{
    for (int64_t i = 0; i < file->count; i++)
        if (is_whole_window(c, &file->points[i]))
            return true;
    return false;
}

static void add_file(finder *f, const mt_track_file *file, bool is_introduced)
{
    const mt_set_spec *spec = f->spec;
    const char *mode = spec->only_predicts ? ((const mt_track_config *)spec->model)->track_predict : "auto";
    const bool wants_all = strcmp(mode, "latest") != 0;
    const bool wants_ends =
        spec->only_predicts && (strcmp(mode, "auto") != 0 || !has_whole_window(f->scene, file));
    const int64_t before = f->tracks->collection.count;
    mt_tally_file(&f->tally, file);
    for (const mt_track *track = file->tracks; track < file->tracks + file->track_count; track++) {
        add_windows(f, track, wants_all, wants_ends);
        mt_tally_track(&f->tally, track, f->scene, wants_all);
    }
    f->tracks->has_recordings |= file->recordings > 1;
    const int64_t windows = f->tracks->collection.count - before;
    char recordings[MT_QUOTE_BYTES] = "";
    if (file->recordings > 1)
        snprintf(recordings, sizeof recordings, " in the first of %lld recordings",
                 (long long)file->recordings);
    if (is_introduced || windows == 0)
        mt_log(spec->logger, "%s: %s: %lld windows in %lld rows, %.6g %s a step%s%s", spec->key, file->path,
               (long long)windows, (long long)file->count, file->tracks->step,
               file->time ? "seconds" : "frames", recordings,
               file->in_degrees ? "; degrees are measured in metres" : "");
    if (file->without_position > 0)
        mt_log(spec->logger, "%s: %lld rows lack x or y, and count as gaps", file->path,
               (long long)file->without_position);
}

static mt_status refuse_for_no_window(const finder *f, mt_error *err)
{
    if (!f->longest)
        return mt_fail(err, MT_BAD_INPUT, "has no row with a position");
    const mt_track *track = f->longest->track;
    char needs[MT_QUOTE_BYTES];
    if (f->spec->only_predicts)
        snprintf(needs, sizeof needs, "a forecast needs time_len = %lld at a track's end: give longer tracks",
                 (long long)f->scene->time_len);
    else
        snprintf(needs, sizeof needs, "a window needs time_len + future_len = %lld + %lld: lower those",
                 (long long)f->scene->time_len, (long long)f->scene->future_len);
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s: its longest track has %lld consecutive steps of %.6g frames, and %s, or set track_frame_step or "
        "track_max_gap%s%s%s",
        track->file->path, (long long)f->longest->steps_behind + 1, track->step, needs,
        track->file->order_is_assumed ? ". Without a header, the columns are read as frame, id, x, y: set "
                                        "track_columns if they are not, as "
                                        "in id,frame,x,y"
                                      : "",
        track->file->recordings > 1 ? ". Its column of recordings cuts the tracks: rename it if it is none"
                                    : "",
        f->open_ends > 0 && !f->spec->is_for_training ? ". `trainer predict` forecasts without a future"
                                                      : "");
}

static mt_status find_windows(mt_tracks *tracks, const mt_track_file *files, int64_t count,
                              const mt_set_spec *spec, mt_error *err)
{
    const mt_track_config *config = spec->model;
    finder f = {spec, &config->scene, tracks};
    int64_t uneven_steps = 0;
    for (int64_t i = 0; i < count; i++) {
        add_file(&f, &files[i], i < MT_FILES_INTRODUCED);
        uneven_steps += files[i].uneven_steps;
    }
    if (uneven_steps > 0)
        mt_log(spec->logger, "%s: %lld uneven steps count as one step each%s", spec->key,
               (long long)uneven_steps,
               config->track_max_gap > 0 ? "" : "; track_frame_step would make them gaps");
    mt_tally_log(&f.tally, spec);
    if (f.forecasts > 0)
        mt_log(spec->logger,
               "%s: %lld of the %lld windows are forecasts of an unknown future: their known_steps is below "
               "%lld",
               spec->key, (long long)f.forecasts, (long long)tracks->collection.count,
               (long long)f.scene->future_len);
    if (spec->only_predicts && f.open_ends > 0)
        mt_log(spec->logger,
               "%s: to forecast beyond the last rows of %lld tracks, set track_predict to latest or all",
               spec->key, (long long)f.open_ends);
    return tracks->collection.count > 0 ? MT_OK : refuse_for_no_window(&f, err);
}

/* Reads the set's files into `files`, and counts them. A folder may also hold other tables and texts. */
static mt_status read_files(const mt_set_spec *spec, mt_track_file *files, int64_t *count, mt_collection *all,
                            mt_error *err)
{
    int64_t kept_bytes = 0;
    for (int64_t i = 0; i < spec->files->count; i++) {
        mt_track_file *file = &files[*count];
        const char *lacking = NULL;
        *file = (mt_track_file){mt_file_list_path(spec->files, i), .bytes = FILE_OVERHEAD_BYTES};
        if (mt_read_track_table(file, NULL, spec, &lacking, err) == MT_OK) {
            if (file->order_is_assumed)
                MT_TRY(mt_check_column_order(file, spec->logger, err));
            MT_TRY(mt_link_tracks(file, spec->model, spec->heap, err));
            ++*count;
        } else if (lacking && spec->files->folder_length > 0 && (*count > 0 || i + 1 < spec->files->count)) {
            mt_log(spec->logger, "%s: %s: has no %s, so it is left out", spec->key, file->path, lacking);
        } else {
            return err->status;
        }
        all->host_bytes = mt_max(all->host_bytes, kept_bytes + file->peak_bytes);
        kept_bytes += file->bytes;
    }
    return MT_OK;
}

/* Reads a program's table, or all those of its source, into `files`, and counts them. */
static mt_status read_arrays(const mt_set_spec *spec, mt_track_file *files, int64_t *count,
                             mt_collection *all, mt_error *err)
{
    const mt_memory_set *given = spec->in_memory;
    mt_arrays *room;
    int64_t kept_bytes = 0;
    MT_NEW(spec->heap, room, given->source ? 1 : 0, err);
    if (((const mt_track_config *)spec->model)->track_columns)
        mt_log(spec->logger, "%s: arrays go by their names, and not by track_columns", spec->key);
    for (; *count < mt_max(given->count, 1); ++*count) {
        mt_track_file *file = &files[*count];
        const mt_arrays *arrays = NULL;
        const char *lacking = NULL;
        *file = (mt_track_file){"table", .bytes = FILE_OVERHEAD_BYTES};
        if (given->source)
            file->path = mt_heap_format(spec->heap, err, "table %lld", (long long)*count);
        if (!file->path)
            return MT_NO_MEMORY;
        if (mt_memory_sample(given, *count, room, &arrays, err) != MT_OK)
            return mt_error_prefix(err, "%s", file->path);
        MT_TRY(mt_read_track_table(file, arrays, spec, &lacking, err));
        MT_TRY(mt_link_tracks(file, spec->model, spec->heap, err));
        all->host_bytes = mt_max(all->host_bytes, kept_bytes + file->peak_bytes);
        kept_bytes += file->bytes;
    }
    return MT_OK;
}

static mt_status open_tracks(const mt_set_spec *spec, const mt_collection **out, mt_error *err)
{
    mt_tracks *tracks;
    mt_track_file *files;
    int64_t count = 0, points = 0;
    MT_NEW(spec->heap, tracks, 1, err);
    MT_NEW(spec->heap, files, spec->in_memory ? mt_max(spec->in_memory->count, 1) : spec->files->count, err);
    MT_TRY((spec->in_memory ? read_arrays : read_files)(spec, files, &count, &tracks->collection, err));
    for (int64_t i = 0; i < count; i++)
        points += files[i].count;
    MT_NEW(spec->heap, tracks->windows, points, err);
    tracks->collection.host_bytes += points * (int64_t)sizeof(void *);
    tracks->collection.name = name_window;
    *out = &tracks->collection;
    return find_windows(tracks, files, count, spec, err);
}

static int64_t reserved_bytes(const void *model, int64_t most_samples)
{
    return mt_most_table_rows(model, most_samples) * RESERVED_ROW_BYTES;
}

const mt_data_format mt_track_format = {
    {".txt, .csv or .tsv", is_table}, open_tracks, .arrays = {.collect = open_tracks, reserved_bytes}};
