/* test_watch.c - mt_run_predict and mt_run_evaluate read the files as they are now, or say that they cannot.
 */
#include "commands/command.h"
#include "support/run_settings.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static mt_error err;
static mt_settings *settings;
static mt_run *run;

static void setup(void)
{
    settings = mt_test_settings(NULL);
    mt_test_set(settings, "device", "cpu");
    mt_test_set(settings, "num_threads", "1");
    mt_test_set(settings, "save_dir", mt_scratch_path("run"));
}

static void teardown(void)
{
    mt_run_close(run);
    run = NULL;
    mt_settings_destroy(settings);
}

static void use_scenes(void)
{
    mt_test_load(settings, MT_SMALL_CASE);
}

/* Puts a file or a folder in the past, so that the next change shows however coarse the clock is. */
static const char *aged(const char *path)
{
    ck_assert_int_eq(utimensat(AT_FDCWD, path, (struct timespec[]){{1000}, {1000}}, 0), 0);
    return path;
}

static const char *write_scene(const char *name, int number)
{
    char source[64];
    size_t size = 0;
    snprintf(source, sizeof source, "tests/fixtures/case/scene%d.npz", number);
    const char *bytes = mt_scratch_read(mt_source_path(source), &size);
    return mt_scratch_write_bytes(name, bytes, size);
}

static void open_on(const char *where, mt_purpose purpose)
{
    mt_run_close(run);
    run = NULL;
    mt_test_set(settings, "valid_set_list", where);
    mt_assert_ok(mt_run_open(&run, settings, purpose, NULL, NULL, &err), err);
}

static mt_status add_up(void *sum, const mt_prediction *p, mt_error *unused)
{
    (void)unused;
    for (int64_t i = 0; i < p->elements * p->rows * p->cols; i++)
        *(double *)sum += p->values[i];
    return MT_OK;
}

/* A number that stands for the predictions, or else for the metrics. */
static mt_status ask(bool predicts, double *out)
{
    mt_figures figures;
    *out = 0;
    if (predicts)
        return mt_run_predict(run, add_up, out, &err);
    MT_TRY(mt_run_evaluate(run, &figures, &err));
    *out = mt_figure_value(figures, "loss");
    return MT_OK;
}

static double answer(bool predicts)
{
    double number = 0;
    mt_assert_ok(ask(predicts, &number), err);
    return number;
}

static void assert_refused(bool predicts, const char *path, const char *phrase)
{
    double number = 0;
    mt_assert_fails(ask(predicts, &number), err, MT_BAD_INPUT, phrase);
    ck_assert_msg(strstr(err.message, path) && strstr(err.message, "open it again"), "%s", err.message);
}

START_TEST(each_call_reads_a_scene_as_it_is_then)
{
    const bool predicts = _i & 1;
    double want[3];
    use_scenes();
    for (int n = 0; n < 3; n++) {
        open_on(write_scene("one.npz", n), MT_TO_EVALUATE);
        want[n] = answer(predicts);
    }
    ck_assert(want[0] != want[1] && want[1] != want[2]);
    const char *path = write_scene("set/scene.npz", 0);
    open_on(_i & 2 ? aged(mt_scratch_path("set")) : path, _i & 4 ? MT_TO_TRAIN : MT_TO_EVALUATE);
    for (int n = 1; n < 7; n++) {
        /* Reading ahead meets no file at all, and the new one takes its place by a rename. */
        ck_assert_int_eq(unlink(path), 0);
        usleep(2000);
        ck_assert_int_eq(rename(write_scene("next.npz", n % 3), path), 0);
        ck_assert_double_eq_tol(answer(predicts), want[n % 3], 1e-4 * fabs(want[n % 3]));
    }
}
END_TEST

START_TEST(a_folder_that_gains_a_file_is_refused_until_it_is_opened_again)
{
    use_scenes();
    write_scene("set/a/b/first.npz", 0);
    aged(mt_scratch_path("set/a/b"));
    open_on(aged(mt_scratch_path("set")), MT_TO_EVALUATE);
    double before = answer(_i);
    mt_scratch_write("set/notes.txt", "no sample");
    ck_assert_double_eq(answer(_i), before);
    write_scene("set/a/b/second.npz", 1);
    assert_refused(_i, mt_scratch_path("set"), "gained or lost");
    open_on(mt_scratch_path("set"), MT_TO_EVALUATE);
    ck_assert(answer(_i) != before);
}
END_TEST

