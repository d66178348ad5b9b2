/* array.h - a view of an array in the number type and order that its file has, and conversion to float32. */
#ifndef MT_FORMAT_ARRAY_H
#define MT_FORMAT_ARRAY_H

#include "base/error.h"

enum { MT_MAX_RANK = 8, MT_SHAPE_TEXT = 192 };

/* A shape. Rank 0 is a scalar, with one value. */
typedef struct mt_dims {
    int rank;
    int64_t size[MT_MAX_RANK];
} mt_dims;

typedef enum mt_number_kind {
    MT_KIND_FLOAT,
    MT_KIND_BFLOAT,
    MT_KIND_INT,
    MT_KIND_UINT,
    MT_KIND_BOOL
} mt_number_kind;

typedef struct mt_array {
    mt_dims dims;
    mt_number_kind kind;
    int item_bytes; /* the size of one value: 1, 2, 4 or 8 */
    bool big_endian;
    bool fortran_order; /* column-major; otherwise row-major */
    const void *data;   /* the values, which the array does not own; may be unaligned */
} mt_array;

/* Returns the number of values: the product of the sizes. */
int64_t mt_dims_count(const mt_dims *dims);
bool mt_dims_equal(const mt_dims *a, const mt_dims *b);
/* Formats a shape as "[320, 31, 11]", and returns `text`. */
const char *mt_dims_text(const mt_dims *dims, char text[MT_SHAPE_TEXT]);

/* Returns the size of the values in bytes, or -1 if a length is negative or the product overflows. Every
 * reader checks this, so mt_dims_count cannot overflow on an array that a reader returns. */
int64_t mt_array_bytes(const mt_array *array);
/* Returns array[index], which has one axis fewer. The array must be in row-major order. */
mt_array mt_array_item(const mt_array *array, int64_t index);
/* Returns one value as a float. `index` counts in storage order, which is column-major if fortran_order is
 * set. */
float mt_array_stored_value(const mt_array *array, int64_t index);
/* As mt_array_stored_value, for coordinates and times, which a float is too coarse for. */
double mt_array_stored_double(const mt_array *array, int64_t index);
/* Returns one value as a float. `index` counts in row-major order, whatever the array's own. */
float mt_array_value(const mt_array *array, int64_t index);
/* Gives the least and the greatest of the finite values, or 0 and 0 and false if there are none. */
bool mt_array_range(const mt_array *array, float *least, float *most);
/* Converts all mt_dims_count values to float32, and writes them to `out` in row-major order. */
void mt_array_to_floats(const mt_array *array, float *out);
/* Returns all values as float32 in row-major order: the array's own if they are stored so and aligned, or
 * else `room`, into which they are converted. */
const float *mt_array_as_floats(const mt_array *array, float *room);

#endif
