#include "scene_encoder/clock.h"

#include "base/numeric.h"
#include "base/sort.h"
#include "scene_encoder/crowd.h"

#include <math.h>

enum {
    LONGEST_TICK = 3,     /* in steps. On an uneven clock, anything longer is a pause */
    SLOWEST_AGENT = 10,   /* the longest own_step, in steps */
    MOST_TICKS_HELD = 64, /* for which one point stands for its agent; more than the slowest agent needs */
};

typedef struct tick {
    double frame; /* the earliest of its rows */
    /* The agents that go from this tick straight to the next, minus those that pass either within one step.
     * Above 0, the two are consecutive ticks of a clock that the agents share. */
    int64_t votes;
} tick;

/* The ticks of a file, and the recording that is being linked. */
typedef struct timeline {
    mt_track_file *file;
    const mt_track_config *config;
    tick *ticks;
    int64_t tick_count;
    uint8_t *ticks_held;    /* for each point of the file: at how many ticks it stands for its agent */
    double *frames;         /* a number for each point, and room to sort them */
    mt_track_point *points; /* the recording's, up to `end` */
    mt_track_point *end;
    double usual; /* the most common difference between an agent's frames */
    double step, slack;
} timeline;

static int by_number(const void *a, const void *b, void *unused)
{
    (void)unused;
    return mt_compare(*(const double *)a, *(const double *)b);
}

static bool has_next(const mt_track_point *p)
{
    return p + 1 < p->track->points + p->track->count;
}

/* The frames to the agent's next point; infinite if it has none. */
static double gap_after(const mt_track_point *p)
{
    return has_next(p) ? p[1].frame - p->frame : INFINITY;
}

/* A tie for the most common difference goes to the smallest. */
static void find_step(timeline *t)
{
    double *gaps = t->frames;
    int64_t count = 0;
    for (const mt_track_point *p = t->points; p < t->end; p++)
        if (has_next(p))
            gaps[count++] = gap_after(p);
    mt_sort(gaps, count, gaps + count, by_number, NULL);
    t->usual = 1;
    for (int64_t first = 0, end = 0, most = 0; first < count; first = end) {
        double sum = 0;
        while (end < count && gaps[end] <= gaps[first] * (1 + 2 * MT_FRAME_SLACK))
            sum += gaps[end++];
        t->usual = end - first > most ? sum / (double)(end - first) : t->usual;
        most = mt_max(most, end - first);
    }
    t->step = t->config->track_frame_step > 0 ? t->config->track_frame_step : t->usual;
    t->slack = MT_FRAME_SLACK * fmin(t->usual, t->step);
}

/* Returns the last of the ticks from `first` on that does not lie after `frame`. */
static int64_t tick_of(const timeline *t, int64_t first, double frame)
{
    for (int64_t end = t->tick_count; end - first > 1;) {
        int64_t middle = first + (end - first) / 2;
        *(t->ticks[middle].frame <= frame ? &first : &end) = middle;
    }
    return first;
}

static void find_ticks(timeline *t)
{
    const int64_t count = t->end - t->points, first = t->tick_count;
    for (int64_t i = 0; i < count; i++)
        t->frames[i] = t->points[i].frame;
    mt_sort(t->frames, count, t->frames + count, by_number, NULL);
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || t->frames[i] > t->ticks[t->tick_count - 1].frame + t->slack)
            t->ticks[t->tick_count++].frame = t->frames[i];
    for (mt_track_point *p = t->points; p < t->end; p++)
        p->tick = tick_of(t, first, p->frame);
    /* A vote is entered where its span of ticks starts and taken back where it ends, and then summed. */
    for (const mt_track_point *p = t->points; p < t->end; p++) {
        if (!has_next(p))
            continue;
        int vote = p[1].tick == p->tick + 1 ? 1 : -(gap_after(p) <= t->usual + t->slack);
        t->ticks[p->tick].votes += vote;
        t->ticks[p[1].tick].votes -= vote;
    }
    for (int64_t i = first + 1; i < t->tick_count; i++)
        t->ticks[i].votes += t->ticks[i - 1].votes;
}

