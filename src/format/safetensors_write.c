/* safetensors_write.c - write float32 tensors without allocating.
 *
 * The header's length precedes it, so the header is formatted twice: once only to count its bytes.
 * Spaces pad it, which aligns the data to 8 bytes. */
#include "format/safetensors.h"

#include "base/numeric.h"
#include "format/bytes.h"
#include "format/file.h"
#include "format/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A buffered output that keeps its first failure. It writes to `file` or to `memory`; if both are NULL, it
 * only counts bytes. */
typedef struct sink {
    const mt_new_file *file;
    char *memory;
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
    if (s->memory)
        memcpy(s->memory + s->total_bytes, data, size);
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

/* Writes a JSON string. Bytes that are not UTF-8, as in a Latin-1 path, become U+FFFD, since no reader would
 * open the file otherwise. */
static void put_string(sink *s, const char *text)
{
    put_text(s, "\"");
    while (*text) {
        const char *start = text;
        uint32_t code = mt_utf8_next(&text);
        if (code == MT_REPLACEMENT_CHARACTER || code < ' ') {
            char escape[8];
            snprintf(escape, sizeof escape, "\\u%04x", (unsigned)code);
            put_text(s, escape);
            continue;
        }
        if (code == '"' || code == '\\')
            put_text(s, "\\");
        put(s, start, (size_t)(text - start));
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

/* Returns how many of the tensor's values are contiguous in memory: one row if rows are padded, or else
 * all. */
static int64_t contiguous_values(const mt_named_tensor *tensor)
{
    const mt_dims *dims = &tensor->dims;
    bool strided =
        dims->rank > 1 && tensor->row_stride != 0 && tensor->row_stride != dims->size[dims->rank - 1];
    return strided ? dims->size[dims->rank - 1] : mt_dims_count(dims);
}

static void put_values(sink *s, const mt_named_tensor *tensor)
{
    int64_t run = contiguous_values(tensor);
    for (int64_t row = 0; row * run < mt_dims_count(&tensor->dims); row++)
        put(s, tensor->data + row * tensor->row_stride, (size_t)run * sizeof(float));
}

size_t mt_tensor_header(char *out, const mt_named_tensor *tensors, int64_t tensor_count,
                        const mt_metadata *metadata, int metadata_count)
{
    sink s = {.memory = out ? out + sizeof s.total_bytes : NULL};
    put_header(&s, tensors, tensor_count, metadata, metadata_count);
    if (out)
        memcpy(out, &s.total_bytes, sizeof s.total_bytes);
    return sizeof s.total_bytes + s.total_bytes;
}

void mt_tensor_data(char *out, const mt_named_tensor *tensors, int64_t begin, int64_t size)
{
    for (const mt_named_tensor *tensor = tensors; size > 0; tensor++) {
        int64_t bytes = mt_dims_count(&tensor->dims) * (int64_t)sizeof(float);
        int64_t run = contiguous_values(tensor) * (int64_t)sizeof(float);
        while (begin < bytes && size > 0) {
            int64_t piece = mt_min(run - begin % run, size);
            memcpy(out, (const char *)(tensor->data + begin / run * tensor->row_stride) + begin % run,
                   (size_t)piece);
            out += piece;
            begin += piece;
            size -= piece;
        }
        begin -= bytes;
    }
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
