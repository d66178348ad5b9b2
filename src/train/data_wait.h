/* data_wait.h - tell the user, once, if a run waits for its training data over a tenth of its time.
 *
 * The first steps are left out, since the readers start with nothing read ahead. The remedy follows from
 * the processor time that the loader's threads have used since. */
#ifndef MT_TRAIN_DATA_WAIT_H
#define MT_TRAIN_DATA_WAIT_H

#include "runtime/engine.h"

/* What a run has seen since it was opened. It starts zeroed. */
typedef struct mt_data_wait {
    int64_t steps;          /* completed, with those of the start-up */
    double seconds, waited; /* that the steps after the start-up took, and spent waiting for data */
    double reading_before, staging_before; /* the loader's processor seconds at the end of the start-up */
    bool is_reported;
} mt_data_wait;

/* Adds a completed step that took `seconds`, of which it `waited`, and logs the notice if it is due. Does not
 * allocate. */
void mt_watch_data_wait(mt_data_wait *wait, const mt_engine *engine, double seconds, double waited);

/* The two parts of that function that need no run. */

/* Adds a step. Returns true the first time that the run can be judged and has waited too long. */
bool mt_data_wait_add(mt_data_wait *wait, double seconds, double waited);

/* How a loader has been doing. */
typedef struct mt_loader_load {
    int workers, cores;      /* its reading threads, and the processors that the run may use */
    double reading, staging; /* the cores that all readers, and the collating thread, have kept busy */
    bool reads_disk;         /* its samples are not in memory */
    bool may_pack;           /* `trainer pack` could replace its files */
} mt_loader_load;

enum { MT_DATA_ADVICE_BYTES = 320 };

/* Says what holds the loader back and what to do about it. Returns `text`. */
const char *mt_advise_on_data_wait(const mt_loader_load *load, char text[MT_DATA_ADVICE_BYTES]);

#endif
