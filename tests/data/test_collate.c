/* test_collate.c - how each role of input joins, and what its padding holds.
 *
 * Three samples of 2, 0 and 3 items, the batch's fifth to seventh, go into a bucket of 4 and 7. */
#include "data/collate.h"
#include "graph/state.h"
#include "support/suite.h"

enum { SAMPLES = 3, ITEMS = 5, ROOM = 7, FIRST_INDEX = 4, HALF_COLS = 5, STALE = 0x5a };

static mt_error err;
static mt_heap heap;
static mt_layout layout;
static int items, floats, halves, weights, weights_of_nothing, labels, previous, ranges, given;
static char *buffer;
static int64_t offsets[MT_MAX_INPUTS], bytes;

static void *sample_memory(void)
{
    return mt_heap_alloc(&heap, 1, (size_t)mt_sample_most_bytes(&layout), &err);
}

/* Items are numbered from 1 through the batch. */
static void fill(mt_sample *finished, int count, int first_number)
{
    mt_sample *sample = &(mt_sample){&layout, .memory = sample_memory()};
    mt_sample_start(sample, &(mt_counts){{1, count}});
    for (int item = 0; item < count; item++) {
        float number = (float)(first_number + item);
        mt_sample_floats(sample, floats, item)[0] = number;
        mt_sample_floats(sample, floats, item)[1] = -number;
        /* Halfway between two bf16 values, so rounding and cutting off differ. */
        for (int col = 0; col < HALF_COLS; col++)
            mt_sample_floats(sample, halves, item)[col] = 129 + 2 * (HALF_COLS * number + (float)col) + 0.5F;
        *mt_sample_floats(sample, weights, item) = number;
        *mt_sample_floats(sample, weights_of_nothing, item) = number;
        *mt_sample_integer(sample, labels, item) = item;
        *mt_sample_integer(sample, previous, item) = item - 1;
        mt_sample_set_slot(sample, items, item, 10 + item);
    }
    finished->memory = sample_memory();
    mt_sample_finish(finished, sample);
}

static void setup(void)
{
    mt_layout_start(&layout);
    items = mt_layout_axis(&layout, "items", 3);
    floats = mt_layout_data(&layout, MT_F32, (mt_shape){items, 2, 1});
    halves = mt_layout_data(&layout, MT_BF16, (mt_shape){items, 1, HALF_COLS});
    weights = mt_layout_weights(&layout, (mt_shape){items, 1, 1}, MT_COUNTER_SAMPLES);
    weights_of_nothing = mt_layout_weights(&layout, (mt_shape){items, 1, 1}, mt_layout_counter(&layout));
    labels = mt_layout_labels(&layout, items);
    previous = mt_layout_indices(&layout, items, items);
    ranges = mt_layout_ranges(&layout, items);
    given = mt_layout_input(&layout, (mt_input){MT_ROLE_PROBE_INPUT, MT_F32, {items, 1, 1}});

    mt_sample samples[SAMPLES];
    fill(&samples[0], 2, 1);
    fill(&samples[1], 0, 3);
    fill(&samples[2], 3, 3);
    const mt_counts capacity = {{SAMPLES + 1, ROOM}};
    const double batch_counters[MT_MAX_COUNTERS] = {8, 0};
    bytes = mt_layout_place(&layout, &capacity, offsets);
    buffer = mt_heap_alloc(&heap, 1, (size_t)bytes, &err);
    memset(buffer, STALE, (size_t)bytes);
    mt_collation packing = {(const mt_sample *[]){&samples[0], &samples[1], &samples[2]},
                            SAMPLES,
                            FIRST_INDEX,
                            batch_counters,
                            &capacity,
                            samples[0].layout};
    ck_assert_int_eq(mt_collate(&packing, buffer), bytes);
}

static void teardown(void)
{
    mt_heap_free(&heap);
}

/* The input holds these values, and nothing was written after them. */
#define assert_holds(input, type, ...)                                    \
    do {                                                                  \
        const type wanted[] = {__VA_ARGS__};                              \
        ck_assert_mem_eq(buffer + offsets[input], wanted, sizeof wanted); \
        ck_assert_int_eq(buffer[offsets[input] + sizeof wanted], STALE);  \
    } while (0)

START_TEST(data_follows_sample_after_sample_and_is_padded_with_zeros)
{
    assert_holds(floats, float, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 0, 0, 0, 0);
    assert_holds(given, float, 0, 0, 0, 0, 0, 0, 0);
}
END_TEST

