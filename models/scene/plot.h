/* plot.h - a scene from above: its map, goal and traffic lights, and each agent's history, true future and
 * predicted ones. */
#ifndef MT_SCENE_PLOT_H
#define MT_SCENE_PLOT_H

#include "format/svg.h"
#include "scene/scene.h"

typedef struct mt_plot_scale {
    double zoom;      /* the factor on the picture's lengths. 1 suits cars, in metres */
    const char *unit; /* the name of the unit of length, for the scale bar */
    bool has_map;     /* false for tracks, which have no map, no goal and no known rate of steps */
} mt_plot_scale;

/* Draws a scene that has not been normalised. The prediction's rows are poses, and its first element is the
 * ego. */
void mt_scene_plot(const mt_scene *scene, const mt_prediction *prediction, mt_plot_scale scale, mt_svg *svg);

#endif
