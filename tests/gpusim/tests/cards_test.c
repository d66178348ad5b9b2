/* cards_test.c - a machine with several cards: what belongs to one cannot be used on another. */
#include "harness.h"

#include <cublasLt.h>
#include <pthread.h>
#include <stdlib.h>

static void start_on_card_1(void)
{
    OK(unsetenv("CUDA_VISIBLE_DEVICES"));
    gpusim_settings()->cards = 3;
    OK(cudaSetDevice(1));
}

static int launch_in_a_stream_of_another_card(bool broken)
{
    start_on_card_1();
    cudaStream_t stream = new_stream();
    uint32_t *counter = new_device(sizeof *counter);
    OK(cudaSetDevice(broken ? 2 : 1));
    return (int)launch_add(stream, counter, 1);
}

static int record_an_event_of_another_card(bool broken)
{
    start_on_card_1();
    cudaEvent_t event = new_event();
    OK(cudaSetDevice(broken ? 2 : 1));
    return (int)cudaEventRecord(event, new_stream());
}

static int touch_memory_of_another_card(bool broken)
{
    start_on_card_1();
    uint32_t *counter = new_device(sizeof *counter);
    OK(cudaSetDevice(broken ? 2 : 1));
    cudaStream_t stream = new_stream();
    OK(launch_add(stream, counter, 1));
    return (int)cudaStreamSynchronize(stream);
}

static int use_a_cublaslt_handle_of_another_card(bool broken)
{
    cublasLtHandle_t handle = NULL;
    start_on_card_1();
    OK(cublasLtCreate(&handle));
    OK(cudaSetDevice(broken ? 0 : 1));
    return (int)cublasLtDestroy(handle);
}

static void *synchronise(void *stream)
{
    return cudaStreamSynchronize(stream) == cudaSuccess ? stream : NULL;
}

static int go_on_in_a_new_thread(bool broken)
{
    pthread_t thread;
    void *result = NULL;
    start_on_card_1();
    OK(cudaSetDevice(broken ? 1 : 0));
    OK(pthread_create(&thread, NULL, synchronise, new_stream()));
    OK(pthread_join(thread, &result));
    return result ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

static const rule rules[] = {
    {"a stream", launch_in_a_stream_of_another_card, cudaErrorInvalidResourceHandle,
     "stream belongs to card 1"},
    {"an event", record_an_event_of_another_card, cudaErrorInvalidResourceHandle, "event belongs to card 1"},
    {"memory", touch_memory_of_another_card, cudaErrorIllegalAddress, "another card's memory"},
    {"cuBLASLt", use_a_cublaslt_handle_of_another_card, CUBLAS_STATUS_EXECUTION_FAILED,
     "handle belongs to card 1"},
    {"a new thread", go_on_in_a_new_thread, cudaErrorInvalidResourceHandle, "but card 0 is current"},
};

START_TEST(each_rule_is_enforced)
{
    check_rule(&rules[_i]);
}
END_TEST

START_TEST(visible_cards_are_renumbered_and_have_memory_of_their_own)
{
    int count = 0;
    size_t free_bytes[2];
    size_t total = 0;
    gpusim_settings()->cards = 4;
    OK(setenv("CUDA_VISIBLE_DEVICES", "3,1,9,0", 1));
    OK(cudaGetDeviceCount(&count));
    ck_assert_int_eq(count, 2);
    ck_assert_int_eq(gpusim_read_counters().cards_used, 0);
    new_device(1024);
    ck_assert_int_eq(gpusim_read_counters().cards_used, 1 << 3);
    for (int device = 0; device < count; device++) {
        OK(cudaSetDevice(device));
        OK(cudaMemGetInfo(&free_bytes[device], &total));
    }
    ck_assert(free_bytes[0] == total - 1024 && free_bytes[1] == total);
    ck_assert_int_eq(gpusim_read_counters().cards_used, 1 << 3 | 1 << 1);
    ck_assert_int_eq(cudaSetDevice(2), cudaErrorInvalidDevice);
    OK(setenv("CUDA_VISIBLE_DEVICES", "", 1));
    ck_assert_int_eq(cudaGetDeviceCount(&count), cudaErrorNoDevice);
}
END_TEST

void add_cards_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "cards");
    tcase_add_loop_test(tests, each_rule_is_enforced, 0, COUNT(rules));
    tcase_add_test(tests, visible_cards_are_renumbered_and_have_memory_of_their_own);
}
