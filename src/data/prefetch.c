#include "data/prefetch.h"

#include "base/random.h"
#include "base/system.h"
#include "data/outage.h"

#include <libdeflate.h>
#include <stdatomic.h>

#define NO_POSITION INT64_MAX

typedef struct worker {
    mt_prefetch *owner;
    void *reader;
    void *record;
    /* The reader fills this sample, which is then copied to the ring. Unlike a place in the ring, it stays in
     * the cache. */
    mt_sample draft;
    mt_outage_watch watch;
    pthread_t thread;
    bool running;
} worker;

/* One position's place in the ring. */
typedef struct place {
    mt_sample sample;
    int64_t position; /* that has been read into it; -1 if none */
    /* The ring's `head` when a worker took the position. The values of this and all later positions lie
     * beyond that, in whatever order their workers finish. */
    int64_t floor;
} place;

struct mt_prefetch {
    mt_heap heap;
    mt_stream_spec spec;
    worker *workers;
    place *places;
    mt_error *faults; /* one for each place, if bad samples are skipped */
    int64_t place_count;
    /* The ring of values. A sample that starts near its end runs on into spare bytes beyond `capacity`. */
    char *values;
    int64_t capacity, largest_sample;
    atomic_int_fast64_t head; /* the bytes handed out so far. The next sample starts at head % capacity */
    /* The lock guards all that follows. */
    pthread_mutex_t lock;
    pthread_cond_t room, filled;
    /* Positions: the next to be read, the first still in use, and the one being waited for. */
    int64_t next, released, wanted;
    int64_t ready;         /* every position below this has been read */
    int64_t counted;       /* a position below this that is read again keeps the counts that it has */
    int64_t first_dropped; /* from here on, the count under way keeps no values; or NO_POSITION */
    int64_t first_failure; /* the lowest position whose reading failed, with `failure` as its error */
    mt_error failure;
    int reading;   /* workers that have taken a position and not finished it */
    bool counting; /* the wait under way is that of mt_prefetch_count */
    bool interrupted, closing;
};

static place *place_of(const mt_prefetch *p, int64_t position)
{
    return &p->places[position % p->place_count];
}

static int64_t index_at(const mt_stream_spec *spec, int64_t position)
{
    const int64_t samples = mt_epoch_samples(spec);
    return mt_set_draw(spec->set, position / samples, position % samples, spec->shuffle, spec->seed);
}

/* Returns a position's place in its batch, and sets that batch's size. */
static int64_t place_in_batch(const mt_stream_spec *spec, int64_t position, int64_t *size)
{
    int64_t within_epoch = position % mt_epoch_samples(spec);
    int64_t at = within_epoch % spec->batch_size;
    *size = mt_min(spec->batch_size, mt_epoch_samples(spec) - (within_epoch - at));
    return at;
}

static bool is_of_other_rank(const mt_stream_spec *spec, int64_t position)
{
    if (spec->ranks <= 1)
        return false;
    int64_t size = 0;
    int64_t at = place_in_batch(spec, position, &size);
    return at < mt_start_of_rank(spec, spec->rank, size) ||
           at >= mt_start_of_rank(spec, spec->rank + 1, size);
}

static mt_status read_draft(worker *self, int64_t position, int64_t index, mt_error *err)
{
    const mt_stream_spec *spec = &self->owner->spec;
    mt_source source;
    MT_TRY(mt_set_fetch(spec->set, index, &source, err));
    source.augment = spec->augment;
    source.draws = spec->augment ? mt_random_start(spec->seed, "variation", (uint64_t)position)
                                 : mt_random_start(0, "sample", (uint64_t)index);
    if (spec->augment)
        source.place = place_in_batch(spec, position, &source.batch_size);
    if (spec->records) {
        int64_t bytes = 0;
        MT_TRY(spec->records->write(self->reader, source, self->record, &bytes, err));
        source.record = (mt_bytes){self->record, (size_t)bytes};
        self->draft.checksum = libdeflate_crc32(0, self->record, (size_t)bytes);
    }
    return spec->reader->read(self->reader, source, &self->draft, err);
}

