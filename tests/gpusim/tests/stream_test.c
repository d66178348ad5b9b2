/* stream_test.c - when queued work runs; copies; events. */
#include "harness.h"

static uint32_t *new_counter(void)
{
    return upload(&(uint32_t){0}, sizeof(uint32_t));
}

/* Waits for this stream only. */
static uint32_t read_through(cudaStream_t stream, const uint32_t *device)
{
    uint32_t word = 0;
    OK(cudaMemcpyAsync(&word, device, sizeof word, cudaMemcpyDeviceToHost, stream));
    return word;
}

static int slot_reuse(bool broken)
{
    cudaStream_t stream = new_stream();
    cudaEvent_t copied = new_event();
    char *slot = new_pinned(1001);
    OK(cudaMemcpyAsync(new_device(1001), slot, 1001, cudaMemcpyHostToDevice, stream));
    OK(cudaEventRecord(copied, stream));
    if (!broken)
        OK(cudaEventSynchronize(copied));
    slot[1000]++;
    return cudaStreamSynchronize(stream);
}

static int copy_direction(bool broken)
{
    return cudaMemcpyAsync(new_device(4), new_pinned(4), 4,
                           broken ? cudaMemcpyDeviceToHost : cudaMemcpyDefault, NULL);
}

static int copy_past_device(bool broken)
{
    return cudaMemcpyAsync(new_device(8), new_pinned(9), 8 + broken, cudaMemcpyHostToDevice, NULL);
}

static int copy_past_pinned(bool broken)
{
    return cudaMemcpyAsync(new_pinned(8), new_device(9), 8 + broken, cudaMemcpyDeviceToHost, NULL);
}

static int copy_overlap(bool broken)
{
    char *device = new_device(16);
    return cudaMemcpyAsync(device, device + 8 - broken, 8, cudaMemcpyDeviceToDevice, NULL);
}

static int memset_past_end(bool broken)
{
    return cudaMemsetAsync(new_device(8), 0, 8 + broken, NULL);
}

static int double_free(bool broken)
{
    void *device = new_device(8);
    OK(cudaFree(broken ? device : NULL));
    return cudaFree(device);
}

static int wrong_free(bool broken)
{
    return broken ? cudaFree(new_pinned(8)) : cudaFreeHost(new_pinned(8));
}

static int memory_size(bool broken)
{
    size_t left = 0, total = 0;
    void *device = NULL;
    gpusim_settings()->memory_bytes = 4096;
    new_device(1024);
    OK(cudaMemGetInfo(&left, &total));
    ck_assert(left == 3072 && total == 4096);
    return cudaMalloc(&device, left + broken);
}

static int destroyed_stream(bool broken)
{
    cudaStream_t streams[] = {new_stream(), new_stream()};
    OK(cudaStreamDestroy(streams[1]));
    return cudaStreamSynchronize(streams[broken]);
}

static int destroyed_event(bool broken)
{
    cudaEvent_t events[] = {new_event(), new_event()};
    OK(cudaEventDestroy(events[1]));
    return cudaEventRecord(events[broken], NULL);
}

static int untimed_event(bool broken)
{
    cudaEvent_t event = NULL;
    float milliseconds = 0;
    OK(cudaEventCreateWithFlags(&event, broken ? cudaEventDisableTiming : cudaEventBlockingSync));
    OK(cudaEventRecord(event, NULL));
    OK(cudaEventSynchronize(event));
    return cudaEventElapsedTime(&milliseconds, event, event);
}

static const rule rules[] = {
    {"slot reused early", slot_reuse, cudaErrorLaunchFailure, "reused before"},
    {"direction", copy_direction, cudaErrorInvalidValue, "direction"},
    {"past device memory", copy_past_device, cudaErrorInvalidValue, "past the end"},
    {"past pinned memory", copy_past_pinned, cudaErrorInvalidValue, "past the end"},
    {"overlap", copy_overlap, cudaErrorInvalidValue, "overlap"},
    {"memset", memset_past_end, cudaErrorInvalidValue, "past the end"},
    {"double free", double_free, cudaErrorInvalidValue, "live device allocation"},
    {"wrong free", wrong_free, cudaErrorInvalidValue, "live device allocation"},
    {"memory size", memory_size, cudaErrorMemoryAllocation, "3073 bytes wanted, 3072 free"},
    {"destroyed stream", destroyed_stream, cudaErrorInvalidResourceHandle, "live stream"},
    {"destroyed event", destroyed_event, cudaErrorInvalidResourceHandle, "live event"},
    {"untimed event", untimed_event, cudaErrorInvalidResourceHandle, "timing on"},
};

