/* validation.h - what a job validates on when the settings name no second set. */
#ifndef MT_RUNTIME_VALIDATION_H
#define MT_RUNTIME_VALIDATION_H

#include "runtime/setup.h"

/* Settles valid_share, so that the run records it. If the training set's files have a split for validation,
 * points valid_set_list at the very string of train_set_list instead. `spec` is that of the training set,
 * which has not been opened. */
mt_status mt_choose_validation(mt_setup *setup, const mt_set_spec *spec, mt_error *err);
/* Whether the job's validation samples are a share of train_set_list. */
bool mt_holds_out_share(const mt_setup *setup);
/* Whether train_set_list names files, and valid_set_list names no others. */
bool mt_shares_files(const mt_setup *setup);
/* Calls mt_set_divide for that share, on a set that train_set_list gave, and tells the user. */
mt_status mt_hold_out_share(const mt_setup *setup, mt_set *set, mt_set *held, mt_error *err);

#endif
