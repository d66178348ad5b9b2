#include "train/data_wait.h"

#include "base/system.h"
#include "data/kinds.h"

#include <math.h>
#include <stdio.h>

enum { START_UP_STEPS = 3, LEAST_STEPS = 10 };
static const double least_seconds = 5, most_waiting_share = 0.1;
/* The share of a core above which the collating thread is the limit, and below which a reader is held up. */
static const double staging_limit = 0.8, reading_limit = 0.5;

bool mt_data_wait_add(mt_data_wait *wait, double seconds, double waited)
{
    if (++wait->steps <= START_UP_STEPS || wait->is_reported)
        return false;
    wait->seconds += seconds;
    wait->waited += waited;
    wait->is_reported = wait->steps >= START_UP_STEPS + LEAST_STEPS && wait->seconds >= least_seconds &&
                        wait->waited > most_waiting_share * wait->seconds;
    return wait->is_reported;
}

static void advise_busy_readers(const mt_loader_load *load, char *text)
{
    char more[64] = "give the run more cores";
    if (load->workers < load->cores)
        snprintf(more, sizeof more, "raise num_workers from %d, up to %d", load->workers, load->cores);
    snprintf(text, MT_DATA_ADVICE_BYTES, "The readers are busy: %s%s",
             load->may_pack ? "train on a file made by `trainer pack`, which reads several times faster, or "
                            : "",
             more);
}

static void advise_idle_readers(const mt_loader_load *load, double busy_share, char *text)
{
    if (load->reads_disk)
        snprintf(
            text, MT_DATA_ADVICE_BYTES,
            "The readers compute for only %.0f%% of the time, so they wait for the disk or for a core: %s"
            "move the data to a faster, local disk, or raise num_workers from %d to read more at once",
            100 * busy_share, load->may_pack ? "train on a file made by `trainer pack`, " : "",
            load->workers);
    else
        snprintf(
            text, MT_DATA_ADVICE_BYTES,
            "The readers compute for only %.0f%% of the time, so they wait for a core: give the run cores "
            "of its own, or lower num_threads",
            100 * busy_share);
}

const char *mt_advise_on_data_wait(const mt_loader_load *load, char text[MT_DATA_ADVICE_BYTES])
{
    double busy_share = load->reading / (double)mt_min(load->workers, load->cores);
    if (load->staging > staging_limit)
        snprintf(text, MT_DATA_ADVICE_BYTES,
                 "The one thread that joins samples into batches is busy, so more readers will not help: "
                 "make the samples smaller, or use a host with faster memory");
    else if (busy_share >= reading_limit)
        advise_busy_readers(load, text);
    else
        advise_idle_readers(load, busy_share, text);
    return text;
}

static void report(const mt_data_wait *wait, const mt_engine *engine)
{
    const mt_setup *setup = engine->setup;
    const mt_set *set = &setup->train_set;
    mt_loader_load load = {
        .workers = setup->workers,
        .cores = mt_usable_cores(),
        .reading = (mt_loader_reading_effort(engine->train_loader).cpu_seconds - wait->reading_before) /
                   wait->seconds,
        .staging = (mt_loader_staging_effort(engine->train_loader).cpu_seconds - wait->staging_before) /
                   wait->seconds,
        /* A program's source may wait as a disk does. */
        .reads_disk = set->common.in_memory ? set->common.in_memory->source != NULL
                                            : set->kind != &mt_synthetic_set && !set->common.collection,
        .may_pack = set->files.count > 0 && !set->common.collection && setup->model->data.records,
    };
    /* On a GPU a wait is counted a few launches after it was spent, so the sum can pass `seconds`. */
    double waited = fmin(wait->waited, wait->seconds);
    char advice[MT_DATA_ADVICE_BYTES];
    mt_log(&setup->options.logger, "training has waited for data for %.1f of %.1f s (%.0f%%). %s", waited,
           wait->seconds, 100 * waited / wait->seconds, mt_advise_on_data_wait(&load, advice));
}

void mt_watch_data_wait(mt_data_wait *wait, const mt_engine *engine, double seconds, double waited)
{
    if (mt_data_wait_add(wait, seconds, waited))
        report(wait, engine);
    if (wait->steps == START_UP_STEPS) {
        wait->reading_before = mt_loader_reading_effort(engine->train_loader).cpu_seconds;
        wait->staging_before = mt_loader_staging_effort(engine->train_loader).cpu_seconds;
    }
}
