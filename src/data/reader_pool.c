#include "data/reader_pool.h"

mt_status mt_reader_pool_open(mt_reader_pool *pool, const mt_sample_reader *kind, const void *model,
                              int threads, mt_error *err)
{
    *pool = (mt_reader_pool){.kind = kind};
    MT_NEW(&pool->heap, pool->readers, threads, err);
    for (; pool->threads < threads; pool->threads++)
        MT_TRY(mt_reader_open(kind, model, &pool->heap, &pool->readers[pool->threads], err));
    return mt_pool_create(&pool->pool, threads, err);
}

void mt_reader_pool_close(mt_reader_pool *pool)
{
    mt_pool_destroy(pool->pool);
    for (int i = 0; i < pool->threads; i++)
        mt_reader_close(pool->kind, pool->readers[i]);
    mt_heap_free(&pool->heap);
    *pool = (mt_reader_pool){0};
}
