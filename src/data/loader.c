#include "data/loader.h"

#include "base/system.h"
#include "data/collate.h"

#include <math.h>
#include <stdatomic.h>

enum { BATCHES_AHEAD = 3, MOST_BYTES_AHEAD = 256 << 20 };

struct mt_loader {
    mt_heap heap;
    mt_loader_spec spec;
    mt_prefetch *prefetch;
    const mt_sample **batch; /* the good samples of the batch that is being staged */
    int64_t *positions;      /* of those samples */
    mt_staged slots[MT_STAGING_SLOTS];
    pthread_t thread;
    bool running;
    bool is_within_epoch; /* the last micro-batch taken did not end its epoch. Only the taker uses this */
    atomic_int_fast64_t staged_samples;
    /* The lock guards all that follows. Counts of micro-batches only grow: slot = count % MT_STAGING_SLOTS.
     */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int64_t staged, taken, given_back;
    bool interrupted, closing; /* the first makes the thread give up its batch, and the second also end */
    mt_error failure;          /* why the thread rests; MT_OK while it works */
};

static int64_t largest_batch(const mt_loader_spec *spec)
{
    return mt_min(spec->batch_size, spec->stream.set->count);
}

static int64_t average_batch_bytes(const mt_loader_spec *spec)
{
    mt_survey survey = spec->survey ? *spec->survey : mt_survey_of_largest(spec->stream.layout);
    int64_t samples = mt_ceil_div(largest_batch(spec), mt_max(spec->stream.ranks, 1));
    mt_counts counts;
    for (int s = 0; s < MT_MAX_AXES; s++)
        counts.of[s] = (int64_t)ceil(survey.mean[s] * (double)samples);
    return mt_finished_bytes(spec->stream.layout, &counts);
}

/* The ring must hold any one micro-batch, whatever the survey saw. */
static mt_ring_size ring_size(const mt_loader_spec *spec)
{
    int64_t samples = largest_batch(spec);
    int64_t bytes = average_batch_bytes(spec);
    double ahead =
        fmin(BATCHES_AHEAD, MOST_BYTES_AHEAD / (double)(bytes + samples * (int64_t)sizeof(mt_sample)));
    return (mt_ring_size){(int64_t)ceil((1 + ahead) * (double)samples),
                          mt_max((int64_t)((1 + ahead) * (double)bytes),
                                 mt_finished_bytes(spec->stream.layout, mt_buckets_top(spec->buckets)))};
}

int64_t mt_loader_slot_bytes(const mt_loader_spec *spec)
{
    int64_t offsets[MT_MAX_INPUTS];
    return mt_layout_place(spec->stream.layout, mt_buckets_top(spec->buckets), offsets);
}

static int64_t most_skipped(const mt_loader_spec *spec)
{
    return spec->stream.skips_bad ? largest_batch(spec) : 0;
}

int64_t mt_loader_host_bytes(const mt_loader_spec *spec)
{
    int64_t lists =
        largest_batch(spec) * (int64_t)sizeof(int64_t) + most_skipped(spec) * (int64_t)sizeof(mt_skipped);
    return mt_prefetch_host_bytes(&spec->stream, ring_size(spec)) +
           largest_batch(spec) * (int64_t)(sizeof(mt_sample *) + sizeof(int64_t)) +
           MT_STAGING_SLOTS * (mt_loader_slot_bytes(spec) + lists);
}

static void add_counters(double *sums, const mt_sample *sample)
{
    for (int t = 0; t < MT_MAX_COUNTERS; t++)
        sums[t] += sample->counters[t];
}

/* Waits for a free slot. Returns NULL when the loader is interrupted. */
static mt_staged *free_slot(mt_loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    while (loader->staged - loader->given_back == MT_STAGING_SLOTS && !loader->interrupted)
        pthread_cond_wait(&loader->changed, &loader->lock);
    mt_staged *slot = loader->interrupted ? NULL : &loader->slots[loader->staged % MT_STAGING_SLOTS];
    pthread_mutex_unlock(&loader->lock);
    return slot;
}

static void advance(mt_loader *loader, int64_t *counter)
{
    pthread_mutex_lock(&loader->lock);
    (*counter)++;
    pthread_cond_broadcast(&loader->changed);
    pthread_mutex_unlock(&loader->lock);
}

/* Gives the slot as many of the batch's samples, from `first` on, as the largest bucket holds. That is at
 * least one. Returns where they end. */
