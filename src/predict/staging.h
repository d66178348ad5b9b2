/* staging.h - read and collate one micro-batch on the caller's thread, in place of a loader. */
#ifndef MT_PREDICT_STAGING_H
#define MT_PREDICT_STAGING_H

#include "runtime/engine.h"

/* A zeroed one may be closed. */
typedef struct mt_staging {
    mt_engine *engine;
    void *reader;             /* the model's */
    mt_sample draft;          /* what the reader fills */
    mt_sample *samples;       /* [micro_batch], as mt_sample_finish leaves them */
    const mt_sample **listed; /* a pointer to each of those, as mt_collate takes them */
    char *memory;             /* their values, one sample after another */
    mt_staged staged;
    int64_t first_number; /* the set's sample i gets the random draws of number first_number + i */
} mt_staging;

/* Fills a zeroed staging for a started engine, with memory from `heap`. */
mt_status mt_staging_start(mt_staging *staging, mt_engine *engine, mt_heap *heap, mt_error *err);
void mt_staging_close(mt_staging *staging);
/* Makes `staged` a micro-batch for the forward program, of up to micro_batch samples of the setup's
 * valid_set. Bad samples are left out with a notice if the settings say so, which may leave none. Nothing may
 * be in flight. Does not allocate. */
mt_status mt_stage_samples(mt_staging *staging, int64_t first, int64_t count, mt_error *err);

#endif
