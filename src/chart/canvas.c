#include "chart/canvas.h"

#include "format/svg.h"

#include <stdarg.h>

enum { MARKUP_BYTES = 512 };

mt_status mt_canvas_flush(mt_canvas *c)
{
    if (c->status == MT_OK)
        c->status = mt_file_write_all(c->file->fd, c->file->path, c->buffer, c->used, c->err);
    c->used = 0;
    return c->status;
}

void mt_canvas_put(mt_canvas *c, const char *format, ...)
{
    if (c->used + MARKUP_BYTES >= sizeof c->buffer)
        mt_canvas_flush(c);
    va_list arguments;
    va_start(arguments, format);
    const int size = vsnprintf(c->buffer + c->used, MARKUP_BYTES + 1, format, arguments);
    va_end(arguments);
    if (size >= 0 && size <= MARKUP_BYTES)
        c->used += (size_t)size;
    else if (c->status == MT_OK)
        c->status = mt_fail(c->err, MT_INTERNAL, "%s: an element takes %d bytes", c->file->path, size);
}

void mt_canvas_text(mt_canvas *c, double x, double y, const char *attributes, const char *text)
{
    mt_canvas_put(c, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
    for (char escaped[MT_SVG_CHARACTER_BYTES]; *text;)
        mt_canvas_put(c, "%s", mt_svg_next_character(&text, escaped));
    mt_canvas_put(c, "</text>\n");
}

/* Okabe and Ito's palette for colour-blind readers, without its yellow, which is faint on white. */
const char *mt_style_colour(int style)
{
    static const char *const colours[MT_COLOURS] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                    "#e69f00", "#56b4e9", "#333333"};
    return colours[style % MT_COLOURS];
}

void mt_canvas_stroke(mt_canvas *c, int style)
{
    static const char *const dashes[] = {"none", "6 5", "0.5 4", "9 4 0.5 4"};
    mt_canvas_put(c, "fill=\"none\" stroke=\"%s\" stroke-dasharray=\"%s\"", mt_style_colour(style),
                  dashes[style / MT_COLOURS % MT_COUNT(dashes)]);
}
