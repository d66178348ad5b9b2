/* tracks.h - read tables of frame, id, x, y into linked points, and find the windows that they hold.
 *
 * A window is one sample: one agent over time_len + future_len consecutive steps. It is identified by its
 * present point. Windows are in order of file, id and frame, whatever the order of the rows. The same id in
 * two files is two agents. */
#ifndef MT_SCENE_ENCODER_TRACKS_H
#define MT_SCENE_ENCODER_TRACKS_H

#include "data/kinds.h"
#include "scene/config.h"

/* The settings of the model "scene_encoder". Each field is a key, which its help in model.c explains. */
typedef struct mt_track_config {
    mt_scene_config scene;
    const char *data_format;
    double track_frame_step, track_mirror_prob, track_noise;
} mt_track_config;

typedef struct mt_track_point mt_track_point;

/* One row of a table: where one agent is in one frame. */
struct mt_track_point {
    double frame, x, y;
    double id; /* NaN if the id is not a number */
    const char *id_text, *path;
    int64_t line;                         /* of the row, in the file `path` */
    const mt_track_point *before, *after; /* the agent's points a step earlier and later; NULL at a gap */
    const mt_track_point *const *crowd;   /* all the file's points in the same frame */
    int64_t crowd_size;
    int64_t steps_behind, steps_ahead; /* how far `before` and `after` can be followed */
};

typedef struct mt_tracks {
    mt_collection collection;
    const mt_track_point **windows; /* each sample's present point */
} mt_tracks;

/* The format of such tables, for a model whose state starts with an mt_track_config. */
extern const mt_data_format mt_track_format;

#endif
