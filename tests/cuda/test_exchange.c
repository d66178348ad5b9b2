/* test_exchange.c - the CUDA back end's sum over ranks, between real processes on the stand-in's cards.
 *
 * It needs no MPI: the ranks' hosts talk through shared memory. */
#include "base/ranks.h"
#include "cuda/backend.h"
#include "gpusim/gpusim.h"
#include "support/processes.h"
#include "support/suite.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_RANKS = 4, SHARD = 3 * 64, ROUNDS = 3 };

static const mt_backend *const gpu = &mt_cuda_backend;

static struct {
    pthread_barrier_t barrier;
    char bytes[4096];
    char calls[256][32]; /* the functions that rank 0 calls in `connect` */
    int call_count;
} * shared;

/* Each process has its own. */
static int ranks;
static mt_device *device;
static mt_fence *fence;
static float *arena, *host;
static mt_error err;
static double clock_speed = 1;

double __real_mt_seconds(void);
double __wrap_mt_seconds(void);

double __wrap_mt_seconds(void)
{
    return clock_speed * __real_mt_seconds();
}

static void share(void *all, int total, const void *mine, int offset, int bytes)
{
    memcpy(shared->bytes + offset, mine, (size_t)bytes);
    pthread_barrier_wait(&shared->barrier);
    memcpy(all, shared->bytes, (size_t)total);
    pthread_barrier_wait(&shared->barrier);
}

static bool roll_call(const void *mine, void *all, int bytes, double seconds)
{
    (void)seconds;
    share(all, ranks * bytes, mine, mt_world.rank * bytes, bytes);
    return true;
}

static void gather(void *all, const int *bytes, const int *offsets)
{
    int total = 0;
    for (int r = 0; r < ranks; r++)
        total += bytes[r];
    share(all, total, (char *)all + offsets[mt_world.rank], offsets[mt_world.rank], bytes[mt_world.rank]);
}

static void run_ranks(int count, int cards, void (*body)(int rank))
{
    static const mt_transport transport = {roll_call, gather};
    pthread_barrierattr_t between_processes;
    shared = shared ? shared : mt_shared_memory(sizeof *shared);
    pthread_barrierattr_init(&between_processes);
    pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->barrier, &between_processes, (unsigned)count);
    unsetenv("CUDA_VISIBLE_DEVICES");
    gpusim_settings()->cards = (uint64_t)cards;
    ranks = count;
    mt_world = (mt_ranks){.count = count, .local_count = count, .transport = &transport};
    mt_in_processes(count, body);
    pthread_barrier_destroy(&shared->barrier);
}

static void open_device(int rank)
{
    mt_world.rank = mt_world.local_rank = rank;
    mt_assert_ok(gpu->open(&device, &(mt_device_options){.index = -1}, &err), err);
}

static int64_t buffer_bytes(void)
{
    return ranks * (int64_t)sizeof(float[SHARD]);
}

static mt_status connect_and_reserve(void)
{
    void *memory = NULL;
    MT_TRY(gpu->connect(device, SHARD, &err));
    MT_TRY(gpu->reserve(device, &(mt_reservation){2 * buffer_bytes()}, &memory, &err));
    arena = memory;
    MT_TRY(gpu->host_buffer(device, buffer_bytes(), &memory, &err));
    host = memory;
    return gpu->new_fence(device, &fence, &err);
}

/* Values of very different sizes, so that another order of adding gives other bits. */
static float term(int rank, int i, int round)
{
    return (float)(sin(1 + i + 1000.0 * rank + 0.1 * round) * pow(10, (i + 3 * rank) % 5));
}

static mt_status exchange(int round)
{
    for (int i = 0; i < ranks * SHARD; i++)
        host[i] = term(mt_world.rank, i, round);
    MT_TRY(gpu->copy_in(device, arena, host, buffer_bytes(), &err));
    MT_TRY(gpu->sum_over_ranks(device, arena, arena + (ptrdiff_t)ranks * SHARD, SHARD, &err));
    MT_TRY(gpu->copy_out(device, host, arena, buffer_bytes(), &err));
    MT_TRY(gpu->signal(device, fence, &err));
    return gpu->wait(device, fence, &err);
}

