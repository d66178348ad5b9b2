#include "settings/unknown.h"

#include "format/describe.h"
#include "settings/spelling.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { REMARK_BYTES = 256, ENDING_BYTES = 160 };

typedef struct checker {
    const mt_settings *settings;
    const mt_key *const *tables;
    int table_count;
    const mt_other_keys *others;
} checker;

static void append(char *text, size_t room, const char *format, ...) MT_PRINTF(3, 4);
static void append(char *text, size_t room, const char *format, ...)
{
    size_t used = strlen(text);
    va_list args;
    va_start(args, format);
    vsnprintf(text + used, room - used, format, args);
    va_end(args);
}

static bool is_known(const checker *c, const char *name)
{
    for (int t = 0; t < c->table_count; t++)
        if (mt_key_find(c->tables[t], name))
            return true;
    return false;
}

static void offer_keys(mt_spelling *search, const mt_key *table)
{
    for (const mt_key *key = table; key->name; key++)
        mt_spelling_offer(search, key->name);
}

/* Writes what follows an unknown key in the message: the key that is close, if any, and whose that is. */
static void remark_on(const checker *c, const char *name, char remark[REMARK_BYTES])
{
    mt_spelling search = {name};
    for (int t = 0; t < c->table_count; t++)
        offer_keys(&search, c->tables[t]);
    const char *meant = mt_spelling_result(&search);
    for (const mt_other_keys *other = c->others; other->model; other++)
        offer_keys(&search, other->keys);
    meant = search.nearest ? search.nearest : meant;
    *remark = '\0';
    if (meant && strcmp(meant, name) != 0)
        append(remark, REMARK_BYTES, "; the nearest is \"%s\"", meant);
    const char *joint = ", which only another model has:";
    for (const mt_other_keys *other = c->others; meant && !is_known(c, meant) && other->model; other++) {
        if (mt_key_find(other->keys, meant)) {
            append(remark, REMARK_BYTES, "%s %s", joint, other->model);
            joint = " or";
        }
    }
}

/* Fills `groups` as {origin: {remark: [keys]}}, and returns the number of unknown keys. */
static int64_t group_unknown(const checker *c, json_t *groups)
{
    int64_t count = 0;
    for (const char *name = NULL; (name = mt_settings_next(c->settings, name));) {
        if (is_known(c, name))
            continue;
        char remark[REMARK_BYTES];
        const char *origin = mt_settings_origin(c->settings, name);
        remark_on(c, name, remark);
        if (!json_object_get(groups, origin))
            json_object_set_new_nocheck(groups, origin, json_object());
        json_t *remarks = json_object_get(groups, origin);
        if (!json_object_get(remarks, remark))
            json_object_set_new(remarks, remark, json_array());
        json_array_append_new(json_object_get(remarks, remark), json_string_nocheck(name));
        count++;
    }
    return count;
}

/* Appends a sentence about keys that share a remark, with as many as fit in `room`. Returns how many did. */
static int64_t describe_group(const char *origin, const json_t *names, const char *remark, char *text,
                              size_t room)
{
    const char *opening = origin ? ": unknown key" : "Unknown key";
    size_t frame = (origin ? strlen(origin) : 0) + strlen(opening) + strlen(remark) + sizeof "s, \"\". ";
    size_t count = 0;
    for (; count < json_array_size(names); count++) {
        char quote[MT_QUOTE_BYTES];
        const char *name = json_string_value(json_array_get(names, count));
        if (strlen(text) + frame + strlen(mt_quote(quote, name, strlen(name))) > room)
            break;
        if (count == 0)
            append(text, room, "%s%s%s", origin ? origin : "", opening,
                   json_array_size(names) > 1 ? "s" : "");
        append(text, room, "%s \"%s\"", count ? "," : "", quote);
    }
    if (count > 0)
        append(text, room, "%s. ", remark);
    return (int64_t)count;
}

/* Returns the first other model under which no key would be unknown, or NULL. */
static const char *model_with_all(const checker *c)
{
    for (const mt_other_keys *other = c->others; other->model; other++) {
        const checker under_other = {c->settings, (const mt_key *[]){c->tables[0], other->keys}, 2};
        const char *name = mt_settings_next(c->settings, NULL);
        while (name && is_known(&under_other, name))
            name = mt_settings_next(c->settings, name);
        if (!name)
            return other->model;
    }
    return NULL;
}

static mt_status check(const checker *c, mt_error *err)
{
    char text[sizeof err->message] = "";
    json_t *groups = json_object();
    const int64_t count = group_unknown(c, groups);
    int64_t named = 0;
    for (void *from = json_object_iter(groups); from; from = json_object_iter_next(groups, from)) {
        json_t *remarks = json_object_iter_value(from);
        const int64_t before = named;
        for (void *at = json_object_iter(remarks); at; at = json_object_iter_next(remarks, at))
            named += describe_group(named == before ? json_object_iter_key(from) : NULL,
                                    json_object_iter_value(at), json_object_iter_key(at), text,
                                    sizeof text - ENDING_BYTES);
    }
    json_decref(groups);
    if (count == 0)
        return MT_OK;
    if (named < count)
        append(text, sizeof text, "%lld more keys are unknown. ", (long long)(count - named));
    const char *model = model_with_all(c);
    if (model)
        return mt_fail(err, MT_BAD_INPUT, "%sIf that model is meant, give --model %s", text, model);
    return mt_fail(err, MT_BAD_INPUT, "%sCorrect or remove %s; trainer COMMAND --help lists the keys", text,
                   count > 1 ? "them" : "it");
}

mt_status mt_settings_check_keys(const mt_settings *settings, const mt_key *const *tables, int count,
                                 mt_error *err)
{
    return check(&(checker){settings, tables, count, &(mt_other_keys){NULL}}, err);
}

mt_status mt_settings_check_model_keys(const mt_settings *settings, const mt_key *common, const mt_key *own,
                                       const mt_other_keys *others, mt_error *err)
{
    return check(&(checker){settings, (const mt_key *[]){common, own}, 2, others}, err);
}
