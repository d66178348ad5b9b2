#include "commands/compare_text.h"

#include "format/describe.h"
#include "format/utf8.h"

enum { CELL_BYTES = 2 * MT_PATH_MAX, MOST_COLUMNS = 64, WIDEST_VALUE = 40, LINE_WIDTH = 100 };

/* A column shows one member of each run's summary, or else one metric of its best validation. */
typedef struct column {
    const char *name;
    bool is_metric;
    int width;
} column;

static bool is_text(const column *c)
{
    return !c->is_metric && (strcmp(c->name, "name") == 0 || strcmp(c->name, "model") == 0);
}

static const char *cell_of(const mt_compared_run *run, const column *c, char text[CELL_BYTES])
{
    const json_t *summary = run->summary;
    const json_t *value = json_object_get(c->is_metric ? json_object_get(summary, "best") : summary, c->name);
    const double number = json_number_value(value);
    if (!json_is_number(value))
        return json_is_string(value) ? json_string_value(value) : "-";
    if (!c->is_metric && strcmp(c->name, "epoch") == 0)
        snprintf(text, CELL_BYTES, "%.0f/%.0f", number,
                 json_number_value(json_object_get(summary, "train_epochs")));
    else if (c->is_metric || strcmp(c->name, "train_loss") == 0)
        snprintf(text, CELL_BYTES, fabs(number) >= 1e3 && fabs(number) < 1e4 ? "%.0f" : "%#.4g", number);
    else
        snprintf(text, CELL_BYTES, number < 10 ? "%.2g" : "%.0f", number);
    return text;
}

static void add_column(column *columns, int *count, const char *name, bool is_metric)
{
    for (int i = 0; i < *count; i++)
        if (columns[i].is_metric == is_metric && strcmp(columns[i].name, name) == 0)
            return;
    if (*count < MOST_COLUMNS)
        columns[(*count)++] = (column){name, is_metric, (int)strlen(name)};
}

/* The metrics are those that have a panel, and the one that chooses the best. Baselines and the EMA's would
 * make the table too wide for a screen. */
static int choose_columns(const mt_compared_run *runs, int run_count, bool with_model, column *columns)
{
    static const char *const members[] = {"name",          "model",      "steps",    "epoch",
                                          "samples_per_s", "train_loss", "best_step"};
    int count = 0;
    for (int i = 0; i < MT_COUNT(members); i++)
        if (with_model || strcmp(members[i], "model") != 0)
            add_column(columns, &count, members[i], false);
    for (const mt_compared_run *run = runs; run < runs + run_count; run++) {
        const json_t *best = json_object_get(run->summary, "best");
        const char *chooser = json_string_value(json_object_get(run->summary, "best_metric"));
        for (const mt_line *line = run->history.lines; line < run->history.lines + run->history.count; line++)
            if (json_object_get(best, line->panel))
                add_column(columns, &count, line->panel, true);
        if (json_object_get(best, chooser))
            add_column(columns, &count, chooser, true);
    }
    return count;
}

/* Prints a run's row, or for NULL the header. Text is aligned to the left, and numbers to the right. */
static void print_row(FILE *out, const mt_compared_run *run, const column *columns, int count)
{
    for (const column *c = columns; c < columns + count; c++) {
        char buffer[CELL_BYTES];
        const char *text = run ? cell_of(run, c, buffer) : c->name;
        const int padding = c->width - (int)mt_utf8_columns(text);
        fprintf(out, "%*s%s%*s", (c > columns ? 2 : 0) + (is_text(c) ? 0 : padding), "", text,
                is_text(c) ? padding : 0, "");
    }
    fputc('\n', out);
}

static void print_table(FILE *out, const mt_compared_run *runs, int run_count, bool with_model)
{
    column columns[MOST_COLUMNS];
    char text[CELL_BYTES];
    const int count = choose_columns(runs, run_count, with_model, columns);
    for (column *c = columns; c < columns + count; c++)
        for (int i = 0; i < run_count; i++)
            c->width = (int)mt_max(c->width, mt_utf8_columns(cell_of(&runs[i], c, text)));
    int start = 0;
    for (const column *c = columns; strcmp(c->name, "best_step") != 0; c++)
        start += c->width + 2;
    fprintf(out, "%*sbest validation:\n", start, "");
    print_row(out, NULL, columns, count);
    for (int i = 0; i < run_count; i++)
        print_row(out, &runs[i], columns, count);
}

