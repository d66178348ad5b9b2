#include "sequence_mixer/forecast_plot.h"

#include "base/numeric.h"
#include "chart/axis.h"
#include "format/svg_page.h"

#include <math.h>

enum { MOST_PANELS = 12, MOST_TIME_TICKS = 6 };
/* In pixels. A panel has its name above its plot, and its times below. */
enum { LEFT = 84, RIGHT = MT_SVG_WIDTH - 24, TITLE = 30, ABOVE = 26, BELOW = 24 };
enum { LEAST_PLOT = 120, ALL_PLOTS = 360, LETTER_WIDTH = 7, MOST_LETTERS = 100 };

typedef enum curve { PAST, TRUTH, FORECAST, CURVES } curve;

static const char *const curve_names[CURVES] = {"past", "truth", "forecast"};
static const mt_pen pens[CURVES] = {{"#333333", 1.2}, {"#0072b2", 1.2}, {"#d55e00", 2}};

typedef struct panel {
    mt_svg *svg;
    mt_forecast_view view;
    const mt_prediction *prediction;
    int64_t first_row, end_row; /* that are shown */
    int64_t target;
    int top, bottom; /* of the plot */
    mt_axis values;
} panel;

/* NaN where the curve has no value. */
static double value_at(const panel *p, curve which, int64_t row)
{
    const mt_series *s = p->view.series;
    const int64_t ahead = row - p->view.first_future_row;
    if ((which == PAST) != (ahead < 0) || (which != FORECAST && row >= s->rows))
        return NAN;
    if (which != FORECAST)
        return s->values[row * s->columns + p->view.targets[p->target]];
    const int64_t at = ahead * p->prediction->cols + p->target;
    const double value = p->prediction->precise ? p->prediction->precise[at] : p->prediction->values[at];
    return fabs(value) < 1e100 ? value : NAN;
}

static double x_of(const panel *p, double row)
{
    return LEFT + (RIGHT - LEFT) * (row - (double)p->first_row + 0.5) / (double)(p->end_row - p->first_row);
}

static double y_of(const panel *p, double value)
{
    return p->bottom - (p->bottom - p->top) * mt_axis_place(&p->values, value);
}

static mt_axis choose_axis(const panel *p)
{
    double least = INFINITY, greatest = -INFINITY;
    for (int which = 0; which < CURVES; which++) {
        for (int64_t row = p->first_row; row < p->end_row; row++) {
            least = fmin(least, value_at(p, (curve)which, row));
            greatest = fmax(greatest, value_at(p, (curve)which, row));
        }
    }
    return least <= greatest ? mt_axis_linear(least, greatest) : mt_axis_linear(0, 1);
}

/* The strides go 1, 2, 3, 6, 12, 24, 48 and on, which suits hours, months and quarters of an hour. */
static void draw_times(const panel *p)
{
    int64_t stride = 1;
    while (stride * MOST_TIME_TICKS < p->end_row - p->first_row)
        stride = stride == 2 ? 3 : 2 * stride;
    const int64_t first = p->first_row + (p->view.first_future_row - p->first_row) % stride;
    for (int64_t row = first; row < p->end_row; row += stride) {
        char time[MT_TIME_BYTES];
        const mt_series_clock *clock = &p->view.series->clock;
        size_t size = strlen(mt_series_time_text(clock, row, time));
        size -= clock->form == MT_ZONED_TIME ? strlen("+01:00") : 0; /* the title has the zone */
        time[size] = '\0';
        const double x = x_of(p, (double)row), half = (double)size * LETTER_WIDTH / 2;
        fprintf(p->svg->out, "<path stroke=\"#888\" d=\"M%.1f %dv4\"/>\n", x, p->bottom);
        if (x + half <= MT_SVG_WIDTH)
            mt_svg_fit_text(p->svg, x, p->bottom + 16,
                            "class=\"time\" text-anchor=\"middle\" font-size=\"11\" fill=\"#555\"", time,
                            MOST_LETTERS);
    }
}

