/* launch_test.cu - launch limits, thread coordinates and the order of threads. */
#include "harness.cuh"

namespace
{

struct addition {
    uint32_t *counter;
    uint32_t amount;
};

/* Threads never interleave between barriers here, so this counts them. */
__global__ void add(addition a)
{
    *a.counter += a.amount;
}

template <int Warps> __global__ void __launch_bounds__(Warps * 32, 2) bounded_add(addition a)
{
    *a.counter += a.amount;
}

__global__ void add_through_shared(addition a)
{
    __shared__ uint32_t staging[256];
    staging[threadIdx.x] = a.amount;
    *a.counter += staging[threadIdx.x];
}

__device__ uint32_t stage_elsewhere(uint32_t value)
{
    __shared__ uint32_t staging[256];
    staging[threadIdx.x] = value;
    return staging[threadIdx.x];
}

__global__ void add_through_callee(addition a)
{
    *a.counter += stage_elsewhere(a.amount);
}

addition new_addition()
{
    const uint32_t zero = 0;
    return {static_cast<uint32_t *>(upload(&zero, sizeof zero)), 1};
}

int run_add(dim3 grid, dim3 block)
{
    gpusim_settings()->last_block_only = true;
    return run(add, grid, block, new_addition());
}

int opt_in(gpusim_card card, int kib, bool broken)
{
    gpusim_settings()->card = card;
    int bytes = (kib - 1) * 1024 + broken; /* beside 1 KiB of static */
    cudaError_t error =
        cudaFuncSetAttribute(add_through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    return error ? error : run(add_through_shared, 1, 1, new_addition(), bytes);
}

int shared_without_opt_in(bool broken)
{
    return run(add_through_shared, 1, 1, new_addition(), 47 * 1024 + broken);
}

int shared_of_callee(bool broken)
{
    return run(add_through_callee, 1, 1, new_addition(), 47 * 1024 + broken);
}

int launch_bounds(bool broken)
{
    return run(bounded_add<3>, 1, 96 + broken, new_addition());
}

int supported_card(bool broken)
{
    gpusim_settings()->card = broken ? GPUSIM_SM_75 : GPUSIM_SM_80;
    return run_add(1, 1);
}

constexpr int bad_shape = cudaErrorInvalidConfiguration;

constexpr rule rules[] = {
    {"grid.x", [](bool broken) { return run_add(0x7fffffffU + broken, 1); }, bad_shape, "grid"},
    {"grid.y", [](bool broken) { return run_add(dim3(1, 65535 + broken), 1); }, bad_shape,
     "grid (1,65536,1)"},
    {"grid.z", [](bool broken) { return run_add(dim3(1, 1, 65535 + broken), 1); }, bad_shape, "grid"},
    {"empty grid", [](bool broken) { return run_add(!broken, 1); }, bad_shape, "empty"},
    {"threads", [](bool broken) { return run_add(1, dim3(32, 32 + broken)); }, bad_shape, "block"},
    {"block.z", [](bool broken) { return run_add(1, dim3(1, 1, 64 + broken)); }, bad_shape, "block"},
    {"launch bounds", launch_bounds, cudaErrorInvalidValue, "bounded_add<3>: 97 threads"},
    {"no opt-in", shared_without_opt_in, cudaErrorInvalidValue, "opted in"},
    {"a callee's shared memory", shared_of_callee, cudaErrorLaunchFailure, "over its limit"},
    {"sm_80", [](bool broken) { return opt_in(GPUSIM_SM_80, 163, broken); }, cudaErrorInvalidValue, "card's"},
    {"sm_89", [](bool broken) { return opt_in(GPUSIM_SM_89, 99, broken); }, cudaErrorInvalidValue, "card's"},
    {"sm_90", [](bool broken) { return opt_in(GPUSIM_SM_90, 227, broken); }, cudaErrorInvalidValue, "card's"},
    {"sm_75", supported_card, cudaErrorNoKernelImageForDevice, "sm_75"},
};

START_TEST(rule_is_enforced)
{
    check_rule(&rules[_i]);
}
END_TEST

START_TEST(a_refused_launch_is_not_sticky)
{
    addition a = new_addition();
    ck_assert_int_eq(run(add, 0, 1, a), cudaErrorInvalidConfiguration);
    ck_assert_int_eq(cudaGetLastError(), cudaErrorInvalidConfiguration);
    ck_assert_int_eq(cudaGetLastError(), cudaSuccess);
    OK(run(add, 3, 5, a));
    ck_assert_uint_eq(word_at(a.counter), 15);
}
END_TEST

START_TEST(kernels_are_described_and_counted)
{
    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, bounded_add<2>));
    ck_assert_int_eq(attributes.maxThreadsPerBlock, 64);
    OK(cudaFuncGetAttributes(&attributes, add_through_shared));
    ck_assert_int_eq(attributes.maxThreadsPerBlock, 1024);
    ck_assert_uint_eq(attributes.sharedSizeBytes, 1024);

    OK(run(bounded_add<2>, 1, 1, new_addition()));
    OK(run(bounded_add<3>, 1, 1, new_addition()));
    ck_assert_int_eq(gpusim_kernel_runs("bounded_add<2>"), 1);
    ck_assert_int_eq(gpusim_kernel_runs("bounded_add"), 2);
    ck_assert_int_eq(gpusim_kernel_runs("add_through_shared"), 0);
}
END_TEST

constexpr unsigned block_threads = 5 * 3 * 7;
constexpr unsigned grid_threads = 2 * 3 * 4 * block_threads;

struct roll_call {
    uint32_t *turns; /* by thread, then the next turn to give */
};

__global__ void take_turn(roll_call a)
{
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    a.turns[block * block_threads + thread] = a.turns[grid_threads]++;
}

void call_roll(uint64_t seed, uint32_t *turns)
{
    gpusim_reset();
    gpusim_settings()->seed = seed;
    roll_call a = {new_array<uint32_t>(grid_threads + 1)};
    OK(cudaMemsetAsync(a.turns + grid_threads, 0, sizeof(uint32_t), nullptr));
    OK(run(take_turn, dim3(2, 3, 4), dim3(5, 3, 7), a));
    download(turns, a.turns, grid_threads * sizeof *turns);
}

START_TEST(every_thread_runs_once_in_an_order_fixed_by_the_seed)
{
    uint32_t first[grid_threads], again[grid_threads], other[grid_threads];
    call_roll(1, first);
    call_roll(1, again);
    call_roll(2, other);
    bool taken[grid_threads] = {};
    int block_order_differs = 0, thread_order_differs = 0;
    for (unsigned i = 0; i < grid_threads; i++) {
        ck_assert(first[i] < grid_threads && !taken[first[i]] && again[i] == first[i]);
        taken[first[i]] = true;
        block_order_differs += first[i] / block_threads != other[i] / block_threads;
        thread_order_differs += first[i] % block_threads != other[i] % block_threads;
    }
    ck_assert(block_order_differs > 0 && thread_order_differs > 0);
}
END_TEST

} // namespace

cudaError_t launch_add(cudaStream_t stream, uint32_t *counter, uint32_t amount)
{
    addition a;
    a.counter = counter;
    a.amount = amount;
    void *arguments[] = {&a};
    return cudaLaunchKernel(add, 1, 1, arguments, 0, stream);
}

void add_launch_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "launch");
    tcase_add_loop_test(tests, rule_is_enforced, 0, COUNT(rules));
    tcase_add_test(tests, a_refused_launch_is_not_sticky);
    tcase_add_test(tests, kernels_are_described_and_counted);
    tcase_add_test(tests, every_thread_runs_once_in_an_order_fixed_by_the_seed);
}