static bool is_shared(const timeline *t, int64_t index)
{
    return t->ticks[index].votes > 0;
}

static bool takes_one_tick(const timeline *t, const mt_track_point *p)
{
    return has_next(p) && !p->precedes_unknown && is_shared(t, p->tick) && p[1].tick == p->tick + 1 &&
           gap_after(p) <= LONGEST_TICK * t->step;
}

/* A clock that only drops whole frames is even, and those are gaps. */
static bool is_uneven(const timeline *t)
{
    for (const mt_track_point *p = t->points; p < t->end; p++)
        if (takes_one_tick(t, p) &&
            fabs(gap_after(p) - t->step * fmax(1, round(gap_after(p) / t->step))) > t->slack)
            return true;
    return false;
}

/* Returns the agent's point one step after p, or NULL. *cursor only moves forward, from call to call. */
static mt_track_point *one_step_on(const timeline *t, mt_track_point *p, mt_track_point **cursor)
{
    const mt_track_point *end = p->track->points + p->track->count;
    const double wanted = p->frame + t->step;
    while (*cursor < end && (*cursor <= p || (*cursor)->frame < wanted - t->slack))
        ++*cursor;
    return *cursor < end && (*cursor)->frame <= wanted + t->slack ? *cursor : NULL;
}

static void link_steps(timeline *t)
{
    const double max_gap = t->config->track_max_gap;
    const bool by_ticks = t->config->track_frame_step == 0 && is_uneven(t);
    for (mt_track_point *p = t->points, *cursor = p; p < t->end; p++) {
        mt_track_point *next = one_step_on(t, p, &cursor);
        if (max_gap > 0) /* The factor allows for the rounding of frames such as 7000.1. */
            next = gap_after(p) <= max_gap * 1.0001 && has_next(p) && !p->precedes_unknown ? p + 1 : NULL;
        else if (by_ticks && takes_one_tick(t, p))
            next = p + 1;
        else if (by_ticks && next && next->tick > p->tick + 1 && is_shared(t, p->tick) &&
                 is_shared(t, p->tick + 1))
            next = NULL; /* It has missed a short tick. */
        if (!next || next->before)
            continue;
        p->after = next;
        next->before = p;
        next->steps_behind = p->steps_behind + 1;
        t->file->uneven_steps += fabs(next->frame - p->frame - t->step) > t->slack;
    }
    for (int64_t i = t->end - t->points - 1; i >= 0; i--)
        t->points[i].steps_ahead = t->points[i].after ? t->points[i].after->steps_ahead + 1 : 0;
}

/* An agent has a step of its own if it never takes the recording's, and most of its gaps are alike. */
static double own_step(const timeline *t, const mt_track *track)
{
    double least = INFINITY, sum = 0;
    int64_t alike = 0;
    for (const mt_track_point *p = track->points; has_next(p); p++)
        least = fmin(least, p->after ? 0 : gap_after(p));
    if (least <= t->usual + t->slack || least > SLOWEST_AGENT * t->usual)
        return 0;
    for (const mt_track_point *p = track->points; has_next(p); p++) {
        bool is_alike = gap_after(p) <= least * (1 + 2 * MT_FRAME_SLACK);
        alike += is_alike;
        sum += is_alike ? gap_after(p) : 0;
    }
    return alike >= 3 && 2 * alike >= track->count ? sum / (double)alike : 0;
}

/* A point stands for its agent until the agent's next one. Before a gap, it does so until the next one was
 * due, or until a shared clock ticks. */
