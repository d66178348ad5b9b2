/* checkpoint.h - what a checkpoint's names and metadata mean. docs/checkpoints.md gives the format. */
#ifndef MT_CHECKPOINT_CHECKPOINT_H
#define MT_CHECKPOINT_CHECKPOINT_H

#include "format/safetensors.h"

#include <jansson.h>

/* A file of weights alone, and a checkpoint. A change that an earlier release would misread needs another. */
#define MT_NORMALIZATION_KEY "mixtrain_normalization" /* in a file of weights */
#define MT_VERSION_KEY "mixtrain_format"
#define MT_WEIGHTS_VERSION "1"
#define MT_CHECKPOINT_VERSION "2"

#define MT_OPTIMIZER_PREFIX "optimizer."
#define MT_FIRST_MOMENT_PREFIX MT_OPTIMIZER_PREFIX "exp_avg."
#define MT_SECOND_MOMENT_PREFIX MT_OPTIMIZER_PREFIX "exp_avg_sq."
#define MT_EMA_TENSOR_PREFIX "ema."

typedef struct mt_progress {
    int64_t step;            /* steps taken */
    int64_t epoch, position; /* epochs finished, and samples taken of the next */
    int64_t updates;         /* steps that changed the weights: Adam's t */
    int64_t skips_in_a_row;
    int64_t owes_validation; /* 1 if the one that follows this step was cut short */
    double best_metric;      /* the least is best, so one that should be great is negated */
} mt_progress;

enum { MT_CHECKPOINT_ENTRIES = 11, MT_NUMBER_BYTES = 32 };

typedef struct mt_checkpoint_metadata {
    mt_metadata entries[MT_CHECKPOINT_ENTRIES];
    char numbers[MT_CHECKPOINT_ENTRIES][MT_NUMBER_BYTES];
} mt_checkpoint_metadata;

/* With a blank checksum. It keeps pointers to the two texts. Does not allocate. */
void mt_checkpoint_describe(mt_checkpoint_metadata *out, const mt_progress *progress, const char *model,
                            const char *recipe);
/* *recipe stays NULL for a file of weights alone, ours or not. Messages have no subject. */
mt_status mt_checkpoint_parse(const mt_tensor_file *file, mt_progress *progress, json_t **recipe,
                              mt_error *err);

#endif
