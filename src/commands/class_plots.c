#include "commands/class_plots.h"

#include "format/svg_page.h"

#include <math.h>

/* In pixels, on a page of MT_SVG_WIDTH. */
enum { MARGIN = 20, LINE = 16, LETTER = 7 };
enum { MATRIX_SIDE = 660, LARGEST_CELL = 60, TILE_STEP = 121, THUMBNAIL = 112, PORTRAIT = 224, BAR = 420 };
enum { MATRIX_CLASSES = 40, NAME_COLUMNS = 22, TILES_IN_ROW = 8, MISTAKES_SHOWN = 24, CLASSES_RANKED = 5 };
enum { TEXT_BYTES = 160 };

#define RIGHT_COLOUR "#0072b2"
#define WRONG_COLOUR "#d55e00"
#define HEADING "font-size=\"15\" font-weight=\"bold\""
#define SMALL "font-size=\"11\" "
#define GREY "fill=\"#666666\" "

static void put_class(mt_svg *svg, double x, double y, const char *attributes, const mt_prediction_form *form,
                      int64_t number, int most_columns)
{
    char room[MT_CLASS_NUMBER_BYTES];
    mt_svg_fit_text(svg, x, y, attributes, mt_class_name(form, number, room), most_columns);
}

static void put_percent(mt_svg *svg, double x, double y, const char *attributes, double share)
{
    char text[TEXT_BYTES];
    snprintf(text, sizeof text, "%.1f%%", 100 * share);
    mt_svg_text(svg, x, y, attributes, isnan(share) ? "-" : text);
}

/* Where the matrix lies on the page. */
typedef struct grid {
    int32_t chosen[MATRIX_CLASSES];
    int count;
    int left, top, cell;
    int name_width; /* of the longest name that is shown */
} grid;

/* A cell's shade is the root of its share of the row, so that rare mistakes show too. */
static void draw_cell(mt_svg *svg, const grid *g, int row, int col, int64_t samples, int64_t of_row)
{
    const int x = g->left + col * g->cell;
    const int y = g->top + row * g->cell;
    const double shade = sqrt((double)samples / (double)of_row);
    const int digits = snprintf(NULL, 0, "%lld", (long long)samples);
    const double size = fmin(13, 1.5 * g->cell / fmax(digits, 2.4));
    fprintf(svg->out,
            "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\" fill-opacity=\"%.2f\"/>\n", x, y,
            g->cell, g->cell, row == col ? RIGHT_COLOUR : WRONG_COLOUR, shade);
    fprintf(svg->out,
            "<text class=\"count\" x=\"%.1f\" y=\"%.1f\" font-size=\"%.1f\" text-anchor=\"middle\" "
            "fill=\"%s\">%lld</text>\n",
            x + g->cell / 2.0, y + g->cell / 2.0 + 0.35 * size, size, shade > 0.75 ? "white" : "black",
            (long long)samples);
}

static void draw_class(mt_svg *svg, const mt_confusion *c, const grid *g, int i)
{
    const int32_t number = g->chosen[i];
    const double middle = (i + 0.5) * g->cell + 4;
    char slanted[TEXT_BYTES];
    int64_t row[MATRIX_CLASSES];
    snprintf(slanted, sizeof slanted, "class=\"predicted\" transform=\"rotate(-60 %.1f %d)\"",
             g->left + middle, g->top - 6);
    if (g->name_width < g->cell)
        put_class(svg, g->left + middle - 4, g->top - 6, "class=\"predicted\" text-anchor=\"middle\"",
                  &c->form, number, NAME_COLUMNS);
    else
        put_class(svg, g->left + middle, g->top - 6, slanted, &c->form, number, NAME_COLUMNS);
    put_class(svg, g->left - 8, g->top + middle, "class=\"true\" text-anchor=\"end\"", &c->form, number,
              NAME_COLUMNS);
    put_percent(svg, g->left + g->count * g->cell + 64, g->top + middle,
                "class=\"accuracy\" text-anchor=\"end\"", mt_class_accuracy(&c->classes[number]));
    mt_confusion_row(c, number, g->chosen, g->count, row);
    for (int col = 0; col < g->count; col++)
        if (row[col] > 0)
            draw_cell(svg, g, i, col, row[col], c->classes[number].samples);
}

