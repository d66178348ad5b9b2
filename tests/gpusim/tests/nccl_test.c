/* nccl_test.c - NCCL's calls between two processes, and their refusals beside those of the real library. */
#include "harness.h"
#include "support/processes.h"

#include <dlfcn.h>
#include <nccl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define REAL_LIBRARY MT_NCCL_LIBDIR "/libnccl.so.2"

void *real_dlopen(const char *name, int flags) __asm__("__real_dlopen");

enum { WORDS = 100000 }; /* more than a mailbox holds */

/* Each process has its own. */
static ncclUniqueId id;
static ncclComm_t comm;
static cudaStream_t stream;
static int32_t *mine, *theirs; /* the two halves of one buffer, in rank order */
static int rank, peer;

static void prepare_machine(void)
{
    OK(unsetenv("CUDA_VISIBLE_DEVICES"));
    gpusim_settings()->cards = 2;
    OK(ncclGetUniqueId(&id));
}

static void join(int number)
{
    rank = number;
    peer = 1 - rank;
    OK(cudaSetDevice(rank));
    stream = new_stream();
    int32_t *both = new_device(sizeof(int32_t[2][WORDS]));
    mine = both + (ptrdiff_t)rank * WORDS;
    theirs = both + (ptrdiff_t)peer * WORDS;
    OK(cudaMemsetAsync(mine, 1 + rank, sizeof(int32_t[WORDS]), stream));
    OK(ncclCommInitRank(&comm, 2, id, rank));
}

static ncclResult_t gather(size_t count, ncclDataType_t type)
{
    return ncclAllGather(mine, mine - (size_t)rank * count, count, type, comm, stream);
}

static void assert_received(void)
{
    int32_t last = 0;
    OK(cudaMemcpyAsync(&last, theirs + WORDS - 1, sizeof last, cudaMemcpyDeviceToHost, stream));
    ck_assert_int_eq(last, 0x01010101 * (1 + peer));
}

static void gather_alike(bool broken)
{
    OK(gather(broken ? WORDS - (size_t)rank : WORDS, ncclInt32));
}

static void gather_one_type(bool broken)
{
    OK(gather(WORDS, broken && rank ? ncclFloat : ncclInt32));
}

static void send_and_receive(bool is_grouped)
{
    OK(is_grouped ? ncclGroupStart() : ncclSuccess);
    OK(ncclSend(mine, WORDS, ncclInt32, peer, comm, stream));
    OK(ncclRecv(theirs, WORDS, ncclInt32, peer, comm, stream));
    OK(is_grouped ? ncclGroupEnd() : ncclSuccess);
}

static void make_the_same_call(bool broken)
{
    if (broken && rank)
        send_and_receive(true);
    else
        gather_alike(false);
}

static void group_calls_that_need_each_other(bool broken)
{
    send_and_receive(!broken);
}

static const struct {
    void (*scenario)(bool broken);
    const char *words;
} matches[] = {
    {gather_alike, "ncclAllGather of 99999"},
    {gather_one_type, "of type 7"},
    {make_the_same_call, "mismatched calls: rank"},
    {group_calls_that_need_each_other, "every rank waits for another"},
};
static int chosen_match;
static bool is_broken;

static void play_match(int number)
{
    join(number);
    matches[chosen_match].scenario(is_broken);
    ck_assert_int_eq(cudaStreamSynchronize(stream), is_broken ? cudaErrorLaunchFailure : cudaSuccess);
    if (is_broken)
        ck_assert_msg(strstr(gpusim_last_fault(), matches[chosen_match].words), "%s", gpusim_last_fault());
    else
        assert_received();
}

START_TEST(calls_that_match_move_the_data_and_others_fail_on_both_ranks)
{
    prepare_machine();
    chosen_match = _i / 2;
    is_broken = _i % 2;
    mt_in_processes(2, play_match);
}
END_TEST

static atomic_bool *has_received;

static void wait_on_the_host_for_the_other(int number)
{
    join(number);
    OK(gather(WORDS, ncclInt32));
    while (rank == 0 && !*has_received)
        usleep(1000);
    assert_received();
    *has_received = true;
}

START_TEST(a_card_does_its_part_while_its_host_is_elsewhere)
{
    prepare_machine();
    has_received = mt_shared_memory(sizeof *has_received);
    mt_in_processes(2, wait_on_the_host_for_the_other);
}
END_TEST

static void wait_for_one_that_dies(int number)
{
    join(number);
    if (rank == 1)
        return;
    OK(gather(WORDS, ncclInt32));
    ck_assert_int_eq(cudaStreamSynchronize(stream), cudaErrorLaunchFailure);
    ck_assert_ptr_nonnull(strstr(gpusim_last_fault(), "would wait for ever"));
}

START_TEST(a_wait_that_a_dead_rank_would_hang_is_a_fault)
{
    prepare_machine();
    mt_in_processes(2, wait_for_one_that_dies);
}
END_TEST

static void join_on_card_0(int number)
{
    ck_assert_int_eq(ncclCommInitRank(&comm, 2, id, number), ncclInvalidUsage);
    ck_assert_ptr_nonnull(strstr(ncclGetLastError(NULL), "the same card"));
}

