/* paths.h - where an agent is on a window's map, at each of the window's steps.
 *
 * An agent on the ego's clock is where its rows say. Any other is interpolated to the ego's frames. Its past
 * and present never draw on a row after the present tick: beyond its latest row, it keeps its velocity.
 * Nothing here allocates. */
#ifndef MT_SCENE_ENCODER_PATHS_H
#define MT_SCENE_ENCODER_PATHS_H

#include "scene_encoder/globe.h"

typedef struct mt_path {
    mt_place *now;         /* the present, with room for time_len - 1 places before it and future_len after */
    int64_t behind, ahead; /* how many of those are known */
} mt_path;

/* Fills the path of the agent whose latest point is `latest`, in the window whose present is `ego`. */
void mt_trace_path(mt_path *path, const mt_scene_config *config, const mt_map *map,
                   const mt_track_point *latest, const mt_track_point *ego);

#endif
