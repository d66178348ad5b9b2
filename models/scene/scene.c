/* scene.c - read a Diffusion Planner scene, from a .npz file or from memory, and check it against the
 * settings. */
#include "scene/scene.h"

#include "base/numeric.h"
#include "format/named_arrays.h"

#include <math.h>
#include <stdio.h>

enum { HEADING_POSE = 3, LANE_COLS = MT_LANE_GEOMETRY + MT_LANE_ATTRIBUTES };
enum { ORIGINAL_LANE_COLS = 12 }; /* in the scenes of the original Diffusion Planner */

mt_scene mt_scene_form(const mt_scene_config *c)
{
    /* clang-format off */
    return (mt_scene){{
        [MT_EGO_PAST] = {"ego_agent_past", NULL, "time_len", NULL, 1, c->time_len, MT_POSE, true},
        [MT_EGO_STATE] = {"ego_current_state", NULL, NULL, NULL, 1, 1, 10},
        [MT_EGO_FUTURE] = {"ego_agent_future", NULL, "future_len", NULL, 1, c->future_len, MT_POSE, true},
        [MT_NEIGHBORS_PAST] = {"neighbor_agents_past", "agent_num", "time_len", NULL, c->agent_num, c->time_len, 11},
        [MT_NEIGHBORS_FUTURE] = {"neighbor_agents_future", "agent_num", "future_len", NULL, c->agent_num, c->future_len, MT_POSE, true},
        [MT_STATIC_OBJECTS] = {"static_objects", "static_objects_num", NULL, NULL, c->static_objects_num, 1, 10},
        [MT_LANES] = {"lanes", "lane_num", "lane_len", NULL, c->lane_num, c->lane_len, LANE_COLS, false, MT_LANE_ATTRIBUTES},
        [MT_LANES_LIMIT] = {"lanes_speed_limit", "lane_num", NULL, NULL, c->lane_num, 1, 1},
        [MT_LANES_HAVE_LIMIT] = {"lanes_has_speed_limit", "lane_num", NULL, NULL, c->lane_num, 1, 1},
        [MT_ROUTE] = {"route_lanes", "route_num", "route_len", NULL, c->route_num, c->route_len, LANE_COLS, false, MT_LANE_ATTRIBUTES},
        [MT_ROUTE_LIMIT] = {"route_lanes_speed_limit", "route_num", NULL, NULL, c->route_num, 1, 1},
        [MT_ROUTE_HAS_LIMIT] = {"route_lanes_has_speed_limit", "route_num", NULL, NULL, c->route_num, 1, 1},
        [MT_POLYGONS] = {"polygons", "polygon_num", "polygon_len", NULL, c->polygon_num, c->polygon_len, 3},
        [MT_LINE_STRINGS] = {"line_strings", "line_string_num", "line_string_len", NULL, c->line_string_num, c->line_string_len, 4},
        [MT_GOAL] = {"goal_pose", NULL, NULL, NULL, 1, 1, MT_POSE, true},
        [MT_EGO_SHAPE] = {"ego_shape", NULL, NULL, NULL, 1, 1, 3},
        [MT_TURN_INDICATORS] = {"turn_indicators", NULL, NULL, "time_len", 1, 1, c->time_len},
    }};
    /* clang-format on */
}

static int64_t most_values(const mt_scene_array *array)
{
    return array->most_slots * array->points * array->cols;
}

int64_t mt_scene_most_values(const mt_scene *form)
{
    int64_t values = 0;
    for (const mt_scene_array *a = form->arrays; a < form->arrays + MT_SCENE_ARRAYS; a++)
        values = mt_max(values, most_values(a));
    return values;
}

int64_t mt_scene_bytes(const mt_scene *form)
{
    int64_t bytes = mt_scene_most_values(form) * (int64_t)sizeof(float);
    for (const mt_scene_array *a = form->arrays; a < form->arrays + MT_SCENE_ARRAYS; a++)
        bytes += most_values(a) * (int64_t)sizeof(float) + 2 * a->most_slots;
    return bytes;
}

