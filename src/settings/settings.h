/* settings.h - judge the values that files and flags gave against tables of keys. */
#ifndef MT_SETTINGS_SETTINGS_H
#define MT_SETTINGS_SETTINGS_H

#include "settings/key.h"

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
