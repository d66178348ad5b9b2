#include "scene/plot.h"

#include "base/numeric.h"
#include "format/file.h"

#include <math.h>

enum { LEFT_EDGE = 4, RIGHT_EDGE = 6, NEIGHBOR_SIZE = 6, STATIC_SIZE = 4 }; /* first columns of pairs */
enum { WHEELBASE, LENGTH, WIDTH };                                          /* in ego_shape */
enum { EGO, OTHERS };
enum { STEPS_PER_SECOND = 10, MOST_TRACK_MARKS = 16 };

/* In metres, unless zoomed. The view keeps a margin around the ego's paths, and then takes in whatever lies
 * within reach of them. */
static const double margin = 6, reach = 25;
/* In pixels: a time's label lies beside its path, and apart from the label before. */
static const double label_offset = 15, label_spacing = 30;

static const mt_pen lane_pen = {"#c9ced6", 1}, route_pen = {"#e0d9f2", 9}, border_pen = {"#7d8590", 1};
static const mt_pen area_pen = {"#e6e0d0", 1, .fill = "#f6f3ea"};
static const mt_pen history_pens[] = {{"#444444", 3}, {"#999999", 1}};
static const mt_pen truth_pens[] = {{"#0072b2", 3}, {"#56b4e9", 1}};
static const mt_pen prediction_pens[] = {{"#d55e00", 3, true}, {"#e69f00", 1, true}};
static const mt_pen sample_pens[] = {{"#cc79a7", 1}, {"#f3e3d3", 0.6}};
static const mt_pen body_pens[] = {{"black", 1, .fill = "#333333"}, {"#555555", 1, .fill = "#d5d8dd"}};
static const mt_pen goal_pen = {"#6a3d9a", 2.5, .fill = "white"};

/* A traffic light's states, in the order of the first attributes of a lane. */
static const struct light {
    const char *name;
    mt_pen pen;
} lights[] = {
    {"green light", {"black", 1, .fill = "#1faa4b"}},
    {"yellow light", {"black", 1, .fill = "#f2cc0c"}},
    {"red light", {"black", 1, .fill = "#e8112d"}},
    {"unknown light", {"black", 1, .fill = "#dddddd"}},
};

/* Draws one slot as a line through its points that are not all zero. Unless `offset` is 0, it is the first of
 * two columns to add to the position. */
static void draw_slot(mt_svg *svg, const char *role, const mt_pen *pen, const mt_scene_array *a, int64_t slot,
                      int offset)
{
    mt_svg_line(svg, role, pen);
    for (int64_t i = 0; i < a->points; i++) {
        const float *point = mt_scene_point(a, slot, i);
        if (mt_scene_has_point(a, slot, i))
            mt_svg_point(svg, point[0] + (offset ? point[offset] : 0),
                         point[1] + (offset ? point[offset + 1] : 0));
        else
            mt_svg_gap(svg);
    }
    mt_svg_end_line(svg, pen);
}

static void draw_all(mt_svg *svg, const char *role, const mt_pen *pen, const mt_scene_array *a, int offset)
{
    for (int64_t slot = 0; slot < a->slots; slot++)
        if (a->used[slot])
            draw_slot(svg, role, pen, a, slot, offset);
}

/* Draws a box whose centre is `ahead` of the pose, or a dot for an agent without a size. */
static void draw_body(mt_svg *svg, int who, const float *pose, double ahead, double width, double length)
{
    static const double corners[][2] = {{0.5, 0.5}, {0.5, -0.5}, {-0.5, -0.5}, {-0.5, 0.5}};
    const char *role = who == EGO ? "ego" : "body";
    if (width == 0 && length == 0) {
        mt_svg_dot(svg, role, &body_pens[who], pose[0], pose[1], 4);
        return;
    }
    mt_svg_line(svg, role, &body_pens[who]);
    for (int i = 0; i < MT_COUNT(corners); i++) {
        double along = ahead + corners[i][0] * length;
        double across = corners[i][1] * width;
        mt_svg_point(svg, pose[0] + along * pose[2] - across * pose[3],
                     pose[1] + along * pose[3] + across * pose[2]);
    }
    mt_svg_end_line(svg, &body_pens[who]);
}

static const float *present_pose(const mt_scene_array *a, int64_t slot)
{
    return mt_scene_point(a, slot, a->points - 1);
}

