/* runner.h - the op runner: an open device, with an arena large enough to run any call of some cases. */
#ifndef MT_OPCHECK_RUNNER_H
#define MT_OPCHECK_RUNNER_H

#include "opcheck/op_check.h"

typedef struct mt_op_runner {
    mt_heap heap;
    const mt_backend *backend;
    mt_device *device; /* NULL while the runner is closed */
    mt_fence *fence;
    char *arena;
    int64_t host_copy_bytes, workspace_bytes; /* the sizes of the arena's two parts */
    bool is_sized;                            /* those two are known; closing keeps them */
    char *after;                              /* in host memory: the arena as the last run left it */
} mt_op_runner;

/* Open a device with room for the largest of `cases`, in either precision and with the back end's fusion.
 * On failure the runner is left closed. */
mt_status mt_op_runner_open(mt_op_runner *runner, const mt_backend *backend, const mt_device_options *options,
                            const mt_case *cases, int count, mt_error *err);
/* Open another device for a closed runner that `is_sized`, without planning its cases again. */
mt_status mt_op_runner_reopen(mt_op_runner *runner, const mt_device_options *options, mt_error *err);
void mt_op_runner_close(mt_op_runner *runner);

/* Copy the check's host copy to the device, run one of its calls, and wait until runner->after holds the
 * result. */
mt_status mt_op_runner_run(mt_op_runner *runner, const mt_op_check *check, const mt_call *call,
                           mt_error *err);
/* Run as mt_op_runner_run does, but with all of the check's calls as one program. */
mt_status mt_op_runner_run_all(mt_op_runner *runner, const mt_op_check *check, mt_error *err);

#endif
