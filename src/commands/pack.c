/* pack.c - `trainer pack`: write a data set as one packed file.
 *
 * Samples become records in rounds. While a pool fills one round's buffers, one of its tasks writes the round
 * before, in order. So memory is two rounds whatever the set's size, and the file's bytes do not depend on
 * the threads. A sample that the set has several times is read and stored once. The file appears whole or
 * not at all. */
#include "base/system.h"
#include "commands/command.h"
#include "data/reader_pool.h"
#include "format/packed.h"
#include "runtime/datasets.h"

#include <stdlib.h>

enum { SAMPLES_PER_WORKER = 8 };
static const double progress_period = 5; /* seconds */

typedef struct record {
    char *memory;
    int64_t bytes;
    mt_error failure; /* MT_OK if the sample was read */
} record;

typedef struct packer {
    mt_setup *setup;
    mt_reader_pool workers;
    int threads;
    int64_t bytes;       /* of the finished file */
    int64_t *first_copy; /* for each sample, the first that has its origin */
    int64_t repeats;     /* samples that are not their own first copy */
    int64_t round_samples;
    record *records; /* two rounds: sample i is at i % (2 * round_samples) */
    mt_packed_writer writer;
    mt_error failure; /* the first in the set's order */
    char name[MT_SAMPLE_NAME_BYTES];
} packer;

typedef struct round_job {
    packer *packer;
    int64_t first; /* samples from here on are read, and those before are written */
} round_job;

static mt_status start_workers(packer *p, mt_error *err)
{
    mt_setup *setup = p->setup;
    const int workers = p->threads = mt_bulk_threads(setup);
    p->round_samples = mt_min((int64_t)SAMPLES_PER_WORKER * workers, setup->train_set.count);
    MT_NEW(&setup->heap, p->records, 2 * p->round_samples, err);
    for (record *r = p->records; r < p->records + 2 * p->round_samples; r++)
        MT_NEW(&setup->heap, r->memory, setup->model->data.records->most_bytes(setup->model_state), err);
    return mt_reader_pool_open(&p->workers, &setup->model->data.reader, setup->model_state, workers, err);
}

typedef struct located {
    mt_origin origin;
    int64_t sample;
} located;

typedef struct locating_job {
    const mt_set *set;
    located *samples;
} locating_job;

static void locate(const void *job, int64_t sample, int thread)
{
    const locating_job *j = job;
    (void)thread;
    j->samples[sample] = (located){mt_set_origin(j->set, sample), sample};
}

static int by_origin_then_sample(const void *first, const void *second)
{
    const located *a = first, *b = second;
    const int order = memcmp(&a->origin, &b->origin, sizeof a->origin);
    return order != 0 ? order : (a->sample > b->sample) - (a->sample < b->sample);
}

static mt_status find_repeats(packer *p, mt_error *err)
{
    const mt_set *set = &p->setup->train_set;
    mt_heap work = {0};
    located *samples;
    MT_NEW(&p->setup->heap, p->first_copy, set->count, err);
    MT_NEW(&work, samples, set->count, err);
    mt_pool_run(p->workers.pool, locate, &(locating_job){set, samples}, set->count);
    qsort(samples, (size_t)set->count, sizeof *samples, by_origin_then_sample);
    for (const located *at = samples, *first = samples; at < samples + set->count; at++) {
        first = memcmp(&at->origin, &first->origin, sizeof at->origin) == 0 ? first : at;
        p->first_copy[at->sample] = first->sample;
        p->repeats += at != first;
    }
    mt_heap_free(&work);
    return MT_OK;
}

static record *record_of(const packer *p, int64_t sample)
{
    return &p->records[sample % (2 * p->round_samples)];
}

static void make_record(const packer *p, int64_t sample, void *reader)
{
    const mt_set *set = &p->setup->train_set;
    record *r = record_of(p, sample);
    mt_source source;
    if (p->first_copy[sample] != sample)
        return;
    if (mt_set_fetch(set, sample, &source, &r->failure) != MT_OK ||
        p->setup->model->data.records->write(reader, source, r->memory, &r->bytes, &r->failure) != MT_OK)
        mt_set_blame(set, sample, &r->failure);
    else
        r->failure.status = MT_OK;
}