size_t mt_scene_largest_member(const mt_scene *form)
{
    /* The floor lets a file with too many slots be read far enough to say how many it has. */
    return (size_t)mt_max(1 << 20, 2 * mt_scene_most_values(form)) * sizeof(double);
}

mt_status mt_scene_allocate(mt_scene *scene, mt_heap *heap, mt_error *err)
{
    for (mt_scene_array *a = scene->arrays; a < scene->arrays + MT_SCENE_ARRAYS; a++) {
        MT_NEW(heap, a->values, a->most_slots * a->points * mt_point_cols(a), err);
        MT_NEW(heap, a->attributes, a->most_slots * a->points * a->attribute_cols, err);
        MT_NEW(heap, a->shares_attributes, a->most_slots, err);
        MT_NEW(heap, a->used, a->most_slots, err);
    }
    MT_NEW(heap, scene->converted, mt_scene_most_values(scene), err);
    return MT_OK;
}

/* As mt_any_nonzero, for a long run. Most of a file is zeros, so much of the reading time is spent here. */
static bool has_nonzero(const float *values, int64_t count)
{
    enum { BLOCK = 8 * MT_QUAD };
    int64_t i = 0;
    for (; i + BLOCK <= count; i += BLOCK) {
        const mt_quad_bits *bits = (const void *)(values + i);
        mt_quad_bits joined = bits[0] | bits[1] | bits[2] | bits[3] | bits[4] | bits[5] | bits[6] | bits[7];
        if (mt_any_bit(joined << 1))
            return true;
    }
    return mt_any_nonzero(values + i, count - i);
}

static int rank_of(const mt_scene_array *a)
{
    return (a->slots_key != NULL) + (a->points_key != NULL) + 1;
}

/* Returns the columns of an array in a file, or -1 if it has a wrong number of axes. */
static int64_t cols_in(const mt_scene_array *a, const mt_dims *dims)
{
    if (dims->rank == rank_of(a))
        return dims->size[dims->rank - 1];
    return a->cols == 1 && dims->rank == rank_of(a) - 1 ? 1 : -1;
}

static bool cols_fit(const mt_scene_array *a, int64_t cols)
{
    return cols == a->cols || (a->is_pose && cols == HEADING_POSE);
}

/* Returns whether an array before `a`, and so one that fitted, has its number of steps or points from `key`.
 */
static bool is_settled(const mt_scene *scene, const mt_scene_array *a, const char *key)
{
    for (const mt_scene_array *earlier = scene->arrays; earlier < a; earlier++)
        if (earlier->points_key && strcmp(earlier->points_key, key) == 0)
            return true;
    return false;
}

/* Writes the way out for a wrong shape. It names a setting only if changing that makes the array fit. */
static void advise(const mt_scene *scene, const mt_scene_array *a, const mt_dims *dims, char *text,
                   size_t room)
{
    const int64_t cols = cols_in(a, dims);
    const bool has_types = a == &scene->arrays[MT_POLYGONS] || a == &scene->arrays[MT_LINE_STRINGS];
    const bool is_lanes = a == &scene->arrays[MT_LANES] || a == &scene->arrays[MT_ROUTE];
    const char *key = a->cols_key ? a->cols_key : a->points_key;
    const int64_t steps = cols >= 0 && key ? dims->size[a->slots_key != NULL] : 0;
    if (cols > 0 && cols < a->cols && (has_types || is_lanes))
        snprintf(
            text, room,
            "the scene is of an older layout, without the columns for types, and no setting changes that: "
            "convert its recording again with TIER IV's current converter");
    else if (cols < 0 || (!a->cols_key && !cols_fit(a, cols)))
        snprintf(text, room, "no setting changes the axes or the columns, so mend the scene");
    else if (a->slots_key && dims->size[0] > a->most_slots)
        snprintf(text, room, "set %s to %lld or more", a->slots_key, (long long)dims->size[0]);
    else if (steps == 0 || is_settled(scene, a, key))
        snprintf(text, room, "it disagrees with the scene's other arrays, so mend the scene");
    else
        snprintf(text, room, "set %s to %lld, if all scenes have that many", key, (long long)steps);
}

