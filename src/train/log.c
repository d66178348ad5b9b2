#include "train/log.h"

#include "base/numeric.h"
#include "base/system.h"
#include "format/describe.h"
#include "runtime/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { CELL_BYTES = 64, TEXT_BYTES = 4096 };

static const char skipped_header[] = "step\tset\tsample\treason\n";

typedef struct row {
    size_t size;
    char text[4 * TEXT_BYTES];
} row;

_Static_assert(2 * MT_MAX_FIGURES * CELL_BYTES < 4 * TEXT_BYTES, "a row holds all its figures");

static void put(row *r, const char *text, size_t size)
{
    memcpy(r->text + r->size, text, size);
    r->size += size;
    r->text[r->size] = '\0';
}

/* Appends `columns` cells: the figures' names behind `prefix`, or their values. Cells beyond the figures stay
 * empty, as do those of figures without a value. An empty prefix means that these cells start the row. */
static void put_figures(row *r, mt_figures figures, size_t columns, const char *prefix, bool names)
{
    for (size_t i = 0; i < columns; i++) {
        char cell[CELL_BYTES] = "";
        if (names)
            snprintf(cell, sizeof cell, "%s%s", prefix, figures.items[i].name);
        else if (i < figures.count && mt_has_value(figures.items[i].value))
            snprintf(cell, sizeof cell, "%.9g", figures.items[i].value);
        put(r, "\t", i > 0 || *prefix);
        put(r, cell, strlen(cell));
    }
}

/* Appends any text as one cell of UTF-8, escaped so that no reader takes it for a quotation or a formula. */
static void put_text(row *r, const char *text)
{
    put(r, "\t'", *text && strchr("\"=+-@", *text) ? 2 : 1);
    for (size_t end = r->size + TEXT_BYTES; *text && r->size < end;) {
        char escaped[MT_ESCAPED_BYTES];
        put(r, escaped, mt_escape_next(&text, '\\', escaped));
    }
}

static mt_status append(mt_table_file *file, const char *text, mt_error *err)
{
    MT_TRY(mt_file_write_at(file->fd, file->path, text, strlen(text), file->size, err));
    file->size += (int64_t)strlen(text);
    return MT_OK;
}

static mt_status open_table(const mt_train_log *log, mt_table_file *file, const char *header, mt_error *err)
{
    MT_TRY(mt_folder_check_held(log->folder, err));
    mt_fill_standard_descriptors();
    file->fd = openat(log->folder->fd, mt_path_name(file->path), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    file->is_open = file->fd >= 0;
    if (!file->is_open || ftruncate(file->fd, file->size) != 0)
        return mt_fail_to_write(file->path, "open", errno, err);
    return file->size > 0 ? MT_OK : append(file, header, err);
}

/* Returns the start of a row's cell in that column, or NULL if the row has fewer. */
static const char *cell_at(const char *line, int column)
{
    for (; line && column > 0; column--)
        line = strchr(line, '\t') ? strchr(line, '\t') + 1 : NULL;
    return line;
}

static bool is_cell(const char *cell, const char *text)
{
    return cell && strcspn(cell, "\t\r\n") == strlen(text) && strncmp(cell, text, strlen(text)) == 0;
}

/* Returns the column of that name, or else one beyond the last. */
static int column_of(const char *header, const char *name)
{
    int column = 0;
    while (cell_at(header, column) && !is_cell(cell_at(header, column), name))
        column++;
    return column;
}

/* Gives each column of `header` its place in the `old` one, or one beyond the last. Returns whether `header`
 * has all the old columns, and more. */
static bool match_columns(const char *header, const char *old, int places[2 * MT_MAX_FIGURES])
{
    int count = 0;
    int found = 0;
    for (const char *cell; (cell = cell_at(header, count)); count++) {
        char name[CELL_BYTES];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(cell, "\t\n"), cell);
        places[count] = column_of(old, name);
        found += cell_at(old, places[count]) != NULL;
    }
    return found < count && !cell_at(old, found);
}

