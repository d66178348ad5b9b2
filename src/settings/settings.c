#include "settings/settings.h"

#include "format/windows_path.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* `entries` maps each key to a list: its value, where it came from, the folder that a relative path is
 * resolved against, its mt_key_source, and any bytes that are attached to it. */
struct mt_settings {
    json_t *entries;
};

enum { VALUE, ORIGIN, FOLDER, SOURCE, ATTACHMENT };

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
                     const char *folder, mt_key_source source, mt_error *err)
{
    json_t *entry =
        json_pack("[oooi]", value, json_string_nocheck(origin), json_string_nocheck(folder), (int)source);
    return json_object_set_new_nocheck(settings->entries, key, entry) == 0 ? MT_OK : out_of_memory(err);
}

mt_status mt_settings_set(mt_settings *settings, const char *key, const char *value, mt_error *err)
{
    char folder[MT_PATH_MAX];
    MT_TRY(working_folder(folder, err));
    return put(settings, key, json_string_nocheck(value), "command line", folder, MT_BY_FLAG, err);
}

mt_status mt_settings_attach(mt_settings *settings, const char *key, const char *value, const void *bytes,
                             size_t size, mt_error *err)
{
    MT_TRY(put(settings, key, json_string(value), "the program", "", MT_BY_FLAG, err));
    json_t *entry = json_object_get(settings->entries, key);
    return json_array_append_new(entry, json_stringn_nocheck(bytes, size)) == 0 ? MT_OK : out_of_memory(err);
}

const void *mt_settings_attachment(const mt_settings *settings, const char *key)
{
    return json_string_value(json_array_get(json_object_get(settings->entries, key), ATTACHMENT));
}

static mt_status put_all(mt_settings *settings, json_t *object, const char *path, mt_key_source source,
                         mt_error *err)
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
    if (json_is_object(json_object_get(object, MT_RECORD_KEY))) {
        source = MT_BY_RUN;
        json_object_del(object, MT_RECORD_KEY);
    }
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        MT_TRY(put(settings, json_object_iter_key(at), json_incref(json_object_iter_value(at)), path, folder,
                   source, err));
    return MT_OK;
}

mt_status mt_settings_load(mt_settings *settings, const char *path, mt_error *err)
{
    json_t *object = NULL;
    MT_TRY(mt_json_load(path, &object, err));
    mt_status status = put_all(settings, object, path, MT_BY_FILE, err);
    json_decref(object);
    return status;
}

mt_status mt_settings_complete(mt_settings **out, const mt_settings *settings, json_t *fallbacks,
                               const char *origin, mt_error *err)
{
    MT_TRY(mt_settings_create(out, err));
    if (fallbacks)
        MT_TRY(put_all(*out, fallbacks, origin, MT_IMPLIED, err));
    return json_object_update((*out)->entries, settings->entries) == 0 ? MT_OK : out_of_memory(err);
}

mt_status mt_settings_suggest(mt_settings *settings, const char *key, const char *value, const char *origin,
                              mt_error *err)
{
    return mt_settings_has(settings, key)
               ? MT_OK
               : put(settings, key, json_string(value), origin, "", MT_IMPLIED, err);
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

const char *mt_settings_next(const mt_settings *settings, const char *key)
{
    json_t *entries = settings->entries;
    return json_object_iter_key(key ? json_object_iter_next(entries, json_object_iter_at(entries, key))
                                    : json_object_iter(entries));
}

mt_key_source mt_settings_source(const mt_settings *settings, const char *key)
{
    return (mt_key_source)json_integer_value(json_array_get(json_object_get(settings->entries, key), SOURCE));
}

bool mt_settings_is_recorded(const mt_settings *settings, const char *key)
{
    return mt_settings_source(settings, key) == MT_BY_RUN;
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

static mt_status bind_given(const mt_settings *settings, const mt_key *key, void *target, mt_heap *heap,
                            mt_error *err)
{
    const json_t *value = mt_settings_value(settings, key->name);
    const char *folder =
        json_string_value(json_array_get(json_object_get(settings->entries, key->name), FOLDER));
    char path[MT_PATH_MAX];
    if (!mt_key_is_path(key) || !json_is_string(value) ||
        mt_settings_source(settings, key->name) != MT_BY_FILE ||
        !mt_path_from_windows(path, folder, json_string_value(value)))
        return mt_key_parse(key, value, folder, target, heap, err);
    json_t *with_slashes = json_string(path);
    mt_status status =
        with_slashes ? mt_key_parse(key, with_slashes, folder, target, heap, err) : out_of_memory(err);
    json_decref(with_slashes);
    return status;
}

mt_status mt_settings_bind(const mt_settings *settings, const mt_key *table, void *target, mt_heap *heap,
                           mt_error *err)
{
    for (const mt_key *key = table; key->name; key++) {
        const json_t *value = mt_settings_value(settings, key->name);
        if (!value || (json_is_null(value) && mt_key_may_be_unset(key)))
            MT_TRY(bind_default(key, target, heap, err));
        else if (bind_given(settings, key, target, heap, err) != MT_OK)
            return mt_error_prefix(err, "%s", mt_settings_origin(settings, key->name));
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
