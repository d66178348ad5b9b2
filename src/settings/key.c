/* key.c - parse one value as people write it: 64.0 or "64" for an integer, "True", 1e-4, "12GiB". */
#include "settings/key.h"

#include "format/file.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const mt_key *mt_key_find(const mt_key *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->name ? table : NULL;
}

bool mt_key_is_path(const mt_key *key)
{
    return key->type == MT_KEY_PATH || key->type == MT_KEY_PLACE || key->type == MT_KEY_SET;
}

bool mt_key_may_be_unset(const mt_key *key)
{
    return mt_key_is_path(key) || !key->fallback;
}

const char *mt_key_accepts(const mt_key *key, char *text, size_t size)
{
    static const char *const fixed[] = {
        [MT_KEY_RATE] = "a number from 0 to below 1",
        [MT_KEY_BYTES] = "a size of 1MiB or more, such as 12GiB",
        [MT_KEY_BOOL] = "true or false",
        [MT_KEY_PATH] = "a path",
        [MT_KEY_PLACE] = "auto, off or a path",
        [MT_KEY_SET] = "a folder, a JSON list of files, a packed file, or synthetic:COUNT[:SEED]",
        [MT_KEY_WORDS] = "text, or a list of texts",
        [MT_KEY_OBJECT] = "an object, in the settings file",
    };
    if (key->type == MT_KEY_INT)
        snprintf(text, size, "a whole number from %.0f to %.0f", key->least, key->most);
    else if (key->type == MT_KEY_REAL)
        snprintf(text, size, "a number from %g to %g", key->least, key->most);
    else if (key->type == MT_KEY_LIST)
        snprintf(text, size, "a list of up to %d numbers from %g to %g, such as [1, 2]", MT_MOST_NUMBERS,
                 key->least, key->most);
    else if (key->type == MT_KEY_CHOICE)
        snprintf(text, size, "one of: %s", key->choices);
    else
        snprintf(text, size, "%s", fixed[key->type]);
    return text;
}

static bool is_one_of(const char *word, const char *choices)
{
    size_t length = strlen(word);
    for (const char *at = choices; *at; at += strspn(at, ", ")) {
        size_t size = strcspn(at, ",");
        if (size == length && strncasecmp(at, word, length) == 0)
            return true;
        at += size;
    }
    return false;
}

/* Returns the bytes in a unit: 2^30 for "GiB" or "G", 10^9 for "GB", 1 for "B" or "". NaN for an unknown
 * unit. */
static double unit_bytes(const char *unit)
{
    static const char prefixes[] = "KMGT";
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
    if (!prefix || !(unit[1] == '\0' || is_one_of(unit + 1, "iB, i, B")))
        return NAN;
    return pow(toupper((unsigned char)unit[1]) == 'B' ? 1000 : 1024, (double)(prefix - prefixes + 1));
}

/* Returns a JSON number, or the number that a string spells. NaN for any other value. */
static double number_of(const mt_key *key, const json_t *value)
{
    if (!json_is_string(value))
        return json_is_number(value) ? json_number_value(value) : NAN;
    const char *text = json_string_value(value);
    char *end = NULL;
    double number = strtod(text, &end);
    if (end == text)
        return NAN;
    end += strspn(end, " ");
    if (key->type == MT_KEY_BYTES)
        return floor(number * unit_bytes(end));
    return *end ? NAN : number;
}

static bool parse_number(const mt_key *key, const json_t *value, void *field)
{
    double number = number_of(key, value);
    bool in_range = key->type == MT_KEY_RATE ? number >= 0 && (float)number < 1
                                             : number >= key->least && number <= key->most;
    bool whole = key->type == MT_KEY_INT || key->type == MT_KEY_BYTES;
    if (!in_range || (whole && number != floor(number)))
        return false;
    if (whole)
        *(int64_t *)field = (int64_t)number;
    else
        *(double *)field = number;
    return true;
}

