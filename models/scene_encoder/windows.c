#include "scene_encoder/windows.h"

#include "scene/plot.h"
#include "scene_encoder/crowd.h"
#include "scene_encoder/paths.h"

enum { PEDESTRIAN_COLUMN = 9, MOST_MEASURED = 20000 };

static const double car_step = 2; /* a car's step in metres, which a scene's plot is scaled for */

/* The ego's frame: its origin and its x axis, on the window's map. */
typedef struct viewpoint {
    double x, y, cos, sin;
    double side; /* 1, or -1 to mirror the scene */
} viewpoint;

/* A window while it is written out. Its arrays lie in the caller's scratch. */
typedef struct window {
    const mt_track_point *now;
    mt_map map;
    mt_path path; /* of the ego at first, and then of each neighbour in turn */
    mt_neighbor *nearest;
} window;

size_t mt_window_scratch_bytes(const mt_track_config *c)
{
    return (size_t)c->scene.agent_num * sizeof(mt_neighbor) +
           (size_t)(c->scene.time_len + c->scene.future_len) * sizeof(mt_place);
}

static const mt_track_point *present_of(mt_source source)
{
    return ((const mt_tracks *)source.collection)->windows[source.index];
}

bool mt_window_has_future(const mt_track_config *c, mt_source source)
{
    return present_of(source)->steps_ahead >= c->scene.future_len;
}

static window open_window(const mt_scene_config *c, mt_source source, void *scratch)
{
    window w = {present_of(source), mt_map_around(present_of(source)), .nearest = scratch};
    w.path.now = (mt_place *)(w.nearest + c->agent_num) + c->time_len - 1;
    mt_trace_path(&w.path, c, &w.map, w.now, w.now);
    return w;
}

/* The past steps that the encoder sees. Earlier ones must affect neither the ego's frame nor a later pose. */
static int64_t seen_steps(const mt_scene_config *c)
{
    return mt_min(c->time_len, c->history_steps);
}

/* Points the x axis along a step. Returns false, and does nothing, if the step is zero. */
static bool face_along(viewpoint *v, mt_place from, mt_place to)
{
    double length = hypot(to.x - from.x, to.y - from.y);
    if (length > 0) {
        v->cos = (to.x - from.x) / length;
        v->sin = (to.y - from.y) / length;
    }
    return length > 0;
}

static viewpoint viewpoint_of(const mt_scene_config *c, const mt_place *now)
{
    viewpoint v = {now->x, now->y, 1, 0, 1};
    for (int64_t back = 1; c->use_ego_history && back < seen_steps(c); back++)
        if (face_along(&v, now[-back], now[1 - back]))
            break;
    return v;
}

/* The same as viewpoint_of, for a caller that has no room for the ego's path. */
static viewpoint viewpoint_at(const mt_scene_config *c, const mt_map *map, const mt_track_point *p)
{
    const mt_place now = mt_on_map(map, p->at);
    viewpoint v = {now.x, now.y, 1, 0, 1};
    for (int64_t back = 1; c->use_ego_history && back < seen_steps(c); back++, p = p->before)
        if (face_along(&v, mt_on_map(map, p->before->at), mt_on_map(map, p->at)))
            break;
    return v;
}

static void turn(const viewpoint *v, double dx, double dy, float *out)
{
    out[0] = (float)(dx * v->cos + dy * v->sin);
    out[1] = (float)(v->side * (dy * v->cos - dx * v->sin));
}

static void write_agent(const mt_scene_config *c, const viewpoint *v, const mt_path *path,
                        mt_scene_array *past, mt_scene_array *future)
{
    const int64_t slot = past->slots++;
    future->slots = past->slots;
    past->used[slot] = future->used[slot] = true;
    memset(mt_scene_point(past, slot, 0), 0, (size_t)(past->points * past->cols) * sizeof(float));
    memset(mt_scene_point(future, slot, 0), 0, (size_t)(future->points * future->cols) * sizeof(float));
    for (int64_t back = 0; back <= path->behind; back++) {
        const mt_place *p = path->now - back;
        float *pose = mt_scene_point(past, slot, past->points - 1 - back);
        turn(v, p->x - v->x, p->y - v->y, pose);
        if (back < path->behind && back + 1 < seen_steps(c))
            turn(v, p->x - p[-1].x, p->y - p[-1].y, pose + 2);
        if (past->cols > PEDESTRIAN_COLUMN)
            pose[PEDESTRIAN_COLUMN] = 1;
    }
    /* Future poses repeat the present one's last two columns, so the head's target for them is 0. */
    const float *present = mt_scene_point(past, slot, past->points - 1);
    for (int64_t t = 0; t < path->ahead; t++) {
        float *pose = mt_scene_point(future, slot, t);
        turn(v, path->now[t + 1].x - v->x, path->now[t + 1].y - v->y, pose);
        memcpy(pose + 2, present + 2, 2 * sizeof *pose);
    }
}

