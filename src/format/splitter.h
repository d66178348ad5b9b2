/* splitter.h - split the records of a text table into fields, with libcsv.
 *
 * Quoting is that of RFC 4180: a quoted field may hold the delimiter, line breaks and doubled quotes. A quote
 * that is never properly closed reaches only to the end of its line, so it cannot swallow the rows below.
 * Allocates: for start-up only. */
#ifndef MT_FORMAT_SPLITTER_H
#define MT_FORMAT_SPLITTER_H

#include "base/memory.h"
#include "format/fields.h"

enum { MT_MOST_FIELDS = 16384 }; /* as many as a spreadsheet has columns */

/* The fields of one record, each without its quotes and the blanks around it. */
typedef struct mt_fields {
    int64_t count;              /* the number of fields */
    int64_t filled;             /* the number of fields up to the last one that is not empty */
    int64_t lines;              /* that the record takes */
    mt_span text;               /* the record as the file has it */
    mt_span of[MT_MOST_FIELDS]; /* the first fields */
} mt_fields;

typedef struct mt_splitter mt_splitter;

/* Makes a splitter for a text of `text_bytes`, with lines of up to `longest_line` bytes. It must be closed
 * before `heap` is freed. Closing NULL does nothing. */
mt_status mt_splitter_open(mt_heap *heap, size_t text_bytes, size_t longest_line, mt_splitter **splitter,
                           mt_error *err);
/* Returns MT_NO_MEMORY if libcsv ran out of memory at any time, so that some fields were lost. */
mt_status mt_splitter_close(mt_splitter *splitter, mt_error *err);

/* Splits the record that starts with `line`. If it goes on over further lines, takes those from *rest. With
 * NULL for `rest`, the line stands alone. The fields last until the splitter's next call. */
const mt_fields *mt_split(mt_splitter *splitter, mt_span line, mt_span *rest, char delimiter);

#endif
