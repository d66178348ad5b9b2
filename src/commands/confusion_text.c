/* confusion_text.c - a classifier's results as a table and as JSON, both of bounded size. */
#include "commands/command.h"
#include "commands/confusion.h"
#include "format/utf8.h"

enum { TABLE_CLASSES = 20, TABLE_PAIRS = 10, NAME_COLUMNS = 28 };
enum { JSON_MATRIX_CLASSES = 256, JSON_PAIRS = 1000 };

/* Writes a class's name in `width` columns, cut short if need be, with '?' for a control character. */
static void print_name(const mt_confusion *c, int32_t number, int width, FILE *out)
{
    const char *name = c->form.class_names ? c->form.class_names[number] : "";
    const int room = mt_utf8_columns(name) > width ? width - 3 : width;
    int used = 0;
    for (const char *rest = name; *name; name = rest) {
        const uint32_t code = mt_utf8_next(&rest);
        char bytes[MT_UTF8_BYTES];
        if (used + mt_character_columns(code) > room)
            break;
        used += mt_character_columns(code);
        const char *end = mt_utf8_put(bytes, code < ' ' || (code >= 0x7f && code < 0xa0) ? '?' : code);
        fwrite(bytes, 1, (size_t)(end - bytes), out);
    }
    fprintf(out, "%-*s", width - used, *name ? "..." : "");
}

static int name_width(const mt_confusion *c)
{
    int64_t width = 0;
    for (int64_t i = 0; c->form.class_names && i < c->form.cols; i++)
        width = mt_max(width, mt_utf8_columns(c->form.class_names[i]));
    return (int)mt_min(width, NAME_COLUMNS);
}

static void print_class(const mt_confusion *c, int32_t number, int width, FILE *out)
{
    const mt_class_counts *counts = &c->classes[number];
    fprintf(out, "%5d ", number);
    print_name(c, number, width, out);
    fprintf(out, " %8lld ", (long long)counts->samples);
    if (counts->samples > 0)
        fprintf(out, "%7.1f%%", 100 * mt_class_accuracy(counts));
    else
        fprintf(out, "%8s", "-");
}

static void print_matrix(const mt_confusion *c, int width, FILE *out)
{
    int32_t chosen[TABLE_CLASSES];
    int64_t row[TABLE_CLASSES];
    int64_t greatest = 10;
    const int count = mt_confusion_choose(c, TABLE_CLASSES, chosen);
    for (int i = 0; i < count; i++)
        greatest = mt_max(greatest, c->classes[i].samples);
    const int digits = snprintf(NULL, 0, "%lld", (long long)greatest);
    fprintf(out, "%*s  predicted as\nclass %*s  samples accuracy ", width + 24, "", width, "");
    for (int i = 0; i < count; i++)
        fprintf(out, " %*d", digits, i);
    for (int32_t label = 0; label < count; label++) {
        fputc('\n', out);
        print_class(c, label, width, out);
        fputc(' ', out);
        mt_confusion_row(c, label, chosen, count, row);
        for (int i = 0; i < count; i++)
            fprintf(out, " %*lld", digits, (long long)row[i]);
    }
    fputc('\n', out);
}

/* The class with samples that follows `last` by rising accuracy and then by number. Both may be -1, for none.
 */
static int32_t next_worst(const mt_confusion *c, int32_t last)
{
    const double floor = last < 0 ? -1 : mt_class_accuracy(&c->classes[last]);
    int32_t next = -1;
    for (int32_t i = 0; i < c->form.cols; i++) {
        const double accuracy = mt_class_accuracy(&c->classes[i]);
        if ((accuracy > floor || (accuracy == floor && i > last)) &&
            (next < 0 || accuracy < mt_class_accuracy(&c->classes[next])))
            next = i;
    }
    return next;
}

static void print_worst(const mt_confusion *c, int width, FILE *out)
{
    fprintf(out, "The least accurate of %lld classes (--json has them all):\nclass %*s  samples accuracy\n",
            (long long)c->form.cols, width, "");
    int32_t number = -1;
    for (int i = 0; i < TABLE_CLASSES && (number = next_worst(c, number)) >= 0; i++) {
        print_class(c, number, width, out);
        fputc('\n', out);
    }
    if (c->pair_count > 0)
        fprintf(out, "\nThe commonest mistakes:\nclass %*s  samples  predicted as\n", width, "");
    for (const mt_confused_pair *p = c->pairs; p < c->pairs + mt_min(c->pair_count, TABLE_PAIRS); p++) {
        fprintf(out, "%5d ", p->label);
        print_name(c, p->label, width, out);
        fprintf(out, " %8lld  %5d ", (long long)p->samples, p->predicted);
        print_name(c, p->predicted, width, out);
        fputc('\n', out);
    }
}

void mt_confusion_print(const mt_confusion *c, FILE *out)
{
    (c->form.cols <= TABLE_CLASSES ? print_matrix : print_worst)(c, name_width(c), out);
}

/* Appends `item` to *list, which becomes NULL if either is. */
static void append(json_t **list, json_t *item)
{
    if (json_array_append_new(*list, item) == 0)
        return;
    json_decref(*list);
    *list = NULL;
}

static json_t *matrix_json(const mt_confusion *c)
{
    int32_t chosen[JSON_MATRIX_CLASSES];
    int64_t row[JSON_MATRIX_CLASSES];
    if (c->form.cols > JSON_MATRIX_CLASSES)
        return json_null();
    const int count = mt_confusion_choose(c, JSON_MATRIX_CLASSES, chosen);
    json_t *matrix = json_array();
    for (int32_t label = 0; label < count; label++) {
        json_t *cells = json_array();
        mt_confusion_row(c, label, chosen, count, row);
        for (int i = 0; i < count; i++)
            append(&cells, json_integer(row[i]));
        append(&matrix, cells);
    }
    return matrix;
}

json_t *mt_confusion_json(const mt_confusion *c)
{
    json_t *classes = json_array();
    json_t *pairs = json_array();
    for (int32_t i = 0; i < c->form.cols; i++) {
        const mt_class_counts *counts = &c->classes[i];
        append(&classes, json_pack("{s:i, s:s*, s:I, s:I, s:I, s:o}", "class", i, "name",
                                   c->form.class_names ? c->form.class_names[i] : NULL, "samples",
                                   (json_int_t)counts->samples, "correct", (json_int_t)counts->correct,
                                   "predicted", (json_int_t)counts->predicted, "accuracy",
                                   mt_json_number(mt_class_accuracy(counts), 9)));
    }
    for (const mt_confused_pair *p = c->pairs; p < c->pairs + mt_min(c->pair_count, JSON_PAIRS); p++)
        append(&pairs, json_pack("{s:i, s:i, s:I}", "label", p->label, "class", p->predicted, "samples",
                                 (json_int_t)p->samples));
    return json_pack("{s:o, s:o, s:o}", "classes", classes, "confusion_matrix", matrix_json(c), "confusions",
                     pairs);
}
