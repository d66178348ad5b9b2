/* usage.h - which jobs use which keys, and the notice for a key that was given and has no effect.
 *
 * A flag is meant for one command, so it is reported whenever that command does not use it. A settings file
 * serves many commands and machines, so its key is reported only if the command would use it, another setting
 * switches it off, it is part of a run's recipe, and it differs from its default. Nothing in a run's
 * args.json is reported. */
#ifndef MT_MODEL_USAGE_H
#define MT_MODEL_USAGE_H

#include "base/logger.h"
#include "settings/settings.h"

/* What the settings are read for: a command, or a mode of one that uses other keys. */
typedef enum mt_job {
    MT_JOB_TRAIN = 1 << 0,
    MT_JOB_PLAN = 1 << 1,
    MT_JOB_EVAL = 1 << 2,
    MT_JOB_PREDICT = 1 << 3,
    MT_JOB_PROBE = 1 << 4,
    MT_JOB_PROBE_DROPOUT = 1 << 5,
    MT_JOB_BENCH = 1 << 6,
    MT_JOB_BENCH_DATA = 1 << 7,
    MT_JOB_TUNE = 1 << 8,
    MT_JOB_PACK = 1 << 9,
    MT_JOB_NORMALIZE = 1 << 10,
    MT_JOB_SELFTEST = 1 << 11
} mt_job;

/* Sets of jobs, by what they do. */
enum {
    MT_JOBS_THAT_EVALUATE = MT_JOB_EVAL | MT_JOB_PREDICT,
    MT_JOBS_THAT_PROBE = MT_JOB_PROBE | MT_JOB_PROBE_DROPOUT,
    MT_JOBS_THAT_UPDATE = MT_JOB_TRAIN | MT_JOB_BENCH,
    MT_JOBS_THAT_AUGMENT = MT_JOBS_THAT_UPDATE | MT_JOB_BENCH_DATA,
    MT_JOBS_THAT_PLAN_TRAINING = MT_JOBS_THAT_AUGMENT | MT_JOB_PLAN | MT_JOB_TUNE,
    MT_JOBS_WITH_DROPOUT = MT_JOBS_THAT_PLAN_TRAINING | MT_JOB_PROBE_DROPOUT,
    MT_JOBS_THAT_RUN_THE_MODEL = MT_JOBS_THAT_UPDATE | MT_JOBS_THAT_EVALUATE | MT_JOBS_THAT_PROBE,
    MT_JOBS_THAT_BUILD_THE_MODEL = MT_JOBS_THAT_RUN_THE_MODEL | MT_JOBS_THAT_PLAN_TRAINING,
    MT_JOBS_THAT_READ_DATA = MT_JOBS_THAT_BUILD_THE_MODEL | MT_JOB_PACK | MT_JOB_NORMALIZE
};

/* What the conditions below see as a predictor's valid_set_list. No set that settings name has this text. */
#define MT_PREDICTOR_SET "arrays"

/* One row of a table that says when keys have an effect. A table ends with a zeroed row.
 *
 * The first row that has the key and the job decides, and a model's rows come before the common ones. A key
 * that has rows, but none for the job, has no effect on it. A key without any row is never reported. */
typedef struct mt_key_use {
    unsigned jobs;    /* a set of mt_job */
    const char *keys; /* their names, with spaces between them */
    /* NULL, or conditions on other keys that must all hold, with spaces between them:
     *   KEY           it is true, set, or not 0
     *   KEY=PATTERN   its text matches the shell pattern
     *   !CONDITION    the opposite of either
     *   A|B           at least one of them holds. The notice speaks of the first */
    const char *only_if;
} mt_key_use;

/* The rows for the keys that every model has. */
extern const mt_key_use mt_config_uses[];

/* A table of keys, with the struct that it has filled and its rows of uses. */
typedef struct mt_used_keys {
    const mt_key *keys;
    const void *values;     /* may be NULL if the job uses none of the keys */
    const mt_key_use *uses; /* may be NULL */
} mt_used_keys;

/* Returns the set of mt_job in the rows of `uses`, which may be NULL, that have the key. */
unsigned mt_jobs_that_use(const mt_key_use *uses, const char *key);
/* Returns whether a row of `uses`, which may be NULL, has the key. */
bool mt_uses_have(const mt_key_use *uses, const char *key);
/* Logs a line for each key that the user gave and that has no effect on `job`. The common table comes last.
 */
void mt_log_unused_keys(const mt_settings *settings, mt_job job, const mt_used_keys *tables, int count,
                        const mt_logger *logger);

#endif
