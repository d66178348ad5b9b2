/* sequence_set.h - the frames of sequence files: .npz files with many samples, stacked on a first axis.
 *
 * A compressed array cannot be entered in the middle. So the frames are unpacked once, at start-up, into
 * records in a temporary file that has no name. That file is then mapped, as a packed set is. A frame that
 * cannot be read is a bad sample like any other, and is reported when it is asked for. */
#ifndef MT_DATA_SEQUENCE_SET_H
#define MT_DATA_SEQUENCE_SET_H

#include "data/kinds.h"

/* Makes a zeroed set an empty one of this kind, for a format that has `sequences`. After a failure too, free
 * the set. */
mt_status mt_open_sequence_set(mt_set *set, const mt_set_spec *spec, mt_error *err);
/* Whether a file is a sequence. False if it cannot be read. */
bool mt_is_sequence(const mt_set *set, const char *path);
/* Appends a sequence's frames, and adds the number that it leaves out to *marked. `notes` is its sidecar,
 * with an object for each frame, or NULL. */
mt_status mt_sequence_set_add(mt_set *set, const char *path, const json_t *notes, int64_t *marked,
                              mt_error *err);
/* Unpacks all the frames. Until then, the set has only their names. */
mt_status mt_sequence_set_unpack(mt_set *set, const mt_set_spec *spec, mt_error *err);

#endif