static mt_status read_ahead(void *reader, int64_t position, mt_error *err)
{
    worker *self = reader;
    return read_draft(self, position, index_at(&self->owner->spec, position), err);
}

/* Copies the worker's draft into the ring, where room for the largest sample has been kept for it. */
static void store_draft(worker *self, mt_sample *sample)
{
    mt_prefetch *p = self->owner;
    int64_t start = atomic_fetch_add(&p->head, mt_finished_bytes(p->spec.layout, &self->draft.counts));
    sample->memory = p->values + start % p->capacity;
    mt_sample_finish(sample, &self->draft);
}

static mt_status read_first_time(worker *self, int64_t position, bool keeps_values, mt_error *err)
{
    const mt_prefetch *p = self->owner;
    mt_sample *sample = &place_of(p, position)->sample;
    int64_t index = index_at(&p->spec, position);
    if (read_draft(self, position, index, err) != MT_OK) {
        if (mt_set_blame(p->spec.set, index, err) != MT_BAD_INPUT || !p->spec.skips_bad ||
            mt_outage_begins(&self->watch, position, err))
            return err->status;
        mt_error *fault = &p->faults[position % p->place_count];
        *fault = *err;
        sample->fault = fault;
    } else if (keeps_values) {
        store_draft(self, sample);
    } else {
        *sample = self->draft;
    }
    sample->index = index;
    return MT_OK;
}

static bool count_alike(const mt_sample *a, const mt_sample *b)
{
    bool alike = mt_counts_fit(&a->counts, &b->counts) && mt_counts_fit(&b->counts, &a->counts);
    for (int i = 0; i < MT_MAX_COUNTERS; i++)
        alike &= a->counters[i] == b->counters[i];
    return alike;
}

/* Brings the values of a sample that has only been counted. The caller is using its counts, so they are not
 * written, and the sample can no longer be skipped. */
static mt_status read_again(worker *self, int64_t position, mt_error *err)
{
    const mt_set *set = self->owner->spec.set;
    mt_sample *sample = &place_of(self->owner, position)->sample;
    char room[MT_SAMPLE_NAME_BYTES];
    if (sample->fault)
        return MT_OK;
    if (read_draft(self, position, sample->index, err) != MT_OK)
        return mt_set_blame(set, sample->index, err);
    if (!count_alike(sample, &self->draft))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: changed while its batch was being read: leave the data as it is during a run",
                       mt_set_name(set, sample->index, room));
    mt_sample stored;
    store_draft(self, &stored);
    sample->memory = stored.memory;
    memcpy(sample->starts, stored.starts, sizeof sample->starts);
    return MT_OK;
}

static bool wait_is_over(const mt_prefetch *p)
{
    return p->ready > p->wanted || p->ready == p->first_failure || p->interrupted;
}

/* Whether the ring would hold one more sample, even if it and all that are being read were the largest. */
static bool has_room(const mt_prefetch *p)
{
    int64_t used = p->released < p->next ? p->head - place_of(p, p->released)->floor : 0;
    return used + (p->reading + 1) * p->largest_sample <= p->capacity;
}

/* Whether a worker may take the next position. Once the ring is full of samples that a count waits for, the
 * rest of those are taken without room. */
static bool may_take_next(mt_prefetch *p)
{
    if (p->interrupted || p->next >= mt_min(p->released + p->place_count, p->first_failure))
        return false;
    if (p->first_dropped != NO_POSITION)
        return p->next <= p->wanted;
    if (has_room(p))
        return true;
    if (!p->counting || p->next > p->wanted || p->reading > 0)
        return false;
    p->first_dropped = p->next;
    pthread_cond_broadcast(&p->room);
    return true;
}

