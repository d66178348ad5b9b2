/* table.h - read the rows of one file, or of columns in memory, into tracks of points, which are not yet
 * linked by steps. */
#ifndef MT_SCENE_ENCODER_TABLE_H
#define MT_SCENE_ENCODER_TABLE_H

#include "data/kinds.h"
#include "format/describe.h"
#include "scene_encoder/points.h"

enum { MT_TRACK_NAME_BYTES = 208 };

/* Fills `file`, whose path is set, in spec->heap: from `arrays`, or if that is NULL from the path. If it
 * fails, *lacking is what the file lacks to be a table of tracks at all, such as "columns of positions", or
 * else NULL. */
mt_status mt_read_track_table(mt_track_file *file, const mt_arrays *arrays, const mt_set_spec *spec,
                              const char **lacking, mt_error *err);
/* The most rows that a table in a reserved heap may have: enough for `most_samples` windows that share no
 * row, and many more. */
int64_t mt_most_table_rows(const mt_track_config *config, int64_t most_samples);
/* Writes "id 7", or "recording 2, id 7" if the file has several. Returns `room`. */
const char *mt_track_name(const mt_track *track, char room[MT_TRACK_NAME_BYTES]);

#endif
