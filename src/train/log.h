/* log.h - what a run adds to as it goes: train_log.tsv, TensorBoard's events, and skipped_samples.tsv.
 *
 * Only opening allocates. A row is one write, so the files can be followed while they grow. */
#ifndef MT_TRAIN_LOG_H
#define MT_TRAIN_LOG_H

#include "format/events.h"

typedef struct mt_table_file {
    bool is_open;
    int fd;
    int64_t size;
    char path[MT_PATH_MAX];
} mt_table_file;

typedef struct mt_train_log {
    mt_table_file steps, skipped;
    size_t step_columns, valid_columns;
    int64_t last_valid_cells; /* where those of the last step before resuming start; 0 if it has no row */
    mt_event_file events;
} mt_train_log;

/* Keeps the rows up to step `kept`, and drops the rest, which the run will repeat. The figures give the
 * columns by their names. On failure too, close it. */
mt_status mt_train_log_open(mt_train_log *log, const char *save_dir, int64_t kept, bool owes_validation,
                            mt_figures step, mt_figures valid, mt_error *err);
void mt_train_log_close(mt_train_log *log);

/* `valid` is empty for a step that no validation follows. With `step` empty, it completes row `kept`. */
mt_status mt_train_log_step(mt_train_log *log, int64_t number, mt_figures step, mt_figures valid,
                            mt_error *err);
/* Any bytes may be given as text. */
mt_status mt_train_log_skipped(mt_train_log *log, int64_t step, const char *set, const char *sample,
                               const char *why, mt_error *err);
/* Makes the steps' rows outlast a power cut. For any thread. */
void mt_train_log_sync(const mt_train_log *log);

#endif
