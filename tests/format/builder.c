/* builder.c - written from the formats' layouts; it shares no code with the readers. */
#include "builder.h"

#include "support/suite.h"

#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>

static uint8_t *buffer_grow(buffer *b, size_t size)
{
    uint8_t *data = realloc(b->data, b->size + size + (b->size + size == 0));
    if (!data)
        abort();
    b->data = data;
    b->size += size;
    return memset(data + b->size - size, 0, size);
}

void buffer_add(buffer *b, const void *data, size_t size)
{
    uint8_t *room = buffer_grow(b, size);
    if (size > 0)
        memcpy(room, data, size);
}

void buffer_add_number(buffer *b, uint64_t value, int bytes)
{
    buffer_add(b, &value, (size_t)bytes);
}

void buffer_free(buffer *b)
{
    free(b->data);
    *b = (buffer){0};
}

buffer build_npy(int version, const char *header, int count, int first)
{
    buffer npy = {0};
    buffer_add(&npy, "\x93NUMPY", 6);
    buffer_add_number(&npy, (uint64_t)version, 2);
    buffer_add_number(&npy, strlen(header), version == 1 ? 2 : 4);
    buffer_add(&npy, header, strlen(header));
    uint8_t *values = buffer_grow(&npy, (size_t)count * sizeof(float));
    for (int i = 0; i < count; i++)
        memcpy(values + i * sizeof(float), &(float){(float)(first + i)}, sizeof(float));
    return npy;
}

buffer build_vector(int count, int first)
{
    char header[96];
    snprintf(header, sizeof header, "{'descr': '<f4', 'fortran_order': False, 'shape': (%d,), }\n", count);
    return build_npy(1, header, count, first);
}

static buffer compress(const zip_style *style, const buffer *contents)
{
    buffer compressed = {0};
    if (!style->deflated) {
        buffer_add(&compressed, contents->data, contents->size);
        return compressed;
    }
    struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(1);
    size_t room = libdeflate_deflate_compress_bound(deflater, contents->size);
    buffer_grow(&compressed, room);
    compressed.size =
        libdeflate_deflate_compress(deflater, contents->data, contents->size, compressed.data, room);
    libdeflate_free_compressor(deflater);
    return compressed;
}

/* The fields that a local header and a directory entry share. */
static void add_shared_fields(buffer *b, const zip_style *style, const uint64_t crc_and_sizes[3],
                              const char *name, size_t extra_bytes)
{
    buffer_add_number(b, 45, 2);
    buffer_add_number(b, style->streamed ? 8 : 0, 2);
    buffer_add_number(b, style->deflated ? 8 : 0, 2);
    buffer_add_number(b, 0x210000, 4); /* 1 January 1980 */
    for (int i = 0; i < 3; i++)
        buffer_add_number(b, crc_and_sizes[i], 4);
    buffer_add_number(b, strlen(name), 2);
    buffer_add_number(b, extra_bytes, 2);
}

static buffer padding_field(const zip_style *style)
{
    buffer extra = {0};
    if (style->padding_bytes > 0) {
        buffer_add(&extra, "FB", 2);
        buffer_add_number(&extra, style->padding_bytes, 2);
        buffer_grow(&extra, style->padding_bytes);
    }
    return extra;
}

/* Append a member to `zip` and return its directory entry. */
static buffer add_member(buffer *zip, const zip_style *style, const zip_input *input)
{
    buffer compressed = compress(style, &input->contents);
    buffer extra = padding_field(style);
    uint64_t offset = zip->size - style->prefix_bytes;
    uint64_t facts[] = {libdeflate_crc32(0, input->contents.data, input->contents.size), compressed.size,
                        input->contents.size};
    buffer_add(zip, "PK\3\4", 4);
    add_shared_fields(zip, style, style->streamed ? (uint64_t[3]){0} : facts, input->name, extra.size);
    buffer_add(zip, input->name, strlen(input->name));
    buffer_add(zip, extra.data, extra.size);
    buffer_add(zip, compressed.data, compressed.size);
    if (style->streamed) {
        buffer_add(zip, "PK\7\10", 4);
        for (int i = 0; i < 3; i++)
            buffer_add_number(zip, facts[i], 4);
    }

    if (style->zip64_sizes || style->zip64_offsets) {
        buffer_add_number(&extra, 1, 2);
        buffer_add_number(&extra, 16U * style->zip64_sizes + 8U * style->zip64_offsets, 2);
    }
    if (style->zip64_sizes) {
        buffer_add_number(&extra, input->contents.size, 8);
        buffer_add_number(&extra, compressed.size, 8);
        facts[1] = facts[2] = UINT32_MAX;
    }
    if (style->zip64_offsets) {
        buffer_add_number(&extra, offset, 8);
        offset = UINT32_MAX;
    }
    buffer entry = {0};
    buffer_add(&entry, "PK\1\2\55\3", 6);
    add_shared_fields(&entry, style, facts, input->name, extra.size);
    buffer_grow(&entry, 10); /* comment length, disk, attributes */
    buffer_add_number(&entry, offset, 4);
    buffer_add(&entry, input->name, strlen(input->name));
    buffer_add(&entry, extra.data, extra.size);
    buffer_free(&extra);
    buffer_free(&compressed);
    return entry;
}

