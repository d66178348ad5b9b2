/* test_lanes.c - a lane behaves as whole rows do, though its attributes lie apart and may be shared.
 *
 * Each test runs for every number of columns that the points have to themselves. */
#include "scene/normalizer.h"
#include "support/suite.h"

enum { POINTS = 3, COLS = MT_LANE_GEOMETRY + MT_LANE_ATTRIBUTES, SLOT = 1 };

static const mt_scene_config config = {.time_len = 2, .history_steps = 2, .lane_num = 2, .lane_len = POINTS};
static mt_heap heap;
static mt_scene scene;
static const mt_scene_array *const lanes = &scene.arrays[MT_LANES];
static float rows[POINTS][COLS]; /* what the lane should hold */

static void setup(void)
{
    mt_error err;
    scene = mt_scene_form(&config);
    mt_assert_ok(mt_scene_allocate(&scene, &heap, &err), err);
    scene.arrays[MT_LANES].slots = 2;
}

static void teardown(void)
{
    mt_heap_free(&heap);
}

static void fill_lane(int own_cols)
{
    float given[(POINTS + 1) * COLS];
    for (int point = 0; point < POINTS; point++) {
        for (int col = 0; col < COLS; col++) {
            bool is_own = col < own_cols;
            rows[point][col] = (float)(1 + col + (is_own ? 100 * point : 0));
            given[is_own ? COLS - own_cols + point * own_cols + col : col - own_cols] = rows[point][col];
        }
    }
    mt_slot_fill(lanes, SLOT, own_cols, given);
}

static void assert_point(int point, int begin, int end)
{
    float got[COLS];
    ck_assert_ptr_eq(mt_slot_copy_cols(got, lanes, SLOT, point, begin, end), got + end - begin);
    ck_assert_mem_eq(got, rows[point] + begin, (size_t)(end - begin) * sizeof *got);
}

START_TEST(any_columns_come_back_as_they_were_given)
{
    fill_lane(_i);
    for (int point = 0; point < POINTS; point++) {
        assert_point(point, 0, COLS);
        assert_point(point, 0, _i);
        assert_point(point, _i, COLS);
    }
}
END_TEST

START_TEST(clearing_a_point_leaves_the_others_their_attributes)
{
    for (int cleared = 0; cleared < POINTS; cleared++) {
        fill_lane(_i);
        mt_slot_clear_point(lanes, SLOT, cleared);
        memset(rows[cleared], 0, sizeof *rows);
        for (int point = 0; point < POINTS; point++) {
            assert_point(point, 0, COLS);
            ck_assert(mt_scene_has_point(lanes, SLOT, point) == (point != cleared));
        }
    }
}
END_TEST

START_TEST(a_point_with_only_attributes_is_normalised_and_an_empty_one_is_not)
{
    float means[COLS];
    float deviations[COLS];
    for (int col = 0; col < COLS; col++) {
        means[col] = 0.5F;
        deviations[col] = 4;
    }
    mt_normalizer normalizer = {.mean[MT_LANES] = means, .deviation[MT_LANES] = deviations};
    for (int empty = 0; empty <= POINTS; empty++) { /* at last, no point is empty */
        fill_lane(_i);
        memset(mt_scene_point(lanes, SLOT, 1), 0, MT_LANE_GEOMETRY * sizeof(float));
        memset(rows[1], 0, MT_LANE_GEOMETRY * sizeof(float));
        if (empty < POINTS)
            mt_slot_clear_point(lanes, SLOT, empty);
        mt_scene_prepare(&scene, &normalizer, &config);
        for (int point = 0; point < POINTS; point++) {
            for (int col = 0; col < COLS; col++)
                rows[point][col] = point == empty ? 0 : (rows[point][col] - 0.5F) / 4;
            assert_point(point, 0, point == 0 ? COLS : MT_LANE_GEOMETRY);
        }
    }
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("lanes");
    TCase *tests = tcase_create("lanes");
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_loop_test(tests, any_columns_come_back_as_they_were_given, 0, COLS + 1);
    tcase_add_loop_test(tests, clearing_a_point_leaves_the_others_their_attributes, 0, COLS + 1);
    tcase_add_loop_test(tests, a_point_with_only_attributes_is_normalised_and_an_empty_one_is_not, 0,
                        COLS + 1);
    suite_add_tcase(suite, tests);
    return suite;
}
