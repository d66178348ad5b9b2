/* scene.h - one driving scene as float32 arrays, in the ego's frame, in metres and radians. */
#ifndef MT_SCENE_SCENE_H
#define MT_SCENE_SCENE_H

#include "format/npz.h"
#include "graph/geometry.h"
#include "scene/config.h"
#include "scene/slots.h"

#define MT_FRAME_NUMBERS "frame_indices" /* the array that only a file of a whole sequence has */

typedef enum mt_scene_array_id {
    MT_EGO_PAST,
    MT_EGO_STATE,
    MT_EGO_FUTURE,
    MT_NEIGHBORS_PAST,
    MT_NEIGHBORS_FUTURE,
    MT_STATIC_OBJECTS,
    MT_LANES, /* This and MT_ROUTE are each followed by their speed limits, then by whether they have one. */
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

typedef struct mt_scene {
    mt_scene_array arrays[MT_SCENE_ARRAYS];
    float *converted;  /* room for any one array as a file has it, for files that do not hold plain float32 */
    bool lacks_future; /* the scene came without ego_agent_future, which then holds zeros */
} mt_scene;

/* Returns a scene's form: its arrays' names and sizes, without memory. */
mt_scene mt_scene_form(const mt_scene_config *config);
/* The most values that any one array of this form holds. */
int64_t mt_scene_most_values(const mt_scene *form);
/* The memory that mt_scene_allocate takes for this form. */
int64_t mt_scene_bytes(const mt_scene *form);
/* The most bytes that one array may take in a file, once inflated. */
size_t mt_scene_largest_member(const mt_scene *form);
/* Gives a form the memory for its values. */
mt_status mt_scene_allocate(mt_scene *scene, mt_heap *heap, mt_error *err);

/* Reads a .npz file. Poses come out as x, y, cos, sin, and a neighbour's missing future step as zeros. With
 * `only_predicts`, the futures may be absent: their slots are then unused. Does not allocate. */
mt_status mt_scene_read(mt_scene *scene, mt_npz *npz, const char *path, bool only_predicts, mt_error *err);
/* Reads the same arrays from memory, in the same way. */
mt_status mt_scene_take(mt_scene *scene, const mt_arrays *arrays, bool only_predicts, mt_error *err);
/* Checks all but the values of one scene's arrays, or of several scenes' that are stacked on a first axis.
 * Gives the length of that axis, or 0 if there is none. */
mt_status mt_scene_count_stacked(const mt_scene *form, const mt_arrays *arrays, bool only_predicts,
                                 int64_t *count, mt_error *err);
/* Makes up scene `index` of the synthetic set `seed`. Does not allocate. */
void mt_scene_generate(mt_scene *scene, uint64_t seed, int64_t index);

/* For code that fills a scene, once the used slots are in: checks the arrays against each other, and writes
 * the zeros that `used` promises. */
mt_status mt_scene_complete(mt_scene *scene, mt_error *err);

/* Whether a slot of an array of past steps has a pose at the present step. */
static inline bool mt_is_present(const mt_scene_array *past, int64_t slot)
{
    return mt_scene_uses(past, slot) && mt_any_nonzero(mt_scene_point(past, slot, past->points - 1), MT_POSE);
}

#endif
