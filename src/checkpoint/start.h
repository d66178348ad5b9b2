/* start.h - the file that a job starts from, and the settings that the job takes from that file. */
#ifndef MT_CHECKPOINT_START_H
#define MT_CHECKPOINT_START_H

#include "base/logger.h"
#include "checkpoint/checkpoint.h"
#include "format/file.h"
#include "model/config.h"
#include "model/model.h"

/* In order of how much is taken from the file. */
typedef enum mt_start_kind {
    MT_START_SEEDED,  /* no file: the weights are drawn from the seed */
    MT_START_WEIGHTS, /* a file's weights, without its optimiser state or its progress */
    MT_START_BRANCH,  /* all the state of resume_model_path, under settings that may differ */
    MT_START_CONTINUE /* all the state of the run in save_dir, whose settings must be the same */
} mt_start_kind;

typedef struct mt_start {
    mt_start_kind kind;
    char path[MT_PATH_MAX];
    mt_tensor_file *file;     /* open until its tensors have been read; NULL if there is none */
    json_t *recipe;           /* NULL unless the file is a checkpoint; see train/recipe.h */
    json_t *normalization;    /* the model's, as the file stores it; or NULL */
    mt_progress progress;     /* zero unless the file is a checkpoint */
    uint32_t origin_checksum; /* of the file that the run began with; 0 for none */
    /* Whether the file fills in the model, its keys and its normalisation where the settings leave them
     * out. A run that began from the seed does not get them from its own checkpoint: were a key dropped from
     * its settings, that should be noticed as a change. */
    bool lends_settings;
    bool saw_latest;   /* save_dir had a latest checkpoint, even if only that of step 0 */
    unsigned wrappers; /* a bit for each of PyTorch's wrappers that was stripped from its tensors' names */
} mt_start;

/* Each of the next three fills a zeroed start, from the keys save_dir, init_model_path and
 * resume_model_path. After a failure too, close it. */

/* Takes the weights of resume_model_path, else those of init_model_path, else none. */
mt_status mt_start_from_weights(mt_start *start, const mt_config *config, mt_error *err);
/* Continues the run in save_dir, else branches from resume_model_path, else takes init_model_path. */
mt_status mt_start_to_train(mt_start *start, const mt_config *config, mt_error *err);
/* Takes the weights that the user names, else the best or the latest in save_dir, else those that a run's
 * args.json says it began with. */
mt_status mt_start_to_evaluate(mt_start *start, const mt_config *config, const mt_settings *settings,
                               mt_error *err);
/* Returns `config` without the starting files that only a run's args.json names. Those are where the run
 * began, and a job that evaluates it wants what it made. */
mt_config mt_start_named_by_user(const mt_config *config, const mt_settings *settings);
/* Tells the user if the file's names had "module." or "_orig_mod.", which opening it removes. */
void mt_start_log_wrappers(const mt_start *start, const mt_logger *logger);
/* The number of ranks in a recipe or in args.json's record. A single process's has none, which is 1. */
int64_t mt_recorded_ranks(const json_t *recipe);
/* Closes only the file, once its tensors have been read. */
void mt_start_close_file(mt_start *start);
void mt_start_close(mt_start *start);

/* The rest need the file to be still open, if there is one. */

/* Returns the model's keys that the file shows by its shapes or its recipe, as a new JSON object. There must
 * be a file. */
json_t *mt_start_settings(const mt_start *start, const mt_model *model);
/* Replaces *settings by a copy that also has the model's keys which they leave out and the file gives, and
 * tells the user which those are. After a failure too, destroy *settings. */
mt_status mt_start_complete(const mt_start *start, const mt_model *model, mt_settings **settings,
                            const mt_logger *logger, mt_error *err);
/* The name of the model that wrote the file, if the file lends its settings; else NULL. */
const char *mt_start_model(const mt_start *start);
/* Whether the file has a tensor whose name begins with `prefix`. */
bool mt_start_has_prefix(const mt_start *start, const char *prefix);
/* Whether the file is a checkpoint of a run with frozen parameters. */
bool mt_start_has_frozen(const mt_start *start);
/* Whether the file has an EMA of its weights. */
bool mt_start_has_ema(const mt_start *start);

#endif
