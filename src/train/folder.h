/* folder.h - the files of a training run in its save_dir. */
#ifndef MT_TRAIN_FOLDER_H
#define MT_TRAIN_FOLDER_H

#include "format/file.h"
#include "train/engine.h"

#define MT_BEST_WEIGHTS "best.safetensors"
#define MT_RUN_ALGORITHMS "algorithms.json"

typedef struct mt_folder {
    char latest[MT_PATH_MAX], best[MT_PATH_MAX], log[MT_PATH_MAX];
    int log_fd;
    bool is_open;
    size_t valid_columns;
} mt_folder;

/* Makes save_dir and writes args.json, run.json, a GPU's algorithms and the log's header. An earlier run's
 * files move to a numbered folder inside it; a folder of another program's is refused. The figures give the
 * log's columns by their names. */
mt_status mt_folder_open(mt_folder *folder, const mt_engine *engine, mt_figures step, mt_figures valid,
                         mt_error *err);
void mt_folder_close(mt_folder *folder);
/* Whether `path` is the args.json in `save_dir`, which may be NULL. */
bool mt_folder_owns(const char *save_dir, const char *path);

/* One row of the log. `valid` is empty for a step that no validation follows. Does not allocate. */
mt_status mt_folder_log(const mt_folder *folder, mt_figures step, mt_figures valid, mt_error *err);

#endif
