/* array_set.h - a data set that is a caller's arrays, under the names and shapes that the model's files have.
 *
 * Where a file holds one sample, the arrays are those of one file, or of several stacked on a first axis.
 * Where a file holds many, they are those of one file. Their values are not copied, unless the format has to
 * put them in another order. */
#ifndef MT_DATA_ARRAY_SET_H
#define MT_DATA_ARRAY_SET_H

#include "data/kinds.h"

/* Allocates all that filling will need, for predicting up to `most_samples` at a time. The set has a count of
 * 0. After a failure too, free the set. */
mt_status mt_reserve_array_set(mt_set *set, const mt_set_spec *spec, int64_t most_samples, mt_error *err);
/* Makes the set the samples of `arrays`, however many, which the model's reader then takes as any other
 * source. `arrays` must last for as long as they are read. Does not allocate or log. After a failure the set
 * has a count of 0, and can be filled again. */
mt_status mt_fill_array_set(mt_set *set, const mt_set_spec *spec, const mt_arrays *arrays, mt_error *err);

/* For the reader of a format with one sample per file: gives the arrays of a source whose `in_memory` is set,
 * as that sample's file would hold them. They may lie in `room`, which is the reader's own. */
mt_status mt_source_arrays(mt_source source, mt_arrays *room, const mt_arrays **out, mt_error *err);

#endif
