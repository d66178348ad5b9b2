/* tracks.h - open tables of frame, id, x, y as a data set, and find the windows that they hold.
 *
 * A window is one sample: one agent over time_len + future_len consecutive steps. It is identified by its
 * present point. A set that is opened only for prediction may also have forecasts: windows whose future is
 * not all known. Windows are in order of file, recording, id and frame, whatever the order of the rows. The
 * same id in two files or recordings is two agents. */
#ifndef MT_SCENE_ENCODER_TRACKS_H
#define MT_SCENE_ENCODER_TRACKS_H

#include "data/kinds.h"
#include "scene_encoder/points.h"

typedef struct mt_tracks {
    mt_collection collection;
    const mt_track_point **windows; /* each sample's present point */
    bool has_recordings;            /* some file has more than one */
} mt_tracks;

/* The format of such tables, for a model whose state starts with an mt_track_config. */
extern const mt_data_format mt_track_format;

#endif
