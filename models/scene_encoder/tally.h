/* tally.h - count the rows and agents of a set that gave no window, and tell the user why. */
#ifndef MT_SCENE_ENCODER_TALLY_H
#define MT_SCENE_ENCODER_TALLY_H

#include "data/kinds.h"
#include "scene_encoder/points.h"

typedef enum mt_loss_cause {
    MT_LOST_POSITION, /* the row has none */
    MT_LOST_REPEAT,   /* the row repeats another */
    MT_LOST_SHORT,    /* the track has too few rows */
    MT_LOST_GAP,      /* gaps cut the track into pieces */
    MT_LOST_RATE,     /* the agent has a step of its own */
    MT_LOST_EARLIER,  /* only the track's end was asked for */
    MT_LOSS_CAUSES
} mt_loss_cause;

typedef struct mt_loss {
    int64_t rows, agents;    /* that are in no window */
    const mt_track *example; /* may be NULL */
} mt_loss;

/* A zeroed tally is empty. */
typedef struct mt_tally {
    int64_t rows, agents;
    mt_loss losses[MT_LOSS_CAUSES];
    int64_t cut_windows; /* that the tracks would give besides, if they had no gaps */
    double shortest_gap; /* in frames, among those gaps; 0 if there is none */
} mt_tally;

/* Adds what a file lost before it had tracks. */
void mt_tally_file(mt_tally *tally, const mt_track_file *file);
/* Adds a track whose points have `is_in_window` set. `wants_all` says whether all its windows were wanted. */
void mt_tally_track(mt_tally *tally, const mt_track *track, const mt_scene_config *config, bool wants_all);
/* Logs the totals, and a line for each cause. */
void mt_tally_log(const mt_tally *tally, const mt_set_spec *spec);

#endif