START_TEST(rule_is_enforced)
{
    check_rule(&rules[_i]);
}
END_TEST

START_TEST(a_wait_runs_only_what_it_depends_on)
{
    cudaStream_t producer = new_stream(), consumer = new_stream();
    cudaEvent_t event = new_event();
    uint32_t *counter = new_counter();
    OK(cudaStreamWaitEvent(consumer, event, 0));
    OK(launch_add(producer, counter, 1));
    OK(cudaEventRecord(event, producer));
    ck_assert_uint_eq(read_through(consumer, counter), 0);

    OK(cudaStreamWaitEvent(consumer, event, 0));
    OK(launch_add(producer, counter, 10));
    OK(cudaEventRecord(event, producer)); /* the wait above keeps the old meaning */
    ck_assert_uint_eq(read_through(consumer, counter), 1);

    OK(cudaStreamDestroy(producer));
    ck_assert_uint_eq(word_at(counter), 11);
}
END_TEST

START_TEST(a_blocking_stream_is_ordered_with_the_legacy_one)
{
    cudaStream_t blocking = NULL;
    uint32_t *device = new_device(4);
    uint32_t value = 7;
    OK(cudaStreamCreateWithFlags(&blocking, cudaStreamDefault));
    OK(cudaMemcpy(device, &value, 4, cudaMemcpyHostToDevice));
    memset(&value, 0, sizeof value); /* a pageable source has been read by now */
    ck_assert_uint_eq(read_through(blocking, device), 7);
    OK(launch_add(blocking, device, 1));
    ck_assert_uint_eq(read_through(NULL, device), 8);
}
END_TEST

START_TEST(a_result_is_poison_until_polling_finds_it_ready)
{
    cudaStream_t stream = new_stream();
    cudaEvent_t start = new_event(), end = new_event();
    uint32_t *result = new_pinned(4);
    float milliseconds = -1;
    *result = 5;
    OK(cudaEventQuery(end));
    OK(cudaEventRecord(start, stream));
    OK(cudaMemcpyAsync(result, new_counter(), 4, cudaMemcpyDeviceToHost, stream));
    OK(cudaEventRecord(end, stream));
    ck_assert_int_eq(cudaEventElapsedTime(&milliseconds, start, end), cudaErrorNotReady);
    ck_assert_int_eq(cudaEventQuery(end), cudaErrorNotReady);
    ck_assert_uint_eq(*result, GPUSIM_POISON);
    OK(cudaGetLastError());
    OK(cudaEventQuery(end));
    ck_assert_uint_eq(*result, 0);
    OK(cudaEventElapsedTime(&milliseconds, start, end));
    ck_assert(milliseconds >= 0 && milliseconds < 60000);
}
END_TEST

START_TEST(a_round_trip_through_pinned_memory_is_no_reuse)
{
    cudaStream_t stream = new_stream();
    uint32_t *from = new_counter(), *to = new_device(4), *pinned = new_pinned(4);
    *pinned = 3;
    OK(cudaMemcpyAsync(from, pinned, 4, cudaMemcpyHostToDevice, stream));
    OK(launch_add(stream, from, 1));
    OK(cudaMemcpyAsync(pinned, from, 4, cudaMemcpyDeviceToHost, stream));
    OK(cudaMemcpyAsync(to, pinned, 4, cudaMemcpyHostToDevice, stream));
    ck_assert_uint_eq(word_at(to), 4);
}
END_TEST

void add_stream_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "stream");
    tcase_add_loop_test(tests, rule_is_enforced, 0, COUNT(rules));
    tcase_add_test(tests, a_wait_runs_only_what_it_depends_on);
    tcase_add_test(tests, a_blocking_stream_is_ordered_with_the_legacy_one);
    tcase_add_test(tests, a_result_is_poison_until_polling_finds_it_ready);
    tcase_add_test(tests, a_round_trip_through_pinned_memory_is_no_reuse);
}