static int64_t cut_micro_batch(const mt_loader *loader, mt_staged *slot, int64_t first, int64_t batch_size)
{
    const mt_buckets *buckets = loader->spec.buckets;
    int64_t end = first;
    for (; end < batch_size; end++) {
        mt_counts with_next = slot->counts;
        mt_counts_add(&with_next, &loader->batch[end]->counts);
        if (!mt_counts_fit(&with_next, mt_buckets_top(buckets)))
            break;
        slot->counts = with_next;
        slot->indices[end - first] = loader->batch[end]->index;
        add_counters(slot->counters, loader->batch[end]);
    }
    slot->bucket = mt_buckets_find(buckets, &slot->counts);
    slot->capacity = buckets->capacities[slot->bucket];
    return end;
}

static void fill_slot(mt_loader *loader, mt_staged *slot, int64_t first)
{
    const bool by_index = loader->spec.numbers_by_index;
    mt_collation collation = {loader->batch + first,
                              slot->counts.of[MT_SAMPLES],
                              by_index ? 0 : first,
                              loader->spec.stream.ranks > 1 ? NULL : slot->batch_counters,
                              &slot->capacity,
                              loader->spec.stream.layout,
                              by_index};
    slot->bytes = mt_collate(&collation, slot->buffer);
    loader->staged_samples += collation.count;
}

/* Divides this rank's share of `size` positions between loader->batch and the slot's skipped samples. Returns
 * how many are good. */
static int64_t gather_batch(mt_loader *loader, int64_t position, int64_t size, mt_staged *slot)
{
    const mt_stream_spec *stream = &loader->spec.stream;
    const int64_t end = mt_start_of_rank(stream, stream->rank + 1, size);
    int64_t good = 0;
    for (int64_t i = mt_start_of_rank(stream, stream->rank, size); i < end; i++) {
        const mt_sample *sample = mt_prefetch_sample(loader->prefetch, position + i);
        if (sample->fault) {
            slot->skipped[slot->skipped_count++] = (mt_skipped){sample->index, *sample->fault};
        } else {
            loader->positions[good] = position + i;
            loader->batch[good++] = sample;
            add_counters(slot->batch_counters, sample);
        }
    }
    return good;
}

static mt_status stage_batch(mt_loader *loader, int64_t *position, mt_error *err)
{
    int64_t within_epoch = *position % mt_epoch_samples(&loader->spec.stream);
    int64_t left_in_epoch = mt_epoch_samples(&loader->spec.stream) - within_epoch;
    int64_t size = mt_min(loader->spec.batch_size, left_in_epoch);
    double counters[MT_MAX_COUNTERS] = {0};
    MT_TRY(mt_prefetch_count(loader->prefetch, *position + size - 1, err));
    int64_t good = 0;
    int64_t done = 0;
    do {
        mt_staged *slot = free_slot(loader);
        if (!slot)
            return mt_fail(err, MT_INTERNAL, "the loader has been stopped");
        *slot = (mt_staged){.buffer = slot->buffer, .indices = slot->indices, .skipped = slot->skipped};
        memcpy(slot->batch_counters, counters, sizeof counters);
        if (done == 0)
            good = gather_batch(loader, *position, size, slot);
        memcpy(counters, slot->batch_counters, sizeof counters);
        int64_t first = done;
        done = cut_micro_batch(loader, slot, first, good);
        slot->ends_batch = done == good;
        slot->ends_epoch = slot->ends_batch && size == left_in_epoch;
        int64_t end = slot->ends_batch ? *position + size : loader->positions[done];
        if (!mt_prefetch_wait(loader->prefetch, end - 1, err))
            return err->status;
        fill_slot(loader, slot, first);
        mt_prefetch_release(loader->prefetch, end);
        advance(loader, &loader->staged);
    } while (done < good);
    *position += size;
    return MT_OK;
}

/* Publishes why staging has ended, and waits. Returns true if the loader is restarted, and false if it is
 * destroyed. */
static bool rest(mt_loader *loader, const mt_error *why)
{
    pthread_mutex_lock(&loader->lock);
    loader->failure = *why;
    pthread_cond_broadcast(&loader->changed);
    while (loader->failure.status != MT_OK && !loader->closing)
        pthread_cond_wait(&loader->changed, &loader->lock);
    bool restarts = !loader->closing;
    pthread_mutex_unlock(&loader->lock);
    return restarts;
}

static void *stage_batches(void *argument)
{
    mt_loader *loader = argument;
    mt_error err;
    do {
        int64_t position = loader->spec.stream.first_position;
        while (stage_batch(loader, &position, &err) == MT_OK)
            continue;
    } while (rest(loader, &err));
    return NULL;
}

/* Returns once the loader's thread rests. */
static void interrupt(mt_loader *loader)
{
    mt_prefetch_interrupt(loader->prefetch);
    pthread_mutex_lock(&loader->lock);
    loader->interrupted = true;
    pthread_cond_broadcast(&loader->changed);
    while (loader->failure.status == MT_OK)
        pthread_cond_wait(&loader->changed, &loader->lock);
    pthread_mutex_unlock(&loader->lock);
}

