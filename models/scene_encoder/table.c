#include "scene_encoder/table.h"

#include "base/sort.h"
#include "format/array_table.h"
#include "scene_encoder/globe.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

enum { FRAME, ID, X, Y, REQUIRED, LONGITUDE = REQUIRED, LATITUDE, RECORDING, DATE, COLUMNS };

/* clang-format off */
static const mt_column columns[COLUMNS] = {
    [FRAME] = {"frame", "frame frameid framenumber frameno framenum framenr frameindex frameidx frames timestep step time timestamp t times timestampms "
                        "datetime basedatetime timeutc utctime timestamputc datetimeutc utc timestamps timestampus timestampns date ", .may_be_time = true},
    [ID] = {"id", "trackid agentid pedestrianid pedid personid objectid vehicleid id track agent pedestrian ped person object vehicle particle "
                  "trajectoryid trajid tripid deviceid userid animalid individuallocalidentifier mmsi icao24 ", .may_be_text = true},
    [X] = {"x", "x posx xpos positionx xposition xm xcenter centerx xcoord xcoordinate localx worldx ", .may_be_missing = true, .is_telling = true, .substitute = LONGITUDE},
    [Y] = {"y", "y posy ypos positiony yposition ym ycenter centery ycoord ycoordinate localy worldy ", .may_be_missing = true, .is_telling = true, .substitute = LATITUDE},
    [LONGITUDE] = {"longitude", "longitude lon lng long longitudedeg londeg locationlong ", .may_be_missing = true, .is_telling = true},
    [LATITUDE] = {"latitude", "latitude lat latitudedeg latdeg locationlat ", .may_be_missing = true, .is_telling = true},
    [RECORDING] = {"recording", "recording recordingid caseid case scenarioid scenario episodeid episode trialid trial clipid clip videoid video "
                                "sequenceid sequence sceneid scene sessionid session runid run ", .may_be_text = true, .may_be_missing = true},
    [DATE] = {"date", "date day ", .may_be_text = true, .may_be_time = true, .may_be_missing = true},
};
/* clang-format on */

enum { SPARE_ROWS = 1 << 18 };

static const double farthest = 1e12;
static const double hour = 3600;

typedef enum unit { UNSTATED, LENGTH, DEGREES, NO_POSITION } unit;

typedef struct table {
    mt_track_file *file;
    const mt_arrays *arrays; /* its columns, if it is in memory; else NULL */
    const char *line;        /* what messages call a row */
    mt_csv csv;
    double *frames;
    const double *x, *y; /* or the longitudes and latitudes */
    int64_t *order;      /* the rows by recording, id, frame and line */
    char *labels;        /* where the next track's texts go */
} table;

static const char *spell(mt_label label, char room[MT_QUOTE_BYTES])
{
    if (label.text)
        return mt_quote(room, label.text, strlen(label.text));
    snprintf(room, MT_QUOTE_BYTES, "%.17g", label.number);
    return room;
}

const char *mt_track_name(const mt_track *track, char room[MT_TRACK_NAME_BYTES])
{
    char recording[MT_QUOTE_BYTES], id[MT_QUOTE_BYTES];
    if (track->file->recordings > 1)
        snprintf(room, MT_TRACK_NAME_BYTES, "recording %.60s, id %s", spell(track->recording, recording),
                 spell(track->id, id));
    else
        snprintf(room, MT_TRACK_NAME_BYTES, "id %s", spell(track->id, id));
    return room;
}

static mt_label label_at(const table *t, int column, int64_t row)
{
    const mt_cells *cells = &t->csv.of[column];
    return cells->numbers ? (mt_label){cells->numbers[row], cells->texts[row]} : (mt_label){NAN, ""};
}

