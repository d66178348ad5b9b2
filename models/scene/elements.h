/* elements.h - the encoder's part of a batch: the valid elements of each kind, and the scene's tokens.
 *
 * An element is one thing in a scene, such as a neighbour or a lane. The encoder makes one token of each. */
#ifndef MT_SCENE_ELEMENTS_H
#define MT_SCENE_ELEMENTS_H

#include "data/sample.h"
#include "graph/model_spec.h"
#include "scene/scene.h"

/* The kinds of element, in the order in which their tokens stand in a scene. */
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

enum { MT_NEIGHBOR_TYPES = 3, MT_PLACE_FEATURES = MT_POSE + MT_KINDS };

/* One kind of element, and its inputs in the batch layout. */
typedef struct mt_kind {
    const char *module;         /* the name of its encoder in the state dict */
    mt_scene_array_id array;    /* the scene's array that holds it */
    int64_t features;           /* values per point */
    int64_t points, first_slot; /* points per element; and where its slots start among those of all kinds */
    int axis;                   /* its ragged axis; MT_SAMPLES if every scene has exactly one */
    /* Inputs on that axis. */
    int values;   /* [points, features] */
    int token;    /* the index of its token, on the axis `tokens` */
    int extra;    /* a neighbour's type, or a lane's attributes */
    int limit;    /* a lane's speed limit */
    int if_limit; /* indices that gather the lanes with a speed limit: a lane's own, or -1 */
    int if_none;  /* labels for the embedding of "no speed limit": 0, or -1 if it has one */
    int slot;     /* a route lane's slot, as a label */
} mt_kind;

typedef struct mt_elements {
    mt_kind kinds[MT_KINDS];
    /* The ragged axis of a scene's tokens: those of its valid elements in the order of their slots, and with
     * use_padding_tokens then those of its unused slots. */
    int tokens;
    int valid;     /* the ragged axis of the valid elements' tokens; `tokens` itself if there are no others */
    int64_t slots; /* of all kinds together */
    int places;    /* an input on `valid`: the token's pose, then its class as a one-hot vector */
    int ranges;    /* an input per scene: its range on `tokens` */
    /* Inputs that exist only with use_padding_tokens: each valid token's index on `tokens`, and each scene's
     * range on `valid`. */
    int valid_token, valid_ranges;
    bool use_outline_centroids; /* the key of that name */
} mt_elements;

/* Adds the encoder's axes and inputs to the batch layout. */
void mt_elements_declare(mt_elements *elements, const mt_scene_config *config, mt_model_spec *model_spec);

/* These three take a scene that mt_scene_prepare has normalised. A reader counts the elements, starts the
 * sample, and then fills it. */
bool mt_element_is_valid(const mt_elements *elements, const mt_scene *scene, mt_kind_id kind, int64_t slot);
void mt_elements_count(const mt_elements *elements, const mt_scene *scene, mt_counts *counts);
void mt_elements_fill(const mt_elements *elements, const mt_scene *scene, const mt_sample *sample);

#endif