static mt_status copy_rows(FILE *in, const char *header, const int *places, const mt_new_file *out,
                           mt_error *err)
{
    char *line = NULL;
    size_t room = 0;
    mt_status status = mt_file_write_all(out->fd, out->path, header, strlen(header), err);
    for (ssize_t size; status == MT_OK && (size = getline(&line, &room, in)) > 0 && line[size - 1] == '\n';) {
        row r;
        r.size = 0;
        int column = 0;
        for (const char *name = header; name; name = cell_at(name, 1), column++) {
            const char *cell = cell_at(line, places[column]);
            put(&r, "\t", column > 0);
            if (cell)
                put(&r, cell, (size_t)mt_min((int64_t)strcspn(cell, "\t\n"), CELL_BYTES - 1));
        }
        put(&r, "\n", 1);
        status = mt_file_write_all(out->fd, out->path, r.text, r.size, err);
    }
    free(line);
    return status == MT_OK && ferror(in) ? mt_fail_to_write(out->path, "read", errno, err) : status;
}

/* Rewrites a log that only lacks some of the columns of `header`, as an earlier release's may, with empty
 * cells for those. Any other log is left as it is. */
static mt_status add_columns(const mt_train_log *log, const char *header, mt_error *err)
{
    FILE *in = fopen(log->steps.path, "re");
    if (!in)
        return MT_OK;
    char *old = NULL;
    size_t room = 0;
    int places[2 * MT_MAX_FIGURES] = {0};
    mt_status status = MT_OK;
    if (getline(&old, &room, in) > 0 && match_columns(header, old, places)) {
        mt_new_file out;
        status = mt_new_file_open_own(&out, log->folder->fd, log->steps.path, err);
        if (status == MT_OK)
            status = mt_new_file_finish(&out, copy_rows(in, header, places, &out, err), err);
    }
    free(old);
    fclose(in);
    return status;
}

/* Renames a log that cannot be continued because it has other columns. */
static mt_status set_aside(const mt_table_file *file, int64_t kept, mt_error *err)
{
    char other[MT_PATH_MAX + 32];
    snprintf(other, sizeof other, "%s.up-to-%lld", file->path, (long long)kept);
    return rename(file->path, other) == 0 ? MT_OK : mt_fail_to_write(file->path, "rename", errno, err);
}

/* Sets file->size to the end of the whole rows up to step `kept`, and *place to that of the cell after
 * the first `columns` in the last row of that step. A row of that step with the text `repeated`, unless
 * that is NULL, ends them too. */
static mt_status find_kept(mt_table_file *file, const char *header, int64_t kept, const char *repeated,
                           size_t columns, int64_t *place, mt_error *err)
{
    FILE *in = kept > 0 ? fopen(file->path, "re") : NULL;
    if (!in)
        return kept == 0 || errno == ENOENT ? MT_OK : mt_fail_to_write(file->path, "read", errno, err);
    char *line = NULL;
    size_t room = 0;
    bool is_foreign = false;
    for (ssize_t size; (size = getline(&line, &room, in)) > 0 && line[size - 1] == '\n'; file->size += size) {
        int64_t step = strtoll(line, NULL, 10);
        is_foreign = file->size == 0 && strcmp(line, header) != 0;
        if (is_foreign || step > kept || (step == kept && repeated && strstr(line, repeated)))
            break;
        ssize_t at = 0;
        for (size_t tabs = 0; at < size - 1 && (tabs += line[at] == '\t') < columns;)
            at++;
        *place = step == kept ? file->size + at : 0;
    }
    free(line);
    fclose(in);
    return is_foreign ? set_aside(file, kept, err) : MT_OK;
}