/* Numbers come before texts. */
static int compare_labels(const table *t, int column, int64_t first, int64_t second)
{
    if (!t->csv.of[column].numbers)
        return 0;
    mt_label a = label_at(t, column, first), b = label_at(t, column, second);
    if (a.text && b.text)
        return strcmp(a.text, b.text);
    if (a.text || b.text)
        return a.text ? 1 : -1;
    return mt_compare(a.number, b.number);
}

static int compare_agents(const table *t, int64_t a, int64_t b)
{
    int order = compare_labels(t, RECORDING, a, b);
    return order ? order : compare_labels(t, ID, a, b);
}

static int by_agent_and_frame(const void *first, const void *second, void *owner)
{
    const table *t = owner;
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    int order = compare_agents(t, a, b);
    order = order ? order : mt_compare(t->frames[a], t->frames[b]);
    return order ? order : (a > b) - (a < b);
}

static bool has_position(const table *t, int64_t row)
{
    return !isnan(t->x[row]) && !isnan(t->y[row]);
}

/* A time of day beside a column of dates is on that date. */
static mt_status add_dates(table *t, mt_error *err)
{
    const mt_cells *dates = &t->csv.of[DATE];
    if (t->file->time != MT_TIME_OF_DAY || !dates->numbers || dates->time == MT_TIME_OF_DAY)
        return MT_OK;
    for (int64_t row = 0; row < t->csv.rows; row++) {
        if (dates->time != MT_LOCAL_TIME || dates->texts[row] || fmod(dates->numbers[row], 24 * 3600) != 0)
            return mt_fail(err, MT_BAD_INPUT,
                           "%s: %s %lld: the time needs a date that starts with its year, as in 2031-03-04",
                           t->file->path, t->line, (long long)t->csv.lines[row]);
        t->frames[row] += dates->numbers[row];
    }
    t->file->time = MT_LOCAL_TIME;
    return MT_OK;
}

/* What the brackets in a heading say. Words that are no known unit, such as WGS84, say nothing. */
static unit unit_of(const char *heading)
{
    char word[MT_HEADING_BYTES + 2] = " ";
    size_t size = 1;
    for (const char *at = strpbrk(heading, "(["); at && *at && *at != ')' && *at != ']'; at++)
        if (!strchr("([ ", *at))
            word[size++] = (char)tolower((unsigned char)*at);
    word[size] = ' ';
    if (strstr(" rad radian radians semicircles g kph mph ms-1 ms-2 ms^-1 ms^-2 ", word) ||
        ((strstr(word, "/s") || strstr(word, "/h")) && !strstr(word, "n/s")))
        return NO_POSITION;
    if (strstr(word, "deg") || strstr(word, "\xc2\xb0"))
        return DEGREES;
    return strstr(" m km cm mm ft feet yd px pixel pixels meter meters metre metres ", word) ? LENGTH
                                                                                             : UNSTATED;
}

/* Takes the columns of positions. "lon [m]" and "lat [m]" are a plane's axes, and not degrees. */
static mt_status choose_positions(table *t, mt_error *err)
{
    char quotes[2][MT_QUOTE_BYTES];
    const bool has_x = t->csv.of[X].numbers != NULL;
    const mt_cells *x = &t->csv.of[has_x ? X : LONGITUDE], *y = &t->csv.of[has_x ? Y : LATITUDE];
    const unit of_x = unit_of(x->heading), of_y = unit_of(y->heading);
    t->x = x->numbers;
    t->y = y->numbers;
    t->file->in_degrees = !has_x && of_x != LENGTH && of_y != LENGTH;
    if (of_x != NO_POSITION && of_y != NO_POSITION &&
        (t->file->in_degrees || (of_x != DEGREES && of_y != DEGREES)))
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT, "%s: the units of \"%s\" and \"%s\" do not suit %s: %s", t->file->path,
        mt_quote(quotes[0], x->heading, strlen(x->heading)),
        mt_quote(quotes[1], y->heading, strlen(y->heading)),
        has_x ? "x and y on a plane" : "longitude and latitude",
        t->arrays
            ? "name the arrays x and y for positions on a plane, or lon and lat for degrees on the Earth"
            : "name all its columns from left to right in track_columns, with x,y for positions on a plane, "
              "lon,lat for degrees on the Earth, and - for a column to pass over");
}

