/* reader_pool.h - a thread pool with an open reader for each thread, for work on a whole data set. */
#ifndef MT_DATA_READER_POOL_H
#define MT_DATA_READER_POOL_H

#include "base/pool.h"
#include "data/sample.h"

/* A zeroed one is closed. */
typedef struct mt_reader_pool {
    mt_pool *pool;
    void **readers; /* a task uses the one of its `thread` */
    int threads;    /* whose readers are open */
    const mt_sample_reader *kind;
    mt_heap heap;
} mt_reader_pool;

/* After a failure too, close it. */
mt_status mt_reader_pool_open(mt_reader_pool *pool, const mt_sample_reader *kind, const void *model,
                              int threads, mt_error *err);
void mt_reader_pool_close(mt_reader_pool *pool);

#endif
