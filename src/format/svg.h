/* svg.h - draw lines in a square view of the plane, with y upwards, and save them as an SVG file.
 *
 * The order of calls is mt_svg_start, mt_svg_view, the lines, the legend and scale bar, and mt_svg_finish.
 * Allocates. */
#ifndef MT_FORMAT_SVG_H
#define MT_FORMAT_SVG_H

#include "format/overwrite.h"

#include <stdio.h>

typedef struct mt_pen {
    const char *colour; /* any SVG colour, such as "black" or "#1f77b4" */
    double width;       /* in pixels */
    bool is_dashed;
    const char *fill; /* the colour to close and fill the line with; NULL leaves it open */
} mt_pen;

typedef struct mt_svg {
    FILE *out; /* a memory stream that writes to `text` and `size` */
    char *text;
    size_t size;
    double left, top, scale;  /* the view's top left corner in the plane, and pixels per unit */
    int points, legend_lines; /* points of the current stroke, and lines of the legend so far */
} mt_svg;

/* Starts a picture in memory. If this succeeds, mt_svg_finish must follow. */
mt_status mt_svg_start(mt_svg *svg, mt_error *err);
/* Frees the picture. If `drawn` is MT_OK, saves it to `path` first; otherwise returns `drawn`. */
mt_status mt_svg_finish(mt_svg *svg, mt_status drawn, const char *path, mt_error *err);

/* Shows the square of side `span` that is centred on (x, y). */
void mt_svg_view(mt_svg *svg, double x, double y, double span);
/* Begins a line. Give its points, and then call mt_svg_end_line with the same pen. `role` becomes the path's
 * class attribute. */
void mt_svg_line(mt_svg *svg, const char *role, const mt_pen *pen);
/* Adds a point to the current line. A point that is not finite, or is a million pixels away, is left out. */
void mt_svg_point(mt_svg *svg, double x, double y);
/* Lifts the pen: the next point is not joined to the previous one. */
void mt_svg_gap(mt_svg *svg);
void mt_svg_end_line(mt_svg *svg, const mt_pen *pen);

/* Adds a line to the legend, with a sample of `pen` unless that is NULL. `text` may hold any bytes. */
void mt_svg_legend(mt_svg *svg, const mt_pen *pen, const char *text);
/* Draws a bar of `length` units at the bottom left, labelled "LENGTH UNIT". */
void mt_svg_scale_bar(mt_svg *svg, double length, const char *unit);

enum { MT_SVG_CHARACTER_BYTES = 16 };
/* Writes the character at *text as the text of an element, moves *text past it, and returns `out`. Markup and
 * non-ASCII characters become references, and those that XML forbids become U+FFFD. Does not allocate. */
const char *mt_svg_next_character(const char **text, char out[MT_SVG_CHARACTER_BYTES]);

/* The pictures that mt_svg_finish writes. */
extern const mt_file_kind mt_svg_kind;

#endif
