/* masks.h - the version of dropout's masks, which a checkpoint's recipe records.
 *
 * Masks of any version drop values at the same rate, so a run may go on with newer ones. It then no longer
 * repeats the bits of a run that was never stopped, and the user is told so. */
#ifndef MT_TRAIN_MASKS_H
#define MT_TRAIN_MASKS_H

#include "runtime/setup.h"

#define MT_MASKS_KEY "dropout_masks"

/* Raise it when base/dropout.h comes to drop other values. A recipe without the key had version 1. */
enum { MT_MASK_VERSION = 2 };

/* For a planned job that resumes: if it uses dropout or drop path, and its checkpoint was trained with masks
 * of another version, say so. */
void mt_log_if_masks_differ(const mt_setup *setup);

#endif
