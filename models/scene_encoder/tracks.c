#include "scene_encoder/tracks.h"

#include "base/numeric.h"
#include "format/csv.h"
#include "format/describe.h"
#include "format/file.h"

#include <fnmatch.h>
#include <libdeflate.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FRAME, ID, X, Y, COLUMNS };

/* clang-format off */
static const mt_column columns[COLUMNS] = {
    [FRAME] = {"frame", "frame frameid framenumber frameno framenum framenr frameindex frameidx frames timestep step time timestamp t times timestampms "},
    [ID] = {"id", "trackid agentid pedestrianid pedid personid objectid vehicleid id track agent pedestrian ped person object vehicle particle ", .may_be_text = true},
    [X] = {"x", "x posx xpos positionx xposition xm xcenter centerx xcoord xcoordinate localx worldx ", .may_be_missing = true},
    [Y] = {"y", "y posy ypos positiony yposition ym ycenter centery ycoord ycoordinate localy worldy ", .may_be_missing = true},
};
/* clang-format on */

/* How far a frame may lie from a whole step, as a share of a step. Times at 30 frames a second may be written
 * 0.03, 0.07, 0.10. */
static const double frame_slack = 0.22;
static const double farthest = 1e12;

typedef struct track_file {
    const char *path;
    mt_track_point *points; /* by id, then frame */
    int64_t count, without_position;
    double step, slack;
} track_file;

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

static int compare(double a, double b)
{
    return (a > b) - (a < b);
}

static int by_number(const void *a, const void *b)
{
    return compare(*(const double *)a, *(const double *)b);
}

static int compare_ids(const mt_track_point *a, const mt_track_point *b)
{
    if (a->id_text && b->id_text)
        return strcmp(a->id_text, b->id_text);
    if (a->id_text || b->id_text)
        return a->id_text ? 1 : -1;
    return compare(a->id, b->id);
}

static int by_id_and_frame(const void *first, const void *second)
{
    const mt_track_point *a = first;
    const mt_track_point *b = second;
    int order = compare_ids(a, b);
    order = order ? order : compare(a->frame, b->frame);
    return order ? order : compare((double)a->line, (double)b->line);
}

static int by_frame(const void *first, const void *second)
{
    const mt_track_point *a = *(const mt_track_point *const *)first;
    const mt_track_point *b = *(const mt_track_point *const *)second;
    return a->frame != b->frame ? compare(a->frame, b->frame) : compare_ids(a, b);
}

static const char *id_of(const mt_track_point *point, char room[MT_QUOTE_BYTES])
{
    if (point->id_text)
        return mt_quote(room, point->id_text, strlen(point->id_text));
    snprintf(room, MT_QUOTE_BYTES, "%.17g", point->id);
    return room;
}

static mt_status take_rows(track_file *file, const mt_csv *csv, mt_heap *heap, mt_error *err)
{
    size_t text_bytes = 0;
    for (int64_t row = 0; row < csv->rows; row++)
        text_bytes += csv->cells[row * COLUMNS + ID].text.size + 1;
    char *text = NULL;
    MT_NEW(heap, text, text_bytes, err);
    MT_NEW(heap, file->points, csv->rows, err);
    for (int64_t row = 0; row < csv->rows; row++) {
        const mt_cell *cell = csv->cells + row * COLUMNS;
        mt_span name = cell[ID].text;
        if (isnan(cell[X].number) || isnan(cell[Y].number)) {
            file->without_position++;
            continue;
        }
        if (fmax(fabs(cell[X].number), fabs(cell[Y].number)) > farthest)
            return mt_fail(err, MT_BAD_INPUT, "%s: line %lld: x, y is %g, %g; expected both within %g of 0",
                           file->path, (long long)csv->lines[row], cell[X].number, cell[Y].number, farthest);
        file->points[file->count++] = (mt_track_point){cell[FRAME].number,
                                                       cell[X].number,
                                                       cell[Y].number,
                                                       cell[ID].number,
                                                       name.size ? memcpy(text, name.start, name.size) : NULL,
                                                       file->path,
                                                       csv->lines[row]};
        text += name.size + 1;
    }
    if (file->count == 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: x or y is missing in all its %lld rows, from line %lld on",
                       file->path, (long long)csv->rows, (long long)csv->lines[0]);
    qsort(file->points, (size_t)file->count, sizeof *file->points, by_id_and_frame);
    return MT_OK;
}

