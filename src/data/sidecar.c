#include "data/sidecar.h"

#include "base/numeric.h"
#include "base/pool.h"
#include "data/list_file.h"

#include <stdio.h>

enum { FILES_PER_TASK = 256 };

typedef struct judging {
    const mt_file_list *files;
    const mt_file_filter *filter;
    mt_verdict *verdicts;
} judging;

mt_status mt_sidecar_load(const char *file, json_t **notes, mt_error *err)
{
    char path[MT_PATH_MAX + sizeof ".json"];
    snprintf(path, sizeof path, "%.*s.json", (int)(mt_path_ending(file) - file), file);
    *notes = NULL;
    return mt_file_exists(path) ? mt_json_load(path, notes, err) : MT_OK;
}

static void judge(const void *job, int64_t task, int thread)
{
    const judging *j = job;
    (void)thread;
    for (int64_t i = task * FILES_PER_TASK; i < mt_min((task + 1) * FILES_PER_TASK, j->files->count); i++) {
        const char *file = mt_file_list_path(j->files, i);
        json_t *notes = NULL;
        mt_error ignored;
        if (!j->filter->accepts(file))
            continue;
        if (mt_sidecar_load(file, &notes, &ignored) != MT_OK || json_is_array(notes))
            j->verdicts[i] = MT_UNCLEAR;
        else if (mt_has_mark(notes, j->filter->mark))
            j->verdicts[i] = MT_MARKED;
        json_decref(notes);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the tasks write to `verdicts` */
mt_status mt_judge_sidecars(const mt_file_list *files, const mt_file_filter *filter, int threads,
                            mt_verdict *verdicts, mt_error *err)
{
    const int64_t tasks = mt_ceil_div(files->count, FILES_PER_TASK);
    mt_pool *pool = NULL;
    MT_TRY(mt_pool_create(&pool, (int)mt_max(mt_min(threads, tasks), 1), err));
    mt_pool_run(pool, judge, &(judging){files, filter, verdicts}, tasks);
    mt_pool_destroy(pool);
    return MT_OK;
}
