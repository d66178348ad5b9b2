/* inputs.h - list the files that a job reads, so that none of its outputs replaces one. */
#ifndef MT_RUNTIME_INPUTS_H
#define MT_RUNTIME_INPUTS_H

#include "format/overwrite.h"
#include "runtime/setup.h"

/* Adds the settings files, the starting weights, the open data sets and the other paths in the settings.
 * train_set_list is added even if the job does not open it. */
mt_status mt_list_named_inputs(const mt_setup *setup, mt_input_files *inputs, mt_error *err);
/* Adds those, and each file of the open data sets, with its companions, such as labels. */
mt_status mt_list_inputs(const mt_setup *setup, mt_input_files *inputs, mt_error *err);

#endif
