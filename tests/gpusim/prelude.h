/* prelude.h - what nvcc gives a .cu file, for g++. It is included by force, before the source.
 *
 * Only what is modelled is declared, so anything else, atomics for one, fails to compile. */
#ifndef GPUSIM_PRELUDE_H
#define GPUSIM_PRELUDE_H

#define MT_GPUSIM 1

#ifdef __clang__ /* only ever as clang-tidy */
#define __shared__ static
#define __launch_bounds__(...)
#else
/* Everything is inlined into a kernel, because GCC does not instrument a struct that is passed
 * from memory to a call, or returned into it. */
#define __global__ __attribute__((flatten, noipa))

/* The tag puts each array's address and size in the symbol table, under a name that marks it. */
#define __shared__ static __attribute__((used, abi_tag("gpusim_shared")))

#define GPUSIM_NOPS(threads, ...) (GPUSIM_NOPS_PER_THREAD * (threads))
#define __launch_bounds__(...) \
    __attribute__((patchable_function_entry(GPUSIM_NOPS(__VA_ARGS__, 0), GPUSIM_NOPS(__VA_ARGS__, 0))))
#endif

#include "device.h"
#include "hooks.h"

#include <cstring>
#include <cuda_runtime.h>
#include <math.h>
#include <type_traits>

/* Within this file only, the assembler sends the sanitizers' calls to the stand-in. So the rest of
 * the program can be built with the real sanitizers. */
#define GPUSIM_REDIRECT(from, to) __asm__(".set " #from ", " #to);
#define GPUSIM_REDIRECT_ACCESS(size)                      \
    GPUSIM_REDIRECT(__tsan_read##size, gpusim_read##size) \
    GPUSIM_REDIRECT(__tsan_write##size, gpusim_write##size)
GPUSIM_ACCESS_SIZES(GPUSIM_REDIRECT_ACCESS)
GPUSIM_REDIRECT_ACCESS(_range)
GPUSIM_REDIRECT(__tsan_init, gpusim_forget_allowed_spans)
GPUSIM_REDIRECT(__ubsan_handle_type_mismatch_v1_abort, gpusim_bad_pointer)
GPUSIM_REDIRECT(__ubsan_handle_out_of_bounds_abort, gpusim_bad_index)

/* Constant as far as any one thread can tell, which also spares them instrumentation. */
extern "C" const uint3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

/* Launching */

template <class Argument>
__attribute__((no_sanitize("thread", "undefined"))) void gpusim_call_kernel(gpusim_function kernel,
                                                                            const void *argument)
{
    reinterpret_cast<void (*)(Argument)>(kernel)(*static_cast<const Argument *>(argument));
}

/* A macro and not an overload, which the template of CUDA 12.0 to 12.5 would make ambiguous. A caller
 * may name the kernel's type, as those toolkits require. */
#define cudaLaunchKernel gpusim_launch_typed_kernel
template <class Kernel = void, class Argument>
cudaError_t gpusim_launch_typed_kernel(void (*kernel)(Argument), dim3 grid, dim3 block, void **args,
                                       size_t shared_bytes = 0, cudaStream_t stream = nullptr)
{
    static_assert(std::is_trivially_copyable_v<Argument>, "a kernel's argument is copied as bytes");
    static_assert(sizeof(Argument) <= 32764, "a kernel's argument is limited to 32,764 bytes");
    static_assert(alignof(Argument) <= alignof(max_align_t), "an over-aligned argument is not modelled");
    gpusim_entry entry = {reinterpret_cast<gpusim_function>(kernel), gpusim_call_kernel<Argument>,
                          sizeof(Argument)};
    return gpusim_launch_kernel(entry, grid, block, args, shared_bytes, stream);
}

template <class Argument>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, void (*kernel)(Argument))
{
    return gpusim_get_kernel_attributes(attributes, reinterpret_cast<gpusim_function>(kernel));
}

template <class Argument>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Argument), cudaFuncAttribute attribute, int value)
{
    return gpusim_set_kernel_attribute(reinterpret_cast<gpusim_function>(kernel), attribute, value);
}

/* Memory. The compiler turns a copy of one word into a plain access, which it instruments; it
 * leaves longer ones to the C library. */

__forceinline__ void *gpusim_memcpy(void *to, const void *from, size_t bytes)
{
    if (!__builtin_constant_p(bytes) || (bytes != 2 && bytes != 4 && bytes != 8)) {
        gpusim_read_range(from, bytes);
        gpusim_write_range(to, bytes);
    }
    return __builtin_memcpy(to, from, bytes);
}

__forceinline__ void *gpusim_memset(void *to, int value, size_t bytes)
{
    gpusim_write_range(to, bytes);
    return __builtin_memset(to, value, bytes);
}

namespace std
{
using ::gpusim_memcpy;
using ::gpusim_memset;
} // namespace std
#define memcpy gpusim_memcpy
#define memset gpusim_memset

template <class Value> Value __ldg(const Value *address)
{
    return *address;
}

/* Barriers and warp operations */

inline void __syncthreads(const char *file = __builtin_FILE(), int line = __builtin_LINE())
{
    gpusim_sync_block(file, line);
}

