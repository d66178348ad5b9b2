/* npy.c - parse a .npy header, which is a Python literal after a signature, a version and a length:
 *
 *   {'descr': '<f4', 'fortran_order': False, 'shape': (320, 31, 11), }
 *
 * Writers differ in key order, spacing and quotes, and Python 2 wrote u'' and 3L. As in NumPy, bytes
 * after the last value are ignored. */
#include "format/npy.h"

#include "format/bytes.h"
#include "format/describe.h"
#include "format/file.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { SIGNATURE_BYTES = 6, LENGTH_AT = 8 };
enum { HEADER_MAX = 12 + 0xffff }; /* NumPy itself refuses a header above 10,000 bytes */

typedef struct scanner {
    const char *start, *next, *end;
} scanner;

static void skip_space(scanner *s)
{
    while (s->next < s->end && (*s->next == ' ' || (*s->next >= '\t' && *s->next <= '\r')))
        s->next++;
}

static bool take(scanner *s, const char *token)
{
    skip_space(s);
    size_t length = strlen(token);
    if ((size_t)(s->end - s->next) < length || memcmp(s->next, token, length) != 0)
        return false;
    s->next += length;
    return true;
}

static bool take_string(scanner *s, mt_bytes *out)
{
    take(s, "u");
    if (!take(s, "'") && !take(s, "\""))
        return false;
    const char *close = memchr(s->next, s->next[-1], (size_t)(s->end - s->next));
    if (!close)
        return false;
    *out = (mt_bytes){s->next, (size_t)(close - s->next)};
    s->next = close + 1;
    return true;
}

static bool take_length(scanner *s, int64_t *out)
{
    skip_space(s);
    const char *first = s->next;
    for (*out = 0; s->next < s->end && *s->next >= '0' && *s->next <= '9'; s->next++)
        if (__builtin_mul_overflow(*out, 10, out) || __builtin_add_overflow(*out, *s->next - '0', out))
            return false;
    if (s->next == first)
        return false;
    take(s, "L");
    return true;
}

