/* plot.h - a scene from above: its map, and each agent's history, true future and predicted one. */
#ifndef MT_SCENE_PLOT_H
#define MT_SCENE_PLOT_H

#include "format/svg.h"
#include "scene/scene.h"

typedef struct mt_plot_scale {
    double zoom; /* 1 suits a car, in metres */
    const char *unit;
    bool has_map;
} mt_plot_scale;

/* The scene is as read. The prediction's slot 0 is the ego, and 1 + i neighbour i. */
void mt_scene_plot(const mt_scene *scene, const mt_prediction *prediction, mt_plot_scale scale, mt_svg *svg);

#endif