static mt_status drop_repeats(track_file *file, mt_error *err)
{
    int64_t kept = 0;
    for (const mt_track_point *p = file->points; p < file->points + file->count; p++) {
        const mt_track_point *last = &file->points[mt_max(kept - 1, 0)];
        char room[MT_QUOTE_BYTES];
        if (kept == 0 || compare_ids(last, p) != 0 || last->frame != p->frame)
            file->points[kept++] = *p;
        else if (last->x != p->x || last->y != p->y)
            return mt_fail(
                err, MT_BAD_INPUT,
                "%s: lines %lld and %lld put id %s at two places in frame %.15g: remove one, keep each "
                "recording in a file of its own, or add a header if the columns are not frame, id, x, y",
                file->path, (long long)last->line, (long long)p->line, id_of(p, room), p->frame);
    }
    file->count = kept;
    return MT_OK;
}

/* Sets the file's step: `given`, or else the most common difference between an agent's frames. A tie goes to
 * the smallest. */
static mt_status find_step(track_file *file, double given, mt_heap *scratch, mt_error *err)
{
    double *gaps = NULL;
    int64_t count = 0;
    MT_NEW(scratch, gaps, file->count, err);
    for (int64_t i = 1; i < file->count; i++)
        if (compare_ids(&file->points[i - 1], &file->points[i]) == 0)
            gaps[count++] = file->points[i].frame - file->points[i - 1].frame;
    qsort(gaps, (size_t)count, sizeof *gaps, by_number);
    double usual = 1;
    for (int64_t first = 0, end = 0, most = 0; first < count; first = end) {
        double sum = 0;
        while (end < count && gaps[end] <= gaps[first] * (1 + 2 * frame_slack))
            sum += gaps[end++];
        usual = end - first > most ? sum / (double)(end - first) : usual;
        most = mt_max(most, end - first);
    }
    file->step = given > 0 ? given : usual;
    file->slack = frame_slack * fmin(usual, file->step);
    return MT_OK;
}

static void link_steps(track_file *file)
{
    mt_track_point *end = file->points + file->count;
    for (mt_track_point *p = file->points, *next = p; p < end; p++) {
        double wanted = p->frame + file->step;
        while (next < end && (next <= p || (compare_ids(next, p) == 0 && next->frame < wanted - file->slack)))
            next++;
        if (next < end && compare_ids(next, p) == 0 && next->frame <= wanted + file->slack && !next->before) {
            p->after = next;
            next->before = p;
            next->steps_behind = p->steps_behind + 1;
        }
    }
    for (int64_t i = file->count - 1; i >= 0; i--)
        file->points[i].steps_ahead = file->points[i].after ? file->points[i].after->steps_ahead + 1 : 0;
}

static mt_status gather_crowds(track_file *file, mt_heap *heap, mt_error *err)
{
    const mt_track_point **order = NULL;
    MT_NEW(heap, order, file->count, err);
    for (int64_t i = 0; i < file->count; i++)
        order[i] = &file->points[i];
    qsort(order, (size_t)file->count, sizeof(void *), by_frame);
    for (int64_t first = 0, end = 0; first < file->count; first = end) {
        while (end < file->count && order[end]->frame <= order[first]->frame + file->slack)
            end++;
        for (int64_t i = first; i < end; i++) {
            mt_track_point *point = file->points + (order[i] - file->points);
            point->crowd = order + first;
            point->crowd_size = end - first;
        }
    }
    return MT_OK;
}

