#include "predict/staging.h"

#include "data/collate.h"

mt_status mt_staging_start(mt_staging *s, mt_engine *engine, mt_heap *heap, mt_error *err)
{
    const mt_setup *setup = engine->setup;
    const mt_layout *layout = &setup->model_spec.layout;
    const mt_counts *top = mt_buckets_top(&setup->buckets);
    int64_t offsets[MT_MAX_INPUTS];
    char *draft;
    void *buffer = NULL;
    s->engine = engine;
    MT_NEW(heap, draft, mt_sample_most_bytes(layout), err);
    s->draft = (mt_sample){layout, .memory = draft};
    MT_NEW(heap, s->samples, setup->micro_batch, err);
    MT_NEW(heap, s->listed, setup->micro_batch, err);
    for (int64_t i = 0; i < setup->micro_batch; i++)
        s->listed[i] = &s->samples[i];
    MT_NEW(heap, s->memory, mt_finished_bytes(layout, top), err);
    MT_NEW(heap, s->staged.indices, setup->micro_batch, err);
    MT_TRY(engine->backend->host_buffer(engine->device, mt_layout_place(layout, top, offsets), &buffer, err));
    s->staged.buffer = buffer;
    return mt_reader_open(&setup->model->data.reader, setup->model_state, heap, &s->reader, err);
}

void mt_staging_close(mt_staging *s)
{
    if (s->engine)
        mt_reader_close(&s->engine->setup->model->data.reader, s->reader);
}

/* A sample gets the draws that a loader would give it. */
static mt_status read_draft(mt_staging *s, int64_t index, mt_error *err)
{
    const mt_setup *setup = s->engine->setup;
    mt_source source;
    MT_TRY(mt_set_fetch(&setup->valid_set, index, &source, err));
    source.draws = mt_random_start(0, "sample", (uint64_t)(s->first_number + index));
    return setup->model->data.reader.read(s->reader, source, &s->draft, err);
}

static void keep_draft(mt_staging *s, int64_t index)
{
    mt_staged *staged = &s->staged;
    mt_sample *sample = &s->samples[staged->counts.of[MT_SAMPLES]];
    staged->indices[staged->counts.of[MT_SAMPLES]] = index;
    sample->memory = s->memory + mt_finished_bytes(s->draft.layout, &staged->counts);
    mt_sample_finish(sample, &s->draft);
    sample->index = index;
    mt_counts_add(&staged->counts, &sample->counts);
    for (int i = 0; i < MT_MAX_COUNTERS; i++)
        staged->batch_counters[i] = staged->counters[i] += sample->counters[i];
}

mt_status mt_stage_samples(mt_staging *s, int64_t first, int64_t count, mt_error *err)
{
    const mt_setup *setup = s->engine->setup;
    mt_staged *staged = &s->staged;
    *staged = (mt_staged){.buffer = staged->buffer, .indices = staged->indices};
    for (int64_t index = first; index < first + count; index++) {
        if (read_draft(s, index, err) == MT_OK)
            keep_draft(s, index);
        else if (mt_set_blame(&setup->valid_set, index, err) == MT_BAD_INPUT &&
                 setup->config.skip_bad_samples)
            mt_log(&setup->options.logger, "skipping %s", err->message);
        else
            return err->status;
    }
    mt_engine_fit(s->engine, setup->forward_program, staged);
    const mt_collation collation = {s->listed,
                                    staged->counts.of[MT_SAMPLES],
                                    s->first_number,
                                    staged->batch_counters,
                                    &staged->capacity,
                                    s->draft.layout,
                                    .numbers_by_index = true};
    staged->bytes = mt_collate(&collation, staged->buffer);
    return MT_OK;
}
