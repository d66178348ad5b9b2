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

#include "runtime/setup.h"
#include "settings/diff.h"

/* After mt_setup_plan. It reads a few of the validation set's samples. */
mt_status mt_recipe_make(const mt_setup *setup, json_t **out, mt_error *err);
/* A longer run is no difference. */
void mt_recipe_compare(const mt_setup *setup, json_t *now, json_t *was, mt_settings_diff *differences);
/* The size of its training set. */
int64_t mt_recipe_samples(const json_t *recipe);

#endif
