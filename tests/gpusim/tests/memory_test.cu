/* memory_test.cu - bounds, alignment, poison and declared ranges. */
#include "harness.cuh"

#include <cuda_bf16.h>
#include <sys/resource.h>

namespace
{

__global__ void write_last(rule_input a)
{
    a.data[scenario_floats - 1 + a.broken] = 1;
}

__global__ void read_first(rule_input a)
{
    a.data[1] = a.data[a.broken ? -1 : 0];
}

/* The optimiser narrows this load to one float, which is aligned either way. */
__global__ void load_vector(rule_input a)
{
    float4 vector = *reinterpret_cast<const float4 *>(a.data + (a.broken ? 2 : 4));
    a.data[0] = vector.y;
}

__global__ void store_pair(rule_input a)
{
    auto *halves = reinterpret_cast<__nv_bfloat16 *>(a.data);
    *reinterpret_cast<__nv_bfloat162 *>(halves + (a.broken ? 1 : 2)) = __floats2bfloat162_rn(1, 2);
}

__global__ void copy_bytes(rule_input a)
{
    memcpy(a.data + scenario_floats - 12 + a.broken, a.data, 12 * sizeof(float));
}

__global__ void index_shared(rule_input a)
{
    __shared__ float tile[2][32];
    tile[threadIdx.x / 32][threadIdx.x % 32 + a.broken] = 1;
}

__global__ void overrun_dynamic(rule_input a)
{
    static_cast<float *>(gpusim_dynamic_shared())[threadIdx.x + a.broken] = 1;
}

__global__ void index_local(rule_input a)
{
    float local[4] = {1, 2, 3, 4};
    a.data[0] = local[threadIdx.x % 4 + a.broken];
}

__global__ void read_shared(rule_input a)
{
    __shared__ float values[64];
    if (blockIdx.x == 0 || !a.broken)
        values[threadIdx.x] = 1;
    a.data[blockIdx.x * blockDim.x + threadIdx.x] = values[threadIdx.x];
}

struct move {
    float *to;
    const float *from;
};

__global__ void move_floats(move a)
{
    a.to[threadIdx.x] = a.from[threadIdx.x];
}

int pageable_memory(bool broken)
{
    static float host[1];
    return run(move_floats, 1, 1, move{new_array<float>(1), broken ? host : new_array<float>(1)});
}

int pinned_memory(bool broken)
{
    auto *from = static_cast<float *>(broken ? new_pinned(4) : new_device(4));
    return run(move_floats, 1, 1, move{new_array<float>(1), from});
}

int freed_memory(bool broken)
{
    move a = {new_array<float>(1), new_array<float>(1)};
    OK(run(move_floats, 1, 1, a));
    OK(cudaFree(broken ? a.to : nullptr));
    return run(move_floats, 1, 1, a);
}

/* Two tensors of 32 floats in one arena: the first is read, the second written. */
move declare_tensors()
{
    auto *arena = new_array<float>(128);
    const gpusim_range ranges[] = {{arena, 128, false}, {arena + 32, 128, true}, {arena + 96, 128, true}};
    gpusim_declare_access(ranges, COUNT(ranges));
    return {arena + 32, arena};
}

int past_a_tensor(bool broken)
{
    return run(move_floats, 1, 32 + broken, declare_tensors());
}

int read_only_tensor(bool broken)
{
    move a = declare_tensors();
    return run(move_floats, 1, 32, broken ? move{a.to - 32, a.to} : a);
}

int memset_past_a_tensor(bool broken)
{
    OK(cudaMemsetAsync(declare_tensors().to, 0, 128 + broken, nullptr));
    gpusim_declare_access(nullptr, 0);
    return cudaDeviceSynchronize();
}

int lifted_declaration(bool broken)
{
    move a = declare_tensors();
    if (!broken)
        gpusim_declare_access(nullptr, 0);
    return run(move_floats, 1, 64, a);
}

int poison_trap(bool broken)
{
    gpusim_settings()->trap_poison = true;
    auto *from = new_array<float>(32);
    OK(cudaMemsetAsync(from, 0, (32 - broken) * sizeof(float), nullptr));
    return run(move_floats, 1, 32, move{new_array<float>(32), from});
}

int shared_poison_trap(bool broken)
{
    gpusim_settings()->trap_poison = true;
    return run(read_shared, 2, 64, rule_input{new_array<float>(128), broken});
}

__global__ void write_by_row(rule_input a)
{
    int64_t offset = int64_t{blockIdx.x} * 1024;
    a.data[a.broken ? static_cast<int32_t>(offset) : offset] = 1;
}

int offset_overflow(bool broken)
{
    const unsigned rows = (1U << 21) + 1;
    gpusim_settings()->last_block_only = true;
    return run(write_by_row, rows, 1, rule_input{new_array<float>(size_t{rows} * 1024), broken});
}

constexpr int illegal = cudaErrorIllegalAddress;

constexpr rule rules[] = {
    {"past the end", run_scenario<write_last, 1>, illegal,
     "kernel write_last, block (0,0,0), thread (0,0,0): write"},
    {"before the start", run_scenario<read_first>, illegal, "read of 4 bytes"},
    {"float4", run_scenario<load_vector>, cudaErrorMisalignedAddress, "16-byte aligned"},
    {"bf16 pair", run_scenario<store_pair>, cudaErrorMisalignedAddress, "4-byte aligned"},
    {"memcpy", run_scenario<copy_bytes>, illegal, "past the end"},
    {"static shared", run_scenario<index_shared>, illegal, "index 32"},
    {"dynamic shared", run_scenario<overrun_dynamic, 64, 256>, illegal, "offset 256"},
    {"local array", run_scenario<index_local>, illegal, "index 4"},
    {"pageable", pageable_memory, illegal, "pageable"},
    {"pinned", pinned_memory, illegal, "pinned"},
    {"freed", freed_memory, illegal, "freed"},
    {"past a tensor", past_a_tensor, illegal, "offset 128 from range 1"},
    {"read-only tensor", read_only_tensor, illegal, "read-only"},
    {"memset past a tensor", memset_past_a_tensor, illegal, "memset"},
    {"lifted declaration", lifted_declaration, illegal, "declared ranges"},
    {"poison trap", poison_trap, cudaErrorLaunchFailure, "offset 124"},
    {"shared poison trap", shared_poison_trap, cudaErrorLaunchFailure, "poison in shared memory 'values'"},
    {"32-bit offset", offset_overflow, illegal, "block (2097152,0,0)"},
};

START_TEST(rule_is_enforced)
{
    check_rule(&rules[_i]);
}
END_TEST

START_TEST(a_bad_access_is_sticky)
{
    ck_assert_int_eq(run_scenario<write_last>(true), illegal);
    void *more = nullptr;
    ck_assert_int_eq(cudaGetLastError(), illegal);
    ck_assert_int_eq(cudaMalloc(&more, 4), illegal);
    ck_assert_int_eq(gpusim_read_counters().faults, 1);
}
END_TEST

START_TEST(fresh_and_dead_memory_is_poison)
{
    auto *data = new_array<float>(3);
    ck_assert_uint_eq(word_at(data), GPUSIM_POISON);
    ck_assert(isnan(__uint_as_float(GPUSIM_POISON)) && isnan(__uint_as_float(GPUSIM_POISON << 16)));
    OK(cudaMemsetAsync(data, 0, 12, nullptr));
    OK(gpusim_enqueue_poison(nullptr, data + 1, 4));
    ck_assert(word_at(data) == 0 && word_at(data + 1) == GPUSIM_POISON && word_at(data + 2) == 0);
}
END_TEST

START_TEST(shared_memory_is_poison_in_each_block)
{
    rule_input a = {new_array<float>(256), true};
    OK(cudaMemsetAsync(a.data, 0, 256 * sizeof(float), nullptr));
    OK(run(read_shared, 4, 64, a));
    ck_assert_uint_eq(word_at(a.data), __float_as_uint(1));
    for (int block = 1; block < 4; block++)
        ck_assert_uint_eq(word_at(a.data + 64 * block), GPUSIM_POISON);
}
END_TEST

START_TEST(large_memory_costs_only_what_is_touched)
{
    const size_t half = size_t{30} << 30;
    auto *data = new_array<char>(2 * half);
    OK(cudaMemsetAsync(data, 1, half + 4, nullptr));
    ck_assert_uint_eq(word_at(data + half / 2), 0x01010101);
    ck_assert_uint_eq(word_at(data + half), 0x01010101);
    ck_assert_uint_eq(word_at(data + half + 4), GPUSIM_POISON);
    rusage usage;
    OK(getrusage(RUSAGE_SELF, &usage));
    ck_assert_int_lt(usage.ru_maxrss, 1 << 20); /* KiB */
}
END_TEST

START_TEST(touched_ranges_are_counted_per_launch)
{
    move a = declare_tensors();
    OK(run(move_floats, 2, 32, a));
    OK(run(move_floats, 1, 1, a));
    ck_assert_int_eq(gpusim_read_counters().bytes_read, 256);
    ck_assert_int_eq(gpusim_read_counters().bytes_written, 256);
}
END_TEST

} // namespace

void add_memory_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "memory");
    tcase_add_loop_test(tests, rule_is_enforced, 0, COUNT(rules));
    tcase_add_test(tests, a_bad_access_is_sticky);
    tcase_add_test(tests, fresh_and_dead_memory_is_poison);
    tcase_add_test(tests, shared_memory_is_poison_in_each_block);
    tcase_add_test(tests, large_memory_costs_only_what_is_touched);
    tcase_add_test(tests, touched_ranges_are_counted_per_launch);
}