START_TEST(bf16_data_is_rounded)
{
    const mt_bf16 *packed = (const void *)(buffer + offsets[halves]);
    for (int i = 0; i < ROOM * HALF_COLS; i++)
        ck_assert_float_eq(mt_from_bf16(packed[i]), i < ITEMS * HALF_COLS ? 130 + 2 * (HALF_COLS + i) : 0);
}
END_TEST

START_TEST(rounding_a_sample_is_mt_to_bf16_for_every_kind_of_number)
{
    static const uint32_t kinds[] = {0,          0x80000000, 0x00008000, 0x80018000, 0x3f808000, 0xbf818000,
                                     0x3f808001, 0x7f7fffff, 0xff7fffff, 0x7f800000, 0xff800000};
    enum { VALUES = 2 * 16 + 8 + 3 }; /* for each width of vector, and a rest */
    mt_layout_start(&layout);
    halves = mt_layout_data(&layout, MT_BF16, (mt_shape){MT_SAMPLES, 1, VALUES});
    for (int nan_at = 0; nan_at <= VALUES; nan_at++) {
        mt_sample filled = {&layout, .memory = sample_memory()};
        mt_sample finished = {.memory = sample_memory()};
        mt_sample_start(&filled, &(mt_counts){{1}});
        float *values = mt_sample_floats(&filled, halves, 0);
        for (int i = 0; i < VALUES; i++)
            memcpy(&values[i], &(uint32_t){i == nan_at ? 0xffffffff : kinds[(i + nan_at) % MT_COUNT(kinds)]},
                   sizeof *values);
        mt_sample_finish(&finished, &filled);
        const mt_bf16 *rounded = (const void *)mt_sample_floats(&finished, halves, 0);
        for (int i = 0; i < VALUES; i++)
            ck_assert_uint_eq(rounded[i], mt_to_bf16(values[i]));
    }
}
END_TEST

START_TEST(weights_are_divided_by_the_counter_of_the_whole_batch)
{
    assert_holds(weights, float, 0.125F, 0.25F, 0.375F, 0.5F, 0.625F, 0, 0);
    assert_holds(weights_of_nothing, float, 0, 0, 0, 0, 0, 0, 0);
}
END_TEST

START_TEST(labels_stay_and_indices_move_with_their_sample)
{
    assert_holds(labels, int32_t, 0, 1, 0, 1, 2, -1, -1);
    assert_holds(previous, int32_t, -1, 0, -1, 2, 3, -1, -1);
}
END_TEST

START_TEST(ranges_are_empty_for_an_empty_sample_and_for_padding)
{
    assert_holds(ranges, int32_t, 0, 2, 2, 2, 2, 5, 5, 5);
}
END_TEST

START_TEST(identities_count_samples_through_the_whole_batch)
{
    assert_holds(layout.axes[MT_SAMPLES].identity, int32_t, 4, 0, 5, 0, 6, 0, 0, 0);
    assert_holds(layout.axes[items].identity, int32_t, 4, 10, 4, 11, 6, 10, 6, 11, 6, 12, 0, 0, 0, 0);
}
END_TEST

START_TEST(inputs_are_aligned_and_the_control_record_is_left_alone)
{
    for (int i = 0; i < layout.input_count; i++)
        ck_assert_int_eq(offsets[i] % MT_ALIGNMENT, 0);
    for (size_t i = 0; i < sizeof(mt_control); i++)
        ck_assert_int_eq(buffer[i], STALE);
}
END_TEST

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create("pack");
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_test(tests, data_follows_sample_after_sample_and_is_padded_with_zeros);
    tcase_add_test(tests, bf16_data_is_rounded);
    tcase_add_test(tests, rounding_a_sample_is_mt_to_bf16_for_every_kind_of_number);
    tcase_add_test(tests, weights_are_divided_by_the_counter_of_the_whole_batch);
    tcase_add_test(tests, labels_stay_and_indices_move_with_their_sample);
    tcase_add_test(tests, ranges_are_empty_for_an_empty_sample_and_for_padding);
    tcase_add_test(tests, identities_count_samples_through_the_whole_batch);
    tcase_add_test(tests, inputs_are_aligned_and_the_control_record_is_left_alone);
    Suite *suite = suite_create("pack");
    suite_add_tcase(suite, tests);
    return suite;
}
