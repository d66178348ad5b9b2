/* image_png.c - read PNG files through libpng, which reports an error by a long jump. */
#include "format/image.h"

#if MT_HAVE_PNG
#include "format/bytes.h"
#include "format/exif.h"
#include "format/zip.h"

#include <png.h>
#include <string.h>

enum { SIGNATURE_BYTES = 8, CHUNK_HEAD_BYTES = 8, CHUNK_FRAME_BYTES = 12, LIBRARY_BYTES = 256 << 10 };

typedef struct reading {
    mt_bytes file;
    size_t offset;
    mt_error *err;
    png_structp png;
    png_infop header;
} reading;

static void on_error(png_structp png, png_const_charp message)
{
    mt_image_fail("PNG", message, ((reading *)png_get_error_ptr(png))->err);
    png_longjmp(png, 1);
}

/* Warnings are about chunks that hold no pixels. */
static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static void read_bytes(png_structp png, png_bytep out, size_t size)
{
    reading *r = png_get_io_ptr(png);
    if (size > r->file.size - r->offset)
        png_error(png, "it is truncated");
    memcpy(out, (const char *)r->file.data + r->offset, size);
    r->offset += size;
}

/* The chunk may follow the pixels, where libpng would come to it too late. */
static int orientation_of(mt_bytes file)
{
    const uint8_t *bytes = file.data;
    for (uint64_t at = SIGNATURE_BYTES, size = 0; at + CHUNK_FRAME_BYTES <= file.size;
         at += CHUNK_FRAME_BYTES + size) {
        size = mt_big_endian(bytes + at, 4);
        if (memcmp(bytes + at + 4, "eXIf", 4) == 0 && size <= file.size - at - CHUNK_FRAME_BYTES)
            return mt_exif_orientation((mt_bytes){bytes + at + CHUNK_HEAD_BYTES, size});
    }
    return 0;
}

static bool is_grey(const reading *r)
{
    png_colorp palette = NULL;
    int count = 0;
    if (png_get_color_type(r->png, r->header) != PNG_COLOR_TYPE_PALETTE)
        return !(png_get_color_type(r->png, r->header) & PNG_COLOR_MASK_COLOR);
    png_get_PLTE(r->png, r->header, &palette, &count);
    for (int i = 0; i < count; i++)
        if (palette[i].red != palette[i].green || palette[i].red != palette[i].blue)
            return false;
    return true;
}

static mt_status read_header(reading *r, mt_image_info *info)
{
    png_set_read_fn(r->png, r, read_bytes);
    png_set_user_limits(r->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);         /* ours give a better message */
    png_set_keep_unknown_chunks(r->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); /* text and profiles may be huge */
    png_read_info(r->png, r->header);
    const int64_t rows = png_get_image_height(r->png, r->header);
    *info = (mt_image_info){{rows, png_get_image_width(r->png, r->header), is_grey(r) ? 1 : 3,
                             png_get_bit_depth(r->png, r->header) == 16 ? 2 : 1},
                            orientation_of(r->file),
                            (png_get_color_type(r->png, r->header) & PNG_COLOR_MASK_ALPHA) ||
                                png_get_valid(r->png, r->header, PNG_INFO_tRNS)};
    const int64_t widest_row = info->form.width * 4 * info->form.value_bytes;
    MT_TRY(mt_image_accept(info, r->err));
    if ((uint64_t)rows * png_get_rowbytes(r->png, r->header) / MT_MOST_INFLATION > r->file.size)
        return mt_image_fail("PNG", "it is too short for its pixels", r->err);
    const bool is_interlaced = png_get_interlace_type(r->png, r->header) != PNG_INTERLACE_NONE;
    info->decoder_bytes = LIBRARY_BYTES + widest_row * (3 + (is_interlaced ? rows : 0));
    return MT_OK;
}

/* An interlaced image has no complete row before its last pass, so all its rows are held. */
static mt_status read_rows(const reading *r, const mt_image_info *info, mt_resizer *resizer)
{
    png_set_expand(r->png);
    const int passes = png_set_interlace_handling(r->png);
    png_read_update_info(r->png, r->header);
    const mt_image_form stored = {png_get_image_height(r->png, r->header),
                                  png_get_image_width(r->png, r->header), png_get_channels(r->png, r->header),
                                  info->form.value_bytes};
    const int64_t row_bytes = (int64_t)png_get_rowbytes(r->png, r->header);
    const int64_t stride = passes > 1 ? row_bytes : 0;
    uint8_t *rows;
    MT_TRY(mt_resizer_start(resizer, stored, info->orientation, r->err));
    MT_NEW(&resizer->heap, rows, row_bytes + stride * (stored.height - 1), r->err);
    for (int pass = 1; pass <= passes; pass++) {
        for (int64_t y = 0; y < stored.height; y++) {
            png_read_row(r->png, rows + y * stride, NULL);
            if (pass == passes)
                mt_resizer_add_row(resizer, rows + y * stride);
        }
    }
    png_read_end(r->png, NULL);
    return MT_OK;
}

static mt_status read_or_jump(reading *r, mt_image_info *info, mt_resizer *resizer)
{
    if (setjmp(png_jmpbuf(r->png)))
        return MT_BAD_INPUT;
    MT_TRY(read_header(r, info));
    return resizer ? read_rows(r, info, resizer) : MT_OK;
}

mt_status mt_read_png(mt_bytes file, mt_image_info *info, mt_resizer *resizer, mt_error *err)
{
    reading r = {file, .err = err};
    r.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &r, on_error, on_warning);
    r.header = png_create_info_struct(r.png);
    const mt_status status = r.header ? read_or_jump(&r, info, resizer)
                                      : mt_fail(err, MT_NO_MEMORY, "out of host memory for libpng");
    png_destroy_read_struct(&r.png, &r.header, NULL);
    return status;
}
#else
mt_status mt_read_png(mt_bytes file, mt_image_info *info, mt_resizer *resizer, mt_error *err)
{
    (void)file;
    (void)resizer;
    info->lacks_library = true;
    return mt_image_lacks_library("PNG", "libpng", "libpng-dev", err);
}
#endif
