/* test_mix.c - what random lists within lists give, against a plain model of them, and how they are drawn. */
#include "data/open.h"
#include "scene/reader.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <math.h>
#include <stdio.h>

enum { SEEDS = 40, MOST_ITEMS = 4, MOST_DEPTH = 3, MOST_LEAVES = 64, LARGEST_LEAF = 9, EPOCHS = 60 };
enum { MOST_SAMPLES = MOST_LEAVES * LARGEST_LEAF, MOST_HALVINGS = 6 };

static mt_error err;
static mt_set set;

static void teardown(void)
{
    mt_set_free(&set);
}

static mt_status open_set(const char *where, bool draws_by_weight, int64_t step)
{
    mt_set_spec spec = {mt_scene_format(NULL), .key = "train_set_list", .logger = &(mt_logger){0},
                        .draws_by_weight = draws_by_weight, .subsample_step = step};
    MT_TRY(mt_set_open(&set, where, &spec, &err));
    mt_set_thin(&set, step);
    return MT_OK;
}

/* The samples that the lists should give. A leaf is a file, or a synthetic set whose seed is its number. */
typedef struct expectation {
    mt_random random;
    int lists, leaves, samples;
    char names[MOST_SAMPLES][48];
    double chance[MOST_SAMPLES]; /* of being drawn, within the list that was written last */
} expectation;

static json_t *write_leaf(expectation *e)
{
    const int leaf = e->leaves++;
    const int count = (int)mt_random_below(&e->random, LARGEST_LEAF + 1);
    for (int i = 0; i < count; i++) {
        snprintf(e->names[e->samples], sizeof *e->names, "synthetic sample %d of seed %d", i, leaf);
        e->chance[e->samples++] = 1.0 / count;
    }
    if (count > 0)
        return json_sprintf("synthetic:%d:%d", count, leaf);
    snprintf(e->names[e->samples], sizeof *e->names, "%d.npz", leaf);
    e->chance[e->samples++] = 1;
    return json_sprintf("%d.npz", leaf);
}

/* Returns the list's name. */
static json_t *write_list(expectation *e, int depth)
{
    const bool has_weights = mt_random_below(&e->random, 2);
    const int first = e->samples;
    json_t *items = json_array();
    double total = 0;
    for (int64_t left = 1 + mt_random_below(&e->random, MOST_ITEMS); left > 0; left--) {
        const int from = e->samples;
        const bool nests = depth < MOST_DEPTH && mt_random_below(&e->random, 2);
        json_t *item = nests ? write_list(e, depth + 1) : write_leaf(e);
        const double weight = has_weights ? mt_random_uniform(&e->random, 0.1, 5) : e->samples - from;
        json_array_append_new(items,
                              has_weights ? json_pack("{s:o, s:f}", "path", item, "weight", weight) : item);
        for (int i = from; i < e->samples; i++)
            e->chance[i] *= weight;
        total += weight;
    }
    for (int i = first; i < e->samples; i++)
        e->chance[i] /= total;
    json_t *name = json_sprintf("%d.json", e->lists++);
    mt_assert_ok(mt_json_save(mt_scratch_path(json_string_value(name)), items, &err), err);
    json_decref(items);
    return name;
}

START_TEST(random_lists_give_their_samples_in_order_and_draw_each_by_its_chance)
{
    static expectation e;
    e = (expectation){mt_random_start(1, "lists", (uint64_t)_i)};
    json_t *top = write_list(&e, 1);
    mt_assert_ok(open_set(mt_scratch_path(json_string_value(top)), true, 1), err);
    json_decref(top);
    ck_assert_int_eq(set.count, e.samples);
    int64_t drawn[MOST_SAMPLES] = {0};
    for (int64_t at = 0; at < EPOCHS * set.count; at++)
        drawn[mt_set_draw(&set, at / set.count, at % set.count, _i % 2, 7)]++;
    for (int i = 0; i < e.samples; i++) {
        char room[MT_SAMPLE_NAME_BYTES];
        ck_assert_str_eq(mt_path_name(mt_set_name(&set, i, room)), e.names[i]);
        ck_assert_double_eq_tol((double)drawn[i], EPOCHS * e.samples * e.chance[i], 1 + MOST_HALVINGS);
    }
}
END_TEST

