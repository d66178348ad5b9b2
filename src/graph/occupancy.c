/* occupancy.c - a segment tree over the steps, whose nodes list the taken ranges of bytes.
 *
 * A lifetime is made of a few whole tree nodes, and lies partly in their ancestors. So the ranges that
 * collide with it are those that touch one of its whole nodes, or cover one of their ancestors. Adjacent
 * ranges in a list are joined. A deep model's activations lie one upon another, so they make a few long
 * ranges, and a search passes over them at once however many they are. */
#include "graph/occupancy.h"

#include "base/numeric.h"

/* A tree over 2^31 steps has 32 levels, in each of which a lifetime has two whole and two partial nodes. */
enum { MOST_NODES = 4 * 32 };

/* One range of a list that is sorted by offset. A list is the index of its first range, or 0 if empty. */
typedef struct range {
    int64_t begin, end;
    int64_t next;
} range;

typedef struct tree_node {
    int64_t covering; /* the ranges for whose lifetimes this is a whole node */
    int64_t touching; /* those, and the ones for whose lifetimes it is a partial node */
} tree_node;

struct mt_occupancy {
    mt_heap *heap;
    int64_t leaves;
    tree_node *nodes; /* the root is 1, and the children of n are 2n and 2n + 1 */
    range *ranges;    /* of all lists. Number 0 is unused */
    int64_t range_count, range_room;
    int64_t spare; /* a list of ranges that were joined to others, and can be used again */
};

/* The tree nodes of one lifetime. */
typedef struct lifetime {
    int64_t first, last;
    int count;
    tree_node *nodes[MOST_NODES];
    bool is_whole[MOST_NODES];
} lifetime;

mt_status mt_occupancy_create(mt_occupancy **out, int steps, mt_heap *heap, mt_error *err)
{
    mt_occupancy *o;
    MT_NEW(heap, o, 1, err);
    *o = (mt_occupancy){heap, .leaves = 1, .range_count = 1, .range_room = 1};
    while (o->leaves < steps)
        o->leaves *= 2;
    MT_NEW(heap, o->nodes, 2 * o->leaves, err);
    MT_NEW(heap, o->ranges, o->range_room, err);
    *out = o;
    return MT_OK;
}

/* Adds the lifetime's nodes at and below `node`, which stands for the steps from `begin` to end - 1. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static void find_nodes(const mt_occupancy *o, lifetime *life, int64_t node, int64_t begin, int64_t end)
{
    if (end <= life->first || life->last < begin)
        return;
    bool is_whole = life->first <= begin && end - 1 <= life->last;
    life->nodes[life->count] = &o->nodes[node];
    life->is_whole[life->count++] = is_whole;
    if (is_whole)
        return;
    find_nodes(o, life, 2 * node, begin, (begin + end) / 2);
    find_nodes(o, life, 2 * node + 1, (begin + end) / 2, end);
}

/* Raises the offset past each range in its way, until a round over all the lists leaves it where it is. */
static int64_t lowest_gap(const mt_occupancy *o, const lifetime *life, int64_t bytes)
{
    int64_t lists[MOST_NODES];
    int count = 0;
    for (int i = 0; i < life->count; i++) {
        lists[count] = life->is_whole[i] ? life->nodes[i]->touching : life->nodes[i]->covering;
        count += lists[count] != 0;
    }
    int64_t offset = 0;
    for (int64_t before = -1; offset > before;) {
        before = offset;
        for (int64_t *at = lists; at < lists + count; at++)
            for (; *at && o->ranges[*at].begin < offset + bytes; *at = o->ranges[*at].next)
                offset = mt_max(offset, o->ranges[*at].end);
    }
    return offset;
}

static void add_range(mt_occupancy *o, int64_t *link, int64_t begin, int64_t end)
{
    while (*link && o->ranges[*link].end < begin)
        link = &o->ranges[*link].next;
    while (*link && o->ranges[*link].begin <= end) {
        int64_t joined = *link;
        begin = mt_min(begin, o->ranges[joined].begin);
        end = mt_max(end, o->ranges[joined].end);
        *link = o->ranges[joined].next;
        o->ranges[joined].next = o->spare;
        o->spare = joined;
    }
    int64_t added = o->spare ? o->spare : o->range_count++;
    o->spare = o->spare ? o->ranges[added].next : 0;
    o->ranges[added] = (range){begin, end, *link};
    *link = added;
}

static mt_status make_room(mt_occupancy *o, int64_t more, mt_error *err)
{
    if (o->range_count + more <= o->range_room)
        return MT_OK;
    range *larger;
    MT_NEW(o->heap, larger, 2 * (o->range_count + more), err);
    o->ranges = memcpy(larger, o->ranges, (size_t)o->range_count * sizeof *larger);
    o->range_room = 2 * (o->range_count + more);
    return MT_OK;
}

mt_status mt_occupancy_take(mt_occupancy *o, int first, int last, int64_t bytes, int64_t *offset,
                            mt_error *err)
{
    lifetime life = {first, last};
    find_nodes(o, &life, 1, 0, o->leaves);
    MT_TRY(make_room(o, (int64_t)2 * life.count, err));
    *offset = lowest_gap(o, &life, bytes);
    for (int i = 0; i < life.count; i++) {
        add_range(o, &life.nodes[i]->touching, *offset, *offset + bytes);
        if (life.is_whole[i])
            add_range(o, &life.nodes[i]->covering, *offset, *offset + bytes);
    }
    return MT_OK;
}