void mt_loader_restart(mt_loader *loader)
{
    interrupt(loader);
    mt_prefetch_restart(loader->prefetch);
    pthread_mutex_lock(&loader->lock);
    loader->staged = loader->taken = loader->given_back = 0;
    loader->interrupted = loader->is_within_epoch = false;
    loader->failure.status = MT_OK;
    pthread_cond_broadcast(&loader->changed);
    pthread_mutex_unlock(&loader->lock);
}

static mt_status start(mt_loader *loader, char *slots, mt_error *err)
{
    if (!slots)
        MT_NEW(&loader->heap, slots, MT_STAGING_SLOTS * mt_loader_slot_bytes(&loader->spec), err);
    for (int i = 0; i < MT_STAGING_SLOTS; i++) {
        loader->slots[i].buffer = slots + i * mt_loader_slot_bytes(&loader->spec);
        MT_NEW(&loader->heap, loader->slots[i].indices, largest_batch(&loader->spec), err);
        MT_NEW(&loader->heap, loader->slots[i].skipped, most_skipped(&loader->spec), err);
    }
    MT_NEW(&loader->heap, loader->batch, largest_batch(&loader->spec), err);
    MT_NEW(&loader->heap, loader->positions, largest_batch(&loader->spec), err);
    MT_TRY(mt_prefetch_start(&loader->prefetch, &loader->spec.stream, ring_size(&loader->spec), err));
    MT_TRY(mt_thread_start(&loader->thread, stage_batches, loader, err));
    loader->running = true;
    return MT_OK;
}

mt_status mt_loader_start(mt_loader **out, const mt_loader_spec *spec, char *slots, mt_error *err)
{
    mt_heap heap = {0};
    mt_loader *loader;
    MT_NEW(&heap, loader, 1, err);
    loader->heap = heap;
    loader->spec = *spec;
    pthread_mutex_init(&loader->lock, NULL);
    pthread_cond_init(&loader->changed, NULL);
    mt_status status = start(loader, slots, err);
    if (status == MT_OK)
        *out = loader;
    else
        mt_loader_destroy(loader);
    return status;
}

void mt_loader_destroy(mt_loader *loader)
{
    if (!loader)
        return;
    if (loader->running) {
        interrupt(loader);
        pthread_mutex_lock(&loader->lock);
        loader->closing = true;
        pthread_cond_broadcast(&loader->changed);
        pthread_mutex_unlock(&loader->lock);
        pthread_join(loader->thread, NULL);
    }
    mt_prefetch_destroy(loader->prefetch);
    pthread_cond_destroy(&loader->changed);
    pthread_mutex_destroy(&loader->lock);
    mt_heap_free(&loader->heap);
}

mt_status mt_loader_take(mt_loader *loader, mt_staged **out, mt_error *err)
{
    pthread_mutex_lock(&loader->lock);
    while (loader->taken == loader->staged && loader->failure.status == MT_OK)
        pthread_cond_wait(&loader->changed, &loader->lock);
    bool ready = loader->taken < loader->staged;
    if (ready)
        *out = &loader->slots[loader->taken++ % MT_STAGING_SLOTS];
    else
        *err = loader->failure;
    pthread_mutex_unlock(&loader->lock);
    loader->is_within_epoch = !ready || !(*out)->ends_epoch;
    return ready ? MT_OK : err->status;
}

void mt_loader_place_share(const mt_loader *loader, mt_staged *staged, const double *counters,
                           int64_t first_number)
{
    memcpy(staged->batch_counters, counters, sizeof staged->batch_counters);
    mt_collation collation = {.first_index = loader->spec.numbers_by_index ? 0 : first_number,
                              counters,
                              &staged->capacity,
                              loader->spec.stream.layout};
    mt_collate_finish(&collation, &staged->counts, staged->buffer);
}

mt_status mt_loader_finish_epoch(mt_loader *loader, mt_error *err)
{
    for (mt_staged *staged = NULL; loader->is_within_epoch; mt_loader_give_back(loader))
        MT_TRY(mt_loader_take(loader, &staged, err));
    return MT_OK;
}

void mt_loader_give_back(mt_loader *loader)
{
    advance(loader, &loader->given_back);
}

mt_effort mt_loader_reading_effort(mt_loader *loader)
{
    return mt_prefetch_effort(loader->prefetch);
}

mt_effort mt_loader_staging_effort(mt_loader *loader)
{
    return (mt_effort){loader->staged_samples, mt_thread_seconds(loader->thread)};
}
