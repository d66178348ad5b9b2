#include "data/prefetch.h"

#include "base/random.h"
#include "base/system.h"
#include "data/outage.h"

#include <libdeflate.h>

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

struct mt_prefetch {
    mt_heap heap;
    mt_stream_spec spec;
    worker *workers;
    mt_sample *ring;
    mt_error *faults; /* one for each place in the ring, if bad samples are skipped */
    int64_t ring_samples;
    /* The lock guards all that follows. */
    pthread_mutex_t lock;
    pthread_cond_t room, filled;
    int64_t *position_in; /* the position that each place in the ring holds; -1 at first */
    /* Positions: the next to be read, the first still in use, and the one being waited for. */
    int64_t next, released, wanted;
    int64_t ready;         /* every position below this has been read */
    int64_t first_failure; /* the lowest position whose reading failed, with `failure` as its error */
    mt_error failure;
    bool interrupted;
};

static int64_t index_at(const mt_stream_spec *spec, int64_t position)
{
    int64_t index = position % mt_epoch_samples(spec);
    if (spec->shuffle) {
        mt_random epoch =
            mt_random_start(spec->seed, "shuffle", (uint64_t)(position / mt_epoch_samples(spec)));
        index = mt_shuffled(mt_random_next(&epoch), index, spec->set->count);
    }
    return index;
}

static mt_status read_draft(worker *self, int64_t position, int64_t index, mt_error *err)
{
    const mt_stream_spec *spec = &self->owner->spec;
    mt_source source;
    MT_TRY(mt_set_fetch(spec->set, index, &source, err));
    source.augment = spec->augment;
    source.draws = spec->augment ? mt_random_start(spec->seed, "variation", (uint64_t)position)
                                 : mt_random_start(0, "sample", (uint64_t)index);
    if (spec->augment) {
        int64_t within_epoch = position % mt_epoch_samples(spec);
        source.place = within_epoch % spec->batch_size;
        source.batch_size = mt_min(spec->batch_size, mt_epoch_samples(spec) - (within_epoch - source.place));
    }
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

static mt_status read_position(worker *self, int64_t position, mt_sample *sample, mt_error *err)
{
    const mt_stream_spec *spec = &self->owner->spec;
    int64_t index = index_at(spec, position);
    if (read_draft(self, position, index, err) == MT_OK) {
        mt_sample_finish(sample, &self->draft);
    } else {
        if (mt_set_blame(spec->set, index, err) != MT_BAD_INPUT || !spec->skips_bad ||
            mt_outage_begins(&self->watch, position, err))
            return err->status;
        mt_error *fault = &self->owner->faults[position % self->owner->ring_samples];
        *fault = *err;
        sample->fault = fault;
    }
    sample->index = index;
    return MT_OK;
}

static bool wait_is_over(const mt_prefetch *p)
{
    return p->ready > p->wanted || p->ready == p->first_failure || p->interrupted;
}

static void *work(void *argument)
{
    worker *self = argument;
    mt_prefetch *p = self->owner;
    pthread_mutex_lock(&p->lock);
    while (!p->interrupted) {
        if (p->next >= mt_min(p->released + p->ring_samples, p->first_failure)) {
            pthread_cond_wait(&p->room, &p->lock);
            continue;
        }
        int64_t position = p->next++;
        int64_t place = position % p->ring_samples;
        mt_error err;
        pthread_mutex_unlock(&p->lock);
        mt_status status = read_position(self, position, &p->ring[place], &err);
        pthread_mutex_lock(&p->lock);
        if (status == MT_OK) {
            p->position_in[place] = position;
        } else if (position < p->first_failure) {
            p->first_failure = position;
            p->failure = err;
        }
        while (p->position_in[p->ready % p->ring_samples] == p->ready)
            p->ready++;
        if (wait_is_over(p))
            pthread_cond_signal(&p->filled);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

static int64_t sample_room(const mt_layout *layout)
{
    return mt_round_up(mt_sample_most_bytes(layout), MT_ALIGNMENT);
}

int64_t mt_prefetch_host_bytes(const mt_stream_spec *spec, int64_t ring_samples)
{
    int64_t reader_bytes = spec->reader->bytes ? spec->reader->bytes(spec->model) : 0;
    return ring_samples * (sample_room(spec->layout) +
                           (int64_t)(sizeof(mt_sample) + spec->skips_bad * sizeof(mt_error))) +
           spec->workers * (sample_room(spec->layout) + reader_bytes);
}

static mt_status start(mt_prefetch *p, mt_error *err)
{
    int64_t room = sample_room(p->spec.layout);
    char *memory = mt_heap_alloc(&p->heap, (size_t)p->ring_samples, (size_t)room, err);
    if (!memory)
        return MT_NO_MEMORY;
    MT_NEW(&p->heap, p->ring, p->ring_samples, err);
    MT_NEW(&p->heap, p->faults, p->spec.skips_bad ? p->ring_samples : 0, err);
    MT_NEW(&p->heap, p->position_in, p->ring_samples, err);
    MT_NEW(&p->heap, p->workers, p->spec.workers, err);
    for (int64_t i = 0; i < p->ring_samples; i++) {
        p->ring[i].memory = memory + i * room;
        p->position_in[i] = -1;
    }
    for (worker *w = p->workers; w < p->workers + p->spec.workers; w++) {
        w->owner = p;
        w->watch =
            (mt_outage_watch){read_ahead, w, p->spec.watched_as, mt_epoch_samples(&p->spec), p->spec.augment};
        w->draft = (mt_sample){p->spec.layout, .memory = mt_heap_alloc(&p->heap, 1, (size_t)room, err)};
        int64_t record_bytes = p->spec.records ? p->spec.records->most_bytes(p->spec.model) : 0;
        w->record = mt_heap_alloc(&p->heap, 1, (size_t)record_bytes, err);
        if (!w->draft.memory || !w->record)
            return MT_NO_MEMORY;
        MT_TRY(mt_reader_open(p->spec.reader, p->spec.model, &p->heap, &w->reader, err));
        MT_TRY(mt_thread_start(&w->thread, work, w, err));
        w->running = true;
    }
    return MT_OK;
}

mt_status mt_prefetch_start(mt_prefetch **out, const mt_stream_spec *spec, int64_t ring_samples,
                            mt_error *err)
{
    mt_heap heap = {0};
    mt_prefetch *p;
    MT_NEW(&heap, p, 1, err);
    *p = (mt_prefetch){.heap = heap, .spec = *spec, .ring_samples = ring_samples, .first_failure = INT64_MAX};
    p->next = p->released = p->ready = p->wanted = spec->first_position;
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
    pthread_cond_broadcast(&p->room);
    pthread_cond_broadcast(&p->filled);
    pthread_mutex_unlock(&p->lock);
}

void mt_prefetch_destroy(mt_prefetch *p)
{
    if (!p)
        return;
    mt_prefetch_interrupt(p);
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
    return &p->ring[position % p->ring_samples];
}

const mt_sample *mt_prefetch_wait(mt_prefetch *p, int64_t position, mt_error *err)
{
    pthread_mutex_lock(&p->lock);
    p->wanted = position;
    while (!wait_is_over(p))
        pthread_cond_wait(&p->filled, &p->lock);
    bool ready = p->ready > position && !p->interrupted;
    if (p->interrupted)
        mt_error_set(err, MT_INTERNAL, "the loader has been stopped");
    else if (!ready)
        *err = p->failure;
    pthread_mutex_unlock(&p->lock);
    return ready ? mt_prefetch_sample(p, position) : NULL;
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
