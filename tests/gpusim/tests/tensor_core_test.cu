/* tensor_core_test.cu - mma, ldmatrix and cp.async, used as real kernels use them.
 *
 * The products are of small integers, so every result is exact. */
#include "harness.cuh"

namespace
{

constexpr int side = 16;

struct square_product {
    const uint16_t *a;
    const uint16_t *b;
    float *d; /* [m][n] */
    bool a_is_km;
    bool b_is_kn;
    bool twice; /* (A B) B, with the first result fed back as A */
};

/* The two ways to point the lanes at a 16 by 16 block. */
__device__ void load_block(uint32_t registers[4], const uint16_t *block, bool down_first, bool transposed)
{
    unsigned lane = threadIdx.x;
    unsigned row = down_first ? lane % 16 : lane % 8 + 8 * (lane / 16);
    unsigned column = down_first ? 8 * (lane / 16) : 8 * (lane / 8 % 2);
    gpusim_ldmatrix(registers, 4, transposed, block + row * side + column);
}

__device__ uint32_t bf16_pair(float low, float high)
{
    return __float_as_uint(low) >> 16 | (__float_as_uint(high) & 0xffff0000U);
}

__global__ void multiply_squares(square_product p)
{
    __shared__ __align__(16) uint16_t blocks[2][side * side];
    unsigned lane = threadIdx.x;
    gpusim_cp_async(&blocks[0][8 * lane], p.a + 8 * lane, 16, 16);
    gpusim_cp_async(&blocks[1][8 * lane], p.b + 8 * lane, 16, 16);
    gpusim_cp_async_commit();
    gpusim_cp_async_wait(0);
    __syncthreads();

    uint32_t a[4], b[4];
    load_block(a, blocks[0], !p.a_is_km, p.a_is_km);
    load_block(b, blocks[1], p.b_is_kn, p.b_is_kn);
    const float ones[4] = {1, 1, 1, 1};
    float d[2][4];
    for (int round = 0; round <= p.twice; round++) {
        for (int tile = 0; tile < 2; tile++)
            gpusim_mma_m16n8k16_bf16(d[tile], a, b + 2 * tile, ones);
        for (int r = 0; r < 4; r++)
            a[r] = bf16_pair(d[r / 2][2 * (r % 2)], d[r / 2][2 * (r % 2) + 1]);
    }
    for (int tile = 0; tile < 2; tile++)
        for (int i = 0; i < 4; i++)
            p.d[(lane / 4 + 8 * (i / 2)) * side + 8 * tile + 2 * (lane % 4) + i % 2] = d[tile][i];
}

using square = float[side][side];

const uint16_t *fill_and_upload(square values, uint32_t state, bool transposed)
{
    uint16_t stored[side][side];
    for (int row = 0; row < side; row++) {
        for (int column = 0; column < side; column++) {
            state = state * 1664525U + 1013904223U;
            values[row][column] = static_cast<float>((state >> 20) % 7) - 3;
            (transposed ? stored[column][row] : stored[row][column]) =
                __float_as_uint(values[row][column]) >> 16;
        }
    }
    return static_cast<const uint16_t *>(upload(stored, sizeof stored));
}

void multiply_and_add_one(square a, const square b)
{
    for (int row = 0; row < side; row++) {
        float result[side];
        for (int column = 0; column < side; column++) {
            result[column] = 1;
            for (int k = 0; k < side; k++)
                result[column] += a[row][k] * b[k][column];
        }
        memcpy(a[row], result, sizeof result);
    }
}

START_TEST(each_recipe_gives_the_product)
{
    square expected, b, got;
    square_product p = {nullptr,       nullptr,       new_array<float>(side * side),
                        (_i & 1) != 0, (_i & 2) != 0, (_i & 4) != 0};
    p.a = fill_and_upload(expected, 1, p.a_is_km);
    p.b = fill_and_upload(b, 2, !p.b_is_kn);
    for (int round = 0; round <= p.twice; round++)
        multiply_and_add_one(expected, b);
    OK(run(multiply_squares, 1, 32, p));
    download(got, p.d, sizeof got);
    for (int i = 0; i < side * side; i++)
        ck_assert_float_eq(got[i / side][i % side], expected[i / side][i % side]);
}
END_TEST

struct tile_load {
    uint32_t *registers; /* [lane][2] */
    int tiles;
    bool transposed;
};

/* Each element holds its own index. Lanes that supply no row pass a null pointer. */
__global__ void load_tiles(tile_load a)
{
    __shared__ __align__(16) uint16_t elements[32][8];
    unsigned lane = threadIdx.x;
    for (unsigned column = 0; column < 8; column++)
        elements[lane][column] = static_cast<uint16_t>(8 * lane + column);
    __syncwarp();
    uint32_t registers[2] = {};
    gpusim_ldmatrix(registers, a.tiles, a.transposed,
                    static_cast<int>(lane) < 8 * a.tiles ? elements[lane] : nullptr);
    elements[lane ^ 1][0] = 0; /* no race: the whole warp has finished reading */
    a.registers[2 * lane] = registers[0];
    a.registers[2 * lane + 1] = registers[1];
}

START_TEST(ldmatrix_places_each_element)
{
    tile_load a = {new_array<uint32_t>(64), 1 + _i % 2, _i >= 2};
    uint16_t got[32][2][2];
    OK(run(load_tiles, 1, 32, a));
    download(got, a.registers, sizeof got);
    for (int i = 0; i < 128; i++) {
        int lane = i / 4, tile = i / 2 % 2, half = i % 2;
        int group = lane / 4, within = 2 * (lane % 4) + half;
        int element = a.transposed ? 8 * within + group : 8 * group + within;
        ck_assert_int_eq(got[lane][tile][half], tile < a.tiles ? 64 * tile + element : 0);
    }
}
END_TEST

__device__ float *shared_floats()
{
    return static_cast<float *>(gpusim_dynamic_shared());
}

__device__ float *own_vector(float *base)
{
    return base + 4 * threadIdx.x;
}

__device__ void copy_and_wait(void *shared, const void *global, int bytes, int source_bytes)
{
    gpusim_cp_async(shared, global, bytes, source_bytes);
    gpusim_cp_async_commit();
    gpusim_cp_async_wait(0);
}

__global__ void copy_half(rule_input a)
{
    copy_and_wait(shared_floats(), a.data, 16, 8);
    *reinterpret_cast<float4 *>(a.data) = *reinterpret_cast<const float4 *>(shared_floats());
}

START_TEST(a_short_source_is_padded_with_zeros)
{
    float values[4] = {1, 2, 3, 4};
    rule_input a = {static_cast<float *>(upload(values, sizeof values)), false};
    OK(run(copy_half, 1, 1, a, 16));
    download(values, a.data, sizeof values);
    ck_assert(values[0] == 1 && values[1] == 2 && values[2] == 0 && values[3] == 0);
}
END_TEST

__global__ void mma_after_exit(rule_input a)
{
    if (a.broken && threadIdx.x == 31)
        return;
    uint32_t zeros[4] = {};
    float d[4] = {};
    gpusim_mma_m16n8k16_bf16(d, zeros, zeros, d);
}

__global__ void ldmatrix_alignment(rule_input a)
{
    uint32_t registers[1];
    gpusim_ldmatrix(registers, 1, false, own_vector(shared_floats()) + 2 * a.broken);
}

__global__ void ldmatrix_space(rule_input a)
{
    uint32_t registers[1];
    gpusim_ldmatrix(registers, 1, false, own_vector(a.broken ? a.data : shared_floats()));
}

__global__ void ldmatrix_race(rule_input a)
{
    uint32_t registers[4];
    *own_vector(shared_floats()) = 1;
    if (!a.broken)
        __syncthreads();
    gpusim_ldmatrix(registers, 4, false, shared_floats() + 4 * (threadIdx.x ^ 32));
}

__global__ void barrier_for_wait(rule_input a)
{
    gpusim_cp_async(own_vector(shared_floats()), own_vector(a.data), 16, 16);
    gpusim_cp_async_commit();
    if (!a.broken)
        gpusim_cp_async_wait(0);
    __syncthreads();
    *own_vector(a.data) = *own_vector(shared_floats());
}

__global__ void wait_for_barrier(rule_input a)
{
    copy_and_wait(own_vector(shared_floats()), own_vector(a.data), 16, 16);
    if (!a.broken)
        __syncthreads();
    *own_vector(a.data) = shared_floats()[4 * (threadIdx.x ^ 1)];
}

/* The empty second group is what pushes the first out of the newest one. */
__global__ void newest_group_stays(rule_input a)
{
    gpusim_cp_async(own_vector(shared_floats()), own_vector(a.data), 8, 8);
    gpusim_cp_async_commit();
    if (!a.broken)
        gpusim_cp_async_commit();
    gpusim_cp_async_wait(1);
    *own_vector(a.data) = *own_vector(shared_floats());
}

__global__ void uncommitted_copy(rule_input a)
{
    gpusim_cp_async(own_vector(shared_floats()), own_vector(a.data), 4, 4);
    if (!a.broken)
        gpusim_cp_async_commit();
    gpusim_cp_async_wait(0);
    *own_vector(a.data) = *own_vector(shared_floats());
}

__global__ void one_place_twice(rule_input a)
{
    gpusim_cp_async(own_vector(shared_floats()), a.data, 4, 4);
    copy_and_wait(own_vector(shared_floats()) + !a.broken, a.data, 4, 4);
}

__global__ void source_changes(rule_input a)
{
    gpusim_cp_async(own_vector(shared_floats()), own_vector(a.data), 4, 4);
    gpusim_cp_async_commit();
    own_vector(a.data)[!a.broken] = 1;
    gpusim_cp_async_wait(0);
}

__global__ void copy_alignment(rule_input a)
{
    copy_and_wait(own_vector(shared_floats()), a.data + 2, a.broken ? 16 : 8, 8);
}

__global__ void copy_size(rule_input a)
{
    copy_and_wait(own_vector(shared_floats()), a.data, 8, a.broken ? 16 : 8);
}

__global__ void empty_source(rule_input a)
{
    copy_and_wait(own_vector(shared_floats()), a.broken ? nullptr : a.data, 16, 0);
}

template <void (*Kernel)(rule_input)> int with_shared(bool broken)
{
    return run_scenario<Kernel, 64, 2048>(broken);
}

constexpr int undefined = cudaErrorLaunchFailure;

constexpr rule rules[] = {
    {"mma after an exit", run_scenario<mma_after_exit>, undefined, "all 32 lanes"},
    {"ldmatrix alignment", with_shared<ldmatrix_alignment>, cudaErrorMisalignedAddress, "16-byte"},
    {"ldmatrix from global", with_shared<ldmatrix_space>, cudaErrorIllegalAddress, "not in shared"},
    {"ldmatrix without a barrier", with_shared<ldmatrix_race>, undefined, "race"},
    {"a barrier is no wait", with_shared<barrier_for_wait>, undefined, "no cp.async wait"},
    {"a wait is no barrier", with_shared<wait_for_barrier>, undefined, "race"},
    {"the newest group stays", with_shared<newest_group_stays>, undefined, "no cp.async wait"},
    {"uncommitted copy", with_shared<uncommitted_copy>, undefined, "no cp.async wait"},
    {"one place twice", with_shared<one_place_twice>, undefined, "no cp.async wait"},
    {"the source changes", with_shared<source_changes>, undefined, "changed before the wait"},
    {"cp.async alignment", with_shared<copy_alignment>, cudaErrorMisalignedAddress, "16-byte"},
    {"cp.async size", with_shared<copy_size>, cudaErrorIllegalInstruction, "source of 16"},
    {"wild empty source", with_shared<empty_source>, cudaErrorIllegalAddress, "not in global"},
};

START_TEST(rule_is_enforced)
{
    check_rule(&rules[_i]);
}
END_TEST

} // namespace

void add_tensor_core_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "tensor_core");
    tcase_add_loop_test(tests, each_recipe_gives_the_product, 0, 8);
    tcase_add_loop_test(tests, ldmatrix_places_each_element, 0, 4);
    tcase_add_test(tests, a_short_source_is_padded_with_zeros);
    tcase_add_loop_test(tests, rule_is_enforced, 0, COUNT(rules));
}
