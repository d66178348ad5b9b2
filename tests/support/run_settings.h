/* run_settings.h - make the settings of a test's run. Any error here fails the running test. */
#ifndef MT_TESTS_RUN_SETTINGS_H
#define MT_TESTS_RUN_SETTINGS_H

#include "mixtrain.h"

/* The settings file of the small case: three scenes and a tiny encoder, with its weights. */
#define MT_SMALL_CASE "tests/fixtures/case/config.json"

/* New settings, which the caller destroys. Unless `file` is NULL, they start as mt_test_load leaves them. */
mt_settings *mt_test_settings(const char *file);
/* Load a settings file, whose path is relative to the source folder. */
void mt_test_load(mt_settings *settings, const char *file);
void mt_test_set(mt_settings *settings, const char *key, const char *value);
/* `pairs` is a key, its value, the next key and so on, and ends with NULL. */
void mt_test_set_pairs(mt_settings *settings, const char *const *pairs);

#endif
