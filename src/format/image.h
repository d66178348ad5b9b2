/* image.h - read PNG and JPEG files, upright and at the size that the caller wants.
 *
 * A file's contents tell its format. Messages start with a verb, as in "is damaged ...", so the caller must
 * put the file's name before them. Both functions allocate, and may run on several threads at once. */
#ifndef MT_FORMAT_IMAGE_H
#define MT_FORMAT_IMAGE_H

#include "format/file.h"
#include "format/resize.h"

enum { MT_MOST_IMAGE_PIXELS = 1 << 27, MT_MOST_IMAGE_SIDE = 65500 };

typedef struct mt_image_info {
    mt_image_form form; /* once it is upright */
    int orientation;    /* as in EXIF; 0 and 1 mean that it is stored upright */
    bool has_alpha;
    bool lacks_library;    /* after a failure: the file may be good, but this build cannot read its format */
    int64_t decoder_bytes; /* that the format's library takes to decode it, roughly */
} mt_image_info;

/* Whether these first bytes of a file are those of a PNG or a JPEG file. */
bool mt_is_image(mt_bytes head);
/* Reads a file's header. Refuses an image beyond the limits above. */
mt_status mt_image_describe(mt_bytes file, mt_image_info *info, mt_error *err);
/* Writes the image to `out` in the `wanted` form, over white where it is transparent. Refuses a file that is
 * damaged or truncated, and then leaves `out` as it is. */
mt_status mt_image_decode(mt_bytes file, const mt_image_form *wanted, void *out, mt_error *err);

static inline int64_t mt_image_bytes(const mt_image_form *form)
{
    return form->height * form->width * form->channels * form->value_bytes;
}

/* ---- For the reader of each format ---- */

/* Fills *info, and unless `resizer` is NULL, starts that and gives it every row. */
typedef mt_status mt_image_reader(mt_bytes file, mt_image_info *info, mt_resizer *resizer, mt_error *err);
mt_image_reader mt_read_png, mt_read_jpeg;

/* Checks the sizes in *info, which are still as stored, and makes them those of the upright image. */
mt_status mt_image_accept(mt_image_info *info, mt_error *err);
/* Fail for a damaged file, and in a build that lacks the format's library. */
mt_status mt_image_fail(const char *format, const char *cause, mt_error *err);
mt_status mt_image_lacks_library(const char *format, const char *library, const char *package, mt_error *err);

#endif
