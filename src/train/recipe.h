/* recipe.h - all that decides a run's result, as JSON, and how two recipes differ.
 *
 *   settings        every key that is not incidental
 *   resolved        what incidental ones came to: the kind of device, and the micro-batch's size
 *   normalization   the model's
 *   data            for each set, its count and fingerprint
 *
 * It has no path, time or thread count, so equal runs write equal checkpoints. */
#ifndef MT_TRAIN_RECIPE_H
#define MT_TRAIN_RECIPE_H

#include "train/setup.h"

/* A list for a message. */
typedef struct mt_phrases {
    int count;
    char text[1200];
} mt_phrases;

/* Adds "NAME is NOW", and then "but was WAS" unless that is NULL. */
void mt_phrases_add(mt_phrases *phrases, const char *name, const json_t *now, const json_t *was);

/* After mt_setup_plan. It reads a few of the validation set's samples. */
mt_status mt_recipe_make(const mt_setup *setup, json_t **out, mt_error *err);
/* A longer run is no difference. */
void mt_recipe_compare(const mt_setup *setup, json_t *now, json_t *was, mt_phrases *differences);
/* The size of its training set. */
int64_t mt_recipe_samples(const json_t *recipe);

#endif
