/* saver.h - write the engine's snapshot as checkpoints, while training goes on.
 *
 * A pool of threads copies, checksums and writes equal ranges of the file, whatever tensors they cut through.
 * After mt_saver_open nothing allocates. */
#ifndef MT_TRAIN_SAVER_H
#define MT_TRAIN_SAVER_H

#include "checkpoint/folder.h"
#include "runtime/engine.h"
#include "train/log.h"

typedef struct mt_saver mt_saver;

/* Which files one snapshot becomes. The latest checkpoint is always written, and after the others, since a
 * restarted run takes it as proof that they are there. */
typedef struct mt_save {
    mt_progress progress; /* of the run when the snapshot was taken */
    bool is_best;         /* also write best.safetensors */
    bool is_periodic;     /* also write step-N.safetensors, and remove the oldest beyond keep_checkpoints */
    bool is_milestone;    /* also write epoch-N.safetensors, which is kept for good */
} mt_save;

/* The engine, the folder and the log must outlive the saver. After a failure too, close *out. */
mt_status mt_saver_open(mt_saver **out, const mt_engine *engine, const json_t *recipe, mt_folder *folder,
                        const mt_train_log *log, mt_error *err);
/* Lets a save that is under way finish. Accepts NULL. */
void mt_saver_close(mt_saver *saver);

/* The next three accept NULL, the saver of a rank that saves nothing. */

/* Starts writing the engine's host copies, and returns at once. No save may be under way, and the copies must
 * stay as they are until mt_saver_wait has returned. */
void mt_saver_start(mt_saver *saver, mt_save save);
/* Waits until no save is under way, and returns the failure of any save so far. */
mt_status mt_saver_wait(mt_saver *saver, mt_error *err);
/* Returns the failure of any save so far, without waiting. */
mt_status mt_saver_check(mt_saver *saver, mt_error *err);

#endif
