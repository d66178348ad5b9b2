/* test_host.c - the library inside a host program: its locale, its standard descriptors and its files. */
#include "base/system.h"
#include "support/run_settings.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <locale.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOCALEDEF "/usr/bin/localedef"
/* Turkish has a decimal comma, and the capital of its i is not I. */
#define LOCALE_SOURCE "/usr/share/i18n/locales/tr_TR"

static mt_error err;
static mt_settings *settings;
static mt_run *run;

static void setup(void)
{
    settings = mt_test_settings(NULL);
}

static void teardown(void)
{
    mt_run_close(run);
    run = NULL;
    mt_settings_destroy(settings);
}

static void train(const char *save_dir, mt_listener *listener, void *user)
{
    mt_run_close(run);
    mt_test_load(settings, MT_SMALL_CASE);
    mt_test_set(settings, "device", "cpu");
    mt_test_set(settings, "max_steps", "2");
    mt_test_set(settings, "learning_rate", "0.0025");
    mt_test_set(settings, "lr_schedule", "LINEAR");
    mt_test_set(settings, "memory_budget", "0.5GiB");
    mt_test_set(settings, "save_dir", mt_scratch_path(save_dir));
    mt_assert_ok(mt_run_open(&run, settings, MT_TO_TRAIN, listener, user, &err), err);
    while (mt_run_steps_left(run) > 0)
        mt_assert_ok(mt_run_step(run, &err), err);
}

static const char *text_of(const char *name)
{
    return mt_scratch_read(mt_scratch_path(name), NULL);
}

static void assert_same_file(const char *name, const char *other)
{
    size_t sizes[2];
    const char *got = mt_scratch_read(mt_scratch_path(name), &sizes[0]);
    const char *want = mt_scratch_read(mt_scratch_path(other), &sizes[1]);
    ck_assert_msg(sizes[0] == sizes[1] && memcmp(got, want, sizes[0]) == 0, "%s is not %s", name, other);
}

static void use_turkish(void)
{
    const char *words[] = {LOCALEDEF, "-i", LOCALE_SOURCE, "-f", "ISO-8859-9", mt_scratch_path("own"), NULL};
    pid_t child = 0;
    ck_assert_int_eq(posix_spawn(&child, LOCALEDEF, NULL, NULL, (char *const *)words, environ), 0);
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
    setenv("LOCPATH", mt_scratch_folder(), 1);
    ck_assert_ptr_nonnull(setlocale(LC_ALL, "own"));
}

static bool has_decimal_comma(void)
{
    return strtod("0,5", NULL) > 0;
}

static void hear_in_own_locale(void *calls, const mt_event *event)
{
    ck_assert(has_decimal_comma());
    if (event->kind == MT_EVENT_NOTICE && strstr(event->text, " MiB planned"))
        ck_assert_int_eq(strstr(event->text, " MiB planned")[-2], '.');
    ++*(int *)calls;
}

static mt_status receive_in_own_locale(void *calls, const mt_prediction *prediction, mt_error *error)
{
    (void)prediction;
    (void)error;
    *(int *)calls += has_decimal_comma();
    return MT_OK;
}

/* A source of scenes is called on the library's own threads. */
static mt_status name_own_locale(void *user, int64_t index, mt_arrays *sample, mt_error *error)
{
    (void)user;
    (void)index;
    (void)sample;
    snprintf(error->message, sizeof error->message, "a half is %.1f", 0.5);
    return MT_IO_ERROR;
}

static void *note_comma(void *has_comma)
{
    *(bool *)has_comma = has_decimal_comma();
    return NULL;
}

