#include "train/saver.h"

#include "base/pool.h"
#include "base/system.h"
#include "format/crc.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>

enum { RANGE_BYTES = 512 << 10, MOST_THREADS = 4 };

typedef struct worker {
    char *buffer; /* room for one range */
    mt_error failure;
} worker;

struct mt_saver {
    mt_heap heap;
    const mt_setup *setup;
    mt_folder *folder;
    const mt_train_log *log;
    char *recipe;
    mt_named_tensor *tensors;
    int64_t tensor_count, data_bytes;
    mt_pool *pool;
    worker workers[MOST_THREADS];
    pthread_t thread;
    bool running;
    /* The save that is under way. */
    mt_save save;
    char *header;
    size_t header_bytes;
    uint32_t *checksums; /* per range */
    mt_new_file file;
    /* The lock guards all that follows. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool busy, closing;
    mt_error failure;
};

static int64_t bytes_of_range(const mt_saver *s, int64_t range)
{
    return mt_min(RANGE_BYTES, s->data_bytes - range * RANGE_BYTES);
}

static void write_range(const void *job, int64_t range, int thread)
{
    mt_saver *s = *(mt_saver *const *)job;
    worker *w = &s->workers[thread];
    int64_t size = bytes_of_range(s, range);
    int64_t offset = (int64_t)s->header_bytes + range * RANGE_BYTES;
    if (w->failure.status != MT_OK)
        return;
    mt_tensor_data(w->buffer, s->tensors, range * RANGE_BYTES, size);
    s->checksums[range] = libdeflate_crc32(0, w->buffer, (size_t)size);
    mt_file_write_at(s->file.fd, s->file.path, w->buffer, (size_t)size, offset, &w->failure);
    sync_file_range(s->file.fd, offset, size, SYNC_FILE_RANGE_WRITE); /* only so that the disk starts early */
}

static size_t format_header(const mt_saver *s, char *out)
{
    mt_checkpoint_metadata metadata;
    mt_checkpoint_describe(&metadata, &s->save.progress, s->setup->model->name, s->recipe,
                           s->setup->config.freeze != NULL);
    return mt_tensor_header(out, s->tensors, s->tensor_count, metadata.entries, metadata.count);
}

static mt_status write_contents(mt_saver *s, mt_error *err)
{
    int64_t ranges = mt_ceil_div(s->data_bytes, RANGE_BYTES);
    s->header_bytes = format_header(s, s->header);
    mt_pool_run(s->pool, write_range, &s, ranges);
    for (const worker *w = s->workers; w < s->workers + MOST_THREADS; w++) {
        if (w->failure.status != MT_OK) {
            *err = w->failure;
            return err->status;
        }
    }
    uint32_t crc = libdeflate_crc32(0, s->header, s->header_bytes);
    for (int64_t range = 0; range < ranges; range++)
        crc = mt_crc32_join(crc, s->checksums[range], (uint64_t)bytes_of_range(s, range));
    char digits[sizeof MT_BLANK_CHECKSUM];
    snprintf(digits, sizeof digits, "%08x", (unsigned)crc);
    memcpy(mt_tensor_checksum_digits(s->header, s->header_bytes), digits, sizeof digits - 1);
    return mt_file_write_at(s->file.fd, s->file.path, s->header, s->header_bytes, 0, err);
}

static mt_status write_file(mt_saver *s, const char *name, mt_error *err)
{
    char path[MT_PATH_MAX];
    MT_TRY(mt_path_join(path, s->folder->path, name, err));
    MT_TRY(mt_folder_check_held(s->folder, err));
    MT_TRY(mt_new_file_open_own(&s->file, s->folder->fd, path, err));
    mt_status status = write_contents(s, err);
    return mt_new_file_finish(&s->file, status == MT_OK ? mt_folder_check_held(s->folder, err) : status, err);
}

static mt_status write_files(mt_saver *s, mt_error *err)
{
    int64_t keep = s->setup->config.keep_checkpoints;
    mt_train_log_sync(s->log);
    if (s->save.is_best)
        MT_TRY(write_file(s, MT_BEST_CHECKPOINT, err));
    if (s->save.is_periodic && keep > 0) {
        char path[MT_PATH_MAX];
        MT_TRY(mt_folder_periodic_path(s->folder, s->save.progress.step, path, err));
        MT_TRY(write_file(s, path, err));
        mt_folder_prune(s->folder, s->save.progress.step, keep);
    }
    if (s->save.is_milestone) {
        char name[64];
        snprintf(name, sizeof name, MT_MILESTONE_FORMAT, (long long)s->save.progress.epoch);
        MT_TRY(write_file(s, name, err));
    }
    return write_file(s, MT_LATEST_CHECKPOINT, err);
}

static void *serve(void *argument)
{
    mt_saver *s = argument;
    pthread_mutex_lock(&s->lock);
    while (s->busy || !s->closing) {
        if (!s->busy) {
            pthread_cond_wait(&s->changed, &s->lock);
            continue;
        }
        mt_error err;
        pthread_mutex_unlock(&s->lock);
        mt_status status = write_files(s, &err);
        pthread_mutex_lock(&s->lock);
        if (status != MT_OK) {
            const bool is_held = mt_folder_check_held(s->folder, &err) == MT_OK;
            mt_error_prefix(&err, "step %lld was not saved%s", (long long)s->save.progress.step,
                            is_held ? ", but the checkpoint before it is kept" : "");
            s->failure = err;
        }
        s->busy = false;
        pthread_cond_broadcast(&s->changed);
    }
    pthread_mutex_unlock(&s->lock);
    return NULL;
}

