/* safetensors.c - read a safetensors file: an 8-byte length, a JSON header of that length, and data.
 *
 * As the format demands, the tensors must cover the data exactly, without gap or overlap. Only then is
 * the data read. It is copied, not mapped, so a file that later shrinks cannot crash the program. */
#include "format/safetensors.h"

#include "base/memory.h"
#include "format/bytes.h"
#include "format/describe.h"
#include "format/file.h"

#include <inttypes.h>
#include <jansson.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LENGTH_BYTES = 8 };

static const char metadata_key[] = "__metadata__";

typedef struct tensor {
    const char *name;   /* owned by the header, or after renaming by the heap */
    const char *stored; /* the name in the header */
    int64_t begin, end;
    mt_array array;
} tensor;

struct mt_tensor_file {
    mt_heap heap;
    char *header_text;
    json_t *header;
    tensor *tensors;
    int64_t count;
    uint32_t checksum;
};

static mt_status parse_type(const char *name, mt_array *array, mt_error *err)
{
    static const struct {
        const char *name;
        mt_number_kind kind;
        int bytes;
    } types[] = {
        {"F32", MT_KIND_FLOAT, 4}, {"BF16", MT_KIND_BFLOAT, 2}, {"F16", MT_KIND_FLOAT, 2},
        {"F64", MT_KIND_FLOAT, 8}, {"I8", MT_KIND_INT, 1},      {"I16", MT_KIND_INT, 2},
        {"I32", MT_KIND_INT, 4},   {"I64", MT_KIND_INT, 8},     {"U8", MT_KIND_UINT, 1},
        {"U16", MT_KIND_UINT, 2},  {"U32", MT_KIND_UINT, 4},    {"U64", MT_KIND_UINT, 8},
        {"BOOL", MT_KIND_BOOL, 1},
    };
    if (!name)
        return mt_fail(err, MT_BAD_INPUT, "has no \"dtype\"");
    for (int i = 0; i < MT_COUNT(types); i++) {
        if (strcmp(name, types[i].name) == 0) {
            array->kind = types[i].kind;
            array->item_bytes = types[i].bytes;
            return MT_OK;
        }
    }
    char quote[MT_QUOTE_BYTES];
    return mt_fail(err, MT_BAD_INPUT, "has the unsupported type %s; save it as F32, BF16 or F16",
                   mt_quote(quote, name, strlen(name)));
}

/* Returns an item of a JSON list, or -1 unless it is a whole number from 0 up. */
static int64_t size_at(const json_t *list, size_t index)
{
    const json_t *item = json_array_get(list, index);
    return json_is_integer(item) && json_integer_value(item) >= 0 ? json_integer_value(item) : -1;
}

static mt_status parse_shape(const json_t *shape, mt_dims *dims, mt_error *err)
{
    if (!json_is_array(shape))
        return mt_fail(err, MT_BAD_INPUT, "has no \"shape\" list");
    if (json_array_size(shape) > MT_MAX_RANK)
        return mt_fail(err, MT_BAD_INPUT, "has %zu axes, and the limit is %d", json_array_size(shape),
                       MT_MAX_RANK);
    dims->rank = (int)json_array_size(shape);
    for (int axis = 0; axis < dims->rank; axis++) {
        dims->size[axis] = size_at(shape, (size_t)axis);
        if (dims->size[axis] < 0)
            return mt_fail(err, MT_BAD_INPUT, "axis %d of its shape is not a whole number from 0 up", axis);
    }
    return MT_OK;
}

static mt_status parse_tensor(const json_t *entry, tensor *t, mt_error *err)
{
    MT_TRY(parse_type(json_string_value(json_object_get(entry, "dtype")), &t->array, err));
    MT_TRY(parse_shape(json_object_get(entry, "shape"), &t->array.dims, err));
    const json_t *offsets = json_object_get(entry, "data_offsets");
    t->begin = size_at(offsets, 0);
    t->end = size_at(offsets, 1);
    if (json_array_size(offsets) != 2 || t->begin < 0 || t->end < t->begin)
        return mt_fail(err, MT_BAD_INPUT, "its \"data_offsets\" are not a start and an end");
    char shape[MT_SHAPE_TEXT];
    mt_dims_text(&t->array.dims, shape);
    int64_t needed = mt_array_bytes(&t->array);
    if (needed < 0)
        return mt_fail(err, MT_BAD_INPUT, "has the impossibly large shape %s", shape);
    if (needed != t->end - t->begin)
        return mt_fail(err, MT_BAD_INPUT, "shape %s needs %" PRId64 " bytes, but its offsets span %" PRId64,
                       shape, needed, t->end - t->begin);
    return MT_OK;
}

static mt_status check_metadata(json_t *metadata, const char *path, mt_error *err)
{
    bool valid = json_is_object(metadata) || json_is_null(metadata);
    for (void *item = json_object_iter(metadata); item; item = json_object_iter_next(metadata, item))
        valid &= json_is_string(json_object_iter_value(item));
    return valid ? MT_OK : mt_fail(err, MT_BAD_INPUT, "%s: its %s must map text to text", path, metadata_key);
}