START_TEST(two_ranks_cannot_share_a_card)
{
    prepare_machine();
    mt_in_processes(2, join_on_card_0);
}
END_TEST

/* These rules need no second rank. */
static void join_alone(void)
{
    prepare_machine();
    stream = new_stream();
    mine = new_device(64);
    theirs = new_device(64);
    OK(ncclCommInitRank(&comm, 1, id, 0));
}

static int gather_from_the_host(bool broken)
{
    join_alone();
    return (int)ncclAllGather(broken ? new_pinned(64) : mine, theirs, 16, ncclInt32, comm, stream);
}

static int gather_past_the_end(bool broken)
{
    join_alone();
    return (int)ncclAllGather(mine, theirs + broken, 16, ncclInt32, comm, stream);
}

static int gather_nearly_in_place(bool broken)
{
    join_alone();
    return (int)ncclAllGather(mine + broken, mine, 8, ncclInt32, comm, stream);
}

static int gather_on_another_card(bool broken)
{
    join_alone();
    OK(cudaSetDevice(broken));
    return (int)ncclAllGather(mine, theirs, 16, ncclInt32, comm, new_stream());
}

static int gather_after_the_end(bool broken)
{
    join_alone();
    OK(broken ? ncclCommAbort(comm) : ncclSuccess);
    return (int)ncclAllGather(mine, theirs, 16, ncclInt32, comm, stream);
}

static int end_a_group_with_an_error(bool broken)
{
    join_alone();
    OK(ncclGroupStart());
    ncclSend(mine, 16, ncclInt32, broken, comm, stream);
    OK(ncclRecv(theirs, 16, ncclInt32, 0, comm, stream));
    return (int)ncclGroupEnd();
}

static int race_with_a_gather(bool broken)
{
    join_alone();
    OK(ncclAllGather(mine, theirs, 16, ncclInt32, comm, stream));
    cudaMemsetAsync(theirs, 0, 64, broken ? new_stream() : stream);
    return (int)cudaDeviceSynchronize();
}

static const rule rules[] = {
    {"host memory", gather_from_the_host, ncclInvalidArgument, "pinned host memory"},
    {"a short buffer", gather_past_the_end, ncclInvalidArgument, "runs past the end"},
    {"overlap", gather_nearly_in_place, ncclInvalidArgument, "overlaps another"},
    {"another card", gather_on_another_card, ncclUnhandledCudaError, "communicator belongs to card 0"},
    {"an ended communicator", gather_after_the_end, ncclInvalidArgument, "not a live communicator"},
    {"no such peer", end_a_group_with_an_error, ncclInvalidArgument, "no rank 1 among 1"},
    {"a race", race_with_a_gather, cudaErrorLaunchFailure, "race between streams"},
};

START_TEST(each_rule_is_enforced)
{
    check_rule(&rules[_i]);
}
END_TEST

static void look_up(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    ck_assert_msg(address, "%s", dlerror());
    memcpy(function, &address, sizeof address);
}

/* None of these calls needs a GPU or opens a socket. */
START_TEST(the_real_library_has_the_functions_and_gives_the_same_answers)
{
    static const char *const others[] = {"ncclGetUniqueId", "ncclCommInitRank", "ncclGetLastError",
                                         "ncclRecv",        "ncclAllGather",    "ncclSend"};
    void *library = real_dlopen(REAL_LIBRARY, RTLD_NOW | RTLD_NODELETE);
    ck_assert_msg(library, "%s", dlerror());
    for (int i = 0; i < COUNT(others); i++)
        ck_assert_ptr_nonnull(dlsym(library, others[i]));
#define SAME(function, ...)                                         \
    do {                                                            \
        __typeof__(function) *real = NULL;                          \
        look_up(library, #function, &real);                         \
        ck_assert_int_eq(real(__VA_ARGS__), function(__VA_ARGS__)); \
    } while (0)
    ncclResult_t state = ncclSuccess;
    SAME(ncclGroupEnd, );
    SAME(ncclGroupStart, );
    SAME(ncclGroupEnd, );
    SAME(ncclCommGetAsyncError, NULL, &state);
    SAME(ncclCommAbort, NULL);
    __typeof__(ncclGetErrorString) *real_text = NULL;
    look_up(library, "ncclGetErrorString", &real_text);
    for (ncclResult_t result = ncclSuccess; result <= ncclRemoteError; result++)
        ck_assert_ptr_nonnull(strstr(real_text(result), ncclGetErrorString(result)));
}
END_TEST

void add_nccl_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "nccl");
    tcase_add_loop_test(tests, calls_that_match_move_the_data_and_others_fail_on_both_ranks, 0,
                        2 * COUNT(matches));
    tcase_add_test(tests, a_card_does_its_part_while_its_host_is_elsewhere);
    tcase_add_test(tests, a_wait_that_a_dead_rank_would_hang_is_a_fault);
    tcase_add_test(tests, two_ranks_cannot_share_a_card);
    tcase_add_loop_test(tests, each_rule_is_enforced, 0, COUNT(rules));
    if (access(REAL_LIBRARY, R_OK) == 0)
        tcase_add_test(tests, the_real_library_has_the_functions_and_gives_the_same_answers);
    else
        mt_report_skipped(1, "there is no " REAL_LIBRARY);
}
