/* slots.h - one array of a scene, and how its slots are read and written. */
#ifndef MT_SCENE_SLOTS_H
#define MT_SCENE_SLOTS_H

#include "scene/values.h"

enum { MT_LANE_GEOMETRY = 8, MT_LANE_ATTRIBUTES = 25 }; /* a lane's columns, in this order */

/* [slots, points, cols]. An array whose file has no such axis has one slot, or one point.
 *
 * A lane's attributes are three quarters of its columns, and are usually the same at all its points. So they
 * lie apart from `values`, where they can be stored once, and where a pass over the geometry does not load
 * them into the cache. */
typedef struct mt_scene_array {
    const char *name;                              /* in the .npz file */
    const char *slots_key, *points_key, *cols_key; /* the settings behind the sizes; NULL if none */
    int64_t most_slots, points, cols;
    bool is_pose;            /* its rows are x, y, cos, sin, which a file may give as x, y, heading */
    int64_t attribute_cols;  /* how many of the last of `cols` are attributes; 0 except for lanes */
    int64_t slots;           /* in this scene; at most `most_slots` */
    float *values;           /* [slots, points, the columns before the attributes] */
    float *attributes;       /* [slots, points, attribute_cols] */
    bool *shares_attributes; /* for each used slot, whether its first point's attributes stand for all */
    /* For each slot, whether any of its values is not zero. An unused slot's values are undefined, with two
     * exceptions in which they are +0: an array without `slots_key`, and an array with one number per
     * slot. */
    bool *used;
} mt_scene_array;

/* The columns that each point has in `values`. */
static inline int64_t mt_point_cols(const mt_scene_array *array)
{
    return array->cols - array->attribute_cols;
}

static inline float *mt_scene_point(const mt_scene_array *array, int64_t slot, int64_t point)
{
    return array->values + (slot * array->points + point) * mt_point_cols(array);
}

static inline float *mt_scene_attributes(const mt_scene_array *array, int64_t slot, int64_t point)
{
    int64_t stored = array->shares_attributes[slot] ? 0 : point;
    return array->attributes + (slot * array->points + stored) * array->attribute_cols;
}

/* Whether any column of a point of a used slot is not zero. */
static inline bool mt_scene_has_point(const mt_scene_array *array, int64_t slot, int64_t point)
{
    return mt_any_nonzero(mt_scene_point(array, slot, point), mt_point_cols(array)) ||
           mt_any_nonzero(mt_scene_attributes(array, slot, point), array->attribute_cols);
}

static inline bool mt_scene_uses(const mt_scene_array *array, int64_t slot)
{
    return slot < array->slots && array->used[slot];
}

/* Fills a slot and marks it as used. Each point has `own_cols` leading columns of its own, and all share the
 * rest. `from` holds the shared columns, and then each point's own. */
void mt_slot_fill(const mt_scene_array *array, int64_t slot, int64_t own_cols, const float *from);
/* Sets all of a slot's values to +0, and marks it as used. */
void mt_slot_clear(const mt_scene_array *array, int64_t slot);
/* Sets all columns of one point of a used slot to +0. */
void mt_slot_clear_point(const mt_scene_array *array, int64_t slot, int64_t point);
/* Copies columns [begin, end) of one point to `out`, which may be unaligned. Returns the end of the copy. */
void *mt_slot_copy_cols(void *out, const mt_scene_array *array, int64_t slot, int64_t point, int64_t begin,
                        int64_t end);

#endif
