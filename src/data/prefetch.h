/* prefetch.h - worker threads that read a data set, epoch after epoch, into a ring of samples.
 *
 * A position counts samples from the start of the first epoch. Which sample stands at a position follows
 * from the seed alone, so neither the number of workers nor their timing changes the result. A bad sample
 * is reported when its position is asked for, not when a worker meets it.
 *
 * The samples' values lie end to end in a ring of bytes, each taking only what it needs. A caller may have
 * more samples counted than that ring holds. Those that found no room are then read a second time. */
#ifndef MT_DATA_PREFETCH_H
#define MT_DATA_PREFETCH_H

#include "data/sample.h"

/* An endless stream of samples: which ones, in what order, and how they are read. */
typedef struct mt_stream_spec {
    const mt_set *set;
    const mt_layout *layout;
    const mt_sample_reader *reader;
    const void *model;      /* the model's state, for opening readers */
    bool shuffle;           /* each epoch has a new order; else the set's own */
    uint64_t seed;          /* of the order and of augmentation */
    int workers;            /* threads that read */
    int64_t first_position; /* where the stream starts; above 0 in a resumed run */
    int64_t left_over;      /* samples that each epoch leaves out at the end of its order, for drop_last */
    bool augment;           /* becomes each source's `augment` */
    bool skips_bad;         /* a bad sample is delivered with a `fault`; else it ends the stream */
    /* If not NULL, each sample is read by way of its record, whose CRC becomes the sample's `checksum`. */
    const mt_record_format *records;
    int64_t batch_size; /* with `augment` or `ranks`, gives each position its place in its batch */
    /* With `skips_bad`: the set's name, if an outage (see outage.h) is to end the stream; else NULL. */
    const char *watched_as;
    /* If `ranks` is above 1, only this rank's share of each batch is read. Other positions hold no sample. */
    int rank, ranks;
} mt_stream_spec;

/* Where a rank's share of a batch of `size` begins, which is where that of the rank before it ends. */
static inline int64_t mt_start_of_rank(const mt_stream_spec *spec, int rank, int64_t size)
{
    return size * rank / mt_max(spec->ranks, 1);
}

static inline int64_t mt_epoch_samples(const mt_stream_spec *spec)
{
    return spec->set->count - spec->left_over;
}

/* The samples that some threads have handled since they started, and the processor time that took. */
typedef struct mt_effort {
    int64_t samples;
    double cpu_seconds;
} mt_effort;

typedef struct mt_prefetch mt_prefetch;

/* How far the workers read beyond the last position that was released: until either limit is reached. */
typedef struct mt_ring_size {
    int64_t samples;
    int64_t bytes; /* of the samples' values, as mt_finished_bytes counts them */
} mt_ring_size;

/* An upper bound on the memory of the ring and the workers. */
int64_t mt_prefetch_host_bytes(const mt_stream_spec *spec, mt_ring_size ring);
mt_status mt_prefetch_start(mt_prefetch **out, const mt_stream_spec *spec, mt_ring_size ring, mt_error *err);
/* Makes every wait fail and the workers rest, until mt_prefetch_restart. */
void mt_prefetch_interrupt(mt_prefetch *prefetch);
/* After an interruption: forgets all samples and failures, and reads from the first position again. */
void mt_prefetch_restart(mt_prefetch *prefetch);
/* Stops the workers and closes their readers. Accepts NULL. */
void mt_prefetch_destroy(mt_prefetch *prefetch);

/* Waits for a position and for all before it, which must be within both of the ring's limits. If one of them
 * failed, returns NULL with the first such failure in *err. */
const mt_sample *mt_prefetch_wait(mt_prefetch *prefetch, int64_t position, mt_error *err);
/* As mt_prefetch_wait, but without the limit on bytes. The samples then have their `counts`, `counters`,
 * `index` and `fault`, which stay as they are. Their values need an mt_prefetch_wait before the next call. */
mt_status mt_prefetch_count(mt_prefetch *prefetch, int64_t position, mt_error *err);
/* The sample at a position that has been waited for or counted. Takes no lock. */
const mt_sample *mt_prefetch_sample(const mt_prefetch *prefetch, int64_t position);
/* Lets the workers overwrite the samples at positions below `end`. */
void mt_prefetch_release(mt_prefetch *prefetch, int64_t end);
/* The effort of all workers together. */
mt_effort mt_prefetch_effort(mt_prefetch *prefetch);

#endif
