#include "support/run_settings.h"

#include "support/scratch.h"
#include "support/suite.h"

mt_settings *mt_test_settings(const char *file)
{
    mt_error err;
    mt_settings *settings = NULL;
    mt_assert_ok(mt_settings_create(&settings, &err), err);
    if (file)
        mt_test_load(settings, file);
    return settings;
}

void mt_test_load(mt_settings *settings, const char *file)
{
    mt_error err;
    mt_assert_ok(mt_settings_load(settings, mt_source_path(file), &err), err);
}

void mt_test_set(mt_settings *settings, const char *key, const char *value)
{
    mt_error err;
    mt_assert_ok(mt_settings_set(settings, key, value, &err), err);
}

void mt_test_set_pairs(mt_settings *settings, const char *const *pairs)
{
    for (; *pairs; pairs += 2)
        mt_test_set(settings, pairs[0], pairs[1]);
}
