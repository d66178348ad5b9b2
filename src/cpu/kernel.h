/* kernel.h - what the back end gives a CPU kernel, and the kernels of each instruction set. */
#ifndef MT_CPU_KERNEL_H
#define MT_CPU_KERNEL_H

#include "base/pool.h"
#include "cpu/tiles.h"

typedef struct mt_cpu_job {
    const mt_call *call;
    mt_pool *pool;
    float *shared;     /* scratch, as sized by mt_cpu_scratch */
    float *of_threads; /* thread t's starts at t * per_thread */
    int64_t per_thread;
} mt_cpu_job;

typedef void mt_cpu_kernel(const mt_cpu_job *job);

extern mt_cpu_kernel *const mt_cpu_kernels_portable[MT_OP_COUNT];
extern mt_cpu_kernel *const mt_cpu_kernels_avx2[MT_OP_COUNT];
extern mt_cpu_kernel *const mt_cpu_kernels_avx512[MT_OP_COUNT];

/* Items [begin, end), which are task number `part`. */
typedef struct mt_range {
    int64_t begin, end, part;
    float *scratch;
} mt_range;

typedef void mt_range_body(const mt_cpu_job *job, mt_range range);

/* Run `body` over [0, total) in tasks of `per_task` items. */
void mt_cpu_for(const mt_cpu_job *job, int64_t total, int64_t per_task, mt_range_body *body);

/* Items per task, so that a task of items with `item_values` values each outweighs handing it out. */
static inline int64_t mt_cpu_grain(int64_t item_values)
{
    return mt_ceil_div(16384, mt_max(item_values, 1));
}

#endif
