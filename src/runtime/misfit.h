/* misfit.h - the way out when a file of weights does not fit the model that the settings describe. */
#ifndef MT_RUNTIME_MISFIT_H
#define MT_RUNTIME_MISFIT_H

#include "runtime/setup.h"

enum { MT_ADVICE_BYTES = 640 };

/* Counts of the model's parameters, by how they compare with the starting file. */
typedef struct mt_misfit {
    int64_t found;         /* in the file, with any shape */
    int64_t wrong;         /* missing or misshapen */
    int64_t misshapen;     /* in the file with another shape */
    int64_t wrong_in_head; /* those of `wrong` that have the model's optional_prefix */
} mt_misfit;

/* Both write advice that can follow a colon, and return `advice`. The starting file must be open. */
const char *mt_advise_on_misfit(const mt_setup *setup, mt_misfit misfit, char advice[MT_ADVICE_BYTES]);
/* For a file with a tensor that looks like the model's, and is not one of its parameters. */
const char *mt_advise_on_spare_tensor(const mt_setup *setup, char advice[MT_ADVICE_BYTES]);

#endif
