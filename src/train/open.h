/* open.h - open a run on any registry of models. mixtrain.h has the rest of a run's functions. */
#ifndef MT_TRAIN_OPEN_H
#define MT_TRAIN_OPEN_H

#include "model/registry.h"

/* As mt_run_open, which is this with mt_builtin_registry. The registry must outlive the run. One of
 * several ranks gets *out after a failure too, and closes it once it has told the others. */
mt_status mt_run_open_with(mt_run **out, const mt_registry *registry, const mt_settings *settings,
                           mt_purpose purpose, mt_listener *listener, void *user, mt_error *err);

#endif
