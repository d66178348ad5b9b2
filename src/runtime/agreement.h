/* agreement.h - refuse ranks that would not compute the same thing. With one rank, all of this succeeds.
 *
 * Each rank updates its own copy of the weights, so a difference would otherwise never show. Paths may
 * differ, since each machine may have its own copy of the data. */
#ifndef MT_RUNTIME_AGREEMENT_H
#define MT_RUNTIME_AGREEMENT_H

#include "runtime/engine.h"

/* Fails on all ranks unless each gives the same value, which this releases. `name` is for the message. */
mt_status mt_agree_on(const char *name, json_t *value, mt_error *err);
/* The release, the settings, the kind of device and the data of a planned job. */
mt_status mt_agree_on_job(const mt_engine *engine, mt_error *err);
/* The weights and the optimiser's state, in the engine's host copies. */
mt_status mt_agree_on_state(const mt_engine *engine, mt_error *err);

#endif
