/* compare_runs.h - read the folders that `trainer compare` is given, and sum them up as JSON.
 *
 * It reads only run.json, args.json and train_log.tsv, and takes no lock. So a run may be under way, and its
 * checkpoints may be absent. */
#ifndef MT_COMMANDS_COMPARE_RUNS_H
#define MT_COMMANDS_COMPARE_RUNS_H

#include "model/registry.h"
#include "train/history.h"

/* A zeroed one may be closed. */
typedef struct mt_compared_run {
    const char *path; /* as given */
    const char *name; /* the end of the path that tells it from the others, escaped to be safe to print */
    const mt_model *model; /* NULL if the registry lacks it */
    json_t *settings;      /* from its args.json */
    json_t *summary;       /* its entry of "runs" in the result, which docs/training.md describes */
    mt_history history;
} mt_compared_run;

/* Reads the runs whose folders the JSON list `paths` gives into as many zeroed `runs`. After a failure too,
 * close each. */
mt_status mt_read_compared_runs(mt_compared_run *runs, const json_t *paths, const mt_registry *registry,
                                mt_heap *heap, mt_error *err);
void mt_close_compared_run(mt_compared_run *run);

/* Returns a new object with a list of the runs' values for each key that differs, or NULL if memory ran out.
 * A run whose model lacks a key has no say in that, and gets null. One from a release that lacked it gets the
 * default. */
json_t *mt_differing_settings(const mt_compared_run *runs, int count);

#endif