static void write_records(packer *p, int64_t end)
{
    while (p->writer.added < end && p->failure.status == MT_OK) {
        const record *r = record_of(p, p->writer.added);
        if (p->first_copy[p->writer.added] != p->writer.added)
            mt_packed_repeat(&p->writer, p->first_copy[p->writer.added]);
        else if (r->failure.status != MT_OK)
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
        make_record(round->packer, round->first + task - 1, round->packer->workers.readers[thread]);
}

static mt_status pack_records(packer *p, mt_error *err)
{
    int64_t count = p->setup->train_set.count;
    double shown = mt_seconds();
    for (round_job round = {p, 0}; p->writer.added < count;) {
        int64_t samples = mt_min(p->round_samples, count - round.first);
        mt_pool_run(p->workers.pool, run_task, &round, 1 + samples);
        round.first += samples;
        if (p->failure.status != MT_OK) {
            *err = p->failure;
            return err->status;
        }
        if (p->writer.added == count || mt_seconds() - shown >= progress_period) {
            shown = mt_seconds();
            mt_log(&p->setup->options.logger, "packed %lld/%lld samples, %.1f MiB",
                   (long long)p->writer.added, (long long)count,
                   (double)p->writer.header.file_bytes / (1 << 20));
        }
    }
    return MT_OK;
}

static const char *name_of(void *owner, int64_t sample)
{
    packer *p = owner;
    return mt_set_name(&p->setup->train_set, sample, p->name);
}

static mt_status write_set(packer *p, const char *out, mt_invocation *call, mt_error *err)
{
    static const mt_file_kind packed_set = {"packed set", .start = MT_PACKED_MAGIC};
    mt_setup *setup = p->setup;
    const mt_record_format *records = setup->model->data.records;
    const mt_collection *collection = setup->train_set.common.collection;
    const mt_data_format *format = collection ? setup->model->data.format(setup->model_state) : NULL;
    if (format && format->pack) {
        MT_TRY(mt_invocation_check_output(call, out, &packed_set, "--out", err));
        p->threads = mt_bulk_threads(setup);
        return format->pack(collection, out, p->threads, &setup->options.logger, &p->bytes, err);
    }
    if (!records || setup->reads_collections)
        return mt_fail(
            err, MT_BAD_INPUT,
            "model %s reads this data into memory, so it has no packed form: give the files as they are",
            setup->model->name);
    MT_TRY(mt_invocation_check_output(call, out, &packed_set, "--out", err));
    MT_TRY(start_workers(p, err));
    MT_TRY(find_repeats(p, err));
    MT_TRY(mt_packed_start(&p->writer, out, records->kind, records->version, setup->train_set.count,
                           &setup->heap, err));
    MT_TRY(mt_packed_finish(&p->writer, pack_records(p, err), name_of, p, err));
    p->bytes = (int64_t)p->writer.header.file_bytes;
    return MT_OK;
}

/* Opens the set to pack as the job's train_set. That is valid_set_list if it is the only set, or the only one
 * that a flag names. */
static mt_status open_set(mt_runtime *runtime, mt_error *err)
{
    mt_setup *setup = &runtime->setup;
    mt_config *c = &setup->config;
    if (c->valid_set_list && mt_settings_source(setup->settings, "valid_set_list") == MT_BY_FLAG &&
        mt_settings_source(setup->settings, "train_set_list") != MT_BY_FLAG)
        c->train_set_list = NULL;
    mt_setup_log_unused_keys(setup);
    if (c->train_set_list || !c->valid_set_list)
        return mt_runtime_advance(runtime, MT_STAGE_DATA, err);
    mt_log(&setup->options.logger, "packing valid_set_list, %s", c->valid_set_list);
    setup->options.train_set = MT_UNUSED;
    setup->options.valid_set = MT_REQUIRED;
    MT_TRY(mt_runtime_advance(runtime, MT_STAGE_DATA, err));
    c->train_set_list = c->valid_set_list;
    setup->train_set = setup->valid_set;
    setup->valid_set = (mt_set){0};
    return MT_OK;
}

static mt_status pack(mt_invocation *call, mt_error *err)
{
    double started = mt_seconds();
    if (!mt_option(call, "out"))
        return mt_fail(err, MT_BAD_INPUT, "pack needs --out FILE, for the packed set");
    mt_job_options needs = {.train_set = MT_REQUIRED, .only_packs = true, .job = MT_JOB_PACK};
    MT_TRY(mt_invocation_start(call, needs, MT_STAGE_SETTINGS, err));
    MT_TRY(open_set(&call->runtime, err));
    packer p = {&call->runtime.setup};
    mt_status status = write_set(&p, mt_option(call, "out"), call, err);
    mt_reader_pool_close(&p.workers);
    mt_figure_add(&call->figures, "samples", (double)p.setup->train_set.count);
    mt_figure_add(&call->figures, "bytes", (double)p.bytes);
    mt_figure_add(&call->figures, "seconds", round(10 * (mt_seconds() - started)) / 10);
    mt_figure_add(&call->figures, "repeats", (double)p.repeats);
    mt_figure_add(&call->figures, "threads", p.threads);
    return status;
}

static const mt_flag flags[] = {
    {"out", "FILE", "Write the packed set here."},
    {NULL},
};

const mt_command mt_pack_command = {
    "pack",
    pack,
    "Convert a data set into one file that is fast to read.",
    flags,
    .jobs = MT_JOB_PACK,
    .usage = "--train_set_list SET --out FILE",
    .details = "It packs train_set_list, or else valid_set_list, and either key can then name the file. "
               "--config is needed only for another model, or for samples of other sizes. For images, give "
               "--model patch_mixer, and the image_height and image_width to store them at.",
};
