/* image_codec.h - what image.c shares with the readers of each format. */
#ifndef MT_FORMAT_IMAGE_CODEC_H
#define MT_FORMAT_IMAGE_CODEC_H

#include "format/resize.h"

/* Fills *info, and unless `resizer` is NULL, starts that and gives it every row. */
typedef mt_status mt_image_reader(mt_bytes file, mt_image_info *info, mt_resizer *resizer, mt_error *err);
mt_image_reader mt_read_png, mt_read_jpeg;

/* Checks the sizes in *info, which are still as stored, and makes them those of the upright image. */
mt_status mt_image_accept(mt_image_info *info, mt_error *err);
/* Fail for a damaged file, and in a build that lacks the format's library. */
mt_status mt_image_fail(const char *format, const char *cause, mt_error *err);
mt_status mt_image_lacks_library(const char *format, const char *library, const char *package, mt_error *err);

#endif