inline void __syncwarp(unsigned mask = 0xffffffffU)
{
    gpusim_sync_warp(mask);
}

template <class Value>
Value gpusim_shuffle_value(gpusim_shuffle_kind kind, unsigned mask, Value value, int operand, int width)
{
    static_assert(std::is_arithmetic_v<Value> && sizeof(Value) >= 4,
                  "shuffles move 32-bit and 64-bit numbers");
    using Bits = std::conditional_t<sizeof(Value) == 4, uint32_t, uint64_t>;
    uint64_t received = gpusim_shuffle(kind, mask, __builtin_bit_cast(Bits, value), operand, width);
    return __builtin_bit_cast(Value, static_cast<Bits>(received));
}

template <class Value> Value __shfl_sync(unsigned mask, Value value, int lane, int width = warpSize)
{
    return gpusim_shuffle_value(GPUSIM_SHUFFLE_INDEX, mask, value, lane, width);
}

template <class Value> Value __shfl_up_sync(unsigned mask, Value value, unsigned delta, int width = warpSize)
{
    return gpusim_shuffle_value(GPUSIM_SHUFFLE_UP, mask, value, static_cast<int>(delta), width);
}

template <class Value>
Value __shfl_down_sync(unsigned mask, Value value, unsigned delta, int width = warpSize)
{
    return gpusim_shuffle_value(GPUSIM_SHUFFLE_DOWN, mask, value, static_cast<int>(delta), width);
}

template <class Value> Value __shfl_xor_sync(unsigned mask, Value value, int lane_mask, int width = warpSize)
{
    return gpusim_shuffle_value(GPUSIM_SHUFFLE_XOR, mask, value, lane_mask, width);
}

inline unsigned __ballot_sync(unsigned mask, int predicate)
{
    return gpusim_ballot(mask, predicate != 0);
}

inline int __any_sync(unsigned mask, int predicate)
{
    return gpusim_ballot(mask, predicate != 0) != 0;
}

inline int __all_sync(unsigned mask, int predicate)
{
    return gpusim_ballot(mask, predicate == 0) == 0;
}

#define __trap() gpusim_trap()

/* Tensor cores */

__forceinline__ void gpusim_mma_m16n8k16_bf16(float *d, const uint32_t *a, const uint32_t *b, const float *c)
{
    gpusim_floats sums = gpusim_warp_mma(gpusim_words{a[0], a[1], a[2], a[3]}, b[0], b[1],
                                         gpusim_floats{c[0], c[1], c[2], c[3]});
    for (int i = 0; i < 4; i++)
        d[i] = sums[i];
}

__forceinline__ void gpusim_ldmatrix(uint32_t *registers, int tiles, bool trans, const void *shared_row)
{
    gpusim_words loaded = gpusim_warp_ldmatrix(tiles, trans, shared_row);
    for (int i = 0; i < tiles; i++)
        registers[i] = loaded[i];
}

/* Arithmetic. The fast forms are exact here; they are macros because glibc declares these names. */

#define __expf(x) expf(x)
#define __logf(x) logf(x)
#define __log2f(x) log2f(x)
#define __powf(x, y) powf(x, y)
#define __sinf(x) sinf(x)
#define __cosf(x) cosf(x)
#define rsqrtf(x) (1.0F / sqrtf(x))

/* Early releases of CUDA 12 define it for the device only. Rounding to fp32 first changes no bf16 sum. */
#if CUDART_VERSION < 13000
#include <cuda_bf16.h>
#define __hadd2(a, b) gpusim_add_pairs(a, b)
inline __nv_bfloat162 gpusim_add_pairs(__nv_bfloat162 a, __nv_bfloat162 b)
{
    return __floats2bfloat162_rn(__low2float(a) + __low2float(b), __high2float(a) + __high2float(b));
}
#endif

inline float __fdividef(float x, float y)
{
    return x / y;
}

inline unsigned __float_as_uint(float value)
{
    return __builtin_bit_cast(unsigned, value);
}

inline int __float_as_int(float value)
{
    return __builtin_bit_cast(int, value);
}

inline float __uint_as_float(unsigned bits)
{
    return __builtin_bit_cast(float, bits);
}

inline float __int_as_float(int bits)
{
    return __builtin_bit_cast(float, bits);
}

inline int __popc(unsigned bits)
{
    return __builtin_popcount(bits);
}

inline int __ffs(int bits)
{
    return __builtin_ffs(bits);
}

inline unsigned __umulhi(unsigned a, unsigned b)
{
    return static_cast<unsigned>((uint64_t{a} * b) >> 32);
}

/* For floats these drop a NaN, as fminf and fmaxf do. */
template <class A, class B, class Common = std::common_type_t<A, B>> Common min(A a, B b)
{
    if constexpr (std::is_floating_point_v<Common>)
        return fmin(Common(a), Common(b));
    else
        return Common(a) < Common(b) ? Common(a) : Common(b);
}

template <class A, class B, class Common = std::common_type_t<A, B>> Common max(A a, B b)
{
    if constexpr (std::is_floating_point_v<Common>)
        return fmax(Common(a), Common(b));
    else
        return Common(a) > Common(b) ? Common(a) : Common(b);
}

#endif
