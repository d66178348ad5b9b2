/* pack.c - samples become records in rounds. While a pool fills one round's buffers, one of its
 * tasks writes the round before, in order. So memory is two rounds, whatever the set's size. */
#include "commands/pack.h"

#include "base/pool.h"
#include "base/system.h"
#include "runtime/setup.h"

#include <stdio.h>

enum { SAMPLES_PER_WORKER = 8, MOST_DEFAULT_WORKERS = 32 };
static const double progress_period = 5; /* seconds */

typedef struct record {
    void *memory;
    int64_t bytes;
    mt_error failure;
} record;

typedef struct packer {
    mt_heap heap;
    mt_setup setup;
    mt_pool *pool;
    int workers;
    void **readers;
    int64_t round_samples;
    record *records; /* two rounds: sample i is at i % (2 * round_samples) */
    mt_packed_writer writer;
    mt_error failure;
    char name[MT_SAMPLE_NAME_BYTES];
} packer;

typedef struct round_job {
    packer *packer;
    int64_t first; /* samples from here on are read, and those before are written */
} round_job;

static mt_status refuse_if_input(const packer *p, const char *path, const char *settings_path, mt_error *err)
{
    if (mt_is_same_file(path, p->setup.config.train_set_list) || mt_is_same_file(path, settings_path) ||
        mt_set_lists(&p->setup.train_set, path))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: is an input, which packing would replace; choose another --out", path);
    return MT_OK;
}

static mt_status protect_inputs(const packer *p, const mt_pack_options *options, mt_error *err)
{
    char temporary[MT_PATH_MAX + sizeof MT_PARTIAL_SUFFIX];
    snprintf(temporary, sizeof temporary, "%s" MT_PARTIAL_SUFFIX, options->out);
    MT_TRY(refuse_if_input(p, options->out, options->settings_path, err));
    return refuse_if_input(p, temporary, options->settings_path, err);
}

static mt_status start_workers(packer *p, mt_error *err)
{
    const mt_setup *setup = &p->setup;
    int64_t wanted = setup->config.num_workers;
    int workers = (int)(wanted > 0 ? wanted : mt_min(mt_usable_cores(), MOST_DEFAULT_WORKERS));
    MT_NEW(&p->heap, p->readers, workers, err);
    for (; p->workers < workers; p->workers++)
        MT_TRY(setup->model->reading.open(setup->model_state, &p->heap, &p->readers[p->workers], err));
    p->round_samples = mt_min((int64_t)SAMPLES_PER_WORKER * workers, setup->train_set.count);
    MT_NEW(&p->heap, p->records, 2 * p->round_samples, err);
    size_t room = (size_t)setup->model->recording.most_bytes(setup->model_state);
    for (record *r = p->records; r < p->records + 2 * p->round_samples; r++) {
        r->memory = mt_heap_alloc(&p->heap, 1, room, err);
        if (!r->memory)
            return MT_NO_MEMORY;
    }
    return mt_pool_create(&p->pool, workers, err);
}

static record *record_of(const packer *p, int64_t sample)
{
    return &p->records[sample % (2 * p->round_samples)];
}

static void make_record(const packer *p, int64_t sample, void *reader)
{
    const mt_set *set = &p->setup.train_set;
    record *r = record_of(p, sample);
    mt_source source;
    if (mt_set_fetch(set, sample, &source, &r->failure) != MT_OK ||
        p->setup.model->recording.write(reader, source, r->memory, &r->bytes, &r->failure) != MT_OK)
        mt_set_blame(set, sample, &r->failure);
    else
        r->failure.status = MT_OK;
}

static void write_records(packer *p, int64_t end)
{
    while (p->writer.added < end && p->failure.status == MT_OK) {
        const record *r = record_of(p, p->writer.added);
        if (r->failure.status != MT_OK)
            p->failure = r->failure;
        else
            mt_packed_add(&p->writer, (mt_bytes){r->memory, (size_t)r->bytes}, &p->failure);
    }
}

static void run_task(const void *job, int64_t task, int thread)
{
    const round_job *round = job;
    if (task == 0)
        write_records(round->packer, round->first);
    else
        make_record(round->packer, round->first + task - 1, round->packer->readers[thread]);
}

static mt_status pack_records(packer *p, mt_error *err)
{
    int64_t count = p->setup.train_set.count;
    double shown = mt_seconds();
    for (round_job round = {p, 0}; p->writer.added < count;) {
        int64_t samples = mt_min(p->round_samples, count - round.first);
        mt_pool_run(p->pool, run_task, &round, 1 + samples);
        round.first += samples;
        if (p->failure.status != MT_OK) {
            *err = p->failure;
            return err->status;
        }
        if (p->writer.added == count || mt_seconds() - shown >= progress_period) {
            shown = mt_seconds();
            mt_log(&p->setup.options.logger, "packed %lld/%lld samples, %.1f MiB", (long long)p->writer.added,
                   (long long)count, (double)p->writer.header.file_bytes / (1 << 20));
        }
    }
    return MT_OK;
}

static const char *name_of(void *owner, int64_t sample)
{
    packer *p = owner;
    return mt_set_name(&p->setup.train_set, sample, p->name);
}

static mt_status pack(packer *p, const mt_settings *settings, const mt_pack_options *options,
                      mt_figure_list *figures, mt_error *err)
{
    double started = mt_seconds();
    MT_TRY(mt_setup_open(&p->setup, settings, (mt_job_options){MT_JOB_PACK, .logger = options->logger}, err));
    const mt_recording *recording = &p->setup.model->recording;
    if (!recording->kind || p->setup.train_set.collecting)
        return mt_fail(
            err, MT_BAD_INPUT,
            "model %s reads this data into memory, so it has no packed form: give the files as they are",
            p->setup.model->name);
    MT_TRY(protect_inputs(p, options, err));
    MT_TRY(start_workers(p, err));
    MT_TRY(mt_packed_start(&p->writer, options->out, recording->kind, recording->version,
                           p->setup.train_set.count, &p->heap, err));
    MT_TRY(mt_packed_finish(&p->writer, pack_records(p, err), name_of, p, err));
    mt_figure_add(figures, "samples", (double)p->writer.added);
    mt_figure_add(figures, "bytes", (double)p->writer.header.file_bytes);
    mt_figure_add(figures, "seconds", round(10 * (mt_seconds() - started)) / 10);
    return MT_OK;
}

mt_status mt_pack_set(const mt_settings *settings, const mt_pack_options *options, mt_figure_list *figures,
                      mt_error *err)
{
    mt_heap heap = {0};
    packer *p;
    MT_NEW(&heap, p, 1, err);
    p->heap = heap;
    mt_status status = pack(p, settings, options, figures, err);
    mt_pool_destroy(p->pool);
    for (int i = 0; i < p->workers; i++)
        p->setup.model->reading.close(p->readers[i]);
    mt_setup_free(&p->setup);
    mt_heap_free(&p->heap);
    return status;
}
