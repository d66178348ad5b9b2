/* test_settings.c - every way to write a value, every refusal, and where relative paths start. */
#include "format/file.h"
#include "model/registry.h"
#include "settings/unknown.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct values {
    int64_t train_epochs, budget;
    double learning_rate, drop;
    bool use_amp;
    const char *device, *weights, *save_dir, *data;
} values;

static const mt_key keys[] = {
    {MT_FIELD(values, train_epochs), MT_KEY_INT, "10", "", 1, 1000},
    {MT_FIELD(values, budget), MT_KEY_BYTES, "12GiB", "", 1 << 20, 1e15},
    {MT_FIELD(values, learning_rate), MT_KEY_REAL, "1e-4", "", 0, 100},
    {MT_FIELD(values, drop), MT_KEY_RATE, "0.1", ""},
    {MT_FIELD(values, use_amp), MT_KEY_BOOL, "true", ""},
    {MT_FIELD(values, device), MT_KEY_CHOICE, "auto", "", .choices = "auto, cpu, cuda"},
    {MT_FIELD(values, weights), MT_KEY_PATH, NULL, ""},
    {MT_FIELD(values, save_dir), MT_KEY_PATH, "runs", ""},
    {MT_FIELD(values, data), MT_KEY_SET, NULL, ""},
    {NULL},
};

static mt_error err;
static mt_heap heap;
static mt_settings *settings;
static values bound;

static void setup(void)
{
    mt_assert_ok(mt_settings_create(&settings, &err), err);
}

static void teardown(void)
{
    mt_settings_destroy(settings);
    mt_heap_free(&heap);
}

static mt_status bind_all(void)
{
    MT_TRY(mt_settings_check_keys(settings, (const mt_key *[]){keys}, 1, &err));
    return mt_settings_bind(settings, keys, &bound, &heap, &err);
}

static mt_status bind_file(const char *key, const char *json)
{
    const char *text = mt_heap_format(&heap, &err, "{\"%s\": %s}", key, json);
    mt_scratch_write("conf/a.json", text);
    ck_assert_int_eq(chdir(mt_scratch_folder()), 0);
    MT_TRY(mt_settings_load(settings, "conf/a.json", &err));
    return bind_all();
}

static mt_status bind_flag(const char *key, const char *text)
{
    MT_TRY(mt_settings_set(settings, key, text, &err));
    return bind_all();
}

static json_t *exported(void)
{
    json_t *object = json_object();
    mt_assert_ok(mt_settings_export(keys, &bound, object, &err), err);
    return object;
}

static void assert_bound(const char *key, const char *json)
{
    json_t *object = exported();
    json_t *want = json_loads(json, JSON_DECODE_ANY, NULL);
    ck_assert_msg(json_equal(json_object_get(object, key), want), "%s is not %s in %s", key, json,
                  json_dumps(object, 0));
    json_decref(want);
    json_decref(object);
}

static const char *in_working_folder(const char *name)
{
    char folder[MT_PATH_MAX];
    ck_assert_ptr_nonnull(getcwd(folder, sizeof folder));
    return mt_heap_format(&heap, &err, "%s/%s", folder, name);
}

START_TEST(defaults_fill_every_field)
{
    mt_assert_ok(bind_all(), err);
    ck_assert_int_eq(bound.train_epochs, 10);
    ck_assert_int_eq(bound.budget, INT64_C(12) << 30);
    ck_assert_double_eq(bound.learning_rate, 1e-4);
    ck_assert_double_eq(bound.drop, 0.1);
    ck_assert(bound.use_amp);
    ck_assert_str_eq(bound.device, "auto");
    ck_assert_ptr_null(bound.weights);
    ck_assert_str_eq(bound.save_dir, in_working_folder("runs"));
}
END_TEST

/* A key, its value in a file, and what that means. */
static const char *const accepted[][3] = {
    {"train_epochs", "1", "1"},
    {"train_epochs", "1e3", "1000"},
    {"train_epochs", "64.0", "64"},
    {"train_epochs", "\" 64 \"", "64"},
    {"learning_rate", "0", "0.0"},
    {"learning_rate", "100", "100.0"},
    {"learning_rate", "\"3E-4\"", "0.0003"},
    {"drop", "0", "0.0"},
    {"drop", "\".999\"", "0.999"},
    {"budget", "1048576", "1048576"},
    {"budget", "\"2000000B\"", "2000000"},
    {"budget", "\"2048KiB\"", "2097152"},
    {"budget", "\"3Mi\"", "3145728"},
    {"budget", "\"1.5 gib\"", "1610612736"},
    {"budget", "\"2G\"", "2147483648"},
    {"budget", "\"2GB\"", "2000000000"},
    {"budget", "\"1T\"", "1099511627776"},
    {"use_amp", "true", "true"},
    {"use_amp", "false", "false"},
    {"use_amp", "1", "true"},
    {"use_amp", "0.0", "false"},
    {"use_amp", "\"0\"", "false"},
    {"use_amp", "\"True\"", "true"},
    {"use_amp", "\"False\"", "false"},
    {"use_amp", "\"YES\"", "true"},
    {"use_amp", "\"off\"", "false"},
    {"use_amp", "\"n\"", "false"},
    {"device", "\"cpu\"", "\"cpu\""},
    {"device", "\"CUDA\"", "\"cuda\""},
    {"weights", "\"/a b/é\"", "\"/a b/é\""},
    {"weights", "null", "null"},
    {"weights", "\"None\"", "null"},
    {"save_dir", "\"\"", "null"},
    {"data", "\"synthetic:8:1\"", "\"synthetic:8:1\""},
};

