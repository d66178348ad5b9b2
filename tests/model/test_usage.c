/* test_usage.c - every key of every built-in model has a row of uses, and the rows name only keys. */
#include "model/config.h"
#include "model/registry.h"
#include "support/suite.h"

#include <stdio.h>
#include <string.h>

static int model_count(void)
{
    int count = 0;
    while (mt_builtin_registry.models[count])
        count++;
    return count;
}

START_TEST(every_key_has_a_row)
{
    const mt_model *model = mt_builtin_registry.models[_i];
    for (const mt_key *key = mt_config_keys; key->name; key++)
        ck_assert_msg(mt_uses_have(mt_config_uses, key->name), "add %s to a row of mt_config_uses",
                      key->name);
    for (const mt_key *key = mt_model_keys(model); key->name; key++)
        ck_assert_msg(mt_uses_have(model->settings.uses, key->name),
                      "add %s to a row of the uses of model %s", key->name, model->name);
}
END_TEST

/* `text` is a row's keys or its conditions. */
static void assert_names_keys(const mt_model *model, const char *text)
{
    for (const char *at = text; at && *(at += strspn(at, " |!")); at += strcspn(at, " |")) {
        char name[128];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(at, " |="), at);
        ck_assert_msg(mt_key_find(mt_config_keys, name) || mt_key_find(mt_model_keys(model), name),
                      "%s is no key of model %s", name, model->name);
    }
}

START_TEST(rows_name_only_keys)
{
    const mt_model *model = mt_builtin_registry.models[_i];
    const mt_key_use *tables[] = {mt_config_uses, model->settings.uses};
    for (int t = 0; t < MT_COUNT(tables); t++) {
        for (const mt_key_use *row = tables[t]; row && row->keys; row++) {
            ck_assert_uint_ne(row->jobs, 0);
            assert_names_keys(model, row->keys);
            assert_names_keys(model, row->only_if);
        }
    }
}
END_TEST

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create("usage");
    tcase_add_loop_test(tests, every_key_has_a_row, 0, model_count());
    tcase_add_loop_test(tests, rows_name_only_keys, 0, model_count());
    Suite *suite = suite_create("usage");
    suite_add_tcase(suite, tests);
    return suite;
}