static void add_end(buffer *zip, const zip_style *style, uint64_t count, uint64_t directory_at)
{
    uint64_t size = zip->size - directory_at;
    uint64_t offset = directory_at - style->prefix_bytes;
    if (style->zip64_end) {
        buffer_add(zip, "PK\6\6", 4);
        buffer_add_number(zip, 44, 8);
        buffer_add(zip, "\55\3\55\0\0\0\0\0\0\0\0\0", 12); /* versions, disks */
        const uint64_t fields[] = {count, count, size, offset};
        buffer_add(zip, fields, sizeof fields);
        buffer_add(zip, "PK\6\7\0\0\0\0", 8);
        buffer_add_number(zip, offset + size, 8);
        buffer_add_number(zip, 1, 4);
        count = size = offset = UINT64_MAX;
    }
    buffer_add(zip, "PK\5\6\0\0\0\0", 8);
    buffer_add_number(zip, count, 2);
    buffer_add_number(zip, count, 2);
    buffer_add_number(zip, size, 4);
    buffer_add_number(zip, offset, 4);
    buffer_add_number(zip, style->comment_bytes, 2);
    if (style->comment_bytes > 0) {
        buffer_add(zip, "PK\5\6", 4);
        buffer_grow(zip, style->comment_bytes - 4);
    }
    buffer_grow(zip, style->trailing_bytes);
}

buffer build_zip(const zip_style *style, zip_input *inputs, int count)
{
    buffer zip = {0};
    buffer_grow(&zip, style->prefix_bytes);
    buffer *entries = calloc((size_t)count + 1, sizeof *entries);
    ck_assert_ptr_nonnull(entries);
    for (int i = 0; i < count; i++) {
        entries[style->reversed ? count - 1 - i : i] = add_member(&zip, style, &inputs[i]);
        buffer_free(&inputs[i].contents);
    }
    uint64_t directory_at = zip.size;
    for (int i = 0; i < count; i++) {
        buffer_add(&zip, entries[i].data, entries[i].size);
        buffer_free(&entries[i]);
    }
    free(entries);
    add_end(&zip, style, (uint64_t)count, directory_at);
    return zip;
}

void assert_counts_from(const mt_array *array, const char *shape, int first)
{
    char text[MT_SHAPE_TEXT];
    ck_assert_ptr_nonnull(array);
    ck_assert_str_eq(mt_dims_text(&array->dims, text), shape);
    int64_t count = mt_dims_count(&array->dims);
    float *values = calloc((size_t)count + 1, sizeof *values);
    ck_assert_ptr_nonnull(values);
    mt_array_to_floats(array, values);
    int64_t i = 0;
    while (i < count && values[i] == (float)(first + i))
        i++;
    ck_assert_msg(i == count, "value %ld of %s is %g", (long)i, shape, values[i]);
    free(values);
}

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 33;
}

void mutate(buffer *b, uint64_t seed)
{
    uint64_t state = seed * 0x9e3779b97f4a7c15U;
    size_t at = next_random(&state) % b->size;
    size_t span = (size_t)1 << next_random(&state) % 4;
    span = span < b->size - at ? span : b->size - at;
    switch (next_random(&state) % 6) {
    case 0:
        b->data[at] ^= (uint8_t)(1U << next_random(&state) % 8);
        break;
    case 1:
        memset(b->data + at, 0xff, span);
        break;
    case 2:
        memset(b->data + at, 0, span);
        break;
    case 3:
        memset(b->data + at, '9', span);
        break;
    case 4:
        memmove(b->data + at, b->data + at + span, b->size - at - span);
        b->size -= span;
        break;
    default:
        b->size = at;
    }
}
