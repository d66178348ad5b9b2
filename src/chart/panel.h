/* panel.h - draw the lines that share a pair of axes.
 *
 * The range of values is chosen to show most of each line well. A few values that dwarf the rest, as a first
 * loss may, go off the scale, and a note gives the greatest. A range that still spans a factor of 100 becomes
 * logarithmic. Values that are not finite are crosses along the top. Nothing here allocates. */
#ifndef MT_CHART_PANEL_H
#define MT_CHART_PANEL_H

#include "chart/axis.h"
#include "chart/canvas.h"
#include "chart/line.h"

enum { MT_PANEL_WIDTH = 460, MT_PANEL_HEIGHT = 300 }; /* in pixels, with its title and labels */

/* Writes the definitions that panels refer to. Call it once, before the first panel. */
void mt_define_panels(mt_canvas *canvas);
/* Draws those of the `count` lines whose panel is `title`, with its top left corner at (x, y). */
void mt_draw_panel(mt_canvas *canvas, int x, int y, const char *title, const mt_axis *steps,
                   const mt_line *lines, int count);

#endif
