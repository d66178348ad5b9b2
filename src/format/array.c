/* array.c - shapes, and the conversion of stored numbers to float32.
 *
 * Nearly all real data is row-major little-endian float32 or float64, so those two have fast paths. Any other
 * array is converted one value at a time, from its bits. */
#include "format/array.h"

#include "base/numeric.h"
#include "format/bytes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

int64_t mt_dims_count(const mt_dims *dims)
{
    int64_t count = 1;
    for (int axis = 0; axis < dims->rank; axis++)
        count *= dims->size[axis];
    return count;
}

bool mt_dims_equal(const mt_dims *a, const mt_dims *b)
{
    return a->rank == b->rank && memcmp(a->size, b->size, (size_t)a->rank * sizeof a->size[0]) == 0;
}

const char *mt_dims_text(const mt_dims *dims, char text[MT_SHAPE_TEXT])
{
    _Static_assert(MT_MAX_RANK * sizeof "-9223372036854775808, " + 3 <= MT_SHAPE_TEXT, "any shape fits");
    char *end = text;
    *end++ = '[';
    for (int axis = 0; axis < dims->rank; axis++)
        end += snprintf(end, (size_t)(text + MT_SHAPE_TEXT - end), "%s%" PRId64, axis ? ", " : "",
                        dims->size[axis]);
    memcpy(end, "]", sizeof "]");
    return text;
}

int64_t mt_array_bytes(const mt_array *array)
{
    int64_t bytes = array->item_bytes;
    bool empty = false;
    for (int axis = 0; axis < array->dims.rank; axis++) {
        int64_t size = array->dims.size[axis];
        /* An empty axis must not hide an overflow among the others, which callers also multiply. */
        if (size < 0 || __builtin_mul_overflow(bytes, mt_max(size, 1), &bytes))
            return -1;
        empty |= size == 0;
    }
    return empty ? 0 : bytes;
}

mt_array mt_array_item(const mt_array *array, int64_t index)
{
    mt_array item = *array;
    item.dims = (mt_dims){array->dims.rank - 1};
    memcpy(item.dims.size, array->dims.size + 1, (size_t)item.dims.rank * sizeof item.dims.size[0]);
    const int64_t offset = index * mt_array_bytes(&item);
    if (offset > 0) /* an empty array's data may be NULL */
        item.data = (const char *)array->data + offset;
    return item;
}

static float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float float_from_double_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return (float)value;
}

/* float16 has a sign, 5 exponent bits with bias 15, and 10 fraction bits. */
static float float_from_half_bits(uint32_t bits)
{
    uint32_t exponent = bits >> 10 & 0x1f;
    uint32_t fraction = bits & 0x3ff;
    uint32_t wide_exponent = exponent == 0x1f ? 0xff : exponent + 127 - 15;
    float magnitude =
        exponent == 0 ? (float)fraction * 0x1p-24F : float_from_bits(wide_exponent << 23 | fraction << 13);
    return bits & 0x8000 ? -magnitude : magnitude;
}

float mt_array_stored_value(const mt_array *array, int64_t index)
{
    int width = array->item_bytes;
    const uint8_t *item = (const uint8_t *)array->data + index * width;
    uint64_t bits = array->big_endian ? mt_big_endian(item, width) : mt_little_endian(item, width);
    switch (array->kind) {
    case MT_KIND_FLOAT:
        if (width == 2)
            return float_from_half_bits((uint32_t)bits);
        return width == 4 ? float_from_bits((uint32_t)bits) : float_from_double_bits(bits);
    case MT_KIND_BFLOAT:
        return mt_from_bf16((mt_bf16)bits);
    case MT_KIND_INT: {
        bool negative = item[array->big_endian ? 0 : width - 1] & 0x80;
        if (negative && width < 8)
            bits |= UINT64_MAX << 8 * width;
        return (float)(int64_t)bits;
    }
    case MT_KIND_UINT:
        return (float)bits;
    case MT_KIND_BOOL:
        break;
    }
    return bits ? 1.0F : 0.0F;
}

