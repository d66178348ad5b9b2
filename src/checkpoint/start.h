/* start.h - the file that a job starts from, and the settings that it takes from there. */
#ifndef MT_CHECKPOINT_START_H
#define MT_CHECKPOINT_START_H

#include "base/logger.h"
#include "checkpoint/checkpoint.h"
#include "format/file.h"
#include "model/config.h"
#include "model/model.h"

typedef enum mt_start_kind {
    MT_START_SEEDED,
    MT_START_WEIGHTS, /* a file's weights, and nothing else of it */
    MT_START_BRANCH,  /* all the state of resume_model_path, under these settings */
    MT_START_CONTINUE /* all the state of the run in save_dir, whose settings must be these */
} mt_start_kind;

typedef struct mt_start {
    mt_start_kind kind;
    char path[MT_PATH_MAX];
    mt_tensor_file *file;  /* until its tensors have been read */
    json_t *recipe;        /* NULL unless it is a checkpoint; see recipe.h */
    json_t *normalization; /* of the recipe, or of a file of weights; or NULL */
    mt_progress progress;
    uint32_t origin_checksum; /* of the file that the run began with; 0 for none */
    bool lends_settings;
    bool saw_latest; /* save_dir had a latest checkpoint, if only of step 0 */
} mt_start;

/* Each of these three takes a zeroed start. On failure too, close it. This one goes by the settings alone. */
mt_status mt_start_from_weights(mt_start *start, const mt_config *config, mt_error *err);
/* The run in save_dir comes first. */
mt_status mt_start_to_train(mt_start *start, const mt_config *config, mt_error *err);
/* Weights that the user names come first, and then what the run in save_dir has made. */
mt_status mt_start_to_evaluate(mt_start *start, const mt_config *config, const mt_settings *settings,
                               mt_error *err);
void mt_start_close_file(mt_start *start);
void mt_start_close(mt_start *start);

/* The settings, with the model's keys that they leave out taken from the file. On failure too, destroy *out.
 */
mt_status mt_start_complete(const mt_start *start, const mt_model *model, const mt_settings *settings,
                            mt_settings **out, const mt_logger *logger, mt_error *err);
/* Likewise the normalisation, or NULL. */
const json_t *mt_start_normalization(const mt_start *start);
/* While its file is open. The model that wrote it, or NULL. */
const char *mt_start_model(const mt_start *start);
bool mt_start_has_prefix(const mt_start *start, const char *prefix);
bool mt_start_has_ema(const mt_start *start);

#endif
