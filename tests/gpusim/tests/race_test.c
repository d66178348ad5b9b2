/* race_test.c - work in two streams that touches the same memory must be ordered by an event. */
#include "harness.h"

enum { BYTES = 16 };

/* Makes the later work of `second` wait for all that `first` holds now. */
static void order(cudaStream_t first, cudaStream_t second)
{
    cudaEvent_t event = new_event();
    OK(cudaEventRecord(event, first));
    OK(cudaStreamWaitEvent(second, event, 0));
}

static void copy_in(cudaStream_t stream, void *device, size_t bytes)
{
    OK(cudaMemcpyAsync(device, new_pinned(bytes), bytes, cudaMemcpyHostToDevice, stream));
}

/* Queues a copy within the device, which reads `device`. */
static void read_from(cudaStream_t stream, const void *device, size_t bytes, void *to)
{
    OK(cudaMemcpyAsync(to, device, bytes, cudaMemcpyDeviceToDevice, stream));
}

/* A graph of one kernel, which is declared to read `input` and to write a counter of its own. */
static cudaGraphExec_t graph_that_reads(const void *input)
{
    cudaStream_t stream = new_stream();
    uint32_t *counter = new_device(4);
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    gpusim_declare_access((gpusim_range[]){{counter, 4, true}, {input, BYTES, false}}, 2);
    OK(launch_add(stream, counter, 1));
    gpusim_declare_access(NULL, 0);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    return executable;
}

/* The scenarios end with a call that reports a sticky fault. */

static int step_before_its_copy(bool broken)
{
    cudaStream_t copies = new_stream(), steps = new_stream();
    void *batch = new_device(BYTES);
    cudaGraphExec_t step = graph_that_reads(batch);
    copy_in(copies, batch, BYTES);
    if (!broken)
        order(copies, steps);
    OK(cudaGraphLaunch(step, steps));
    return cudaStreamSynchronize(steps);
}

static int copy_over_a_running_step(bool broken)
{
    cudaStream_t copies = new_stream(), steps = new_stream();
    void *batch = new_device(BYTES);
    OK(cudaGraphLaunch(graph_that_reads(batch), steps));
    if (!broken)
        order(steps, copies);
    copy_in(copies, batch, BYTES);
    return cudaStreamSynchronize(steps);
}

static int event_recorded_too_early(bool broken)
{
    cudaStream_t copies = new_stream(), steps = new_stream();
    void *batch = new_device(BYTES);
    if (broken)
        order(steps, copies);
    read_from(steps, batch, BYTES, new_device(BYTES));
    if (!broken)
        order(steps, copies);
    copy_in(copies, batch, BYTES);
    return cudaDeviceSynchronize();
}

static int order_through_a_third_stream(bool broken)
{
    cudaStream_t streams[] = {new_stream(), new_stream(), new_stream()};
    void *device = new_device(BYTES);
    OK(cudaMemsetAsync(device, 0, BYTES, streams[0]));
    order(streams[broken], streams[!broken]);
    order(streams[1], streams[2]);
    copy_in(streams[2], device, BYTES);
    return cudaDeviceSynchronize();
}

static int order_through_the_host(bool broken)
{
    cudaStream_t streams[] = {new_stream(), new_stream()};
    void *device = new_device(BYTES);
    copy_in(streams[0], device, BYTES);
    OK(cudaStreamSynchronize(streams[broken]));
    read_from(streams[1], device, BYTES, new_device(BYTES));
    return cudaDeviceSynchronize();
}

static int one_byte_after(bool broken)
{
    char *device = new_device(2 * (size_t)BYTES);
    copy_in(new_stream(), device, BYTES + broken);
    copy_in(new_stream(), device + BYTES, BYTES);
    return cudaDeviceSynchronize();
}

static int one_byte_before(bool broken)
{
    char *device = new_device(2 * (size_t)BYTES);
    copy_in(new_stream(), device + BYTES, BYTES);
    copy_in(new_stream(), device, BYTES + broken);
    return cudaDeviceSynchronize();
}

static int two_readers(bool broken)
{
    void *shared = new_device(BYTES), *results[] = {new_device(BYTES), new_device(BYTES)};
    read_from(new_stream(), shared, BYTES, results[0]);
    read_from(new_stream(), shared, BYTES, results[!broken]);
    return cudaDeviceSynchronize();
}

/* cudaMemcpy may return before pageable data has landed, and only a blocking stream waits for it. */
static int after_a_blocking_copy(bool broken)
{
    cudaStream_t stream = NULL;
    void *device = new_device(4);
    OK(cudaStreamCreateWithFlags(&stream, broken ? cudaStreamNonBlocking : cudaStreamDefault));
    OK(cudaMemcpy(device, &(uint32_t){7}, 4, cudaMemcpyHostToDevice));
    read_from(stream, device, 4, new_device(4));
    return cudaDeviceSynchronize();
}

static const rule rules[] = {
    {"step before its copy", step_before_its_copy, cudaErrorLaunchFailure, "a kernel reads 16 bytes"},
    {"copy over a step", copy_over_a_running_step, cudaErrorLaunchFailure, "for a kernel that reads 16"},
    {"event too early", event_recorded_too_early, cudaErrorLaunchFailure, "for a copy that reads"},
    {"third stream", order_through_a_third_stream, cudaErrorLaunchFailure, "for a fill that writes"},
    {"host", order_through_the_host, cudaErrorLaunchFailure, "a copy reads"},
    {"one byte after", one_byte_after, cudaErrorLaunchFailure, "race between streams"},
    {"one byte before", one_byte_before, cudaErrorLaunchFailure, "race between streams"},
    {"two readers", two_readers, cudaErrorLaunchFailure, "a copy writes"},
    {"blocking copy", after_a_blocking_copy, cudaErrorLaunchFailure, "race between streams"},
};

START_TEST(rule_is_enforced)
{
    check_rule(&rules[_i]);
}
END_TEST

START_TEST(a_copy_overlaps_a_graph_only_if_it_does_not_wait_for_it)
{
    cudaStream_t copies = new_stream(), steps = new_stream();
    void *next = new_device(BYTES);
    OK(cudaGraphLaunch(graph_that_reads(new_device(BYTES)), steps));
    copy_in(copies, next, BYTES);
    ck_assert_int_eq(gpusim_read_counters().overlapped_copies, 1);
    copy_in(steps, new_device(BYTES), BYTES);
    order(steps, copies);
    copy_in(copies, next, BYTES);
    ck_assert_int_eq(gpusim_read_counters().overlapped_copies, 1);
    OK(cudaDeviceSynchronize());
}
END_TEST

void add_race_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "race");
    tcase_add_loop_test(tests, rule_is_enforced, 0, COUNT(rules));
    tcase_add_test(tests, a_copy_overlaps_a_graph_only_if_it_does_not_wait_for_it);
}
