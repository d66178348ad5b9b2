#include "train/charter.h"

#include "base/system.h"
#include "format/step_table.h"
#include "train/history.h"

static const double period_seconds = 5;

struct mt_charter {
    mt_heap heap;
    const mt_folder *folder;
    pthread_t thread;
    bool running;
    /* Only the caller's thread uses these. */
    mt_logger logger; /* zeroed once a failure has been told */
    mt_history history;
    bool is_behind; /* `history` has rows that have not been handed over */
    double handed;  /* when it was last handed over, by mt_seconds */
    /* The drawing thread has these while it is `busy`, and else the caller's does. */
    mt_history copy;
    mt_error failure;
    /* The lock guards all that follows. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool busy, closing;
};

static mt_status draw(const mt_charter *c, mt_error *err)
{
    char path[MT_PATH_MAX];
    mt_new_file file;
    MT_TRY(mt_path_join(path, c->folder->path, MT_RUN_CHART, err));
    MT_TRY(mt_folder_check_held(c->folder, err));
    MT_TRY(mt_new_file_open_own(&file, c->folder->fd, path, err));
    mt_status status = mt_history_draw(&c->copy, &file, err);
    return mt_new_file_finish(&file, status == MT_OK ? mt_folder_check_held(c->folder, err) : status, err);
}

static void *serve(void *argument)
{
    mt_charter *c = argument;
    pthread_mutex_lock(&c->lock);
    while (c->busy || !c->closing) {
        if (!c->busy) {
            pthread_cond_wait(&c->changed, &c->lock);
            continue;
        }
        pthread_mutex_unlock(&c->lock);
        draw(c, &c->failure);
        pthread_mutex_lock(&c->lock);
        c->busy = false;
        pthread_cond_broadcast(&c->changed);
    }
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

static void raise_flag(mt_charter *c, bool *flag)
{
    pthread_mutex_lock(&c->lock);
    *flag = true;
    pthread_cond_broadcast(&c->changed);
    pthread_mutex_unlock(&c->lock);
}

/* Returns whether the drawing thread is idle. If it is, tells of its first failure. */
static bool check_idle(mt_charter *c, bool waits)
{
    pthread_mutex_lock(&c->lock);
    while (waits && c->busy)
        pthread_cond_wait(&c->changed, &c->lock);
    const bool is_idle = !c->busy;
    pthread_mutex_unlock(&c->lock);
    if (is_idle && c->failure.status != MT_OK) {
        mt_log(&c->logger, "the chart was not drawn, which does not stop the run: %s", c->failure.message);
        c->logger = (mt_logger){0};
    }
    return is_idle;
}

static void hand_over(mt_charter *c)
{
    mt_history_copy(&c->copy, &c->history);
    c->is_behind = false;
    c->handed = mt_seconds();
    raise_flag(c, &c->busy);
}

mt_status mt_charter_open(mt_charter **out, const mt_setup *setup, mt_error *err)
{
    char log[MT_PATH_MAX];
    mt_error damage;
    mt_heap heap = {0};
    mt_charter *c;
    MT_NEW(&heap, c, 1, err);
    *c = (mt_charter){heap, &setup->folder, .logger = setup->options.logger};
    *out = c;
    pthread_mutex_init(&c->lock, NULL);
    pthread_cond_init(&c->changed, NULL);
    MT_TRY(mt_history_open(&c->history, setup->model, setup->config.best_metric, &c->heap, err));
    MT_TRY(mt_history_open(&c->copy, setup->model, setup->config.best_metric, &c->heap, err));
    MT_TRY(mt_path_join(log, c->folder->path, MT_RUN_LOG, err));
    if (mt_read_step_table(log, c->history.columns, c->history.count, mt_history_add_row, &c->history,
                           &damage) != MT_OK)
        mt_log(&c->logger, "the chart lacks some earlier steps: %s", damage.message);
    MT_TRY(mt_thread_start(&c->thread, serve, c, err));
    c->running = true;
    hand_over(c);
    return MT_OK;
}

void mt_charter_close(mt_charter *c)
{
    if (!c)
        return;
    if (c->running) {
        c->logger = (mt_logger){0};
        mt_charter_flush(c);
        raise_flag(c, &c->closing);
        pthread_join(c->thread, NULL);
    }
    pthread_cond_destroy(&c->changed);
    pthread_mutex_destroy(&c->lock);
    mt_heap_free(&c->heap);
}

void mt_charter_add(mt_charter *c, int64_t step, mt_figures training, mt_figures valid)
{
    mt_history_add_figures(&c->history, step, training, valid);
    c->is_behind = true;
    if (mt_seconds() - c->handed >= period_seconds && check_idle(c, false))
        hand_over(c);
}

void mt_charter_flush(mt_charter *c)
{
    if (!c)
        return;
    check_idle(c, true);
    if (c->is_behind)
        hand_over(c);
    check_idle(c, true);
}
