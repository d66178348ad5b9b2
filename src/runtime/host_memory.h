/* host_memory.h - how much of the host's memory a job takes, and what to advise when that is too much. */
#ifndef MT_RUNTIME_HOST_MEMORY_H
#define MT_RUNTIME_HOST_MEMORY_H

#include "runtime/setup.h"

/* An upper bound on a planned run's peak resident memory. On the CPU that includes the arena. It leaves out
 * a GPU driver's own memory, and the pages of a packed set, which the kernel caches and may drop. */
int64_t mt_host_bytes(const mt_setup *setup);

/* Given the status of a planned job's start-up: if the host's memory ran out, adds to the error what takes
 * the most of it, and how to shrink that. Returns the status. */
mt_status mt_explain_no_memory(const mt_setup *setup, mt_status status, mt_error *err);
/* Adds the advice for a collection that does not fit. */
void mt_advise_smaller_data(mt_error *err);

#endif
