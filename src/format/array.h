/* array.h - an array as some file stores it, and its conversion to float32. */
#ifndef MT_FORMAT_ARRAY_H
#define MT_FORMAT_ARRAY_H

#include "base/error.h"

enum { MT_MAX_RANK = 8, MT_SHAPE_TEXT = 192 };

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
    int item_bytes;
    bool big_endian;
    bool fortran_order;
    const void *data; /* may be unaligned */
} mt_array;

int64_t mt_dims_count(const mt_dims *dims);
bool mt_dims_equal(const mt_dims *a, const mt_dims *b);
/* Writes "[320, 31, 11]" and returns `text`. */
const char *mt_dims_text(const mt_dims *dims, char text[MT_SHAPE_TEXT]);

/* The size of the values, or -1 if a length is negative or their product overflows. Readers check
 * this first, so mt_dims_count is safe on any array that they return. */
int64_t mt_array_bytes(const mt_array *array);
/* `index` counts in the order in which they are stored. */
float mt_array_stored_value(const mt_array *array, int64_t index);
/* Write all values in row-major order. */
void mt_array_to_floats(const mt_array *array, float *out);

#endif