static mt_status read_file(track_file *file, const mt_set_spec *spec, mt_heap *scratch, mt_error *err)
{
    const mt_track_config *c = spec->model;
    mt_csv csv;
    MT_TRY(mt_csv_load(scratch, file->path, columns, COLUMNS, &csv, err));
    if (csv.doubtful_title > 0)
        mt_log(spec->logger,
               "%s: line %lld names no column, so it is taken as a title, and rows as frame, id, x, y",
               file->path, (long long)csv.doubtful_title);
    if (csv.commented_rows > 0)
        mt_log(spec->logger, "%s: %lld rows start with #, and are left out as comments", file->path,
               (long long)csv.commented_rows);
    MT_TRY(take_rows(file, &csv, spec->heap, err));
    MT_TRY(drop_repeats(file, err));
    MT_TRY(find_step(file, c->track_frame_step, scratch, err));
    link_steps(file);
    return gather_crowds(file, spec->heap, err);
}

/* Adds the file's windows and its checksum. Returns the most consecutive steps that any agent has. */
static int64_t add_windows(mt_tracks *tracks, const track_file *file, const mt_scene_config *c)
{
    mt_collection *all = &tracks->collection;
    int64_t longest = 0;
    for (const mt_track_point *p = file->points; p < file->points + file->count; p++) {
        const double facts[] = {p->frame, p->x + 0.0, p->y + 0.0, (double)p->steps_behind};
        all->checksum = libdeflate_crc32(all->checksum, facts, sizeof facts);
        longest = mt_max(longest, p->steps_behind + 1);
        if (p->steps_behind >= c->time_len - 1 && p->steps_ahead >= c->future_len)
            tracks->windows[all->count++] = p;
    }
    all->host_bytes += file->count * (int64_t)(sizeof *file->points + 2 * sizeof(void *));
    return longest;
}

static void name_window(const mt_collection *collection, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    char id[MT_QUOTE_BYTES];
    const mt_track_point *now = ((const mt_tracks *)collection)->windows[index];
    snprintf(room, MT_SAMPLE_NAME_BYTES, "%s: id %s, frame %.15g", mt_path_for_name(now->path),
             id_of(now, id), now->frame);
}

static mt_status find_windows(mt_tracks *tracks, const track_file *files, const mt_set_spec *spec,
                              mt_error *err)
{
    const mt_scene_config *c = spec->model;
    const track_file *best = files;
    int64_t longest = 0;
    for (const track_file *file = files; file < files + spec->files->count; file++) {
        int64_t before = tracks->collection.count;
        int64_t steps = add_windows(tracks, file, c);
        best = steps > longest ? file : best;
        longest = mt_max(longest, steps);
        if (file - files < MT_FILES_INTRODUCED || tracks->collection.count == before)
            mt_log(spec->logger, "%s: %s: %lld windows in %lld rows, %.6g frames a step", spec->key,
                   file->path, (long long)(tracks->collection.count - before), (long long)file->count,
                   file->step);
        if (file->without_position > 0)
            mt_log(spec->logger, "%s: %lld rows lack x or y, and count as gaps", file->path,
                   (long long)file->without_position);
    }
    if (tracks->collection.count > 0)
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s: its longest track has %lld consecutive steps of %.6g frames, and a window needs time_len + "
        "future_len = %lld + %lld: lower those, set track_frame_step, or add a header if the columns "
        "are not frame, id, x, y",
        best->path, (long long)longest, best->step, (long long)c->time_len, (long long)c->future_len);
}

static mt_status open_tracks(const mt_set_spec *spec, const mt_collection **out, mt_error *err)
{
    mt_tracks *tracks;
    track_file *files;
    int64_t points = 0;
    MT_NEW(spec->heap, tracks, 1, err);
    MT_NEW(spec->heap, files, spec->files->count, err);
    for (int64_t i = 0; i < spec->files->count; i++) {
        mt_heap scratch = {0};
        files[i].path = mt_file_list_path(spec->files, i);
        mt_status status = read_file(&files[i], spec, &scratch, err);
        mt_heap_free(&scratch);
        MT_TRY(status);
        points += files[i].count;
    }
    MT_NEW(spec->heap, tracks->windows, points, err);
    tracks->collection.name = name_window;
    *out = &tracks->collection;
    return find_windows(tracks, files, spec, err);
}

const mt_data_format mt_track_format = {{".txt, .csv or .tsv", is_table}, open_tracks};
