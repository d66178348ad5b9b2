/* inputs.h - list the files that a job reads, so that none of its outputs replaces one. Files that a model
 * finds beside these, such as labels, are protected by being of no output's kind. */
#ifndef MT_RUNTIME_INPUTS_H
#define MT_RUNTIME_INPUTS_H

#include "format/overwrite.h"
#include "runtime/setup.h"

/* Adds the settings files, the starting weights, the open data sets and the other paths in the settings. */
mt_status mt_list_named_inputs(const mt_setup *setup, mt_input_files *inputs, mt_error *err);
/* Adds those, and each file of the open data sets. */
mt_status mt_list_inputs(const mt_setup *setup, mt_input_files *inputs, mt_error *err);

#endif