static void hold_points(timeline *t, const mt_track *track)
{
    const double pace = track->own_step > 0 ? track->own_step : t->usual;
    for (mt_track_point *p = track->points; p < track->points + track->count; p++) {
        p->reaches_next = has_next(p) && (p->after == p + 1 || gap_after(p) <= pace * (1 + MT_FRAME_SLACK));
        const int64_t limit = mt_min(has_next(p) ? p[1].tick : t->tick_count, p->tick + MOST_TICKS_HELD);
        int64_t until = p->reaches_next ? limit : mt_min(limit, p->tick + 1);
        while (until < limit && t->ticks[until].frame < p->frame + pace - t->slack &&
               (track->own_step > 0 || !is_shared(t, until - 1)))
            until++;
        t->ticks_held[p - t->file->points] = (uint8_t)(until - p->tick);
    }
}

static void link_recording(timeline *t, mt_track *first, mt_track *end)
{
    t->points = first->points;
    t->end = end[-1].points + end[-1].count;
    find_step(t);
    find_ticks(t);
    link_steps(t);
    for (mt_track *track = first; track < end; track++) {
        track->step = t->step;
        track->row_steps = t->usual < t->step - t->slack ? t->usual / t->step : 1;
        track->own_step = own_step(t, track);
        hold_points(t, track);
    }
}

static mt_status gather_crowds(const timeline *t, mt_heap *heap, mt_error *err)
{
    mt_track_file *file = t->file;
    mt_crowd *crowds = NULL;
    mt_crowd_box *boxes = NULL;
    const mt_track_point **members = NULL;
    int64_t member_count = 0, box_count = 0;
    MT_NEW(heap, crowds, t->tick_count, err);
    for (int64_t i = 0; i < file->count; i++)
        for (int held = 0; held < t->ticks_held[i]; held++, member_count++)
            crowds[file->points[i].tick + held].count++;
    for (int64_t i = 0; i < t->tick_count; i++)
        box_count += mt_crowd_boxes(crowds[i].count);
    MT_NEW(heap, members, member_count, err);
    MT_NEW(heap, boxes, box_count, err);
    for (mt_crowd *crowd = crowds; crowd < crowds + t->tick_count; crowd++) {
        const int64_t count = crowd->count;
        *crowd = (mt_crowd){members, 0, boxes};
        members += count;
        boxes += mt_crowd_boxes(count);
    }
    for (int64_t i = 0; i < file->count; i++) {
        mt_crowd *crowd = &crowds[file->points[i].tick];
        for (int held = 0; held < t->ticks_held[i]; held++, crowd++)
            crowd->members[crowd->count++] = &file->points[i];
    }
    for (int64_t i = 0; i < t->tick_count; i++)
        mt_crowd_build(&crowds[i]);
    file->crowds = crowds;
    file->bytes += t->tick_count * (int64_t)sizeof *crowds + member_count * (int64_t)sizeof(void *) +
                   box_count * (int64_t)sizeof *boxes;
    return MT_OK;
}

static mt_status link_file(timeline *t, mt_heap *heap, mt_heap *work, mt_error *err)
{
    mt_track_file *file = t->file;
    MT_NEW(work, t->ticks, file->count, err);
    MT_NEW(work, t->ticks_held, file->count, err);
    MT_NEW(work, t->frames, file->count + file->count / 2, err);
    for (int64_t first = 0, end = 1; first < file->track_count; first = end++) {
        while (end < file->track_count && !file->tracks[end].starts_recording)
            end++;
        link_recording(t, file->tracks + first, file->tracks + end);
    }
    MT_TRY(gather_crowds(t, heap, err));
    mt_note_work(file,
                 t->tick_count * (int64_t)sizeof(tick) + file->count * (int64_t)(1 + 3 * sizeof(double) / 2));
    return MT_OK;
}

mt_status mt_link_tracks(mt_track_file *file, const mt_track_config *config, mt_heap *heap, mt_error *err)
{
    mt_heap work = mt_work_heap(heap);
    mt_status status = link_file(&(timeline){file, config}, heap, &work, err);
    mt_heap_free(&work);
    return status;
}
