/* pass.h - the loop that takes micro-batches from a loader and submits them to the engine.
 *
 * A pass of the gradient program covers the training set's next batch. A pass of any other program covers
 * the whole validation set, from its start.
 *
 * With several ranks a pass is collective, and stops only between batches. Ranks cut their shares into
 * different numbers of micro-batches, at least one each. Yet on all of them a batch has completed by the time
 * that the next has been submitted, and on a GPU not before that one begins, unless the engine is drained. So
 * the completion of a batch's last micro-batch may call collectives too, and they come in the same order. */
#ifndef MT_RUNTIME_PASS_H
#define MT_RUNTIME_PASS_H

#include "runtime/engine.h"

#include <stdatomic.h>

typedef enum mt_pass_end {
    MT_PASS_FINISHED, /* its last micro-batch has been submitted */
    MT_PASS_STOPPED,  /* `stop` was set before that */
    MT_PASS_NO_DATA,  /* the loader failed. The engine is sound, so earlier work can still be saved */
    MT_PASS_FAILED    /* the device or a callback failed */
} mt_pass_end;

typedef struct mt_pass {
    mt_work work;
    /* Called with work.owner before each micro-batch is submitted. It may change the staged inputs, or ask
     * for a snapshot. May be NULL. */
    mt_status (*prepare)(void *owner, mt_in_flight_batch *batch, mt_error *err);
    const atomic_bool *stop; /* if not NULL, it is checked before each micro-batch */
    mt_pass_end end;         /* set by mt_submit_pass */
} mt_pass;

/* Returns with the last micro-batches still in flight; mt_engine_drain waits for them. Being stopped is no
 * failure. Does not allocate. */
mt_status mt_submit_pass(mt_engine *engine, mt_pass *pass, mt_error *err);
/* Submits a pass over the validation set, and waits for it. If the loader fails at a bad sample, the
 * micro-batches before that one still complete. */
mt_status mt_run_validation_pass(mt_engine *engine, mt_work work, mt_error *err);
/* Completes all that is in flight, and drops what was read ahead of the validation set, so that the next pass
 * over it reads its files as they are now. Fails if something has changed that is read only at start-up. */
mt_status mt_refresh_validation(mt_engine *engine, mt_error *err);

#endif
