/* kernels.cu - kernels that make nvcc emit each family of instructions, and kernels that break a rule. */
#include "sass/tests/kernels.h"

#include "cuda/kernels/ptx.cuh"

#include <cuda_bf16.h>

#define F(x) __uint_as_float(U(x))
#define D(x) __longlong_as_double(static_cast<long long>(x))

namespace
{

__device__ uint64_t BITS(float value)
{
    return value != value ? 0x7fffffffU : __float_as_uint(value);
}

__device__ uint64_t BITS(double value)
{
    return value != value ? INT64_MAX : __double_as_longlong(value);
}

__device__ __nv_bfloat162 P(uint64_t bits)
{
    __nv_bfloat162_raw raw = {static_cast<uint16_t>(bits), static_cast<uint16_t>(bits >> 16)};
    return raw;
}

__device__ uint32_t PAIR(__nv_bfloat162 pair)
{
    __nv_bfloat162_raw raw = pair;
    return raw.x | U(raw.y) << 16;
}

__device__ uint32_t permute_bytes(uint64_t bytes, uint32_t selector)
{
    uint32_t result;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(U(bytes)), "r"(U(bytes >> 32)), "r"(selector));
    return result;
}

__device__ float approximate_tanh(float x)
{
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ float approximate_root(float x)
{
    asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ uint32_t extend_sign(uint32_t value, uint32_t bits)
{
    asm("szext.clamp.s32 %0, %0, %1;" : "+r"(value) : "r"(bits));
    return value;
}

__device__ uint32_t make_mask(uint32_t first, uint32_t count)
{
    asm("bmsk.clamp.b32 %0, %0, %1;" : "+r"(first) : "r"(count));
    return first;
}

#define NEARLY OPERATION
#define OPERATION(name, opcode, expression, expected)       \
    __global__ void compute_##name(test_data k)             \
    {                                                       \
        unsigned t = blockIdx.x * blockDim.x + threadIdx.x; \
        [[maybe_unused]] uint64_t a = k.in[3 * t];          \
        [[maybe_unused]] uint64_t b = k.in[3 * t + 1];      \
        [[maybe_unused]] uint64_t c = k.in[3 * t + 2];      \
        k.out[t] = static_cast<uint64_t>(expression);       \
    }
#include "sass/tests/operations.def"
#undef OPERATION

/* Each thread's coordinates, a hexadecimal digit each, at its linear index in the grid. */
__global__ void indices(test_data k)
{
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned thread =
        ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    k.out[thread] = blockIdx.z << 20 | blockIdx.y << 16 | blockIdx.x << 12 | threadIdx.z << 8 |
                    threadIdx.y << 4 | threadIdx.x;
}

/* The lanes that four shuffles by 3 read from, a byte each, in segments of `choice` lanes. */
__global__ void shuffles(test_data k)
{
    unsigned lane = threadIdx.x;
    k.out[lane] = __shfl_sync(WHOLE_WARP, lane, 3, k.choice) |
                  __shfl_up_sync(WHOLE_WARP, lane, 3, k.choice) << 8 |
                  __shfl_down_sync(WHOLE_WARP, lane, 3, k.choice) << 16 |
                  __shfl_xor_sync(WHOLE_WARP, lane, 3, k.choice) << 24;
}

/* The odd lanes vote and reduce among themselves, after loops of different lengths. */
__global__ void votes(test_data k)
{
    unsigned lane = threadIdx.x;
    constexpr unsigned half = 0xaaaaaaaaU;
    int value = 0;
    for (uint64_t i = 0; i < k.in[lane]; i++)
        value += static_cast<int>(k.in[i]) - 9;
    if (lane % 2 == 0)
        return;
    uint64_t *out = k.out + 4 * lane;
    out[0] = __ballot_sync(half, value < 0);
    out[1] = __any_sync(half, value == 0) + 2 * __all_sync(half, value != 0);
    out[2] = U(__reduce_add_sync(half, value));
    out[3] = U(__reduce_min_sync(half, value));
}

/* Bytes and halves, signed and unsigned, through shared memory. */
__global__ void narrow_accesses(test_data k)
{
    __shared__ int8_t bytes[WARP];
    __shared__ int16_t halves[WARP];
    unsigned lane = threadIdx.x;
    bytes[lane] = reinterpret_cast<const int8_t *>(k.in)[lane];
    halves[lane] = reinterpret_cast<const int16_t *>(k.in)[lane];
    __syncthreads();
    k.out[lane] = bytes[lane ^ 1] + halves[lane ^ 1] + reinterpret_cast<const uint8_t *>(k.in)[lane ^ 2];
}

/* The 16 x 16 bf16 matrices A and B of `in` go through cp.async, ldmatrix and mma. `out` gets the floats
 * of A B, or for choice 1 of A B'. With choice 2, A's odd rows are copied as zeros. */
__global__ void tiles(test_data k)
{
    __shared__ uint4 rows[2][16][2];
    unsigned lane = threadIdx.x;
    const uint4 *from = reinterpret_cast<const uint4 *>(k.in);
    copy_async(&rows[0][lane / 2][lane % 2], from + lane, k.choice != 2 || lane / 2 % 2 == 0);
    copy_async(&rows[1][lane / 2][lane % 2], from + WARP + lane, true);
    copy_commit();
    copy_wait<0>();
    __syncthreads();
    uint32_t a[4];
    uint32_t b[4];
    ldmatrix<false>(a, &rows[0][lane % 16][lane / 16]);
    if (k.choice == 1)
        ldmatrix<false>(b, &rows[1][lane % 8 + 8 * (lane / 16)][lane / 8 % 2]);
    else
        ldmatrix<true>(b, &rows[1][lane % 16][lane / 16]);
    for (int n = 0; n < 2; n++) {
        float sums[4] = {};
        mma(sums, a, b[2 * n], b[2 * n + 1]);
        for (int i = 0; i < 4; i++)
            reinterpret_cast<float *>(k.out)[16 * (lane / 4 + 8 * (i / 2)) + 8 * n + 2 * (lane % 4) + i % 2] =
                sums[i];
    }
}

/* Each lane copies `lane % 17` bytes of its 16 of `in`, and zeros for the rest. Then, of those rows, two
 * tiles are loaded together and a third is loaded and transposed. `out` gets four words a lane. */
__global__ void partial_tiles(test_data k)
{
    __shared__ uint4 rows[WARP];
    unsigned lane = threadIdx.x;
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(&rows[lane])),
                 "l"(k.in + 2 * lane), "r"(lane % 17)
                 : "memory");
    copy_commit();
    copy_wait<0>();
    __syncthreads();
    uint4 r;
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(r.x), "=r"(r.y)
                 : "r"(shared_address(&rows[lane % 16])));
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                 : "=r"(r.z)
                 : "r"(shared_address(&rows[24 + lane % 8])));
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(r.w) : "r"(r.z));
    reinterpret_cast<uint4 *>(k.out)[lane] = r;
}

