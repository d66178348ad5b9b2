/* svg.h - draw lines in a view of the plane, with y upwards, and save them as an SVG file.
 *
 * The order of calls is mt_svg_start, mt_svg_view, the drawing, mt_svg_caption, the legend, and
 * mt_svg_finish. Allocates. */
#ifndef MT_FORMAT_SVG_H
#define MT_FORMAT_SVG_H

#include "format/overwrite.h"

#include <stdio.h>

enum { MT_SVG_WIDTH = 1000 }; /* of every picture, in pixels */

typedef struct mt_pen {
    const char *colour; /* any SVG colour, such as "black" or "#1f77b4" */
    double width;       /* in pixels */
    bool is_dashed;
    const char *fill; /* the colour to close and fill the line with; NULL leaves it open */
} mt_pen;

/* A rectangle of the plane: its least and its greatest x and y. */
typedef struct mt_extent {
    double low[2], high[2];
} mt_extent;

typedef struct mt_svg {
    FILE *out; /* a memory stream that writes to `text` and `size` */
    char *text;
    size_t size;
    mt_extent view; /* what the picture shows of the plane */
    double scale;   /* pixels per unit */
    int points;     /* of the current stroke so far */
    int height;     /* of the picture so far, in pixels. The caption and the legend add to it */
    int legend_end; /* where the legend's last row ends, in pixels from the left */
} mt_svg;

/* Starts a picture in memory. If this succeeds, mt_svg_finish must follow. */
mt_status mt_svg_start(mt_svg *svg, mt_error *err);
/* Frees the picture. If `drawn` is MT_OK, saves it to `path` first; otherwise returns `drawn`. */
mt_status mt_svg_finish(mt_svg *svg, mt_status drawn, const char *path, mt_error *err);

/* Shows at least `extent`, which must be finite and not empty, as large as fits. The picture's width is
 * fixed, and its height follows from the extent's shape. */
void mt_svg_view(mt_svg *svg, mt_extent extent);
/* Begins a line. Give its points, and then call mt_svg_end_line with the same pen. `role` becomes the path's
 * class attribute. */
void mt_svg_line(mt_svg *svg, const char *role, const mt_pen *pen);
/* Adds a point to the current line. A point that is not finite, or is a million pixels away, is left out. */
void mt_svg_point(mt_svg *svg, double x, double y);
/* Lifts the pen: the next point is not joined to the previous one. */
void mt_svg_gap(mt_svg *svg);
void mt_svg_end_line(mt_svg *svg, const mt_pen *pen);

/* Draws a disc of `radius` pixels, outlined and filled by `pen`, unless mt_svg_point would leave its centre
 * out. */
void mt_svg_dot(mt_svg *svg, const char *role, const mt_pen *pen, double x, double y, double radius);
/* Writes `text` centred on (x, y), unless mt_svg_point would leave that out. */
void mt_svg_label(mt_svg *svg, const char *colour, double x, double y, const char *text);

/* Writes `text`, which may hold any bytes, at a place in pixels. `attributes` is markup. */
void mt_svg_text(mt_svg *svg, double x, double y, const char *attributes, const char *text);

/* Ends the drawing, and writes `title` below it, with a scale bar in `unit`. `title` may hold any bytes. */
void mt_svg_caption(mt_svg *svg, const char *title, const char *unit);
/* Adds an entry to the legend, with a sample of `pen`: a dot if it fills, and else a line. */
void mt_svg_legend(mt_svg *svg, const mt_pen *pen, const char *text);

enum { MT_SVG_CHARACTER_BYTES = 16 };
/* Writes the character at *text as the text of an element, moves *text past it, and returns `out`. Markup and
 * non-ASCII characters become references, and those that XML forbids become U+FFFD. Does not allocate. */
const char *mt_svg_next_character(const char **text, char out[MT_SVG_CHARACTER_BYTES]);

/* The pictures that mt_svg_finish writes. */
extern const mt_file_kind mt_svg_kind;

#endif