static void assert_summed_in_rank_order(int round)
{
    int wrong = 0;
    int order_shows = 0;
    for (int i = 0; i < ranks * SHARD; i++) {
        float forwards = 0;
        float backwards = 0;
        for (int r = 0; r < ranks; r++) {
            forwards += term(r, i, round);
            backwards += term(ranks - 1 - r, i, round);
        }
        wrong += host[i] != forwards;
        order_shows += backwards != forwards;
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert(ranks == 2 || order_shows > 0);
}

static void close_and_expect_faults(int64_t faults)
{
    gpu->close(device);
    ck_assert_msg(gpusim_read_counters().faults == faults, "%s", gpusim_last_fault());
    ck_assert_int_eq(gpusim_live_objects(), 0);
}

static void sum_a_few_times(int rank)
{
    open_device(rank);
    mt_assert_ok(connect_and_reserve(), err);
    const gpusim_counters before = gpusim_read_counters();
    for (int round = 0; round < ROUNDS; round++) {
        mt_assert_ok(exchange(round), err);
        assert_summed_in_rank_order(round);
    }
    const gpusim_counters after = gpusim_read_counters();
    ck_assert_int_eq(after.device_allocations + after.pinned_allocations,
                     before.device_allocations + before.pinned_allocations);
    ck_assert_int_eq(after.stream_syncs + after.device_syncs + after.blocking_copies,
                     before.stream_syncs + before.device_syncs + before.blocking_copies);
    ck_assert_int_eq(after.bytes_sent - before.bytes_sent,
                     (int64_t)sizeof(float[ROUNDS][2][SHARD]) * (ranks - 1));
    ck_assert_int_eq(after.cards_used, 1 << (getenv("CUDA_VISIBLE_DEVICES") ? ranks - 1 - rank : rank));
    close_and_expect_faults(0);
}

START_TEST(each_rank_gets_the_sum_in_rank_order_and_allocates_nothing)
{
    run_ranks(_i, MOST_RANKS, sum_a_few_times);
}
END_TEST

static void sum_with_one_visible_card(int rank)
{
    setenv("CUDA_VISIBLE_DEVICES", rank == 0 ? "1" : "0", 1);
    sum_a_few_times(rank);
}

START_TEST(a_rank_that_sees_one_card_takes_it)
{
    run_ranks(2, 2, sum_with_one_visible_card);
}
END_TEST

/* The host program may choose another card between any two calls. */
#define FROM_CARD_0(call)                      \
    do {                                       \
        ck_assert_int_eq(cudaSetDevice(0), 0); \
        mt_assert_ok(call, err);               \
    } while (0)

static void call_each_function_from_another_card(int rank)
{
    void *memory = NULL;
    void *pinned = NULL;
    mt_executable *executable = NULL;
    double seconds = 0;
    open_device(rank);
    FROM_CARD_0(gpu->connect(device, SHARD, &err));
    FROM_CARD_0(gpu->reserve(device, &(mt_reservation){2 * buffer_bytes()}, &memory, &err));
    FROM_CARD_0(gpu->host_buffer(device, buffer_bytes(), &pinned, &err));
    FROM_CARD_0(gpu->new_fence(device, &fence, &err));
    float *first = memory;
    float *second = first + (ptrdiff_t)ranks * SHARD;
    const mt_view views[] = {
        {first, 1, 1, SHARD, MT_F32}, {first, 1, 1, SHARD, MT_F32}, {second, 1, 1, SHARD, MT_F32}};
    const mt_call add = {MT_OP_ADD,     "add",          .in = views, .out = views + 2,
                         .in_count = 2, .out_count = 1, "add"};
    memset(pinned, 0, (size_t)buffer_bytes());
    FROM_CARD_0(gpu->copy_batch_in(device, first, second, pinned, buffer_bytes(), &err));
    FROM_CARD_0(gpu->copy_in(device, first, pinned, buffer_bytes(), &err));
    FROM_CARD_0(gpu->clear(device, second, buffer_bytes(), &err));
    FROM_CARD_0(gpu->compile(device, &add, 1, &executable, &err));
    FROM_CARD_0(gpu->time_calls(device, &add, 1, &seconds, &err));
    FROM_CARD_0(gpu->launch(device, executable, &err));
    FROM_CARD_0(gpu->sum_over_ranks(device, first, second, SHARD, &err));
    FROM_CARD_0(gpu->copy_out(device, pinned, first, buffer_bytes(), &err));
    FROM_CARD_0(gpu->signal(device, fence, &err));
    FROM_CARD_0(gpu->wait(device, fence, &err));
    ck_assert_int_eq(cudaSetDevice(0), 0);
    close_and_expect_faults(0);
}

START_TEST(each_function_returns_to_its_card)
{
    run_ranks(2, 2, call_each_function_from_another_card);
}
END_TEST

static void share_a_card(int rank)
{
    open_device(rank);
    mt_assert_fails(connect_and_reserve(), err, MT_BAD_INPUT, "ranks 0 and 2 are on the same GPU");
    ck_assert_ptr_nonnull(strstr(err.message, "sees 2, for 3 ranks on its machine"));
    close_and_expect_faults(0);
}

START_TEST(more_ranks_than_cards_are_refused)
{
    run_ranks(3, 2, share_a_card);
}
END_TEST

static void lack_nccl_on_rank_1(int rank)
{
    gpusim_settings()->machine = rank == 1 ? GPUSIM_NO_NCCL : GPUSIM_WORKING;
    open_device(rank);
    mt_status status = connect_and_reserve();
    ck_assert(mt_ranks_leave(&status, &err));
    mt_assert_fails(status, err, MT_DEVICE_ERROR, "rank 1: NCCL could not be loaded");
    ck_assert_ptr_nonnull(strstr(err.message, "needs libnccl.so.2: install NCCL"));
    close_and_expect_faults(0);
}

START_TEST(a_rank_without_nccl_fails_all_with_its_message)
{
    run_ranks(2, 2, lack_nccl_on_rank_1);
}
END_TEST

static void lose_rank_1(int rank)
{
    open_device(rank);
    mt_assert_ok(connect_and_reserve(), err);
    if (rank == 1)
        return;
    const bool is_noticed = gpusim_settings()->link == GPUSIM_NETWORK;
    clock_speed = is_noticed ? 1 : 1e6;
    mt_assert_fails(exchange(0), err, MT_DEVICE_ERROR,
                    is_noticed ? "exchanging gradients: remote process exited"
                               : "waited 600 s for the other ranks");
    close_and_expect_faults(0);
}

START_TEST(a_dead_rank_ends_the_wait_with_a_message)
{
    gpusim_settings()->link = (gpusim_link)_i;
    run_ranks(2, 2, lose_rank_1);
}
END_TEST

static void close_with_an_unmatched_exchange(int rank)
{
    open_device(rank);
    mt_assert_ok(connect_and_reserve(), err);
    if (rank == 0) {
        mt_assert_ok(gpu->sum_over_ranks(device, arena, arena + (ptrdiff_t)ranks * SHARD, SHARD, &err), err);
        close_and_expect_faults(0);
    }
    pthread_barrier_wait(&shared->barrier);
}

START_TEST(closing_waits_for_no_other_rank)
{
    run_ranks(2, 2, close_with_an_unmatched_exchange);
}
END_TEST

static void list_calls(int rank)
{
    open_device(rank);
    const int64_t first = gpusim_read_counters().calls + 1;
    mt_assert_ok(gpu->connect(device, SHARD, &err), err);
    /* How often a wait polls is not fixed, so the list ends with its first round. */
    for (int i = 0; rank == 0 && (i == 0 || strcmp(shared->calls[i - 1], "ncclCommGetAsyncError") != 0);
         i++) {
        snprintf(shared->calls[i], sizeof shared->calls[i], "%s", gpusim_call_name(first + i));
        shared->call_count++;
    }
}

static int failing_call;

static void fail_a_call_on_rank_0(int rank)
{
    const char *function = shared->calls[failing_call];
    open_device(rank);
    if (rank == 0)
        gpusim_settings()->fail_call = (uint64_t)(gpusim_read_counters().calls + 1 + failing_call);
    mt_status status = gpu->connect(device, SHARD, &err);
    if (rank == 0)
        ck_assert_msg(status != MT_OK && strstr(err.message, function[0] == 'n' ? "NCCL failed" : "CUDA "),
                      "%s", function);
    close_and_expect_faults(rank == 0);
    ck_assert(mt_ranks_leave(&status, &err) && status != MT_OK);
}

START_TEST(any_failing_call_fails_both_ranks)
{
    gpusim_settings()->link = GPUSIM_NETWORK;
    run_ranks(2, 2, list_calls);
    ck_assert_int_gt(shared->call_count, 15);
    /* NCCL waits for a rank that fails to join, until the failing rank has the launcher end the job. */
    for (failing_call = 0; failing_call < shared->call_count; failing_call++)
        if (strcmp(shared->calls[failing_call], "ncclCommInitRank") != 0)
            run_ranks(2, 2, fail_a_call_on_rank_0);
}
END_TEST

static void connect_in_vain(int rank)
{
    open_device(rank);
    mt_assert_fails(connect_and_reserve(), err, MT_DEVICE_ERROR, "built without it: install NCCL");
    close_and_expect_faults(0);
}

START_TEST(a_build_without_nccl_says_so)
{
    run_ranks(2, 2, connect_in_vain);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("exchange");
    TCase *tests = tcase_create("exchange");
    suite_add_tcase(suite, tests);
    if (!MT_HAVE_NCCL) {
        tcase_add_test(tests, a_build_without_nccl_says_so);
        mt_report_skipped(11, "this build has no nccl.h");
        return suite;
    }
    tcase_add_loop_test(tests, each_rank_gets_the_sum_in_rank_order_and_allocates_nothing, 2, MOST_RANKS + 1);
    tcase_add_test(tests, a_rank_that_sees_one_card_takes_it);
    tcase_add_test(tests, each_function_returns_to_its_card);
    tcase_add_test(tests, more_ranks_than_cards_are_refused);
    tcase_add_test(tests, a_rank_without_nccl_fails_all_with_its_message);
    tcase_add_loop_test(tests, a_dead_rank_ends_the_wait_with_a_message, GPUSIM_NVLINK, GPUSIM_NETWORK + 1);
    tcase_add_test(tests, closing_waits_for_no_other_rank);
    tcase_add_test(tests, any_failing_call_fails_both_ranks);
    return suite;
}