static void write_scene(const mt_scene_config *c, const viewpoint *v, window *w, mt_scene *scene)
{
    mt_scene_array *arrays = scene->arrays;
    for (int id = 0; id < MT_SCENE_ARRAYS; id++) {
        mt_scene_array *a = &arrays[id];
        a->slots = a->slots_key || id == MT_EGO_PAST ? 0 : 1;
        a->used[0] = false;
        if (!a->slots_key)
            memset(a->values, 0, (size_t)(a->points * a->cols) * sizeof(float));
    }
    write_agent(c, v, &w->path, &arrays[MT_EGO_PAST], &arrays[MT_EGO_FUTURE]);
    int64_t count = mt_find_nearest(w->now, c->agent_num, w->nearest);
    for (int64_t i = 0; i < count; i++) {
        mt_trace_path(&w->path, c, &w->map, w->nearest[i].now, w->now);
        write_agent(c, v, &w->path, &arrays[MT_NEIGHBORS_PAST], &arrays[MT_NEIGHBORS_FUTURE]);
    }
}

/* Adds noise to a path's past. Each path draws its own noise level, so that the model learns to judge the
 * level. */
static void shake(mt_path *path, double noise, mt_random *draws)
{
    double deviation = fmax(0, mt_random_uniform(draws, -noise, noise));
    for (int64_t back = 0; back <= path->behind; back++) {
        path->now[-back].x += deviation * mt_random_normal(draws);
        path->now[-back].y += deviation * mt_random_normal(draws);
    }
}

void mt_window_to_scene(const mt_track_config *c, mt_source source, void *scratch, mt_scene *scene)
{
    window w = open_window(&c->scene, source, scratch);
    bool mirrors = source.augment && mt_random_uniform(&source.draws, 0, 1) < c->track_mirror_prob;
    if (source.augment && c->track_noise > 0)
        shake(&w.path, c->track_noise, &source.draws);
    viewpoint v = viewpoint_of(&c->scene, w.path.now);
    v.side = mirrors ? -1 : 1;
    write_scene(&c->scene, &v, &w, scene);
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

static double whole_number(mt_label label)
{
    return label.text ? NAN : label.number;
}

void mt_window_forecast(const mt_track_config *c, mt_source source, const mt_motion *motion,
                        const float *offsets, mt_prediction_buffer *buffer)
{
    const mt_track_point *now = present_of(source);
    const mt_map map = mt_map_around(now);
    const viewpoint v = viewpoint_at(&c->scene, &map, now);
    for (int64_t t = 0; t < c->scene.future_len; t++, offsets += MT_POSE) {
        double along = offsets[0] + (double)(t + 1) * motion->step[0];
        double across = offsets[1] + (double)(t + 1) * motion->step[1];
        mt_place place = mt_off_map(
            &map, (mt_place){v.x + along * v.cos - across * v.sin, v.y + along * v.sin + across * v.cos});
        buffer->precise[2 * t] = place.x;
        buffer->precise[2 * t + 1] = place.y;
    }
    buffer->elements = 1;
    buffer->slots[0] = 0;
    mt_figure_add(&buffer->figures, "id", whole_number(now->track->id));
    mt_figure_add(&buffer->figures, "frame", now->frame);
    mt_figure_add(&buffer->figures, "known_steps", (double)mt_min(now->steps_ahead, c->scene.future_len));
    if (((const mt_tracks *)source.collection)->has_recordings)
        mt_figure_add(&buffer->figures, "recording", whole_number(now->track->recording));
}

mt_status mt_window_plot(const mt_track_config *c, float usual_step, mt_source source,
                         const mt_prediction *prediction, void *scratch, mt_scene *scene, mt_svg *svg,
                         mt_error *err)
{
    window w = open_window(&c->scene, source, scratch);
    const mt_place now = *w.path.now;
    mt_heap heap = {0};
    float *poses = NULL;
    MT_NEW(&heap, poses, MT_POSE * prediction->rows, err);
    for (int64_t t = 0; t < prediction->rows; t++) {
        double at[MT_SPACE];
        mt_to_space(w.map.file, (mt_place){prediction->precise[2 * t], prediction->precise[2 * t + 1]}, at);
        const mt_place place = mt_on_map(&w.map, at);
        poses[MT_POSE * t] = (float)(place.x - now.x);
        poses[MT_POSE * t + 1] = (float)(place.y - now.y);
    }
    mt_prediction around_ego = *prediction;
    around_ego.values = poses;
    around_ego.cols = MT_POSE;
    write_scene(&c->scene, &(viewpoint){now.x, now.y, 1, 0, 1}, &w, scene);
    double zoom = pow(10, round(log10(car_step / usual_step)));
    mt_scene_plot(scene, &around_ego,
                  (mt_plot_scale){zoom, w.map.file->in_degrees ? "m" : "in the file's units"}, svg);
    mt_heap_free(&heap);
    return MT_OK;
}