static void draw_bodies(mt_svg *svg, const mt_scene_array *a, int size_at)
{
    for (int64_t slot = 0; slot < a->slots; slot++) {
        const float *now = present_pose(a, slot);
        if (mt_is_present(a, slot))
            draw_body(svg, OTHERS, now, 0, now[size_at], now[size_at + 1]);
    }
}

static void draw_path(mt_svg *svg, const char *role, const mt_pen *pen, const float *poses, int64_t steps)
{
    mt_svg_line(svg, role, pen);
    for (const float *pose = poses; pose < poses + steps * MT_POSE; pose += MT_POSE)
        mt_svg_point(svg, pose[0], pose[1]);
    mt_svg_end_line(svg, pen);
}

/* Draws the sampled futures of the ego, each with a dot at its end, or those of the others. */
static void draw_samples(mt_svg *svg, const mt_prediction *p, int who)
{
    const mt_pen *pen = &sample_pens[who];
    for (int64_t i = 0; i < p->elements * p->draws; i++) {
        const float *poses = p->sampled + i * p->rows * MT_POSE;
        const float *end = poses + (p->rows - 1) * MT_POSE;
        if ((p->slots[i / p->draws] == 0) != (who == EGO))
            continue;
        draw_path(svg, "sample", pen, poses, p->rows);
        if (who == EGO)
            mt_svg_dot(svg, "sample", &(mt_pen){"white", 0.5, .fill = pen->colour}, end[0], end[1], 3);
    }
}

/* Marks every few steps of one of the ego's futures, and labels the marks that have room. `side` is 1 for
 * labels on the left of the way, and -1 for the right. */
static void draw_marks(mt_svg *svg, const char *colour, const float *poses, int64_t steps,
                       mt_plot_scale scale, int side)
{
    const int64_t every = scale.has_map ? STEPS_PER_SECOND : mt_ceil_div(steps, MOST_TRACK_MARKS);
    double last[2] = {0}; /* the place of the last label's mark */
    for (int64_t step = every; step <= steps; step += every) {
        const float *at = poses + (step - 1) * MT_POSE;
        const double way[] = {at[0] - last[0], at[1] - last[1]};
        const double length = hypot(way[0], way[1]);
        if (!mt_any_nonzero(at, MT_POSE)) /* a track that ends early */
            continue;
        mt_svg_dot(svg, "mark", &(mt_pen){colour, 1.5, .fill = "white"}, at[0], at[1], 2.5);
        if (!(length * svg->scale >= label_spacing))
            continue;
        const double aside = side * label_offset / svg->scale / length;
        char text[32];
        snprintf(text, sizeof text, scale.has_map ? "%lld s" : "%lld",
                 (long long)(scale.has_map ? step / STEPS_PER_SECOND : step));
        mt_svg_label(svg, colour, at[0] - aside * way[1], at[1] + aside * way[0], text);
        last[0] = at[0];
        last[1] = at[1];
    }
}

/* The state of the traffic light that governs a lane, or NULL if there is none. */
static const struct light *light_of(const mt_scene_array *lanes, int64_t slot)
{
    for (int state = 0; lanes->used[slot] && state < MT_COUNT(lights); state++)
        if (mt_scene_attributes(lanes, slot, 0)[state] > 0.5F)
            return &lights[state];
    return NULL;
}

static void draw_lit_lanes(mt_svg *svg, const mt_scene_array *lanes)
{
    for (int64_t slot = 0; slot < lanes->slots; slot++) {
        const struct light *light = light_of(lanes, slot);
        if (light)
            draw_slot(svg, "light", &(mt_pen){light->pen.fill, 1.2}, lanes, slot, 0);
    }
}

/* Draws each light where its lane begins, and notes in `occurs` which states there are. */
static void draw_lights(mt_svg *svg, const mt_scene_array *lanes, bool occurs[MT_COUNT(lights)])
{
    for (int64_t slot = 0; slot < lanes->slots; slot++) {
        const struct light *light = light_of(lanes, slot);
        const float *start = mt_scene_point(lanes, slot, 0);
        if (!light)
            continue;
        mt_svg_dot(svg, "light", &light->pen, start[0], start[1], 4.5);
        occurs[light - lights] = true;
    }
}

