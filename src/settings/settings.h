/* settings.h - judge the values that files and flags gave against tables of keys. */
#ifndef MT_SETTINGS_SETTINGS_H
#define MT_SETTINGS_SETTINGS_H

#include "settings/key.h"

/* In a settings file, what a run recorded of itself. It is no setting. */
#define MT_RECORD_KEY "mixtrain"

/* A copy of `settings` in which the object `fallbacks`, from the file `origin`, gives the keys left out.
 * It may be NULL. */
mt_status mt_settings_complete(mt_settings **out, const mt_settings *settings, json_t *fallbacks,
                               const char *origin, mt_error *err);
/* Set a key, which is no path, unless it is set already. */
mt_status mt_settings_suggest(mt_settings *settings, const char *key, const char *value, const char *origin,
                              mt_error *err);
/* Remove the keys that match a shell pattern, and append them to the list in the text `names`. */
void mt_settings_drop(mt_settings *settings, const char *pattern, char *names, size_t room);
/* As it was given; NULL if it was not. */
const json_t *mt_settings_value(const mt_settings *settings, const char *key);
bool mt_settings_has(const mt_settings *settings, const char *key);
/* Whether its value comes from a run's args.json, and not from the user. */
bool mt_settings_is_recorded(const mt_settings *settings, const char *key);

/* Fill `target` from the settings and the table's defaults. Text is kept in `heap`. */
mt_status mt_settings_bind(const mt_settings *settings, const mt_key *table, void *target, mt_heap *heap,
                           mt_error *err);
/* Refuse a key that none of the tables has, naming the nearest that one does. */
mt_status mt_settings_check_keys(const mt_settings *settings, const mt_key *const *tables, int count,
                                 mt_error *err);
/* The file that gave `key`, "command line", or "defaults". For messages. */
const char *mt_settings_origin(const mt_settings *settings, const char *key);
/* Add every key of the table to a JSON object, with its value in `target`. */
mt_status mt_settings_export(const mt_key *table, const void *target, json_t *object, mt_error *err);

#endif