START_TEST(the_hosts_locale_changes_nothing_and_stays_the_hosts)
{
    int calls = 0;
    train("plain", NULL, NULL);
    mt_assert_ok(mt_run_save(run, mt_scratch_path("plain/saved"), &err), err);
    use_turkish();
    train("local", hear_in_own_locale, &calls);
    ck_assert_int_gt(calls, 3);
    mt_assert_ok(mt_run_save(run, mt_scratch_path("local/saved"), &err), err);
    assert_same_file("local/latest.safetensors", "plain/latest.safetensors");
    assert_same_file("local/args.json", "plain/args.json");
    assert_same_file("local/chart.svg", "plain/chart.svg");
    assert_same_file("local/saved", "plain/saved");
    ck_assert_ptr_null(strchr(text_of("local/train_log.tsv"), ','));

    calls = 0;
    mt_assert_ok(mt_run_predict(run, receive_in_own_locale, &calls, &err), err);
    ck_assert_int_eq(calls, 3);
    train("plain", NULL, NULL); /* reads its checkpoint */
    ck_assert_int_eq(mt_run_steps_done(run), 2);

    mt_run *refused = NULL;
    mt_assert_ok(mt_settings_set_source(settings, "valid_set_list", 1, name_own_locale, NULL, &err), err);
    mt_assert_fails(mt_run_open(&refused, settings, MT_TO_EVALUATE, NULL, NULL, &err), err, MT_IO_ERROR,
                    "a half is 0,5");

    mt_tokenizer *tokenizer = NULL;
    mt_assert_fails(mt_tokenizer_fit(&tokenizer, NULL, 0, 1, 1, 2.5, 256, &err), err, MT_BAD_INPUT, "2.5");

    pthread_t thread;
    bool thread_has_comma = true;
    mt_assert_ok(mt_thread_start(&thread, note_comma, &thread_has_comma, &err), err);
    pthread_join(thread, NULL);
    ck_assert(!thread_has_comma);
    ck_assert(has_decimal_comma());
    ck_assert_ptr_nonnull(setlocale(LC_ALL, "C"));
}
END_TEST

static void print_everywhere(void *user, const mt_event *event)
{
    (void)user;
    (void)event;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dprintf(fd, "printed by the host\n");
}

START_TEST(what_a_host_prints_to_closed_descriptors_lands_in_no_file)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    train("run", print_everywhere, NULL);
    ck_assert_str_eq(text_of("run/.lock"), "");
    ck_assert_ptr_null(strstr(text_of("run/train_log.tsv"), "host"));
}
END_TEST

START_TEST(saved_weights_replace_only_saved_weights_that_are_no_input)
{
    const char *saved = mt_scratch_path("saved");
    train("run", NULL, NULL);
    for (int i = 0; i < 2; i++)
        mt_assert_ok(mt_run_save(run, saved, &err), err);
    mt_assert_fails(mt_run_save(run, mt_scratch_path("run/best.safetensors"), &err), err, MT_BAD_INPUT,
                    "is no file of weights");
    mt_assert_fails(mt_run_save(run, mt_scratch_write("notes", "mine"), &err), err, MT_BAD_INPUT,
                    "is no file of weights");
    ck_assert_str_eq(text_of("notes"), "mine");

    size_t size = 0;
    const char *earlier =
        mt_scratch_read(mt_source_path("tests/fixtures/case/weights-format-1.safetensors"), &size);
    mt_assert_ok(mt_run_save(run, mt_scratch_write_bytes("earlier", earlier, size), &err), err);

    mt_run_close(run);
    mt_test_set(settings, "init_model_path", saved);
    mt_assert_ok(mt_run_open(&run, settings, MT_TO_EVALUATE, NULL, NULL, &err), err);
    mt_assert_fails(mt_run_save(run, saved, &err), err, MT_BAD_INPUT, "is an input");
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("host");
    TCase *cases = tcase_create("host");
    tcase_add_checked_fixture(cases, setup, teardown);
    tcase_set_timeout(cases, 120);
    if (access(LOCALEDEF, X_OK) == 0 && access(LOCALE_SOURCE, R_OK) == 0)
        tcase_add_test(cases, the_hosts_locale_changes_nothing_and_stays_the_hosts);
    else
        mt_report_skipped(1, "no locale can be built: install the package locales");
    tcase_add_test(cases, what_a_host_prints_to_closed_descriptors_lands_in_no_file);
    tcase_add_test(cases, saved_weights_replace_only_saved_weights_that_are_no_input);
    suite_add_tcase(suite, cases);
    return suite;
}
