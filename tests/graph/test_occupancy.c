/* test_occupancy.c - every block gets the lowest offset that is free for its life, as a plain search finds
 * it. */
#include "base/numeric.h"
#include "base/random.h"
#include "graph/occupancy.h"
#include "support/suite.h"

enum { BLOCKS = 300 };

typedef struct block {
    int first, last;
    int64_t bytes, offset;
} block;

static int64_t lowest_free(const block *placed, int count, block next)
{
    for (int i = 0; i < count; i++) {
        const block *b = &placed[i];
        if (b->first <= next.last && next.first <= b->last && b->offset < next.offset + next.bytes &&
            next.offset < b->offset + b->bytes) {
            next.offset = b->offset + b->bytes;
            i = -1;
        }
    }
    return next.offset;
}

START_TEST(offsets_are_the_lowest_free_ones)
{
    static const int step_counts[] = {1, 2, 7, 64, 65, 1000};
    const int steps = step_counts[_i % MT_COUNT(step_counts)];
    mt_random random = mt_random_start(1, "blocks", (uint64_t)_i);
    mt_heap heap = {0};
    mt_error err;
    mt_occupancy *occupancy = NULL;
    block blocks[BLOCKS];
    mt_assert_ok(mt_occupancy_create(&occupancy, steps, &heap, &err), err);
    for (int i = 0; i < BLOCKS; i++) {
        block *b = &blocks[i];
        *b = (block){(int)mt_random_below(&random, steps)};
        b->last = b->first + (int)mt_random_below(&random, mt_min(steps - b->first, i % 2 ? 3 : steps));
        b->bytes = (1 + mt_random_below(&random, 9)) << (_i % 5 == 0 ? 32 : 0);
        int64_t want = lowest_free(blocks, i, *b);
        mt_assert_ok(mt_occupancy_take(occupancy, b->first, b->last, b->bytes, &b->offset, &err), err);
        ck_assert_int_eq(b->offset, want);
    }
    mt_heap_free(&heap);
}
END_TEST

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create("occupancy");
    tcase_add_loop_test(tests, offsets_are_the_lowest_free_ones, 0, 18);
    Suite *suite = suite_create("occupancy");
    suite_add_tcase(suite, tests);
    return suite;
}