/* 40, 24 and 16 samples. */
static const char *write_three(const char *a, const char *b, const char *c)
{
    char text[256];
    snprintf(
        text, sizeof text,
        "[{\"path\": \"synthetic:40:0\", \"weight\": %s}, {\"path\": \"synthetic:24:1\", \"weight\": %s},"
        " {\"path\": \"synthetic:16:2\", \"weight\": %s}]",
        a, b, c);
    return mt_scratch_write("three.json", text);
}

static mt_source draw(int64_t epoch, int64_t place, bool shuffle, uint64_t seed)
{
    mt_source source;
    mt_assert_ok(mt_set_fetch(&set, mt_set_draw(&set, epoch, place, shuffle, seed), &source, &err), err);
    return source;
}

static const char *const one_two_five[][3] = {
    {"1", "2", "5"}, {"0.1", "0.2", "0.5"}, {"2e11", "4e11", "1e12"}, {"1e-12", "2e-12", "5e-12"}};

START_TEST(each_epoch_has_the_ratio_exactly_however_late)
{
    const char *const *weights = one_two_five[_i];
    mt_assert_ok(open_set(write_three(weights[0], weights[1], weights[2]), true, 1), err);
    for (int64_t epoch = 0; epoch < 1000000000000000; epoch = 7 * epoch + 1) {
        int counts[3] = {0};
        for (int64_t place = 0; place < set.count; place++)
            counts[draw(epoch, place, true, 3).seed]++;
        ck_assert_msg(counts[0] == 10 && counts[1] == 20 && counts[2] == 50, "%d %d %d", counts[0], counts[1],
                      counts[2]);
    }
}
END_TEST

START_TEST(a_member_repeats_no_sample_before_it_has_given_all)
{
    mt_assert_ok(open_set(write_three("1", "2", "5"), true, 1), err);
    uint64_t seen[2][2] = {{0}}; /* by seed: in the first epoch, and in the four that make one pass */
    for (uint64_t seed = 0; seed < 2; seed++) {
        for (int64_t at = 0; at < 4 * set.count; at++) {
            const mt_source source = draw(at / set.count, at % set.count, true, seed);
            seen[seed][1] |= (uint64_t)(source.seed == 0) << source.index;
            seen[seed][0] = at < set.count ? seen[seed][1] : seen[seed][0];
        }
        ck_assert_uint_eq(seen[seed][1], ((uint64_t)1 << 40) - 1);
    }
    ck_assert_uint_ne(seen[0][0], seen[1][0]);
}
END_TEST

START_TEST(unshuffled_members_take_turns_and_keep_their_order)
{
    mt_assert_ok(open_set(write_three("1", "2", "5"), true, 1), err);
    int64_t next[3] = {0};
    for (int64_t place = 0; place < 24; place++) {
        const mt_source source = draw(0, place, false, 0);
        ck_assert_int_eq(source.index, next[source.seed]++);
    }
    ck_assert(next[0] == 3 && next[1] == 6 && next[2] == 15);
}
END_TEST

START_TEST(thinning_keeps_the_ratio)
{
    mt_assert_ok(open_set(write_three("1", "2", "5"), true, 5), err);
    int counts[3] = {0};
    for (int64_t place = 0; place < set.count; place++) {
        const mt_source source = draw(0, place, true, 0);
        counts[source.seed]++;
        ck_assert_int_eq(source.index % 5, source.seed == 2);
    }
    ck_assert(counts[0] == 2 && counts[1] == 4 && counts[2] == 10);
    mt_set_free(&set);
    mt_assert_fails(open_set(write_three("1", "2", "5"), true, 30), err, MT_BAD_INPUT,
                    "leaves none of the 16 samples of synthetic:16:2");
}
END_TEST