static bool add_number(const mt_key *key, double number, mt_numbers *list)
{
    if (list->count == MT_MOST_NUMBERS || !(number >= key->least && number <= key->most))
        return false;
    list->of[list->count++] = number;
    return true;
}

/* Accepts a JSON list, a single number, or text such as "[1, 2]", "1,2" or "1 2". */
static bool parse_list(const mt_key *key, const json_t *value, mt_numbers *list)
{
    static const char between[] = " ,[]";
    bool fits = json_is_array(value) || json_is_string(value);
    list->count = 0;
    if (json_is_number(value))
        return add_number(key, json_number_value(value), list);
    for (size_t i = 0; fits && i < json_array_size(value); i++)
        fits = add_number(key, number_of(key, json_array_get(value, i)), list);
    for (const char *at = json_string_value(value); fits && at && *(at += strspn(at, between));) {
        char *end = NULL;
        fits = add_number(key, strtod(at, &end), list) && end != at && strchr(between, *end);
        at = end;
    }
    return fits && (list->count > 0 || !key->fallback);
}

static json_t *list_to_json(const mt_numbers *list)
{
    json_t *array = json_array();
    for (int64_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_real(list->of[i]));
    return array;
}

static bool parse_bool(const mt_key *key, const json_t *value, bool *field)
{
    const char *word = json_is_string(value) ? json_string_value(value) : "";
    double number = number_of(key, value);
    *field = json_is_true(value) || number == 1 || is_one_of(word, "true, yes, on, t, y");
    return *field || json_is_false(value) || number == 0 || is_one_of(word, "false, no, off, f, n");
}

