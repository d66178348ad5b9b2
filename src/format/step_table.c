#include "format/step_table.h"

#include "base/figures.h"
#include "base/memory.h"
#include "format/describe.h"
#include "format/file.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct table {
    FILE *in;
    const char *const *names; /* of the wanted columns */
    int count;
    mt_heap heap;
    char *line;          /* from getline, which is told its size by `room` */
    size_t room, length; /* `length` leaves out the line's end */
    int64_t line_number;
    int64_t columns; /* of the header */
    char **cells;    /* [columns]: of the present line, each ended by a NUL */
    int64_t *places; /* [count]: each wanted column's number, or -1 */
    double *values;  /* [count] */
} table;

static bool next_line(table *t)
{
    const ssize_t size = getline(&t->line, &t->room, t->in);
    if (size <= 0 || t->line[size - 1] != '\n')
        return false;
    t->length = (size_t)size - 1 - (size > 1 && t->line[size - 2] == '\r');
    t->line[t->length] = '\0';
    t->line_number++;
    return true;
}

/* Returns the line's number of cells, and keeps as many as the header has. */
static int64_t split(table *t)
{
    int64_t count = 0;
    for (char *rest = t->line; rest; count++) {
        char *cell = strsep(&rest, "\t");
        if (count < t->columns)
            t->cells[count] = cell;
    }
    return count;
}

static mt_status read_header(table *t, mt_error *err)
{
    if (strncmp(t->line, "step\t", strlen("step\t")) != 0)
        return mt_fail(err, MT_BAD_INPUT, "expected a header that starts with the column step");
    for (const char *at = t->line; at; at = strchr(at + 1, '\t'))
        t->columns++;
    MT_NEW(&t->heap, t->cells, t->columns, err);
    MT_NEW(&t->heap, t->places, t->count, err);
    MT_NEW(&t->heap, t->values, t->count, err);
    split(t);
    for (int i = 0; i < t->count; i++) {
        t->places[i] = t->columns - 1;
        while (t->places[i] >= 0 && strcmp(t->cells[t->places[i]], t->names[i]) != 0)
            t->places[i]--;
    }
    return MT_OK;
}

static mt_status read_cell(const char *cell, const char *name, double *value, mt_error *err)
{
    char *end = NULL;
    char quote[MT_QUOTE_BYTES];
    *value = *cell ? strtod(cell, &end) : mt_no_value();
    if (end && *end)
        return mt_fail(err, MT_BAD_INPUT, "%s is \"%s\"; expected a number", name,
                       mt_quote(quote, cell, strlen(cell)));
    return MT_OK;
}

static mt_status read_row(table *t, double *step, mt_error *err)
{
    const int64_t cells = split(t);
    if (cells != t->columns)
        return mt_fail(err, MT_BAD_INPUT, "has %lld cells, and the header has %lld", (long long)cells,
                       (long long)t->columns);
    MT_TRY(read_cell(t->cells[0], "step", step, err));
    if (!(*step >= 0 && *step <= 1e15 && *step == floor(*step)))
        return mt_fail(err, MT_BAD_INPUT, "step is %g; expected a whole number from 0 to 1e15", *step);
    for (int i = 0; i < t->count; i++)
        MT_TRY(read_cell(t->places[i] < 0 ? "" : t->cells[t->places[i]], t->names[i], &t->values[i], err));
    return MT_OK;
}

static mt_status read_lines(table *t, mt_step_reader *reader, void *user, mt_error *err)
{
    while (next_line(t)) {
        double step = 0;
        if (strlen(t->line) != t->length)
            return mt_fail(err, MT_BAD_INPUT, "has a zero byte, as a power cut may leave");
        if (t->line_number == 1) {
            MT_TRY(read_header(t, err));
        } else if (t->length > 0) {
            MT_TRY(read_row(t, &step, err));
            reader(user, step, t->values);
        }
    }
    return MT_OK;
}

mt_status mt_read_step_table(const char *path, const char *const *names, int count, mt_step_reader *reader,
                             void *user, mt_error *err)
{
    int fd = -1;
    int64_t size = 0;
    MT_TRY(mt_file_open(path, &fd, &size, err));
    table t = {fdopen(fd, "r"), names, count};
    if (!t.in) {
        close(fd);
        return mt_fail(err, MT_NO_MEMORY, "%s: out of host memory while opening it", path);
    }
    mt_status status = read_lines(&t, reader, user, err);
    if (status != MT_OK)
        mt_error_prefix(err, "%s: line %lld", path, (long long)t.line_number);
    else if (!feof(t.in))
        status = mt_fail(err, MT_BAD_INPUT, "%s: cannot read: %s", path, strerror(errno));
    fclose(t.in);
    free(t.line);
    mt_heap_free(&t.heap);
    return status;
}
