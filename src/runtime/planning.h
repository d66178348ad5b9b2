/* planning.h - fit a job into memory_budget: its micro-batch size, its buckets and its memory plan.
 *
 * The micro-batch size is micro_batch_size, or else the batch cut into as few equal parts as fit. It follows
 * from the settings and the data, never from the memory that happens to be free. */
#ifndef MT_RUNTIME_PLANNING_H
#define MT_RUNTIME_PLANNING_H

#include "runtime/setup.h"

/* Builds the graphs for setup->backend, surveys the data, and plans. A job that will run on a GPU then has
 * its fused kernels compared with the plain ones there, and is planned again without them if they differ. */
mt_status mt_plan_job(mt_setup *setup, mt_error *err);
/* Allocates the plan's arena, if the device also has room for every program's executable in every bucket. */
mt_status mt_reserve_arena(const mt_setup *setup, mt_device *device, void **arena, mt_error *err);

#endif
