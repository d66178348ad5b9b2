/* test_rank_shares.c - the loaders of several ranks together stage what that of one process does. */
#include "data/loader.h"
#include "support/suite.h"
#include "toy_data.h"

enum { SAMPLES = 403, MICRO_BATCH = 7, MOST_RANKS = 5, EPOCHS = 2 };

/* What the device is told of one sample. */
typedef struct row {
    int32_t index, number;
    float first_weight;
} row;

static mt_error err;
static toy_data toy;
static const mt_buckets buckets = {1, {{{MICRO_BATCH, 2 * TOY_MOST_ITEMS}}}};
static const mt_survey survey = {.mean = {1, 1}}; /* too small, so that large batches outgrow the ring */

/* Appends a micro-batch's samples. Returns the end of them. */
static row *append_rows(const mt_staged *staged, row *next)
{
    int64_t offsets[MT_MAX_INPUTS];
    mt_layout_place(&toy.layout, &staged->capacity, offsets);
    const int32_t *indices = (const void *)(staged->buffer + offsets[toy.index]);
    const int32_t *identities =
        (const void *)(staged->buffer + offsets[toy.layout.axes[MT_SAMPLES].identity]);
    const float *weights = (const void *)(staged->buffer + offsets[toy.item_weight]);
    for (int64_t i = 0; i < staged->counts.of[MT_SAMPLES]; i++) {
        const int64_t items = toy.items_of(indices[i]);
        *next++ = (row){indices[i], identities[2 * i], items > 0 ? *weights : 0};
        weights += items;
    }
    return next;
}

/* Takes one batch from each loader, as the ranks would. Returns the end of its rows. */
static row *take_batch(mt_loader **loaders, int ranks, row *next, int64_t *skipped)
{
    mt_staged *staged[MOST_RANKS];
    double counters[MT_MAX_COUNTERS] = {0};
    const row *first = next;
    for (int r = 0; r < ranks; r++) {
        mt_assert_ok(mt_loader_take(loaders[r], &staged[r], &err), err);
        *skipped += staged[r]->skipped_count;
        for (int t = 0; t < MT_MAX_COUNTERS; t++)
            counters[t] += staged[r]->batch_counters[t];
    }
    for (int r = 0; r < ranks; r++) {
        const int64_t first_number = next - first;
        for (bool ends = false; !ends;) {
            if (ranks > 1)
                mt_loader_place_share(loaders[r], staged[r], counters, first_number);
            next = append_rows(staged[r], next);
            ends = staged[r]->ends_batch;
            mt_loader_give_back(loaders[r]);
            if (!ends)
                mt_assert_ok(mt_loader_take(loaders[r], &staged[r], &err), err);
        }
    }
    return next;
}

/* Returns the number of bad samples. */
static int64_t take_epochs(int ranks, int64_t batch, row rows[EPOCHS * SAMPLES])
{
    mt_loader *loaders[MOST_RANKS] = {NULL};
    mt_loader_spec spec = {toy_stream(&toy), &buckets, batch, .survey = &survey};
    spec.stream.shuffle = spec.stream.skips_bad = true;
    spec.stream.batch_size = batch;
    spec.stream.ranks = ranks;
    for (; spec.stream.rank < ranks; spec.stream.rank++)
        mt_assert_ok(mt_loader_start(&loaders[spec.stream.rank], &spec, NULL, &err), err);
    int64_t skipped = 0;
    memset(rows, 0, sizeof(row[EPOCHS * SAMPLES]));
    for (int64_t i = 0; i < EPOCHS * mt_ceil_div(SAMPLES, batch); i++)
        rows = take_batch(loaders, ranks, rows, &skipped);
    for (int r = 0; r < ranks; r++)
        mt_loader_destroy(loaders[r]);
    return skipped;
}

START_TEST(order_numbers_and_weights_are_those_of_one_process)
{
    static const int64_t batches[] = {3, 10, 200}; /* each leaves some rank without samples */
    static row want[EPOCHS * SAMPLES];
    static row got[EPOCHS * SAMPLES];
    toy_start(&toy, SAMPLES);
    toy.bad_from = SAMPLES - 20;
    take_epochs(1, batches[_i], want);
    for (int ranks = 2; ranks <= MOST_RANKS; ranks++) {
        ck_assert_int_eq(take_epochs(ranks, batches[_i], got), EPOCHS * (SAMPLES - toy.bad_from));
        ck_assert_mem_eq(got, want, sizeof want);
    }
}
END_TEST

START_TEST(a_rank_reads_only_its_share)
{
    toy_start(&toy, SAMPLES);
    toy.bad_from = 100; /* where the share of rank 0 ends, and reading any further would fail */
    mt_loader *loader = NULL;
    mt_loader_spec spec = {toy_stream(&toy), &buckets, SAMPLES};
    spec.stream.batch_size = SAMPLES;
    spec.stream.ranks = 4;
    mt_assert_ok(mt_loader_start(&loader, &spec, NULL, &err), err);
    int64_t samples = 0;
    for (bool ends = false; !ends; mt_loader_give_back(loader)) {
        mt_staged *staged = NULL;
        mt_assert_ok(mt_loader_take(loader, &staged, &err), err);
        samples += staged->counts.of[MT_SAMPLES];
        ends = staged->ends_epoch;
    }
    mt_loader_destroy(loader);
    ck_assert_int_eq(samples, 100);
}
END_TEST

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create("rank_shares");
    tcase_add_loop_test(tests, order_numbers_and_weights_are_those_of_one_process, 0, 3);
    tcase_add_test(tests, a_rank_reads_only_its_share);
    Suite *suite = suite_create("rank_shares");
    suite_add_tcase(suite, tests);
    return suite;
}