START_TEST(value_in_a_file_is_understood)
{
    mt_assert_ok(bind_file(accepted[_i][0], accepted[_i][1]), err);
    assert_bound(accepted[_i][0], accepted[_i][2]);
}
END_TEST

START_TEST(the_same_value_as_a_flag_is_understood)
{
    const char *text = accepted[_i][1] + (accepted[_i][1][0] == '"');
    text = mt_heap_format(&heap, &err, "%.*s", (int)strcspn(text, "\""), text);
    mt_assert_ok(bind_flag(accepted[_i][0], text), err);
    assert_bound(accepted[_i][0], accepted[_i][2]);
}
END_TEST

/* A key, its value in a file, and what the message must expect instead. */
static const char *const refused[][3] = {
    {"train_epochs", "0", "a whole number from 1 to 1000"},
    {"train_epochs", "1001", "a whole number from 1 to 1000"},
    {"train_epochs", "2.5", "a whole number"},
    {"train_epochs", "true", "a whole number"},
    {"train_epochs", "null", "a whole number"},
    {"train_epochs", "[3]", "a whole number"},
    {"train_epochs", "\"\"", "a whole number"},
    {"train_epochs", "\"1k\"", "a whole number"},
    {"learning_rate", "-0.5", "a number from 0 to 100"},
    {"learning_rate", "\"0,5\"", "a number from 0 to 100"},
    {"learning_rate", "\"nan\"", "a number from 0 to 100"},
    {"learning_rate", "\"inf\"", "a number from 0 to 100"},
    {"drop", "1", "a number from 0 to below 1"},
    {"drop", "-0.1", "a number from 0 to below 1"},
    {"drop", "0.9999999999", "a number from 0 to below 1"}, /* 1 as a float */
    {"budget", "12", "a size of 1MiB or more"},
    {"budget", "\"GiB\"", "a size"},
    {"budget", "\"12 Gigs\"", "a size"},
    {"budget", "\"1e30G\"", "a size"},
    {"use_amp", "2", "true or false"},
    {"use_amp", "null", "true or false"},
    {"use_amp", "\"\"", "true or false"},
    {"use_amp", "\"tru\"", "true or false"},
    {"device", "\"gpu\"", "one of: auto, cpu, cuda"},
    {"device", "\"cu\"", "one of"},
    {"device", "\"cpu, cuda\"", "one of"},
    {"device", "0", "one of"},
    {"weights", "false", "a path"},
    {"data", "[\"a.npz\"]", "a folder, a JSON list of files"},
};

START_TEST(refusal_names_the_file_the_key_the_value_and_what_is_expected)
{
    const char *const *row = refused[_i];
    mt_assert_fails(
        bind_file(row[0], row[1]), err, MT_BAD_INPUT,
        mt_heap_format(&heap, &err, "conf/a.json: %s is %s; expected %s", row[0], row[1], row[2]));
}
END_TEST

START_TEST(a_long_value_is_refused_by_its_kind)
{
    const char *list = mt_heap_format(&heap, &err, "[\"%0200d\"]", 0);
    mt_assert_fails(bind_file("data", list), err, MT_BAD_INPUT, "data is a list; expected");
}
END_TEST

static const char *const misspelt[][2] = {
    {"train_epoch", "train_epochs"}, {"epochs", "train_epochs"}, {"lr", "learning_rate"},
    {"Use_AMP", "use_amp"},          {"savedir", "save_dir"},    {"devcie", "device"},
};

START_TEST(unknown_key_names_the_nearest)
{
    const char *const *row = misspelt[_i];
    mt_assert_fails(bind_flag(row[0], "1"), err, MT_BAD_INPUT,
                    mt_heap_format(&heap, &err, "command line: unknown key \"%s\"; the nearest is \"%s\"",
                                   row[0], row[1]));
}
END_TEST

START_TEST(a_file_must_hold_one_object)
{
    mt_assert_fails(mt_settings_load(settings, mt_scratch_write("list.json", "[\"a.npz\"]"), &err), err,
                    MT_BAD_INPUT, "list.json: holds a list; expected one object");
}
END_TEST

