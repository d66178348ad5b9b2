/* diff.h - how two sets of settings differ, as text for a message. */
#ifndef MT_SETTINGS_DIFF_H
#define MT_SETTINGS_DIFF_H

#include <jansson.h>

/* A zeroed diff is empty. */
typedef struct mt_settings_diff {
    int count;       /* settings that have been added */
    char text[1200]; /* their descriptions, joined by "; ". It ends in "..." if they do not all fit */
} mt_settings_diff;

/* Adds "NAME is NOW, but was WAS", or only "NAME is NOW" if `was` is NULL. A JSON null reads "unset". */
void mt_settings_diff_add(mt_settings_diff *diff, const char *name, const json_t *now, const json_t *was);

#endif
