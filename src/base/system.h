/* system.h - what the process may use, and the clock. */
#ifndef MT_BASE_SYSTEM_H
#define MT_BASE_SYSTEM_H

#include "base/error.h"

#include <pthread.h>

/* The processors in the affinity mask, lowered to a container's CPU quota. At least 1. */
int mt_usable_cores(void);
/* That quota, from the cgroup files under the folder `root`. Infinite if there is none. */
double mt_quota_in_cores(const char *root);
/* Seconds on a clock that never steps. */
double mt_seconds(void);
/* The processor time that a running thread has used. */
double mt_thread_seconds(pthread_t thread);
/* Start a thread that leaves every signal to the program's own threads. Returns once it runs, so that
 * whatever its start allocates is part of start-up. */
mt_status mt_thread_start(pthread_t *thread, void *(*body)(void *), void *argument, mt_error *err);

#endif
