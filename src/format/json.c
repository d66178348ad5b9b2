/* json.c - bring a file to strict UTF-8 JSON, then let Jansson parse it.
 *
 * UTF-16 is converted, and numbers that only Python reads are respelled. Lines and columns in
 * messages are those of the file as its author sees it. */
#include "format/json.h"

#include "base/memory.h"
#include "format/bytes.h"
#include "format/describe.h"
#include "format/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct text {
    char *bytes; /* followed by a NUL */
    size_t size;
} text;

static bool starts_with(const char *bytes, const char *prefix)
{
    return strncmp(bytes, prefix, strlen(prefix)) == 0;
}

static mt_status read_text(mt_heap *heap, int fd, const char *path, int64_t size, text *out, mt_error *err)
{
    char head[MT_HEAD_BYTES];
    size_t head_size = size < MT_HEAD_BYTES ? (size_t)size : MT_HEAD_BYTES;
    MT_TRY(mt_file_read_at(fd, path, head, head_size, 0, err));
    const char *other = mt_describe_head(head, head_size);
    if (other)
        return mt_fail(err, MT_BAD_INPUT, "%s: is not JSON: it is %s", path, other);
    if (size >= INT32_MAX) /* Jansson counts positions in an int */
        return mt_fail(err, MT_BAD_INPUT, "%s: has %" PRId64 " bytes, and a JSON file must be under 2 GiB",
                       path, size);
    out->size = (size_t)size;
    MT_NEW(heap, out->bytes, size + 1, err);
    return mt_file_read_at(fd, path, out->bytes, out->size, 0, err);
}

static char *put_utf8(char *out, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int followers = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[followers] | code >> 6 * followers);
    while (followers-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * followers & 0x3f));
    return out;
}

