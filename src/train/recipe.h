/* recipe.h - all that decides a run's result, as JSON, and how two recipes differ.
 *
 *   settings        every key that is not incidental
 *   resolved        what the incidental keys came to: the kind of device, and the micro-batch's size
 *   normalization   what the model worked out from the data
 *   data            for each set, its count and fingerprint
 *   ranks           how many shared each batch, if more than one did
 *   dropout_masks   the version of dropout's masks; see masks.h
 *
 * It has no path, time or thread count, so equal runs write equal checkpoints. */
#ifndef MT_TRAIN_RECIPE_H
#define MT_TRAIN_RECIPE_H

#include "runtime/setup.h"
#include "settings/diff.h"

/* Makes the recipe of a planned job. It reads a few samples of the validation set, for their fingerprint. */
mt_status mt_recipe_make(const mt_setup *setup, json_t **out, mt_error *err);
/* Adds to `differences` how the recipe `now` differs from a checkpoint's. More epochs are no difference. */
void mt_recipe_compare(const mt_setup *setup, json_t *now, json_t *was, mt_settings_diff *differences);
/* How many of the samples that were read for a set's fingerprint were bad. `key` names the set. */
int64_t mt_recipe_found_bad(const json_t *recipe, const char *key);
/* The number of samples in a recipe's training set. */
int64_t mt_recipe_samples(const json_t *recipe);

#endif
