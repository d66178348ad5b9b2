/* rig.h - one device with one arena, which runs any call of any of some cases. */
#ifndef MT_TRIAL_RIG_H
#define MT_TRIAL_RIG_H

#include "trial/trial.h"

typedef struct mt_rig {
    mt_heap heap;
    const mt_backend *backend;
    mt_device *device; /* NULL while the rig is closed */
    mt_fence *fence;
    char *arena;
    int64_t image_bytes, workspace_bytes; /* the arena's two parts */
    char *after;                          /* on the host: the image as the last call left it */
} mt_rig;

/* Makes room for the largest of `cases`, in either precision and with the back end's fusion.
 * On failure the rig is closed. */
mt_status mt_rig_open(mt_rig *rig, const mt_backend *backend, const mt_device_options *options,
                      const mt_case *cases, int count, mt_error *err);
void mt_rig_close(mt_rig *rig);

/* Run one of the trial's calls on a copy of its image, and wait for rig->after. */
mt_status mt_rig_run(mt_rig *rig, const mt_trial *trial, const mt_call *call, mt_error *err);
/* Likewise, but all its calls as one program. */
mt_status mt_rig_run_all(mt_rig *rig, const mt_trial *trial, mt_error *err);

#endif
