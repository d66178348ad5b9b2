#include "scene_encoder/column_order.h"

#include <math.h>
#include <stdlib.h>

/* How many times longer the steps must be than in the other order: for a warning, for a refusal if only the
 * other order is smooth, and for a refusal even if neither is. */
static const double doubtful_ratio = 1.5, wrong_ratio = 3, plainly_wrong_ratio = 10;

/* How agents move under one reading of the columns: the lengths of their steps, and of the changes from one
 * step to the next. */
typedef struct gait {
    double step_sum, steps, swerve_sum, swerves;
} gait;

/* A point as it would be read with the first two columns swapped. */
typedef struct swapped_point {
    double id, frame, at[2];
} swapped_point;

/* `earlier` is the position before `before`, or NULL. */
static void add_step(gait *g, const double *now, const double *before, const double *earlier)
{
    g->step_sum += hypot(now[0] - before[0], now[1] - before[1]);
    g->steps++;
    if (earlier) {
        g->swerve_sum += hypot(now[0] - 2 * before[0] + earlier[0], now[1] - 2 * before[1] + earlier[1]);
        g->swerves++;
    }
}

static double mean_step(gait g)
{
    return g.step_sum / fmax(g.steps, 1);
}

static bool zigzags(gait g)
{
    return g.swerve_sum / fmax(g.swerves, 1) > mean_step(g) / 2;
}

static int by_id_and_frame(const void *first, const void *second)
{
    const swapped_point *a = first, *b = second;
    return a->id != b->id ? mt_compare(a->id, b->id) : mt_compare(a->frame, b->frame);
}

/* Leaves *g empty if some id is a word, and so cannot be a frame. */
static mt_status measure_swapped(mt_track_file *file, gait *g, mt_error *err)
{
    for (int64_t i = 0; i < file->track_count; i++)
        if (isnan(file->tracks[i].id.number))
            return MT_OK;
    mt_heap work = {0};
    swapped_point *points = NULL;
    MT_NEW(&work, points, file->count, err);
    for (int64_t i = 0; i < file->count; i++) {
        const mt_track_point *p = &file->points[i];
        points[i] = (swapped_point){p->frame, p->track->id.number, {p->at[0], p->at[1]}};
    }
    qsort(points, (size_t)file->count, sizeof *points, by_id_and_frame);
    for (const swapped_point *p = points + 1; p < points + file->count; p++)
        if (p->id == p[-1].id)
            add_step(g, p->at, p[-1].at, p - points > 1 && p->id == p[-2].id ? p[-2].at : NULL);
    /* The sort takes a second copy of the points. */
    mt_note_work(file, 2 * file->count * (int64_t)sizeof *points);
    mt_heap_free(&work);
    return MT_OK;
}

mt_status mt_check_column_order(mt_track_file *file, const mt_logger *logger, mt_error *err)
{
    gait given = {0}, swapped = {0};
    for (const mt_track_point *p = file->points; p < file->points + file->count; p++)
        if (p > p->track->points)
            add_step(&given, p->at, p[-1].at, p - p->track->points > 1 ? p[-2].at : NULL);
    MT_TRY(measure_swapped(file, &swapped, err));
    const double step = mean_step(given), other = mean_step(swapped);
    if (2 * swapped.steps < given.steps || step <= doubtful_ratio * other)
        return MT_OK;
    mt_error_set(err, MT_BAD_INPUT,
                 "%s: has no header. Read as frame, id, x, y, its agents move %.3g a step, but read as id, "
                 "frame, x, y, only %.3g: set track_columns to id,frame,x,y, or to frame,id,x,y if that is "
                 "the order",
                 file->path, step, other);
    if (zigzags(given) && step > (zigzags(swapped) ? plainly_wrong_ratio : wrong_ratio) * other)
        return MT_BAD_INPUT;
    mt_log(logger, "%s", err->message);
    return MT_OK;
}
