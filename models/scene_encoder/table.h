/* table.h - read the rows of one file into tracks of points, which are not yet linked by steps. */
#ifndef MT_SCENE_ENCODER_TABLE_H
#define MT_SCENE_ENCODER_TABLE_H

#include "data/kinds.h"
#include "format/describe.h"
#include "scene_encoder/points.h"

enum { MT_TRACK_NAME_BYTES = 208 };

/* Fills `file`, whose path is set, in spec->heap. If it fails, *is_side_table says whether that is because
 * the file is about something else than positions. */
mt_status mt_read_track_table(mt_track_file *file, const mt_set_spec *spec, bool *is_side_table,
                              mt_error *err);
/* Writes "id 7", or "recording 2, id 7" if the file has several. Returns `room`. */
const char *mt_track_name(const mt_track *track, char room[MT_TRACK_NAME_BYTES]);

#endif
