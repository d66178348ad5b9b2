#include "chart/panel.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* The edges of the plot within its panel. */
enum { LEFT = 58, RIGHT = MT_PANEL_WIDTH - 22, TOP = 34, BOTTOM = MT_PANEL_HEIGHT - 46 };
enum { MOST_DOTS = 30 };

/* What the lines of a panel hold. The numbers are infinite if no value is finite. */
typedef struct extent {
    double least, greatest; /* of the values to show */
    double bulk;            /* the greatest value, but for each line's highest twentieth */
    double peak;            /* the greatest value before smoothing */
    bool is_schedule, has_not_finite;
} extent;

typedef struct panel {
    mt_canvas *canvas;
    const mt_axis *steps;
    mt_axis values;
} panel;

/* A line's last value is what its reader wants most, so that counts unless it has exploded. */
static double bulk_of(const double *values, int count)
{
    const int left_out = count < 3 ? 0 : (count + 19) / 20;
    double bulk = -INFINITY;
    for (int i = 0; i < count; i++) {
        int above = 0;
        for (int other = 0; other < count; other++)
            above += other != i && values[other] >= values[i];
        bulk = above >= left_out ? fmax(bulk, values[i]) : bulk;
    }
    return count > 0 && values[count - 1] <= 100 * fabs(bulk) ? fmax(bulk, values[count - 1]) : bulk;
}

/* The value that the axis makes room for. Of the noise around a moving average it takes in only a part, since
 * all of it would flatten the lines that matter. */
static double value_to_show(const mt_line *line, int bin)
{
    const double value = mt_curve_value(line->curve, bin);
    if (line->form != MT_LINE_SMOOTHED && line->form != MT_LINE_WITH_NOISE)
        return value;
    const double smoothed = mt_curve_smoothed(line->curve, bin);
    return line->form == MT_LINE_SMOOTHED ? smoothed : smoothed + (value - smoothed) / 3;
}

static void measure(const mt_line *line, extent *e)
{
    const mt_curve *curve = line->curve;
    double values[MT_CURVE_BINS];
    int count = 0;
    for (int bin = 0; bin < curve->count; bin++) {
        const double value = value_to_show(line, bin);
        e->peak = fmax(e->peak, mt_curve_value(curve, bin));
        e->has_not_finite |= curve->bins[bin].finite < curve->bins[bin].points;
        e->least = fmin(e->least, value);
        e->greatest = fmax(e->greatest, value);
        if (!isnan(value))
            values[count++] = value;
    }
    e->bulk = fmax(e->bulk, bulk_of(values, count));
    e->is_schedule |= line->form == MT_LINE_SCHEDULE;
}

static mt_axis choose_axis(const extent *e)
{
    if (!isfinite(e->least))
        return mt_axis_linear(0, 1);
    if (e->is_schedule)
        return mt_axis_linear(fmin(e->least, 0), e->greatest);
    const double spread = e->bulk - e->least;
    const bool dwarfs = e->bulk != 0 && e->greatest > 3 * fabs(e->bulk) && e->greatest > e->bulk + 3 * spread;
    const double high = dwarfs ? fmin(e->bulk + spread / 4, e->greatest) : e->greatest;
    return e->least >= 1e-100 && high >= 100 * e->least ? mt_axis_log(e->least, high)
                                                        : mt_axis_linear(e->least, high);
}

static double x_of(const panel *p, double step)
{
    return LEFT + (RIGHT - LEFT) * mt_axis_place(p->steps, step);
}

static double y_of(const panel *p, double value)
{
    return BOTTOM - (BOTTOM - TOP) * mt_axis_place(&p->values, value);
}

static void draw_axes(const panel *p)
{
    mt_canvas *c = p->canvas;
    for (const mt_tick *tick = p->values.ticks; tick < p->values.ticks + p->values.tick_count; tick++) {
        const double y = y_of(p, tick->value);
        mt_canvas_put(c, "<path stroke=\"#e4e4e4\" d=\"M%d %.1fH%d\"/>\n", LEFT, y, RIGHT);
        mt_canvas_text(c, LEFT - 8, y + 4, "class=\"value\" text-anchor=\"end\" fill=\"#555\"", tick->label);
    }
    for (const mt_tick *tick = p->steps->ticks; tick < p->steps->ticks + p->steps->tick_count; tick++) {
        const double x = x_of(p, tick->value);
        mt_canvas_put(c, "<path stroke=\"#888\" d=\"M%.1f %dv4\"/>\n", x, BOTTOM);
        mt_canvas_text(c, x, BOTTOM + 18, "class=\"step\" text-anchor=\"middle\" fill=\"#555\"", tick->label);
    }
    mt_canvas_put(c, "<path stroke=\"#888\" d=\"M%d %dH%d\"/>\n", LEFT, BOTTOM, RIGHT);
}

