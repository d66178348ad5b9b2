/* control.h - what every entry point shares: the lock, settings, counters and fault reports. */
#ifndef GPUSIM_CONTROL_H
#define GPUSIM_CONTROL_H

#include "gpusim.h"

#define GPUSIM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define GPUSIM_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

#define GPUSIM_TRY(call)                        \
    do {                                        \
        const __typeof__(call) tried_ = (call); \
        if (tried_)                             \
            return tried_;                      \
    } while (0)

/* Hold the one, recursive, lock until the enclosing block ends. */
#define GPUSIM_LOCK() __attribute__((cleanup(gpusim_unlock), unused)) const int lock_ = gpusim_lock()

/* Open a runtime function: lock, count the call, and return if it may not go ahead. */
#define GPUSIM_ENTER() \
    GPUSIM_LOCK();     \
    GPUSIM_TRY(gpusim_admit(__func__))

extern gpusim_config gpusim_options;
extern gpusim_counters gpusim_tally;

int gpusim_lock(void);
void gpusim_unlock(const int *unused);

/* Count a call, and say whether it is the one chosen to fail. */
bool gpusim_call_fails(const char *function);
cudaError_t gpusim_admit(const char *function);

void gpusim_count_event_wait(int64_t lag);

/* Print a fault under the name of the current call. */
void gpusim_report(const char *format, ...) GPUSIM_PRINTF(1);
/* Print a fault that ends CUDA for the process. Only the first one is kept. */
void gpusim_fatal(cudaError_t code, const char *format, ...) GPUSIM_PRINTF(2);
cudaError_t gpusim_sticky_error(void);
void gpusim_set_last_error(cudaError_t code);

/* Report a fault and yield its code. A macro, so that analysers see which code comes back. */
#define gpusim_refuse(code, ...) (gpusim_report(__VA_ARGS__), gpusim_set_last_error(code), (code))

/* The next number of the sequence that the seed fixes. */
uint64_t gpusim_random(void);

/* These end the process if the host is out of memory. */
__attribute__((returns_nonnull)) void *gpusim_zeroed(size_t bytes);
__attribute__((returns_nonnull)) void *gpusim_resize(void *block, size_t bytes);
/* Make room for one more item in an array that holds `count` and has only ever grown this way. */
__attribute__((returns_nonnull)) void *gpusim_grow(void *array, size_t count, size_t item_bytes);

gpusim_config gpusim_read_environment(void);

#endif
