/* tracks.h - tables of frame, id, x, y, as linked points and the windows that they hold.
 *
 * A window is one agent over time_len + future_len consecutive steps, and goes by its present point.
 * Windows are in order of file, id and frame, however the rows were. Ids count within a file. */
#ifndef MT_SCENE_ENCODER_TRACKS_H
#define MT_SCENE_ENCODER_TRACKS_H

#include "data/kinds.h"
#include "scene/config.h"

typedef struct mt_track_config {
    mt_scene_config scene;
    const char *data_format;
    double track_frame_step, track_mirror_prob, track_noise;
} mt_track_config;

typedef struct mt_track_point mt_track_point;

struct mt_track_point {
    double frame, x, y;
    double id; /* NaN if it is text */
    const char *id_text, *path;
    int64_t line;
    const mt_track_point *before, *after; /* a step away; NULL at a gap */
    const mt_track_point *const *crowd;   /* all the file's points of that frame */
    int64_t crowd_size;
    int64_t steps_behind, steps_ahead;
};

typedef struct mt_tracks {
    mt_collection collection;
    const mt_track_point **windows;
} mt_tracks;

/* For a model whose state starts with an mt_track_config. */
extern const mt_data_format mt_track_format;

#endif
