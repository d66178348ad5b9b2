/* elements.h - the encoder's share of a batch: each kind's valid elements, and the scene's tokens. */
#ifndef MT_SCENE_ELEMENTS_H
#define MT_SCENE_ELEMENTS_H

#include "data/sample.h"
#include "graph/model_spec.h"
#include "scene/scene.h"

/* In the order of their slots. */
typedef enum mt_kind_id {
    MT_KIND_EGO,
    MT_KIND_NEIGHBOR,
    MT_KIND_STATIC,
    MT_KIND_LANE,
    MT_KIND_ROUTE,
    MT_KIND_POLYGON,
    MT_KIND_LINE_STRING,
    MT_KIND_GOAL,
    MT_KIND_EGO_SHAPE,
    MT_KIND_TURN_INDICATOR,
    MT_KINDS
} mt_kind_id;

enum { MT_NEIGHBOR_TYPES = 3, MT_LANE_ATTRIBUTES = 25, MT_PLACE_FEATURES = MT_POSE + MT_KINDS };

typedef struct mt_kind {
    const char *module;
    mt_scene_array_id array;
    int64_t features;
    int64_t points, first_slot;
    int axis;
    /* Inputs, with one element for each of the kind's. */
    int values;   /* [points, features] */
    int token;    /* its index among the tokens */
    int extra;    /* a neighbour's type, or a lane's attributes */
    int limit;    /* a lane's speed limit */
    int if_limit; /* its own index if it has one, else -1 */
    int if_none;  /* the label 0 if it has none, else -1 */
    int slot;     /* a route lane's slot, as a label */
} mt_kind;

typedef struct mt_elements {
    mt_kind kinds[MT_KINDS];
    int tokens; /* the space of all valid elements, scene by scene in slot order */
    int64_t slots;
    int places; /* per token: its pose, then a one-hot of its class */
    int ranges;
} mt_elements;

void mt_elements_declare(mt_elements *elements, const mt_scene_config *config, mt_model_spec *model_spec);

/* These take a prepared scene. */
bool mt_element_is_valid(const mt_elements *elements, const mt_scene *scene, mt_kind_id kind, int64_t slot);
void mt_elements_count(const mt_elements *elements, const mt_scene *scene, mt_counts *counts);
void mt_elements_fill(const mt_elements *elements, const mt_scene *scene, const mt_sample *sample);

#endif
