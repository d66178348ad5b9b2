/* harness.h - what the interpreter's own tests share. */
#ifndef SASS_TESTS_HARNESS_H
#define SASS_TESTS_HARNESS_H

#include "gpusim/gpusim.h"
#include "sass/listing.h"
#include "sass/tests/kernels.h"
#include "support/suite.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Start the stand-in afresh as the next of the cards that the kernels were built for. `turn` starts at 0.
 * Returns false after the last. */
bool start_next_card(int *turn);

/* One launch of a test kernel. It may read `in` and write `out`, which are the host's. */
typedef struct test_launch {
    const void *kernel;
    dim3 grid, block;
    size_t shared_bytes;
    const void *in;
    size_t in_bytes;
    void *out;
    size_t out_bytes;
    int choice;
} test_launch;

cudaError_t try_launch(const test_launch *launch);
/* Fails the test unless the launch succeeds. */
void run_launch(const test_launch *launch);

/* A kernel for sm_90 from lines of the listing. Free its `instructions`. */
sass_kernel handwritten_kernel(const char *code);

/* The next number of a sequence that *state fixes. */
uint64_t next_random(uint64_t *state);

void add_decode_tests(Suite *suite);
void add_operation_tests(Suite *suite);
void add_warp_tests(Suite *suite);
void add_cost_tests(Suite *suite);

#endif