/* The rest each keep a rule for choice 0 and break it for 1. They run as 64 threads, on 64 inputs. */

__global__ void reads_past_the_end(test_data k)
{
    k.out[threadIdx.x] = k.in[threadIdx.x + k.choice];
}

__global__ void reads_misaligned(test_data k)
{
    uint4 words = *reinterpret_cast<const uint4 *>(k.in + k.choice);
    k.out[threadIdx.x] = words.x + words.y + words.z + words.w;
}

__global__ void writes_its_input(test_data k)
{
    (k.choice ? const_cast<uint64_t *>(k.in) : k.out)[threadIdx.x] = 1;
}

/* These three have a word of dynamic shared memory for each thread. */
__device__ uint32_t *shared_words()
{
    return static_cast<uint32_t *>(dynamic_shared());
}

__global__ void overruns_shared(test_data k)
{
    shared_words()[threadIdx.x + k.choice] = 1;
}

__global__ void misaligns_shared(test_data k)
{
    *reinterpret_cast<uint2 *>(shared_words() + k.choice) = {1, 2};
}

__global__ void reads_unwritten_shared(test_data k)
{
    if (threadIdx.x >= U(k.choice))
        shared_words()[threadIdx.x] = 1;
    __syncthreads();
    k.out[threadIdx.x] = shared_words()[0];
}

__global__ void skips_a_barrier(test_data k)
{
    volatile uint32_t *words = shared_words();
    words[threadIdx.x] = 1;
    if (!k.choice)
        __syncthreads();
    k.out[threadIdx.x] = words[threadIdx.x ^ WARP];
}

/* It reads the older of two groups of copies, or the newer, which is still in flight. */
__global__ void skips_a_copy_wait(test_data k)
{
    __shared__ uint4 copied[2][64];
    for (auto &group : copied) {
        group[threadIdx.x] = {};
        copy_async(&group[threadIdx.x], k.in, true);
        copy_commit();
    }
    copy_wait<1>();
    k.out[threadIdx.x] = copied[k.choice][threadIdx.x].x;
}

__global__ void exits_before_mma(test_data k)
{
    if (threadIdx.x < U(k.choice))
        return;
    uint32_t a[4] = {U(k.in[threadIdx.x])};
    float sums[4] = {};
    mma(sums, a, a[0], a[0]);
    k.out[threadIdx.x] = __float_as_uint(sums[0]);
}

__global__ void shuffles_from_an_exited_lane(test_data k)
{
    if (threadIdx.x < U(k.choice))
        return;
    k.out[threadIdx.x] = __shfl_xor_sync(WHOLE_WARP, threadIdx.x, 1);
}

__global__ void traps(test_data k)
{
    if (k.choice)
        __trap();
}

/* No kernel of mixtrain's may, so it is not modelled. */
__global__ void uses_an_atomic(test_data k)
{
    if (k.choice)
        k.out[1] = atomicExch(reinterpret_cast<unsigned *>(k.out), threadIdx.x);
}

} // namespace

const void *operation_kernel(int index)
{
#define OPERATION(name, opcode, expression, expected) compute_##name,
    void (*const kernels[])(test_data) = {
#include "sass/tests/operations.def"
    };
    return reinterpret_cast<const void *>(kernels[index]);
}

#define DEFINE_KERNEL(name)                          \
    const void *name##_kernel(void)                  \
    {                                                \
        return reinterpret_cast<const void *>(name); \
    }
TEST_KERNELS(DEFINE_KERNEL)