static mt_status check_positions(table *t, mt_error *err)
{
    mt_track_file *file = t->file;
    for (int64_t row = 0; row < t->csv.rows; row++) {
        const double x = t->x[row], y = t->y[row];
        if (!has_position(t, row))
            file->without_position++;
        else if (file->in_degrees && (x < -180 || x > 360 || fabs(y) > 90))
            return mt_fail(err, MT_BAD_INPUT,
                           "%s: %s %lld: longitude, latitude is %g, %g; expected degrees from -180 to 360 "
                           "and from -90 "
                           "to 90: mend the %s, or name the columns x and y if they are not degrees",
                           file->path, t->line, (long long)t->csv.lines[row], x, y, t->line);
        else if (fmax(fabs(x), fabs(y)) > farthest)
            return mt_fail(err, MT_BAD_INPUT, "%s: %s %lld: x, y is %g, %g; expected both within %g of 0",
                           file->path, t->line, (long long)t->csv.lines[row], x, y, farthest);
        else
            file->counts_to_360 |= file->in_degrees && x > 180;
    }
    if (file->without_position < t->csv.rows)
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT, "%s: x or y is missing in all its %lld rows, from %s %lld on",
                   file->path, (long long)t->csv.rows, t->line, (long long)t->csv.lines[0]);
}

/* Returns where the rows of the agent at order[first] end. */
static int64_t end_of_agent(const table *t, int64_t first)
{
    int64_t end = first + 1;
    while (end < t->csv.rows && compare_agents(t, t->order[first], t->order[end]) == 0)
        end++;
    return end;
}

static int64_t label_bytes(mt_label label)
{
    return label.text ? (int64_t)strlen(label.text) + 1 : 0;
}

static mt_label keep_label(table *t, int column, int64_t row)
{
    mt_label label = label_at(t, column, row);
    if (label.text)
        label.text = memcpy(t->labels, label.text, (size_t)label_bytes(label));
    t->labels += label_bytes(label);
    return label;
}

static mt_status allocate_tracks(table *t, mt_heap *heap, mt_error *err)
{
    mt_track_file *file = t->file;
    int64_t agents = 0, text_bytes = 0, points = t->csv.rows - file->without_position;
    for (int64_t i = 0; i < t->csv.rows; i = end_of_agent(t, i), agents++) {
        const int64_t row = t->order[i];
        text_bytes += label_bytes(label_at(t, RECORDING, row)) + label_bytes(label_at(t, ID, row));
        file->recordings += i == 0 || compare_labels(t, RECORDING, t->order[i - 1], row) != 0;
    }
    MT_NEW(heap, t->labels, text_bytes, err);
    MT_NEW(heap, file->tracks, agents, err);
    MT_NEW(heap, file->points, points, err);
    file->bytes += text_bytes + agents * (int64_t)sizeof(mt_track) + points * (int64_t)sizeof(mt_track_point);
    return MT_OK;
}

static mt_status refuse_two_places(const table *t, const mt_track *track, int64_t a, int64_t b, mt_error *err)
{
    char name[MT_TRACK_NAME_BYTES], frame[MT_TIME_BYTES];
    char quote[MT_QUOTE_BYTES], used[2 * MT_QUOTE_BYTES] = "";
    const char *heading = t->csv.of[RECORDING].heading;
    if (*heading)
        snprintf(used, sizeof used, "; \"%s\" is used as that now%s",
                 mt_quote(quote, heading, strlen(heading)),
                 t->arrays ? "" : ", and track_columns can choose another");
    return mt_fail(err, MT_BAD_INPUT,
                   "%s: %ss %lld and %lld put %s at two places in frame %s: remove one, or tell recordings "
                   "apart by a column named recording%s%s",
                   t->file->path, t->line, (long long)t->csv.lines[a], (long long)t->csv.lines[b],
                   mt_track_name(track, name), mt_format_time(frame, t->frames[b], t->file->time), used,
                   t->file->order_is_assumed ? ", or set track_columns if the columns are not frame, id, x, y"
                                             : "");
}

