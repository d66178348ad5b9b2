/* svg_page.h - text and images for an mt_svg that has no view of the plane.
 *
 * Places are in pixels from the top left, and the caller sets the picture's `height`. Allocates. */
#ifndef MT_FORMAT_SVG_PAGE_H
#define MT_FORMAT_SVG_PAGE_H

#include "format/svg.h"

/* Writes `text`, which may hold any bytes. `attributes` is markup. A text of over `most_columns` letters
 * loses its middle, and is kept whole as the element's tooltip. */
void mt_svg_fit_text(mt_svg *svg, double x, double y, const char *attributes, const char *text,
                     int most_columns);
/* Embeds an image of [height, width, 3] bytes, as large as fits in a square of `side` at (x, y). */
mt_status mt_svg_image(mt_svg *svg, double x, double y, double side, const uint8_t *rgb, int width,
                       int height, mt_error *err);

#endif
