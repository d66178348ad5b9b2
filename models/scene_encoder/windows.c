#include "scene_encoder/windows.h"

#include "scene/plot.h"

enum { PEDESTRIAN_COLUMN = 9, MOST_MEASURED = 20000 };

static const double car_step = 2; /* a car's step in metres, which a scene's plot is scaled for */

/* The ego's frame: its origin and its x axis, in the file's coordinates. */
typedef struct viewpoint {
    double x, y, cos, sin;
    double side; /* 1, or -1 to mirror the scene */
} viewpoint;

typedef struct neighbor {
    const mt_track_point *now;
    double distance;
} neighbor;

size_t mt_window_scratch_bytes(const mt_track_config *c)
{
    return (size_t)c->scene.agent_num * sizeof(neighbor) + (size_t)c->scene.time_len * sizeof(mt_track_point);
}

static const mt_track_point *present_of(mt_source source)
{
    return ((const mt_tracks *)source.collection)->windows[source.index];
}

/* The past steps that the encoder sees. Earlier ones must affect neither the ego's frame nor a later pose. */
static int64_t seen_steps(const mt_scene_config *c)
{
    return mt_min(c->time_len, c->history_steps);
}

static viewpoint viewpoint_of(const mt_scene_config *c, const mt_track_point *now)
{
    const mt_track_point *p = now;
    for (int64_t step = 1; c->use_ego_history && step < seen_steps(c); step++, p = p->before) {
        double length = hypot(p->x - p->before->x, p->y - p->before->y);
        if (length > 0)
            return (viewpoint){now->x, now->y, (p->x - p->before->x) / length, (p->y - p->before->y) / length,
                               1};
    }
    return (viewpoint){now->x, now->y, 1, 0, 1};
}

static void turn(const viewpoint *v, double dx, double dy, float *out)
{
    out[0] = (float)(dx * v->cos + dy * v->sin);
    out[1] = (float)(v->side * (dy * v->cos - dx * v->sin));
}

static void write_agent(const mt_scene_config *c, const viewpoint *v, const mt_track_point *now,
                        const mt_track_point *next, mt_scene_array *past, mt_scene_array *future)
{
    const int64_t slot = past->slots++;
    future->slots = past->slots;
    past->used[slot] = future->used[slot] = true;
    memset(mt_scene_point(past, slot, 0), 0, (size_t)(past->points * past->cols) * sizeof(float));
    memset(mt_scene_point(future, slot, 0), 0, (size_t)(future->points * future->cols) * sizeof(float));
    const mt_track_point *p = now;
    for (int64_t back = 0; p && back < past->points; back++, p = p->before) {
        float *pose = mt_scene_point(past, slot, past->points - 1 - back);
        turn(v, p->x - v->x, p->y - v->y, pose);
        if (p->before && back + 1 < seen_steps(c))
            turn(v, p->x - p->before->x, p->y - p->before->y, pose + 2);
        if (past->cols > PEDESTRIAN_COLUMN)
            pose[PEDESTRIAN_COLUMN] = 1;
    }
    /* Future poses repeat the present one's last two columns, so the head's target for them is 0. */
    const float *present = mt_scene_point(past, slot, past->points - 1);
    for (int64_t t = 0; next && t < future->points; t++, next = next->after) {
        float *pose = mt_scene_point(future, slot, t);
        turn(v, next->x - v->x, next->y - v->y, pose);
        memcpy(pose + 2, present + 2, 2 * sizeof *pose);
    }
}

/* Finds up to `most` neighbours, nearest first, and returns their number. A tie goes to the lower id. */
static int64_t find_nearest(const mt_track_point *now, int64_t most, neighbor *nearest)
{
    int64_t count = 0;
    for (int64_t i = 0; i < now->crowd_size; i++) {
        const mt_track_point *other = now->crowd[i];
        double dx = other->x - now->x;
        double dy = other->y - now->y;
        neighbor next = {other, dx * dx + dy * dy};
        if (other == now || (count == most && next.distance >= nearest[count - 1].distance))
            continue;
        count += count < most;
        int64_t at = count - 1;
        for (; at > 0 && nearest[at - 1].distance > next.distance; at--)
            nearest[at] = nearest[at - 1];
        nearest[at] = next;
    }
    return count;
}

/* `now` is the ego's true present point. `seen` is the one whose history the model gets, which may have
 * noise. */
static void write_scene(const mt_scene_config *c, const viewpoint *v, const mt_track_point *now,
                        const mt_track_point *seen, neighbor *nearest, mt_scene *scene)
{
    mt_scene_array *arrays = scene->arrays;
    for (int id = 0; id < MT_SCENE_ARRAYS; id++) {
        mt_scene_array *a = &arrays[id];
        a->slots = a->slots_key || id == MT_EGO_PAST ? 0 : 1;
        a->used[0] = false;
        if (!a->slots_key)
            memset(a->values, 0, (size_t)(a->points * a->cols) * sizeof(float));
    }
    write_agent(c, v, seen, now->after, &arrays[MT_EGO_PAST], &arrays[MT_EGO_FUTURE]);
    int64_t count = find_nearest(now, c->agent_num, nearest);
    for (int64_t i = 0; i < count; i++)
        write_agent(c, v, nearest[i].now, nearest[i].now->after, &arrays[MT_NEIGHBORS_PAST],
                    &arrays[MT_NEIGHBORS_FUTURE]);
}

/* Returns a noisy copy of the history. Each copy draws its own noise level, so that the model learns to judge
 * the level. */