/* A goal outside the view is drawn at its edge, on the way from the ego, with its distance. */
static void draw_goal(mt_svg *svg, const float *goal)
{
    const double inset[] = {40 / svg->scale, 24 / svg->scale}; /* room for the label */
    double share = 1;
    for (int axis = 0; axis < 2; axis++) {
        const double edge = goal[axis] > 0 ? svg->view.high[axis] : svg->view.low[axis];
        if (fabs((double)goal[axis]) > fabs(edge))
            share = fmin(share, fmax(fabs(edge) - inset[axis], 0) / fabs((double)goal[axis]));
    }
    const double x = share * goal[0];
    const double y = share * goal[1];
    if (share < 1) {
        const double distance = hypot((double)goal[0], (double)goal[1]);
        const double arrow = 20 / svg->scale / distance;
        char text[64];
        snprintf(text, sizeof text, "goal %.4g m", round(distance));
        mt_svg_line(svg, "goal", &goal_pen);
        mt_svg_point(svg, x, y);
        mt_svg_point(svg, x + arrow * goal[0], y + arrow * goal[1]);
        mt_svg_end_line(svg, &goal_pen);
        mt_svg_label(svg, goal_pen.colour, x, y + (y > 0 ? -16 : 16) / svg->scale, text);
    }
    mt_svg_dot(svg, "goal", &goal_pen, x, y, 6);
}

/* Widens `extent` to hold a point with `room` around it, if the point lies within `limit`. */
static void take_in(mt_extent *extent, const float *point, double room, mt_extent limit)
{
    for (int axis = 0; axis < 2; axis++)
        if (!(point[axis] > limit.low[axis] && point[axis] < limit.high[axis]))
            return;
    for (int axis = 0; axis < 2; axis++) {
        extent->low[axis] = fmin(extent->low[axis], point[axis] - room);
        extent->high[axis] = fmax(extent->high[axis], point[axis] + room);
    }
}

static void take_in_path(mt_extent *extent, const float *poses, int64_t count, double room)
{
    const mt_extent finite = {{-INFINITY, -INFINITY}, {INFINITY, INFINITY}};
    for (int64_t i = 0; i < count; i++)
        take_in(extent, poses + i * MT_POSE, room, finite);
}

/* The ego's paths, with the lanes, the neighbours and the goal that are near them. */
static mt_extent extent_of(const mt_scene_array *arrays, const mt_prediction *p, double zoom)
{
    const double room = margin / zoom;
    mt_extent extent = {{-room, -room}, {room, room}};
    take_in_path(&extent, arrays[MT_EGO_PAST].values, arrays[MT_EGO_PAST].points, room);
    take_in_path(&extent, arrays[MT_EGO_FUTURE].values, arrays[MT_EGO_FUTURE].points, room);
    take_in_path(&extent, p->values, p->rows, room);
    take_in_path(&extent, p->sampled, p->draws * p->rows, room);

    const double more = reach / zoom;
    const mt_extent near = {{extent.low[0] - more, extent.low[1] - more},
                            {extent.high[0] + more, extent.high[1] + more}};
    const mt_scene_array *lanes = &arrays[MT_LANES];
    const mt_scene_array *neighbors = &arrays[MT_NEIGHBORS_PAST];
    for (int64_t slot = 0; slot < lanes->slots; slot++)
        for (int64_t point = 0; lanes->used[slot] && point < lanes->points; point++)
            take_in(&extent, mt_scene_point(lanes, slot, point), room, near);
    for (int64_t slot = 0; slot < neighbors->slots; slot++)
        if (mt_is_present(neighbors, slot))
            take_in(&extent, present_pose(neighbors, slot), room, near);
    take_in(&extent, arrays[MT_GOAL].values, room, near);
    return extent;
}

static void draw_map(mt_svg *svg, const mt_scene_array *arrays)
{
    draw_all(svg, "map", &area_pen, &arrays[MT_POLYGONS], 0);
    draw_all(svg, "route", &route_pen, &arrays[MT_ROUTE], 0);
    draw_all(svg, "map", &lane_pen, &arrays[MT_LANES], LEFT_EDGE);
    draw_all(svg, "map", &lane_pen, &arrays[MT_LANES], RIGHT_EDGE);
    draw_all(svg, "map", &border_pen, &arrays[MT_LINE_STRINGS], 0);
    draw_lit_lanes(svg, &arrays[MT_LANES]);
    draw_lit_lanes(svg, &arrays[MT_ROUTE]);
    draw_bodies(svg, &arrays[MT_STATIC_OBJECTS], STATIC_SIZE);
}

