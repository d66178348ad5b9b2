/* sync_test.cu - barriers, warp operations and races on shared memory. */
#include "harness.cuh"

namespace
{

__global__ void read_after_write(rule_input a)
{
    __shared__ float values[64];
    values[threadIdx.x] = 1;
    if (!a.broken)
        __syncthreads();
    a.data[threadIdx.x] = values[threadIdx.x ^ 32];
}

/* The barrier that is missing when a buffer is reused. Its owner is one of many readers. */
__global__ void write_after_read(rule_input a)
{
    __shared__ float total;
    if (threadIdx.x == 5)
        total = 1;
    __syncthreads();
    a.data[threadIdx.x] = total;
    if (!a.broken)
        __syncthreads();
    if (threadIdx.x == 5)
        total = 2;
}

__global__ void write_after_write(rule_input a)
{
    auto *values = static_cast<uint16_t *>(gpusim_dynamic_shared());
    values[threadIdx.x / (1 + a.broken)] = 1;
}

__global__ void lanes_out_of_step(rule_input a)
{
    __shared__ float values[64];
    values[threadIdx.x] = 1;
    if (!a.broken)
        __syncwarp();
    a.data[threadIdx.x] = values[threadIdx.x ^ 1];
}

__global__ void warp_sync_across_warps(rule_input a)
{
    __shared__ float values[64];
    values[threadIdx.x] = 1;
    __syncwarp();
    a.data[threadIdx.x] = values[threadIdx.x ^ (a.broken ? 32 : 16)];
}

__global__ void divergent_barrier(rule_input a)
{
    if (threadIdx.x < (a.broken ? 40U : 64U)) {
        a.data[threadIdx.x] = 1;
        __syncthreads();
    }
    __syncthreads();
}

__global__ void shuffle_in_branch(rule_input a)
{
    if (threadIdx.x < 16)
        a.data[threadIdx.x] = __shfl_xor_sync(a.broken ? all_lanes : 0xffffU, 1.0F, 1);
    __syncthreads();
}

__global__ void shuffle_after_exit(rule_input a)
{
    if (threadIdx.x >= 16)
        return;
    a.data[threadIdx.x] = __shfl_xor_sync(all_lanes, 1.0F, a.broken ? 16 : 8);
}

__global__ void caller_outside_mask(rule_input a)
{
    __syncwarp(a.broken ? 0xffffU : all_lanes);
}

__global__ void source_outside_mask(rule_input a)
{
    unsigned own_half = threadIdx.x % 32 < 16 ? 0xffffU : 0xffff0000U;
    a.data[threadIdx.x] = __shfl_down_sync(own_half, 1.0F, 1, a.broken ? 32 : 16);
}

__global__ void shuffle_width(rule_input a)
{
    a.data[threadIdx.x] = __shfl_sync(all_lanes, 1.0F, 0, a.broken ? 12 : 8);
}

constexpr int undefined = cudaErrorLaunchFailure;

constexpr rule rules[] = {
    {"read after write", run_scenario<read_after_write>, undefined, "race on shared memory 'values'"},
    {"write after read", run_scenario<write_after_read>, undefined, "race on shared memory 'total'"},
    {"write after read, one warp", run_scenario<write_after_read, 32>, undefined, "race"},
    {"write after write", run_scenario<write_after_write, 64, 128>, undefined, "wrote"},
    {"no lockstep", run_scenario<lanes_out_of_step>, undefined, "race"},
    {"__syncwarp orders one warp", run_scenario<warp_sync_across_warps>, undefined, "race"},
    {"divergent barrier", run_scenario<divergent_barrier>, undefined, "divergent barrier"},
    {"shuffle in a branch", run_scenario<shuffle_in_branch>, undefined, "never join"},
    {"shuffle after an exit", run_scenario<shuffle_after_exit>, undefined, "inactive"},
    {"shuffle in a partial warp", run_scenario<shuffle_after_exit, 16>, undefined, "inactive"},
    {"caller outside the mask", run_scenario<caller_outside_mask>, undefined, "caller is outside"},
    {"source outside the mask", run_scenario<source_outside_mask>, undefined, "outside the mask"},
    {"width", run_scenario<shuffle_width>, undefined, "width 12"},
};

START_TEST(rule_is_enforced)
{
    check_rule(&rules[_i]);
}
END_TEST

struct results {
    int *values;
};

constexpr int forms = 6;

__global__ void exchange_lanes(results a)
{
    int self = static_cast<int>(threadIdx.x);
    int *own = a.values + forms * self;
    own[0] = __shfl_sync(all_lanes, self, 11, 8);
    own[1] = __shfl_up_sync(all_lanes, self, 3, 16);
    own[2] = __shfl_down_sync(all_lanes, self, 5);
    own[3] = static_cast<int>(__shfl_xor_sync(all_lanes, static_cast<float>(self), 9));
    own[4] = static_cast<int>(__ballot_sync(all_lanes, self % 32 == 2 || self == 35));
    own[5] = 2 * __any_sync(all_lanes, self == 40) + __all_sync(all_lanes, self < 50);
}

START_TEST(warp_operations_move_the_right_values)
{
    results a = {new_array<int>(64 * forms)};
    int got[64][forms];
    OK(run(exchange_lanes, 1, 64, a));
    download(got, a.values, sizeof got);
    for (int self = 0; self < 64; self++) {
        ck_assert_int_eq(got[self][0], self / 8 * 8 + 3);
        ck_assert_int_eq(got[self][1], self % 16 < 3 ? self : self - 3);
        ck_assert_int_eq(got[self][2], self % 32 >= 27 ? self : self + 5);
        ck_assert_int_eq(got[self][3], self ^ 9);
        ck_assert_int_eq(got[self][4], self < 32 ? 4 : 12);
        ck_assert_int_eq(got[self][5], self < 32 ? 1 : 2);
    }
}
END_TEST

/* Half the threads exit at each level, and later barriers must not wait for them. */
template <unsigned Threads> __global__ void tree_sum(results a)
{
    __shared__ int partial[Threads];
    partial[threadIdx.x] = static_cast<int>(threadIdx.x + blockIdx.x);
    for (unsigned half = Threads / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x >= half)
            return;
        partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    a.values[blockIdx.x] = partial[0];
}

START_TEST(a_full_block_reduces_through_barriers)
{
    results a = {new_array<int>(5)};
    gpusim_settings()->seed = static_cast<uint64_t>(_i);
    OK(run(tree_sum<1024>, 5, 1024, a));
    for (int block = 0; block < 5; block++)
        ck_assert_uint_eq(word_at(a.values + block), 1023 * 512 + 1024 * block);
}
END_TEST

} // namespace

void add_sync_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "sync");
    tcase_add_loop_test(tests, rule_is_enforced, 0, COUNT(rules));
    tcase_add_test(tests, warp_operations_move_the_right_values);
    tcase_add_loop_test(tests, a_full_block_reduces_through_barriers, 0, 3);
}