static void draw_matrix(mt_svg *svg, const mt_confusion *c)
{
    char text[TEXT_BYTES];
    grid g;
    int longest = 1;
    g.count = mt_confusion_choose(c, MATRIX_CLASSES, g.chosen);
    for (int i = 0; i < g.count; i++)
        longest =
            (int)mt_max(longest, (int64_t)strnlen(mt_class_name(&c->form, g.chosen[i], text), NAME_COLUMNS));
    g.cell = (int)mt_min(LARGEST_CELL, MATRIX_SIDE / g.count);
    g.name_width = LETTER * longest;
    g.left = 2 * MARGIN + LINE + g.name_width;
    g.top = 3 * MARGIN + LINE + (int)mt_max(g.name_width, LINE);
    const int side = g.count * g.cell;
    int length =
        snprintf(text, sizeof text, "Accuracy %.2f%% on %lld samples",
                 100.0 * (double)(c->samples - c->mistakes) / (double)c->samples, (long long)c->samples);
    if (g.count < c->form.cols)
        snprintf(text + length, sizeof text - (size_t)length, "; %d of %lld classes, the most often confused",
                 g.count, (long long)c->form.cols);
    mt_svg_text(svg, MARGIN, MARGIN + 8, HEADING, text);
    mt_svg_text(svg, g.left + side / 2.0, 2 * MARGIN + LINE, GREY "text-anchor=\"middle\"",
                "predicted class");
    mt_svg_text(svg, -g.top - side / 2.0, MARGIN + 10,
                GREY "text-anchor=\"middle\" transform=\"rotate(-90)\"", "true class");
    mt_svg_text(svg, g.left + side + 64, g.top + 2, GREY SMALL "text-anchor=\"end\"", "accuracy");
    for (int i = 0; i < g.count; i++)
        draw_class(svg, c, &g, i);
    for (int at = 0; at <= side; at += g.cell)
        fprintf(svg->out, "<path stroke=\"#dddddd\" d=\"M%d %dh%dM%d %dv%d\"/>\n", g.left, g.top + at, side,
                g.left + at, g.top, side);
    svg->height = g.top + side + MARGIN;
}

static mt_status draw_sample(const mt_setup *setup, void *reader, int64_t sample, mt_svg *svg, int x, int y,
                             int side, mt_error *err)
{
    mt_source source;
    if (!setup->model->exports.thumbnail)
        return MT_OK;
    MT_TRY(mt_set_fetch(&setup->valid_set, sample, &source, err));
    if (setup->model->exports.thumbnail(reader, source, svg, x, y, side, err) != MT_OK)
        return mt_set_blame(&setup->valid_set, sample, err);
    return MT_OK;
}