static void draw_neighbors(mt_svg *svg, const mt_scene_array *arrays, const mt_prediction *p)
{
    draw_samples(svg, p, OTHERS);
    draw_all(svg, "history", &history_pens[OTHERS], &arrays[MT_NEIGHBORS_PAST], 0);
    draw_all(svg, "truth", &truth_pens[OTHERS], &arrays[MT_NEIGHBORS_FUTURE], 0);
    for (int64_t e = 1; e < p->elements; e++)
        draw_path(svg, "prediction", &prediction_pens[OTHERS], p->values + e * p->rows * MT_POSE, p->rows);
    draw_bodies(svg, &arrays[MT_NEIGHBORS_PAST], NEIGHBOR_SIZE);
}

/* 1 if the truth runs mostly on the left of the prediction, and else -1. Its labels go on that side. */
static int side_of_truth(const float *truth, const float *predicted, int64_t steps)
{
    double turn = 0;
    for (int64_t at = 0; at < steps * MT_POSE; at += MT_POSE)
        turn += (double)predicted[at] * truth[at + 1] - (double)predicted[at + 1] * truth[at];
    return turn < 0 ? -1 : 1;
}

static void draw_ego(mt_svg *svg, const mt_scene *scene, const mt_prediction *p, mt_plot_scale scale)
{
    const mt_scene_array *past = &scene->arrays[MT_EGO_PAST];
    const mt_scene_array *future = &scene->arrays[MT_EGO_FUTURE];
    const float *shape = scene->arrays[MT_EGO_SHAPE].values;
    const int side = side_of_truth(future->values, p->values, p->rows);
    draw_samples(svg, p, EGO);
    draw_all(svg, "history", &history_pens[EGO], past, 0);
    draw_all(svg, "truth", &truth_pens[EGO], future, 0);
    draw_path(svg, "prediction", &prediction_pens[EGO], p->values, p->rows);
    /* The ego's pose is that of its rear axle, and its box is centred between the axles. */
    draw_body(svg, EGO, present_pose(past, 0), shape[WHEELBASE] / 2, shape[WIDTH], shape[LENGTH]);
    if (!scene->lacks_future)
        draw_marks(svg, truth_pens[EGO].colour, future->values, future->points, scale, side);
    draw_marks(svg, prediction_pens[EGO].colour, p->values, p->rows, scale, -side);
}

void mt_scene_plot(const mt_scene *scene, const mt_prediction *prediction, mt_plot_scale scale, mt_svg *svg)
{
    const mt_scene_array *arrays = scene->arrays;
    const bool has_goal = mt_any_nonzero(arrays[MT_GOAL].values, 2);
    bool has_light[MT_COUNT(lights)] = {false};
    mt_svg_view(svg, extent_of(arrays, prediction, scale.zoom));
    draw_map(svg, arrays);
    draw_neighbors(svg, arrays, prediction);
    draw_ego(svg, scene, prediction, scale);
    draw_lights(svg, &arrays[MT_LANES], has_light);
    draw_lights(svg, &arrays[MT_ROUTE], has_light);
    if (has_goal)
        draw_goal(svg, arrays[MT_GOAL].values);

    mt_svg_caption(svg, mt_path_name(prediction->name), scale.unit);
    mt_svg_legend(svg, &history_pens[EGO], "history");
    if (!scene->lacks_future)
        mt_svg_legend(svg, &truth_pens[EGO], "truth");
    mt_svg_legend(svg, &prediction_pens[EGO], "prediction");
    if (prediction->draws > 0)
        mt_svg_legend(svg, &sample_pens[EGO], "samples");
    if (scale.has_map)
        mt_svg_legend(svg, &route_pen, "route");
    if (has_goal)
        mt_svg_legend(svg, &goal_pen, "goal");
    for (int state = 0; state < MT_COUNT(lights); state++)
        if (has_light[state])
            mt_svg_legend(svg, &lights[state].pen, lights[state].name);
}
