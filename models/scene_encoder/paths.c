#include "scene_encoder/paths.h"

#include "base/numeric.h"

/* The place at `frame` on the straight line through two points. */
static mt_place on_line(const mt_map *map, const mt_track_point *a, const mt_track_point *b, double frame)
{
    const double share = a == b ? 0 : (frame - a->frame) / (b->frame - a->frame);
    double at[MT_SPACE];
    for (int i = 0; i < MT_SPACE; i++)
        at[i] = a->at[i] + share * (b->at[i] - a->at[i]);
    return mt_on_map(map, at);
}

static bool has_previous(const mt_track_point *p)
{
    return p > p->track->points && p[-1].reaches_next;
}

static void interpolate_past(mt_path *path, int64_t most, const mt_map *map, const mt_track_point *p,
                             const mt_track_point *ego)
{
    *path->now = on_line(map, p - has_previous(p), p, ego->frame);
    for (path->behind = 0; path->behind < most; path->behind++) {
        ego = ego->before;
        while (has_previous(p) && p[-1].frame > ego->frame)
            p--;
        if (!has_previous(p))
            return;
        path->now[-1 - path->behind] = on_line(map, p - 1, p, ego->frame);
    }
}

static void interpolate_future(mt_path *path, int64_t most, const mt_map *map, const mt_track_point *p,
                               const mt_track_point *ego)
{
    for (path->ahead = 0; path->ahead < most && ego->after; path->ahead++) {
        ego = ego->after;
        while (p->reaches_next && p[1].frame < ego->frame)
            p++;
        if (!p->reaches_next)
            return;
        path->now[1 + path->ahead] = on_line(map, p, p + 1, ego->frame);
    }
}

void mt_trace_path(mt_path *path, const mt_scene_config *c, const mt_map *map, const mt_track_point *latest,
                   const mt_track_point *ego)
{
    if (latest->tick != ego->tick || latest->track->own_step > 0) {
        interpolate_past(path, c->time_len - 1, map, latest, ego);
        interpolate_future(path, c->future_len, map, latest, ego);
        return;
    }
    path->behind = mt_min(latest->steps_behind, c->time_len - 1);
    path->ahead = mt_min(latest->steps_ahead, c->future_len);
    const mt_track_point *p = latest;
    for (int64_t back = 0; back <= path->behind; back++, p = p->before)
        path->now[-back] = mt_on_map(map, p->at);
    p = latest->after;
    for (int64_t step = 1; step <= path->ahead; step++, p = p->after)
        path->now[step] = mt_on_map(map, p->at);
}
