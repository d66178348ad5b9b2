#include "format/svg.h"

#include "format/file.h"
#include "format/utf8.h"

#include <math.h>
#include <stdlib.h>

enum { SIDE = 720, MARGIN = 12, LINE_HEIGHT = 18, SAMPLE_WIDTH = 28 };

const mt_file_kind mt_svg_kind = {"picture that --plot drew", "<svg ",
                                  "font-size=\"13\" stroke-linejoin=\"round\">\n"};

mt_status mt_svg_start(mt_svg *svg, mt_error *err)
{
    *svg = (mt_svg){.scale = 1};
    svg->out = open_memstream(&svg->text, &svg->size);
    if (!svg->out)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory for a plot");
    fprintf(svg->out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" "
            "font-family=\"sans-serif\" font-size=\"13\" stroke-linejoin=\"round\">\n"
            "<rect width=\"%d\" height=\"%d\" fill=\"white\"/>\n",
            SIDE, SIDE, SIDE, SIDE, SIDE, SIDE);
    return MT_OK;
}

mt_status mt_svg_finish(mt_svg *svg, mt_status drawn, const char *path, mt_error *err)
{
    fputs("</svg>\n", svg->out);
    bool is_whole = !ferror(svg->out);
    if ((fclose(svg->out) != 0 || !is_whole) && drawn == MT_OK)
        drawn = mt_fail(err, MT_NO_MEMORY, "%s: out of host memory while drawing it", path);
    if (drawn == MT_OK)
        drawn = mt_file_replace(path, &(mt_bytes){svg->text, svg->size}, 1, err);
    free(svg->text);
    return drawn;
}

void mt_svg_view(mt_svg *svg, double x, double y, double span)
{
    svg->left = x - span / 2;
    svg->top = y + span / 2;
    svg->scale = SIDE / span;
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
    double across = (x - svg->left) * svg->scale;
    double down = (svg->top - y) * svg->scale;
    if (fabs(across) < 1e6 && fabs(down) < 1e6)
        fprintf(svg->out, "%c%.1f %.1f", svg->points++ ? 'L' : 'M', across, down);
}

void mt_svg_gap(mt_svg *svg)
{
    svg->points = 0;
}

void mt_svg_end_line(mt_svg *svg, const mt_pen *pen)
{
    fprintf(svg->out, "%s\"/>\n", pen->fill && svg->points ? "Z" : "");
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

static void put_text(mt_svg *svg, int x, int y, const char *text)
{
    fprintf(svg->out, "<text x=\"%d\" y=\"%d\">", x, y);
    for (char escaped[MT_SVG_CHARACTER_BYTES]; *text;)
        fputs(mt_svg_next_character(&text, escaped), svg->out);
    fputs("</text>\n", svg->out);
}

void mt_svg_legend(mt_svg *svg, const mt_pen *pen, const char *text)
{
    int top = MARGIN / 2 + LINE_HEIGHT * svg->legend_lines++;
    fprintf(svg->out, "<rect y=\"%d\" width=\"%d\" height=\"%d\" fill=\"white\" opacity=\"0.85\"/>\n", top,
            pen ? SIDE / 4 : SIDE, LINE_HEIGHT);
    if (pen) {
        mt_svg_line(svg, "legend", pen);
        fprintf(svg->out, "M%d %dh%d", MARGIN, top + LINE_HEIGHT / 2, SAMPLE_WIDTH);
        mt_svg_end_line(svg, pen);
    }
    put_text(svg, pen ? 2 * MARGIN + SAMPLE_WIDTH : MARGIN, top + LINE_HEIGHT - 4, text);
}

void mt_svg_scale_bar(mt_svg *svg, double length, const char *unit)
{
    char label[48];
    snprintf(label, sizeof label, "%g %s", length, unit);
    fprintf(svg->out, "<path stroke=\"black\" stroke-width=\"2\" d=\"M%d %dh%.1f\"/>\n", MARGIN,
            SIDE - MARGIN, length * svg->scale);
    put_text(svg, MARGIN, SIDE - MARGIN - 6, label);
}
