/* pool.h - run numbered tasks on a fixed set of threads, the caller among them.
 *
 * Which thread takes which task varies. For results that repeat, cut work into tasks by shape
 * alone, and use `thread` only to pick scratch memory. */
#ifndef MT_BASE_POOL_H
#define MT_BASE_POOL_H

#include "base/error.h"

typedef struct mt_pool mt_pool;
typedef void mt_task(const void *job, int64_t task, int thread);

mt_status mt_pool_create(mt_pool **out, int threads, mt_error *err);
void mt_pool_destroy(mt_pool *pool);
/* Returns when tasks 0 to count - 1 are done. Does not allocate. */
void mt_pool_run(mt_pool *pool, mt_task *task, const void *job, int64_t count);

#endif
