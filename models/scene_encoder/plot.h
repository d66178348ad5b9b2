/* plot.h - a scene from above: its map, and each agent's history, true future and predicted one. */
#ifndef MT_SCENE_ENCODER_PLOT_H
#define MT_SCENE_ENCODER_PLOT_H

#include "format/svg.h"
#include "scene_encoder/scene.h"

/* The scene is as read, in metres. The prediction's slot 0 is the ego, and 1 + i neighbour i. */
void mt_scene_plot(const mt_scene *scene, const mt_prediction *prediction, mt_svg *svg);

#endif
