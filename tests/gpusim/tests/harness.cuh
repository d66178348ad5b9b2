/* harness.cuh - launch a test kernel and wait for it. */
#ifndef GPUSIM_TESTS_HARNESS_CUH
#define GPUSIM_TESTS_HARNESS_CUH

#include "harness.h"

#include <cuda_runtime.h>

constexpr unsigned all_lanes = 0xffffffffU;

template <class Argument>
cudaError_t run(void (*kernel)(Argument), dim3 grid, dim3 block, Argument argument, size_t shared_bytes = 0)
{
    void *arguments[] = {&argument};
    cudaError_t error = cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, nullptr);
    return error ? error : cudaDeviceSynchronize();
}

template <class Item> Item *new_array(size_t count)
{
    return static_cast<Item *>(new_device(count * sizeof(Item)));
}

/* The argument of most kernels that test a rule. */
struct rule_input {
    float *data;
    bool broken;
};

constexpr int scenario_floats = 256;

/* A rule's scenario: one block, on an array of zeros. */
template <void (*Kernel)(rule_input), unsigned Threads = 64, size_t SharedBytes = 0>
int run_scenario(bool broken)
{
    const float zeros[scenario_floats] = {};
    return run(Kernel, 1, Threads, rule_input{static_cast<float *>(upload(zeros, sizeof zeros)), broken},
               SharedBytes);
}

#endif
