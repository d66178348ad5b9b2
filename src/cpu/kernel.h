/* kernel.h - what the back end gives a CPU kernel. */
#ifndef MT_CPU_KERNEL_H
#define MT_CPU_KERNEL_H

#include "base/pool.h"
#include "cpu/kept_panels.h"
#include "cpu/tiles.h"

/* One call, with the threads and the scratch to run it on. */
typedef struct mt_cpu_job {
    const mt_call *call;
    mt_pool *pool;
    int64_t threads;   /* of the pool. No sum may be cut by this */
    float *shared;     /* the scratch that all threads share; mt_cpu_scratch gives its size */
    float *of_threads; /* the threads' own scratch; thread t's starts at t * per_thread */
    int64_t per_thread;
    mt_kept_weight *kept; /* where a Linear layer's panels last between calls; or NULL */
} mt_cpu_job;

typedef void mt_cpu_kernel(const mt_cpu_job *job);

/* One task of mt_cpu_for: the items [begin, end), the task's number `part`, and its thread's own scratch. */
typedef struct mt_range {
    int64_t begin, end, part;
    float *scratch;
} mt_range;

typedef void mt_range_body(const mt_cpu_job *job, mt_range range);

/* Run `body` over the items [0, total) on the pool, in tasks of `per_task` items, and wait for them all. */
void mt_cpu_for(const mt_cpu_job *job, int64_t total, int64_t per_task, mt_range_body *body);

/* How many items of `item_values` values make a task that is worth handing to a thread. */
static inline int64_t mt_cpu_grain(int64_t item_values)
{
    return mt_ceil_div(16384, mt_max(item_values, 1));
}

#endif
