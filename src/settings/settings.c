#include "settings/settings.h"

#include "base/numeric.h"
#include "format/file.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* `entries` maps each key to a list: its value, where it came from, and the folder that a relative path is
 * resolved against. A key from a run's args.json has a fourth item, which marks it as recorded. */
struct mt_settings {
    json_t *entries;
};

enum { VALUE, ORIGIN, FOLDER, RECORDED };

static mt_status out_of_memory(mt_error *err)
{
    return mt_fail(err, MT_NO_MEMORY, "out of host memory while reading the settings");
}

mt_status mt_settings_create(mt_settings **out, mt_error *err)
{
    mt_settings *settings = malloc(sizeof *settings);
    if (settings)
        settings->entries = json_object();
    if (!settings || !settings->entries) {
        free(settings);
        return out_of_memory(err);
    }
    *out = settings;
    return MT_OK;
}

void mt_settings_destroy(mt_settings *settings)
{
    if (settings)
        json_decref(settings->entries);
    free(settings);
}

static mt_status working_folder(char folder[MT_PATH_MAX], mt_error *err)
{
    if (!getcwd(folder, MT_PATH_MAX))
        return mt_fail(err, MT_BAD_INPUT, "the working directory is unusable (%s): change to another",
                       strerror(errno));
    return MT_OK;
}

/* Steals the reference to `value`. The strings are not checked, since a path need not be valid UTF-8. */
static mt_status put(mt_settings *settings, const char *key, json_t *value, const char *origin,
                     const char *folder, mt_error *err)
{
    json_t *entry = json_pack("[ooo]", value, json_string_nocheck(origin), json_string_nocheck(folder));
    return json_object_set_new_nocheck(settings->entries, key, entry) == 0 ? MT_OK : out_of_memory(err);
}

mt_status mt_settings_set(mt_settings *settings, const char *key, const char *value, mt_error *err)
{
    char folder[MT_PATH_MAX];
    MT_TRY(working_folder(folder, err));
    return put(settings, key, json_string_nocheck(value), "command line", folder, err);
}

static mt_status put_all(mt_settings *settings, json_t *object, const char *path, mt_error *err)
{
    if (!json_is_object(object))
        return mt_fail(err, MT_BAD_INPUT, "%s: holds %s; expected one object, such as {\"batch_size\": 16}",
                       path, mt_json_kind(object));
    char working[MT_PATH_MAX];
    char absolute[MT_PATH_MAX];
    char folder[MT_PATH_MAX];
    MT_TRY(working_folder(working, err));
    MT_TRY(mt_path_join(absolute, working, path, err));
    MT_TRY(mt_path_folder(folder, absolute, err));
    bool is_recorded = json_is_object(json_object_get(object, MT_RECORD_KEY));
    if (is_recorded)
        json_object_del(object, MT_RECORD_KEY);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        MT_TRY(put(settings, key, json_incref(json_object_iter_value(at)), path, folder, err));
        if (is_recorded && json_array_append(json_object_get(settings->entries, key), json_true()) != 0)
            return out_of_memory(err);
    }
    return MT_OK;
}

mt_status mt_settings_load(mt_settings *settings, const char *path, mt_error *err)
{
    json_t *object = NULL;
    MT_TRY(mt_json_load(path, &object, err));
    mt_status status = put_all(settings, object, path, err);
    json_decref(object);
    return status;
}

mt_status mt_settings_complete(mt_settings **out, const mt_settings *settings, json_t *fallbacks,
                               const char *origin, mt_error *err)
{
    MT_TRY(mt_settings_create(out, err));
    if (fallbacks)
        MT_TRY(put_all(*out, fallbacks, origin, err));
    return json_object_update((*out)->entries, settings->entries) == 0 ? MT_OK : out_of_memory(err);
}

mt_status mt_settings_suggest(mt_settings *settings, const char *key, const char *value, const char *origin,
                              mt_error *err)
{
    return mt_settings_has(settings, key) ? MT_OK : put(settings, key, json_string(value), origin, "", err);
}

const json_t *mt_settings_value(const mt_settings *settings, const char *key)
{
    return json_array_get(json_object_get(settings->entries, key), VALUE);
}

void mt_settings_drop(mt_settings *settings, const char *pattern, char *names, size_t room)
{
    for (void *at = json_object_iter(settings->entries), *next = NULL; at; at = next) {
        const char *key = json_object_iter_key(at);
        size_t used = strlen(names);
        next = json_object_iter_next(settings->entries, at);
        if (fnmatch(pattern, key, 0) != 0)
            continue;
        snprintf(names + used, room - used, "%s%s", used ? ", " : "", key);
        json_object_del(settings->entries, key);
    }
}

