#include "format/svg.h"

#include "format/file.h"
#include "format/utf8.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In pixels. LETTER_WIDTH is a generous mean, since the font is the viewer's choice. */
enum { WIDTH = MT_SVG_WIDTH, LEAST_HEIGHT = 160, MOST_HEIGHT = 800, LONGEST_BAR = 120 };
enum { MARGIN = 12, LINE_HEIGHT = 20, SAMPLE_WIDTH = 24, LETTER_WIDTH = 7 };

const mt_file_kind mt_svg_kind = {"picture that --plot drew", "<svg ",
                                  "font-size=\"13\" stroke-linejoin=\"round\">\n"};

mt_status mt_svg_start(mt_svg *svg, mt_error *err)
{
    *svg = (mt_svg){.scale = 1};
    svg->out = open_memstream(&svg->text, &svg->size);
    if (!svg->out)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory for a plot");
    return MT_OK;
}

/* The opening tag comes last, when the picture's height is known. */
static mt_status save(const mt_svg *svg, const char *path, mt_error *err)
{
    char head[320];
    const int height = svg->height + MARGIN / 2;
    const int size =
        snprintf(head, sizeof head,
                 "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" "
                 "font-family=\"sans-serif\" font-size=\"13\" stroke-linejoin=\"round\">\n"
                 "<rect width=\"%d\" height=\"%d\" fill=\"white\"/>\n",
                 WIDTH, height, WIDTH, height, WIDTH, height);
    return mt_file_replace(path, (mt_bytes[]){{head, (size_t)size}, {svg->text, svg->size}}, 2, err);
}

mt_status mt_svg_finish(mt_svg *svg, mt_status drawn, const char *path, mt_error *err)
{
    fputs("</svg>\n", svg->out);
    bool is_whole = !ferror(svg->out);
    if ((fclose(svg->out) != 0 || !is_whole) && drawn == MT_OK)
        drawn = mt_fail(err, MT_NO_MEMORY, "%s: out of host memory while drawing it", path);
    if (drawn == MT_OK)
        drawn = save(svg, path, err);
    free(svg->text);
    return drawn;
}

void mt_svg_view(mt_svg *svg, mt_extent extent)
{
    const double spans[] = {extent.high[0] - extent.low[0], extent.high[1] - extent.low[1]};
    svg->scale = fmin(WIDTH / spans[0], MOST_HEIGHT / spans[1]);
    svg->height = (int)fmax(round(spans[1] * svg->scale), LEAST_HEIGHT);
    for (int axis = 0; axis < 2; axis++) {
        const double middle = (extent.low[axis] + extent.high[axis]) / 2;
        const double half = (axis == 0 ? WIDTH : svg->height) / svg->scale / 2;
        svg->view.low[axis] = middle - half;
        svg->view.high[axis] = middle + half;
    }
}

/* Turns a point of the plane into pixels from the top left. Returns whether it can be drawn. */
static bool to_pixels(const mt_svg *svg, double *x, double *y)
{
    *x = (*x - svg->view.low[0]) * svg->scale;
    *y = (svg->view.high[1] - *y) * svg->scale;
    return fabs(*x) < 1e6 && fabs(*y) < 1e6;
}

void mt_svg_line(mt_svg *svg, const char *role, const mt_pen *pen)
{
    fprintf(svg->out, "<path class=\"%s\" stroke=\"%s\" stroke-width=\"%g\" fill=\"%s\"%s d=\"", role,
            pen->colour, pen->width, pen->fill ? pen->fill : "none",
            pen->is_dashed ? " stroke-dasharray=\"5 4\"" : "");
    svg->points = 0;
}

void mt_svg_point(mt_svg *svg, double x, double y)
{
    if (to_pixels(svg, &x, &y))
        fprintf(svg->out, "%c%.1f %.1f", svg->points++ ? 'L' : 'M', x, y);
}

void mt_svg_gap(mt_svg *svg)
{
    svg->points = 0;
}

void mt_svg_end_line(mt_svg *svg, const mt_pen *pen)
{
    fprintf(svg->out, "%s\"/>\n", pen->fill && svg->points ? "Z" : "");
}

static void put_dot(mt_svg *svg, const char *role, const mt_pen *pen, double x, double y, double radius)
{
    fprintf(svg->out,
            "<circle class=\"%s\" cx=\"%.1f\" cy=\"%.1f\" r=\"%g\" stroke=\"%s\" stroke-width=\"%g\" "
            "fill=\"%s\"/>\n",
            role, x, y, radius, pen->colour, pen->width, pen->fill ? pen->fill : "none");
}

void mt_svg_dot(mt_svg *svg, const char *role, const mt_pen *pen, double x, double y, double radius)
{
    if (to_pixels(svg, &x, &y))
        put_dot(svg, role, pen, x, y, radius);
}

