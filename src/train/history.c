#include "train/history.h"

#include "base/c_locale.h"
#include "train/criterion.h"
#include "train/log.h"

/* A model's headlines, with the loss first. */
typedef struct metrics {
    int count;
    const char *names[MT_MAX_FIGURES];
} metrics;

/* Counts of lost data are left to the warnings that a run gives about them. */
static bool is_charted(const mt_model *model, const char *name)
{
    for (const mt_data_warning *w = model->metrics.data_warnings; w && w->metric; w++)
        if (strcmp(w->metric, name) == 0)
            return false;
    return strcmp(name, "loss") != 0 &&
           strncmp(name, MT_EMA_METRIC_PREFIX, strlen(MT_EMA_METRIC_PREFIX)) != 0;
}

static mt_status list_metrics(const mt_model *model, mt_heap *heap, metrics *m, mt_error *err)
{
    char *rest = mt_heap_format(heap, err, "%s", model->metrics.headlines ? model->metrics.headlines : "");
    if (!rest)
        return MT_NO_MEMORY;
    *m = (metrics){1, {"loss"}};
    for (const char *name; m->count < MT_MAX_FIGURES && (name = strsep(&rest, " "));)
        if (*name && is_charted(model, name))
            m->names[m->count++] = name;
    return MT_OK;
}

/* Returns the metric that `name` is a baseline for, or NULL. Names that end in _loss are terms of the loss,
 * and not baselines for it. */
static const char *metric_of_baseline(const metrics *m, const char *name)
{
    for (int i = 1; i < m->count; i++) {
        const int64_t start = (int64_t)strlen(name) - (int64_t)strlen(m->names[i]);
        if (start > 1 && name[start - 1] == '_' && strcmp(name + start, m->names[i]) == 0)
            return m->names[i];
    }
    return NULL;
}

/* Baselines of one name share a style. The first is black and dashed, and later ones are dotted. */
static int style_of_baseline(const mt_history *h, const char *label)
{
    int unused = 2 * MT_COLOURS - 1;
    for (const mt_line *line = h->lines; line < h->lines + h->count; line++) {
        if (line->style > MT_STYLE_EMA && strcmp(line->label, label) == 0)
            return line->style;
        unused = (int)mt_max(unused, line->style + 1);
    }
    return unused;
}

static mt_status add_line(mt_history *h, const char *prefix, const char *name, mt_line line, mt_heap *heap,
                          mt_error *err)
{
    line.curve = &h->curves[h->count];
    h->lines[h->count] = line;
    h->columns[h->count] = mt_heap_format(heap, err, "%s%s", prefix, name);
    return h->columns[h->count++] ? MT_OK : MT_NO_MEMORY;
}

static mt_status add_panel(mt_history *h, const char *name, mt_heap *heap, mt_error *err)
{
    MT_TRY(
        add_line(h, "", name, (mt_line){name, "training", MT_STYLE_TRAINING, MT_LINE_WITH_NOISE}, heap, err));
    MT_TRY(add_line(h, MT_VALID_PREFIX, name, (mt_line){name, "validation", MT_STYLE_VALIDATION}, heap, err));
    return add_line(h, MT_VALID_PREFIX MT_EMA_METRIC_PREFIX, name,
                    (mt_line){name, "validation with EMA", MT_STYLE_EMA}, heap, err);
}

static mt_status add_metric(mt_history *h, const metrics *m, const char *name, mt_heap *heap, mt_error *err)
{
    const char *panel = metric_of_baseline(m, name);
    if (!panel)
        return add_panel(h, name, heap, err);
    const char *label = mt_heap_format(heap, err, "%.*s", (int)(strlen(name) - strlen(panel) - 1), name);
    if (!label)
        return MT_NO_MEMORY;
    return add_line(h, MT_VALID_PREFIX, name, (mt_line){panel, label, style_of_baseline(h, label)}, heap,
                    err);
}

static bool is_listed(const metrics *m, const char *name)
{
    for (int i = 0; i < m->count; i++)
        if (strcmp(m->names[i], name) == 0)
            return true;
    return false;
}

mt_status mt_history_open(mt_history *h, const mt_model *model, const char *best_metric, mt_heap *heap,
                          mt_error *err)
{
    metrics m;
    *h = (mt_history){model->name};
    MT_TRY(list_metrics(model, heap, &m, err));
    const int most = 3 * (m.count + 1) + 1;
    MT_NEW(heap, h->columns, most, err);
    MT_NEW(heap, h->curves, most, err);
    MT_NEW(heap, h->lines, most, err);
    for (int i = 0; i < m.count; i++)
        MT_TRY(add_metric(h, &m, m.names[i], heap, err));
    if (best_metric && !is_listed(&m, mt_metric_without_ema(best_metric)))
        MT_TRY(add_panel(h, mt_metric_without_ema(best_metric), heap, err));
    const mt_line rate = {"learning_rate", "training", MT_STYLE_TRAINING, MT_LINE_SCHEDULE};
    return add_line(h, "", rate.panel, rate, heap, err);
}

void mt_history_add_row(void *history, double step, const double *values)
{
    mt_history *h = history;
    h->step = step;
    for (int i = 0; i < h->count; i++)
        if (mt_has_value(values[i]))
            mt_curve_add(&h->curves[i], step, values[i]);
}

void mt_history_add_figures(mt_history *h, int64_t step, mt_figures training, mt_figures valid)
{
    h->step = (double)step;
    for (int i = 0; i < h->count; i++) {
        const bool validates = h->lines[i].style != MT_STYLE_TRAINING;
        const mt_figures figures = validates ? valid : training;
        const char *name = h->columns[i] + (validates ? strlen(MT_VALID_PREFIX) : 0);
        for (const mt_figure *f = figures.items; f && f < figures.items + figures.count; f++)
            if (strcmp(f->name, name) == 0 && mt_has_value(f->value))
                mt_curve_add(&h->curves[i], h->step, f->value);
    }
}

void mt_history_copy(mt_history *to, const mt_history *from)
{
    to->step = from->step;
    memcpy(to->curves, from->curves, (size_t)from->count * sizeof *from->curves);
}

mt_status mt_history_draw(const mt_history *h, const mt_new_file *file, mt_error *err)
{
    MT_IN_C_LOCALE;
    char subtitle[48];
    snprintf(subtitle, sizeof subtitle, h->step > 0 ? "after step %.0f" : "no steps yet", h->step);
    return mt_chart_write(&(mt_chart){h->model, subtitle, h->lines, h->count}, file, err);
}
