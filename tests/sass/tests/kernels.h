/* kernels.h - the test kernels, which nvcc compiles, as the tests in C see them. */
#ifndef SASS_TESTS_KERNELS_H
#define SASS_TESTS_KERNELS_H

#include <cuda_runtime_api.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __CUDACC__
#define ON_BOTH static __host__ __device__ inline
#else
#define ON_BOTH static inline
#endif

#define U(x) ((uint32_t)(x))
#define I(x) ((int32_t)U(x))

/* The argument of every test kernel. */
typedef struct test_data {
    const uint64_t *in;
    uint64_t *out;
    int choice; /* of the kernel's variants; for a rule, 1 breaks it */
} test_data;

/* In the order of operations.def. Thread t reads in[3t] to in[3t + 2], and writes out[t]. */
const void *operation_kernel(int index);

/* Each is described where it is defined, in kernels.cu. */
/* clang-format off */
#define TEST_KERNELS(X)                                                                                  \
    X(indices) X(shuffles) X(votes) X(narrow_accesses) X(tiles) X(partial_tiles)                         \
    X(reads_past_the_end) X(reads_misaligned) X(writes_its_input) X(overruns_shared) X(misaligns_shared) \
    X(reads_unwritten_shared) X(skips_a_barrier) X(skips_a_copy_wait) X(exits_before_mma)                \
    X(shuffles_from_an_exited_lane) X(traps) X(uses_an_atomic)
/* clang-format on */
#define DECLARE_KERNEL(name) const void *name##_kernel(void);
TEST_KERNELS(DECLARE_KERNEL)

/* The array is indexed at run time, so it lives on the stack. */
ON_BOTH uint64_t through_local_array(uint64_t seed, uint32_t changed, uint32_t read)
{
    uint64_t values[24];
    for (uint32_t i = 0; i < 24; i++)
        values[i] = seed * (i + 1);
    values[changed % 24] ^= 0x55;
    return values[read % 24];
}

/* nvcc turns bits that each guard an instruction into predicates all at once. */
ON_BOTH uint32_t pick_by_bits(uint32_t bits, uint32_t value, uint32_t term)
{
    for (uint32_t bit = 1; bit < 15; bit++)
        if (bits & 1U << bit)
            value = value * term + bit;
    return value;
}

/* Nested loops that each lane leaves at its own time, by their ends, a break or a return. */
ON_BOTH uint32_t ragged_loops(uint32_t state, uint32_t limits)
{
    for (uint32_t i = 0; i < limits % 7; i++) {
        for (uint32_t j = 0; j < limits / 7 % 9; j++) {
            state = state * 1664525 + j;
            if (state >> 28 == 0)
                return state;
            if (state >> 29 == 1)
                break;
        }
        state = state & 64 ? state / (i + 2) : state ^ i << 9;
    }
    return ~state;
}

#ifdef __cplusplus
}
#endif

#endif
