/* checkpoint.h - what a checkpoint's names and metadata mean. docs/checkpoints.md gives the format. */
#ifndef MT_CHECKPOINT_CHECKPOINT_H
#define MT_CHECKPOINT_CHECKPOINT_H

#include "format/overwrite.h"
#include "format/safetensors.h"

#include <jansson.h>

/* The metadata entry that gives a file's format, and its values for a file of weights alone and for a whole
 * checkpoint. A change that an earlier release would misread needs a new value. */
#define MT_VERSION_KEY "mixtrain_format"
#define MT_WEIGHTS_VERSION "1"
#define MT_CHECKPOINT_VERSION "2"
#define MT_FROZEN_CHECKPOINT_VERSION "3" /* it lacks the moments of its frozen parameters */
/* The entry that holds the model's normalisation in a file of weights. A checkpoint has it in its recipe. */
#define MT_NORMALIZATION_KEY "mixtrain_normalization"

/* A whole checkpoint, and a file of weights alone. */
extern const mt_file_kind mt_checkpoint_kind, mt_weights_kind;

/* Beside each parameter NAME, a checkpoint has AdamW's moments, and any EMA, as PREFIX + NAME. */
#define MT_OPTIMIZER_PREFIX "optimizer."
#define MT_FIRST_MOMENT_PREFIX MT_OPTIMIZER_PREFIX "exp_avg."
#define MT_SECOND_MOMENT_PREFIX MT_OPTIMIZER_PREFIX "exp_avg_sq."
#define MT_EMA_TENSOR_PREFIX "ema."

/* The outcome of a validation, for choosing the best weights. */
typedef struct mt_score {
    double metric;   /* negated if greater is better; infinite before the first validation */
    int64_t skipped; /* bad samples that the validation left out */
} mt_score;

/* What early stopping remembers. It counts only validations that are on the run's schedule. */
typedef struct mt_plateau {
    int64_t step;        /* of the last validation that improved; 0 if none has */
    mt_score score;      /* of that validation */
    int64_t validations; /* since then */
} mt_plateau;

/* How far a run has come. With the tensors and the settings, this is all that resuming needs. */
typedef struct mt_progress {
    int64_t step;            /* optimiser steps taken */
    int64_t epoch, position; /* epochs finished, and samples taken from the next one */
    int64_t updates;         /* steps that changed the weights, which is Adam's t */
    int64_t skips_in_a_row;  /* latest steps whose gradient was not finite */
    int64_t owes_validation; /* 1 if the validation that follows this step was cut short; else 0 */
    mt_score best;           /* of the best validation so far */
    mt_plateau plateau;      /* zero in a run that has never had early stopping */
} mt_progress;

enum { MT_CHECKPOINT_ENTRIES = 16, MT_NUMBER_BYTES = 32 };

/* A checkpoint's metadata entries, with room for the text of their numbers. */
typedef struct mt_checkpoint_metadata {
    mt_metadata entries[MT_CHECKPOINT_ENTRIES];
    int count; /* of the entries that are filled */
    char numbers[MT_CHECKPOINT_ENTRIES][MT_NUMBER_BYTES];
} mt_checkpoint_metadata;

/* Fills the metadata, with a blank checksum. It points to `model` and `recipe`. Does not allocate. */
void mt_checkpoint_describe(mt_checkpoint_metadata *out, const mt_progress *progress, const char *model,
                            const char *recipe, bool has_frozen);
/* Reads a checkpoint's progress and recipe. For a file of weights alone, from any program, it succeeds and
 * leaves both as they are. The caller puts the file's name before an error's message. */
mt_status mt_checkpoint_parse(const mt_tensor_file *file, mt_progress *progress, json_t **recipe,
                              mt_error *err);

#endif
