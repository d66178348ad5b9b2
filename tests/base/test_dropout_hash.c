/* test_dropout_hash.c - the hash behind dropout's masks: its rate, and the independence of decisions that
 * share a word, a state or a key.
 *
 * The keys are fixed, and a statistic may be 4.5 standard deviations off. */
#include "base/dropout.h"
#include "base/error.h"
#include "support/suite.h"

static const double most_deviations = 4.5;

/* One decision: a place in the mask of one element, in one op and step. */
typedef struct place {
    int32_t step, salt, sample, slot, row, col;
} place;

static uint32_t level_at(place p, int64_t cols)
{
    uint32_t key = mt_element_key((uint32_t)p.step, (uint32_t)p.salt, p.sample, p.slot);
    return mt_drop_level(mt_drop_seed(key, (uint32_t)p.row * mt_drop_groups_per_row(cols)), (uint32_t)p.col);
}

static const float rates[] = {1e-30F, 1e-6F, 0.001F, 0.1F, 0.4F, 0.5F, 0.999F, 0.99999994F};

START_TEST(the_true_rate_is_near_the_setting_and_sets_the_scale)
{
    enum { VALUES = 1 << 22, COLS = 127, ROWS = 64 };
    const uint32_t threshold = mt_drop_threshold(rates[_i]);
    const double true_rate = (double)threshold / MT_DROP_LEVELS;
    int dropped = 0;
    for (int i = 0; i < VALUES; i++)
        dropped += level_at((place){.slot = i / COLS / ROWS, i / COLS % ROWS, i % COLS}, COLS) < threshold;
    ck_assert(dropped > 0 && dropped < VALUES);
    ck_assert_double_eq_tol((double)dropped / VALUES, rates[_i], 0.002);
    ck_assert_double_eq_tol(dropped, VALUES * true_rate,
                            most_deviations * sqrt(VALUES * true_rate * (1 - true_rate)));
    ck_assert_double_eq_tol(mt_drop_scale(rates[_i]) * (1 - true_rate), 1, 1e-7);
}
END_TEST

START_TEST(a_rate_of_0_changes_nothing)
{
    ck_assert_uint_eq(mt_drop_threshold(0), 0);
    ck_assert(mt_drop_scale(0) == 1);
}
END_TEST

/* Pearson's test, by Wilson and Hilferty's normal approximation. */
static void assert_fits(const int *counts, const double *expected, int cells, const char *what)
{
    double sum = 0;
    for (int i = 0; i < cells; i++)
        sum += (counts[i] - expected[i]) * (counts[i] - expected[i]) / expected[i];
    double variance = 2.0 / (9 * (cells - 1));
    double deviations = (cbrt(sum / (cells - 1)) - 1 + variance) / sqrt(variance);
    ck_assert_msg(deviations < most_deviations, "%s: chi-squared is %.0f over %d cells", what, sum, cells);
}

/* From one decision to its neighbour, in masks of `cols` columns. The first lies in column `col` of a group.
 */
static const struct {
    const char *what;
    int cols, col;
    place further;
} neighbours[] = {
    {"within the first word", 32, 0, {.col = 1}},
    {"within the second word", 32, 2, {.col = 1}},
    {"the words' low halves", 32, 0, {.col = 2}},
    {"the words' high halves", 32, 1, {.col = 2}},
    {"the inner halves", 32, 1, {.col = 1}},
    {"the outer halves", 32, 0, {.col = 3}},
    {"across a group's end", 32, 3, {.col = 1}},
    {"the next group", 32, 0, {.col = 4}},
    {"the next group, in a high half", 32, 3, {.col = 4}},
    {"two groups on", 128, 2, {.col = 8}},
    {"the next row", 32, 0, {.row = 1}},
    {"the next row of 128", 128, 1, {.row = 1}},
    {"eight rows on", 64, 0, {.row = 8}},
    {"the next row of 1", 1, 0, {.row = 1}},
    {"the next row of 7", 7, 2, {.row = 1}},
    {"across the end of a row of 3", 3, 2, {.row = 1, .col = -2}},
    {"the next row of 33", 33, 0, {.row = 1}},
    {"the next slot", 32, 0, {.slot = 1}},
    {"the next sample", 32, 1, {.sample = 1}},
    {"the next salt", 32, 2, {.salt = 1}},
    {"the next step", 32, 3, {.step = 1}},
};

/* The levels are independent in sixteenths of their range, so the decisions are at each such rate. */
START_TEST(neighbours_are_independent)
{
    enum { PAIRS = 1 << 19, BINS = 16, ROWS = 32 };
    const place d = neighbours[_i].further;
    const int cols = neighbours[_i].cols;
    const int groups = (int)mt_max(1, (cols - d.col) / 16);
    int counts[BINS * BINS] = {0};
    double expected[BINS * BINS];
    for (int i = 0; i < PAIRS; i++) {
        int element = i / groups / ROWS;
        /* Pairs lie far enough apart to share no decision. */
        place a = {.step = element / 64 * 2,
                   .salt = 1 << 20,
                   .sample = element % 8 * 2,
                   .slot = element / 8 % 8 * 2};
        a.row = i / groups % ROWS * (d.row + 1);
        a.col = i % groups * 16 + neighbours[_i].col;
        place b = {a.step + d.step, a.salt + (d.salt << 21), a.sample + d.sample,
                   a.slot + d.slot, a.row + d.row,           a.col + d.col};
        counts[level_at(a, cols) * BINS / MT_DROP_LEVELS * BINS +
               level_at(b, cols) * BINS / MT_DROP_LEVELS]++;
    }
    for (int i = 0; i < BINS * BINS; i++)
        expected[i] = (double)PAIRS / (BINS * BINS);
    assert_fits(counts, expected, BINS * BINS, neighbours[_i].what);
}
END_TEST

/* Eight decisions at once: two whole groups of a row, or one column of eight rows. */
START_TEST(every_pattern_is_as_common_as_chance_makes_it)
{
    enum { RUNS = 1 << 19, LENGTH = 8, PATTERNS = 1 << LENGTH, SIDE = 64 };
    const bool is_down = _i % 2;
    const uint32_t threshold = mt_drop_threshold(_i / 2 ? 0.5F : 0.3F);
    const double rate = (double)threshold / MT_DROP_LEVELS;
    int counts[PATTERNS] = {0};
    double expected[PATTERNS];
    for (int run = 0; run < RUNS; run++) {
        int pattern = 0;
        for (int i = run * LENGTH; i < (run + 1) * LENGTH; i++) {
            int along = i % SIDE, across = i / SIDE % SIDE;
            place p = {.slot = i / SIDE / SIDE, is_down ? along : across, is_down ? across : along};
            pattern = 2 * pattern + (level_at(p, SIDE) < threshold);
        }
        counts[pattern]++;
    }
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        int dropped = __builtin_popcount((unsigned)pattern);
        expected[pattern] = RUNS * pow(rate, dropped) * pow(1 - rate, LENGTH - dropped);
    }
    assert_fits(counts, expected, PATTERNS, is_down ? "down a column" : "along a row");
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("dropout's hash");
    TCase *hash = tcase_create("hash");
    tcase_add_loop_test(hash, the_true_rate_is_near_the_setting_and_sets_the_scale, 0, MT_COUNT(rates));
    tcase_add_test(hash, a_rate_of_0_changes_nothing);
    tcase_add_loop_test(hash, neighbours_are_independent, 0, MT_COUNT(neighbours));
    tcase_add_loop_test(hash, every_pattern_is_as_common_as_chance_makes_it, 0, 4);
    suite_add_tcase(suite, hash);
    return suite;
}
