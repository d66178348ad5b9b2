/* system.h - the processors that this process may use, its standard descriptors, clocks, and starting
 * threads. */
#ifndef MT_BASE_SYSTEM_H
#define MT_BASE_SYSTEM_H

#include "base/error.h"

#include <pthread.h>

/* Returns the number of processors in the affinity mask, or a container's CPU quota if that is lower. Ranks
 * that have them in common divide them. At least 1. */
int mt_usable_cores(void);
/* Returns the cgroup CPU quota, rounded up to whole cores, or infinity if there is none. `root` is put before
 * /proc and /sys; it is "" except in tests. */
double mt_quota_in_cores(const char *root);
/* Opens /dev/null as each of the descriptors 0, 1 and 2 that is closed. Otherwise the next file to be opened
 * would take that number, and whatever the process prints would land in it. */
void mt_fill_standard_descriptors(void);
/* Returns seconds on a monotonic clock. Only differences mean anything. */
double mt_seconds(void);
/* Returns the CPU time that a running thread has used, or 0 if that cannot be read. */
double mt_thread_seconds(pthread_t thread);
/* Starts a thread with asynchronous signals blocked, so that they reach the host program's own threads,
 * and in the C locale. Returns only once the thread runs, so that whatever its start allocates counts as
 * start-up. */
mt_status mt_thread_start(pthread_t *thread, void *(*body)(void *), void *argument, mt_error *err);

#endif
