/* loader.h - a thread that turns a stream of samples into staged micro-batches.
 *
 * It waits for a whole batch, so that it knows the loss's denominators, then cuts it wherever
 * the largest bucket is full. The cuts follow from the settings and the data alone. An epoch's last
 * batch may be short. Workers read three batches ahead. No loader thread calls the device. */
#ifndef MT_DATA_LOADER_H
#define MT_DATA_LOADER_H

#include "data/buckets.h"

enum { MT_STAGING_SLOTS = 4 };

typedef struct mt_skipped {
    int64_t index; /* in the set */
    mt_error why;
} mt_skipped;

typedef struct mt_staged {
    char *buffer; /* an mt_control for the taker to fill, then the inputs */
    int64_t bytes;
    int bucket;
    mt_counts counts;
    double counters[MT_MAX_COUNTERS];
    double batch_counters[MT_MAX_COUNTERS];
    bool ends_batch, ends_epoch;
    int64_t *indices;    /* of its samples, in the set */
    mt_skipped *skipped; /* the bad samples of a batch come with its first micro-batch */
    int64_t skipped_count;
} mt_staged;

typedef struct mt_loader_spec {
    mt_stream_spec stream;
    const mt_buckets *buckets;
    int64_t batch_size;
    bool numbers_by_epoch; /* samples count from the epoch's start, so their draws do not depend on batch_size
                            */
} mt_loader_spec;

typedef struct mt_loader mt_loader;

int64_t mt_loader_slot_bytes(const mt_loader_spec *spec);
/* With the staging slots. An upper bound: pages that no sample reaches stay untouched. */
int64_t mt_loader_host_bytes(const mt_loader_spec *spec);

/* `slots` is MT_STAGING_SLOTS times mt_loader_slot_bytes, and outlives the loader. */
mt_status mt_loader_start(mt_loader **out, const mt_loader_spec *spec, char *slots, mt_error *err);
void mt_loader_destroy(mt_loader *loader);

/* Waits for the next micro-batch. Fails at the batch that holds a bad sample, unless the stream
 * skips those. Then the batch is shorter, and may be empty. */
mt_status mt_loader_take(mt_loader *loader, mt_staged **out, mt_error *err);
/* The oldest one taken is no longer read by anybody. */
void mt_loader_give_back(mt_loader *loader);
/* With none taken: drop what is left of an epoch that has been begun. */
mt_status mt_loader_finish_epoch(mt_loader *loader, mt_error *err);

/* Of all workers together, and of the one thread that stages. */
mt_effort mt_loader_reading_effort(mt_loader *loader);
mt_effort mt_loader_staging_effort(mt_loader *loader);

#endif
