/* folder.h - a run's save_dir: whose it is, its lock, and the names of its checkpoints.
 *
 * A run holds its folder open and writes through that descriptor. So if the folder is moved or removed, the
 * run never writes into another that has taken its name. */
#ifndef MT_CHECKPOINT_FOLDER_H
#define MT_CHECKPOINT_FOLDER_H

#include "base/logger.h"
#include "base/memory.h"
#include "format/overwrite.h"
#include "model/config.h"

#define MT_RUN_ARGS "args.json"
#define MT_RUN_RECORD "run.json" /* it marks the folder as ours, so it is written first */
#define MT_RUN_ALGORITHMS "algorithms.json"
#define MT_RUN_LOG "train_log.tsv"
#define MT_RUN_CHART "chart.svg"
#define MT_RUN_SKIPPED "skipped_samples.tsv"
#define MT_RUN_EVENTS "tensorboard"
#define MT_LATEST_CHECKPOINT "latest.safetensors"
#define MT_BEST_CHECKPOINT "best.safetensors"
#define MT_MILESTONE_FORMAT "epoch-%04lld.safetensors"

/* A zeroed folder may be closed. */
typedef struct mt_folder {
    const char *path;
    bool is_locked;
    int fd, lock_fd;   /* of the folder and of its lock file; both are open if `is_locked` */
    int64_t *periodic; /* the steps of its periodic checkpoints, oldest first */
    int64_t periodic_count;
} mt_folder;

/* Whether a run of mixtrain's has written there. */
bool mt_folder_is_ours(const char *save_dir);
/* Loads the args.json in `save_dir`, and writes its name to `path`. *args stays NULL if there is none. */
mt_status mt_folder_load_args(const char *save_dir, char path[MT_PATH_MAX], json_t **args, mt_error *err);
/* Whether `path` is the args.json in `save_dir`, which may be NULL. */
bool mt_folder_owns(const char *save_dir, const char *path);

/* The first look, before a run is known to be able to start. Locks the folder if it is ours, and refuses
 * one that holds another program's run. Creates no folder. `save_dir` must outlive `folder`. */
mt_status mt_folder_inspect(mt_folder *folder, const char *save_dir, const mt_logger *logger, mt_error *err);
/* Refuses the folder if a file that a run with this configuration would replace or remove is one of `inputs`,
 * or is not what a run writes under that name. */
mt_status mt_folder_check_files(const mt_folder *folder, const mt_config *config, mt_input_files *inputs,
                                mt_error *err);
/* Creates and locks the folder, and lists its periodic checkpoints, with room for `keep` + 1 more.
 * `expects_latest` says whether it had a latest checkpoint when the run looked; a change is refused. */
mt_status mt_folder_claim(mt_folder *folder, bool expects_latest, int64_t keep, mt_heap *heap,
                          const mt_logger *logger, mt_error *err);
/* Fails if the folder has been removed since it was locked, or another run has made a new lock in it. Call it
 * before each write to the folder. Does not allocate. */
mt_status mt_folder_check_held(const mt_folder *folder, mt_error *err);
/* Releases the lock. */
void mt_folder_close(mt_folder *folder);

/* The path of the periodic checkpoint of `step`. Does not allocate. */
mt_status mt_folder_periodic_path(const mt_folder *folder, int64_t step, char path[MT_PATH_MAX],
                                  mt_error *err);
/* Notes the new periodic checkpoint of `step`, and of those up to it removes all but the newest `keep`.
 * Does not allocate. */
void mt_folder_prune(mt_folder *folder, int64_t step, int64_t keep);

#endif