START_TEST(a_list_that_names_other_files_is_refused)
{
    use_scenes();
    write_scene("a.npz", 0);
    write_scene("b.npz", 1);
    open_on(aged(mt_scratch_write("list.json", "[\"a.npz\"]")), MT_TO_EVALUATE);
    double before = answer(_i);
    aged(mt_scratch_write("list.json", "[ \"a.npz\" ]"));
    ck_assert_double_eq(answer(_i), before);
    assert_refused(_i, mt_scratch_write("list.json", "[\"b.npz\"]"), "gained or lost");
}
END_TEST

static const char *write_packed(const char *samples)
{
    extern const mt_command mt_pack_command;
    const char *out = mt_scratch_path("set.pack");
    mt_invocation call = {&mt_builtin_registry, NULL, json_pack("{s:s}", "out", out)};
    call.settings = mt_test_settings(NULL);
    mt_test_set(call.settings, "train_set_list", samples);
    mt_assert_ok(mt_pack_command.run(&call, &err), err);
    mt_invocation_close(&call);
    return out;
}

START_TEST(a_packed_set_that_was_replaced_is_refused)
{
    mt_test_set(settings, "hidden_dim", "16");
    mt_test_set(settings, "num_heads", "1");
    open_on(write_packed("synthetic:1:1"), MT_TO_EVALUATE);
    answer(_i);
    assert_refused(_i, write_packed("synthetic:1:2"), "has changed");
}
END_TEST

START_TEST(the_members_of_a_list_are_watched_too)
{
    mt_test_set(settings, "hidden_dim", "16");
    mt_test_set(settings, "num_heads", "1");
    write_packed("synthetic:1:1");
    write_scene("day/a.npz", 0);
    aged(mt_scratch_path("day"));
    aged(mt_scratch_write("inner.json", "[\"day\"]"));
    const char *list = mt_scratch_write("list.json", "[\"set.pack\", \"inner.json\"]");
    open_on(list, MT_TO_EVALUATE);
    const double before = answer(false);
    mt_scratch_write("day/notes.txt", "no sample");
    ck_assert_double_eq(answer(false), before);
    aged(mt_scratch_path("day"));
    if (_i == 0) {
        assert_refused(false, write_packed("synthetic:1:2"), "has changed");
        return;
    }
    if (_i == 1)
        write_scene("day/b.npz", 1);
    else
        mt_scratch_write("inner.json", "[\"day\", \"set.pack\"]");
    assert_refused(false, list, "gained or lost");
}
END_TEST

START_TEST(a_collection_whose_pixels_or_labels_changed_is_refused)
{
    uint8_t images[] = {0, 0, 8, 3, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 2, 9, 99, 199, 255};
    uint8_t labels[] = {0, 0, 8, 1, 0, 0, 0, 1, 1};
    mt_test_set(settings, "model", "patch_mixer");
    mt_test_set(settings, "patch_size", "2");
    aged(mt_scratch_write_bytes("labels-idx1", labels, sizeof labels));
    open_on(aged(mt_scratch_write_bytes("images-idx3", images, sizeof images)), MT_TO_EVALUATE);
    ck_assert_double_eq(answer(_i & 1), answer(_i & 1));
    images[sizeof images - 1] = labels[sizeof labels - 1] = 0;
    assert_refused(_i & 1,
                   _i & 2 ? mt_scratch_write_bytes("labels-idx1", labels, sizeof labels)
                          : mt_scratch_write_bytes("images-idx3", images, sizeof images),
                   "has changed");
}
END_TEST

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create("watch");
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_loop_test(tests, each_call_reads_a_scene_as_it_is_then, 0, 6);
    tcase_add_loop_test(tests, a_folder_that_gains_a_file_is_refused_until_it_is_opened_again, 0, 2);
    tcase_add_loop_test(tests, a_list_that_names_other_files_is_refused, 0, 2);
    tcase_add_loop_test(tests, a_packed_set_that_was_replaced_is_refused, 0, 2);
    tcase_add_loop_test(tests, the_members_of_a_list_are_watched_too, 0, 3);
    tcase_add_loop_test(tests, a_collection_whose_pixels_or_labels_changed_is_refused, 0, 4);
    Suite *suite = suite_create("watch");
    suite_add_tcase(suite, tests);
    return suite;
}
