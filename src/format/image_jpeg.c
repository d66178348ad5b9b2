/* image_jpeg.c - read JPEG files through libjpeg-turbo, which reports an error by a long jump. */
#include "format/image.h"

#if MT_HAVE_JPEG
#include "base/numeric.h"
#include "format/exif.h"

#include <setjmp.h>
#include <stdio.h> /* jpeglib.h needs it */

#include <jerror.h>
#include <jpeglib.h>

enum {
    MOST_SCANS = 500,    /* each scan of a progressive file passes over the whole image */
    LEAST_SHRINKING = 3, /* that the library's cheaper and coarser scaling leaves to the resizer */
    BUFFERED_ROWS = 64,  /* by the library, at most */
    LIBRARY_BYTES = 256 << 10
};

typedef struct reading {
    struct jpeg_decompress_struct jpeg; /* first, so that the library's callbacks find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf on_error;
    mt_error *err;
} reading;

static void on_error(j_common_ptr jpeg)
{
    reading *r = (reading *)jpeg;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    mt_image_fail("JPEG", jpeg->err->msg_code == JWRN_JPEG_EOF ? "it is truncated" : message, r->err);
    if (jpeg->err->msg_code == JERR_IMAGE_TOO_BIG)
        mt_image_accept(&(mt_image_info){{r->jpeg.image_height, r->jpeg.image_width}}, r->err);
    if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY)
        mt_error_set(r->err, MT_NO_MEMORY, "out of host memory for libjpeg");
    longjmp(r->on_error, 1);
}

/* The library only warns of lost pixels, and makes them up. The warnings named here lose none, and cameras
 * and editors do cause them. */
static void on_message(j_common_ptr jpeg, int level)
{
    const int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_ADOBE_XFORM &&
        code != JWRN_NOT_SEQUENTIAL)
        on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg)
{
    reading *r = (reading *)jpeg;
    if (r->jpeg.input_scan_number <= MOST_SCANS)
        return;
    mt_image_fail("JPEG", "it has too many scans", r->err);
    longjmp(r->on_error, 1);
}

static mt_status read_header(reading *r, mt_bytes file, mt_image_info *info)
{
    struct jpeg_decompress_struct *jpeg = &r->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &r->progress;
    jpeg_mem_src(jpeg, file.data, file.size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->jpeg_color_space == JCS_UNKNOWN)
        return mt_image_fail("JPEG", "its channels are neither grey nor colours", r->err);
    *info = (mt_image_info){{jpeg->image_height, jpeg->image_width, jpeg->num_components == 1 ? 1 : 3, 1}};
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker && !info->orientation;
         marker = marker->next)
        info->orientation = mt_exif_orientation((mt_bytes){marker->data, marker->data_length});
    const int64_t rows = BUFFERED_ROWS + (jpeg_has_multiple_scans(jpeg) ? info->form.height : 0);
    info->decoder_bytes =
        LIBRARY_BYTES + rows * info->form.width * jpeg->num_components * (int64_t)sizeof(JCOEF);
    return mt_image_accept(info, r->err);
}

/* Adobe's programs, which write nearly all such files, store each ink inverted. */
static void cmyk_to_rgb(uint8_t *row, int64_t width, bool is_inverted)
{
    const int flip = is_inverted ? 0 : UINT8_MAX;
    for (int64_t x = 0; x < width; x++) {
        const int light = row[4 * x + 3] ^ flip;
        for (int c = 0; c < 3; c++)
            row[3 * x + c] = (uint8_t)(((row[4 * x + c] ^ flip) * light + UINT8_MAX / 2) / UINT8_MAX);
    }
}

static mt_status read_rows(reading *r, const mt_image_info *info, mt_resizer *resizer)
{
    struct jpeg_decompress_struct *jpeg = &r->jpeg;
    const int64_t shrinking =
        mt_min(info->form.height / resizer->wanted.height, info->form.width / resizer->wanted.width);
    uint8_t *row;
    while (jpeg->scale_denom < DCTSIZE && shrinking >= 2 * (int64_t)jpeg->scale_denom * LEAST_SHRINKING)
        jpeg->scale_denom *= 2;
    jpeg_start_decompress(jpeg);
    const mt_image_form stored = {jpeg->output_height, jpeg->output_width, info->form.channels, 1};
    MT_TRY(mt_resizer_start(resizer, stored, info->orientation, r->err));
    MT_NEW(&resizer->heap, row, stored.width * jpeg->output_components, r->err);
    while (jpeg->output_scanline < jpeg->output_height) {
        jpeg_read_scanlines(jpeg, &row, 1);
        if (jpeg->out_color_space == JCS_CMYK)
            cmyk_to_rgb(row, stored.width, jpeg->saw_Adobe_marker);
        mt_resizer_add_row(resizer, row);
    }
    jpeg_finish_decompress(jpeg);
    return MT_OK;
}

static mt_status read_or_jump(reading *r, mt_bytes file, mt_image_info *info, mt_resizer *resizer)
{
    if (setjmp(r->on_error))
        return r->err->status;
    MT_TRY(read_header(r, file, info));
    return resizer ? read_rows(r, info, resizer) : MT_OK;
}

mt_status mt_read_jpeg(mt_bytes file, mt_image_info *info, mt_resizer *resizer, mt_error *err)
{
    reading r = {.progress = {on_progress}, .err = err};
    r.jpeg.err = jpeg_std_error(&r.errors);
    r.errors.error_exit = on_error;
    r.errors.emit_message = on_message;
    const mt_status status = read_or_jump(&r, file, info, resizer);
    jpeg_destroy_decompress(&r.jpeg);
    return status;
}
#else
mt_status mt_read_jpeg(mt_bytes file, mt_image_info *info, mt_resizer *resizer, mt_error *err)
{
    (void)file;
    (void)resizer;
    info->lacks_library = true;
    return mt_image_lacks_library("JPEG", "libjpeg-turbo", "libjpeg-dev", err);
}
#endif