/* Takes the next position and reads it. The caller holds the lock, which is let go meanwhile. */
static void read_next(worker *self)
{
    mt_prefetch *p = self->owner;
    int64_t position = p->next++;
    bool is_counted = position < p->counted;
    bool keeps_values = position < p->first_dropped;
    mt_error err;
    place_of(p, position)->floor = p->head;
    p->reading++;
    pthread_mutex_unlock(&p->lock);
    mt_status status = is_of_other_rank(&p->spec, position) ? MT_OK
                       : is_counted                         ? read_again(self, position, &err)
                                    : read_first_time(self, position, keeps_values, &err);
    pthread_mutex_lock(&p->lock);
    p->reading--;
    if (status == MT_OK) {
        place_of(p, position)->position = position;
    } else if (position < p->first_failure) {
        p->first_failure = position;
        p->failure = err;
    }
    while (place_of(p, p->ready)->position == p->ready)
        p->ready++;
    if (wait_is_over(p))
        pthread_cond_signal(&p->filled);
}

static void *work(void *argument)
{
    worker *self = argument;
    mt_prefetch *p = self->owner;
    pthread_mutex_lock(&p->lock);
    while (!p->closing) {
        if (may_take_next(p))
            read_next(self);
        else
            pthread_cond_wait(&p->room, &p->lock);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

static int64_t largest_finished(const mt_layout *layout)
{
    mt_counts largest = mt_layout_largest_sample(layout);
    return mt_finished_bytes(layout, &largest);
}

/* Beyond the bytes that were asked for, each worker needs room for a sample of any size. So does one that a
 * worker finished late, which stays in the ring until the later samples before it are released. */
static int64_t capacity_for(const mt_stream_spec *spec, mt_ring_size ring)
{
    return ring.bytes + largest_finished(spec->layout) * 2 * spec->workers;
}

static int64_t record_bytes(const mt_stream_spec *spec)
{
    return spec->records ? spec->records->most_bytes(spec->model) : 0;
}

int64_t mt_prefetch_host_bytes(const mt_stream_spec *spec, mt_ring_size ring)
{
    int64_t reader_bytes = spec->reader->bytes ? spec->reader->bytes(spec->model) : 0;
    return capacity_for(spec, ring) + largest_finished(spec->layout) +
           ring.samples * (int64_t)(sizeof(place) + spec->skips_bad * sizeof(mt_error)) +
           spec->workers * (mt_sample_most_bytes(spec->layout) + record_bytes(spec) + reader_bytes);
}

/* Makes `position` the next to be read. No worker may be reading. */
static void go_back_to(mt_prefetch *p, int64_t position)
{
    for (place *at = p->places; at < p->places + p->place_count; at++)
        at->position = at->position < position ? at->position : -1;
    p->next = p->ready = position;
    p->first_dropped = NO_POSITION;
    pthread_cond_broadcast(&p->room);
}

void mt_prefetch_restart(mt_prefetch *p)
{
    pthread_mutex_lock(&p->lock);
    while (p->reading > 0)
        pthread_cond_wait(&p->filled, &p->lock);
    p->released = p->wanted = p->counted = p->spec.first_position;
    p->first_failure = NO_POSITION;
    p->interrupted = false;
    go_back_to(p, p->spec.first_position);
    pthread_mutex_unlock(&p->lock);
}

static mt_status start(mt_prefetch *p, mt_error *err)
{
    MT_NEW(&p->heap, p->values, p->capacity + p->largest_sample, err);
    mt_prefer_huge_pages(p->values, (size_t)p->capacity);
    MT_NEW(&p->heap, p->places, p->place_count, err);
    MT_NEW(&p->heap, p->faults, p->spec.skips_bad ? p->place_count : 0, err);
    MT_NEW(&p->heap, p->workers, p->spec.workers, err);
    for (place *at = p->places; at < p->places + p->place_count; at++)
        at->position = -1;
    mt_prefetch_restart(p);
    for (worker *w = p->workers; w < p->workers + p->spec.workers; w++) {
        w->owner = p;
        w->watch =
            (mt_outage_watch){read_ahead, w, p->spec.watched_as, mt_epoch_samples(&p->spec), p->spec.augment};
        w->draft.layout = p->spec.layout;
        w->draft.memory = mt_heap_alloc(&p->heap, 1, (size_t)mt_sample_most_bytes(p->spec.layout), err);
        w->record = mt_heap_alloc(&p->heap, 1, (size_t)record_bytes(&p->spec), err);
        if (!w->draft.memory || !w->record)
            return MT_NO_MEMORY;
        MT_TRY(mt_reader_open(p->spec.reader, p->spec.model, &p->heap, &w->reader, err));
        MT_TRY(mt_thread_start(&w->thread, work, w, err));
        w->running = true;
    }
    return MT_OK;
}

mt_status mt_prefetch_start(mt_prefetch **out, const mt_stream_spec *spec, mt_ring_size ring, mt_error *err)
{
    mt_heap heap = {0};
    mt_prefetch *p;
    MT_NEW(&heap, p, 1, err);
    *p = (mt_prefetch){.heap = heap,
                       .spec = *spec,
                       .place_count = ring.samples,
                       .capacity = capacity_for(spec, ring),
                       .largest_sample = largest_finished(spec->layout)};
    pthread_mutex_init(&p->lock, NULL);
    pthread_cond_init(&p->room, NULL);
    pthread_cond_init(&p->filled, NULL);
    mt_status status = start(p, err);
    if (status == MT_OK)
        *out = p;
    else
        mt_prefetch_destroy(p);
    return status;
}

void mt_prefetch_interrupt(mt_prefetch *p)
{
    pthread_mutex_lock(&p->lock);
    p->interrupted = true;
    pthread_cond_broadcast(&p->filled);
    pthread_mutex_unlock(&p->lock);
}

void mt_prefetch_destroy(mt_prefetch *p)
{
    if (!p)
        return;
    pthread_mutex_lock(&p->lock);
    p->closing = true;
    pthread_cond_broadcast(&p->room);
    pthread_mutex_unlock(&p->lock);
    for (int i = 0; p->workers && i < p->spec.workers; i++) {
        if (p->workers[i].running)
            pthread_join(p->workers[i].thread, NULL);
        mt_reader_close(p->spec.reader, p->workers[i].reader);
    }
    pthread_cond_destroy(&p->filled);
    pthread_cond_destroy(&p->room);
    pthread_mutex_destroy(&p->lock);
    mt_heap_free(&p->heap);
}

const mt_sample *mt_prefetch_sample(const mt_prefetch *p, int64_t position)
{
    return &place_of(p, position)->sample;
}

/* The caller holds the lock. */
static mt_status wait_for(mt_prefetch *p, int64_t position, mt_error *err)
{
    p->wanted = position;
    while (!wait_is_over(p))
        pthread_cond_wait(&p->filled, &p->lock);
    if (p->interrupted)
        return mt_fail(err, MT_INTERNAL, "the loader has been stopped");
    if (p->ready > position)
        return MT_OK;
    *err = p->failure;
    return err->status;
}

const mt_sample *mt_prefetch_wait(mt_prefetch *p, int64_t position, mt_error *err)
{
    pthread_mutex_lock(&p->lock);
    mt_status status = wait_for(p, position, err);
    pthread_mutex_unlock(&p->lock);
    return status == MT_OK ? mt_prefetch_sample(p, position) : NULL;
}

mt_status mt_prefetch_count(mt_prefetch *p, int64_t position, mt_error *err)
{
    pthread_mutex_lock(&p->lock);
    p->counting = true;
    if (p->reading == 0 && p->next <= position) /* the workers may be resting at a full ring */
        pthread_cond_signal(&p->room);
    mt_status status = wait_for(p, position, err);
    p->counting = false;
    if (status == MT_OK && p->first_dropped != NO_POSITION) {
        p->counted = position + 1;
        go_back_to(p, p->first_dropped);
    }
    pthread_mutex_unlock(&p->lock);
    return status;
}

void mt_prefetch_release(mt_prefetch *p, int64_t end)
{
    pthread_mutex_lock(&p->lock);
    p->released = end;
    pthread_cond_broadcast(&p->room);
    pthread_mutex_unlock(&p->lock);
}

mt_effort mt_prefetch_effort(mt_prefetch *p)
{
    pthread_mutex_lock(&p->lock);
    mt_effort effort = {p->ready - p->spec.first_position};
    pthread_mutex_unlock(&p->lock);
    for (int i = 0; i < p->spec.workers; i++)
        effort.cpu_seconds += mt_thread_seconds(p->workers[i].thread);
    return effort;
}