/* Refuses an agent whose times of day seem to cross midnight: they leave half a day empty, or the earliest
 * comes on a later line than the latest and would follow it within an hour. */
static mt_status check_midnight(const table *t, const mt_track *track, int64_t first, int64_t end,
                                mt_error *err)
{
    char name[MT_TRACK_NAME_BYTES];
    if (t->file->time != MT_TIME_OF_DAY)
        return MT_OK;
    const int64_t earliest = t->order[first], latest = t->order[end - 1];
    bool crosses = earliest > latest && t->frames[latest] - t->frames[earliest] > 23 * hour;
    for (int64_t i = first + 1; i < end; i++)
        crosses |= t->frames[t->order[i]] - t->frames[t->order[i - 1]] > 12 * hour;
    if (!crosses)
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s: %ss %lld and %lld: the times of %s may cross midnight, so their order is not known: add "
        "a column named date, or write times with their dates, as in 2031-03-04 23:59:10",
        t->file->path, t->line, (long long)t->csv.lines[latest], (long long)t->csv.lines[earliest],
        mt_track_name(track, name));
}

/* Makes the track's points from order[first] up to order[end]. */
static mt_status add_points(table *t, mt_track *track, int64_t first, int64_t end, mt_error *err)
{
    mt_track_point *last = NULL;
    int64_t last_row = 0;
    for (int64_t i = first; i < end; i++) {
        const int64_t row = t->order[i];
        const double frame = t->frames[row];
        if (!has_position(t, row)) {
            if (!last || frame == t->frames[t->order[i - 1]])
                continue;
            last->precedes_unknown = true;
            track->unknown_frame = track->unknown_rows++ ? track->unknown_frame : frame;
        } else if (last && last->frame == frame) {
            if (t->x[row] != t->x[last_row] || t->y[row] != t->y[last_row])
                return refuse_two_places(t, track, last_row, row, err);
            t->file->repeats++;
        } else {
            last = &track->points[track->count++];
            *last = (mt_track_point){frame, .track = track};
            mt_to_space(t->file, (mt_place){t->x[row], t->y[row]}, last->at);
            last_row = row;
            track->unknown_rows = 0;
        }
    }
    return MT_OK;
}

static mt_status add_tracks(table *t, mt_error *err)
{
    mt_track_file *file = t->file;
    int64_t last_row = -1; /* a row of the track before */
    for (int64_t first = 0, end = 0; first < t->csv.rows; first = end) {
        const int64_t row = t->order[first];
        mt_track *track = &file->tracks[file->track_count];
        end = end_of_agent(t, first);
        *track = (mt_track){file, keep_label(t, RECORDING, row), .points = file->points + file->count};
        track->id = keep_label(t, ID, row);
        track->starts_recording = last_row < 0 || compare_labels(t, RECORDING, last_row, row) != 0;
        MT_TRY(check_midnight(t, track, first, end, err));
        MT_TRY(add_points(t, track, first, end, err));
        last_row = track->count > 0 ? row : last_row;
        file->count += track->count;
        file->track_count += track->count > 0;
        file->unseen_agents += track->count == 0;
    }
    return MT_OK;
}

