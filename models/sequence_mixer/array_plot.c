/* array_plot.c - pictures of a sample of arrays: its x, and its prediction beside its y. */
#include "chart/axis.h"
#include "format/svg_page.h"
#include "sequence_mixer/arrays.h"

#include <float.h>

enum { MOST_CURVES = 6, MOST_PANELS = 6, MOST_LETTERS = 100 };
enum {
    LEFT = 84,
    WIDTH = MT_SVG_WIDTH - LEFT - 24,
    TITLE = 30,
    ABOVE = 26,
    HEIGHT = 130,
    BELOW = 10
}; /* pixels */

static const mt_pen truth_pen = {"#0072b2", 1.2}, prediction_pen = {"#d55e00", 2};

/* A rectangle of the picture, in pixels. */
typedef struct box {
    double left, top, width, height;
} box;

/* `count` values that lie `stride` apart. NaN leaves a gap. */
typedef struct curve {
    const double *values;
    int64_t count, stride;
} curve;

static mt_axis axis_for(const curve *curves, int count)
{
    double least = INFINITY, most = -INFINITY;
    for (const curve *c = curves; c < curves + count; c++) {
        for (int64_t i = 0; i < c->count; i++) {
            least = fmin(least, c->values[i * c->stride]);
            most = fmax(most, c->values[i * c->stride]);
        }
    }
    return least <= most ? mt_axis_linear(least, most) : mt_axis_linear(0, 1);
}

/* A value with no neighbour is a dot. So is each value unless `is_joined`. */
static void draw_curve(mt_svg *svg, box b, const mt_axis *axis, curve c, bool is_joined, const char *role,
                       const mt_pen *pen)
{
    mt_svg_line(svg, role, pen);
    for (int64_t i = 0; i < c.count; i++) {
        const double *value = c.values + i * c.stride;
        const bool starts = !is_joined || i == 0 || isnan(value[-c.stride]);
        const bool ends = !is_joined || i + 1 == c.count || isnan(value[c.stride]);
        if (!isnan(*value))
            fprintf(svg->out, "%c%.1f %.1f%s", starts ? 'M' : 'L',
                    b.left + b.width * ((double)i + 0.5) / (double)c.count,
                    b.top + b.height * (1 - mt_axis_place(axis, *value)),
                    starts && ends ? "m-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0" : "");
    }
    mt_svg_end_line(svg, pen);
}

/* Channels may have any units, so each of the first few is drawn on a scale of its own. */
static void draw_inputs(mt_svg *svg, box b, const mt_example *e)
{
    static const char *const colours[MOST_CURVES] = {"#333333", "#009e73", "#cc79a7",
                                                     "#e69f00", "#56b4e9", "#999999"};
    const mt_sequence_config *c = &e->model->config;
    fprintf(svg->out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"#f5f5f5\"/>\n",
            b.left, b.top, b.width, b.height);
    for (int64_t j = 0; j < mt_min(c->in_channels, MOST_CURVES); j++) {
        const curve channel = {e->x + j, c->num_tokens, c->in_channels};
        const mt_axis axis = axis_for(&channel, 1);
        draw_curve(svg, b, &axis, channel, true, "input", &(mt_pen){colours[j], 1});
    }
}

mt_status mt_draw_example(void *example, mt_source source, mt_svg *svg, double x, double y, double side,
                          mt_error *err)
{
    MT_TRY(mt_example_load(example, source, err));
    draw_inputs(svg, (box){x, y, side, side}, example);
    return MT_OK;
}

/* Adds room for a plot to the picture, under a heading. */
static box add_panel(mt_svg *svg, const char *heading)
{
    const box b = {LEFT, svg->height + ABOVE, WIDTH, HEIGHT};
    mt_svg_fit_text(svg, LEFT, b.top - 8, "class=\"heading\" font-weight=\"bold\"", heading, MOST_LETTERS);
    svg->height += ABOVE + HEIGHT + BELOW;
    return b;
}

static void draw_outcome(mt_svg *svg, const char *heading, curve truth, curve prediction, bool is_joined)
{
    const box b = add_panel(svg, heading);
    const mt_axis axis = axis_for((curve[]){truth, prediction}, 2);
    for (const mt_tick *tick = axis.ticks; tick < axis.ticks + axis.tick_count; tick++) {
        const double y = b.top + b.height * (1 - mt_axis_place(&axis, tick->value));
        fprintf(svg->out, "<path stroke=\"#e0e0e0\" d=\"M%d %.1fh%d\"/>\n", LEFT, y, WIDTH);
        mt_svg_fit_text(svg, LEFT - 8, y + 4,
                        "class=\"value\" text-anchor=\"end\" font-size=\"11\" fill=\"#555\"", tick->label,
                        MOST_LETTERS);
    }
    draw_curve(svg, b, &axis, truth, is_joined, "truth", &truth_pen);
    draw_curve(svg, b, &axis, prediction, is_joined, "prediction", &prediction_pen);
}

/* Writes a prediction in the shape of its targets: logits become their likeliest class. */
static void as_targets(const mt_sequence_config *c, const mt_prediction *p, double *out)
{
    for (int64_t row = 0; row < p->rows; row++) {
        const float *values = p->values + row * p->cols;
        int64_t best = 0;
        for (int64_t j = 0; j < p->cols; j++) {
            const double value = p->precise ? p->precise[row * p->cols + j] : values[j];
            best = values[j] > values[best] ? j : best;
            if (!mt_predicts_classes(c))
                *out++ = fabs(value) <= FLT_MAX ? value : NAN;
        }
        if (mt_predicts_classes(c))
            *out++ = (double)best;
    }
}

mt_status mt_plot_example(void *example, mt_source source, const mt_prediction *p, mt_svg *svg, mt_error *err)
{
    mt_example *e = example;
    const mt_sequence_config *c = &e->model->config;
    const mt_shape y = mt_target_shape(c);
    char heading[MOST_LETTERS];
    mt_heap work = {0};
    double *predicted;
    MT_TRY(mt_example_load(e, source, err));
    MT_NEW(&work, predicted, y.tokens * y.cols, err);
    as_targets(c, p, predicted);
    mt_svg_fit_text(svg, LEFT, TITLE - 8, "class=\"title\" font-size=\"15\"", p->name, MOST_LETTERS);
    svg->height = TITLE;
    snprintf(heading, sizeof heading, "x: %lld of %lld channels, each on its own scale",
             (long long)mt_min(c->in_channels, MOST_CURVES), (long long)c->in_channels);
    draw_inputs(svg, add_panel(svg, heading), e);
    const bool is_sequence = mt_is_choice(c->task, "sequence");
    if (!is_sequence)
        draw_outcome(svg, "y", (curve){e->y, y.cols, 1}, (curve){predicted, y.cols, 1}, false);
    for (int64_t j = 0; is_sequence && j < mt_min(y.cols, MOST_PANELS); j++) {
        snprintf(heading, sizeof heading, "y: channel %lld of %lld", (long long)j + 1, (long long)y.cols);
        draw_outcome(svg, heading, (curve){e->y + j, y.tokens, y.cols},
                     (curve){predicted + j, y.tokens, y.cols}, true);
    }
    svg->legend_end = MT_SVG_WIDTH;
    if (e->has_targets)
        mt_svg_legend(svg, &truth_pen, "truth");
    mt_svg_legend(svg, &prediction_pen, "prediction");
    mt_heap_free(&work);
    return MT_OK;
}
