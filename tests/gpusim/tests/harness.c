/* harness.c - the suite, the rule checker, and short forms of common calls. */
#include "harness.h"

enum { SEEDS = 4 };

void require_success(int status, const char *call, int line)
{
    ck_assert_msg(status == 0, "line %d: %s gave %d: %s", line, call, status, gpusim_last_fault());
}

static void start_afresh(void)
{
    gpusim_reset();
    *gpusim_settings() = (gpusim_config){.card = GPUSIM_SM_90};
}

static int play(const rule *tested, uint64_t seed, bool broken)
{
    start_afresh();
    gpusim_settings()->seed = seed;
    return tested->scenario(broken);
}

void check_rule(const rule *tested)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        int status = play(tested, seed, false);
        ck_assert_msg(status == 0 && !*gpusim_last_fault(), "%s, obeyed, seed %d: status %d: %s",
                      tested->name, (int)seed, status, gpusim_last_fault());
        status = play(tested, seed, true);
        ck_assert_msg(status == tested->status && strstr(gpusim_last_fault(), tested->words),
                      "%s, broken, seed %d: status %d: %s", tested->name, (int)seed, status,
                      gpusim_last_fault());
    }
}

TCase *new_case(Suite *suite, const char *name)
{
    TCase *made = tcase_create(name);
    tcase_add_checked_fixture(made, start_afresh, NULL);
    suite_add_tcase(suite, made);
    return made;
}

cudaStream_t new_stream(void)
{
    cudaStream_t stream = NULL;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

cudaEvent_t new_event(void)
{
    cudaEvent_t event = NULL;
    OK(cudaEventCreateWithFlags(&event, cudaEventDefault));
    return event;
}

void *new_device(size_t bytes)
{
    void *device = NULL;
    OK(cudaMalloc(&device, bytes));
    return device;
}

void *new_pinned(size_t bytes)
{
    void *pinned = NULL;
    OK(cudaHostAlloc(&pinned, bytes, cudaHostAllocDefault));
    return pinned;
}

void *upload(const void *host, size_t bytes)
{
    void *device = new_device(bytes);
    OK(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
    OK(cudaDeviceSynchronize());
    return device;
}

void download(void *host, const void *device, size_t bytes)
{
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
}

uint32_t word_at(const void *device)
{
    uint32_t word = 0;
    download(&word, device, sizeof word);
    return word;
}

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("gpusim");
    add_capture_tests(suite);
    add_cards_tests(suite);
    add_control_tests(suite);
    add_launch_tests(suite);
    add_matmul_tests(suite);
    add_memory_tests(suite);
#if MT_HAVE_NCCL
    add_nccl_tests(suite);
#else
    mt_report_skipped(1, "this build has no nccl.h");
#endif
    add_race_tests(suite);
    add_real_library_tests(suite);
    add_stream_tests(suite);
    add_sync_tests(suite);
    add_tensor_core_tests(suite);
    return suite;
}
