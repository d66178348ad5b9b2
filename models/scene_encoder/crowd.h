/* crowd.h - the agents that are there at one tick, and the search for the nearest of them.
 *
 * A large crowd is a k-d tree, so a search takes logarithmic time. Its result is that of comparing every
 * distance. Nothing here allocates. */
#ifndef MT_SCENE_ENCODER_CROWD_H
#define MT_SCENE_ENCODER_CROWD_H

#include "scene_encoder/points.h"

/* A node of the tree. Node n has the children 2n + 1 and 2n + 2, each with half of its members. */
typedef struct mt_crowd_box {
    double low[MT_SPACE], high[MT_SPACE]; /* the bounds of its members */
    const mt_track_point *first;          /* the member with the lowest id */
} mt_crowd_box;

typedef struct mt_crowd {
    const mt_track_point **members; /* each agent's latest point */
    int64_t count;
    mt_crowd_box *boxes; /* mt_crowd_boxes(count) of them */
} mt_crowd;

typedef struct mt_neighbor {
    const mt_track_point *now;
    double distance; /* squared */
} mt_neighbor;

/* The boxes that a crowd needs: none if it is small. */
int64_t mt_crowd_boxes(int64_t count);
/* Reorders the members, and fills the boxes. */
void mt_crowd_build(mt_crowd *crowd);
/* Finds up to `most` other agents in the crowd of `ego`, nearest first, and returns their number. A tie goes
 * to the lower id. */
int64_t mt_find_nearest(const mt_track_point *ego, int64_t most, mt_neighbor *nearest);

#endif
