/* splitter.c - libcsv is fed a line at a time, which gives the line numbers that it does not keep. */
#include "format/splitter.h"

#include <csv.h>
#include <string.h>

/* How far a record may go on beyond its first line, and the step by which libcsv's buffer grows. */
enum { MOST_FURTHER_BYTES = 1 << 20, BLOCK_BYTES = 1 << 16 };

struct mt_splitter {
    struct csv_parser csv;
    char delimiter;
    char *room; /* for the text of one record's fields */
    size_t used;
    bool has_ended, lacked_memory;
    /* The lines in which the latest unclosed quote found no end. No record that starts among them may take
     * further lines, or else every one could search the same lines again. */
    mt_span searched;
    mt_fields fields;
};

static void take_field(void *bytes, size_t size, void *owner)
{
    mt_splitter *s = owner;
    mt_fields *f = &s->fields;
    /* Between two blanks there is no field. */
    if (!bytes && s->delimiter == MT_BLANKS)
        return;
    mt_span field = mt_trim((mt_span){bytes ? bytes : "", size}, MT_BLANKS);
    if (!s->csv.quoted && field.size >= 2 && *field.start == '\'' && field.start[field.size - 1] == '\'')
        field = mt_trim((mt_span){field.start + 1, field.size - 2}, MT_BLANKS);
    if (f->count < MT_MOST_FIELDS) {
        f->of[f->count] = (mt_span){memcpy(s->room + s->used, field.start, field.size), field.size};
        s->used += field.size;
    }
    f->count++;
    f->filled = field.size > 0 ? f->count : f->filled;
}

static void end_record(int terminator, void *owner)
{
    (void)terminator;
    ((mt_splitter *)owner)->has_ended = true;
}

static bool feed_bytes(mt_splitter *s, const char *bytes, size_t size)
{
    bool is_taken = csv_parse(&s->csv, bytes, size, take_field, end_record, s) == size;
    s->lacked_memory |= !is_taken && csv_error(&s->csv) != CSV_EPARSE;
    return is_taken;
}

/* libcsv's delimiter is one byte, so where any blank is the delimiter, each is given to it as a space. */
static bool feed_line(mt_splitter *s, mt_span line)
{
    size_t fed = 0;
    for (size_t at = 0; s->delimiter == MT_BLANKS && at < line.size; at++) {
        size_t blank = mt_blank_bytes((mt_span){line.start + at, line.size - at}, MT_BLANKS);
        if (blank == 0 || line.start[at] == ' ')
            continue;
        if (!feed_bytes(s, line.start + fed, at - fed) || !feed_bytes(s, " ", 1))
            return false;
        fed = at + blank;
        at = fed - 1;
    }
    return feed_bytes(s, line.start + fed, line.size - fed);
}

static void start_record(mt_splitter *s, mt_span line)
{
    s->fields.count = s->fields.filled = 0;
    s->fields.lines = 1;
    s->fields.text = line;
    s->used = 0;
    s->has_ended = false;
    /* Within one line, a stray quote as in 5" is text. */
    csv_set_opts(&s->csv, CSV_EMPTY_IS_NULL | CSV_REPALL_NL);
    csv_set_delim(&s->csv, (unsigned char)s->delimiter);
    feed_line(s, mt_trim(line, s->delimiter));
}

/* Feeds further lines, which must keep strictly to the RFC, until the record ends. Returns whether it did. */
static bool continue_record(mt_splitter *s, mt_span *rest)
{
    mt_span ahead = *rest;
    mt_span line = {rest->start, 0};
    csv_set_opts(&s->csv, CSV_EMPTY_IS_NULL | CSV_REPALL_NL | CSV_STRICT);
    while (!s->has_ended && mt_next_line(&ahead, &line) && rest->size - ahead.size < MOST_FURTHER_BYTES &&
           feed_line(s, line) && feed_bytes(s, "\n", 1))
        s->fields.lines++;
    if (!s->has_ended) {
        s->searched = (mt_span){rest->start, (size_t)(line.start - rest->start)};
        return false;
    }
    s->fields.text.size = (size_t)(line.start + line.size - s->fields.text.start);
    *rest = ahead;
    return true;
}

const mt_fields *mt_split(mt_splitter *s, mt_span line, mt_span *rest, char delimiter)
{
    s->delimiter = delimiter;
    start_record(s, line);
    if (rest && (uintptr_t)line.start - (uintptr_t)s->searched.start >= s->searched.size) {
        feed_bytes(s, "\n", 1);
        if (s->has_ended || continue_record(s, rest))
            return &s->fields;
        csv_fini(&s->csv, NULL, NULL, NULL);
        start_record(s, line);
    }
    csv_fini(&s->csv, take_field, NULL, s);
    return &s->fields;
}

mt_status mt_splitter_open(mt_heap *heap, size_t text_bytes, size_t longest_line, mt_splitter **splitter,
                           mt_error *err)
{
    mt_splitter *s = NULL;
    MT_NEW(heap, s, 1, err);
    MT_NEW(heap, s->room,
           longest_line + 1 + (text_bytes < MOST_FURTHER_BYTES ? text_bytes : MOST_FURTHER_BYTES), err);
    csv_init(&s->csv, 0);
    csv_set_blk_size(&s->csv, BLOCK_BYTES);
    *splitter = s;
    return MT_OK;
}

mt_status mt_splitter_close(mt_splitter *s, mt_error *err)
{
    if (!s)
        return MT_OK;
    csv_free(&s->csv);
    return s->lacked_memory ? mt_fail(err, MT_NO_MEMORY, "out of host memory for a field of a table") : MT_OK;
}
