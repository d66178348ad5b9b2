/* sim_checked_once.c - spare the runs of one test file from repeating each other's start-up check.
 *
 * On the stand-in the check takes seconds, and the same miniatures always give the same verdict. So if
 * MT_PASSED_MINIATURES names a folder, each miniature that passes leaves an empty file there, and a run that
 * finds all of its own skips the check. A run with a spoilt result is always checked. */
#include "opcheck/fusion_check.h"
#include "opcheck/miniatures.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__typeof__(mt_check_fusion) __real_mt_check_fusion, __wrap_mt_check_fusion;

typedef struct marks {
    const char *folder;
    mt_dtype precision;
    mt_case *miniatures;
    int count;
} marks;

/* Whether every miniature's file opens with these flags. */
static bool open_all(const marks *m, int flags)
{
    for (int i = 0; i < m->count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s, type %d", m->folder, m->miniatures[i].name, (int)m->precision);
        int file = open(path, flags, 0600);
        if (file < 0)
            return false;
        close(file);
    }
    return true;
}

mt_status __wrap_mt_check_fusion(const mt_graph *graphs, int graph_count, const mt_backend *backend,
                                 const mt_device_options *options, mt_fusion_verdict *verdict, mt_error *err)
{
    marks m = {getenv("MT_PASSED_MINIATURES"), graphs[0].model_spec->activation};
    if (!m.folder || !*m.folder || getenv("MT_SPOILT_RESULT"))
        return __real_mt_check_fusion(graphs, graph_count, backend, options, verdict, err);
    mt_heap heap = {0};
    mt_status status = mt_miniatures_of(graphs, graph_count, &heap, &m.miniatures, &m.count, err);
    *verdict = (mt_fusion_verdict){.cases = m.count};
    if (status == MT_OK && !open_all(&m, O_RDONLY)) {
        status = __real_mt_check_fusion(graphs, graph_count, backend, options, verdict, err);
        if (status == MT_OK && !*verdict->mismatch)
            open_all(&m, O_WRONLY | O_CREAT);
    }
    mt_heap_free(&heap);
    return status;
}