/* The line below the axis names it, and makes room for any notes on the values. */
static void draw_caption(const panel *p, const extent *e)
{
    char peak[48] = "";
    char note[128];
    if (isfinite(e->greatest) && mt_axis_place(&p->values, e->greatest) > 1.001)
        snprintf(peak, sizeof peak, ", peak of %.3g not shown", e->peak);
    snprintf(note, sizeof note, "%s%s%s", p->values.is_log ? ", log scale" : "", peak,
             e->has_not_finite ? ", \u00d7 not finite" : "");
    mt_canvas_text(p->canvas, strlen(note) > 26 ? LEFT + 12 : (LEFT + RIGHT) / 2, BOTTOM + 34,
                   "text-anchor=\"middle\" fill=\"#555\"", "step");
    if (*note)
        mt_canvas_text(p->canvas, RIGHT, BOTTOM + 34,
                       "class=\"note\" text-anchor=\"end\" font-size=\"11\" font-style=\"italic\"", note + 2);
}

/* A stroke that starts with "h0" is a dot if no other point follows. */
static void draw_path(const panel *p, const mt_line *line, double (*value_of)(const mt_curve *, int),
                      const char *attributes)
{
    mt_canvas_put(p->canvas, "<path %s clip-path=\"url(#plot)\" ", attributes);
    mt_canvas_stroke(p->canvas, line->style);
    mt_canvas_put(p->canvas, " d=\"");
    bool is_joined = false;
    for (int bin = 0; bin < line->curve->count; bin++) {
        const double value = value_of(line->curve, bin);
        if (!isnan(value))
            mt_canvas_put(p->canvas, is_joined ? "L%.1f %.1f" : "M%.1f %.1fh0",
                          x_of(p, mt_curve_step(line->curve, bin)), y_of(p, value));
        is_joined = !isnan(value);
    }
    mt_canvas_put(p->canvas, "\"/>\n");
}

static void draw_marks(const panel *p, const mt_line *line)
{
    const mt_curve *curve = line->curve;
    const char *colour = mt_style_colour(line->style);
    const bool has_dots = curve->count == 1 || (line->form == MT_LINE_EXACT && line->style < MT_COLOURS &&
                                                curve->count <= MOST_DOTS);
    double last_cross = -INFINITY;
    for (int bin = 0; bin < curve->count; bin++) {
        const double x = x_of(p, mt_curve_step(curve, bin));
        const double y = y_of(p, mt_curve_value(curve, bin));
        if (has_dots && curve->bins[bin].finite > 0 && y > TOP - 1)
            mt_canvas_put(p->canvas, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\" fill=\"%s\"/>\n", x, y, colour);
        if (curve->bins[bin].finite < curve->bins[bin].points && fabs(x - last_cross) >= 9) {
            mt_canvas_put(
                p->canvas,
                "<path class=\"cross\" stroke=\"%s\" stroke-width=\"1.5\" d=\"M%.1f %dl6 6m0-6l-6 6\"/>\n",
                colour, x - 3, TOP - 3);
            last_cross = x;
        }
    }
}

static void draw_line(const panel *p, const mt_line *line)
{
    const bool is_smoothed = line->form == MT_LINE_SMOOTHED || line->form == MT_LINE_WITH_NOISE;
    if (line->form == MT_LINE_WITH_NOISE)
        draw_path(p, line, mt_curve_value, "class=\"noise\" opacity=\"0.2\"");
    draw_path(p, line, is_smoothed ? mt_curve_smoothed : mt_curve_value,
              "class=\"line\" stroke-width=\"1.8\"");
    draw_marks(p, line);
}

void mt_define_panels(mt_canvas *canvas)
{
    mt_canvas_put(canvas, "<clipPath id=\"plot\"><rect y=\"%d\" width=\"%d\" height=\"%d\"/></clipPath>\n",
                  TOP - 2, MT_PANEL_WIDTH, BOTTOM - TOP + 4);
}

void mt_draw_panel(mt_canvas *canvas, int x, int y, const char *title, const mt_axis *steps,
                   const mt_line *lines, int count)
{
    extent e = {INFINITY, -INFINITY, -INFINITY, -INFINITY};
    for (const mt_line *line = lines; line < lines + count; line++)
        if (strcmp(line->panel, title) == 0)
            measure(line, &e);
    const panel p = {canvas, steps, choose_axis(&e)};
    mt_canvas_put(canvas, "<g class=\"panel\" transform=\"translate(%d %d)\">\n", x, y);
    mt_canvas_text(canvas, LEFT, TOP - 12, "class=\"title\" font-size=\"13\" font-weight=\"bold\"", title);
    draw_caption(&p, &e);
    draw_axes(&p);
    for (const mt_line *line = lines; line < lines + count; line++)
        if (line->curve->count > 0 && strcmp(line->panel, title) == 0)
            draw_line(&p, line);
    mt_canvas_put(canvas, "</g>\n");
}