static mt_status parse_tensors(mt_tensor_file *file, const char *path, mt_error *err)
{
    MT_NEW(&file->heap, file->tensors, json_object_size(file->header), err);
    for (void *item = json_object_iter(file->header); item;
         item = json_object_iter_next(file->header, item)) {
        const char *name = json_object_iter_key(item);
        json_t *entry = json_object_iter_value(item);
        if (strcmp(name, metadata_key) == 0) {
            MT_TRY(check_metadata(entry, path, err));
            continue;
        }
        tensor *t = &file->tensors[file->count++];
        t->name = t->stored = name;
        char quote[MT_QUOTE_BYTES];
        if (parse_tensor(entry, t, err) != MT_OK)
            return mt_error_prefix(err, "%s: tensor %s", path, mt_quote(quote, name, strlen(name)));
    }
    return MT_OK;
}

static int by_position(const void *left, const void *right)
{
    const tensor *a = left;
    const tensor *b = right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const tensor *)left)->name, ((const tensor *)right)->name);
}

static mt_status check_coverage(mt_tensor_file *file, const char *path, int64_t data_bytes, mt_error *err)
{
    qsort(file->tensors, (size_t)file->count, sizeof *file->tensors, by_position);
    int64_t covered = 0;
    for (int64_t i = 0; i < file->count; i++) {
        const tensor *t = &file->tensors[i];
        char quote[MT_QUOTE_BYTES];
        if (t->begin != covered)
            return mt_fail(err, MT_BAD_INPUT,
                           "%s: is corrupt: tensor %s starts at %" PRId64
                           ", but those before it end at %" PRId64,
                           path, mt_quote(quote, t->name, strlen(t->name)), t->begin, covered);
        covered = t->end;
    }
    if (covered != data_bytes)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: is %s: its tensors need %" PRId64 " bytes, and it has %" PRId64
                       "; copy or save the file again",
                       path, covered > data_bytes ? "truncated" : "too long", covered, data_bytes);
    return MT_OK;
}

static mt_status explain_other_format(const char *path, const uint8_t *head, size_t size, mt_error *err)
{
    const char *other = mt_describe_head(head, size);
    bool from_torch = size >= 2 && (memcmp(head, "PK", 2) == 0 || head[0] == 0x80);
    if (other && from_torch)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: is not a safetensors file: it is %s; load it in Python and write its weights with "
            "safetensors.torch.save_file, or, if it is Diffusion Planner's, use `mixtrain-convert import`, "
            "which is also tools/pytorch/convert.py",
            path, other);
    if (other)
        return mt_fail(err, MT_BAD_INPUT, "%s: is not a safetensors file: it is %s", path, other);
    if (size <= LENGTH_BYTES)
        return mt_fail(err, MT_BAD_INPUT, "%s: is truncated or not a safetensors file: it has only %zu bytes",
                       path, size);
    return mt_fail(err, MT_BAD_INPUT, "%s: is not a safetensors file: no length and JSON header begin it",
                   path);
}

static mt_status read_header(mt_tensor_file *file, int fd, const char *path, int64_t size, int64_t *data_at,
                             mt_error *err)
{
    uint8_t head[MT_HEAD_BYTES];
    size_t head_size = size < MT_HEAD_BYTES ? (size_t)size : MT_HEAD_BYTES;
    MT_TRY(mt_file_read_at(fd, path, head, head_size, 0, err));
    if (head_size <= LENGTH_BYTES || mt_little_endian(head, LENGTH_BYTES) > UINT32_MAX ||
        head[LENGTH_BYTES] != '{')
        return explain_other_format(path, head, head_size, err);
    int64_t length = (int64_t)mt_little_endian(head, LENGTH_BYTES);
    if (length > MT_TENSOR_HEADER_MAX)
        return mt_fail(err, MT_BAD_INPUT, "%s: its header claims %" PRId64 " bytes, and the limit is %d",
                       path, length, MT_TENSOR_HEADER_MAX);
    *data_at = LENGTH_BYTES + length;
    if (*data_at > size)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: is truncated: its header needs %" PRId64 " bytes, and it has %" PRId64
                       "; copy or save the file again",
                       path, *data_at, size);

    char *text = NULL;
    MT_NEW(&file->heap, text, length, err);
    file->header_text = text;
    MT_TRY(mt_file_read_at(fd, path, text, (size_t)length, LENGTH_BYTES, err));
    json_error_t cause;
    file->header = json_loadb(text, (size_t)length, JSON_REJECT_DUPLICATES, &cause);
    char quote[MT_QUOTE_BYTES];
    if (!file->header)
        return mt_fail(err, MT_BAD_INPUT, "%s: is corrupt at byte %d of its header: %s", path, cause.position,
                       mt_quote(quote, cause.text, strlen(cause.text)));
    return MT_OK;
}

