/* arrays.c - the fuzz targets for files of arrays and images. */
#include "fuzz/common.h"
#include "fuzz/targets.h"

#include "checkpoint/checkpoint.h"
#include "format/bytes.h"
#include "format/idx.h"
#include "format/image.h"
#include "format/npy.h"
#include "format/zip.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_MEMBER_BYTES = 1 << 16, MOST_IMAGE_PIXELS = 1 << 20 };

static void convert(const mt_array *array)
{
    float *values = malloc((size_t)mt_dims_count(&array->dims) * sizeof *values + 1);
    fuzz_require(values);
    mt_array_to_floats(array, values);
    free(values);
}

bool mt_fuzz_npy(const uint8_t *bytes, size_t size)
{
    mt_array array;
    mt_error err;
    void *copy = fuzz_copy_of(bytes, size);
    bool ok = fuzz_accepted(mt_npy_parse(copy, size, &array, &err), &err);
    if (ok)
        convert(&array);
    free(copy);
    return ok;
}

bool mt_fuzz_zip(const uint8_t *bytes, size_t size)
{
    static mt_heap heap;
    static mt_zip zip; /* reused, as a loader's is */
    mt_error err;
    fuzz_require(heap.newest || mt_zip_init(&zip, &heap, MOST_MEMBER_BYTES, &err) == MT_OK);
    bool ok = fuzz_accepted(mt_zip_open(&zip, fuzz_as_file(bytes, size), &err), &err);
    mt_zip_member member;
    for (size_t cursor = 0; mt_zip_next(&zip, &cursor, &member);) {
        mt_bytes contents;
        free(fuzz_copy_of(member.name.data, member.name.size));
        if (fuzz_accepted(mt_zip_read(&zip, &member, &contents, &err), &err))
            mt_fuzz_npy(contents.data, contents.size);
    }
    return ok;
}

bool mt_fuzz_safetensors(const uint8_t *bytes, size_t size)
{
    mt_tensor_file *file = NULL;
    mt_error err;
    if (!fuzz_accepted(mt_tensor_file_open(&file, fuzz_as_file(bytes, size), &err), &err))
        return false;
    for (int64_t i = 0; i < mt_tensor_file_count(file); i++)
        convert(mt_tensor_file_find(file, mt_tensor_file_name(file, i)));
    mt_progress progress;
    json_t *recipe = NULL;
    fuzz_accepted(mt_checkpoint_parse(file, &progress, &recipe, &err), &err);
    json_decref(recipe);
    mt_tensor_file_close(file);
    return true;
}

bool mt_fuzz_idx(const uint8_t *bytes, size_t size)
{
    mt_heap heap = {0};
    mt_array array;
    mt_error err;
    bool ok = fuzz_accepted(mt_idx_load(&heap, fuzz_as_file(bytes, size), &array, &err), &err);
    if (ok)
        convert(&array);
    mt_heap_free(&heap);
    return ok;
}

/* Gives each chunk of a PNG file its right CRC, so that damage reaches the decoder. */
static void mend_png(uint8_t *file, size_t size)
{
    for (uint64_t at = 8, length = 0; file[0] == 0x89 && at + 12 <= size; at += length + 12) {
        length = mt_big_endian(file + at, 4);
        if (length > size - at - 12)
            return;
        const uint32_t crc = __builtin_bswap32(libdeflate_crc32(0, file + at + 4, length + 4));
        memcpy(file + at + 8 + length, &crc, sizeof crc);
    }
}

bool mt_fuzz_image(const uint8_t *bytes, size_t size)
{
    const mt_image_form wanted = {3, 5, size % 2 ? 1 : 3, size % 3 ? 1 : 2};
    uint8_t *file = fuzz_copy_of(bytes, size);
    void *pixels = malloc((size_t)mt_image_bytes(&wanted));
    mt_image_info info;
    mt_error err;
    fuzz_require(pixels);
    if (size > 0)
        mend_png(file, size);
    const bool ok = fuzz_accepted(mt_image_describe((mt_bytes){file, size}, &info, &err), &err) &&
                    info.form.height * info.form.width <= MOST_IMAGE_PIXELS &&
                    fuzz_accepted(mt_image_decode((mt_bytes){file, size}, &wanted, pixels, &err), &err);
    free(pixels);
    free(file);
    return ok;
}
