/* test_ring.c - a loader whose ring is sized by bytes: batches that outgrow it, and starting again. */
#include "data/loader.h"
#include "support/suite.h"
#include "toy_data.h"

#include <libdeflate.h>

enum { SAMPLES = 1003, BATCH = 400, MICRO_BATCH = 7 };

static mt_error err;
static toy_data toy;
static mt_buckets buckets;
static mt_survey survey; /* it saw samples of one item */
static mt_loader_spec spec;
static mt_loader *loader;

static void setup(void)
{
    toy_start(&toy, SAMPLES);
    buckets = (mt_buckets){1, {{{MICRO_BATCH, 2 * TOY_MOST_ITEMS}}}};
    survey = (mt_survey){.mean = {1, 1}};
    spec = (mt_loader_spec){toy_stream(&toy), &buckets, BATCH, .survey = &survey};
}

static void stop(void)
{
    mt_loader_destroy(loader);
    loader = NULL;
}

static void start(void)
{
    stop();
    toy_reads = 0;
    mt_assert_ok(mt_loader_start(&loader, &spec, NULL, &err), err);
}

/* Takes an epoch, and gives a checksum of all that the device and the caller would see of it. */
static mt_status take_epoch(uint32_t *crc)
{
    *crc = 0;
    for (bool done = false; !done; mt_loader_give_back(loader)) {
        mt_staged *s = NULL;
        MT_TRY(mt_loader_take(loader, &s, &err));
        *crc = libdeflate_crc32(*crc, s->buffer, (size_t)s->bytes);
        *crc = libdeflate_crc32(*crc, s->batch_counters, sizeof s->batch_counters);
        *crc = libdeflate_crc32(*crc, s->indices, (size_t)s->counts.of[MT_SAMPLES] * sizeof *s->indices);
        for (int64_t i = 0; i < s->skipped_count; i++)
            *crc = libdeflate_crc32(*crc, &s->skipped[i].index, sizeof(int64_t));
        done = s->ends_epoch;
    }
    return MT_OK;
}

static uint32_t epoch_checksum(void)
{
    uint32_t crc = 0;
    mt_assert_ok(take_epoch(&crc), err);
    return crc;
}

static int64_t most_items(int64_t index)
{
    (void)index;
    return TOY_MOST_ITEMS;
}

START_TEST(a_batch_that_outgrows_the_ring_is_staged_as_if_it_fitted)
{
    toy.items_of = _i & 1 ? most_items : toy_scattered_items;
    toy.bad_from = _i & 2 ? SAMPLES / 2 : SAMPLES;
    spec.stream.workers = _i & 4 ? 8 : 1;
    spec.stream.shuffle = spec.stream.skips_bad = true;
    int64_t small_ring_bytes = mt_loader_host_bytes(&spec);
    start();
    uint32_t got[] = {epoch_checksum(), 0};
    got[1] = epoch_checksum();
    spec.survey = NULL;
    ck_assert_int_lt(small_ring_bytes, mt_loader_host_bytes(&spec));
    start();
    ck_assert_uint_eq(got[0], epoch_checksum());
    ck_assert_uint_eq(got[1], epoch_checksum());
}
END_TEST

static atomic_int reads_of[SAMPLES];

static int64_t counted_items(int64_t index)
{
    reads_of[index]++;
    return toy_scattered_items(index);
}

/* Only the first batch is looked at, since the workers stop short of its samples' next turn. */
START_TEST(a_sample_is_read_twice_only_if_it_found_no_room)
{
    memset(reads_of, 0, sizeof reads_of);
    toy.items_of = counted_items;
    spec.batch_size = SAMPLES / 8;
    survey.mean[toy.items] = _i ? 20 : 1;
    start();
    mt_staged *staged = NULL;
    for (bool done = false; !done; mt_loader_give_back(loader)) {
        mt_assert_ok(mt_loader_take(loader, &staged, &err), err);
        done = staged->ends_batch;
    }
    ck_assert_int_eq(reads_of[0], 1);
    ck_assert_int_eq(reads_of[spec.batch_size - 1], _i ? 1 : 2);
}
END_TEST

static int64_t changing_items(int64_t index)
{
    return index == BATCH - 1 ? TOY_MOST_ITEMS - reads_of[index]++ : TOY_MOST_ITEMS;
}

START_TEST(a_sample_that_changes_between_its_two_readings_is_an_error)
{
    uint32_t crc = 0;
    memset(reads_of, 0, sizeof reads_of);
    toy.items_of = changing_items;
    start();
    mt_assert_fails(take_epoch(&crc), err, MT_BAD_INPUT, "sample 399 of seed 0: changed while its batch");
}
END_TEST

START_TEST(a_restart_at_any_moment_gives_the_first_epoch_again)
{
    spec.stream.shuffle = true;
    spec.survey = _i ? &survey : NULL;
    start();
    uint32_t want = epoch_checksum();
    for (int round = 0; round < 20; round++) {
        mt_staged *staged = NULL;
        mt_loader_restart(loader);
        for (int i = 0; i < round * round / 4; i++, mt_loader_give_back(loader))
            mt_assert_ok(mt_loader_take(loader, &staged, &err), err);
        mt_loader_restart(loader);
        ck_assert_uint_eq(epoch_checksum(), want);
    }
}
END_TEST

START_TEST(a_restart_forgets_a_failure)
{
    uint32_t crc = 0;
    toy.bad_from = 0;
    spec.stream.workers = 1;
    start();
    mt_assert_fails(take_epoch(&crc), err, MT_BAD_INPUT, "sample 0 is bad");
    toy.bad_from = SAMPLES;
    mt_loader_restart(loader);
    mt_assert_ok(take_epoch(&crc), err);
}
END_TEST

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create("ring");
    tcase_add_checked_fixture(tests, setup, stop);
    tcase_add_loop_test(tests, a_batch_that_outgrows_the_ring_is_staged_as_if_it_fitted, 0, 8);
    tcase_add_loop_test(tests, a_sample_is_read_twice_only_if_it_found_no_room, 0, 2);
    tcase_add_test(tests, a_sample_that_changes_between_its_two_readings_is_an_error);
    tcase_add_loop_test(tests, a_restart_at_any_moment_gives_the_first_epoch_again, 0, 2);
    tcase_add_test(tests, a_restart_forgets_a_failure);
    Suite *suite = suite_create("ring");
    suite_add_tcase(suite, tests);
    return suite;
}
