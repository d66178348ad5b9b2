/* canvas.h - write a chart's SVG elements to a file through a fixed buffer, since a stream would allocate. */
#ifndef MT_CHART_CANVAS_H
#define MT_CHART_CANVAS_H

#include "format/file.h"

/* Start it as {file, err}. It keeps the first failure, and writes nothing after that. */
typedef struct mt_canvas {
    const mt_new_file *file;
    mt_error *err;
    mt_status status;
    size_t used;
    char buffer[16384];
} mt_canvas;

/* Appends markup of up to 512 bytes. */
void mt_canvas_put(mt_canvas *canvas, const char *format, ...) MT_PRINTF(2, 3);
/* Appends a text element. `attributes` is markup, and `text` may hold any bytes. */
void mt_canvas_text(mt_canvas *canvas, double x, double y, const char *attributes, const char *text);
/* Appends the attributes of a stroke in a style, which is any number from 0. */
void mt_canvas_stroke(mt_canvas *canvas, int style);
/* Writes what is left in the buffer, and returns the first failure. */
mt_status mt_canvas_flush(mt_canvas *canvas);

/* Styles go through the colours with solid lines, and then again with each of three kinds of dashes. */
enum { MT_COLOURS = 7 };
const char *mt_style_colour(int style);

#endif
