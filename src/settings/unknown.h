/* unknown.h - refuse the keys that no table has, all in one message, and say what each may have meant. */
#ifndef MT_SETTINGS_UNKNOWN_H
#define MT_SETTINGS_UNKNOWN_H

#include "settings/settings.h"

/* The keys of a model that the settings have not chosen. A list of them ends with a zeroed entry. */
typedef struct mt_other_keys {
    const char *model;
    const mt_key *keys;
} mt_other_keys;

/* Fails if keys were given that none of the `count` tables has. The message names them with where they came
 * from, and suggests a known key where one is close. */
mt_status mt_settings_check_keys(const mt_settings *settings, const mt_key *const *tables, int count,
                                 mt_error *err);
/* The same for the keys that all models have and those of the chosen one. The message also says which keys
 * belong to `others`, and advises choosing one of those if it has every key that was given. */
mt_status mt_settings_check_model_keys(const mt_settings *settings, const mt_key *common, const mt_key *own,
                                       const mt_other_keys *others, mt_error *err);

#endif
