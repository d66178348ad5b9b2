#include "format/svg_page.h"

#include "base/memory.h"
#include "format/utf8.h"

#include <libdeflate.h>
#include <string.h>

/* Writes the characters of `text` that end by column `cut_from`, and those that start at `cut_to` or later.
 */
static void put_escaped(mt_svg *svg, const char *text, int64_t cut_from, int64_t cut_to)
{
    bool has_ellipsis = false;
    for (int64_t column = 0, end = 0; *text; column = end) {
        char escaped[MT_SVG_CHARACTER_BYTES];
        const char *character = text;
        end += mt_character_columns(mt_utf8_next(&text));
        const bool is_cut = end > cut_from && column < cut_to;
        if (!is_cut || !has_ellipsis)
            fputs(is_cut ? "&#8230;" : mt_svg_next_character(&character, escaped), svg->out);
        has_ellipsis |= is_cut;
    }
}

void mt_svg_fit_text(mt_svg *svg, double x, double y, const char *attributes, const char *text,
                     int most_columns)
{
    const int64_t columns = mt_utf8_columns(text);
    const int64_t half = (most_columns - 1) / 2;
    fprintf(svg->out, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
    put_escaped(svg, text, half, columns > most_columns ? columns - half : 0);
    if (columns > most_columns) {
        fputs("<title>", svg->out);
        put_escaped(svg, text, 0, 0);
        fputs("</title>", svg->out);
    }
    fputs("</text>\n", svg->out);
}

static uint8_t *put_big_endian(uint8_t *at, size_t value)
{
    for (int shift = 24; shift >= 0; shift -= 8)
        *at++ = (uint8_t)(value >> shift);
    return at;
}

/* Completes the PNG chunk at `at`, whose `size` bytes of data are in place 8 bytes on. Returns its end. */
static uint8_t *close_chunk(uint8_t *at, const char type[4], size_t size)
{
    memcpy(put_big_endian(at, size), type, 4);
    return put_big_endian(at + 8 + size, libdeflate_crc32(0, at + 4, 4 + size));
}

/* libpng is optional, so the three chunks of an 8-bit RGB file are written here. */
static mt_status encode_png(mt_heap *heap, const uint8_t *rgb, size_t width, size_t height, mt_bytes *out,
                            mt_error *err)
{
    enum { FRAME_BYTES = 8 + 25 + 12 + 12, LEVEL = 6 };
    static const uint8_t signature[] = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};
    static const uint8_t form[] = {8, 2, 0, 0, 0};
    const size_t line = 1 + 3 * width; /* a line starts with its filter, which is none */
    const size_t room = libdeflate_zlib_compress_bound(NULL, line * height);
    uint8_t *lines, *png;
    MT_NEW(heap, lines, line * height, err);
    MT_NEW(heap, png, FRAME_BYTES + room, err);
    for (size_t y = 0; y < height; y++)
        memcpy(lines + y * line + 1, rgb + y * (line - 1), line - 1);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(LEVEL);
    if (!compressor)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory for a plot");
    memcpy(png, signature, sizeof signature);
    uint8_t *at = png + sizeof signature;
    memcpy(put_big_endian(put_big_endian(at + 8, width), height), form, sizeof form);
    at = close_chunk(at, "IHDR", 8 + sizeof form);
    at = close_chunk(at, "IDAT", libdeflate_zlib_compress(compressor, lines, line * height, at + 8, room));
    libdeflate_free_compressor(compressor);
    *out = (mt_bytes){png, (size_t)(close_chunk(at, "IEND", 0) - png)};
    return MT_OK;
}

static void put_base64(mt_svg *svg, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            fputc(at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=', svg->out);
    }
}

mt_status mt_svg_image(mt_svg *svg, double x, double y, double side, const uint8_t *rgb, int width,
                       int height, mt_error *err)
{
    mt_heap heap = {0};
    mt_bytes png = {0};
    const mt_status status = encode_png(&heap, rgb, (size_t)width, (size_t)height, &png, err);
    fprintf(svg->out,
            "<image x=\"%.1f\" y=\"%.1f\" width=\"%g\" height=\"%g\" image-rendering=\"optimizeSpeed\" "
            "style=\"image-rendering:pixelated\" href=\"data:image/png;base64,",
            x, y, side, side);
    put_base64(svg, png.data, png.size);
    fputs("\"/>\n", svg->out);
    mt_heap_free(&heap);
    return status;
}
