/* ptx.cuh - all inline PTX, and the only code with a second definition for the GPU stand-in.
 *
 * With g = lane / 4, t = lane % 4, and h the half of a 32-bit register:
 *   A, 16 x 16   register r holds row g + 8 (r % 2),  column 2t + h + 8 (r / 2)
 *   B, 16 x 8    register r holds row 2t + h + 8r,    column g
 *   C, 16 x 8    float i holds    row g + 8 (i / 2),  column 2t + i % 2
 * All 32 lanes must reach every mma and ldmatrix together. */
#ifndef MT_CUDA_PTX_CUH
#define MT_CUDA_PTX_CUH

#include "base/dropout.h"
#include "cuda/kernels/launch.cuh"

/* The block's dynamic shared memory, which is 16-byte aligned. */
__device__ __forceinline__ void *dynamic_shared()
{
#ifdef MT_GPUSIM
    return gpusim_dynamic_shared();
#else
    extern __shared__ uint4 shared_words[];
    return shared_words;
#endif
}

#ifndef MT_GPUSIM
__device__ __forceinline__ uint32_t shared_address(const void *pointer)
{
    return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}
#endif

/* 2^x in one instruction, to about 2 units in the last place. Results below 2^-126 become 0. */
__device__ __forceinline__ float fast_exp2(float x)
{
#ifdef MT_GPUSIM
    return x < -126 ? 0 : exp2f(x);
#else
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
#endif
}

/* Returns `value`, but in a way that seems to depend on a loop's `counter`, which must be below 2^31. The
 * compilers then leave whatever is computed from it inside the loop, instead of keeping it in registers
 * throughout. The empty statement hides the counter's range. */
template <class Word> __device__ __forceinline__ Word unhoisted(Word value, uint32_t counter)
{
#ifndef MT_GPUSIM
    asm volatile("" : "+r"(counter));
#endif
    return value + static_cast<Word>(counter >> 31);
}

/* Returns `value`, but hides where it came from. The compilers then keep it in a register, instead of working
 * it out again at each use. */
__device__ __forceinline__ uint32_t pinned(uint32_t value)
{
#ifndef MT_GPUSIM
    asm volatile("" : "+r"(value));
#endif
    return value;
}

/* a b + c for pairs of bf16 values, rounded once. Through __nv_bfloat162, nvcc would take words apart and put
 * them together again. */
__device__ __forceinline__ uint32_t pair_fma(uint32_t a, uint32_t b, uint32_t c)
{
#ifdef MT_GPUSIM
    auto result_at = [&](int shift) {
        auto value = [&](uint32_t pair) { return mt_from_bf16(static_cast<mt_bf16>(pair >> shift)); };
        return static_cast<uint32_t>(mt_to_bf16(value(a) * value(b) + value(c))) << shift;
    };
    return result_at(0) | result_at(16);
#else
    uint32_t result;
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
    return result;
#endif
}

/* mt_folded_product in two instructions. From its source nvcc makes three or four. */
__device__ __forceinline__ uint32_t folded_product(uint32_t x, uint32_t multiplier)
{
#ifdef MT_GPUSIM
    return mt_folded_product(x, multiplier);
#else
    uint32_t low;
    uint32_t high;
    asm("{ .reg .b64 product; mul.wide.u32 product, %2, %3; mov.b64 {%0, %1}, product; }"
        : "=r"(low), "=r"(high)
        : "r"(x), "r"(multiplier));
    return low ^ high;
#endif
}

/* Which two halves of the words a and b to take, as prmt's selector for their signs: both of a's, both low
 * halves, or both high halves. */
enum class Halves : uint32_t { LOW_HIGH = 0xbb99, LOW_LOW = 0xdd99, HIGH_HIGH = 0xffbb };

/* A mask for a pair of bf16 values: each half is all ones if the top bit of the chosen half is set. */
template <Halves CHOICE> __device__ __forceinline__ uint32_t spread_signs(uint32_t a, uint32_t b)
{
#ifdef MT_GPUSIM
    uint32_t first = CHOICE == Halves::HIGH_HIGH ? a : a << 16;
    uint32_t second = CHOICE == Halves::LOW_HIGH ? a : CHOICE == Halves::LOW_LOW ? b << 16 : b;
    return (first >> 31) * 0xffffU | (second >> 31) * 0xffff0000U;
#else
    uint32_t mask;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(mask) : "r"(a), "r"(b), "n"(static_cast<uint32_t>(CHOICE)));
    return mask;
#endif
}

/* c += a b on tensor cores, with bf16 operands and fp32 sums. */
__device__ __forceinline__ void mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
#ifdef MT_GPUSIM
    const uint32_t b[2] = {b0, b1};
    gpusim_mma_m16n8k16_bf16(c, a, b, c);
#else
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
                 "{%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#endif
}

/* Load four 8 x 8 tiles of bf16 from shared memory. Lane 8j + i passes the address of row i of tile j,
 * which must be 16-byte aligned. */
template <bool TRANSPOSED> __device__ __forceinline__ void ldmatrix(uint32_t (&r)[4], const void *row)
{
#ifdef MT_GPUSIM
    gpusim_ldmatrix(r, 4, TRANSPOSED, row);
#else
    if constexpr (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                     : "r"(shared_address(row))
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                     : "r"(shared_address(row))
                     : "memory");
#endif
}

/* Start copying 16 bytes to shared memory, or zeros if not `valid`. `global` must be a real address either
 * way. */
__device__ __forceinline__ void copy_async(void *shared, const void *global, bool valid)
{
    int bytes = valid ? 16 : 0;
#ifdef MT_GPUSIM
    gpusim_cp_async(shared, global, 16, bytes);
#else
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)), "l"(global),
                 "r"(bytes)
                 : "memory");
#endif
}

/* Close this thread's group of copies. */
__device__ __forceinline__ void copy_commit()
{
#ifdef MT_GPUSIM
    gpusim_cp_async_commit();
#else
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Wait for all but this thread's newest PENDING groups. Other threads' copies need a barrier after it. */
template <int PENDING> __device__ __forceinline__ void copy_wait()
{
#ifdef MT_GPUSIM
    gpusim_cp_async_wait(PENDING);
#else
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

#endif
