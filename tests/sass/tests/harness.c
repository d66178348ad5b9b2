#include "sass/tests/harness.h"

bool start_next_card(int *turn)
{
    static const struct {
        gpusim_card card;
        int architecture;
    } cards[] = {{GPUSIM_SM_89, 89}, {GPUSIM_SM_90, 90}};
    bool is_first = *turn == 0;
    while (*turn < COUNT(cards) && !sass_find_kernel(indices_kernel(), cards[*turn].architecture))
        ++*turn;
    if (*turn == COUNT(cards)) {
        ck_assert_msg(!is_first, "the test kernels have no listing");
        return false;
    }
    gpusim_reset();
    *gpusim_settings() = (gpusim_config){.card = cards[(*turn)++].card};
    return true;
}

cudaError_t try_launch(const test_launch *launch)
{
    void *in = NULL;
    void *out = NULL;
    ck_assert(cudaMalloc(&in, launch->in_bytes + 8) == cudaSuccess);
    ck_assert(cudaMalloc(&out, launch->out_bytes) == cudaSuccess);
    ck_assert(!launch->in ||
              cudaMemcpy(in, launch->in, launch->in_bytes, cudaMemcpyHostToDevice) == cudaSuccess);
    test_data argument = {in, out, launch->choice};
    gpusim_declare_access((gpusim_range[]){{in, launch->in_bytes, false}, {out, launch->out_bytes, true}}, 2);
    cudaError_t status = cudaLaunchKernel(launch->kernel, launch->grid, launch->block, (void *[]){&argument},
                                          launch->shared_bytes, NULL);
    if (status == cudaSuccess)
        status = cudaDeviceSynchronize();
    return status ? status : cudaMemcpy(launch->out, out, launch->out_bytes, cudaMemcpyDeviceToHost);
}

void run_launch(const test_launch *launch)
{
    ck_assert_msg(try_launch(launch) == cudaSuccess, "%s", gpusim_last_fault());
}

sass_kernel handwritten_kernel(const char *code)
{
    sass_kernel kernel = {
        .architecture = 90, .registers = 32, .parameter_offset = 0x210, .parameter_bytes = 8};
    sass_set_code(&kernel, code, strlen(code));
    return kernel;
}

uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state ^ *state >> 29) * 0x9e3779b97f4a7c15U ^ *state >> 32;
}

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("sass");
    add_decode_tests(suite);
    add_operation_tests(suite);
    add_warp_tests(suite);
    add_cost_tests(suite);
    return suite;
}
