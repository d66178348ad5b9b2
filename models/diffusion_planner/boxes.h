/* boxes.h - whether and how far rectangles in the plane meet. Points are complex numbers. */
#ifndef MT_DIFFUSION_PLANNER_BOXES_H
#define MT_DIFFUSION_PLANNER_BOXES_H

#include <complex.h>
#include <stdbool.h>

typedef struct mt_box {
    double complex corners[4]; /* anticlockwise */
} mt_box;

static inline double complex mt_complex_at(const float *pair)
{
    return pair[0] + pair[1] * I;
}

mt_box mt_box_around(double complex centre, double complex heading, double length, double width);
/* How deep two boxes overlap, by the separating axis test: the least overlap of their projections on any
 * edge. 0 if they are apart. */
double mt_boxes_overlap(const mt_box *a, const mt_box *b);
bool mt_segment_meets_box(double complex start, double complex end, const mt_box *box);

#endif