const char *mt_svg_next_character(const char **text, char out[MT_SVG_CHARACTER_BYTES])
{
    uint32_t code = mt_utf8_next(text);
    if (code < ' ' || code == 0xfffe || code == 0xffff)
        code = MT_REPLACEMENT_CHARACTER;
    if (code > '~' || code == '<' || code == '>' || code == '&')
        snprintf(out, MT_SVG_CHARACTER_BYTES, "&#%u;", (unsigned)code);
    else
        snprintf(out, MT_SVG_CHARACTER_BYTES, "%c", (int)code);
    return out;
}

/* Ends a text element whose attributes have been written. */
static void put_text(mt_svg *svg, const char *text)
{
    fputc('>', svg->out);
    for (char escaped[MT_SVG_CHARACTER_BYTES]; *text;)
        fputs(mt_svg_next_character(&text, escaped), svg->out);
    fputs("</text>\n", svg->out);
}

void mt_svg_text(mt_svg *svg, double x, double y, const char *attributes, const char *text)
{
    fprintf(svg->out, "<text x=\"%.1f\" y=\"%.1f\" %s", x, y, attributes);
    put_text(svg, text);
}

/* Each label is written twice: first as a white outline, which keeps it legible over lines. */
void mt_svg_label(mt_svg *svg, const char *colour, double x, double y, const char *text)
{
    if (!to_pixels(svg, &x, &y))
        return;
    for (int is_outline = 1; is_outline >= 0; is_outline--) {
        fprintf(svg->out,
                "<text %s x=\"%.1f\" y=\"%.1f\" text-anchor=\"middle\" font-size=\"11\" fill=\"%s\"",
                is_outline ? "stroke=\"white\" stroke-width=\"3\"" : "class=\"label\"", x, y + 4, colour);
        put_text(svg, text);
    }
}

/* Adds a white row to the picture, which hides whatever was drawn below the view. */
static void add_row(mt_svg *svg)
{
    fprintf(svg->out, "<rect y=\"%d\" width=\"%d\" height=\"%d\" fill=\"white\"/>\n", svg->height, WIDTH,
            LINE_HEIGHT + MARGIN);
    svg->height += LINE_HEIGHT;
}

/* The greatest of 1, 2 and 5 times a power of ten that is at most `limit`. */
static double round_length(double limit)
{
    const double power = pow(10, floor(log10(limit)));
    return power * (limit >= 5 * power ? 5 : limit >= 2 * power ? 2 : 1);
}

void mt_svg_caption(mt_svg *svg, const char *title, const char *unit)
{
    const double length = round_length(LONGEST_BAR / svg->scale);
    const double bar_start = WIDTH - MARGIN - length * svg->scale;
    char label[48];
    snprintf(label, sizeof label, "%g %s", length, unit);
    add_row(svg);
    fprintf(svg->out, "<path stroke=\"#999999\" d=\"M0 %dH%d\"/>\n", svg->height - LINE_HEIGHT, WIDTH);
    fprintf(svg->out, "<text class=\"title\" x=\"%d\" y=\"%d\"", MARGIN, svg->height - 4);
    put_text(svg, title);
    fprintf(svg->out, "<path class=\"scale\" stroke=\"black\" stroke-width=\"2\" d=\"M%.1f %dH%d\"/>\n",
            bar_start, svg->height - 8, WIDTH - MARGIN);
    fprintf(svg->out, "<text class=\"scale\" x=\"%.1f\" y=\"%d\" text-anchor=\"end\"", bar_start - 6,
            svg->height - 4);
    put_text(svg, label);
    svg->legend_end = WIDTH;
}

void mt_svg_legend(mt_svg *svg, const mt_pen *pen, const char *text)
{
    const int sample_width = pen->fill ? SAMPLE_WIDTH / 2 : SAMPLE_WIDTH;
    const int width = MARGIN + sample_width + MARGIN / 2 + LETTER_WIDTH * (int)strlen(text);
    if (svg->legend_end + width > WIDTH) {
        add_row(svg);
        svg->legend_end = 0;
    }
    const int left = svg->legend_end + MARGIN;
    const int middle = svg->height - 8;
    if (pen->fill) {
        put_dot(svg, "legend", pen, left + sample_width / 2.0, middle, 4);
    } else {
        mt_svg_line(svg, "legend", pen);
        fprintf(svg->out, "M%d %dh%d", left, middle, sample_width);
        mt_svg_end_line(svg, pen);
    }
    fprintf(svg->out, "<text x=\"%d\" y=\"%d\"", left + sample_width + MARGIN / 2, svg->height - 4);
    put_text(svg, text);
    svg->legend_end += width;
}
