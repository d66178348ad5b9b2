/* safetensors_write.c - write float32 tensors without allocating.
 *
 * The header's length precedes it, so the header is formatted twice: once only to count its bytes.
 * Spaces pad it, which aligns the data to 8 bytes. */
#include "format/safetensors.h"

#include "format/bytes.h"
#include "format/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Gathers small pieces into large writes, and remembers its first failure. */
typedef struct sink {
    const mt_new_file *file; /* NULL to count only */
    mt_error *err;
    mt_status status;
    uint64_t total_bytes;
    size_t used;
    char buffer[32 << 10];
} sink;

static void write_out(sink *s, const void *data, size_t size)
{
    if (s->status == MT_OK)
        s->status = mt_file_write_all(s->file->fd, s->file->path, data, size, s->err);
}

static void flush(sink *s)
{
    write_out(s, s->buffer, s->used);
    s->used = 0;
}

static void put(sink *s, const void *data, size_t size)
{
    s->total_bytes += size;
    if (!s->file)
        return;
    if (size > sizeof s->buffer - s->used)
        flush(s);
    if (size > sizeof s->buffer) {
        write_out(s, data, size);
        return;
    }
    memcpy(s->buffer + s->used, data, size);
    s->used += size;
}

static void put_text(sink *s, const char *text)
{
    put(s, text, strlen(text));
}

static void put_number(sink *s, const char *before, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    put_text(s, before);
    put_text(s, digits);
}

/* The length of the UTF-8 character at `text`, or 0 if there is no valid one. */
static int character_bytes(const uint8_t *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    int length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    uint32_t code = text[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

/* Bytes that are not UTF-8, as in a Latin-1 path, become U+FFFD: else no reader would open the file. */
static void put_string(sink *s, const char *text)
{
    put_text(s, "\"");
    for (const uint8_t *next = (const uint8_t *)text; *next;) {
        int length = character_bytes(next);
        if (length == 0 || *next < ' ') {
            char escape[8];
            snprintf(escape, sizeof escape, "\\u%04x", length == 0 ? 0xfffdU : *next);
            put_text(s, escape);
            next++;
            continue;
        }
        if (*next == '"' || *next == '\\')
            put_text(s, "\\");
        put(s, next, (size_t)length);
        next += length;
    }
    put_text(s, "\"");
}

static void put_header(sink *s, const mt_named_tensor *tensors, int64_t tensor_count,
                       const mt_metadata *metadata, int metadata_count)
{
    put_text(s, "{");
    for (int i = 0; i < metadata_count; i++) {
        put_text(s, i == 0 ? "\"__metadata__\":{" : ",");
        put_string(s, metadata[i].key);
        put_text(s, ":");
        put_string(s, metadata[i].value);
    }
    if (metadata_count > 0)
        put_text(s, "}");

    int64_t offset = 0;
    for (int64_t i = 0; i < tensor_count; i++) {
        const mt_dims *dims = &tensors[i].dims;
        put_text(s, i > 0 || metadata_count > 0 ? "," : "");
        put_string(s, tensors[i].name);
        put_text(s, ":{\"dtype\":\"F32\",\"shape\":[");
        for (int axis = 0; axis < dims->rank; axis++)
            put_number(s, axis > 0 ? "," : "", dims->size[axis]);
        put_number(s, "],\"data_offsets\":[", offset);
        offset += mt_dims_count(dims) * (int64_t)sizeof(float);
        put_number(s, ",", offset);
        put_text(s, "]}");
    }
    put_text(s, "}");
    while (s->total_bytes % 8 != 0)
        put_text(s, " ");
}

static void put_values(sink *s, const mt_named_tensor *tensor)
{
    const mt_dims *dims = &tensor->dims;
    int64_t count = mt_dims_count(dims);
    bool strided =
        dims->rank > 1 && tensor->row_stride != 0 && tensor->row_stride != dims->size[dims->rank - 1];
    int64_t run = strided ? dims->size[dims->rank - 1] : count;
    for (int64_t row = 0; row * run < count; row++)
        put(s, tensor->data + row * tensor->row_stride, (size_t)run * sizeof(float));
}

mt_status mt_tensor_file_write(const char *path, const mt_named_tensor *tensors, int64_t tensor_count,
                               const mt_metadata *metadata, int metadata_count, mt_error *err)
{
    sink s = {.err = err};
    put_header(&s, tensors, tensor_count, metadata, metadata_count);
    uint64_t header_bytes = s.total_bytes;
    if (header_bytes > MT_TENSOR_HEADER_MAX)
        return mt_fail(err, MT_BAD_INPUT, "%s: its header would have %" PRIu64 " bytes, and the limit is %d",
                       path, header_bytes, MT_TENSOR_HEADER_MAX);

    mt_new_file file;
    MT_TRY(mt_new_file_open(&file, path, err));
    s.file = &file;
    s.total_bytes = 0;
    put(&s, &header_bytes, sizeof header_bytes);
    put_header(&s, tensors, tensor_count, metadata, metadata_count);
    for (int64_t i = 0; i < tensor_count; i++)
        put_values(&s, &tensors[i]);
    flush(&s);
    return mt_new_file_finish(&file, s.status, err);
}
