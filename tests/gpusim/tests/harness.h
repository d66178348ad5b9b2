/* harness.h - what the stand-in's own tests share. */
#ifndef GPUSIM_TESTS_HARNESS_H
#define GPUSIM_TESTS_HARNESS_H

#include "gpusim/gpusim.h"
#include "support/suite.h"

#ifdef __cplusplus
extern "C" {
#endif

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Fail unless a CUDA or cuBLASLt call succeeds. */
#define OK(call) require_success((int)(call), #call, __LINE__)
void require_success(int status, const char *call, int line);

/* One rule, as a scenario that either obeys or breaks it and returns the status that tells. */
typedef struct rule {
    const char *name;
    int (*scenario)(bool broken);
    int status;        /* when broken */
    const char *words; /* in the fault's line */
} rule;

/* Obeyed, it must pass with no fault; broken, it must be caught. Both under several seeds. */
void check_rule(const rule *tested);

/* A case whose tests each start from a reset stand-in with default settings. */
TCase *new_case(Suite *suite, const char *name);

cudaStream_t new_stream(void);
cudaEvent_t new_event(void);
void *new_device(size_t bytes);
void *new_pinned(size_t bytes);
/* These two wait for the whole device. */
void *upload(const void *host, size_t bytes);
void download(void *host, const void *device, size_t bytes);
uint32_t word_at(const void *device);

/* Queue a kernel that adds `amount` to *counter. */
cudaError_t launch_add(cudaStream_t stream, uint32_t *counter, uint32_t amount);

void add_capture_tests(Suite *suite);
void add_cards_tests(Suite *suite);
void add_control_tests(Suite *suite);
void add_launch_tests(Suite *suite);
void add_matmul_tests(Suite *suite);
void add_memory_tests(Suite *suite);
void add_nccl_tests(Suite *suite);
void add_race_tests(Suite *suite);
void add_real_library_tests(Suite *suite);
void add_stream_tests(Suite *suite);
void add_sync_tests(Suite *suite);
void add_tensor_core_tests(Suite *suite);

#ifdef __cplusplus
}
#endif

#endif