static const mt_track_point *shaken(const mt_track_config *c, const mt_track_point *now, mt_random *draws,
                                    mt_track_point *copies)
{
    double deviation = fmax(0, mt_random_uniform(draws, -c->track_noise, c->track_noise));
    for (int64_t back = 0; back < c->scene.time_len; back++, now = now->before) {
        copies[back] = (mt_track_point){.before = back + 1 < c->scene.time_len ? &copies[back + 1] : NULL};
        copies[back].x = now->x + deviation * mt_random_normal(draws);
        copies[back].y = now->y + deviation * mt_random_normal(draws);
    }
    return copies;
}

void mt_window_to_scene(const mt_track_config *c, mt_source source, void *scratch, mt_scene *scene)
{
    neighbor *nearest = scratch;
    const mt_track_point *now = present_of(source);
    bool mirrors = source.augment && mt_random_uniform(&source.draws, 0, 1) < c->track_mirror_prob;
    const mt_track_point *seen = source.augment && c->track_noise > 0
                                     ? shaken(c, now, &source.draws, (void *)(nearest + c->scene.agent_num))
                                     : now;
    viewpoint v = viewpoint_of(&c->scene, seen);
    v.side = mirrors ? -1 : 1;
    write_scene(&c->scene, &v, now, seen, nearest, scene);
}

/* Adds to sums[0] and sums[1] the squares of each pose's position and step, and to sums[2] the number of
 * poses. */
static void add_squares(const mt_scene_array *past, double sums[3])
{
    for (int64_t row = 0; row < past->slots * past->points; row++) {
        const float *pose = past->values + row * past->cols;
        for (int i = 0; i < MT_POSE; i++)
            sums[i / 2] += (double)pose[i] * pose[i];
        sums[2] += mt_any_nonzero(pose, past->cols);
    }
}

static mt_status measure(mt_normalizer *n, const mt_track_config *c, const mt_set *set, mt_heap *heap,
                         mt_heap *work, mt_error *err)
{
    static const mt_scene_array_id measured[] = {MT_EGO_PAST, MT_NEIGHBORS_PAST};
    double sums[MT_COUNT(measured)][3] = {{0}};
    mt_scene scene = mt_scene_form(&c->scene);
    char *scratch = NULL;
    MT_TRY(mt_scene_allocate(&scene, work, err));
    MT_NEW(work, scratch, mt_window_scratch_bytes(c), err);
    for (int64_t i = 0; i < set->count; i += mt_ceil_div(set->count, MOST_MEASURED)) {
        mt_window_to_scene(c, mt_set_source(set, i), scratch, &scene);
        for (int m = 0; m < MT_COUNT(measured); m++)
            add_squares(&scene.arrays[measured[m]], sums[m]);
    }
    for (int m = 0; m < MT_COUNT(measured); m++) {
        int64_t cols = scene.arrays[measured[m]].cols;
        MT_NEW(heap, n->mean[measured[m]], cols, err);
        MT_NEW(heap, n->deviation[measured[m]], cols, err);
        for (int64_t col = 0; col < cols; col++) {
            float deviation = col < MT_POSE ? (float)sqrt(sums[m][col / 2] / fmax(2 * sums[m][2], 1)) : 0;
            n->deviation[measured[m]][col] = isnormal(deviation) ? deviation : 1;
        }
    }
    return MT_OK;
}

mt_status mt_windows_normalizer(mt_normalizer *n, const mt_track_config *c, const mt_set *set, mt_heap *heap,
                                mt_error *err)
{
    mt_heap work = {0};
    mt_status status = measure(n, c, set, heap, &work, err);
    mt_heap_free(&work);
    return status;
}

float mt_usual_step(const mt_normalizer *n)
{
    const float *deviation = n->deviation[MT_EGO_PAST];
    return deviation ? hypotf(deviation[2], deviation[3]) : 1;
}

void mt_window_forecast(const mt_track_config *c, mt_source source, const mt_motion *motion,
                        const float *offsets, mt_prediction_buffer *buffer)
{
    const mt_track_point *now = present_of(source);
    const viewpoint v = viewpoint_of(&c->scene, now);
    for (int64_t t = 0; t < c->scene.future_len; t++, offsets += MT_POSE) {
        double along = offsets[0] + (double)(t + 1) * motion->step[0];
        double across = offsets[1] + (double)(t + 1) * motion->step[1];
        buffer->precise[2 * t] = v.x + along * v.cos - across * v.sin;
        buffer->precise[2 * t + 1] = v.y + along * v.sin + across * v.cos;
    }
    buffer->elements = 1;
    buffer->slots[0] = 0;
    mt_figure_add(&buffer->figures, "id", now->id);
    mt_figure_add(&buffer->figures, "frame", now->frame);
}

mt_status mt_window_plot(const mt_track_config *c, float usual_step, mt_source source,
                         const mt_prediction *prediction, void *scratch, mt_scene *scene, mt_svg *svg,
                         mt_error *err)
{
    const mt_track_point *now = present_of(source);
    mt_heap heap = {0};
    float *poses = NULL;
    MT_NEW(&heap, poses, MT_POSE * prediction->rows, err);
    for (int64_t t = 0; t < prediction->rows; t++) {
        poses[MT_POSE * t] = (float)(prediction->precise[2 * t] - now->x);
        poses[MT_POSE * t + 1] = (float)(prediction->precise[2 * t + 1] - now->y);
    }
    mt_prediction around_ego = *prediction;
    around_ego.values = poses;
    around_ego.cols = MT_POSE;
    write_scene(&c->scene, &(viewpoint){now->x, now->y, 1, 0, 1}, now, now, scratch, scene);
    double zoom = pow(10, round(log10(car_step / usual_step)));
    mt_scene_plot(scene, &around_ego, (mt_plot_scale){zoom, "in the file's units"}, svg);
    mt_heap_free(&heap);
    return MT_OK;
}
