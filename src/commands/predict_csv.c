#include "commands/predict_csv.h"

#include "model/classes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { NUMBER_BYTES = 32, CELL_BYTES = 2 * MT_PATH_MAX + 64 };

mt_status mt_csv_predictions_start(mt_csv_predictions *csv, const char *path, const mt_setup *setup,
                                   mt_error *err)
{
    csv->setup = setup;
    csv->form = setup->model->exports.form(setup->model_state);
    csv->has_header = false;
    csv->used = 0;
    return mt_new_file_open(&csv->file, path, err);
}

static mt_status flush(mt_csv_predictions *csv, mt_error *err)
{
    const size_t used = csv->used;
    csv->used = 0;
    return mt_file_write_all(csv->file.fd, csv->file.path, csv->text, used, err);
}

/* Appends less than CELL_BYTES of text. */
MT_PRINTF(3, 4) static mt_status print(mt_csv_predictions *csv, mt_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    csv->used += (size_t)vsnprintf(csv->text + csv->used, CELL_BYTES, format, args);
    va_end(args);
    return csv->used + CELL_BYTES > sizeof csv->text ? flush(csv, err) : MT_OK;
}

static void quote(char quoted[CELL_BYTES], const char *name)
{
    *quoted++ = '"';
    for (const char *end = name + strnlen(name, MT_PATH_MAX); name < end; *quoted++ = *name++)
        if (*name == '"')
            *quoted++ = '"';
    memcpy(quoted, "\"", sizeof "\"");
}

/* Appends `before`, and then the text, in quotes if it needs them. */
static mt_status print_text(mt_csv_predictions *csv, const char *before, const char *text, mt_error *err)
{
    char quoted[CELL_BYTES];
    quote(quoted, text);
    const bool is_plain = !strpbrk(text, ",\"\r\n") && strlen(text) <= MT_PATH_MAX;
    return print(csv, err, "%s%s", before, is_plain ? text : quoted);
}

static mt_status write_header(mt_csv_predictions *csv, mt_figures figures, mt_error *err)
{
    const mt_prediction_form *form = &csv->form;
    csv->has_header = true;
    MT_TRY(print(csv, err, MT_CSV_START "%s", form->draws > 0 ? "draw," : ""));
    MT_TRY(form->label_heading ? print(csv, err, "step,%s,", form->label_heading)
                               : print(csv, err, "%s", form->is_flat ? "" : "slot,step,"));
    for (int64_t col = 0; col < form->cols; col++)
        MT_TRY(form->columns ? print_text(csv, col ? "," : "", form->columns[col], err)
                             : print(csv, err, "%s%s_%lld", col ? "," : "", form->name, (long long)col));
    for (size_t i = 0; i < figures.count; i++)
        MT_TRY(print(csv, err, ",%s", figures.items[i].name));
    return print(csv, err, "%s\n", form->class_names ? ",class_name" : "");
}

/* Writes a comma and the number, with few digits if those read back as the same float or double. A whole
 * number has no point. Returns the length. */
static size_t format_cell(char cell[NUMBER_BYTES], double value, bool is_float)
{
    if (isnan(value))
        return (size_t)snprintf(cell, NUMBER_BYTES, ",");
    const int length = snprintf(cell, NUMBER_BYTES, ",%.*g", is_float ? 7 : 15, value);
    if ((is_float ? strtof(cell + 1, NULL) : strtod(cell + 1, NULL)) == value)
        return (size_t)length;
    return (size_t)snprintf(cell, NUMBER_BYTES, ",%.*g", is_float ? 9 : 17, value);
}

static mt_status write_label(mt_csv_predictions *csv, int64_t sample, int64_t step, mt_error *err)
{
    char label[MT_LABEL_BYTES];
    mt_source source;
    MT_TRY(mt_set_fetch(&csv->setup->valid_set, sample, &source, err));
    csv->setup->model->exports.label_row(csv->setup->model_state, source, step, label);
    MT_TRY(print(csv, err, ",%lld", (long long)step + 1));
    return print_text(csv, ",", label, err);
}

/* Writes the cells between a row's name and its figures. `row` counts through all elements. Draw 0 is the
 * prediction itself, and the sampled ones follow. */
static mt_status write_row(mt_csv_predictions *csv, const mt_prediction *p, int64_t draw, int64_t row,
                           mt_error *err)
{
    const int64_t element = row / p->rows;
    const int64_t step = row % p->rows;
    const float *values = draw == 0
                              ? p->values + row * p->cols
                              : p->sampled + ((element * p->draws + draw - 1) * p->rows + step) * p->cols;
    const double *precise = draw == 0 && p->precise ? p->precise + row * p->cols : NULL;
    if (p->draws > 0)
        MT_TRY(print(csv, err, ",%lld", (long long)draw));
    if (csv->form.label_heading)
        MT_TRY(write_label(csv, p->sample, step, err));
    else if (!csv->form.is_flat)
        MT_TRY(print(csv, err, ",%d,%lld", (int)p->slots[element], (long long)step + 1));
    for (int64_t col = 0; col < p->cols; col++) {
        char cell[NUMBER_BYTES];
        format_cell(cell, precise ? precise[col] : values[col], !precise);
        MT_TRY(print(csv, err, "%s", cell));
    }
    return MT_OK;
}

mt_status mt_csv_predictions_add(mt_csv_predictions *csv, const mt_prediction *p, mt_error *err)
{
    char name[CELL_BYTES];
    char figures[MT_MAX_FIGURES * NUMBER_BYTES] = "";
    if (!csv->has_header)
        MT_TRY(write_header(csv, p->figures, err));
    quote(name, p->name);
    for (size_t i = 0, used = 0; i < p->figures.count; i++)
        used += format_cell(figures + used, p->figures.items[i].value, false);
    for (int64_t draw = 0; draw <= p->draws; draw++) {
        for (int64_t row = 0; row < p->elements * p->rows; row++) {
            MT_TRY(print(csv, err, "%lld,%s", (long long)p->sample, name));
            MT_TRY(write_row(csv, p, draw, row, err));
            MT_TRY(print(csv, err, "%s", figures));
            if (csv->form.class_names)
                MT_TRY(print_text(
                    csv, ",", csv->form.class_names[(int64_t)mt_figure_value(p->figures, MT_CLASS_FIGURE)],
                    err));
            MT_TRY(print(csv, err, "\n"));
        }
    }
    return MT_OK;
}

mt_status mt_csv_predictions_finish(mt_csv_predictions *csv, mt_status written, mt_error *err)
{
    if (written == MT_OK && !csv->has_header)
        written = write_header(csv, (mt_figures){NULL, 0}, err);
    return mt_new_file_finish(&csv->file, written == MT_OK ? flush(csv, err) : written, err);
}
