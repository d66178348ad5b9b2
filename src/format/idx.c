/* idx.c - an IDX file has two zero bytes, a type code, the rank, each axis's size in four bytes, and then the
 * values. All numbers are big-endian. */
#include "format/idx.h"

#include "base/numeric.h"
#include "format/bytes.h"
#include "format/describe.h"
#include "format/zip.h"

#include <libdeflate.h>
#include <unistd.h>

enum { MAGIC_BYTES = 4, SIZE_BYTES = 4, LEAST_GZIP_BYTES = 18 };

static const struct {
    uint8_t code;
    mt_number_kind kind;
    int bytes;
} types[] = {{0x08, MT_KIND_UINT, 1}, {0x09, MT_KIND_INT, 1},   {0x0b, MT_KIND_INT, 2},
             {0x0c, MT_KIND_INT, 4},  {0x0d, MT_KIND_FLOAT, 4}, {0x0e, MT_KIND_FLOAT, 8}};

static bool is_gzip(const uint8_t *bytes, size_t size)
{
    return size >= 2 && bytes[0] == 0x1f && bytes[1] == 0x8b;
}

static int type_of(const uint8_t *bytes, size_t size)
{
    for (int i = 0; size >= MAGIC_BYTES && !bytes[0] && !bytes[1] && i < MT_COUNT(types); i++)
        if (types[i].code == bytes[2])
            return i;
    return -1;
}

bool mt_may_be_idx(const void *head, size_t size)
{
    return is_gzip(head, size) || type_of(head, size) >= 0;
}

/* Decompresses every member, since a gzip file may be several concatenated. */
static enum libdeflate_result inflate_members(struct libdeflate_decompressor *inflater, mt_bytes in,
                                              uint8_t *out, size_t room, size_t *size)
{
    const uint8_t *next = in.data;
    const uint8_t *end = next + in.size;
    enum libdeflate_result result = LIBDEFLATE_SUCCESS;
    for (*size = 0; result == LIBDEFLATE_SUCCESS && is_gzip(next, (size_t)(end - next));) {
        size_t read = 0;
        size_t written = 0;
        result = libdeflate_gzip_decompress_ex(inflater, next, (size_t)(end - next), out + *size,
                                               room - *size, &read, &written);
        next += read;
        *size += written;
    }
    return result;
}

/* Decompresses a gzip file into `heap`. Its last four bytes give the size of only the last member, modulo 4
 * GiB, so they are a first guess, and the buffer grows until the data fits. */
static mt_status inflate(mt_heap *heap, mt_bytes compressed, mt_bytes *out, mt_error *err)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory for unpacking it");
    const size_t most = compressed.size * MT_MOST_INFLATION;
    size_t room = compressed.size < LEAST_GZIP_BYTES
                      ? 0
                      : mt_little_endian((const uint8_t *)compressed.data + compressed.size - 4, 4);
    room = (size_t)mt_max((int64_t)compressed.size, mt_min((int64_t)room, (int64_t)most));
    enum libdeflate_result result = LIBDEFLATE_INSUFFICIENT_SPACE;
    uint8_t *bytes = NULL;
    for (; result == LIBDEFLATE_INSUFFICIENT_SPACE && room / 4 <= most; room *= 4) {
        out->data = bytes = mt_heap_alloc(heap, room, 1, err);
        if (!bytes)
            break;
        result = inflate_members(inflater, compressed, bytes, room, &out->size);
    }
    libdeflate_free_decompressor(inflater);
    if (!bytes)
        return MT_NO_MEMORY;
    return result == LIBDEFLATE_SUCCESS
               ? MT_OK
               : mt_fail(err, MT_BAD_INPUT, "is a gzip file that is cut short or damaged; download it again");
}

static mt_status parse(mt_bytes file, mt_array *array, mt_error *err)
{
    const uint8_t *bytes = file.data;
    int type = type_of(bytes, file.size);
    if (type < 0) {
        const char *other = mt_describe_head(bytes, file.size);
        return mt_fail(err, MT_BAD_INPUT, "does not hold an IDX array%s%s", other ? ": it is " : "",
                       other ? other : "");
    }
    *array = (mt_array){{bytes[3]}, types[type].kind, types[type].bytes, .big_endian = true};
    size_t header = MAGIC_BYTES + SIZE_BYTES * (size_t)array->dims.rank;
    if (array->dims.rank > MT_MAX_RANK || file.size < header)
        return mt_fail(err, MT_BAD_INPUT,
                       "has %zu bytes and %d axes; expected up to %d axes, with their sizes", file.size,
                       array->dims.rank, MT_MAX_RANK);
    for (int axis = 0; axis < array->dims.rank; axis++)
        array->dims.size[axis] =
            (int64_t)mt_big_endian(bytes + MAGIC_BYTES + SIZE_BYTES * (size_t)axis, SIZE_BYTES);
    char shape[MT_SHAPE_TEXT];
    if (mt_array_bytes(array) != (int64_t)(file.size - header))
        return mt_fail(err, MT_BAD_INPUT,
                       "has %zu bytes of values, which do not make its shape %s; copy it again",
                       file.size - header, mt_dims_text(&array->dims, shape));
    array->data = bytes + header;
    return MT_OK;
}

static mt_status read_array(mt_heap *heap, mt_heap *scratch, int fd, const char *path, size_t size,
                            mt_array *array, mt_error *err)
{
    uint8_t head[2] = {0};
    MT_TRY(mt_file_read_at(fd, path, head, size < sizeof head ? size : sizeof head, 0, err));
    bool is_compressed = is_gzip(head, sizeof head);
    uint8_t *bytes = mt_heap_alloc(is_compressed ? scratch : heap, size, 1, err);
    if (!bytes)
        return mt_error_prefix(err, "%s", path);
    MT_TRY(mt_file_read_at(fd, path, bytes, size, 0, err));
    mt_bytes file = {bytes, size};
    if ((is_compressed && inflate(heap, file, &file, err) != MT_OK) || parse(file, array, err) != MT_OK)
        return mt_error_prefix(err, "%s", path);
    return MT_OK;
}

mt_status mt_idx_load(mt_heap *heap, const char *path, mt_array *array, mt_error *err)
{
    int fd = -1;
    int64_t size = 0;
    MT_TRY(mt_file_open(path, &fd, &size, err));
    mt_heap scratch = {0};
    mt_status status = read_array(heap, &scratch, fd, path, (size_t)size, array, err);
    mt_heap_free(&scratch);
    close(fd);
    return status;
}