/* A lone surrogate comes out as invalid UTF-8, which Jansson reports with its position. */
static mt_status convert_utf16(mt_heap *heap, const char *path, bool big_endian, text *t, mt_error *err)
{
    if (t->size % 2 != 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: starts as UTF-16 but has an odd size; save it as UTF-8", path);
    uint64_t (*unit)(const uint8_t *, int) = big_endian ? mt_big_endian : mt_little_endian;
    const uint8_t *in = (const uint8_t *)t->bytes;
    const uint8_t *end = in + t->size;
    MT_NEW(heap, t->bytes, t->size / 2 * 3 + 1, err);
    char *out = t->bytes;
    for (; in < end; in += 2) {
        uint64_t code = unit(in, 2);
        if (code >> 10 == 0xd800 >> 10 && in + 2 < end && unit(in + 2, 2) >> 10 == 0xdc00 >> 10) {
            in += 2;
            code = 0x10000 + ((code & 0x3ff) << 10 | (unit(in, 2) & 0x3ff));
        }
        out = put_utf8(out, (uint32_t)code);
    }
    t->size = (size_t)(out - t->bytes);
    return MT_OK;
}

/* JSON starts with an ASCII character, so a zero beside it reveals UTF-16 that has no mark. */
static mt_status convert_to_utf8(mt_heap *heap, const char *path, text *t, mt_error *err)
{
    const char *b = t->bytes;
    bool little_endian = t->size >= 2 && (starts_with(b, "\xff\xfe") || (b[0] && !b[1]));
    bool big_endian = t->size >= 2 && (starts_with(b, "\xfe\xff") || (!b[0] && b[1]));
    if (little_endian || big_endian)
        MT_TRY(convert_utf16(heap, path, big_endian, t, err));
    if (starts_with(t->bytes, "\xef\xbb\xbf")) {
        t->bytes += 3;
        t->size -= 3;
    }
    return MT_OK;
}

/* Hands Jansson the text with null for each non-finite number, and "e0" after each integer that is
 * beyond 64 bits. */
typedef struct respeller {
    const char *next, *end;
    const char *pending; /* the rest of a replacement */
    const char *number_end;
    bool number_too_large;
    bool in_string, escaped;
    int gained_columns; /* on this line */
} respeller;

static void begin_number(respeller *r)
{
    char *integer_end = NULL;
    errno = 0;
    (void)strtoll(r->next, &integer_end, 10);
    r->number_end = r->next + strspn(r->next, "0123456789+-.eE");
    r->number_too_large = errno == ERANGE && integer_end == r->number_end;
}

static char respell_next(respeller *r)
{
    static const char *const spellings[][2] = {
        {"NaN", "null"}, {"Infinity", "null    "}, {"-Infinity", "null     "}};
    if (*r->pending)
        return *r->pending++;
    char c = *r->next;
    for (int i = 0; !r->in_string && i < MT_COUNT(spellings); i++) {
        const char *word = spellings[i][0];
        if (c == word[0] && starts_with(r->next, word)) {
            r->next += strlen(word);
            r->pending = spellings[i][1];
            r->gained_columns += (int)(strlen(r->pending) - strlen(word));
            return *r->pending++;
        }
    }
    if (!r->in_string && r->next >= r->number_end && (c == '-' || (c >= '0' && c <= '9')))
        begin_number(r);
    r->next++;
    if (r->next == r->number_end && r->number_too_large) {
        r->pending = "e0";
        r->gained_columns += 2;
    }
    if (c == '"' && !r->escaped)
        r->in_string = !r->in_string;
    r->escaped = r->in_string && c == '\\' && !r->escaped;
    if (c == '\n')
        r->gained_columns = 0;
    return c;
}

static bool respeller_done(const respeller *r)
{
    return r->next == r->end && !*r->pending;
}

static size_t respell_into(void *buffer, size_t room, void *state)
{
    size_t count = 0;
    while (count < room && !respeller_done(state))
        ((char *)buffer)[count++] = respell_next(state);
    return count;
}

/* Advice for the mistakes that Python and JavaScript habits cause. */
static const char *remedy_for(const json_error_t *cause)
{
    static const char *const remedies[][2] = {
        {"duplicate object key", "; keep only one of them"},
        {"unable to decode byte", "; save the file as UTF-8"},
        {"u0000", "; text must not hold a NUL character"},
        {"invalid escape", "; write a backslash as \\\\"},
        {"string or '}' expected near '}'", "; remove the comma before it"},
        {"unexpected token near ']'", "; remove the comma before it"},
        {"near '/'", "; JSON has no comments"},
        {"near '#'", "; JSON has no comments"},
        {"near '''", "; JSON needs double quotes"},
        {"near 'True'", "; write true"},
        {"near 'False'", "; write false"},
        {"near 'None'", "; write null"},
        {"maximum parsing depth", "; the limit is 2048 levels"},
    };
    for (int i = 0; i < MT_COUNT(remedies); i++)
        if (strstr(cause->text, remedies[i][0]))
            return remedies[i][1];
    return "";
}

static mt_status parse(const char *path, const text *t, json_t **out, mt_error *err)
{
    const respeller start = {
        .next = t->bytes, .end = t->bytes + t->size, .pending = "", .number_end = t->bytes};
    respeller r = start;
    json_error_t cause;
    *out = json_load_callback(respell_into, &r, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &cause);
    if (*out)
        return MT_OK;
    if (cause.text[0] == '\0') /* Jansson says nothing when malloc fails */
        return mt_fail(err, MT_NO_MEMORY, "%s: out of host memory while parsing it", path);

    /* Jansson reads ahead, so replay up to the error to learn what its line gained. */
    r = start;
    for (int i = 0; i < cause.position && !respeller_done(&r); i++)
        respell_next(&r);
    char quote[MT_QUOTE_BYTES];
    return mt_fail(err, MT_BAD_INPUT, "%s: line %d, column %d: %s%s", path, cause.line,
                   cause.column - r.gained_columns, mt_quote(quote, cause.text, strlen(cause.text)),
                   remedy_for(&cause));
}

mt_status mt_json_load(const char *path, json_t **out, mt_error *err)
{
    *out = NULL;
    int fd = -1;
    int64_t size = 0;
    MT_TRY(mt_file_open(path, &fd, &size, err));
    mt_heap heap = {0};
    text t = {0};
    mt_status status = read_text(&heap, fd, path, size, &t, err);
    close(fd);
    if (status == MT_OK)
        status = convert_to_utf8(&heap, path, &t, err);
    if (status == MT_OK)
        status = parse(path, &t, out, err);
    mt_heap_free(&heap);
    return status;
}

/* 17 digits are always exact but write 0.1 as 0.10000000000000001, so try fewer first. */
static char *dump_readably(const json_t *value)
{
    for (int digits = 15;; digits++) {
        char *dumped = json_dumps(value, JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
        if (!dumped || digits == 17)
            return dumped;
        json_t *reread = json_loads(dumped, JSON_DECODE_ANY, NULL);
        bool exact = json_equal(value, reread);
        json_decref(reread);
        if (exact)
            return dumped;
        free(dumped);
    }
}

mt_status mt_json_save(const char *path, const json_t *value, mt_error *err)
{
    char *dumped = dump_readably(value);
    if (!dumped)
        return mt_fail(err, MT_NO_MEMORY, "%s: out of host memory while formatting it", path);
    const mt_bytes parts[] = {{dumped, strlen(dumped)}, {"\n", 1}};
    mt_status status = mt_file_replace(path, parts, MT_COUNT(parts), err);
    free(dumped);
    return status;
}

const char *mt_json_kind(const json_t *value)
{
    if (json_is_object(value))
        return "an object";
    if (json_is_array(value))
        return "a list";
    if (json_is_string(value))
        return "text";
    if (json_is_number(value))
        return "a number";
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    return value ? "null" : "nothing";
}
