/* geometry.h - errors of poses in the plane, one pose at a time. Both back ends compile these functions,
 * so that they do the same arithmetic. */
#ifndef MT_GRAPH_GEOMETRY_H
#define MT_GRAPH_GEOMETRY_H

#include "base/numeric.h"

#include <math.h>

enum { MT_POSE = 4 }; /* floats in a pose: x, y, and its heading's cosine and sine */
/* A pose's errors: its absolute offset along the target's heading and across it, and the squared distance
 * between the two headings as vectors. */
enum { MT_ALONG, MT_ACROSS, MT_TURNED, MT_POSE_ERRORS };
/* A box is a rectangle that moves with a pose. The pose is one end of a span that lies along the heading,
 * and the rectangle's centre is the middle of that span. With a span of 0, the box is centred on the pose. */
enum { MT_BOX_SPAN, MT_BOX_LENGTH, MT_BOX_WIDTH, MT_BOX_SIZES };
enum { MT_SEGMENT = 4 }; /* floats in a segment: x and y of its start, then of its end */

typedef struct mt_point {
    float x, y;
} mt_point;

MT_INLINE float mt_sign_of(float value)
{
    return (float)((value > 0) - (value < 0));
}

/* The pose's position in the target's frame: x along the target's heading, and y to its left. */
MT_INLINE mt_point mt_gap_in_frame(const float *pose, const float *target)
{
    float x = pose[0] - target[0];
    float y = pose[1] - target[1];
    mt_point gap = {x * target[2] + y * target[3], y * target[2] - x * target[3]};
    return gap;
}

/* Write the pose's MT_POSE_ERRORS errors. */
MT_INLINE void mt_pose_errors(const float *pose, const float *target, float *errors)
{
    mt_point gap = mt_gap_in_frame(pose, target);
    float u = pose[2] - target[2];
    float v = pose[3] - target[3];
    errors[MT_ALONG] = fabsf(gap.x);
    errors[MT_ACROSS] = fabsf(gap.y);
    errors[MT_TURNED] = u * u + v * v;
}

/* Given dy, the gradients of the errors, write the gradients of the pose's MT_POSE floats. */
MT_INLINE void mt_pose_error_grads(const float *dy, const float *pose, const float *target, float *grads)
{
    mt_point gap = mt_gap_in_frame(pose, target);
    float along = dy[MT_ALONG] * mt_sign_of(gap.x);
    float across = dy[MT_ACROSS] * mt_sign_of(gap.y);
    grads[0] = along * target[2] - across * target[3];
    grads[1] = along * target[3] + across * target[2];
    grads[2] = 2 * dy[MT_TURNED] * (pose[2] - target[2]);
    grads[3] = 2 * dy[MT_TURNED] * (pose[3] - target[3]);
}

/* Floors under a squared length and under a heading's length, which keep divisions finite. */
#define MT_LEAST_SQUARE 1e-8F
#define MT_LEAST_HEADING 1e-6F

/* The vector to `point` from the nearest point of a segment. The segment runs from `start` to start +
 * along, and `inverse_square` is 1 / |along|^2. */
MT_INLINE mt_point mt_gap_to_segment(mt_point point, mt_point start, mt_point along, float inverse_square)
{
    float x = point.x - start.x;
    float y = point.y - start.y;
    float share = fminf(fmaxf((x * along.x + y * along.y) * inverse_square, 0), 1);
    mt_point gap = {x - share * along.x, y - share * along.y};
    return gap;
}

/* A search for the point on a box's outline that is nearest to any segment. Positions are relative to the
 * pose, since floats are most precise near 0. */
typedef struct mt_nearest {
    mt_point origin;           /* the pose's position */
    mt_point heading;          /* the pose's heading, scaled to length 1 */
    float length;              /* the heading's length before that */
    float middle, front, side; /* the box's centre along the heading, and half its length and width */
    float margin;              /* the distance below which a segment counts */
    float reach;               /* no segment counts that is further than this from the box's centre */
    float square;              /* the least squared distance so far */
    mt_point place;            /* the point of the outline that has it, in the box's frame */
    mt_point gap;              /* the vector from the segment to that point */
} mt_nearest;

MT_INLINE mt_nearest mt_start_search(const float *pose, const float *box, float margin)
{
    float length = sqrtf(pose[2] * pose[2] + pose[3] * pose[3]);
    float inverse = 1 / fmaxf(length, MT_LEAST_HEADING);
    float front = box[MT_BOX_LENGTH] / 2;
    float side = box[MT_BOX_WIDTH] / 2;
    mt_nearest n = {{pose[0], pose[1]},
                    {pose[2] * inverse, pose[3] * inverse},
                    length,
                    box[MT_BOX_SPAN] / 2,
                    front,
                    side,
                    margin,
                    1.001F * (margin + sqrtf(front * front + side * side)),
                    INFINITY,
                    {0, 0},
                    {0, 0}};
    return n;
}