static void log_doubts(const mt_csv *csv, const char *path, const mt_set_spec *spec)
{
    const mt_track_config *c = spec->model;
    if (csv->doubtful_title > 0)
        mt_log(spec->logger,
               "%s: line %lld names no column, so it is taken as a title, and rows as frame, id, x, y", path,
               (long long)csv->doubtful_title);
    if (csv->commented_rows > 0)
        mt_log(spec->logger, "%s: %lld rows start with #, and are left out as comments", path,
               (long long)csv->commented_rows);
    if (csv->long_rows > 0)
        mt_log(spec->logger, "%s: %lld rows have a line break inside quotes, the first on line %lld", path,
               (long long)csv->long_rows, (long long)csv->long_line);
    if (csv->overrides_header)
        mt_log(spec->logger,
               "%s: its header names its columns otherwise, but is skipped for track_columns %s", path,
               c->track_columns);
    if (csv->naming == MT_BY_ORDER && csv->unread_fields > 0 && path == mt_file_list_path(spec->files, 0))
        mt_log(spec->logger, "%s: with track_columns %s, %lld of its columns are passed over", path,
               c->track_columns, (long long)csv->unread_fields);
}

static mt_status load_cells(table *t, const mt_set_spec *spec, mt_heap *work, mt_error *err)
{
    const mt_track_config *c = spec->model;
    const mt_csv_spec wanted = {{columns, COLUMNS, REQUIRED}, c->track_columns, "track_columns"};
    if (!t->arrays)
        return mt_csv_load(work, t->file->path, &wanted, &t->csv, err);
    const mt_status status = mt_array_table_load(work, t->arrays, &wanted.columns, &t->csv, err);
    if (spec->most_samples > 0 && t->csv.rows > mt_most_table_rows(c, spec->most_samples))
        return mt_fail(
            err, MT_BAD_INPUT,
            "the table has %lld rows, and there is room for %lld: hand over fewer recordings or frames "
            "at a time, or raise largest_batch from %lld",
            (long long)t->csv.rows, (long long)mt_most_table_rows(c, spec->most_samples),
            (long long)spec->most_samples);
    return status == MT_OK ? MT_OK : mt_error_prefix(err, "%s", t->file->path);
}

int64_t mt_most_table_rows(const mt_track_config *c, int64_t most_samples)
{
    return SPARE_ROWS + most_samples * (1 + c->scene.agent_num) * (c->scene.time_len + c->scene.future_len);
}

static mt_status read_rows(table *t, const mt_set_spec *spec, mt_heap *work, mt_error *err)
{
    mt_track_file *file = t->file;
    mt_csv *csv = &t->csv;
    mt_status status = load_cells(t, spec, work, err);
    mt_note_work(file, csv->bytes + csv->text_bytes);
    MT_TRY(status);
    log_doubts(csv, file->path, spec);
    file->order_is_assumed = csv->naming == MT_BY_POSITION;
    file->time = csv->of[FRAME].time;
    t->frames = csv->of[FRAME].numbers;
    MT_TRY(choose_positions(t, err));
    MT_TRY(add_dates(t, err));
    MT_TRY(check_positions(t, err));
    MT_NEW(work, t->order, csv->rows + csv->rows / 2, err); /* with room to sort */
    for (int64_t row = 0; row < csv->rows; row++)
        t->order[row] = row;
    mt_sort(t->order, csv->rows, t->order + csv->rows, by_agent_and_frame, t);
    MT_TRY(allocate_tracks(t, spec->heap, err));
    mt_note_work(file, csv->bytes + (csv->rows + csv->rows / 2) * (int64_t)sizeof *t->order);
    return add_tracks(t, err);
}

mt_status mt_read_track_table(mt_track_file *file, const mt_arrays *arrays, const mt_set_spec *spec,
                              const char **lacking, mt_error *err)
{
    mt_heap work = mt_work_heap(spec->heap);
    table t = {file, arrays, arrays ? "row" : "line"};
    mt_status status = read_rows(&t, spec, &work, err);
    *lacking = NULL;
    if (status == MT_BAD_INPUT && t.csv.is_other_table)
        *lacking = "columns of positions";
    else if (status == MT_BAD_INPUT && t.csv.lacks_first_column)
        *lacking = "column named frame or time";
    mt_heap_free(&work);
    return status;
}