static mt_status parse_choice(const char *word, const char **field, mt_heap *heap, mt_error *err)
{
    char *lower = mt_heap_format(heap, err, "%s", word);
    for (char *c = lower; c && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    *field = lower;
    return lower ? MT_OK : MT_NO_MEMORY;
}

static mt_status parse_path(const mt_key *key, const char *text, const char *folder, const char **field,
                            mt_heap *heap, mt_error *err)
{
    *field = NULL;
    if (!*text || strcmp(text, "None") == 0 || strcmp(text, "null") == 0)
        return MT_OK;
    const char *home = getenv("HOME");
    char path[MT_PATH_MAX];
    if (key->type == MT_KEY_SET && (strncmp(text, MT_SYNTHETIC_PREFIX, strlen(MT_SYNTHETIC_PREFIX)) == 0 ||
                                    strcmp(text, MT_IN_MEMORY) == 0))
        snprintf(path, sizeof path, "%s", text);
    else if (home && strncmp(text, "~/", 2) == 0)
        MT_TRY(mt_path_join(path, home, text + 2, err));
    else if (strcmp(text, ".") == 0)
        MT_TRY(mt_path_join(path, "", folder, err));
    else
        MT_TRY(mt_path_join(path, folder, text, err));
    *field = mt_heap_format(heap, err, "%s", path);
    return *field ? MT_OK : MT_NO_MEMORY;
}

static mt_status parse_place(const mt_key *key, const char *text, const char *folder, const char **field,
                             mt_heap *heap, mt_error *err)
{
    *field = is_one_of(text, MT_PLACE_AUTO) ? MT_PLACE_AUTO : NULL;
    if (!*field && !is_one_of(text, "off, false, no, none"))
        MT_TRY(parse_path(key, text, folder, field, heap, err));
    *field = *field ? *field : MT_PLACE_OFF;
    return MT_OK;
}

static bool is_words(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    return json_is_string(value) || json_is_array(value);
}

static mt_status parse_words(const json_t *value, const char **field, mt_heap *heap, mt_error *err)
{
    const char *words =
        mt_heap_format(heap, err, "%s", json_is_string(value) ? json_string_value(value) : "");
    for (size_t i = 0; words && i < json_array_size(value); i++)
        words = mt_heap_format(heap, err, "%s%s%s", words, i ? "," : "",
                               json_string_value(json_array_get(value, i)));
    *field = words && *words ? words : NULL;
    return words ? MT_OK : MT_NO_MEMORY;
}

static mt_status refuse(const mt_key *key, const json_t *value, mt_error *err)
{
    char accepted[256];
    char given[96] = {0};
    size_t size = json_dumpb(value, given, sizeof given - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
    /* The type of free text says little, so the key's help follows it. */
    const bool adds_help = key->type == MT_KEY_WORDS && key->help;
    return mt_fail(err, MT_BAD_INPUT, "%s is %s; expected %s%s%s", key->name,
                   size > 0 && size < sizeof given ? given : mt_json_kind(value),
                   mt_key_accepts(key, accepted, sizeof accepted), adds_help ? ". " : "",
                   adds_help ? key->help : "");
}

mt_status mt_key_parse(const mt_key *key, const json_t *value, const char *folder, void *target,
                       mt_heap *heap, mt_error *err)
{
    void *field = (char *)target + key->offset;
    const char *text = json_string_value(value);
    switch (key->type) {
    case MT_KEY_BOOL:
        return parse_bool(key, value, field) ? MT_OK : refuse(key, value, err);
    case MT_KEY_CHOICE:
        return text && is_one_of(text, key->choices) ? parse_choice(text, field, heap, err)
                                                     : refuse(key, value, err);
    case MT_KEY_PLACE:
        text = json_is_false(value) ? MT_PLACE_OFF : text;
        return text ? parse_place(key, text, folder, field, heap, err) : refuse(key, value, err);
    case MT_KEY_PATH:
    case MT_KEY_SET:
        return text ? parse_path(key, text, folder, field, heap, err) : refuse(key, value, err);
    case MT_KEY_LIST:
        return parse_list(key, value, field) ? MT_OK : refuse(key, value, err);
    case MT_KEY_WORDS:
        return is_words(value) ? parse_words(value, field, heap, err) : refuse(key, value, err);
    case MT_KEY_OBJECT:
        *(const json_t **)field = json_is_object(value) ? value : NULL;
        return json_is_object(value) || (text && !*text) ? MT_OK : refuse(key, value, err);
    default:
        return parse_number(key, value, field) ? MT_OK : refuse(key, value, err);
    }
}

json_t *mt_key_to_json(const mt_key *key, const void *target)
{
    const void *field = (const char *)target + key->offset;
    switch (key->type) {
    case MT_KEY_INT:
    case MT_KEY_BYTES:
        return json_integer(*(const int64_t *)field);
    case MT_KEY_REAL:
    case MT_KEY_RATE:
        return json_real(*(const double *)field);
    case MT_KEY_BOOL:
        return json_boolean(*(const bool *)field);
    case MT_KEY_LIST:
        return list_to_json(field);
    case MT_KEY_OBJECT:
        return *(json_t *const *)field ? json_incref(*(json_t *const *)field) : json_null();
    default:
        return *(const char *const *)field ? json_string(*(const char *const *)field) : json_null();
    }
}

json_t *mt_key_default(const mt_key *key)
{
    if (mt_key_is_path(key))
        return NULL;
    union {
        int64_t whole;
        double real;
        const char *text;
        mt_numbers list;
    } field = {0};
    mt_key at_start = *key;
    at_start.offset = 0;
    mt_heap heap = {0};
    mt_error err;
    json_t *text = json_string(key->fallback ? key->fallback : "");
    json_t *value = mt_key_parse(&at_start, text, "", &field, &heap, &err) == MT_OK
                        ? mt_key_to_json(&at_start, &field)
                        : NULL;
    json_decref(text);
    mt_heap_free(&heap);
    return value;
}

json_t *mt_key_unrecorded(const mt_key *key)
{
    mt_key earlier = *key;
    earlier.fallback = key->former ? key->former : key->fallback;
    return mt_key_default(&earlier);
}