char *mt_tensor_checksum_digits(char *header, size_t size)
{
    static const char before[] = "\"" MT_CHECKSUM_KEY "\":\"";
    char *found = memmem(header, size, before, strlen(before));
    bool has_room = found && (size_t)(header + size - found) >= strlen(before) + strlen(MT_BLANK_CHECKSUM);
    return has_room ? found + strlen(before) : NULL;
}

static mt_status verify_checksum(mt_tensor_file *file, const char *path, uint64_t header_bytes, mt_bytes data,
                                 mt_error *err)
{
    const char *stated = mt_tensor_file_metadata(file, MT_CHECKSUM_KEY);
    char *digits = stated ? mt_tensor_checksum_digits(file->header_text, header_bytes) : NULL;
    if (digits)
        memset(digits, '0', strlen(MT_BLANK_CHECKSUM));
    uint32_t crc = libdeflate_crc32(0, &header_bytes, LENGTH_BYTES);
    crc = libdeflate_crc32(libdeflate_crc32(crc, file->header_text, header_bytes), data.data, data.size);
    file->checksum = crc;
    char found[sizeof MT_BLANK_CHECKSUM];
    char quote[MT_QUOTE_BYTES];
    snprintf(found, sizeof found, "%08" PRIx32, crc);
    if (!stated || strcmp(found, stated) == 0)
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT,
                   "%s: is corrupt: its checksum is %s, and was %s when written; use another copy or, if you "
                   "edited it, drop " MT_CHECKSUM_KEY " from its metadata",
                   path, found, mt_quote(quote, stated, strlen(stated)));
}

static mt_status read_file(mt_tensor_file *file, int fd, const char *path, int64_t size, mt_error *err)
{
    int64_t data_at = 0;
    MT_TRY(read_header(file, fd, path, size, &data_at, err));
    MT_TRY(parse_tensors(file, path, err));
    MT_TRY(check_coverage(file, path, size - data_at, err));
    qsort(file->tensors, (size_t)file->count, sizeof *file->tensors, by_name);

    char *data = mt_heap_alloc(&file->heap, (size_t)(size - data_at), 1, err);
    if (!data)
        return mt_error_prefix(err, "%s", path);
    for (int64_t i = 0; i < file->count; i++)
        file->tensors[i].array.data = data + file->tensors[i].begin;
    MT_TRY(mt_file_read_at(fd, path, data, (size_t)(size - data_at), data_at, err));
    return verify_checksum(file, path, (uint64_t)data_at - LENGTH_BYTES,
                           (mt_bytes){data, (size_t)(size - data_at)}, err);
}

mt_status mt_tensor_file_open(mt_tensor_file **out, const char *path, mt_error *err)
{
    *out = NULL;
    mt_heap heap = {0};
    mt_tensor_file *file = NULL;
    MT_NEW(&heap, file, 1, err);
    file->heap = heap;
    int fd = -1;
    int64_t size = 0;
    mt_status status = mt_file_open(path, &fd, &size, err);
    if (status == MT_OK) {
        status = read_file(file, fd, path, size, err);
        close(fd);
    }
    if (status == MT_OK)
        *out = file;
    else
        mt_tensor_file_close(file);
    return status;
}

void mt_tensor_file_close(mt_tensor_file *file)
{
    if (!file)
        return;
    json_decref(file->header);
    mt_heap_free(&file->heap);
}

int64_t mt_tensor_file_count(const mt_tensor_file *file)
{
    return file->count;
}

uint32_t mt_tensor_file_checksum(const mt_tensor_file *file)
{
    return file->checksum;
}

const char *mt_tensor_file_name(const mt_tensor_file *file, int64_t index)
{
    return file->tensors[index].name;
}

const mt_array *mt_tensor_file_find(const mt_tensor_file *file, const char *name)
{
    const tensor key = {.name = name};
    const tensor *found = bsearch(&key, file->tensors, (size_t)file->count, sizeof key, by_name);
    return found ? &found->array : NULL;
}

mt_status mt_tensor_file_rename(mt_tensor_file *file, void (*shorten)(void *owner, char *name), void *owner,
                                mt_error *err)
{
    for (tensor *t = file->tensors; t < file->tensors + file->count; t++) {
        char *name = mt_heap_format(&file->heap, err, "%s", t->name);
        if (!name)
            return MT_NO_MEMORY;
        shorten(owner, name);
        t->name = name;
    }
    qsort(file->tensors, (size_t)file->count, sizeof *file->tensors, by_name);
    for (const tensor *t = file->tensors; t + 1 < file->tensors + file->count; t++) {
        char quotes[2][MT_QUOTE_BYTES];
        if (by_name(t, t + 1) == 0)
            return mt_fail(err, MT_BAD_INPUT,
                           "%s and %s are the same tensor: save the file with only one of them",
                           mt_quote(quotes[0], t[0].stored, strlen(t[0].stored)),
                           mt_quote(quotes[1], t[1].stored, strlen(t[1].stored)));
    }
    return MT_OK;
}

const char *mt_tensor_file_metadata(const mt_tensor_file *file, const char *key)
{
    return json_string_value(json_object_get(json_object_get(file->header, metadata_key), key));
}
