/* control_test.c - machines, requested failures, the environment, and what ends a process. */
#include "gpusim/lt_library.h"
#include "harness.h"

#include <cublasLt.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
    gpusim_machine machine;
    int driver_version;
    cudaError_t status;
} machines[] = {
    {GPUSIM_WORKING, CUDART_VERSION, cudaSuccess},
    {GPUSIM_NO_DRIVER, 0, cudaErrorInsufficientDriver},
    {GPUSIM_OLD_DRIVER, CUDART_VERSION - 1000, cudaErrorInsufficientDriver},
    {GPUSIM_NO_DEVICE, CUDART_VERSION, cudaErrorNoDevice},
    {GPUSIM_NO_CUBLASLT, CUDART_VERSION, cudaSuccess},
};

START_TEST(each_machine_answers_as_a_real_one)
{
    gpusim_settings()->machine = machines[_i].machine;
    cudaError_t status = machines[_i].status;
    int version = -1, count = -1;
    cublasLtHandle_t handle = NULL;
    OK(cudaDriverGetVersion(&version));
    ck_assert_int_eq(version, machines[_i].driver_version);
    OK(cudaRuntimeGetVersion(&version));
    ck_assert_int_eq(version, CUDART_VERSION);
    ck_assert_int_eq(cudaGetDeviceCount(&count), status);
    ck_assert_int_eq(count, status ? -1 : 1);
    ck_assert(cudaGetLastError() == status && cudaSetDevice(0) == status);
    ck_assert_int_eq(cublasLtCreate(&handle), status ? CUBLAS_STATUS_NOT_INITIALIZED : CUBLAS_STATUS_SUCCESS);

    void *library = dlopen(GPUSIM_LT_LIBRARY, RTLD_NOW | RTLD_NODELETE);
    ck_assert((library == NULL) == (machines[_i].machine == GPUSIM_NO_CUBLASLT));
    ck_assert((library == NULL) == (dlerror() != NULL));
}
END_TEST

START_TEST(the_library_exports_only_what_is_modelled)
{
    void *library = dlopen(GPUSIM_LT_LIBRARY, RTLD_NOW | RTLD_NODELETE);
    ck_assert((uintptr_t)dlsym(library, "cublasLtMatmul") == (uintptr_t)cublasLtMatmul);
    ck_assert_ptr_null(dlsym(library, "cublasLtMatrixTransform"));
    ck_assert_ptr_nonnull(strstr(dlerror(), "undefined symbol"));
    ck_assert_ptr_null(dlerror());
    OK(dlclose(library));
}
END_TEST

START_TEST(the_library_must_be_opened_for_good)
{
    ck_assert_ptr_null(dlopen(GPUSIM_LT_LIBRARY, RTLD_NOW));
    ck_assert_ptr_nonnull(strstr(dlerror(), "RTLD_NODELETE"));
}
END_TEST

