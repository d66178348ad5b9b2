/* predict_npz.h - join a predictor's outputs for one batch after another into one .npz file.
 *
 * The first array goes to the file as it comes. The others wait in nameless files beside it, so the memory
 * that this takes does not grow with the set. */
#ifndef MT_COMMANDS_PREDICT_NPZ_H
#define MT_COMMANDS_PREDICT_NPZ_H

#include "format/named_arrays.h"
#include "format/npz_write.h"

#include <stdio.h>

/* One array of the file, so far. */
typedef struct mt_joined_array {
    char name[MT_ARRAY_NAME_BYTES];
    mt_value_type type;
    mt_dims dims;
    FILE *waiting;   /* its values, or its texts with their NULs; NULL for the first array */
    int64_t longest; /* the bytes of its longest text */
} mt_joined_array;

typedef struct mt_npz_predictions {
    mt_npz_writer npz;
    int count;
    mt_joined_array arrays[MT_MAX_NAMED_ARRAYS];
} mt_npz_predictions;

/* If this succeeds, mt_npz_predictions_finish must follow. */
mt_status mt_npz_predictions_start(mt_npz_predictions *file, const char *path, mt_error *err);
/* Appends the outputs for the samples from number `first` on. */
mt_status mt_npz_predictions_add(mt_npz_predictions *file, const mt_arrays *outputs, int64_t first,
                                 mt_error *err);
/* As mt_npz_finish. */
mt_status mt_npz_predictions_finish(mt_npz_predictions *file, mt_status written, mt_error *err);

#endif
