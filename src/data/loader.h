/* loader.h - a thread that turns a stream of samples into micro-batches, ready to copy to the device.
 *
 * The thread waits for a whole batch, so that it knows the loss's denominators. It then starts a new
 * micro-batch wherever the largest bucket is full, and collates each into a staging slot. The cuts follow
 * from the settings and the data alone. An epoch's last batch may be short. No loader thread calls the
 * device.
 *
 * The workers' ring holds an average batch and three more, or 256 MiB more if that is less. A batch that
 * outgrows the ring is still counted whole, and the samples that found no room are then read again. */
#ifndef MT_DATA_LOADER_H
#define MT_DATA_LOADER_H

#include "data/buckets.h"

enum { MT_STAGING_SLOTS = 4 }; /* micro-batches that can be staged or in use at once */

/* A bad sample that was left out of its batch. */
typedef struct mt_skipped {
    int64_t index; /* in the set */
    mt_error why;
} mt_skipped;

/* One micro-batch in its staging slot. */
typedef struct mt_staged {
    char *buffer;                           /* an mt_control, which the taker fills, then the inputs */
    int64_t bytes;                          /* of `buffer`, to copy to the device */
    int bucket;                             /* the smallest that holds it */
    mt_counts capacity;                     /* what the inputs are padded to; from a loader, the bucket */
    mt_counts counts;                       /* its elements on each ragged axis, without padding */
    double counters[MT_MAX_COUNTERS];       /* summed over its samples */
    double batch_counters[MT_MAX_COUNTERS]; /* summed over its whole batch */
    bool ends_batch, ends_epoch;            /* whether it is the last micro-batch of either */
    int64_t *indices;                       /* of its samples, in the set */
    mt_skipped *skipped;                    /* a batch's bad samples come with its first micro-batch */
    int64_t skipped_count;
} mt_staged;

typedef struct mt_loader_spec {
    mt_stream_spec stream;
    const mt_buckets *buckets;
    int64_t batch_size;
    /* Number the samples by their index in the set, not by their place in the batch. Random draws on the
     * device go by that number, so a validation's draws then do not depend on batch_size. */
    bool numbers_by_index;
    const mt_survey *survey; /* says how large an average sample is. If NULL, it is the largest legal one */
} mt_loader_spec;

typedef struct mt_loader mt_loader;

/* The size of one staging slot. */
int64_t mt_loader_slot_bytes(const mt_loader_spec *spec);
/* An upper bound on a loader's memory, with its staging slots. */
int64_t mt_loader_host_bytes(const mt_loader_spec *spec);

/* `slots` has room for MT_STAGING_SLOTS slots, and outlives the loader. A caller with no device to copy to
 * may give NULL, and the loader allocates them. */
mt_status mt_loader_start(mt_loader **out, const mt_loader_spec *spec, char *slots, mt_error *err);
/* Stops its threads. Accepts NULL. */
void mt_loader_destroy(mt_loader *loader);

/* Waits for the next micro-batch. Fails at the batch that holds a bad sample, unless the stream skips
 * those: then the batch is shorter, and may be empty. */
mt_status mt_loader_take(mt_loader *loader, mt_staged **out, mt_error *err);
/* With several ranks, a loader knows only its share of a batch, and each micro-batch that is taken needs
 * this. `counters` are the whole batch's, and `first_number` is that of the share's first sample in it. */
void mt_loader_place_share(const mt_loader *loader, mt_staged *staged, const double *counters,
                           int64_t first_number);
/* Frees the slot of the oldest micro-batch that was taken. Nothing may read it any more. */
void mt_loader_give_back(mt_loader *loader);
/* Drops the rest of an epoch that has been begun. If there is one, all its slots must have been given back.
 */
mt_status mt_loader_finish_epoch(mt_loader *loader, mt_error *err);
/* Drops all that was read ahead, with any failure, and starts again at the stream's first position. So
 * whatever is taken next was read after this call. No slot may be in use. Does not allocate. */
void mt_loader_restart(mt_loader *loader);

/* The effort of all the workers that read, and that of the one thread that collates. */
mt_effort mt_loader_reading_effort(mt_loader *loader);
mt_effort mt_loader_staging_effort(mt_loader *loader);

#endif