START_TEST(a_later_value_replaces_an_earlier_one_even_a_bad_one)
{
    mt_assert_ok(bind_file("drop", "0.5"), err);
    mt_assert_fails(bind_file("train_epochs", "0"), err, MT_BAD_INPUT, "train_epochs is 0");
    mt_assert_ok(bind_flag("train_epochs", "7"), err);
    ck_assert_int_eq(bound.train_epochs, 7);
    ck_assert_double_eq(bound.drop, 0.5);
    ck_assert_str_eq(mt_settings_origin(settings, "train_epochs"), "command line");
    ck_assert_str_eq(mt_settings_origin(settings, "drop"), "conf/a.json");
    ck_assert_str_eq(mt_settings_origin(settings, "device"), "defaults");
}
END_TEST

START_TEST(a_path_starts_at_its_file_or_where_its_flag_was_given)
{
    mt_assert_ok(bind_file("data", "\"scenes\""), err);
    const char *beside_the_file = in_working_folder("conf/scenes");
    const char *beside_the_user = in_working_folder("synthetic:1");
    mt_assert_ok(bind_flag("weights", "synthetic:1"), err);
    ck_assert_int_eq(chdir("conf"), 0);
    mt_assert_ok(bind_all(), err);
    ck_assert_str_eq(bound.data, beside_the_file);
    ck_assert_str_eq(bound.weights, beside_the_user);
}
END_TEST

START_TEST(a_null_path_takes_its_default)
{
    mt_assert_ok(bind_file("save_dir", "null"), err);
    ck_assert_str_eq(bound.save_dir, in_working_folder("runs"));
}
END_TEST

START_TEST(a_tilde_is_the_home_folder)
{
    setenv("HOME", "/home/someone", 1);
    mt_assert_ok(bind_file("weights", "\"~/w\""), err);
    ck_assert_str_eq(bound.weights, "/home/someone/w");
}
END_TEST

START_TEST(a_path_that_is_too_long_is_refused)
{
    mt_assert_fails(bind_flag("weights", mt_heap_format(&heap, &err, "%0*d", MT_PATH_MAX, 0)), err,
                    MT_BAD_INPUT, "the limit is");
}
END_TEST

START_TEST(a_path_need_not_be_utf8_until_it_is_exported)
{
    mt_assert_ok(bind_flag("weights", "/caf\xe9"), err);
    ck_assert_str_eq(bound.weights, "/caf\xe9");
    json_t *object = json_object();
    mt_assert_fails(mt_settings_export(keys, &bound, object, &err), err, MT_BAD_INPUT,
                    "weights cannot be recorded");
    json_decref(object);
}
END_TEST

START_TEST(exported_settings_load_back_the_same_from_anywhere)
{
    mt_assert_ok(bind_flag("learning_rate", "0.33333333333333331"), err);
    mt_assert_ok(bind_file("data", "\"scenes\""), err);
    json_t *before = exported();
    const char *path = mt_scratch_write("run/args.json", "");
    mt_assert_ok(mt_json_save(path, before, &err), err);
    mt_assert_ok(mt_settings_load(settings, path, &err), err);
    mt_assert_ok(bind_all(), err);
    json_t *after = exported();
    ck_assert(json_equal(before, after));
    json_decref(after);
    json_decref(before);
}
END_TEST

START_TEST(no_model_repeats_a_key_and_every_default_is_legal)
{
    for (const mt_model *const *model = mt_builtin_registry.models; *model; model++) {
        void *state = mt_heap_alloc(&heap, 1, (*model)->state_bytes, &err);
        mt_assert_ok(mt_settings_bind(settings, mt_model_keys(*model), state, &heap, &err), err);
        for (const mt_key *own = mt_model_keys(*model); own->name; own++)
            for (const mt_key *common = mt_config_keys; common->name; common++)
                ck_assert_str_ne(own->name, common->name);
    }
}
END_TEST

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create("settings");
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_test(tests, defaults_fill_every_field);
    tcase_add_loop_test(tests, value_in_a_file_is_understood, 0, MT_COUNT(accepted));
    tcase_add_loop_test(tests, the_same_value_as_a_flag_is_understood, 0, MT_COUNT(accepted));
    tcase_add_loop_test(tests, refusal_names_the_file_the_key_the_value_and_what_is_expected, 0,
                        MT_COUNT(refused));
    tcase_add_test(tests, a_long_value_is_refused_by_its_kind);
    tcase_add_loop_test(tests, unknown_key_names_the_nearest, 0, MT_COUNT(misspelt));
    tcase_add_test(tests, a_file_must_hold_one_object);
    tcase_add_test(tests, a_later_value_replaces_an_earlier_one_even_a_bad_one);
    tcase_add_test(tests, a_path_starts_at_its_file_or_where_its_flag_was_given);
    tcase_add_test(tests, a_null_path_takes_its_default);
    tcase_add_test(tests, a_tilde_is_the_home_folder);
    tcase_add_test(tests, a_path_that_is_too_long_is_refused);
    tcase_add_test(tests, a_path_need_not_be_utf8_until_it_is_exported);
    tcase_add_test(tests, exported_settings_load_back_the_same_from_anywhere);
    tcase_add_test(tests, no_model_repeats_a_key_and_every_default_is_legal);
    Suite *suite = suite_create("settings");
    suite_add_tcase(suite, tests);
    return suite;
}
