/* crowd.c - points lie in memory in the order of their ids, so comparing their addresses settles ties. */
#include "scene_encoder/crowd.h"

#include "base/numeric.h"
#include "base/random.h"

enum { LEAF = 48 }; /* the most members that a node has without being split */

typedef const mt_track_point *member;

typedef struct search {
    const mt_crowd *crowd;
    const mt_track_point *ego;
    mt_neighbor *nearest;
    int64_t count, most;
} search;

int64_t mt_crowd_boxes(int64_t count)
{
    int64_t leaves = 1;
    while (mt_ceil_div(count, leaves) > LEAF)
        leaves *= 2;
    return leaves > 1 ? 2 * leaves - 1 : 0;
}

static bool lies_before(member a, member b, int axis)
{
    return a->at[axis] != b->at[axis] ? a->at[axis] < b->at[axis] : a < b;
}

/* Quickselect: moves the members that lie before the median to the first half. */
static void split_in_half(member *members, int64_t count, int axis)
{
    mt_random random = mt_random_start(0, "pivot", (uint64_t)count);
    for (int64_t low = 0, high = count - 1; low < high;) {
        member pivot = members[low + mt_random_below(&random, high - low + 1)];
        int64_t left = low, right = high;
        while (left <= right) {
            while (lies_before(members[left], pivot, axis))
                left++;
            while (lies_before(pivot, members[right], axis))
                right--;
            if (left > right)
                break;
            member swapped = members[left];
            members[left++] = members[right];
            members[right--] = swapped;
        }
        low = count / 2 > right ? left : low;
        high = count / 2 < left ? right : high;
    }
}

static void build(mt_crowd_box *boxes, int64_t node, member *members, int64_t count)
{
    mt_crowd_box box = {.first = members[0]};
    memcpy(box.low, members[0]->at, sizeof box.low);
    memcpy(box.high, members[0]->at, sizeof box.high);
    for (const member *m = members; m < members + count; m++) {
        box.first = *m < box.first ? *m : box.first;
        for (int i = 0; i < MT_SPACE; i++) {
            box.low[i] = (*m)->at[i] < box.low[i] ? (*m)->at[i] : box.low[i];
            box.high[i] = (*m)->at[i] > box.high[i] ? (*m)->at[i] : box.high[i];
        }
    }
    boxes[node] = box;
    if (count <= LEAF)
        return;
    int widest = 0;
    for (int i = 1; i < MT_SPACE; i++)
        widest = box.high[i] - box.low[i] > box.high[widest] - box.low[widest] ? i : widest;
    split_in_half(members, count, widest);
    build(boxes, 2 * node + 1, members, count / 2);
    build(boxes, 2 * node + 2, members + count / 2, count - count / 2);
}

void mt_crowd_build(mt_crowd *crowd)
{
    if (crowd->count > LEAF)
        build(crowd->boxes, 0, crowd->members, crowd->count);
}

static double squared_distance(const double *a, const double *b)
{
    double dx = a[0] - b[0], dy = a[1] - b[1], dz = a[2] - b[2];
    return dx * dx + dy * dy + dz * dz;
}

static bool is_nearer(mt_neighbor a, mt_neighbor b)
{
    return a.distance != b.distance ? a.distance < b.distance : a.now < b.now;
}

static bool would_enter(const search *s, mt_neighbor next)
{
    return s->count < s->most || is_nearer(next, s->nearest[s->count - 1]);
}

static void consider(search *s, member other)
{
    mt_neighbor next = {other, squared_distance(other->at, s->ego->at)};
    if (other->track == s->ego->track || !would_enter(s, next))
        return;
    s->count += s->count < s->most;
    int64_t at = s->count - 1;
    for (; at > 0 && is_nearer(next, s->nearest[at - 1]); at--)
        s->nearest[at] = s->nearest[at - 1];
    s->nearest[at] = next;
}

/* Returns a neighbour that no member of the node can beat. */
static mt_neighbor best_case(const search *s, int64_t node)
{
    const mt_crowd_box *box = &s->crowd->boxes[node];
    double corner[MT_SPACE];
    for (int i = 0; i < MT_SPACE; i++) {
        double ego = s->ego->at[i];
        corner[i] = ego < box->low[i] ? box->low[i] : ego > box->high[i] ? box->high[i] : ego;
    }
    return (mt_neighbor){box->first, squared_distance(corner, s->ego->at)};
}

static void visit(search *s, int64_t node, const member *members, int64_t count)
{
    if (count <= LEAF) {
        for (int64_t i = 0; i < count; i++)
            consider(s, members[i]);
        return;
    }
    const int64_t starts[] = {0, count / 2, count};
    const mt_neighbor best[] = {best_case(s, 2 * node + 1), best_case(s, 2 * node + 2)};
    for (int turn = 0, side = is_nearer(best[1], best[0]); turn < 2; turn++, side = !side)
        if (would_enter(s, best[side]))
            visit(s, 2 * node + 1 + side, members + starts[side], starts[side + 1] - starts[side]);
}

int64_t mt_find_nearest(const mt_track_point *ego, int64_t most, mt_neighbor *nearest)
{
    search s = {&ego->track->file->crowds[ego->tick], ego, nearest, .most = most};
    visit(&s, 0, s.crowd->members, s.crowd->count);
    return s.count;
}