static mt_status draw_mistakes(const mt_setup *setup, void *reader, const mt_confusion *c, mt_svg *svg,
                               mt_error *err)
{
    const int shown = (int)mt_min(c->mistakes, MISTAKES_SHOWN);
    const int side = setup->model->exports.thumbnail ? THUMBNAIL : 0;
    const int top = svg->height + 2 * MARGIN + LINE;
    char text[TEXT_BYTES];
    snprintf(text, sizeof text, "Mistakes: %lld, the worst first", (long long)c->mistakes);
    mt_svg_text(svg, MARGIN, svg->height + MARGIN, HEADING, shown > 0 ? text : "No mistakes");
    if (shown > 0)
        fprintf(svg->out,
                "<text x=\"%d\" y=\"%d\" " GREY ">Each with its <tspan fill=\"" RIGHT_COLOUR
                "\">true class</tspan>, the <tspan fill=\"" WRONG_COLOUR
                "\">predicted class and its probability</tspan>, and its name</text>\n",
                MARGIN, svg->height + MARGIN + LINE + 4);
    svg->height = top;
    for (int i = 0; i < shown; i++) {
        const mt_outcome *o = &c->outcomes[i];
        const int x = MARGIN + i % TILES_IN_ROW * TILE_STEP;
        const int y = top + i / TILES_IN_ROW * (side + 4 * LINE) + side;
        char room[MT_SAMPLE_NAME_BYTES];
        fputs("<g class=\"mistake\">\n", svg->out);
        MT_TRY(draw_sample(setup, reader, o->sample, svg, x, y - side, side, err));
        put_class(svg, x, y + LINE, SMALL "fill=\"" RIGHT_COLOUR "\"", &c->form, o->label, 19);
        put_class(svg, x, y + 2 * LINE - 2, SMALL "fill=\"" WRONG_COLOUR "\"", &c->form, o->predicted, 12);
        put_percent(svg, x + THUMBNAIL, y + 2 * LINE - 2,
                    SMALL "text-anchor=\"end\" fill=\"" WRONG_COLOUR "\"", o->confidence);
        mt_svg_fit_text(svg, x, y + 3 * LINE - 5, GREY "font-size=\"9\"",
                        mt_path_name(mt_set_name(&setup->valid_set, o->sample, room)), 22);
        fputs("</g>\n", svg->out);
        svg->height = y + 4 * LINE;
    }
    return MT_OK;
}

mt_status mt_plot_confusion(const mt_setup *setup, void *reader, const mt_confusion *c, mt_svg *svg,
                            mt_error *err)
{
    draw_matrix(svg, c);
    return draw_mistakes(setup, reader, c, svg, err);
}

/* Writes the likeliest classes to `ranked`, and then the label unless it is among them. Returns how many. */
static int rank_classes(const mt_prediction *p, int64_t label, int64_t ranked[CLASSES_RANKED + 1])
{
    int count = 0;
    for (int64_t number = 0; number < p->cols; number++) {
        int at = count;
        for (; at > 0 && p->values[number] > p->values[ranked[at - 1]]; at--)
            ranked[at] = ranked[at - 1];
        ranked[at] = number;
        count += count < CLASSES_RANKED;
    }
    bool lacks_label = label >= 0;
    for (int i = 0; i < count; i++)
        lacks_label &= ranked[i] != label;
    ranked[count] = label;
    return count + lacks_label;
}

mt_status mt_plot_classes(const mt_setup *setup, void *reader, const mt_prediction *p, mt_svg *svg,
                          mt_error *err)
{
    const mt_prediction_form form = setup->model->exports.form(setup->model_state);
    const int64_t label = (int64_t)mt_figure_value(p->figures, MT_LABEL_FIGURE);
    const double total = mt_log_sum_exp(p->values, p->cols);
    const int top = MARGIN + 2 * LINE;
    const int left = MARGIN + (setup->model->exports.thumbnail ? PORTRAIT : 0) + LETTER * (NAME_COLUMNS + 4);
    int64_t ranked[CLASSES_RANKED + 1];
    const int count = rank_classes(p, label, ranked);
    mt_svg_fit_text(svg, MARGIN, MARGIN + 8, "class=\"title\"", p->name, 130);
    for (int i = 0; i < count; i++) {
        const double share = exp(p->values[ranked[i]] - total);
        const double length = isnan(share) ? 0 : share * BAR;
        const int y = top + i * (2 * LINE + 4);
        put_class(svg, left - 8, y + LINE + 1, "class=\"class\" text-anchor=\"end\"", &form, ranked[i],
                  NAME_COLUMNS);
        fprintf(svg->out, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"24\" fill=\"%s\"/>\n", left, y,
                length, label < 0 || ranked[i] == label ? RIGHT_COLOUR : WRONG_COLOUR);
        put_percent(svg, left + length + 6, y + LINE + 1, "class=\"probability\"", share);
        if (ranked[i] == label)
            mt_svg_text(svg, left + length + 62, y + LINE + 1, GREY, "true class");
    }
    svg->height = top + PORTRAIT + MARGIN;
    return draw_sample(setup, reader, p->sample, svg, MARGIN, top, PORTRAIT, err);
}
