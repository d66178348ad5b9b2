/* split.h - where a job finds the samples that the key `split` asks for. */
#ifndef MT_RUNTIME_SPLIT_H
#define MT_RUNTIME_SPLIT_H

#include "runtime/setup.h"

/* Given the spec and the path of a job's valid_set as valid_set_list has them, changes both to follow the key
 * `split`. Refuses a split in a job that does not evaluate, and one that the format cannot have. */
mt_status mt_follow_split(const mt_setup *setup, mt_set_spec *spec, const char **where, mt_error *err);

#endif
