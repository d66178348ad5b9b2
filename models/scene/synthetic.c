/* synthetic.c - seeded driving scenes for the demo and the tests. They are not recorded data.
 *
 * A road of three lanes runs straight up to the ego, then bends. Every vehicle keeps its lane and
 * eases towards the speed limit. The past shows neither the bend nor the limit, so a model beats
 * constant velocity only by reading the map. */
#include "base/random.h"
#include "scene/scene.h"

#include <math.h>

enum { LANES_ABREAST = 3, MOST_SEGMENTS = 4, MOST_NEIGHBORS = 6 };
enum { TURN_NONE = 1, TURN_LEFT = 2, TURN_RIGHT = 3 };
enum { NO_LIGHT = 4 }; /* among a lane's attributes */

static const double lane_width = 3.5, segment_length = 40, road_start = -20, step_seconds = 0.1;

typedef struct road {
    double curvature, limit;
    int64_t segments;
    bool shows_limit;
} road;

/* The pose that lies `along` metres down the ego's lane from the ego, and `left` metres to the left of it. */
static void pose_on(const road *r, double along, double left, float pose[MT_POSE])
{
    double heading = r->curvature * fmax(along, 0);
    double x = along > 0 ? sin(heading) / r->curvature : along;
    double y = along > 0 ? (1 - cos(heading)) / r->curvature : 0;
    pose[0] = (float)(x - left * sin(heading));
    pose[1] = (float)(y + left * cos(heading));
    pose[2] = (float)cos(heading);
    pose[3] = (float)sin(heading);
}

/* Metres gone after `step` steps: at `speed` in the past, easing to the limit in the future. */
static double travelled(const road *r, double speed, int64_t step)
{
    const double easing_seconds = 4;
    double t = (double)step * step_seconds;
    return t < 0 ? speed * t
                 : r->limit * t + (speed - r->limit) * easing_seconds * (1 - exp(-t / easing_seconds));
}

/* Returns the new slot, zeroed, or -1 if the settings leave no room. */
static int64_t add_slot(mt_scene_array *a)
{
    if (a->slots == a->most_slots)
        return -1;
    mt_slot_clear(a, a->slots);
    return a->slots++;
}

/* Adds and returns the single slot of an array that has only one. */
static float *only_slot(mt_scene *scene, mt_scene_array_id id)
{
    return mt_scene_point(&scene->arrays[id], add_slot(&scene->arrays[id]), 0);
}

static double along_segment(const mt_scene_array *a, int64_t segment, int64_t point)
{
    return road_start + segment_length * ((double)segment + (double)point / (double)mt_max(a->points - 1, 1));
}

static void add_lane(mt_scene_array *lanes, const road *r, int64_t segment, double left)
{
    int64_t slot = add_slot(lanes);
    if (slot < 0)
        return;
    *mt_scene_point(lanes + 1, add_slot(lanes + 1), 0) = r->shows_limit ? (float)r->limit : 0;
    *mt_scene_point(lanes + 2, add_slot(lanes + 2), 0) = r->shows_limit ? 1 : 0;
    float spacing = (float)(along_segment(lanes, 0, 1) - road_start);
    for (int64_t point = 0; point < lanes->points; point++) {
        float pose[MT_POSE];
        pose_on(r, along_segment(lanes, segment, point), left, pose);
        float dx = pose[2];
        float dy = pose[3];
        float half = (float)lane_width / 2;
        float row[MT_LANE_GEOMETRY] = {pose[0],    pose[1],   spacing * dx, spacing * dy,
                                       -half * dy, half * dx, half * dy,    -half * dx};
        memcpy(mt_scene_point(lanes, slot, point), row, sizeof row);
    }
    mt_scene_attributes(lanes, slot, 0)[NO_LIGHT] = 1;
}

static void add_border(mt_scene_array *lines, const road *r, int64_t segment, double left)
{
    int64_t slot = add_slot(lines);
    for (int64_t point = 0; slot >= 0 && point < lines->points; point++) {
        float *row = mt_scene_point(lines, slot, point);
        pose_on(r, along_segment(lines, segment, point), left, row);
        row[2] = 0;
        row[3] = 1;
    }
}

static void add_junction(mt_scene_array *polygons, const road *r, double along)
{
    const double radius = 8;
    int64_t slot = add_slot(polygons);
    for (int64_t point = 0; point < polygons->points; point++) {
        double angle = 2 * M_PI * (double)point / (double)polygons->points;
        float pose[MT_POSE];
        pose_on(r, along + radius * cos(angle), radius * sin(angle), pose);
        memcpy(mt_scene_point(polygons, slot, point), (float[]){pose[0], pose[1], 1}, 3 * sizeof(float));
    }
}

