/* series_table.h - a series' file while it is being read. series.c takes it through four stages:
 *
 *   series_header.c         the delimiter, the columns' names, and where the rows start
 *   series_time_columns.c   which columns hold the time
 *   series_rows.c           each row's numbers and time, as the file has them
 *   series_grid.c           the order of dates, the clock, and each row's place on it
 *
 * Messages lack the path, which series.c adds. Notices have it. */
#ifndef MT_FORMAT_SERIES_TABLE_H
#define MT_FORMAT_SERIES_TABLE_H

#include "base/logger.h"
#include "format/column_names.h"
#include "format/csv_header.h"
#include "format/series_cells.h"
#include "format/series_types.h"

#include <string.h>
#include <strings.h>

enum { MT_MOST_TIME_COLUMNS = 6 }; /* from the year to the second */

/* A cell that a message may have to show. */
typedef struct mt_noted_cell {
    int64_t line; /* 0 if there is none */
    char text[MT_QUOTE_BYTES];
} mt_noted_cell;

/* What the first rows hold in one column. */
typedef struct mt_column_tally {
    int64_t numbers, texts, dates, dates_with_clock, clocks;
    int64_t repeats; /* dates that are the same as the one above */
    double last_date;
} mt_column_tally;

static inline bool mt_holds_dates(const mt_column_tally *of)
{
    return of->dates > 0 && of->dates >= of->numbers + of->texts + of->clocks;
}

static inline bool mt_holds_clocks(const mt_column_tally *of)
{
    return of->clocks > 0 && of->clocks >= of->numbers + of->texts + of->dates;
}

static inline bool mt_holds_numbers(const mt_column_tally *of)
{
    return of->numbers > 0 && of->numbers >= of->texts + of->dates + of->clocks;
}

typedef struct mt_table_column {
    mt_column_tally surveyed;
    bool is_unnamed;
    bool is_time, is_ignored; /* it is one of the time columns; ignore_columns names it */
    bool is_kept;             /* the series has it */
    int64_t numbers, texts, decorated_numbers;
    mt_noted_cell first_text;
    bool has_decimal[2];        /* some number can only be read with a decimal point; with a decimal comma */
    mt_noted_cell ambiguous[2]; /* the first like 1.250; like 1,250 */
} mt_table_column;

/* The rows' times under one order of dates. */
typedef struct mt_time_reading {
    double *times;       /* [rows] */
    mt_noted_cell fault; /* the first that is no time in this order */
} mt_time_reading;

typedef struct mt_series_table {
    const char *path;
    const mt_series_options *options;
    const mt_logger *logger;
    mt_heap *work;
    mt_splitter *splitter;
    bool has_wanted_columns; /* the caller names the columns to keep */

    /* From the header. */
    char delimiter;
    mt_span header;    /* as the file has it; empty if there is none */
    mt_span body;      /* the text from the first row on */
    int64_t body_line; /* where that starts */
    int64_t width;
    const char **names;       /* [width] */
    mt_table_column *columns; /* [width] */
    int64_t time_columns[MT_MOST_TIME_COLUMNS], time_column_count;
    bool has_plain_times; /* the one time column holds numbers, which may yet prove to be dates as 20310304 */

    /* From the rows. */
    int64_t rows;
    int64_t *lines; /* [rows] */
    double *values; /* [rows, width] */
    uint8_t *marks; /* [rows, width]: the mark of a number like 1,250, which was read as a decimal; or 0 */
    mt_time_form form;
    mt_time_reading readings[MT_DATE_ORDERS];
    int *ahead;            /* [rows]: of each time's zone */
    mt_noted_cell doubted; /* the first time that depends on the order of dates */
    bool has_clock;        /* some time has a time of day */
} mt_series_table;

/* The headings of a time column, the most telling first, for mt_heading_rank. */
extern const char mt_time_headings[];

static inline bool mt_option_is(const char *option, const char *word)
{
    return option && strcasecmp(option, word) == 0;
}

/* Takes the next record from *rest, and adds its lines to *line. Returns NULL at the end. A comment is one
 * line, whatever quotes it has. */
const mt_fields *mt_next_record(const mt_series_table *table, mt_span *rest, int64_t *line);
/* Whether a line starts with a # that is not part of a value such as #N/A. */
bool mt_is_comment(const mt_series_table *table, mt_span line);

mt_status mt_read_series_header(mt_series_table *table, mt_span text, mt_error *err);
mt_status mt_choose_time_columns(mt_series_table *table, mt_error *err);
mt_status mt_read_series_rows(mt_series_table *table, mt_error *err);
/* Settles which mark is the decimal one, by the columns that are kept, and mends the numbers like 1,250. */
mt_status mt_settle_decimal_mark(mt_series_table *table, mt_error *err);
/* Turns plain times into dates if they are the numbers by which spreadsheets keep those. */
void mt_read_day_numbers(mt_series_table *table);
/* Fills all of *series but its names. `kept` has the table's column for each of series->columns. */
mt_status mt_lay_out_series(mt_series_table *table, const int64_t *kept, mt_heap *heap, mt_series *series,
                            mt_error *err);

#endif