static void draw_frame(const panel *p)
{
    const double now = x_of(p, (double)p->view.first_future_row - 0.5);
    fprintf(p->svg->out, "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"#f5f5f5\"/>\n", now,
            p->top, RIGHT - now, p->bottom - p->top);
    for (const mt_tick *tick = p->values.ticks; tick < p->values.ticks + p->values.tick_count; tick++) {
        const double y = y_of(p, tick->value);
        fprintf(p->svg->out, "<path stroke=\"#e0e0e0\" d=\"M%d %.1fH%d\"/>\n", LEFT, y, RIGHT);
        mt_svg_fit_text(p->svg, LEFT - 8, y + 4,
                        "class=\"value\" text-anchor=\"end\" font-size=\"11\" fill=\"#555\"", tick->label,
                        MOST_LETTERS);
    }
    fprintf(p->svg->out, "<path stroke=\"#888\" d=\"M%d %dH%d\"/>\n", LEFT, p->bottom, RIGHT);
    mt_svg_fit_text(p->svg, LEFT, p->top - 8, "class=\"column\" font-weight=\"bold\"",
                    p->view.series->names[p->view.targets[p->target]], MOST_LETTERS);
    draw_times(p);
}

/* A missing value breaks the line, and a value with no neighbour is a dot. Returns whether there was any. */
static bool draw_curve(const panel *p, curve which)
{
    const mt_pen *pen = &pens[which];
    bool has_any = false;
    mt_svg_line(p->svg, curve_names[which], pen);
    for (int64_t row = p->first_row; row < p->end_row; row++) {
        const double value = value_at(p, which, row);
        if (isnan(value))
            continue;
        const bool starts = row == p->first_row || isnan(value_at(p, which, row - 1));
        const bool ends = row + 1 == p->end_row || isnan(value_at(p, which, row + 1));
        fprintf(p->svg->out, "%c%.1f %.1f%s", starts ? 'M' : 'L', x_of(p, (double)row), y_of(p, value),
                starts && ends ? "m-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0" : "");
        has_any = true;
    }
    mt_svg_end_line(p->svg, pen);
    return has_any;
}

void mt_plot_forecast(mt_forecast_view view, const mt_prediction *prediction, mt_svg *svg)
{
    const int64_t panels = prediction->elements > 0 ? mt_min(prediction->cols, MOST_PANELS) : 0;
    const int height = (int)mt_max(ALL_PLOTS / mt_max(panels, 1), LEAST_PLOT);
    panel p = {svg, view, prediction, mt_max(view.first_future_row - view.past_rows, 0),
               view.first_future_row + prediction->rows};
    bool is_drawn[CURVES] = {false};
    mt_svg_fit_text(svg, LEFT, TITLE - 8, "class=\"title\" font-size=\"15\"", prediction->name, MOST_LETTERS);
    svg->height = TITLE;
    for (; p.target < panels; p.target++) {
        p.top = svg->height + ABOVE;
        p.bottom = p.top + height;
        p.values = choose_axis(&p);
        draw_frame(&p);
        for (int which = 0; which < CURVES; which++)
            is_drawn[which] |= draw_curve(&p, (curve)which);
        svg->height = p.bottom + BELOW;
    }
    svg->legend_end = MT_SVG_WIDTH;
    for (int which = 0; which < CURVES; which++)
        if (is_drawn[which])
            mt_svg_legend(svg, &pens[which], curve_names[which]);
    if (panels < prediction->cols) {
        char note[96];
        snprintf(note, sizeof note, "the first %lld of %lld columns", (long long)panels,
                 (long long)prediction->cols);
        mt_svg_fit_text(svg, RIGHT, svg->height - 4,
                        "class=\"note\" text-anchor=\"end\" font-style=\"italic\"", note, MOST_LETTERS);
    }
}