static void add_map(mt_scene *scene, const road *r, mt_random *random)
{
    mt_scene_array *arrays = scene->arrays;
    for (int64_t segment = 0; segment < r->segments; segment++) {
        add_lane(&arrays[MT_ROUTE], r, segment, 0);
        for (int lane = -1; lane <= 1; lane++)
            add_lane(&arrays[MT_LANES], r, segment, lane * lane_width);
        for (int side = -1; side <= 1; side += 2)
            add_border(&arrays[MT_LINE_STRINGS], r, segment, side * LANES_ABREAST * lane_width / 2);
    }
    if (mt_random_below(random, 2))
        add_junction(&arrays[MT_POLYGONS], r, mt_random_uniform(random, 20, 80));
    if (mt_random_below(random, 2)) {
        float *cone = only_slot(scene, MT_STATIC_OBJECTS);
        pose_on(r, mt_random_uniform(random, 5, 60), -2 * lane_width, cone);
        cone[4] = cone[5] = 0.5F;
        cone[6] = 1;
    }
}

static void add_neighbor(mt_scene *scene, const road *r, mt_random *random)
{
    mt_scene_array *past = &scene->arrays[MT_NEIGHBORS_PAST];
    mt_scene_array *future = &scene->arrays[MT_NEIGHBORS_FUTURE];
    int64_t slot = add_slot(past);
    if (slot < 0)
        return;
    add_slot(future);
    double left = mt_random_below(random, 2) ? lane_width : -lane_width;
    double along = mt_random_uniform(random, -15, 40);
    double speed = mt_random_uniform(random, 4, 16);
    /* One in four drives out of sight, which leaves its later steps missing. */
    int64_t known = mt_random_below(random, 4) ? future->points : mt_random_below(random, future->points);
    for (int64_t point = 0; point < past->points; point++) {
        float *row = mt_scene_point(past, slot, point);
        pose_on(r, along + travelled(r, speed, point + 1 - past->points), left, row);
        float rest[] = {(float)speed * row[2], (float)speed * row[3], 1.9F, 4.5F, 1};
        memcpy(row + MT_POSE, rest, sizeof rest);
    }
    for (int64_t point = 0; point < known; point++)
        pose_on(r, along + travelled(r, speed, point + 1), left, mt_scene_point(future, slot, point));
}

static void add_ego(mt_scene *scene, const road *r, double speed)
{
    float *past = only_slot(scene, MT_EGO_PAST);
    float *future = only_slot(scene, MT_EGO_FUTURE);
    float *indicators = only_slot(scene, MT_TURN_INDICATORS);
    int64_t steps = scene->arrays[MT_EGO_PAST].points;
    int turn = r->curvature > 0 ? TURN_LEFT : TURN_RIGHT;
    for (int64_t point = 0; point < steps; point++) {
        pose_on(r, travelled(r, speed, point + 1 - steps), 0, past + point * MT_POSE);
        indicators[point] = (float)(fabs(r->curvature) > 0.008 ? turn : TURN_NONE);
    }
    for (int64_t point = 0; point < scene->arrays[MT_EGO_FUTURE].points; point++)
        pose_on(r, travelled(r, speed, point + 1), 0, future + point * MT_POSE);
    memcpy(only_slot(scene, MT_EGO_STATE), (float[]){0, 0, 1, 0, (float)speed}, 5 * sizeof(float));
    memcpy(only_slot(scene, MT_EGO_SHAPE), (float[]){2.7F, 4.5F, 1.9F}, 3 * sizeof(float));
    pose_on(r, road_start + segment_length * (double)r->segments, 0, only_slot(scene, MT_GOAL));
}

void mt_scene_generate(mt_scene *scene, uint64_t seed, int64_t index)
{
    mt_random random = mt_random_start(seed, "synthetic scene", (uint64_t)index);
    road r;
    r.curvature = mt_random_uniform(&random, 1e-4, 0.01);
    r.curvature *= mt_random_below(&random, 2) ? 1 : -1;
    r.limit = mt_random_uniform(&random, 6, 16);
    r.segments = MOST_SEGMENTS - mt_random_below(&random, 2);
    r.shows_limit = mt_random_below(&random, 10) > 0;
    for (int a = 0; a < MT_SCENE_ARRAYS; a++)
        scene->arrays[a].slots = 0;
    add_ego(scene, &r, mt_random_uniform(&random, 4, 16));
    add_map(scene, &r, &random);
    for (int64_t left = mt_random_below(&random, MOST_NEIGHBORS + 1); left > 0; left--)
        add_neighbor(scene, &r, &random);
}