/* Appends a tensor named prefix + name for each parameter. A trained one's values are in `flat`. A frozen
 * one's are in `of_frozen`, and it is left out if that is NULL. */
static mt_status add_tensors(mt_saver *s, const char *prefix, const float *flat, const float *of_frozen,
                             mt_error *err)
{
    for (const mt_parameter *p = s->setup->model_spec.parameters; p; p = p->next) {
        const float *values = mt_is_frozen(p) ? of_frozen : flat;
        if (!values)
            continue;
        const char *name = mt_heap_format(&s->heap, err, "%s%s", prefix, p->name);
        if (!name)
            return MT_NO_MEMORY;
        s->tensors[s->tensor_count++] = (mt_named_tensor){name, p->dims, values + p->offset, p->stride};
        s->data_bytes += p->rows * p->cols * (int64_t)sizeof(float);
    }
    return MT_OK;
}

/* A frozen parameter has no moments, and is its own EMA. */
static mt_status list_tensors(mt_saver *s, const mt_engine *engine, mt_error *err)
{
    enum { MOST_PER_PARAMETER = 4 };
    const mt_plan *plan = &s->setup->plan;
    const float *weights = (void *)engine->host_copy;
    MT_NEW(&s->heap, s->tensors, MOST_PER_PARAMETER * s->setup->model_spec.parameter_count, err);
    MT_TRY(add_tensors(s, "", weights, weights, err));
    MT_TRY(add_tensors(s, MT_FIRST_MOMENT_PREFIX, mt_engine_optimizer_at(engine, plan->first_moments), NULL,
                       err));
    MT_TRY(add_tensors(s, MT_SECOND_MOMENT_PREFIX, mt_engine_optimizer_at(engine, plan->second_moments), NULL,
                       err));
    if (!mt_plan_has_ema(plan))
        return MT_OK;
    return add_tensors(s, MT_EMA_TENSOR_PREFIX, mt_engine_optimizer_at(engine, plan->ema), weights, err);
}

mt_status mt_saver_open(mt_saver **out, const mt_engine *engine, const json_t *recipe, mt_folder *folder,
                        const mt_train_log *log, mt_error *err)
{
    mt_heap heap = {0};
    mt_saver *s;
    MT_NEW(&heap, s, 1, err);
    *s = (mt_saver){heap, engine->setup, folder, log, json_dumps(recipe, JSON_COMPACT)};
    *out = s;
    pthread_mutex_init(&s->lock, NULL);
    pthread_cond_init(&s->changed, NULL);
    if (!s->recipe)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory while recording the settings");
    MT_TRY(list_tensors(s, engine, err));
    MT_NEW(&s->heap, s->header, format_header(s, NULL) + (size_t)MT_CHECKPOINT_ENTRIES * MT_NUMBER_BYTES,
           err);
    MT_NEW(&s->heap, s->checksums, mt_ceil_div(s->data_bytes, RANGE_BYTES), err);
    int threads = (int)mt_min(mt_usable_cores(), MOST_THREADS);
    for (int i = 0; i < threads; i++)
        MT_NEW(&s->heap, s->workers[i].buffer, RANGE_BYTES, err);
    MT_TRY(mt_pool_create(&s->pool, threads, err));
    MT_TRY(mt_thread_start(&s->thread, serve, s, err));
    s->running = true;
    return MT_OK;
}

static void raise_flag(mt_saver *s, bool *flag)
{
    pthread_mutex_lock(&s->lock);
    *flag = true;
    pthread_cond_broadcast(&s->changed);
    pthread_mutex_unlock(&s->lock);
}

void mt_saver_close(mt_saver *s)
{
    if (!s)
        return;
    raise_flag(s, &s->closing);
    if (s->running)
        pthread_join(s->thread, NULL);
    mt_pool_destroy(s->pool);
    pthread_cond_destroy(&s->changed);
    pthread_mutex_destroy(&s->lock);
    free(s->recipe);
    mt_heap_free(&s->heap);
}

void mt_saver_start(mt_saver *s, mt_save save)
{
    if (!s)
        return;
    s->save = save;
    raise_flag(s, &s->busy);
}

static mt_status outcome_so_far(mt_saver *s, bool waits, mt_error *err)
{
    if (!s)
        return MT_OK;
    pthread_mutex_lock(&s->lock);
    while (waits && s->busy)
        pthread_cond_wait(&s->changed, &s->lock);
    mt_status status = s->failure.status;
    if (status != MT_OK)
        *err = s->failure;
    pthread_mutex_unlock(&s->lock);
    return status;
}

mt_status mt_saver_wait(mt_saver *s, mt_error *err)
{
    return outcome_so_far(s, true, err);
}

mt_status mt_saver_check(mt_saver *s, mt_error *err)
{
    return outcome_so_far(s, false, err);
}
