/* capture_test.c - what a capture forbids and freezes, and how graphs replay. */
#include "harness.h"

#include <pthread.h>

static cudaStream_t origin;
static cudaStream_t branch;
static cudaEvent_t event;
static uint32_t *counter;

static void prepare(void)
{
    origin = new_stream();
    branch = new_stream();
    event = new_event();
    counter = upload(&(uint32_t){0}, sizeof *counter);
}

static void begin(cudaStream_t stream)
{
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
}

static int end(cudaStream_t stream)
{
    cudaGraph_t graph = NULL;
    cudaError_t error = cudaStreamEndCapture(stream, &graph);
    ck_assert((error == cudaSuccess) == (graph != NULL));
    return error;
}

static cudaGraphExec_t end_and_instantiate(void)
{
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    OK(cudaStreamEndCapture(origin, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    OK(cudaGraphDestroy(graph));
    OK(cudaGraphUpload(executable, origin));
    return executable;
}

static void follow(cudaStream_t follower, cudaStream_t leader)
{
    OK(cudaEventRecord(event, leader));
    OK(cudaStreamWaitEvent(follower, event, 0));
}

static int sync_stream(void)
{
    return cudaStreamSynchronize(origin);
}

static int sync_device(void)
{
    return cudaDeviceSynchronize();
}

static int allocate(void)
{
    void *device = NULL;
    return cudaMalloc(&device, 4);
}

static int query_older_event(void)
{
    return cudaEventQuery(event);
}

static int sync_own_event(void)
{
    OK(cudaEventRecord(event, origin));
    return cudaEventSynchronize(event);
}

static int wait_on_older_event(void)
{
    return cudaStreamWaitEvent(origin, event, 0);
}

static int copy_from_pageable(void)
{
    return cudaMemcpyAsync(counter, &(uint32_t){1}, 4, cudaMemcpyHostToDevice, origin);
}

static int copy_blocking(void)
{
    return cudaMemcpy(counter, &(uint32_t){1}, 4, cudaMemcpyHostToDevice);
}

static const struct {
    int (*call)(void);
    cudaError_t status;
} forbidden[] = {
    {sync_stream, cudaErrorStreamCaptureUnsupported},
    {sync_device, cudaErrorStreamCaptureUnsupported},
    {allocate, cudaErrorStreamCaptureUnsupported},
    {query_older_event, cudaErrorStreamCaptureUnsupported},
    {sync_own_event, cudaErrorCapturedEvent},
    {wait_on_older_event, cudaErrorStreamCaptureIsolation},
    {copy_from_pageable, cudaErrorStreamCaptureUnsupported},
    {copy_blocking, cudaErrorStreamCaptureUnsupported},
};

START_TEST(a_forbidden_call_breaks_the_capture)
{
    prepare();
    OK(cudaEventRecord(event, branch));
    OK(cudaEventSynchronize(event));
    begin(origin);
    ck_assert_int_eq(forbidden[_i].call(), forbidden[_i].status);
    ck_assert_int_eq(launch_add(origin, counter, 1), cudaErrorStreamCaptureInvalidated);
    ck_assert_int_eq(end(origin), cudaErrorStreamCaptureInvalidated);
    ck_assert_int_eq(gpusim_read_counters().faults, 1);
    OK(cudaEventRecord(event, branch));
    OK(cudaEventSynchronize(event));
    OK(forbidden[_i].call());
}
END_TEST

static int begin_on_legacy(bool broken)
{
    return cudaStreamBeginCapture(broken ? NULL : new_stream(), cudaStreamCaptureModeGlobal);
}

static int begin_twice(bool broken)
{
    prepare();
    begin(origin);
    return cudaStreamBeginCapture(broken ? origin : branch, cudaStreamCaptureModeGlobal);
}

static int legacy_beside_blocking(bool broken)
{
    prepare();
    OK(cudaStreamCreateWithFlags(&origin, broken ? cudaStreamDefault : cudaStreamNonBlocking));
    begin(origin);
    return launch_add(NULL, counter, 1);
}

static int relaxed_mode(bool broken)
{
    OK(cudaStreamBeginCapture(new_stream(),
                              broken ? cudaStreamCaptureModeGlobal : cudaStreamCaptureModeRelaxed));
    return allocate();
}

static int unjoined_fork(bool broken)
{
    prepare();
    begin(origin);
    follow(branch, origin);
    OK(launch_add(branch, counter, 1));
    if (!broken)
        follow(origin, branch);
    return end(origin);
}

static int end_on_branch(bool broken)
{
    prepare();
    begin(origin);
    follow(branch, origin);
    return end(broken ? branch : origin);
}

static int merge_captures(bool broken)
{
    prepare();
    begin(origin);
    if (broken)
        begin(branch);
    OK(cudaEventRecord(event, origin));
    return cudaStreamWaitEvent(branch, event, 0);
}

typedef struct errand {
    int (*call)(void);
    int status;
} errand;

static void *run_errand(void *argument)
{
    errand *own = argument;
    own->status = own->call();
    return NULL;
}

static int on_another_thread(int (*call)(void))
{
    pthread_t thread;
    errand sent = {call, 0};
    OK(pthread_create(&thread, NULL, run_errand, &sent));
    OK(pthread_join(thread, NULL));
    return sent.status;
}

static int global_mode(bool broken)
{
    prepare();
    OK(cudaStreamBeginCapture(origin,
                              broken ? cudaStreamCaptureModeGlobal : cudaStreamCaptureModeThreadLocal));
    return on_another_thread(query_older_event);
}

static int end_origin(void)
{
    return end(origin);
}

static int end_on_another_thread(bool broken)
{
    prepare();
    OK(cudaStreamBeginCapture(origin,
                              broken ? cudaStreamCaptureModeThreadLocal : cudaStreamCaptureModeRelaxed));
    return on_another_thread(end_origin);
}

static int refill_under_graph(bool broken)
{
    prepare();
    uint32_t *slot = new_pinned(4);
    begin(origin);
    OK(cudaMemcpyAsync(counter, slot, 4, cudaMemcpyHostToDevice, origin));
    cudaGraphExec_t executable = end_and_instantiate();
    for (uint32_t step = 0; step < 2; step++) {
        *slot = step;
        OK(cudaGraphLaunch(executable, origin));
        if (!broken)
            ck_assert_uint_eq(word_at(counter), step);
    }
    return cudaStreamSynchronize(origin);
}

static int declared_at_capture(bool broken)
{
    prepare();
    begin(origin);
    gpusim_declare_access(&(gpusim_range){counter, 4, !broken}, 1);
    OK(launch_add(origin, counter, 1));
    gpusim_declare_access(NULL, 0);
    OK(cudaGraphLaunch(end_and_instantiate(), origin));
    return cudaStreamSynchronize(origin);
}

static const rule rules[] = {
    {"legacy stream", begin_on_legacy, cudaErrorStreamCaptureUnsupported, "legacy"},
    {"begin twice", begin_twice, cudaErrorIllegalState, "already"},
    {"legacy beside a blocking stream", legacy_beside_blocking, cudaErrorStreamCaptureImplicit, "legacy"},
    {"relaxed mode", relaxed_mode, cudaErrorStreamCaptureUnsupported, "cudaMalloc: this call is unsafe"},
    {"global mode", global_mode, cudaErrorStreamCaptureUnsupported, "cudaEventQuery: this call is unsafe"},
    {"unjoined", unjoined_fork, cudaErrorStreamCaptureUnjoined, "not joined"},
    {"end on a branch", end_on_branch, cudaErrorStreamCaptureUnmatched, "another stream"},
    {"end on another thread", end_on_another_thread, cudaErrorStreamCaptureWrongThread, "another thread"},
    {"merge", merge_captures, cudaErrorStreamCaptureMerge, "another capture"},
    {"refill under a graph", refill_under_graph, cudaErrorLaunchFailure, "reused before"},
    {"declared at capture", declared_at_capture, cudaErrorIllegalAddress, "read-only"},
};

START_TEST(rule_is_enforced)
{
    check_rule(&rules[_i]);
}
END_TEST

START_TEST(captured_work_runs_at_each_launch_only)
{
    prepare();
    begin(origin);
    OK(launch_add(origin, counter, 1));
    OK(launch_add(origin, counter, 10));
    cudaGraphExec_t executable = end_and_instantiate();
    ck_assert_uint_eq(word_at(counter), 0);
    OK(cudaGraphLaunch(executable, origin));
    OK(cudaGraphLaunch(executable, branch));
    OK(cudaGraphExecDestroy(executable));
    OK(cudaStreamSynchronize(branch)); /* launches of one graph never overlap */
    ck_assert_int_eq(gpusim_read_counters().kernels_run, 4);
    ck_assert_uint_eq(word_at(counter), 22);
    ck_assert_int_eq(cudaGraphLaunch(executable, origin), cudaErrorInvalidValue);
}
END_TEST

START_TEST(branches_run_in_either_order)
{
    int outcomes[2] = {0};
    prepare();
    for (int attempt = 0; attempt < 32; attempt++) {
        begin(origin);
        follow(branch, origin);
        OK(cudaMemsetAsync(counter, 0, 4, branch));
        OK(cudaMemsetAsync(counter, 1, 4, origin));
        follow(origin, branch);
        OK(launch_add(origin, counter, 2));
        OK(cudaGraphLaunch(end_and_instantiate(), origin));
        uint32_t result = word_at(counter);
        ck_assert(result == 2 || result == 0x01010103);
        outcomes[result & 1]++;
    }
    ck_assert(outcomes[0] > 0 && outcomes[1] > 0);
}
END_TEST

START_TEST(nodes_are_listed_without_the_poison)
{
    const enum cudaGraphNodeType expected[] = {cudaGraphNodeTypeMemset, cudaGraphNodeTypeKernel,
                                               cudaGraphNodeTypeMemcpy};
    prepare();
    void *pinned = new_pinned(4);
    cudaGraph_t graph = NULL;
    begin(origin);
    OK(cudaMemsetAsync(counter, 0, 4, origin));
    OK(launch_add(origin, counter, 1));
    OK(gpusim_enqueue_poison(origin, counter, 4));
    OK(cudaMemcpyAsync(pinned, counter, 4, cudaMemcpyDeviceToHost, origin));
    OK(cudaStreamEndCapture(origin, &graph));

    cudaGraphNode_t nodes[4];
    size_t count = 0;
    OK(cudaGraphGetNodes(graph, NULL, &count));
    ck_assert_uint_eq(count, 3);
    count = COUNT(nodes);
    OK(cudaGraphGetNodes(graph, nodes, &count));
    ck_assert(count == 3 && !nodes[3]);
    for (int i = 0; i < COUNT(expected); i++) {
        enum cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
        OK(cudaGraphNodeGetType(nodes[i], &type));
        ck_assert_int_eq(type, expected[i]);
    }
}
END_TEST

START_TEST(a_step_loop_is_counted)
{
    prepare();
    uint32_t *slots = new_pinned(8);
    cudaEvent_t copied[] = {event, new_event()};
    begin(origin);
    OK(launch_add(origin, counter, 1));
    cudaGraphExec_t executable = end_and_instantiate();
    gpusim_counters before = gpusim_read_counters();
    for (uint32_t step = 0; step < 5; step++) {
        OK(cudaEventSynchronize(copied[step % 2]));
        slots[step % 2] = step;
        OK(cudaMemcpyAsync(counter, &slots[step % 2], 4, cudaMemcpyHostToDevice, origin));
        OK(cudaGraphLaunch(executable, origin));
        OK(cudaEventRecord(copied[step % 2], origin));
    }
    OK(cudaEventSynchronize(copied[0]));
    gpusim_counters after = gpusim_read_counters();
    ck_assert_int_eq(after.copies_to_device - before.copies_to_device, 5);
    ck_assert(after.graph_launches == 5 && after.kernels_run == 5 && after.direct_launches == 0);
    ck_assert(after.blocking_copies == before.blocking_copies && after.device_syncs == before.device_syncs);
    ck_assert_int_eq(after.event_waits, 4);
    const int64_t lags[] = {1, 1, 1, 0, -1};
    for (int i = 0; i < COUNT(lags); i++)
        ck_assert_int_eq(gpusim_event_wait_lag(i), lags[i]);
}
END_TEST

void add_capture_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "capture");
    tcase_add_loop_test(tests, a_forbidden_call_breaks_the_capture, 0, COUNT(forbidden));
    tcase_add_loop_test(tests, rule_is_enforced, 0, COUNT(rules));
    tcase_add_test(tests, captured_work_runs_at_each_launch_only);
    tcase_add_test(tests, branches_run_in_either_order);
    tcase_add_test(tests, nodes_are_listed_without_the_poison);
    tcase_add_test(tests, a_step_loop_is_counted);
}
