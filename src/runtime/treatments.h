/* treatments.h - decide from the settings which parameters are frozen, and each other's rate and decay. */
#ifndef MT_RUNTIME_TREATMENTS_H
#define MT_RUNTIME_TREATMENTS_H

#include "runtime/setup.h"

/* Whether the job trains, with settings that treat some parameters differently from others. */
bool mt_treatments_differ(const mt_setup *setup);
/* Gives each parameter its treatment and its new offset, and tells the user what each prefix covers. The
 * programs must have been built once, to declare the parameters, and must be built again afterwards. */
mt_status mt_assign_treatments(mt_setup *setup, mt_error *err);

#endif
