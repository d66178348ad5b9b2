/* test_set.c - which files a list or a folder gives, and in what order. */
#include "data/open.h"
#include "scene/reader.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <stdio.h>
#include <unistd.h>

static mt_error err;
static mt_set set;

static void teardown(void)
{
    mt_set_free(&set);
}

/* As the models of scenes do. */
static mt_status open_set(const char *where)
{
    mt_set_spec spec = {mt_scene_format(NULL), .key = "train_set_list", .logger = &(mt_logger){0}};
    return mt_set_open(&set, where, &spec, &err);
}

static mt_source source_of(int64_t index)
{
    mt_source source;
    mt_assert_ok(mt_set_fetch(&set, index, &source, &err), err);
    return source;
}

static void touch(const char *const *names)
{
    for (; *names; names++)
        mt_scratch_write(*names, "");
}

static void make_link(const char *name, const char *target)
{
    ck_assert_int_eq(symlink(target, mt_scratch_path(name)), 0);
}

/* All names are within the scratch folder. */
static void assert_gives(const char *where, const char *const *names)
{
    mt_assert_ok(open_set(mt_scratch_path(where)), err);
    int64_t count = 0;
    for (; names[count]; count++) {
        ck_assert_int_lt(count, set.count);
        ck_assert_str_eq(source_of(count).path, mt_scratch_path(names[count]));
    }
    ck_assert_int_eq(set.count, count);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

START_TEST(list_keeps_its_order_and_repeats_and_starts_at_its_own_folder)
{
    char text[8192];
    snprintf(text, sizeof text, "[\"b.npz\", \"in/a é.npz\", \"%s\", \"b.npz\"]", mt_scratch_path("c.npz"));
    mt_scratch_write("d/list.json", text);
    assert_gives("d/list.json", NAMES("d/b.npz", "d/in/a é.npz", "c.npz", "d/b.npz"));
}
END_TEST

START_TEST(one_file_is_a_set)
{
    touch(NAMES("a.npz"));
    assert_gives("a.npz", NAMES("a.npz"));
}
END_TEST

START_TEST(folder_is_searched_to_any_depth_and_sorted)
{
    touch(NAMES("d/z.npz", "d/m/n/b.NPZ", "d/a.npz", "d/m/a.npz", "d/x.npz/in.npz", "d/notes.txt",
                "d/a.npz.partial", "d/path_list.json"));
    assert_gives("d", NAMES("d/a.npz", "d/m/a.npz", "d/m/n/b.NPZ", "d/x.npz/in.npz", "d/z.npz"));
}
END_TEST

START_TEST(hidden_files_and_folders_are_passed_over)
{
    touch(NAMES(".d/a.npz", ".d/._a.npz", ".d/.cache/b.npz", ".d/lost+found/c.npz"));
    assert_gives(".d", NAMES(".d/a.npz"));
}
END_TEST

START_TEST(links_are_followed_but_not_round_a_loop)
{
    touch(NAMES("d/in/a.npz", "other/b.npz"));
    make_link("d/in/up", "..");
    make_link("d/linked", "../other");
    make_link("d/c.npz", "../other/b.npz");
    make_link("d/dangling", "absent");
    assert_gives("d", NAMES("d/c.npz", "d/in/a.npz", "d/linked/b.npz"));
}
END_TEST

static const struct {
    const char *notes;
    bool skipped;
} marks[] = {
    {"{\"is_skipped\": true}", true},
    {"{\"is_skipped\": 1}", true},
    {"{\"is_skipped\": \"True\"}", true},
    {"{\"is_skipped\": false}", false},
    {"{\"is_skipped\": 0}", false},
    {"{\"is_skipped\": \"false\"}", false},
    {"{\"is_skipped\": null}", false},
    {"{\"speed\": NaN}", false},
    {"[]", false},
};

START_TEST(frame_marked_is_skipped_is_left_out)
{
    touch(NAMES("d/a.npz", "d/b.1.npz"));
    mt_scratch_write("d/b.1.json", marks[_i].notes);
    assert_gives("d", marks[_i].skipped ? NAMES("d/a.npz") : NAMES("d/a.npz", "d/b.1.npz"));
    ck_assert_int_eq(set.files.marked, marks[_i].skipped);
}
END_TEST

/* A file and its text, what to open, and the message. */
static const char *const refused[][4] = {
    {"a.txt", "", "absent", "absent: No such file or directory; expected a folder"},
    {"d/a.txt", "", "d", "d: no .npz file in this folder or below it"},
    {"e/a.json", "{\"is_skipped\": true}", "e", "(1 marked is_skipped,"},
    {"e/a.json", "{\"is_skipped\": tr", "e", "e/a.json: line 1"},
    {"l.json", "[]", "l.json", "l.json: holds an empty list; expected a list of paths"},
    {"l.json", "{\"a\": [\"a.npz\"]}", "l.json", "l.json: holds an object; expected a list of paths"},
    {"l.json", "[\"a.npz\", 7]", "l.json", "l.json: item 2 is a number; expected the path"},
};

START_TEST(refusal_says_what_was_expected)
{
    touch(NAMES("e/a.npz"));
    mt_scratch_write(refused[_i][0], refused[_i][1]);
    mt_assert_fails(open_set(mt_scratch_path(refused[_i][2])), err, MT_BAD_INPUT, refused[_i][3]);
}
END_TEST

START_TEST(synthetic_set_has_a_count_and_a_seed)
{
    mt_assert_ok(open_set(_i ? "synthetic:12:34" : "synthetic:12"), err);
    mt_source source = source_of(5);
    ck_assert_int_eq(set.count, 12);
    ck_assert_ptr_null(source.path);
    ck_assert_uint_eq(source.seed, _i ? 34 : 0);
    ck_assert_int_eq(source.index, 5);
}
END_TEST

static const char *const bad_synthetic[] = {"synthetic:",   "synthetic:0",    "synthetic:1k",
                                            "synthetic:8:", "synthetic:8:-1", "synthetic:3000000000"};

START_TEST(bad_synthetic_set_is_refused)
{
    mt_assert_fails(open_set(bad_synthetic[_i]), err, MT_BAD_INPUT, "expected synthetic:COUNT");
}
END_TEST

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create("set");
    tcase_add_checked_fixture(tests, NULL, teardown);
    tcase_add_test(tests, list_keeps_its_order_and_repeats_and_starts_at_its_own_folder);
    tcase_add_test(tests, one_file_is_a_set);
    tcase_add_test(tests, folder_is_searched_to_any_depth_and_sorted);
    tcase_add_test(tests, hidden_files_and_folders_are_passed_over);
    tcase_add_test(tests, links_are_followed_but_not_round_a_loop);
    tcase_add_loop_test(tests, frame_marked_is_skipped_is_left_out, 0, MT_COUNT(marks));
    tcase_add_loop_test(tests, refusal_says_what_was_expected, 0, MT_COUNT(refused));
    tcase_add_loop_test(tests, synthetic_set_has_a_count_and_a_seed, 0, 2);
    tcase_add_loop_test(tests, bad_synthetic_set_is_refused, 0, MT_COUNT(bad_synthetic));
    Suite *suite = suite_create("set");
    suite_add_tcase(suite, tests);
    return suite;
}