double mt_array_stored_double(const mt_array *array, int64_t index)
{
    const int width = array->item_bytes;
    if (width < 4 || (width == 4 && array->kind == MT_KIND_FLOAT))
        return mt_array_stored_value(array, index);
    const uint8_t *item = (const uint8_t *)array->data + index * width;
    const uint64_t bits = array->big_endian ? mt_big_endian(item, width) : mt_little_endian(item, width);
    if (array->kind == MT_KIND_UINT)
        return (double)bits;
    if (array->kind == MT_KIND_INT)
        return width == 4 ? (double)(int32_t)bits : (double)(int64_t)bits;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float mt_array_value(const mt_array *array, int64_t index)
{
    if (!array->fortran_order)
        return mt_array_stored_value(array, index);
    int64_t stored = 0;
    for (int axis = array->dims.rank - 1; axis >= 0; index /= array->dims.size[axis--])
        stored = stored * array->dims.size[axis] + index % array->dims.size[axis];
    return mt_array_stored_value(array, stored);
}

/* Visits the positions in row-major order, and updates the column-major index along with them. */
static void from_fortran_order(const mt_array *array, int64_t count, float *out)
{
    const mt_dims *dims = &array->dims;
    int64_t stride[MT_MAX_RANK] = {1};
    for (int axis = 1; axis < dims->rank; axis++)
        stride[axis] = stride[axis - 1] * dims->size[axis - 1];

    int64_t position[MT_MAX_RANK] = {0};
    int64_t index = 0;
    for (int64_t i = 0; i < count; i++) {
        out[i] = mt_array_stored_value(array, index);
        for (int axis = dims->rank - 1; axis >= 0; axis--) {
            index += stride[axis];
            if (++position[axis] < dims->size[axis])
                break;
            index -= stride[axis] * position[axis];
            position[axis] = 0;
        }
    }
}

static void from_doubles(const uint8_t *data, int64_t count, float *out)
{
    for (int64_t i = 0; i < count; i++) {
        double value;
        memcpy(&value, data + i * 8, sizeof value);
        out[i] = (float)value;
    }
}

void mt_array_to_floats(const mt_array *array, float *out)
{
    int64_t count = mt_dims_count(&array->dims);
    if (count == 0)
        return;
    bool native_float = array->kind == MT_KIND_FLOAT && !array->big_endian;
    if (array->fortran_order && array->dims.rank > 1)
        from_fortran_order(array, count, out);
    else if (native_float && array->item_bytes == 4)
        memcpy(out, array->data, (size_t)count * sizeof *out);
    else if (native_float && array->item_bytes == 8)
        from_doubles(array->data, count, out);
    else
        for (int64_t i = 0; i < count; i++)
            out[i] = mt_array_stored_value(array, i);
}

const float *mt_array_as_floats(const mt_array *array, float *room)
{
    bool is_float32 = array->kind == MT_KIND_FLOAT && array->item_bytes == 4 && !array->big_endian;
    if (is_float32 && !array->fortran_order && (uintptr_t)array->data % _Alignof(float) == 0)
        return array->data;
    mt_array_to_floats(array, room);
    return room;
}

/* Blocks of a fixed length are what compilers vectorise at -O2. */
enum { BLOCK = 256 };

static void block_of_bytes_range(const uint8_t *bytes, float ends[2])
{
    uint8_t least = UINT8_MAX;
    uint8_t most = 0;
    for (int i = 0; i < BLOCK; i++) {
        least = bytes[i] < least ? bytes[i] : least;
        most = bytes[i] > most ? bytes[i] : most;
    }
    ends[0] = least;
    ends[1] = most;
}

bool mt_array_range(const mt_array *array, float *least, float *most)
{
    const int64_t count = mt_dims_count(&array->dims);
    mt_array block = *array;
    float low = INFINITY;
    float high = -INFINITY;
    float values[BLOCK] = {0};
    for (int64_t first = 0; first < count; first += BLOCK) {
        int64_t size = mt_min(BLOCK, count - first);
        block.dims = (mt_dims){1, {size}};
        block.data = (const char *)array->data + first * array->item_bytes;
        if (array->kind == MT_KIND_UINT && array->item_bytes == 1 && size == BLOCK) {
            block_of_bytes_range(block.data, values);
            size = 2;
        } else {
            mt_array_to_floats(&block, values);
        }
        for (const float *value = values; value < values + size; value++) {
            low = *value < low && isfinite(*value) ? *value : low;
            high = *value > high && isfinite(*value) ? *value : high;
        }
    }
    *least = low <= high ? low : 0;
    *most = low <= high ? high : 0;
    return low <= high;
}
