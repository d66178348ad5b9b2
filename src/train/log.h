/* log.h - what a run adds to as it goes: train_log.tsv, TensorBoard's events, and skipped_samples.tsv.
 *
 * Only opening and reading allocate. A row is one write, so the files can be followed while they grow. */
#ifndef MT_TRAIN_LOG_H
#define MT_TRAIN_LOG_H

#include "checkpoint/folder.h"
#include "format/events.h"

/* The start of the names of a validation's columns. */
#define MT_VALID_PREFIX "valid_"

/* A file of tab-separated rows under a header. */
typedef struct mt_table_file {
    bool is_open;
    int fd;
    int64_t size; /* where the next row goes */
    char path[MT_PATH_MAX];
} mt_table_file;

/* A zeroed log may be closed. */
typedef struct mt_train_log {
    const mt_folder *folder;
    mt_table_file steps;   /* train_log.tsv: a step's figures, then those of the validation after it */
    mt_table_file skipped; /* skipped_samples.tsv, which is created with its first row */
    size_t step_columns, valid_columns;
    /* In a resumed run, where the validation's cells start in the checkpoint's own row; 0 if it has none. */
    int64_t last_valid_cells;
    mt_event_file events;
} mt_train_log;

/* Keeps the rows up to step `kept`, and drops the later ones, which the run will repeat. If the run
 * `owes_validation`, it will also repeat the validation of step `kept`. The names of `step` and `valid` give
 * the columns. After a failure too, close the log. */
mt_status mt_train_log_open(mt_train_log *log, const mt_folder *folder, int64_t kept, bool owes_validation,
                            mt_figures step, mt_figures valid, mt_error *err);
void mt_train_log_close(mt_train_log *log);

/* Adds the row of step `number`. `valid` is empty if no validation follows the step. If `step` is empty,
 * this fills in the validation of the row that the run resumed from. */
mt_status mt_train_log_step(mt_train_log *log, int64_t number, mt_figures step, mt_figures valid,
                            mt_error *err);
/* Lists a sample that was left out of the set "train" or "valid". The texts may hold any bytes. */
mt_status mt_train_log_skipped(mt_train_log *log, int64_t step, const char *set, const char *sample,
                               const char *why, mt_error *err);
/* Makes the rows of train_log.tsv outlast a power cut. Any thread may call it. */
void mt_train_log_sync(const mt_train_log *log);

/* Reads the log in `save_dir`, and returns the fewest samples that a validation skipped whose `metric` had
 * this value, or -1 if there is no such validation. For start-up only. */
int64_t mt_train_log_find_skipped(const char *save_dir, const char *metric, double value);

#endif
