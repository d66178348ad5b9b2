/* points.h - a table of tracks in memory: a file holds tracks, and a track holds points. */
#ifndef MT_SCENE_ENCODER_POINTS_H
#define MT_SCENE_ENCODER_POINTS_H

#include "base/memory.h"
#include "format/iso_time.h"
#include "scene/config.h"

enum { MT_SPACE = 3 }; /* the coordinates of a point */

/* The settings of the model "scene_encoder". Each field is a key, which its help in model.c explains. */
typedef struct mt_track_config {
    mt_scene_config scene;
    const char *data_format, *track_columns, *track_predict;
    double track_frame_step, track_max_gap, track_mirror_prob, track_noise;
} mt_track_config;

/* An id, or a recording's name. */
typedef struct mt_label {
    double number;    /* NaN if it cannot be read as one */
    const char *text; /* NULL if it is a whole number */
} mt_label;

/* One row of a table: where one agent is in one frame. */
typedef struct mt_track_point {
    double frame;
    double at[MT_SPACE]; /* x, y and 0; or for degrees, metres from the Earth's centre */
    const struct mt_track *track;
    struct mt_track_point *before, *after; /* the agent's points a step earlier and later; NULL at a gap */
    int64_t steps_behind, steps_ahead;     /* how far `before` and `after` can be followed */
    int64_t tick;                          /* the index of its crowd in the file */
    bool precedes_unknown;                 /* the agent's next row has no position */
    bool reaches_next; /* no gap lies between it and the track's next point, so they may be interpolated */
    bool is_in_window; /* as a step of the window's own agent */
} mt_track_point;

/* One agent of one recording. */
typedef struct mt_track {
    const struct mt_track_file *file;
    mt_label recording, id;
    mt_track_point *points; /* its rows that have a position, by frame; at least one */
    int64_t count;
    bool starts_recording;
    double step;     /* its recording's, in frames */
    double own_step; /* in frames, if it keeps a steady rate that is slower than that; else 0 */
    double
        row_steps; /* the steps from one row of its recording to the next: 1, or less if some are skipped */
    /* The rows without a position that follow its last point, and the frame of the first of them. */
    int64_t unknown_rows;
    double unknown_frame;
} mt_track;

typedef struct mt_track_file {
    const char *path;
    mt_track *tracks;       /* by recording, then id */
    mt_track_point *points; /* those of all the tracks, in their order */
    int64_t track_count, count;
    int64_t recordings;
    const struct mt_crowd *crowds; /* for each tick, the agents that are there */
    mt_time_form time;             /* how the frames were written */
    bool in_degrees;
    bool counts_to_360;    /* its longitudes run from 0 to 360, and not from -180 to 180 */
    bool order_is_assumed; /* neither a header nor track_columns names its columns */
    /* What gave no point: rows without a position, repeated rows, and agents that never have a position. */
    int64_t without_position, repeats, unseen_agents;
    int64_t uneven_steps; /* steps that are too long or too short, but were taken as steps */
    /* The memory that it keeps, and the most that it has needed at any time while it was read. */
    int64_t bytes, peak_bytes;
} mt_track_file;

/* Notes that the file now needs `work_bytes` besides what it keeps. */
static inline void mt_note_work(mt_track_file *file, int64_t work_bytes)
{
    if (file->bytes + work_bytes > file->peak_bytes)
        file->peak_bytes = file->bytes + work_bytes;
}

/* Returns -1, 0 or 1, as for qsort. */
static inline int mt_compare(double a, double b)
{
    return (a > b) - (a < b);
}

#endif
