/* geometry.h - errors of poses in the plane, one pose at a time. Both back ends compile this. */
#ifndef MT_GRAPH_GEOMETRY_H
#define MT_GRAPH_GEOMETRY_H

#include "base/numeric.h"

#include <math.h>

enum { MT_POSE = 4 }; /* x, y, cos, sin */
enum { MT_ALONG, MT_ACROSS, MT_TURNED, MT_POSE_ERRORS };
enum { MT_BOX_SPAN, MT_BOX_LENGTH, MT_BOX_WIDTH, MT_BOX_SIZES };
enum { MT_SEGMENT = 4 }; /* x and y of its start, then of its end */

typedef struct mt_point {
    float x, y;
} mt_point;

MT_INLINE float mt_sign_of(float value)
{
    return (float)((value > 0) - (value < 0));
}

/* The gap in position, along the target's heading and to its left. */
MT_INLINE mt_point mt_gap_in_frame(const float *pose, const float *target)
{
    float x = pose[0] - target[0];
    float y = pose[1] - target[1];
    mt_point gap = {x * target[2] + y * target[3], y * target[2] - x * target[3]};
    return gap;
}

MT_INLINE void mt_pose_errors(const float *pose, const float *target, float *errors)
{
    mt_point gap = mt_gap_in_frame(pose, target);
    float u = pose[2] - target[2];
    float v = pose[3] - target[3];
    errors[MT_ALONG] = fabsf(gap.x);
    errors[MT_ACROSS] = fabsf(gap.y);
    errors[MT_TURNED] = u * u + v * v;
}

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

#define MT_LEAST_SQUARE 1e-8F
#define MT_LEAST_HEADING 1e-6F

/* From the nearest point of a segment to `point`. */
MT_INLINE mt_point mt_gap_to_segment(mt_point point, mt_point start, mt_point along, float inverse_square)
{
    float x = point.x - start.x;
    float y = point.y - start.y;
    float share = fminf(fmaxf((x * along.x + y * along.y) * inverse_square, 0), 1);
    mt_point gap = {x - share * along.x, y - share * along.y};
    return gap;
}

/* The search for the point of a box's outline that is nearest to any segment. Positions are relative to
 * the pose's, where floats are finest. */
typedef struct mt_nearest {
    mt_point heading; /* of length 1 */
    float square;
    mt_point place; /* in the box's frame */
    mt_point gap;
} mt_nearest;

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

/* How far a box at `pose` comes within `margin` of the segments, and that number's slopes by the pose. The
 * box's centre is half its span ahead. Each edge is tried at `edge_points` places, from a corner on. */
MT_INLINE float mt_intrusion(const float *pose, const float *box, const float *segments, int64_t count,
                             float margin, int edge_points, float *grads)
{
    float length = sqrtf(pose[2] * pose[2] + pose[3] * pose[3]);
    float inverse = 1 / fmaxf(length, MT_LEAST_HEADING);
    float middle = box[MT_BOX_SPAN] / 2;
    float front = box[MT_BOX_LENGTH] / 2;
    float side = box[MT_BOX_WIDTH] / 2;
    float reach = 1.001F * (margin + sqrtf(front * front + side * side));
    mt_nearest n = {{pose[2] * inverse, pose[3] * inverse}, INFINITY, {0, 0}, {0, 0}};
    mt_point centre = {middle * n.heading.x, middle * n.heading.y};
    for (const float *s = segments; s < segments + count * MT_SEGMENT; s += MT_SEGMENT) {
        mt_point start = {s[0] - pose[0], s[1] - pose[1]};
        mt_point along = {s[2] - s[0], s[3] - s[1]};
        float inverse_square = 1 / fmaxf(along.x * along.x + along.y * along.y, MT_LEAST_SQUARE);
        mt_point gap = mt_gap_to_segment(centre, start, along, inverse_square);
        int tried = gap.x * gap.x + gap.y * gap.y <= reach * reach ? edge_points : 0;
        for (int i = 0; i < tried; i++) {
            float share = 1 - 2 * (float)i / (float)edge_points;
            mt_try_point(&n, middle + front, share * side, start, along, inverse_square);
            mt_try_point(&n, middle + share * front, -side, start, along, inverse_square);
            mt_try_point(&n, middle - front, -share * side, start, along, inverse_square);
            mt_try_point(&n, middle - share * front, side, start, along, inverse_square);
        }
    }
    float distance = sqrtf(fmaxf(n.square, MT_LEAST_SQUARE));
    float pull = distance < margin && n.square >= MT_LEAST_SQUARE ? -1 / distance : 0;
    float by_cos = pull * (n.gap.x * n.place.x + n.gap.y * n.place.y);
    float by_sin = pull * (n.gap.y * n.place.x - n.gap.x * n.place.y);
    float lengthwise = length >= MT_LEAST_HEADING ? by_cos * n.heading.x + by_sin * n.heading.y : 0;
    grads[0] = pull * n.gap.x;
    grads[1] = pull * n.gap.y;
    grads[2] = (by_cos - lengthwise * n.heading.x) * inverse;
    grads[3] = (by_sin - lengthwise * n.heading.y) * inverse;
    return fmaxf(margin - distance, 0);
}

#endif
