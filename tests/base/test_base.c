/* test_base.c - what the ops and the loader stand on: the shuffle, the sort, bf16 rounding and the thread
 * pool. */
#include "base/numeric.h"
#include "base/pool.h"
#include "base/random.h"
#include "base/sort.h"
#include "base/system.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* Around the powers of four, which the network permutes. */
static const int64_t counts[] = {1, 2, 3, 15, 16, 17, 63, 64, 65, 1000, 4096, 4097};

START_TEST(a_shuffle_is_a_permutation)
{
    int64_t count = counts[_i];
    for (uint64_t key = 0; key < 8; key++) {
        bool taken[4097] = {false};
        for (int64_t index = 0; index < count; index++) {
            int64_t place = mt_shuffled(key, index, count);
            if (place < 0 || place >= count || taken[place])
                ck_abort_msg("key %d sends %d of %d to %lld", (int)key, (int)index, (int)count,
                             (long long)place);
            taken[place] = true;
        }
    }
}
END_TEST

static int by_upper_half(const void *first, const void *second, void *unused)
{
    (void)unused;
    return (int)((*(const int64_t *)first >> 32) - (*(const int64_t *)second >> 32));
}

/* An item is a key with many ties, and below that its first place. So a stable sort makes the items rise. */
START_TEST(the_sort_is_stable)
{
    const int64_t count = counts[_i];
    int64_t *items = calloc((size_t)(count + count / 2), sizeof *items);
    mt_random keys = mt_random_start(0, "keys", 0);
    int64_t sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += items[i] = mt_random_below(&keys, 9) << 32 | i;
    mt_sort(items, count, items + count, by_upper_half, NULL);
    for (int64_t i = 0; i < count; sum -= items[i++])
        if (i > 0 && items[i - 1] >= items[i])
            ck_abort_msg("item %d of %d is out of order", (int)i, (int)count);
    ck_assert_int_eq(sum, 0);
    free(items);
}
END_TEST

START_TEST(every_order_is_as_likely)
{
    enum { COUNT = 4, ORDERS = 24, EACH = 500 };
    int seen[1 << (2 * COUNT)] = {0};
    mt_random keys = mt_random_start(0, "keys", 0);
    for (int draw = 0; draw < ORDERS * EACH; draw++) {
        uint64_t key = mt_random_next(&keys);
        int64_t order = 0;
        for (int index = 0; index < COUNT; index++)
            order = order * COUNT + mt_shuffled(key, index, COUNT);
        seen[order]++;
    }
    int orders = 0;
    for (int order = 0; order < MT_COUNT(seen); order++) {
        orders += seen[order] > 0;
        ck_assert_msg(!seen[order] || fabs((double)seen[order] - EACH) < 4.5 * sqrt(EACH),
                      "order %x came %d times", order, seen[order]);
    }
    ck_assert_int_eq(orders, ORDERS);
}
END_TEST

START_TEST(a_shuffle_spreads_over_more_than_32_bits)
{
    const int64_t count = (int64_t)5 << 38;
    double sum = 0;
    for (int64_t index = 0; index < 1000; index++) {
        int64_t place = mt_shuffled(7, index, count);
        ck_assert(place >= 0 && place < count);
        sum += (double)place / (double)count;
    }
    ck_assert_double_eq_tol(sum / 1000, 0.5, 0.04);
}
END_TEST

static const struct {
    float value;
    mt_bf16 rounded;
} roundings[] = {
    {1, 0x3f80},     {0x1.01p0F, 0x3f80},       {0x1.03p0F, 0x3f82}, {0x1.010002p0F, 0x3f81},
    {-0.0F, 0x8000}, {0x1.fffffep127F, 0x7f80}, {-INFINITY, 0xff80}, {NAN, 0x7fff},
    {-NAN, 0x7fff},  {0x1p-133F, 0x0001},
};

START_TEST(bf16_rounds_to_nearest_even)
{
    ck_assert_uint_eq(mt_to_bf16(roundings[_i].value), roundings[_i].rounded);
}
END_TEST

enum { MOST_TASKS = 12, MOST_THREADS = 9 };
static const int thread_counts[] = {1, 2, 3, MOST_THREADS};

/* Plain stores, so that ThreadSanitizer judges the pool's ordering. */
typedef struct marking {
    int *marks;
    int job, threads;
} marking;

static atomic_int faults;
static atomic_bool is_busy[MOST_THREADS];

static void mark(const void *argument, int64_t task, int thread)
{
    const marking *m = argument;
    if (task < 0 || task >= MOST_TASKS || thread < 0 || thread >= m->threads ||
        atomic_exchange(&is_busy[thread], true)) {
        atomic_fetch_add(&faults, 1);
        return;
    }
    if (m->job % 64 == 1)
        sched_yield(); /* lets other threads in, even on one core */
    m->marks[task] += m->job;
    atomic_store(&is_busy[thread], false);
}