START_TEST(the_card_describes_itself)
{
    struct cudaDeviceProp properties;
    int value = 0;
    gpusim_settings()->card = GPUSIM_SM_89;
    OK(cudaGetDeviceProperties(&properties, 0));
    ck_assert(properties.major == 8 && properties.minor == 9 && properties.sharedMemPerBlockOptin == 101376);
    OK(cudaDeviceGetAttribute(&value, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    ck_assert_int_eq(value, 101376);
    ck_assert_int_eq(cudaDeviceGetAttribute(&value, cudaDevAttrMaxTexture1DWidth, 0), cudaErrorNotSupported);
    ck_assert_int_eq(cudaSetDevice(1), cudaErrorInvalidDevice);
    ck_assert_str_eq(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidDevice");
    ck_assert_str_eq(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory");
}
END_TEST

START_TEST(the_chosen_call_fails_alone)
{
    const char *const names[] = {"cudaMalloc", "cublasLtCreate", "cudaStreamBeginCapture",
                                 "cudaStreamEndCapture"};
    cudaStream_t stream = new_stream();
    void *device = NULL;
    cublasLtHandle_t handle = NULL;
    cudaGraph_t graph = NULL;
    gpusim_settings()->fail_call = (uint64_t)_i + 2;
    ck_assert_int_eq(cudaMalloc(&device, 4), _i == 0 ? cudaErrorMemoryAllocation : cudaSuccess);
    ck_assert_int_eq(cublasLtCreate(&handle) != CUBLAS_STATUS_SUCCESS, _i == 1);
    ck_assert_int_eq(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) != cudaSuccess, _i == 2);
    ck_assert_int_eq(cudaStreamEndCapture(stream, &graph) != cudaSuccess, _i >= 2);
    OK(cudaStreamSynchronize(stream));
    ck_assert_int_eq(gpusim_read_counters().calls, 6);
    ck_assert_str_eq(gpusim_call_name(_i + 2), names[_i]);
    ck_assert_ptr_null(gpusim_call_name(7));
    ck_assert_int_eq(gpusim_live_objects(), 3);
    ck_assert(!gpusim_is_inside());
}
END_TEST

START_TEST(settings_come_from_the_environment)
{
    const char *const variables[][2] = {
        {"GPUSIM_CARD", "sm_80"},    {"GPUSIM_MACHINE", "no_device"}, {"GPUSIM_EPILOGUES", "zero_count"},
        {"GPUSIM_MEMORY", "5G"},     {"GPUSIM_SEED", "17"},           {"GPUSIM_FAIL_CALL", "9"},
        {"GPUSIM_TRAP_POISON", "1"}, {"GPUSIM_LAST_BLOCK_ONLY", "1"}, {"GPUSIM_FAULTY_SPLIT_K", "1"},
    };
    for (int i = 0; i < COUNT(variables); i++)
        OK(setenv(variables[i][0], variables[i][1], 1));
    gpusim_reset();
    for (int i = 0; i < COUNT(variables); i++)
        OK(unsetenv(variables[i][0]));
    const gpusim_config *read = gpusim_settings();
    ck_assert(read->card == GPUSIM_SM_80 && read->machine == GPUSIM_NO_DEVICE);
    ck_assert(read->epilogues == GPUSIM_EPILOGUES_ZERO_COUNT && read->memory_bytes == UINT64_C(5) << 30);
    ck_assert(read->seed == 17 && read->fail_call == 9);
    ck_assert(read->trap_poison && read->last_block_only && read->faulty_split_k);
}
END_TEST

static void touch_device_memory(void)
{
    volatile char *device = upload("x", 1);
    *device = 0;
}

static void misspell_a_card(void)
{
    setenv("GPUSIM_CARD", "sm90", 1);
    gpusim_reset();
}

static void overflow_a_size(void)
{
    setenv("GPUSIM_MEMORY", "17179869184G", 1);
    gpusim_reset();
}

static void ask_for_a_report(void)
{
    setenv("GPUSIM_REPORT", "/dev/stderr", 1);
    launch_add(NULL, new_device(4), 1);
    cudaDeviceSynchronize();
}

static const struct {
    void (*program)(void);
    bool succeeds;
    const char *words;
} endings[] = {
    {touch_device_memory, false, "host code touched device memory"},
    {misspell_a_card, false, "GPUSIM_CARD cannot be 'sm90'"},
    {overflow_a_size, false, "GPUSIM_MEMORY cannot be"},
    {ask_for_a_report, true,
     "live_objects 1\nkernel 1 add\ngrid 1 add\ncall 1 cudaMalloc\ncall 2 cudaLaunchKernel\n"},
};

START_TEST(a_process_ends_with_its_message)
{
    int ends[2];
    OK(pipe(ends));
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(ends[1], STDERR_FILENO);
        endings[_i].program();
        exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    static char text[1 << 16];
    size_t used = 0;
    for (ssize_t got = 1; got > 0; used += (size_t)(got > 0 ? got : 0))
        got = read(ends[0], text + used, sizeof text - 1 - used);
    text[used] = '\0';
    close(ends[0]);
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_msg((status == 0) == endings[_i].succeeds && strstr(text, endings[_i].words),
                  "status %d: %.999s", status, text);
}
END_TEST

void add_control_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "control");
    tcase_add_loop_test(tests, each_machine_answers_as_a_real_one, 0, COUNT(machines));
    tcase_add_test(tests, the_library_exports_only_what_is_modelled);
    tcase_add_test(tests, the_library_must_be_opened_for_good);
    tcase_add_test(tests, the_card_describes_itself);
    tcase_add_loop_test(tests, the_chosen_call_fails_alone, 0, 4);
    tcase_add_test(tests, settings_come_from_the_environment);
    tcase_add_loop_test(tests, a_process_ends_with_its_message, 0, COUNT(endings));
}
