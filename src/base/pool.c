/* pool.c - threads claim tasks by taking tickets from one atomic counter, which never goes back.
 *
 * A training step runs about a thousand short jobs, so an idle thread spins a little before it sleeps. The
 * caller waits for tasks, never for threads, so an idle thread that the kernel has descheduled delays
 * nothing. */
#include "base/pool.h"

#include "base/memory.h"
#include "base/system.h"

#include <sched.h>
#include <stdatomic.h>

enum { SPINS_BEFORE_YIELD = 256, SPINS_BEFORE_SLEEP = 1024, CACHE_LINE = 64 };

typedef struct worker {
    mt_pool *pool;
    pthread_t thread;
    int index;
} worker;

struct mt_pool {
    _Alignas(CACHE_LINE) atomic_int_fast64_t next; /* the next ticket to take */
    atomic_int_fast64_t end;                       /* one past the current job's last ticket */
    /* The current job, and the ticket of its task 0. A thread may read these three while it holds an
     * unfinished ticket, since the job cannot end before that ticket does. */
    mt_task *task;
    const void *job;
    int64_t first;
    worker *workers;
    mt_heap heap;
    int started;                                   /* worker threads that are running */
    atomic_int sleepers;                           /* workers that wait on `wake` */
    _Alignas(CACHE_LINE) atomic_int_fast64_t done; /* tasks finished since the pool started */
    pthread_mutex_t lock;
    pthread_cond_t wake;
    atomic_bool stopping;
};

static void relax(int spins)
{
    if (spins >= SPINS_BEFORE_YIELD) {
        sched_yield();
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}

static bool has_work(mt_pool *pool)
{
    return atomic_load(&pool->next) < atomic_load(&pool->end);
}

static void take_tasks(mt_pool *pool, int thread)
{
    int_fast64_t ticket = atomic_load(&pool->next);
    int64_t finished = 0;
    while (ticket < atomic_load(&pool->end)) {
        if (atomic_compare_exchange_weak(&pool->next, &ticket, ticket + 1)) {
            pool->task(pool->job, ticket - pool->first, thread);
            finished++;
            ticket = atomic_load(&pool->next);
        }
    }
    if (finished)
        atomic_fetch_add(&pool->done, finished);
}

static void sleep_until_work(mt_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    atomic_fetch_add(&pool->sleepers, 1);
    while (!has_work(pool) && !atomic_load(&pool->stopping))
        pthread_cond_wait(&pool->wake, &pool->lock);
    atomic_fetch_sub(&pool->sleepers, 1);
    pthread_mutex_unlock(&pool->lock);
}

static void wake_all(mt_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

static void *work(void *argument)
{
    worker *self = argument;
    mt_pool *pool = self->pool;
    while (!atomic_load(&pool->stopping)) {
        for (int spins = 0; spins < SPINS_BEFORE_SLEEP && !has_work(pool); spins++)
            relax(spins);
        if (!has_work(pool))
            sleep_until_work(pool);
        take_tasks(pool, self->index);
    }
    return NULL;
}

static mt_status start_workers(mt_pool *pool, int count, mt_error *err)
{
    MT_NEW(&pool->heap, pool->workers, count, err);
    for (; pool->started < count; pool->started++) {
        worker *w = &pool->workers[pool->started];
        *w = (worker){.pool = pool, .index = pool->started + 1};
        MT_TRY(mt_thread_start(&w->thread, work, w, err));
    }
    return MT_OK;
}

mt_status mt_pool_create(mt_pool **out, int threads, mt_error *err)
{
    mt_heap heap = {0};
    mt_pool *pool;
    MT_NEW(&heap, pool, 1, err);
    pool->heap = heap;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    mt_status status = start_workers(pool, threads - 1, err);
    if (status != MT_OK) {
        mt_pool_destroy(pool);
        return status;
    }
    *out = pool;
    return MT_OK;
}

void mt_pool_destroy(mt_pool *pool)
{
    if (!pool)
        return;
    atomic_store(&pool->stopping, true);
    wake_all(pool);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
    mt_heap_free(&pool->heap);
}

void mt_pool_run(mt_pool *pool, mt_task *task, const void *job, int64_t count)
{
    if (count <= 1 || pool->started == 0) {
        for (int64_t i = 0; i < count; i++)
            task(job, i, 0);
        return;
    }
    pool->task = task;
    pool->job = job;
    pool->first = atomic_load(&pool->end);
    int64_t end = pool->first + count;
    atomic_store(&pool->end, end);
    if (atomic_load(&pool->sleepers) > 0)
        wake_all(pool);
    take_tasks(pool, 0);
    for (int spins = 0; atomic_load(&pool->done) < end; spins += spins < SPINS_BEFORE_YIELD)
        relax(spins);
}
