/* array_set.h - a data set that is a caller's arrays, under the names and shapes that the model's files have.
 *
 * Where a file holds one sample, the arrays are those of one file, or of several stacked on a first axis.
 * Where a file holds many, they are those of one file. Their values are not copied, unless the format has to
 * put them in another order. A source may stand for the arrays. */
#ifndef MT_DATA_ARRAY_SET_H
#define MT_DATA_ARRAY_SET_H

#include "data/kinds.h"

/* Opens the set that a program has made the value of spec->key. Fails, with the way out, if the settings only
 * record such a set. After a failure too, free the set. */
mt_status mt_open_memory_set(mt_set *set, const mt_settings *settings, const mt_set_spec *spec,
                             mt_error *err);

/* Allocates all that filling will need, for predicting up to `most_samples` at a time. The model must have
 * declared its batch layout. The set has a count of 0. After a failure too, free the set. */
mt_status mt_reserve_array_set(mt_set *set, const mt_set_spec *spec, int64_t most_samples, mt_error *err);
/* Makes the set the samples of `arrays`, however many, which the model's reader then takes as any other
 * source. Their data must last for as long as they are read. Does not allocate, and logs only until it has
 * succeeded once. After a failure the set has a count of 0, and can be filled again. */
mt_status mt_fill_array_set(mt_set *set, const mt_set_spec *spec, const mt_arrays *arrays, mt_error *err);
/* Whether the set was last filled with arrays of these very names, types, shapes and addresses. Filling may
 * look at all values, so a caller who goes through the same ones in parts should fill only once. */
bool mt_array_set_holds(const mt_set *set, const mt_arrays *arrays);

#endif
