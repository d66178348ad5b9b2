#include "chart/chart.h"

#include "base/numeric.h"
#include "chart/panel.h"
#include "format/utf8.h"

#include <math.h>
#include <stdio.h>

#define MARK "class=\"mixtrain-chart\""

/* Lengths in pixels. */
enum { MARGIN = 20, TITLE_HEIGHT = 44, LEGEND_HEIGHT = 20, SAMPLE_WIDTH = 26, LETTER_WIDTH = 7 };
enum { LABEL_COLUMNS = 48, LABEL_BYTES = 1024 };

const mt_file_kind mt_chart_kind = {"chart that mixtrain drew", "<svg ", MARK};

static bool starts_panel(const mt_chart *chart, const mt_line *line)
{
    for (const mt_line *earlier = chart->lines; earlier < line; earlier++)
        if (earlier->curve->count > 0 && strcmp(earlier->panel, line->panel) == 0)
            return false;
    return line->curve->count > 0;
}

/* Returns a line that is drawn in the least style above `style`, or NULL. */
static const mt_line *next_style(const mt_chart *chart, int style)
{
    const mt_line *next = NULL;
    for (const mt_line *line = chart->lines; line < chart->lines + chart->count; line++)
        if (line->curve->count > 0 && line->style > style && (!next || line->style < next->style))
            next = line;
    return next;
}

/* A long label keeps its end, which is where the names of runs tend to differ. */
static const char *shorten(const char *label, char text[LABEL_BYTES])
{
    const char *kept = label;
    for (int64_t columns = mt_utf8_columns(label); columns > LABEL_COLUMNS;)
        columns -= mt_character_columns(mt_utf8_next(&kept));
    snprintf(text, LABEL_BYTES, "%s%s", kept > label ? "\u2026" : "", kept);
    return text;
}

/* Returns the legend's number of rows, and draws it unless `canvas` is NULL. */
static int lay_out_legend(const mt_chart *chart, int width, mt_canvas *canvas)
{
    int rows = 0;
    int x = width;
    for (const mt_line *line = next_style(chart, -1); line; line = next_style(chart, line->style)) {
        char label[LABEL_BYTES];
        const int needed =
            SAMPLE_WIDTH + 8 + LETTER_WIDTH * (int)mt_utf8_columns(shorten(line->label, label));
        if (x + needed > width - MARGIN) {
            rows++;
            x = MARGIN;
        }
        const int y = TITLE_HEIGHT + LEGEND_HEIGHT * rows - LEGEND_HEIGHT / 2;
        if (canvas) {
            mt_canvas_put(canvas, "<path d=\"M%d %dh%d\" stroke-width=\"2.2\" ", x, y, SAMPLE_WIDTH);
            mt_canvas_stroke(canvas, line->style);
            mt_canvas_put(canvas, "/>\n");
            mt_canvas_text(canvas, x + SAMPLE_WIDTH + 8, y + 4, "class=\"label\"", label);
        }
        x += needed + 24;
    }
    return rows;
}

static mt_axis axis_of_steps(const mt_chart *chart)
{
    double first = INFINITY;
    double last = 0;
    for (const mt_line *line = chart->lines; line < chart->lines + chart->count; line++) {
        for (int bin = 0; bin < line->curve->count; bin++) {
            first = fmin(first, mt_curve_step(line->curve, bin));
            last = fmax(last, mt_curve_step(line->curve, bin));
        }
    }
    return mt_axis_of_steps(fmin(first, last), last);
}

mt_status mt_chart_write(const mt_chart *chart, const mt_new_file *file, mt_error *err)
{
    int panels = 0;
    for (const mt_line *line = chart->lines; line < chart->lines + chart->count; line++)
        panels += starts_panel(chart, line);
    const int columns = panels == 3 || panels > 4 ? 3 : 2;
    const int width = columns * MT_PANEL_WIDTH;
    const int top = TITLE_HEIGHT + LEGEND_HEIGHT * lay_out_legend(chart, width, NULL) + 6;
    const int height = top + MT_PANEL_HEIGHT * (int)mt_ceil_div(panels, columns) + 6;
    mt_canvas canvas = {file, err};
    mt_canvas_put(&canvas,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" " MARK " width=\"%d\" height=\"%d\" "
                  "viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\" "
                  "stroke-linecap=\"round\" stroke-linejoin=\"round\">\n"
                  "<rect width=\"%d\" height=\"%d\" fill=\"white\"/>\n",
                  width, height, width, height, width, height);
    mt_define_panels(&canvas);
    mt_canvas_text(&canvas, MARGIN, 30, "class=\"heading\" font-size=\"17\" font-weight=\"bold\"",
                   chart->title);
    mt_canvas_text(&canvas, width - MARGIN, 30, "class=\"subtitle\" text-anchor=\"end\" fill=\"#555\"",
                   chart->subtitle);
    lay_out_legend(chart, width, &canvas);
    const mt_axis steps = axis_of_steps(chart);
    int drawn = 0;
    for (const mt_line *line = chart->lines; line < chart->lines + chart->count; line++) {
        if (!starts_panel(chart, line))
            continue;
        mt_draw_panel(&canvas, drawn % columns * MT_PANEL_WIDTH, top + drawn / columns * MT_PANEL_HEIGHT,
                      line->panel, &steps, chart->lines, chart->count);
        drawn++;
    }
    mt_canvas_put(&canvas, "</svg>\n");
    return mt_canvas_flush(&canvas);
}
