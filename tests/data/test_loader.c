/* test_loader.c - which samples the loader stages, in what order and cut where; and how it ends. */
#include "base/system.h"
#include "data/loader.h"
#include "support/suite.h"
#include "toy_data.h"

#include <unistd.h>

enum { SAMPLES = 103, BATCH = 10 };

static mt_error err;
static mt_heap heap;
static toy_data toy;
static mt_buckets buckets;
static mt_loader_spec spec;
static mt_loader *loader;

static void setup(void)
{
    toy_start(&toy, SAMPLES);
    buckets = (mt_buckets){2, {{{BATCH / 2, TOY_MOST_ITEMS}}, {{BATCH, BATCH * TOY_MOST_ITEMS}}}};
    spec = (mt_loader_spec){toy_stream(&toy), &buckets, BATCH};
}

static void stop(void)
{
    mt_loader_destroy(loader);
    loader = NULL;
    mt_heap_free(&heap);
    ck_assert_int_eq(toy_open_readers, 0);
}

static void start(void)
{
    stop();
    char *slots = mt_heap_alloc(&heap, MT_STAGING_SLOTS, (size_t)mt_loader_slot_bytes(&spec), &err);
    mt_assert_ok(mt_loader_start(&loader, &spec, slots, &err), err);
}

static const mt_staged *take(void)
{
    mt_staged *staged = NULL;
    mt_assert_ok(mt_loader_take(loader, &staged, &err), err);
    return staged;
}

static const void *input_of(const mt_staged *staged, int input)
{
    int64_t offsets[MT_MAX_INPUTS];
    ck_assert_int_eq(mt_layout_place(&toy.layout, &buckets.capacities[staged->bucket], offsets),
                     staged->bytes);
    return staged->buffer + offsets[input];
}

/* Also checks that an epoch has each sample once, in batches of BATCH and a last short one. */
static void take_epoch(int32_t order[SAMPLES])
{
    bool seen[SAMPLES] = {false};
    for (int count = 0; count < SAMPLES; mt_loader_give_back(loader)) {
        const mt_staged *staged = take();
        const int32_t *indices = input_of(staged, toy.index);
        for (int i = 0; i < staged->counts.of[MT_SAMPLES]; i++) {
            ck_assert_msg(!seen[indices[i]], "sample %d came twice", indices[i]);
            seen[indices[i]] = true;
            order[count++] = indices[i];
        }
        ck_assert_int_eq(staged->ends_batch, count % BATCH == 0 || count == SAMPLES);
        ck_assert_int_eq(staged->ends_epoch, count == SAMPLES);
    }
}

static int places_in_common(const int32_t *a, const int32_t *b)
{
    int count = 0;
    for (int i = 0; i < SAMPLES; i++)
        count += a[i] == b[i];
    return count;
}

static void wait_for_reads(long count)
{
    for (double deadline = mt_seconds() + 60; toy_reads < count && mt_seconds() < deadline;)
        usleep(1000);
    ck_assert_int_ge(toy_reads, count);
}

START_TEST(without_shuffling_every_epoch_is_in_order)
{
    start();
    for (int epoch = 0; epoch < 3; epoch++) {
        int32_t order[SAMPLES];
        take_epoch(order);
        for (int i = 0; i < SAMPLES; i++)
            ck_assert_int_eq(order[i], i);
    }
}
END_TEST

static void take_two_epochs(uint64_t seed, int workers, int32_t orders[2][SAMPLES])
{
    spec.stream.shuffle = true;
    spec.stream.seed = seed;
    spec.stream.workers = workers;
    start();
    take_epoch(orders[0]);
    take_epoch(orders[1]);
}

START_TEST(order_follows_from_the_seed_and_the_epoch_alone)
{
    int32_t first[2][SAMPLES], other[2][SAMPLES];
    take_two_epochs(1, 1, first);
    ck_assert_int_lt(places_in_common(first[0], first[1]), 8);
    take_two_epochs(2, 1, other);
    ck_assert_int_lt(places_in_common(first[0], other[0]), 8);
    stop(); /* the loader still reads the buckets */
    buckets.count = 1;
    take_two_epochs(1, 9, other);
    ck_assert_mem_eq(first, other, sizeof first);
}
END_TEST

START_TEST(a_set_smaller_than_a_batch_is_one_batch)
{
    toy.set.count = 1;
    start();
    for (int epoch = 0; epoch < 2 * MT_STAGING_SLOTS; epoch++, mt_loader_give_back(loader)) {
        const mt_staged *staged = take();
        ck_assert(staged->ends_batch && staged->ends_epoch);
        ck_assert_int_eq(staged->counts.of[MT_SAMPLES], 1);
    }
}
END_TEST

