/* settings.h - collect the values from settings files and flags, and check them against tables of keys.
 *
 * An mt_settings holds each value as it was given, unchecked, together with where it came from. mixtrain.h
 * declares the functions that create and fill one. */
#ifndef MT_SETTINGS_SETTINGS_H
#define MT_SETTINGS_SETTINGS_H

#include "settings/key.h"

/* The key under which a run describes itself in the args.json that it writes. It is not a setting: loading a
 * file removes it, and marks the file's other keys as recorded. */
#define MT_RECORD_KEY "mixtrain"

/* Who gave a key its value. */
typedef enum mt_key_source {
    MT_IMPLIED, /* nobody: it is a default, or was taken from a file of weights */
    MT_BY_RUN,  /* a run, in its args.json */
    MT_BY_FILE, /* the user, in a settings file */
    MT_BY_FLAG  /* the user, as a flag or through mt_settings_set */
} mt_key_source;

/* Makes a copy of `settings`, and adds the keys that it lacks from the JSON object `fallbacks`, which may be
 * NULL. `origin` is the file that the fallbacks came from. The caller destroys *out. */
mt_status mt_settings_complete(mt_settings **out, const mt_settings *settings, json_t *fallbacks,
                               const char *origin, mt_error *err);
/* Sets `key` unless it is set already. Messages will name `origin` as the value's source. Not for a path,
 * since there is no folder to resolve it against. */
mt_status mt_settings_suggest(mt_settings *settings, const char *key, const char *value, const char *origin,
                              mt_error *err);
/* Sets `key` as a flag does, and keeps a copy of `size` bytes with it until the key is set again. */
mt_status mt_settings_attach(mt_settings *settings, const char *key, const char *value, const void *bytes,
                             size_t size, mt_error *err);
/* Returns those bytes, which may be unaligned, or NULL if the key has none. */
const void *mt_settings_attachment(const mt_settings *settings, const char *key);
/* Removes the keys that match a shell pattern. Appends their names to the comma-separated list in `names`, a
 * string with `room` bytes. */
void mt_settings_drop(mt_settings *settings, const char *pattern, char *names, size_t room);
/* Returns the value of `key` as it was given, or NULL if it was not. A flag's value is always a string. */
const json_t *mt_settings_value(const mt_settings *settings, const char *key);
bool mt_settings_has(const mt_settings *settings, const char *key);
/* Returns the key that follows `key` in the order in which they were given, or for NULL the first. Returns
 * NULL after the last. */
const char *mt_settings_next(const mt_settings *settings, const char *key);
mt_key_source mt_settings_source(const mt_settings *settings, const char *key);
/* Returns whether the value of `key` comes from a run's args.json, and not from the user. */
bool mt_settings_is_recorded(const mt_settings *settings, const char *key);

/* Parses every key of `table` into the struct `target`, using the default of each that was not given. Strings
 * are allocated in `heap`. A path in a settings file may have backslashes for slashes. A message starts with
 * where the bad value came from. */
mt_status mt_settings_bind(const mt_settings *settings, const mt_key *table, void *target, mt_heap *heap,
                           mt_error *err);
/* Returns where `key` came from, for a message: a file's path, "command line" or "defaults". */
const char *mt_settings_origin(const mt_settings *settings, const char *key);
/* Adds every key of `table` to the JSON `object`, with the value that it has in the struct `target`. */
mt_status mt_settings_export(const mt_key *table, const void *target, json_t *object, mt_error *err);

#endif