static mt_status refuse_shape(const mt_scene *scene, const mt_scene_array *a, const mt_dims *dims,
                              mt_error *err)
{
    char found[MT_SHAPE_TEXT];
    char slots[64] = "";
    char points[64] = "";
    char advice[192];
    if (a->slots_key)
        snprintf(slots, sizeof slots, "up to %s = %lld, ", a->slots_key, (long long)a->most_slots);
    if (a->points_key)
        snprintf(points, sizeof points, "%s = %lld, ", a->points_key, (long long)a->points);
    const char *cols_note = a->is_pose ? "3 or " : "";
    advise(scene, a, dims, advice, sizeof advice);
    return mt_fail(err, MT_BAD_INPUT, "%s has shape %s; expected [%s%s%s%s%lld]: %s", a->name,
                   mt_dims_text(dims, found), slots, points, a->cols_key ? a->cols_key : "",
                   a->cols_key ? " = " : cols_note, (long long)a->cols, advice);
}

static bool shape_fits(const mt_scene_array *a, const mt_dims *dims)
{
    return cols_fit(a, cols_in(a, dims)) && (!a->slots_key || dims->size[0] <= a->most_slots) &&
           (!a->points_key || dims->size[dims->rank - 2] == a->points);
}

/* Names the first of a file's values that is not finite. There must be one. */
static mt_status refuse_value(const mt_scene_array *a, const mt_dims *dims, const float *values,
                              mt_error *err)
{
    int64_t index = 0;
    while (isfinite(values[index]))
        index++;
    mt_dims place = *dims;
    char text[MT_SHAPE_TEXT];
    int64_t rest = index;
    for (int axis = dims->rank - 1; axis >= 0; rest /= dims->size[axis--])
        place.size[axis] = rest % dims->size[axis];
    return mt_fail(err, MT_BAD_INPUT, "%s%s is %g; expected a finite number: mend the scene or leave it out",
                   a->name, mt_dims_text(&place, text), (double)values[index]);
}

/* Fills a slot with x, y, cos, sin, from rows of `cols` that may be x, y, heading. All zeros mean a missing
 * pose, except for the ego, whose pose they can be. */
static void take_poses(const mt_scene_array *a, int64_t slot, const float *from, int64_t cols)
{
    bool may_be_missing = a->slots_key != NULL;
    for (int64_t point = 0; point < a->points; point++, from += cols) {
        mt_quad pose = {from[0], from[1], from[2], cols == MT_POSE ? from[3] : 0};
        if (may_be_missing && !mt_any_nonzero(from, HEADING_POSE))
            pose[3] = 0;
        else if (cols == HEADING_POSE)
            pose = (mt_quad){from[0], from[1], cosf(from[2]), sinf(from[2])};
        *(mt_quad *)mt_scene_point(a, slot, point) = pose;
    }
}

/* Most slots are unused, and are only looked at. */
static mt_status take_array(const mt_scene *scene, mt_scene_array *a, const mt_array *stored, mt_error *err)
{
    const int64_t cols = cols_in(a, &stored->dims);
    if (!shape_fits(a, &stored->dims))
        return refuse_shape(scene, a, &stored->dims, err);
    const float *values = mt_array_as_floats(stored, scene->converted);
    const int64_t size = a->points * cols;
    const bool has_egos_heading = a->is_pose && !a->slots_key && cols == HEADING_POSE;
    a->slots = a->slots_key ? stored->dims.size[0] : 1;
    for (int64_t slot = 0; slot < a->slots; slot++) {
        const float *from = values + slot * size;
        a->used[slot] = has_egos_heading || has_nonzero(from, size);
        if (!a->used[slot])
            continue;
        if (!mt_all_finite(from, size))
            return refuse_value(a, &stored->dims, values, err);
        if (a->is_pose)
            take_poses(a, slot, from, cols);
        else
            mt_slot_fill(a, slot, cols, from);
    }
    return MT_OK;
}