/* With a sample per micro-batch, the staging slots cannot be what holds the batches. */
START_TEST(workers_read_three_batches_ahead_and_then_rest)
{
    buckets = (mt_buckets){1, {{{1, TOY_MOST_ITEMS}}}};
    start();
    wait_for_reads(4 * BATCH + MT_STAGING_SLOTS);
    usleep(20000);
    ck_assert_int_eq(toy_reads, 4 * BATCH + MT_STAGING_SLOTS);
}
END_TEST

START_TEST(a_slot_is_not_reused_until_it_is_given_back)
{
    start();
    const mt_staged *held = take();
    wait_for_reads((4 + MT_STAGING_SLOTS) * BATCH);
    usleep(20000);
    ck_assert_int_eq(*(const int32_t *)input_of(held, toy.index), 0);
}
END_TEST

static int64_t uneven_items(int64_t index)
{
    static const int64_t items[BATCH] = {60, 40, 1, TOY_MOST_ITEMS, 0, 0, 0, 0, 0, 49};
    return items[index % BATCH];
}

START_TEST(overflow_starts_another_micro_batch_under_the_denominators_of_the_whole)
{
    static const struct {
        int samples, items, bucket;
    } parts[] = {{2, 100, 1}, {1, 1, 0}, {5, 100, 1}, {2, 49, 0}};
    toy.items_of = uneven_items;
    buckets = (mt_buckets){2, {{{2, 50}}, {{5, TOY_MOST_ITEMS}}}};
    start();
    for (int p = 0, first = 0; p < MT_COUNT(parts); first += parts[p++].samples) {
        const mt_staged *staged = take();
        ck_assert_int_eq(staged->counts.of[MT_SAMPLES], parts[p].samples);
        ck_assert_int_eq(staged->counts.of[toy.items], parts[p].items);
        ck_assert_int_eq(staged->bucket, parts[p].bucket);
        ck_assert_int_eq(staged->ends_batch, p + 1 == MT_COUNT(parts));
        ck_assert_double_eq(staged->counters[toy.item_counter], parts[p].items);
        ck_assert_double_eq(staged->batch_counters[toy.item_counter], 250);
        ck_assert_double_eq(staged->batch_counters[MT_COUNTER_SAMPLES], BATCH);
        ck_assert_float_eq(*(const float *)input_of(staged, toy.item_weight), 0.004F);
        ck_assert_int_eq(*(const int32_t *)input_of(staged, toy.layout.axes[MT_SAMPLES].identity), first);
        mt_loader_give_back(loader);
    }
}
END_TEST

START_TEST(the_first_bad_sample_is_reported_at_its_own_batch)
{
    toy.bad_from = 2 * BATCH + 5;
    spec.stream.workers = 1 + 7 * _i;
    start();
    wait_for_reads(toy.bad_from + 1);
    for (int batch = 0; batch < 2; batch++, mt_loader_give_back(loader))
        ck_assert(take()->ends_batch);
    mt_staged *staged = NULL;
    for (int attempt = 0; attempt < 2; attempt++)
        mt_assert_fails(mt_loader_take(loader, &staged, &err), err, MT_BAD_INPUT, "sample 25 is bad");
}
END_TEST

START_TEST(it_stops_at_any_moment_and_closes_its_readers)
{
    for (int round = 0; round < 100; round++) {
        start();
        ck_assert_int_eq(toy_open_readers, spec.stream.workers);
        for (int held = 0; held < round % (MT_STAGING_SLOTS + 1); held++)
            take();
        stop();
    }
}
END_TEST

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create("loader");
    tcase_add_checked_fixture(tests, setup, stop);
    tcase_add_test(tests, without_shuffling_every_epoch_is_in_order);
    tcase_add_test(tests, order_follows_from_the_seed_and_the_epoch_alone);
    tcase_add_test(tests, a_set_smaller_than_a_batch_is_one_batch);
    tcase_add_test(tests, workers_read_three_batches_ahead_and_then_rest);
    tcase_add_test(tests, a_slot_is_not_reused_until_it_is_given_back);
    tcase_add_test(tests, overflow_starts_another_micro_batch_under_the_denominators_of_the_whole);
    tcase_add_loop_test(tests, the_first_bad_sample_is_reported_at_its_own_batch, 0, 2);
    tcase_add_test(tests, it_stops_at_any_moment_and_closes_its_readers);
    Suite *suite = suite_create("loader");
    suite_add_tcase(suite, tests);
    return suite;
}