START_TEST(each_task_of_many_short_jobs_runs_once)
{
    enum { JOBS = 20000, JOBS_BETWEEN_NAPS = 2000, NAP_MICROSECONDS = 5000 };
    mt_error err;
    mt_pool *pool = NULL;
    mt_assert_ok(mt_pool_create(&pool, thread_counts[_i], &err), err);
    for (int job = 1; job <= JOBS; job++) {
        int marks[MOST_TASKS] = {0};
        int count = job % (MOST_TASKS + 1);
        mt_pool_run(pool, mark, &(marking){marks, job, thread_counts[_i]}, count);
        for (int task = 0; task < MOST_TASKS; task++)
            if (marks[task] != (task < count ? job : 0))
                ck_abort_msg("task %d of job %d was marked %d", task, job, marks[task]);
        if (job % JOBS_BETWEEN_NAPS == 0)
            usleep(NAP_MICROSECONDS); /* the workers fall asleep */
    }
    mt_pool_destroy(pool);
    ck_assert_int_eq(atomic_load(&faults), 0);
}
END_TEST

static atomic_int arrived;

static void meet(const void *threads, int64_t task, int thread)
{
    (void)task;
    (void)thread;
    double deadline = mt_seconds() + 30;
    atomic_fetch_add(&arrived, 1);
    while (atomic_load(&arrived) < *(const int *)threads && mt_seconds() < deadline)
        sched_yield();
    atomic_fetch_add(&faults, atomic_load(&arrived) < *(const int *)threads);
}

/* The caller could do all tasks alone and hide a lost wake-up, unless they wait for each other. */
START_TEST(sleeping_threads_wake_for_a_job)
{
    mt_error err;
    mt_pool *pool = NULL;
    mt_assert_ok(mt_pool_create(&pool, thread_counts[_i], &err), err);
    for (int round = 0; round < 4; round++) {
        usleep(20000);
        atomic_store(&arrived, 0);
        mt_pool_run(pool, meet, &thread_counts[_i], thread_counts[_i]);
        ck_assert_int_eq(atomic_load(&faults), 0);
    }
    mt_pool_destroy(pool);
}
END_TEST

/* Pairs of a file and its text. */
static const struct {
    double cores;
    const char *files[8];
} quotas[] = {
    {INFINITY, {"sys/fs/cgroup/cpu.max", "max 100000\n"}},
    {2, {"sys/fs/cgroup/cpu.max", "150000 100000\n", "proc/self/cgroup", "0::/\n"}},
    {3,
     {"proc/self/cgroup", "0::/pod/job\n", "sys/fs/cgroup/pod/cpu.max", "300000 100000\n",
      "sys/fs/cgroup/pod/job/cpu.max", "800000 100000\n"}},
    {INFINITY,
     {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}},
    {1,
     {"proc/self/cgroup", "5:memory:/other\n4:cpu,cpuacct:/job\n", "sys/fs/cgroup/cpu/job/cpu.cfs_quota_us",
      "50000\n", "sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n"}},
};

START_TEST(the_tightest_quota_above_the_process_counts)
{
    for (const char *const *file = quotas[_i].files; *file; file += 2)
        mt_scratch_write(file[0], file[1]);
    ck_assert(mt_quota_in_cores(mt_scratch_folder()) == quotas[_i].cores);
}
END_TEST

START_TEST(usable_cores_follow_the_affinity_mask)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    ck_assert_int_eq(mt_usable_cores(), 1);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("base");
    TCase *numbers = tcase_create("numbers");
    tcase_add_loop_test(numbers, a_shuffle_is_a_permutation, 0, MT_COUNT(counts));
    tcase_add_loop_test(numbers, the_sort_is_stable, 0, MT_COUNT(counts));
    tcase_add_test(numbers, every_order_is_as_likely);
    tcase_add_test(numbers, a_shuffle_spreads_over_more_than_32_bits);
    tcase_add_loop_test(numbers, bf16_rounds_to_nearest_even, 0, MT_COUNT(roundings));
    suite_add_tcase(suite, numbers);
    TCase *pool = tcase_create("pool");
    tcase_add_loop_test(pool, each_task_of_many_short_jobs_runs_once, 0, MT_COUNT(thread_counts));
    tcase_add_loop_test(pool, sleeping_threads_wake_for_a_job, 1, MT_COUNT(thread_counts));
    tcase_add_loop_test(pool, the_tightest_quota_above_the_process_counts, 0, MT_COUNT(quotas));
    tcase_add_test(pool, usable_cores_follow_the_affinity_mask);
    suite_add_tcase(suite, pool);
    return suite;
}
