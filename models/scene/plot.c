#include "scene/plot.h"

#include "format/file.h"

#include <math.h>

enum { LEFT_EDGE = 4, RIGHT_EDGE = 6, NEIGHBOR_SIZE = 6, STATIC_SIZE = 4 }; /* first columns of pairs */
enum { EGO, OTHERS };
static const double least_span = 80, margin = 30, bar_length = 10; /* metres, unless zoomed */

static const mt_pen lane_pen = {"#c9ced6", 1}, route_pen = {"#dcebdc", 9}, border_pen = {"#7d8590", 1};
static const mt_pen area_pen = {"#e6e0d0", 1, .fill = "#f6f3ea"};
static const mt_pen history_pens[] = {{"#444444", 3}, {"#777777", 1.2}};
static const mt_pen truth_pens[] = {{"#0072b2", 3}, {"#56b4e9", 1.2}};
static const mt_pen prediction_pens[] = {{"#d55e00", 3, true}, {"#e69f00", 1.2, true}};
static const mt_pen body_pens[] = {{"black", 1, .fill = "#333333"}, {"#555555", 1, .fill = "#d5d8dd"}};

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

static void draw_body(mt_svg *svg, const mt_pen *pen, const float *pose, double width, double length)
{
    static const double corners[][2] = {{0.5, 0.5}, {0.5, -0.5}, {-0.5, -0.5}, {-0.5, 0.5}};
    mt_svg_line(svg, "body", pen);
    for (int i = 0; i < MT_COUNT(corners); i++) {
        double along = corners[i][0] * length;
        double across = corners[i][1] * width;
        mt_svg_point(svg, pose[0] + along * pose[2] - across * pose[3],
                     pose[1] + along * pose[3] + across * pose[2]);
    }
    mt_svg_end_line(svg, pen);
}

static void draw_bodies(mt_svg *svg, const mt_scene_array *a, int size_at)
{
    for (int64_t slot = 0; slot < a->slots; slot++) {
        const float *now = mt_scene_point(a, slot, a->points - 1);
        if (a->used[slot] && mt_any_nonzero(now, MT_POSE))
            draw_body(svg, &body_pens[OTHERS], now, now[size_at], now[size_at + 1]);
    }
}

/* The ego is drawn last, so that it lies on top. */
static void draw_prediction(mt_svg *svg, const mt_prediction *p)
{
    for (int64_t e = p->elements - 1; e >= 0; e--) {
        const mt_pen *pen = &prediction_pens[p->slots[e] == 0 ? EGO : OTHERS];
        mt_svg_line(svg, "prediction", pen);
        for (const float *pose = p->values + e * p->rows * p->cols;
             pose < p->values + (e + 1) * p->rows * p->cols; pose += p->cols)
            mt_svg_point(svg, pose[0], pose[1]);
        mt_svg_end_line(svg, pen);
    }
}

static void widen(double low[2], double high[2], const float *poses, int64_t count)
{
    for (int64_t i = 0; i < 2 * count; i++) {
        low[i % 2] = fmin(low[i % 2], poses[i / 2 * MT_POSE + i % 2]);
        high[i % 2] = fmax(high[i % 2], poses[i / 2 * MT_POSE + i % 2]);
    }
}

static void frame_the_ego(mt_svg *svg, const mt_scene_array *arrays, const mt_prediction *p, double zoom)
{
    double low[2] = {0};
    double high[2] = {0};
    widen(low, high, arrays[MT_EGO_PAST].values, arrays[MT_EGO_PAST].points);
    widen(low, high, arrays[MT_EGO_FUTURE].values, arrays[MT_EGO_FUTURE].points);
    widen(low, high, p->values, p->rows);
    mt_svg_view(svg, (low[0] + high[0]) / 2, (low[1] + high[1]) / 2,
                fmax(least_span / zoom, margin / zoom + fmax(high[0] - low[0], high[1] - low[1])));
}

void mt_scene_plot(const mt_scene *scene, const mt_prediction *prediction, mt_plot_scale scale, mt_svg *svg)
{
    const mt_scene_array *arrays = scene->arrays;
    const mt_scene_array *past = &arrays[MT_EGO_PAST];
    const float *ego_shape = arrays[MT_EGO_SHAPE].values; /* wheelbase, length, width */
    frame_the_ego(svg, arrays, prediction, scale.zoom);
    draw_all(svg, "map", &area_pen, &arrays[MT_POLYGONS], 0);
    draw_all(svg, "route", &route_pen, &arrays[MT_ROUTE], 0);
    draw_all(svg, "map", &lane_pen, &arrays[MT_LANES], LEFT_EDGE);
    draw_all(svg, "map", &lane_pen, &arrays[MT_LANES], RIGHT_EDGE);
    draw_all(svg, "map", &border_pen, &arrays[MT_LINE_STRINGS], 0);
    draw_bodies(svg, &arrays[MT_STATIC_OBJECTS], STATIC_SIZE);
    draw_bodies(svg, &arrays[MT_NEIGHBORS_PAST], NEIGHBOR_SIZE);
    draw_body(svg, &body_pens[EGO], mt_scene_point(past, 0, past->points - 1), ego_shape[2], ego_shape[1]);
    draw_all(svg, "history", &history_pens[OTHERS], &arrays[MT_NEIGHBORS_PAST], 0);
    draw_all(svg, "truth", &truth_pens[OTHERS], &arrays[MT_NEIGHBORS_FUTURE], 0);
    draw_all(svg, "history", &history_pens[EGO], past, 0);
    draw_all(svg, "truth", &truth_pens[EGO], &arrays[MT_EGO_FUTURE], 0);
    draw_prediction(svg, prediction);

    mt_svg_legend(svg, NULL, mt_path_name(prediction->name));
    mt_svg_legend(svg, &history_pens[EGO], "history");
    if (!scene->lacks_future)
        mt_svg_legend(svg, &truth_pens[EGO], "truth");
    mt_svg_legend(svg, &prediction_pens[EGO], "prediction");
    if (scale.has_map)
        mt_svg_legend(svg, &route_pen, "route");
    mt_svg_scale_bar(svg, bar_length / scale.zoom, scale.unit);
}
