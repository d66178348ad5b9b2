/* svg.h - draw a square view of the plane, with y upwards, as an SVG file. Allocates. */
#ifndef MT_FORMAT_SVG_H
#define MT_FORMAT_SVG_H

#include "base/error.h"

#include <stdio.h>

typedef struct mt_pen {
    const char *colour;
    double width; /* in pixels */
    bool is_dashed;
    const char *fill; /* not NULL: the line is closed and filled */
} mt_pen;

typedef struct mt_svg {
    FILE *out;
    char *text;
    size_t size;
    double left, top, scale;
    int points, legend_lines;
} mt_svg;

/* If this succeeds, mt_svg_finish must follow. */
mt_status mt_svg_start(mt_svg *svg, mt_error *err);
/* If `drawn` is MT_OK, writes the file. */
mt_status mt_svg_finish(mt_svg *svg, mt_status drawn, const char *path, mt_error *err);

/* Before any line: show the square of side `span` around (x, y). */
void mt_svg_view(mt_svg *svg, double x, double y, double span);
/* A line is a pen, any number of points, and an end. `role` becomes its class. */
void mt_svg_line(mt_svg *svg, const char *role, const mt_pen *pen);
void mt_svg_point(mt_svg *svg, double x, double y);
/* The next point starts a new stroke. */
void mt_svg_gap(mt_svg *svg);
void mt_svg_end_line(mt_svg *svg, const mt_pen *pen);

/* After the lines. Any bytes may be given as text. `pen` may be NULL. */
void mt_svg_legend(mt_svg *svg, const mt_pen *pen, const char *text);
void mt_svg_scale_bar(mt_svg *svg, double length, const char *unit);

#endif
