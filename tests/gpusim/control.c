/* control.c - admit, count and fail calls; keep the error state; reset and report.
 *
 * One lock serialises every call, and queued work runs under it on the thread that waits. */
#include "control.h"

#include "access.h"
#include "allocation.h"
#include "capture.h"
#include "card.h"
#include "handle.h"
#include "kernel.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

gpusim_config gpusim_options;
gpusim_counters gpusim_tally;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int lock_depth;
static _Thread_local cudaError_t last_error;
static cudaError_t sticky_error;
static const char *current_call;
static const char **call_names;
static int64_t *event_wait_lags;
static uint64_t numbers_drawn;
static char last_fault[1024];

static void write_report(void)
{
    GPUSIM_LOCK();
    const char *path = getenv("GPUSIM_REPORT");
    if (!path || !*path)
        return;
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        return;
    }
#define PRINT_COUNTER(name) fprintf(file, #name " %" PRId64 "\n", gpusim_tally.name);
    GPUSIM_COUNTERS(PRINT_COUNTER)
    fprintf(file, "live_objects %" PRId64 "\n", gpusim_live_objects());
    gpusim_print_kernel_runs(file);
    for (int64_t i = 0; i < gpusim_tally.calls; i++)
        fprintf(file, "call %" PRId64 " %s\n", i + 1, call_names[i]);
    if (fclose(file) != 0)
        perror(path);
}

int gpusim_lock(void)
{
    static bool started;
    if (lock_depth++ > 0)
        return 0;
    pthread_mutex_lock(&mutex);
    current_call = "control";
    if (!started) {
        started = true;
        gpusim_options = gpusim_read_environment();
        atexit(write_report);
    }
    return 0;
}

void gpusim_unlock(const int *unused)
{
    (void)unused;
    if (--lock_depth == 0)
        pthread_mutex_unlock(&mutex);
}

bool gpusim_is_inside(void)
{
    return lock_depth > 0;
}

void *gpusim_resize(void *block, size_t bytes)
{
    void *resized = realloc(block, bytes ? bytes : 1);
    if (!resized) {
        fprintf(stderr, "gpusim: the host has no room for %zu bytes\n", bytes);
        abort();
    }
    return resized;
}

void *gpusim_zeroed(size_t bytes)
{
    return memset(gpusim_resize(NULL, bytes), 0, bytes);
}

void *gpusim_grow(void *array, size_t count, size_t item_bytes)
{
    bool full = (count & (count - 1)) == 0;
    return full ? gpusim_resize(array, (count ? 2 * count : 1) * item_bytes) : array;
}

uint64_t gpusim_random(void)
{
    uint64_t bits = gpusim_options.seed * 0xd1342543de82ef95U + ++numbers_drawn;
    for (int round = 0; round < 3; round++) {
        bits *= 0x9e3779b97f4a7c15U;
        bits ^= bits >> 31;
    }
    return bits;
}

static void publish_fault(void)
{
    gpusim_tally.faults++;
    fprintf(stderr, "gpusim: %s\n", last_fault);
}

void gpusim_report(const char *format, ...)
{
    size_t used = (size_t)snprintf(last_fault, sizeof last_fault, "%s: ", current_call);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_fault + used, sizeof last_fault - used, format, arguments);
    va_end(arguments);
    publish_fault();
}

void gpusim_fatal(cudaError_t code, const char *format, ...)
{
    if (sticky_error)
        return;
    sticky_error = code;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_fault, sizeof last_fault, format, arguments);
    va_end(arguments);
    publish_fault();
}

const char *gpusim_last_fault(void)
{
    return last_fault;
}

cudaError_t gpusim_sticky_error(void)
{
    return sticky_error;
}

void gpusim_set_last_error(cudaError_t code)
{
    last_error = code;
}

cudaError_t cudaGetLastError(void)
{
    GPUSIM_LOCK();
    GPUSIM_TRY(gpusim_driver_error());
    GPUSIM_TRY(sticky_error);
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

bool gpusim_call_fails(const char *function)
{
    current_call = function;
    call_names = gpusim_grow(call_names, (size_t)gpusim_tally.calls, sizeof *call_names);
    call_names[gpusim_tally.calls++] = function;
    if ((uint64_t)gpusim_tally.calls != gpusim_options.fail_call)
        return false;
    gpusim_report("call %" PRId64 " fails on request", gpusim_tally.calls);
    return true;
}

cudaError_t gpusim_admit(const char *function)
{
    if (gpusim_call_fails(function)) {
        bool allocates = strstr(function, "alloc") || strstr(function, "Alloc");
        last_error = allocates ? cudaErrorMemoryAllocation : cudaErrorUnknown;
        return last_error;
    }
    GPUSIM_TRY(gpusim_driver_error());
    /* Any other call creates a context on the current card. */
    if (!strstr(function, "etDevice") && !strstr(function, "DeviceGet"))
        gpusim_open_context();
    return sticky_error;
}

const char *gpusim_call_name(int64_t number)
{
    GPUSIM_LOCK();
    return number >= 1 && number <= gpusim_tally.calls ? call_names[number - 1] : NULL;
}

void gpusim_count_event_wait(int64_t lag)
{
    event_wait_lags = gpusim_grow(event_wait_lags, (size_t)gpusim_tally.event_waits, sizeof lag);
    event_wait_lags[gpusim_tally.event_waits++] = lag;
}

int64_t gpusim_event_wait_lag(int64_t index)
{
    GPUSIM_LOCK();
    return index >= 0 && index < gpusim_tally.event_waits ? event_wait_lags[index] : -1;
}

gpusim_counters gpusim_read_counters(void)
{
    GPUSIM_LOCK();
    return gpusim_tally;
}

gpusim_config *gpusim_settings(void)
{
    GPUSIM_LOCK();
    return &gpusim_options;
}

int64_t gpusim_live_objects(void)
{
    GPUSIM_LOCK();
    return gpusim_live_handles() + gpusim_live_allocations() + gpusim_live_streams();
}

void gpusim_reset(void)
{
    GPUSIM_LOCK();
    gpusim_reset_captures();
    gpusim_reset_streams();
    gpusim_reset_handles();
    gpusim_reset_allocations();
    gpusim_reset_kernels();
    gpusim_declare_access(NULL, 0);
    gpusim_options = gpusim_read_environment();
    gpusim_tally = (gpusim_counters){0};
    sticky_error = last_error = cudaSuccess;
    numbers_drawn = 0;
    gpusim_current_card = 0;
    last_fault[0] = '\0';
}
