/* resize.h - resize an image row by row as it is decoded, and turn it upright.
 *
 * The filter is a triangle that widens when the image shrinks: bilinear with antialiasing, as in Pillow and
 * torchvision. Only one source row is held. An image that keeps its size keeps its values exactly. */
#ifndef MT_FORMAT_RESIZE_H
#define MT_FORMAT_RESIZE_H

#include "base/memory.h"

/* Pixels in rows, with the channels of each together: grey, or red, green and blue. */
typedef struct mt_image_form {
    int64_t height, width;
    int channels;    /* 1 or 3 */
    int value_bytes; /* 1 for uint8, or 2 for uint16 */
} mt_image_form;

/* The filter along one axis. Output i is the sum of `counts[i]` source values from `firsts[i]` on. */
typedef struct mt_filter {
    int64_t outputs, most_count;
    int64_t *firsts, *counts;
    float *weights; /* [outputs, most_count] */
} mt_filter;

/* Set `wanted` in a zeroed one, and free `heap` at the end. */
typedef struct mt_resizer {
    mt_image_form wanted;
    mt_heap heap;
    mt_image_form source;
    int orientation;
    mt_filter down, across;      /* in the stored image's directions */
    int64_t row, first_open_row; /* the next source row, and the first output row that it may add to */
    float *source_row, *narrowed_row, *sums;
} mt_resizer;

/* Whether an EXIF orientation exchanges rows and columns. */
static inline bool mt_is_transposed(int orientation)
{
    return orientation >= 5;
}

/* `source` describes the rows as they are stored. With 2 or 4 channels the last is alpha, and values of two
 * bytes are big-endian. */
mt_status mt_resizer_start(mt_resizer *resizer, mt_image_form source, int orientation, mt_error *err);
void mt_resizer_add_row(mt_resizer *resizer, const uint8_t *row);
/* Call it after the last row. */
void mt_resizer_finish(const mt_resizer *resizer, void *out);
/* The most memory that a resizer takes for that form, from images with sides of up to `longest_side`. */
int64_t mt_resizer_bytes(const mt_image_form *wanted, int64_t longest_side);

#endif
