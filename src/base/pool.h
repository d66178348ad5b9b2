/* pool.h - a thread pool that runs numbered tasks. The calling thread works on them too.
 *
 * Which thread takes which task varies. For results that repeat bit for bit, split the work into tasks by
 * shape alone, and use `thread` only to pick scratch memory. */
#ifndef MT_BASE_POOL_H
#define MT_BASE_POOL_H

#include "base/error.h"

typedef struct mt_pool mt_pool;
/* Does task number `task` of `job`. `thread` counts from 0, the caller's, to one less than the pool's
 * threads. */
typedef void mt_task(const void *job, int64_t task, int thread);

/* `threads` includes the caller's, so a pool of 1 starts no thread. */
mt_status mt_pool_create(mt_pool **out, int threads, mt_error *err);
/* Stops and joins the threads. `pool` may be NULL. */
void mt_pool_destroy(mt_pool *pool);
/* Runs tasks 0 to count - 1, and returns when all are done. Does not allocate. Only one thread may call this
 * at a time, and a task must not call it. */
void mt_pool_run(mt_pool *pool, mt_task *task, const void *job, int64_t count);

#endif