/* Copies as much of `raw` as fits, escaped to be safe to print. */
static const char *escape(const char *raw, char text[CELL_BYTES])
{
    size_t size = 0;
    while (*raw && size + MT_ESCAPED_BYTES < CELL_BYTES)
        size += mt_escape_next(&raw, 0, text + size);
    text[size] = '\0';
    return text;
}

/* Writes a setting's value as a flag would give it. A long list or object is only called that. */
static const char *value_text(const char *name, const json_t *value, char text[CELL_BYTES])
{
    char raw[3 * WIDEST_VALUE] = "unset";
    const mt_key *key = mt_key_find(mt_config_keys, name);
    if (json_is_string(value))
        return escape(json_string_value(value), text);
    if (key && key->type == MT_KEY_BYTES) {
        snprintf(raw, sizeof raw, "%.10gMiB", json_number_value(value) / (1 << 20));
    } else if (json_is_number(value)) {
        snprintf(raw, sizeof raw, "%.15g", json_number_value(value));
    } else if (!json_is_null(value)) {
        const size_t size = json_dumpb(value, raw, sizeof raw, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        if (size >= sizeof raw)
            return mt_json_kind(value);
        raw[size] = '\0';
    }
    return escape(raw, text);
}

/* Prints a line for each of a key's values, with the runs that have it. */
static void print_setting(FILE *out, const char *name, int name_width, int value_width, const json_t *values,
                          const mt_compared_run *runs, int count)
{
    char text[CELL_BYTES];
    const int indent = name_width + value_width + 6;
    for (int i = 0; i < count; i++) {
        const json_t *value = json_array_get(values, (size_t)i);
        int first = 0;
        while (!json_equal(json_array_get(values, (size_t)first), value))
            first++;
        if (first < i)
            continue;
        fprintf(out, "  %-*s  ", name_width, i == 0 ? escape(name, text) : "");
        const char *shown = value_text(name, value, text);
        const int padding = value_width - (int)mt_utf8_columns(shown);
        fprintf(out, "%s%s%*s", shown, padding < 0 ? "\n" : "", padding < 0 ? indent : padding + 2, "");
        int at = indent + fprintf(out, "%s", runs[i].name);
        for (int other = i + 1; other < count; other++) {
            if (!json_equal(json_array_get(values, (size_t)other), value))
                continue;
            const bool wraps = at + 3 + mt_utf8_columns(runs[other].name) > LINE_WIDTH;
            fprintf(out, ",%s%*s%s", wraps ? "\n" : "", wraps ? indent : 1, "", runs[other].name);
            at = (wraps ? indent : at + 2) + (int)mt_utf8_columns(runs[other].name);
        }
        fputc('\n', out);
    }
}

/* The width of the widest value that is not left to a line of its own. */
static int widest_value(const char *name, const json_t *values)
{
    int64_t widest = 0;
    for (size_t i = 0; i < json_array_size(values); i++) {
        char text[CELL_BYTES];
        const int64_t width = mt_utf8_columns(value_text(name, json_array_get(values, i), text));
        widest = width <= WIDEST_VALUE ? mt_max(widest, width) : widest;
    }
    return (int)widest;
}

void mt_print_comparison(FILE *out, const mt_compared_run *runs, int count, json_t *differing)
{
    print_table(out, runs, count, json_object_get(differing, "model") != NULL);
    int name_width = 0;
    int value_width = 0;
    for (void *at = json_object_iter(differing); at; at = json_object_iter_next(differing, at)) {
        const char *name = json_object_iter_key(at);
        name_width = (int)mt_max(name_width, (int64_t)strlen(name));
        value_width = (int)mt_max(value_width, widest_value(name, json_object_iter_value(at)));
    }
    if (count > 1)
        fputs(json_object_size(differing) > 0 ? "\nSettings that differ:\n" : "\nNo settings differ.\n", out);
    for (void *at = json_object_iter(differing); at; at = json_object_iter_next(differing, at))
        print_setting(out, json_object_iter_key(at), name_width, value_width, json_object_iter_value(at),
                      runs, count);
}
