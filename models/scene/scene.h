/* scene.h - one driving scene as float32 arrays, in the ego's frame, in metres and radians. */
#ifndef MT_SCENE_SCENE_H
#define MT_SCENE_SCENE_H

#include "format/npz.h"
#include "graph/geometry.h"
#include "scene/config.h"
#include "scene/values.h"

typedef enum mt_scene_array_id {
    MT_EGO_PAST,
    MT_EGO_STATE,
    MT_EGO_FUTURE,
    MT_NEIGHBORS_PAST,
    MT_NEIGHBORS_FUTURE,
    MT_STATIC_OBJECTS,
    MT_LANES, /* both kinds of lane are followed by their limit, then by whether they have one */
    MT_LANES_LIMIT,
    MT_LANES_HAVE_LIMIT,
    MT_ROUTE,
    MT_ROUTE_LIMIT,
    MT_ROUTE_HAS_LIMIT,
    MT_POLYGONS,
    MT_LINE_STRINGS,
    MT_GOAL,
    MT_EGO_SHAPE,
    MT_TURN_INDICATORS,
    MT_SCENE_ARRAYS
} mt_scene_array_id;

/* [slots, points, cols]. An array whose file has no such axis has one slot, or one point. */
typedef struct mt_scene_array {
    const char *name;
    const char *slots_key, *points_key, *cols_key; /* the settings behind the sizes; NULL if none */
    int64_t most_slots, points, cols;
    bool is_pose; /* a file may give x, y, heading instead */
    int64_t slots;
    float *values;
    /* Per slot: is any value not zero? Other slots' values mean nothing, except that they are +0 in an
     * array without slots_key and in one of single numbers, which may be read without asking. */
    bool *used;
} mt_scene_array;

typedef struct mt_scene {
    mt_scene_array arrays[MT_SCENE_ARRAYS];
} mt_scene;

/* Names and sizes only. */
mt_scene mt_scene_form(const mt_scene_config *config);
int64_t mt_scene_bytes(const mt_scene *form);
/* The most that one of its arrays takes in a file, inflated. */
size_t mt_scene_largest_member(const mt_scene *form);
mt_status mt_scene_allocate(mt_scene *scene, mt_heap *heap, mt_error *err);

/* Neither allocates. Poses come out as x, y, cos, sin; a neighbour's missing future step as zeros. */
mt_status mt_scene_read(mt_scene *scene, mt_npz *npz, const char *path, mt_error *err);
/* Synthetic scene `index` of the set `seed`. */
void mt_scene_generate(mt_scene *scene, uint64_t seed, int64_t index);

/* For readers, once the used slots are in: checks the arrays against each other, and writes the
 * zeros that `used` promises. */
mt_status mt_scene_complete(mt_scene *scene, mt_error *err);

static inline float *mt_scene_point(const mt_scene_array *array, int64_t slot, int64_t point)
{
    return array->values + (slot * array->points + point) * array->cols;
}

static inline bool mt_scene_uses(const mt_scene_array *array, int64_t slot)
{
    return slot < array->slots && array->used[slot];
}

/* Whether a slot of an array of past steps has a pose now. */
static inline bool mt_is_present(const mt_scene_array *past, int64_t slot)
{
    return mt_scene_uses(past, slot) && mt_any_nonzero(mt_scene_point(past, slot, past->points - 1), MT_POSE);
}

#endif
