/* prefetch.h - worker threads read a data set, epoch after epoch, into a ring of samples.
 *
 * A position counts samples from the start of the first epoch. Which sample stands at a position
 * follows from the seed alone, so neither the number of workers nor their timing matters. A bad
 * sample is reported when its position is asked for, not when a worker meets it. */
#ifndef MT_DATA_PREFETCH_H
#define MT_DATA_PREFETCH_H

#include "data/sample.h"

typedef struct mt_stream_spec {
    const mt_set *set;
    const mt_layout *layout;
    const mt_reading *reading;
    const void *model;
    bool shuffle;
    uint64_t seed;
    int workers;
    int64_t first_position;
    int64_t left_over;             /* an epoch leaves out this many samples, at the end of its order */
    bool augment;                  /* see mt_source */
    bool skips_bad;                /* a bad sample is no failure, but one with a `fault` */
    const mt_recording *recording; /* not NULL: samples go through their records, for a checksum */
    int64_t batch_size;            /* only if it varies */
} mt_stream_spec;

static inline int64_t mt_epoch_samples(const mt_stream_spec *spec)
{
    return spec->set->count - spec->left_over;
}

/* What some threads have done since they started. */
typedef struct mt_effort {
    int64_t samples;
    double cpu_seconds;
} mt_effort;

typedef struct mt_prefetch mt_prefetch;

int64_t mt_prefetch_host_bytes(const mt_stream_spec *spec, int64_t ring_samples);
mt_status mt_prefetch_start(mt_prefetch **out, const mt_stream_spec *spec, int64_t ring_samples,
                            mt_error *err);
/* Makes every wait, now and later, return NULL. */
void mt_prefetch_interrupt(mt_prefetch *prefetch);
void mt_prefetch_destroy(mt_prefetch *prefetch);

/* Waits for a position within the ring's reach, and for all before it. NULL, with *err filled, if
 * one of them is a bad sample: the first. */
const mt_sample *mt_prefetch_wait(mt_prefetch *prefetch, int64_t position, mt_error *err);
/* A position that a wait has covered. Takes no lock. */
const mt_sample *mt_prefetch_sample(const mt_prefetch *prefetch, int64_t position);
/* Positions below `end` are no longer needed. */
void mt_prefetch_release(mt_prefetch *prefetch, int64_t end);
mt_effort mt_prefetch_effort(mt_prefetch *prefetch);

#endif