static bool equals(mt_bytes text, const char *word)
{
    return text.size == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

static mt_status fail_malformed(const scanner *s, const char *expected, mt_error *err)
{
    const char *end = s->end;
    while (end > s->start && (end[-1] == ' ' || end[-1] == '\n'))
        end--;
    char quote[MT_QUOTE_BYTES];
    return mt_fail(err, MT_BAD_INPUT, "has a malformed .npy header: expected %s at character %td of \"%s\"",
                   expected, s->next - s->start + 1, mt_quote(quote, s->start, (size_t)(end - s->start)));
}

static const char *describe_type(char letter)
{
    switch (letter) {
    case 'O':
        return "pickled Python objects";
    case 'S':
    case 'U':
        return "text";
    case 'c':
        return "complex numbers";
    case 'M':
    case 'm':
        return "dates or durations";
    default:
        return "an unsupported type";
    }
}

static mt_status parse_type(scanner *s, mt_array *array, mt_error *err)
{
    static const struct {
        const char *code;
        mt_number_kind kind;
        int bytes;
    } types[] = {
        {"f4", MT_KIND_FLOAT, 4}, {"f8", MT_KIND_FLOAT, 8}, {"f2", MT_KIND_FLOAT, 2}, {"b1", MT_KIND_BOOL, 1},
        {"i1", MT_KIND_INT, 1},   {"i2", MT_KIND_INT, 2},   {"i4", MT_KIND_INT, 4},   {"i8", MT_KIND_INT, 8},
        {"u1", MT_KIND_UINT, 1},  {"u2", MT_KIND_UINT, 2},  {"u4", MT_KIND_UINT, 4},  {"u8", MT_KIND_UINT, 8},
        {"?", MT_KIND_BOOL, 1},
    };
    if (take(s, "["))
        return mt_fail(err, MT_BAD_INPUT,
                       "holds records with named fields; save each field as its own array");
    mt_bytes type;
    if (!take_string(s, &type))
        return fail_malformed(s, "a type in quotes", err);

    /* The closing quote follows, so there is always a first character to look at. */
    const char *first = type.data;
    size_t has_order = *first == '<' || *first == '>' || *first == '|' || *first == '=';
    mt_bytes code = {first + has_order, type.size - has_order};
    for (int i = 0; i < MT_COUNT(types); i++) {
        if (equals(code, types[i].code)) {
            array->kind = types[i].kind;
            array->item_bytes = types[i].bytes;
            array->big_endian = *first == '>';
            return MT_OK;
        }
    }
    char quote[MT_QUOTE_BYTES];
    const char letter = first[has_order];
    return mt_fail(err, MT_BAD_INPUT, "holds %s (dtype '%s'); save it as float32, integers or booleans%s",
                   describe_type(letter), mt_quote(quote, type.data, type.size),
                   letter == 'U' || letter == 'S' || letter == 'O'
                       ? ". If it has the names of classes, np.unique(y, return_inverse=True)[1] numbers them"
                       : "");
}

static mt_status parse_order(scanner *s, mt_array *array, mt_error *err)
{
    array->fortran_order = take(s, "True");
    return array->fortran_order || take(s, "False") ? MT_OK : fail_malformed(s, "True or False", err);
}

static mt_status parse_shape(scanner *s, mt_array *array, mt_error *err)
{
    if (!take(s, "("))
        return fail_malformed(s, "a shape in parentheses", err);
    mt_dims *dims = &array->dims;
    dims->rank = 0;
    for (bool more = true; !take(s, ")"); more = take(s, ",")) {
        int64_t length = 0;
        if (!more)
            return fail_malformed(s, "',' or ')'", err);
        if (!take_length(s, &length))
            return fail_malformed(s, "a length from 0 to 2^63 - 1", err);
        if (dims->rank == MT_MAX_RANK)
            return mt_fail(err, MT_BAD_INPUT, "has more than %d axes, which is the limit", MT_MAX_RANK);
        dims->size[dims->rank++] = length;
    }
    return MT_OK;
}

static mt_status parse_dictionary(scanner *s, mt_array *array, mt_error *err)
{
    static const struct {
        const char *key;
        mt_status (*parse)(scanner *s, mt_array *array, mt_error *err);
    } fields[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    bool seen[MT_COUNT(fields)] = {false};

    if (!take(s, "{"))
        return fail_malformed(s, "'{'", err);
    for (bool more = true; !take(s, "}"); more = take(s, ",")) {
        mt_bytes key;
        if (!more)
            return fail_malformed(s, "',' or '}'", err);
        if (!take_string(s, &key) || !take(s, ":"))
            return fail_malformed(s, "a key in quotes and ':'", err);
        int field = 0;
        while (field < MT_COUNT(fields) && !equals(key, fields[field].key))
            field++;
        if (field == MT_COUNT(fields))
            return fail_malformed(s, "only the keys descr, fortran_order and shape", err);
        MT_TRY(fields[field].parse(s, array, err));
        seen[field] = true;
    }
    for (int field = 0; field < MT_COUNT(fields); field++)
        if (!seen[field])
            return mt_fail(err, MT_BAD_INPUT, "has a malformed .npy header: '%s' is missing",
                           fields[field].key);
    return MT_OK;
}

/* Fills in *array except for its data, which starts at byte *data_at. `size` is that of the whole file, and
 * `head` holds its first HEADER_MAX bytes, or all of a shorter file. */
static mt_status parse_header(const uint8_t *head, uint64_t size, mt_array *array, size_t *data_at,
                              mt_error *err)
{
    if (size < SIGNATURE_BYTES || memcmp(head, "\x93NUMPY", SIGNATURE_BYTES) != 0) {
        const char *other = mt_describe_head(head, size < MT_HEAD_BYTES ? size : MT_HEAD_BYTES);
        return mt_fail(err, MT_BAD_INPUT, "is not a .npy array%s%s", other ? ": it is " : "",
                       other ? other : "; write it with NumPy");
    }
    if (size < LENGTH_AT + 4)
        return mt_fail(err, MT_BAD_INPUT, "is truncated: it has only %" PRIu64 " bytes", size);
    int version = head[SIGNATURE_BYTES];
    if (version < 1 || version > 3)
        return mt_fail(err, MT_BAD_INPUT, "has .npy format version %d; versions 1 to 3 can be read", version);
    int length_bytes = version == 1 ? 2 : 4;
    uint64_t end = LENGTH_AT + length_bytes + mt_little_endian(head + LENGTH_AT, length_bytes);
    if (end > size)
        return mt_fail(err, MT_BAD_INPUT,
                       "is truncated: its header needs %" PRIu64 " bytes, and it has %" PRIu64, end, size);
    if (end > HEADER_MAX)
        return mt_fail(err, MT_BAD_INPUT, "has a .npy header of %" PRIu64 " bytes, and the limit is %d", end,
                       HEADER_MAX);

    const char *text = (const char *)head + LENGTH_AT + length_bytes;
    scanner s = {text, text, (const char *)head + end};
    *array = (mt_array){0};
    MT_TRY(parse_dictionary(&s, array, err));
    char shape[MT_SHAPE_TEXT];
    int64_t needed = mt_array_bytes(array);
    if (needed < 0)
        return mt_fail(err, MT_BAD_INPUT, "has the impossibly large shape %s",
                       mt_dims_text(&array->dims, shape));
    if ((uint64_t)needed > size - end)
        return mt_fail(err, MT_BAD_INPUT,
                       "is truncated: shape %s needs %" PRId64 " bytes, and it has %" PRIu64,
                       mt_dims_text(&array->dims, shape), needed, size - end);
    *data_at = end;
    return MT_OK;
}

mt_status mt_npy_parse(const void *bytes, size_t size, mt_array *array, mt_error *err)
{
    size_t data_at = 0;
    MT_TRY(parse_header(bytes, size, array, &data_at, err));
    array->data = (const char *)bytes + data_at;
    return MT_OK;
}

/* A process has only some 65,000 maps, so small files are read. */
enum { MAP_FROM = 1 << 20 };

/* With `is_mapped` NULL, the array is always read. */
static mt_status read_array(mt_heap *heap, int fd, const char *path, int64_t size, mt_array *array,
                            bool *is_mapped, mt_error *err)
{
    uint8_t head[HEADER_MAX];
    MT_TRY(mt_file_read_at(fd, path, head, size < HEADER_MAX ? (size_t)size : HEADER_MAX, 0, err));
    size_t data_at = 0;
    if (parse_header(head, (uint64_t)size, array, &data_at, err) != MT_OK)
        return mt_error_prefix(err, "%s", path);
    size_t bytes = (size_t)mt_array_bytes(array);
    if (is_mapped && (*is_mapped = bytes >= MAP_FROM)) {
        const char *file = mt_heap_map(heap, fd, data_at + bytes, err);
        array->data = file ? file + data_at : NULL;
        return file ? MT_OK : mt_error_prefix(err, "%s", path);
    }
    uint8_t *data = mt_heap_alloc(heap, bytes, 1, err);
    if (!data)
        return mt_error_prefix(err, "%s", path);
    array->data = data;
    return mt_file_read_at(fd, path, data, bytes, (int64_t)data_at, err);
}

mt_status mt_npy_map(mt_heap *heap, const char *path, mt_array *array, bool *is_mapped, mt_error *err)
{
    int fd = -1;
    int64_t size = 0;
    MT_TRY(mt_file_open(path, &fd, &size, err));
    mt_status status = read_array(heap, fd, path, size, array, is_mapped, err);
    close(fd);
    return status;
}

mt_status mt_npy_load(mt_heap *heap, const char *path, mt_array *array, mt_error *err)
{
    return mt_npy_map(heap, path, array, NULL, err);
}
