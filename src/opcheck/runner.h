/* runner.h - one device with one arena, which runs any call of any of some cases. */
#ifndef MT_OPCHECK_RUNNER_H
#define MT_OPCHECK_RUNNER_H

#include "opcheck/op_check.h"

typedef struct mt_op_runner {
    mt_heap heap;
    const mt_backend *backend;
    mt_device *device; /* NULL while the rig is closed */
    mt_fence *fence;
    char *arena;
    int64_t host_copy_bytes, workspace_bytes; /* the arena's two parts */
    char *after;                              /* on the host: the image as the last call left it */
} mt_op_runner;

/* Makes room for the largest of `cases`, in either precision and with the back end's fusion.
 * On failure the rig is closed. */
mt_status mt_op_runner_open(mt_op_runner *runner, const mt_backend *backend, const mt_device_options *options,
                            const mt_case *cases, int count, mt_error *err);
void mt_op_runner_close(mt_op_runner *runner);

/* Run one of the trial's calls on a copy of its image, and wait for rig->after. */
mt_status mt_op_runner_run(mt_op_runner *runner, const mt_op_check *check, const mt_call *call,
                           mt_error *err);
/* Likewise, but all its calls as one program. */
mt_status mt_op_runner_run_all(mt_op_runner *runner, const mt_op_check *check, mt_error *err);

#endif