START_TEST(without_weights_each_sample_is_taken_once_but_for_the_weight_0)
{
    mt_assert_ok(open_set(write_three("1", "0", "5"), false, 1), err);
    ck_assert_int_eq(set.count, 56);
    for (int64_t place = 0; place < set.count; place++)
        ck_assert_int_eq(mt_set_draw(&set, 3, place, false, 0), place);
    ck_assert_uint_eq(draw(0, 40, false, 0).seed, 2);
}
END_TEST

/* l.json, and the message. back.json names l.json, and skipped.json has only a marked file. */
static const char *const refused[][2] = {
    {"[\"l.json\"]", "l.json: is a list that contains itself"},
    {"[\"a.npz\", \"d/back.json\"]", "back.json: item 1: "},
    {"[\"a.npz\", \"gone.pack\"]", "gone.pack: No such file"},
    {"[\"d\"]", "d: no .npz file in this folder"},
    {"[\"packs\"]", "To join its 1 packed sets, name each"},
    {"[\"\"]", "item 1: its path is empty"},
    {"[{\"weight\": 2}]", "item 1: its path is missing"},
    {"[{\"path\": [\"a.npz\"]}]", "its path is a list"},
    {"[[\"a.npz\", 2]]", "item 1 is a list; expected the path of a .npz file, or {"},
    {"[{\"path\": \"a.npz\", \"weight\": 1e13}]", "its weight is 1e+13"},
    {"[{\"path\": \"a.npz\", \"weight\": -1}]", "its weight is -1"},
    {"[{\"path\": \"a.npz\", \"weight\": \"2\"}]", "its weight is text"},
    {"[{\"path\": \"a.npz\", \"weight\": NaN}]", "its weight is null"},
    {"[{\"path\": \"a.npz\", \"wieght\": 2}]", "rename it to \"weight\""},
    {"[{\"path\": \"a.npz\", \"weight\": 0}]",
     "nothing in it is usable (0 marked is_skipped, 1 with the weight 0)"},
    {"[\"a.npz\", {\"path\": \"skipped.json\", \"weight\": 2}]", "nothing can be drawn from it"},
};

START_TEST(a_bad_list_is_refused_with_its_item)
{
    mt_scratch_write("packs/a.pack", "");
    mt_scratch_write("d/back.json", "[\"../l.json\"]");
    mt_scratch_write("skipped.json", "[{\"npz\": \"a.npz\", \"is_skipped\": true}]");
    mt_assert_fails(open_set(mt_scratch_write("l.json", refused[_i][0]), true, 1), err, MT_BAD_INPUT,
                    refused[_i][1]);
}
END_TEST

START_TEST(lists_nest_15_deep)
{
    char name[32], text[32];
    for (int i = 0; i <= 16; i++) {
        snprintf(name, sizeof name, "%d.json", i);
        snprintf(text, sizeof text, i < 16 ? "[\"%d.json\"]" : "[\"%d.npz\"]", i + 1);
        mt_scratch_write(name, text);
    }
    mt_assert_ok(open_set(mt_scratch_path("1.json"), true, 1), err);
    mt_set_free(&set);
    mt_assert_fails(open_set(mt_scratch_path("0.json"), true, 1), err, MT_BAD_INPUT, "the limit is 15");
}
END_TEST

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create("mix");
    tcase_add_checked_fixture(tests, NULL, teardown);
    tcase_add_loop_test(tests, random_lists_give_their_samples_in_order_and_draw_each_by_its_chance, 0,
                        SEEDS);
    tcase_add_loop_test(tests, each_epoch_has_the_ratio_exactly_however_late, 0, MT_COUNT(one_two_five));
    tcase_add_test(tests, a_member_repeats_no_sample_before_it_has_given_all);
    tcase_add_test(tests, unshuffled_members_take_turns_and_keep_their_order);
    tcase_add_test(tests, thinning_keeps_the_ratio);
    tcase_add_test(tests, without_weights_each_sample_is_taken_once_but_for_the_weight_0);
    tcase_add_loop_test(tests, a_bad_list_is_refused_with_its_item, 0, MT_COUNT(refused));
    tcase_add_test(tests, lists_nest_15_deep);
    Suite *suite = suite_create("mix");
    suite_add_tcase(suite, tests);
    return suite;
}
