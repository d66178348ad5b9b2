/* charter.h - keep the chart in a run's folder up to date, while training goes on.
 *
 * Every few seconds the caller's thread hands a copy of the run's history to a thread that draws it, unless
 * that is still busy. So a step never waits for the disk. A chart that cannot be drawn costs one notice, and
 * is tried again each time. After mt_charter_open nothing allocates. */
#ifndef MT_TRAIN_CHARTER_H
#define MT_TRAIN_CHARTER_H

#include "runtime/setup.h"

typedef struct mt_charter mt_charter;

/* Reads the rows that the run's log has kept, and starts drawing them. The setup must outlive the charter.
 * After a failure too, close *out. */
mt_status mt_charter_open(mt_charter **out, const mt_setup *setup, mt_error *err);
/* Draws any rows that the chart lacks, but gives no notice. Accepts NULL. */
void mt_charter_close(mt_charter *charter);

/* Takes the same row as mt_train_log_step. */
void mt_charter_add(mt_charter *charter, int64_t step, mt_figures training, mt_figures valid);
/* Returns once the chart has every row, or has failed. Accepts NULL. */
void mt_charter_flush(mt_charter *charter);

#endif