static mt_status check_limits(const mt_scene_array *lanes, mt_error *err)
{
    for (const mt_scene_array *a = lanes + 1; a <= lanes + 2; a++)
        if (a->slots != lanes->slots)
            return mt_fail(err, MT_BAD_INPUT, "%s has %lld slots; expected %lld, one for each of %s", a->name,
                           (long long)a->slots, (long long)lanes->slots, lanes->name);
    return MT_OK;
}

mt_status mt_scene_complete(mt_scene *scene, mt_error *err)
{
    for (mt_scene_array *a = scene->arrays; a < scene->arrays + MT_SCENE_ARRAYS; a++) {
        int64_t size = a->points * a->cols;
        for (int64_t slot = 0; (!a->slots_key || size == 1) && slot < a->slots; slot++)
            if (!a->used[slot])
                memset(mt_scene_point(a, slot, 0), 0, (size_t)size * sizeof(float));
    }
    MT_TRY(check_limits(&scene->arrays[MT_LANES], err));
    return check_limits(&scene->arrays[MT_ROUTE], err);
}

/* Where a scene's arrays are: in an open file, or else in memory. */
typedef struct origin {
    mt_npz *npz;
    const char *path;
    const mt_arrays *arrays;
    bool only_predicts;
} origin;

static bool has_array(const origin *from, const char *name)
{
    return from->npz ? mt_npz_has(from->npz, name) : mt_arrays_find(from->arrays, name) != NULL;
}

static mt_status load_array(const origin *from, const char *name, mt_array *array, mt_error *err)
{
    return from->npz ? mt_npz_load(from->npz, name, array, err)
                     : mt_arrays_load(from->arrays, name, array, err);
}

static bool is_future(const mt_scene *scene, const mt_scene_array *a)
{
    return a == &scene->arrays[MT_EGO_FUTURE] || a == &scene->arrays[MT_NEIGHBORS_FUTURE];
}

static bool is_left_out(const mt_scene *scene, const mt_scene_array *a, const origin *from)
{
    return from->only_predicts && is_future(scene, a) && !has_array(from, a->name);
}

/* Returns what a set of arrays is that lacks one of a scene's. */
static const char *other_kind_of_data(const mt_scene *scene, const origin *from)
{
    mt_array lanes;
    mt_error ignored;
    if (load_array(from, scene->arrays[MT_LANES].name, &lanes, &ignored) == MT_OK &&
        cols_in(&scene->arrays[MT_LANES], &lanes.dims) == ORIGINAL_LANE_COLS)
        return "a scene in the layout of the original (nuPlan) Diffusion Planner, and only TIER IV's is "
               "supported";
    bool has_some = false;
    bool has_all_inputs = true;
    for (const mt_scene_array *a = scene->arrays; a < scene->arrays + MT_SCENE_ARRAYS; a++) {
        has_some |= has_array(from, a->name);
        has_all_inputs &= has_array(from, a->name) || is_future(scene, a);
    }
    if (has_all_inputs)
        return "a scene without its future, which only prediction takes";
    return has_some ? "an incomplete scene, or one of an older layout" : "not a driving scene";
}

static mt_status load_required(const mt_scene *scene, const mt_scene_array *a, const origin *from,
                               mt_array *array, mt_error *err)
{
    if (load_array(from, a->name, array, err) == MT_OK)
        return MT_OK;
    return has_array(from, a->name) ? err->status
                                    : mt_error_prefix(err, "%s", other_kind_of_data(scene, from));
}

