/* json.c - turn a file into strict UTF-8 JSON, and let Jansson parse that.
 *
 * Numbers that only Python can read are rewritten on the way. Lines and columns in messages are those of the
 * original file. */
#include "format/json.h"

#include "base/c_locale.h"
#include "format/describe.h"
#include "format/file.h"
#include "format/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *bytes, const char *prefix)
{
    return strncmp(bytes, prefix, strlen(prefix)) == 0;
}

/* Streams the text to Jansson with null in place of each non-finite number, and with "e0" after each integer
 * that is beyond 64 bits, which makes it a real. */
typedef struct rewriter {
    const char *next, *end;
    const char *pending; /* the part of a replacement that is still to be sent */
    const char *number_end;
    bool number_too_large;
    bool in_string, escaped;
    int gained_columns; /* characters that replacements have added to the current line */
} rewriter;

static void begin_number(rewriter *r)
{
    char *integer_end = NULL;
    errno = 0;
    (void)strtoll(r->next, &integer_end, 10);
    r->number_end = r->next + strspn(r->next, "0123456789+-.eE");
    r->number_too_large = errno == ERANGE && integer_end == r->number_end;
}

static char rewrite_next(rewriter *r)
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

static bool rewriter_done(const rewriter *r)
{
    return r->next == r->end && !*r->pending;
}

static size_t rewrite_into(void *buffer, size_t room, void *state)
{
    size_t count = 0;
    while (count < room && !rewriter_done(state))
        ((char *)buffer)[count++] = rewrite_next(state);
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
        {"near '`'", "; remove the Markdown fence around the JSON"},
        {"near '\xe2\x80\x9c'", "; JSON needs straight double quotes"},
        {"near '\xc2\xa0'", "; replace that no-break space with a plain one"},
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

static mt_status parse(const char *path, const mt_text *t, json_t **out, mt_error *err)
{
    const rewriter start = {
        .next = t->bytes, .end = t->bytes + t->size, .pending = "", .number_end = t->bytes};
    rewriter r = start;
    json_error_t cause;
    *out = json_load_callback(rewrite_into, &r, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &cause);
    if (*out)
        return MT_OK;
    if (cause.text[0] == '\0') /* Jansson says nothing when malloc fails */
        return mt_fail(err, MT_NO_MEMORY, "%s: out of host memory while parsing it", path);

    /* Jansson reads ahead, so replay the text up to the error to learn how many columns its line gained. */
    r = start;
    for (int i = 0; i < cause.position && !rewriter_done(&r); i++)
        rewrite_next(&r);
    char quote[MT_QUOTE_BYTES];
    return mt_fail(err, MT_BAD_INPUT, "%s: line %d, column %d: %s%s", path, cause.line,
                   cause.column - r.gained_columns, mt_quote(quote, cause.text, strlen(cause.text)),
                   remedy_for(&cause));
}

/* Changes every escape \uFROM to \uTO, in place. `from` and `to` are four hex digits each. */
static void replace_escapes(char *text, const char *from, const char *to)
{
    for (char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2)
        if (at[1] == 'u' && starts_with(at + 2, from))
            memcpy(at + 2, to, strlen(from));
}

static mt_status load(const char *path, bool with_nul, json_t **out, mt_error *err)
{
    MT_IN_C_LOCALE;
    *out = NULL;
    mt_heap heap = {0};
    mt_text t = {0};
    mt_status status = mt_text_load(&heap, path, "JSON", 2, &t, err); /* Jansson counts positions in an int */
    if (status == MT_OK && with_nul)
        replace_escapes(t.bytes, "0000", "FFFF");
    if (status == MT_OK)
        status = parse(path, &t, out, err);
    mt_heap_free(&heap);
    return status;
}

mt_status mt_json_load(const char *path, json_t **out, mt_error *err)
{
    return load(path, false, out, err);
}

mt_status mt_json_load_with_nul(const char *path, json_t **out, mt_error *err)
{
    return load(path, true, out, err);
}

/* 17 digits are always exact but write 0.1 as 0.10000000000000001, so try fewer first. */
static char *dump_readably(const json_t *value, size_t flags)
{
    for (int digits = 15;; digits++) {
        char *dumped =
            json_dumps(value, flags | JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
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

static mt_status save(const char *path, const json_t *value, bool with_nul, mt_error *err)
{
    MT_IN_C_LOCALE;
    char *dumped = dump_readably(value, with_nul ? JSON_ENSURE_ASCII : 0);
    if (!dumped)
        return mt_fail(err, MT_NO_MEMORY, "%s: out of host memory while formatting it", path);
    if (with_nul)
        replace_escapes(dumped, "FFFF", "0000");
    const mt_bytes parts[] = {{dumped, strlen(dumped)}, {"\n", 1}};
    mt_status status = mt_file_replace(path, parts, MT_COUNT(parts), err);
    free(dumped);
    return status;
}

mt_status mt_json_save(const char *path, const json_t *value, mt_error *err)
{
    return save(path, value, false, err);
}

mt_status mt_json_save_with_nul(const char *path, const json_t *value, mt_error *err)
{
    return save(path, value, true, err);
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