/* A rectangle whose sides lie along the axes. */
typedef struct mt_bounds {
    mt_point low, high;
} mt_bounds;

/* Bounds that every segment within the search's reach touches. They are not relative to the pose, so they
 * have room for the rounding of large positions. */
MT_INLINE mt_bounds mt_bounds_of_search(const mt_nearest *n)
{
    mt_point centre = {n->origin.x + n->middle * n->heading.x, n->origin.y + n->middle * n->heading.y};
    float reach = fabsf(n->reach) + 1e-6F * (fabsf(centre.x) + fabsf(centre.y));
    mt_bounds bounds = {{centre.x - reach, centre.y - reach}, {centre.x + reach, centre.y + reach}};
    return bounds;
}

/* False only if the segment lies wholly beyond one side of the bounds. */
MT_INLINE bool mt_may_touch(const mt_bounds *b, const float *s)
{
    return !((s[0] < b->low.x && s[2] < b->low.x) || (s[0] > b->high.x && s[2] > b->high.x) ||
             (s[1] < b->low.y && s[3] < b->low.y) || (s[1] > b->high.y && s[3] > b->high.y));
}

/* Keep the point (ahead, left) of the box's frame if it is the nearest to a segment so far. */
MT_INLINE void mt_try_point(mt_nearest *n, float ahead, float left, mt_point start, mt_point along,
                            float inverse_square)
{
    mt_point place = {ahead, left};
    mt_point point = {ahead * n->heading.x - left * n->heading.y, ahead * n->heading.y + left * n->heading.x};
    mt_point gap = mt_gap_to_segment(point, start, along, inverse_square);
    float square = gap.x * gap.x + gap.y * gap.y;
    bool is_nearer = square < n->square;
    n->square = is_nearer ? square : n->square;
    n->place = is_nearer ? place : n->place;
    n->gap = is_nearer ? gap : n->gap;
}

/* Try `edge_points` evenly spaced points on each edge of the box, starting at a corner, against a segment. */
MT_INLINE void mt_try_segment(mt_nearest *n, const float *s, int edge_points)
{
    mt_point centre = {n->middle * n->heading.x, n->middle * n->heading.y};
    mt_point start = {s[0] - n->origin.x, s[1] - n->origin.y};
    mt_point along = {s[2] - s[0], s[3] - s[1]};
    float inverse_square = 1 / fmaxf(along.x * along.x + along.y * along.y, MT_LEAST_SQUARE);
    mt_point gap = mt_gap_to_segment(centre, start, along, inverse_square);
    int tried = gap.x * gap.x + gap.y * gap.y <= n->reach * n->reach ? edge_points : 0;
    for (int i = 0; i < tried; i++) {
        float share = 1 - 2 * (float)i / (float)edge_points;
        mt_try_point(n, n->middle + n->front, share * n->side, start, along, inverse_square);
        mt_try_point(n, n->middle + share * n->front, -n->side, start, along, inverse_square);
        mt_try_point(n, n->middle - n->front, -share * n->side, start, along, inverse_square);
        mt_try_point(n, n->middle - share * n->front, n->side, start, along, inverse_square);
    }
}

/* End a search. Returns max(0, margin - distance), for the distance from the box to the nearest segment that
 * was tried, and writes that result's gradient by the pose to `grads`. */
MT_INLINE float mt_intrusion(const mt_nearest *n, float *grads)
{
    float inverse = 1 / fmaxf(n->length, MT_LEAST_HEADING);
    float distance = sqrtf(fmaxf(n->square, MT_LEAST_SQUARE));
    float scale = distance < n->margin && n->square >= MT_LEAST_SQUARE ? -1 / distance : 0;
    float by_cos = scale * (n->gap.x * n->place.x + n->gap.y * n->place.y);
    float by_sin = scale * (n->gap.y * n->place.x - n->gap.x * n->place.y);
    float lengthwise = n->length >= MT_LEAST_HEADING ? by_cos * n->heading.x + by_sin * n->heading.y : 0;
    grads[0] = scale * n->gap.x;
    grads[1] = scale * n->gap.y;
    grads[2] = (by_cos - lengthwise * n->heading.x) * inverse;
    grads[3] = (by_sin - lengthwise * n->heading.y) * inverse;
    return fmaxf(n->margin - distance, 0);
}

#endif