mt_status mt_train_log_open(mt_train_log *log, const mt_folder *folder, int64_t kept, bool owes_validation,
                            mt_figures step, mt_figures valid, mt_error *err)
{
    const char *save_dir = folder->path;
    row header = {0};
    int64_t unused = 0;
    *log = (mt_train_log){folder, .step_columns = step.count, .valid_columns = valid.count};
    put_figures(&header, step, step.count, "", true);
    put_figures(&header, valid, valid.count, MT_VALID_PREFIX, true);
    put(&header, "\n", 1);
    MT_TRY(mt_path_join(log->steps.path, save_dir, MT_RUN_LOG, err));
    if (kept > 0)
        MT_TRY(add_columns(log, header.text, err));
    MT_TRY(find_kept(&log->steps, header.text, kept, NULL, step.count, &log->last_valid_cells, err));
    MT_TRY(open_table(log, &log->steps, header.text, err));
    MT_TRY(mt_path_join(log->skipped.path, save_dir, MT_RUN_SKIPPED, err));
    MT_TRY(find_kept(&log->skipped, skipped_header, kept, owes_validation ? "\tvalid\t" : NULL, 1, &unused,
                     err));
    if (mt_file_exists(log->skipped.path))
        MT_TRY(open_table(log, &log->skipped, skipped_header, err));
    char events[MT_PATH_MAX];
    MT_TRY(mt_path_join(events, save_dir, MT_RUN_EVENTS, err));
    return mt_event_file_open(&log->events, events, kept + 1, err);
}

void mt_train_log_close(mt_train_log *log)
{
    mt_table_file *files[] = {&log->steps, &log->skipped};
    for (int i = 0; i < MT_COUNT(files); i++) {
        if (files[i]->is_open)
            close(files[i]->fd);
        files[i]->is_open = false;
    }
    mt_event_file_close(&log->events);
}

mt_status mt_train_log_step(mt_train_log *log, int64_t number, mt_figures step, mt_figures valid,
                            mt_error *err)
{
    row r;
    r.size = 0;
    put_figures(&r, step, step.count > 0 ? log->step_columns : 0, "", false);
    put_figures(&r, valid, log->valid_columns, MT_VALID_PREFIX, false);
    put(&r, "\n", 1);
    /* The new cells are at least as long as those that they replace, so the row is whole at every moment. */
    if (step.count == 0 && log->last_valid_cells > 0)
        log->steps.size = log->last_valid_cells;
    if (step.count > 0 || log->last_valid_cells > 0)
        MT_TRY(append(&log->steps, r.text, err));
    MT_TRY(mt_event_file_add(&log->events, number, "train", step, err));
    return mt_event_file_add(&log->events, number, "valid", valid, err);
}

mt_status mt_train_log_skipped(mt_train_log *log, int64_t step, const char *set, const char *sample,
                               const char *why, mt_error *err)
{
    if (!log->skipped.is_open)
        MT_TRY(open_table(log, &log->skipped, skipped_header, err));
    row r;
    r.size = (size_t)snprintf(r.text, CELL_BYTES, "%lld", (long long)step);
    put_text(&r, set);
    put_text(&r, sample);
    put_text(&r, why);
    put(&r, "\n", 1);
    return append(&log->skipped, r.text, err);
}

void mt_train_log_sync(const mt_train_log *log)
{
    fdatasync(log->steps.fd);
}

static int64_t find_skipped(FILE *in, const char *name, const char *value)
{
    char *line = NULL;
    size_t room = 0;
    int64_t fewest = -1;
    const char *header = getline(&line, &room, in) > 0 ? line : "";
    const int metric_column = column_of(header, name);
    const int skipped_column = column_of(header, "valid_skipped_samples");
    while (getline(&line, &room, in) > 0) {
        const char *skipped =
            is_cell(cell_at(line, metric_column), value) ? cell_at(line, skipped_column) : NULL;
        if (skipped)
            fewest = mt_min(fewest < 0 ? INT64_MAX : fewest, strtoll(skipped, NULL, 10));
    }
    free(line);
    return fewest;
}

int64_t mt_train_log_find_skipped(const char *save_dir, const char *metric, double value)
{
    char path[MT_PATH_MAX];
    char name[CELL_BYTES];
    char cell[CELL_BYTES];
    snprintf(name, sizeof name, MT_VALID_PREFIX "%s", metric);
    snprintf(cell, sizeof cell, "%.9g", value);
    FILE *in =
        mt_path_join(path, save_dir, MT_RUN_LOG, &(mt_error){MT_OK}) == MT_OK ? fopen(path, "re") : NULL;
    if (!in)
        return -1;
    const int64_t skipped = find_skipped(in, name, cell);
    fclose(in);
    return skipped;
}
