/* saver.h - write the engine's snapshot as checkpoints, while training goes on.
 *
 * A pool copies, checksums and writes flat ranges of a file's bytes, whatever tensors they cut through.
 * After mt_saver_open nothing allocates. */
#ifndef MT_TRAIN_SAVER_H
#define MT_TRAIN_SAVER_H

#include "checkpoint/folder.h"
#include "runtime/engine.h"
#include "train/log.h"

typedef struct mt_saver mt_saver;

/* The latest checkpoint is always written, and last: it is what a restarted run believes. */
typedef struct mt_save {
    mt_progress progress;
    bool is_best, is_periodic, is_milestone;
} mt_save;

/* The engine, the folder and the log outlive it. On failure too, close *out. */
mt_status mt_saver_open(mt_saver **out, const mt_engine *engine, const json_t *recipe, mt_folder *folder,
                        const mt_train_log *log, mt_error *err);
/* Lets a save finish. */
void mt_saver_close(mt_saver *saver);

/* Only after a wait. The snapshot must stay as it is until the next one. */
void mt_saver_start(mt_saver *saver, mt_save save);
/* Both give the failure of any save so far. */
mt_status mt_saver_wait(mt_saver *saver, mt_error *err);
mt_status mt_saver_check(mt_saver *saver, mt_error *err);

#endif