bool mt_settings_is_recorded(const mt_settings *settings, const char *key)
{
    return json_array_get(json_object_get(settings->entries, key), RECORDED) != NULL;
}

bool mt_settings_has(const mt_settings *settings, const char *key)
{
    return json_object_get(settings->entries, key) != NULL;
}

const char *mt_settings_origin(const mt_settings *settings, const char *key)
{
    const json_t *entry = json_object_get(settings->entries, key);
    return entry ? json_string_value(json_array_get(entry, ORIGIN)) : "defaults";
}

static mt_status bind_default(const mt_key *key, void *target, mt_heap *heap, mt_error *err)
{
    char folder[MT_PATH_MAX];
    MT_TRY(working_folder(folder, err));
    json_t *value = json_string(key->fallback ? key->fallback : "");
    mt_status status = value ? mt_key_parse(key, value, folder, target, heap, err) : out_of_memory(err);
    json_decref(value);
    return status;
}

mt_status mt_settings_bind(const mt_settings *settings, const mt_key *table, void *target, mt_heap *heap,
                           mt_error *err)
{
    for (const mt_key *key = table; key->name; key++) {
        const json_t *entry = json_object_get(settings->entries, key->name);
        const json_t *value = json_array_get(entry, VALUE);
        if (!value || (json_is_null(value) && mt_key_may_be_unset(key)))
            MT_TRY(bind_default(key, target, heap, err));
        else if (mt_key_parse(key, value, json_string_value(json_array_get(entry, FOLDER)), target, heap,
                              err))
            return mt_error_prefix(err, "%s", mt_settings_origin(settings, key->name));
    }
    return MT_OK;
}

/* Returns the Levenshtein distance between the first LONGEST characters of each string. */
static int64_t edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 63 };
    int64_t row[LONGEST + 1];
    int64_t length = (int64_t)strnlen(b, LONGEST);
    for (int64_t j = 0; j <= LONGEST; j++)
        row[j] = j;
    for (int64_t i = 0; a[i] && i < LONGEST; i++) {
        int64_t diagonal = row[0]++;
        for (int64_t j = 1; j <= length; j++) {
            int64_t best = mt_min(diagonal + (a[i] != b[j - 1]), 1 + mt_min(row[j], row[j - 1]));
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

static bool spells_initials(const char *letters, const char *words)
{
    for (const char *at = words; *at; at++)
        if ((at == words || at[-1] == '_') && *letters++ != *at)
            return false;
    return *letters == '\0';
}

static const char *nearest_key(const char *name, const mt_key *const *tables, int count)
{
    const char *nearest = "";
    int64_t least = INT64_MAX;
    for (int t = 0; t < count; t++) {
        for (const mt_key *key = tables[t]; key->name; key++) {
            int64_t distance = edit_distance(name, key->name);
            /* "epochs" means train_epochs, though shorter keys are fewer edits away. */
            if (strlen(name) > 3 && strstr(key->name, name))
                distance = mt_min(distance, 2);
            /* Initials count as a near match too: "lr" means learning_rate. */
            if (spells_initials(name, key->name))
                distance = mt_min(distance, 1);
            if (distance < least) {
                least = distance;
                nearest = key->name;
            }
        }
    }
    return nearest;
}

mt_status mt_settings_check_keys(const mt_settings *settings, const mt_key *const *tables, int count,
                                 mt_error *err)
{
    for (void *at = json_object_iter(settings->entries); at;
         at = json_object_iter_next(settings->entries, at)) {
        const char *name = json_object_iter_key(at);
        const char *nearest = nearest_key(name, tables, count);
        if (strcmp(name, nearest) != 0)
            return mt_fail(err, MT_BAD_INPUT,
                           "%s: unknown key \"%s\"; the nearest is \"%s\", and --help lists all",
                           mt_settings_origin(settings, name), name, nearest);
    }
    return MT_OK;
}

mt_status mt_settings_export(const mt_key *table, const void *target, json_t *object, mt_error *err)
{
    for (const mt_key *key = table; key->name; key++)
        if (json_object_set_new(object, key->name, mt_key_to_json(key, target)) != 0)
            return mt_fail(err, MT_BAD_INPUT,
                           "%s cannot be recorded in JSON: give a path that is valid UTF-8", key->name);
    return MT_OK;
}