static mt_status blame(const origin *from, mt_error *err)
{
    return from->path ? mt_error_prefix(err, "%s", from->path) : err->status;
}

static mt_status take_scene(mt_scene *scene, const origin *from, mt_error *err)
{
    scene->lacks_future = is_left_out(scene, &scene->arrays[MT_EGO_FUTURE], from);
    for (mt_scene_array *a = scene->arrays; a < scene->arrays + MT_SCENE_ARRAYS; a++) {
        mt_array stored;
        if (is_left_out(scene, a, from)) {
            a->slots = a->slots_key ? 0 : 1;
            memset(a->used, 0, (size_t)a->slots);
            continue;
        }
        MT_TRY(load_required(scene, a, from, &stored, err));
        if (take_array(scene, a, &stored, err) != MT_OK)
            return blame(from, err);
    }
    return mt_scene_complete(scene, err) == MT_OK ? MT_OK : blame(from, err);
}

mt_status mt_scene_read(mt_scene *scene, mt_npz *npz, const char *path, bool only_predicts, mt_error *err)
{
    MT_TRY(mt_npz_open(npz, path, err));
    const mt_status status = take_scene(scene, &(origin){npz, path, .only_predicts = only_predicts}, err);
    if (status != MT_OK && mt_npz_has(npz, MT_FRAME_NUMBERS))
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: is a sequence of frames among files of one scene: copy its .json file beside it and "
            "leave filter_lists true, or give sequences a folder or a list of their own",
            path);
    return status;
}

mt_status mt_scene_take(mt_scene *scene, const mt_arrays *arrays, bool only_predicts, mt_error *err)
{
    return take_scene(scene, &(origin){.arrays = arrays, only_predicts}, err);
}

/* Returns the first array with an axis for scenes, if most have one; else NULL. So one array of a wrong shape
 * gets the blame itself. */
static const mt_named_array *first_stacked(const mt_scene *form, const mt_arrays *arrays)
{
    const mt_named_array *first = NULL;
    int majority = 0;
    for (const mt_scene_array *a = form->arrays; a < form->arrays + MT_SCENE_ARRAYS; a++) {
        const mt_named_array *given = mt_arrays_find(arrays, a->name);
        if (!given || a->cols == 1) /* a single column need not have an axis */
            continue;
        majority += given->rank > rank_of(a) ? 1 : -1;
        first = !first && given->rank > rank_of(a) ? given : first;
    }
    return majority > 0 ? first : NULL;
}

mt_status mt_scene_count_stacked(const mt_scene *form, const mt_arrays *arrays, bool only_predicts,
                                 int64_t *count, mt_error *err)
{
    char text[MT_SHAPE_TEXT];
    const origin from = {.arrays = arrays, only_predicts};
    const mt_named_array *first = first_stacked(form, arrays);
    *count = first ? first->shape[0] : 0;
    if (first && *count == 0)
        return mt_fail(err, MT_BAD_INPUT, "%s has 0 scenes on its first axis; expected at least 1",
                       first->name);
    for (const mt_scene_array *a = form->arrays; a < form->arrays + MT_SCENE_ARRAYS; a++) {
        mt_array given;
        if (is_left_out(form, a, &from))
            continue;
        MT_TRY(load_required(form, a, &from, &given, err));
        if (first && (given.dims.rank == 0 || given.dims.size[0] != *count))
            return mt_fail(
                err, MT_BAD_INPUT,
                "%s has shape %s, but %s has %lld scenes: stack every array on a first axis of that "
                "length",
                a->name, mt_dims_text(&given.dims, text), first->name, (long long)*count);
        const mt_dims dims = first ? mt_array_item(&given, 0).dims : given.dims;
        if (shape_fits(a, &dims))
            continue;
        refuse_shape(form, a, &dims, err);
        return first && *count > 1 ? mt_error_prefix(err, "in each of the %lld scenes", (long long)*count)
                                   : err->status;
    }
    return MT_OK;
}
