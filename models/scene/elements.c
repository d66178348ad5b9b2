/* elements.c - features, validity and poses of the ten kinds of element.
 *
 * Details marked "sic" look like slips, but Diffusion Planner's checkpoints depend on them. */
#include "scene/elements.h"

#include "layers/layers.h"

enum { GEOMETRY = 8 }; /* the columns of a neighbour or a lane before its type or attributes */
enum { POLYGON_COLS = 3, LINE_STRING_COLS = 4 };

static bool is_lane(mt_kind_id id)
{
    return id == MT_KIND_LANE || id == MT_KIND_ROUTE;
}

static bool is_outline(mt_kind_id id)
{
    return id == MT_KIND_POLYGON || id == MT_KIND_LINE_STRING;
}

static int declare_vector(mt_model_spec *model_spec, int axis, int64_t points, int64_t features)
{
    return mt_layout_data(&model_spec->layout, model_spec->activation,
                          (mt_shape){axis, points, mt_padded(features)});
}

static void declare_inputs(mt_kind *kind, mt_kind_id id, int tokens, mt_model_spec *model_spec)
{
    mt_layout *layout = &model_spec->layout;
    kind->values = declare_vector(model_spec, kind->axis, kind->points, kind->features);
    kind->token = mt_layout_indices(layout, kind->axis, tokens);
    if (id == MT_KIND_NEIGHBOR)
        kind->extra = declare_vector(model_spec, kind->axis, 1, MT_NEIGHBOR_TYPES);
    if (is_lane(id)) {
        kind->extra = declare_vector(model_spec, kind->axis, 1, MT_LANE_ATTRIBUTES);
        kind->limit = declare_vector(model_spec, kind->axis, 1, 1);
        kind->if_limit = mt_layout_indices(layout, kind->axis, kind->axis);
        kind->if_none = mt_layout_labels(layout, kind->axis);
    }
    if (id == MT_KIND_ROUTE)
        kind->slot = mt_layout_labels(layout, kind->axis);
}

void mt_elements_declare(mt_elements *e, const mt_scene_config *config, mt_model_spec *model_spec)
{
    *e = (mt_elements){{
        [MT_KIND_EGO] = {"ego_encoder", MT_EGO_PAST, MT_POSE},
        [MT_KIND_NEIGHBOR] = {"neighbor_encoder", MT_NEIGHBORS_PAST, GEOMETRY + 1},
        [MT_KIND_STATIC] = {"static_encoder", MT_STATIC_OBJECTS, 10},
        [MT_KIND_LANE] = {"lane_encoder", MT_LANES, GEOMETRY},
        [MT_KIND_ROUTE] = {"route_encoder", MT_ROUTE, GEOMETRY},
        [MT_KIND_POLYGON] = {"polygon_encoder", MT_POLYGONS, POLYGON_COLS + 2},
        [MT_KIND_LINE_STRING] = {"line_string_encoder", MT_LINE_STRINGS, LINE_STRING_COLS + 2},
        [MT_KIND_GOAL] = {"goal_pose_encoder", MT_GOAL, MT_POSE},
        [MT_KIND_EGO_SHAPE] = {"ego_shape_encoder", MT_EGO_SHAPE, 3},
        [MT_KIND_TURN_INDICATOR] = {"turn_indicator_encoder", MT_TURN_INDICATORS, config->time_len - 1},
    }};
    mt_layout *layout = &model_spec->layout;
    mt_scene form = mt_scene_form(config);
    for (mt_kind *kind = e->kinds; kind < e->kinds + MT_KINDS; kind++) {
        const mt_scene_array *array = &form.arrays[kind->array];
        kind->axis = array->slots_key ? mt_layout_axis(layout, array->name, array->most_slots) : MT_SAMPLES;
        kind->points = array->points;
        kind->first_slot = e->slots;
        e->slots += array->most_slots;
    }
    e->tokens = mt_layout_axis(layout, "tokens", e->slots);
    e->valid = config->use_padding_tokens ? mt_layout_axis(layout, "valid_tokens", e->slots) : e->tokens;
    e->places = declare_vector(model_spec, e->valid, 1, MT_PLACE_FEATURES);
    e->ranges = mt_layout_ranges(layout, e->tokens);
    if (config->use_padding_tokens) {
        e->valid_token = mt_layout_indices(layout, e->valid, e->tokens);
        e->valid_ranges = mt_layout_ranges(layout, e->valid);
    }
    e->use_outline_centroids = config->use_outline_centroids;
    for (mt_kind_id id = 0; id < MT_KINDS; id++)
        declare_inputs(&e->kinds[id], id, e->tokens, model_spec);
}

/* Writes each point of an outline, followed by its step to the next. */
static inline void write_outline(const float *row, int64_t points, int64_t cols, float *out, int64_t stride)
{
    for (; points > 0; points--, row += cols, out += stride) {
        const float *next = points > 1 ? row + cols : row;
        const float step[] = {next[0] - row[0], next[1] - row[1]};
        memcpy(out, row, (size_t)cols * sizeof *out);
        memcpy(out + cols, step, sizeof step);
    }
}

/* With use_outline_centroids, writes an outline's features and its token's pose. A point has its position,
 * its step to the next point and its type. The zeros after the last point are padding, to which no step
 * leads. */
static void write_centred_outline(const mt_scene_array *array, int64_t slot, float *out, int64_t stride,
                                  float *place)
{
    int64_t points = array->points;
    while (points > 1 && !mt_any_nonzero(mt_scene_point(array, slot, points - 1), array->cols))
        points--;
    const float *first = mt_scene_point(array, slot, 0);
    const float *last = mt_scene_point(array, slot, points - 1);
    double sums[2] = {0};
    for (const float *row = first; row <= last; row += array->cols, out += stride) {
        const float *next = row < last ? row + array->cols : row;
        for (int axis = 0; axis < 2; axis++) {
            out[axis] = row[axis];
            out[2 + axis] = next[axis] - row[axis];
            sums[axis] += row[axis];
        }
        memcpy(out + MT_POSE, row + 2, (size_t)(array->cols - 2) * sizeof *out);
    }
    const float length = hypotf(last[0] - first[0], last[1] - first[1]);
    const bool is_closed = length <= 1e-6F;
    place[0] = (float)(sums[0] / (double)points);
    place[1] = (float)(sums[1] / (double)points);
    place[2] = is_closed ? 1 : (last[0] - first[0]) / length;
    place[3] = is_closed ? 0 : (last[1] - first[1]) / length;
}

/* Writes an element's features to `out`, a row of `stride` values for each point. */
static void write_features(const mt_kind *kind, mt_kind_id id, const mt_scene_array *array, int64_t slot,
                           float *out, int64_t stride)
{
    int64_t cols = array->cols;
    const float *row = mt_scene_point(array, slot, 0);
    int64_t left = kind->points;
    if (is_lane(id)) {
        memcpy(out, row, (size_t)(left * MT_LANE_GEOMETRY) * sizeof *out); /* such rows need no padding */
    } else if (id == MT_KIND_NEIGHBOR) {
        for (; left > 0; left--, row += cols, out += stride) {
            mt_copy_row(out, row, GEOMETRY);
            out[GEOMETRY] = mt_any_nonzero(row, GEOMETRY) ? 1 : 0;
            out[4] = out[5] = 0; /* the velocity */
        }
    } else if (id == MT_KIND_POLYGON) {
        write_outline(row, left, POLYGON_COLS, out, stride);
    } else if (id == MT_KIND_LINE_STRING) {
        write_outline(row, left, LINE_STRING_COLS, out, stride);
    } else {
        for (; left > 0; left--, row += cols, out += stride)
            mt_copy_row(out, row, kind->features);
    }
}

/* Whether any point of a used slot has geometry. An outline's steps to the next point need no test, since
 * they are zero if all its points are. */
static inline bool has_geometry(const mt_scene_array *array, mt_kind_id id, int64_t slot)
{
    int64_t telling = mt_min(array->cols, id == MT_KIND_STATIC ? array->cols : GEOMETRY);
    for (int64_t point = array->points - 1; point >= 0; point--)
        if (mt_any_nonzero(mt_scene_point(array, slot, point), telling))
            return true;
    return false;
}

static inline bool is_valid(const mt_elements *e, const mt_scene *scene, mt_kind_id id, int64_t slot)
{
    const mt_kind *kind = &e->kinds[id];
    const mt_scene_array *array = &scene->arrays[kind->array];
    return kind->axis == MT_SAMPLES || (mt_scene_uses(array, slot) && has_geometry(array, id, slot));
}

bool mt_element_is_valid(const mt_elements *e, const mt_scene *scene, mt_kind_id id, int64_t slot)
{
    return is_valid(e, scene, id, slot);
}

void mt_elements_count(const mt_elements *e, const mt_scene *scene, mt_counts *counts)
{
    for (mt_kind_id id = 0; id < MT_KINDS; id++) {
        int64_t valid = 0;
        for (int64_t slot = 0; slot < scene->arrays[e->kinds[id].array].slots; slot++)
            valid += is_valid(e, scene, id, slot);
        counts->of[e->kinds[id].axis] = valid;
        counts->of[e->valid] += valid;
    }
    if (e->valid != e->tokens)
        counts->of[e->tokens] = e->slots;
}

/* Writes the pose of an element's token, from its `features` in rows of `stride` values. */
static void write_pose(const mt_kind *kind, mt_kind_id id, const float *features, int64_t stride,
                       float *place)
{
    if (is_lane(id) || is_outline(id)) {
        /* Sic: an outline's columns 2 and 3 are not its direction. */
        const float *middle = features + kind->points / 2 * stride;
        float angle = atan2f(middle[3], middle[2]);
        memcpy(place, (float[]){middle[0], middle[1], cosf(angle), sinf(angle)}, MT_POSE * sizeof *place);
    } else if (id == MT_KIND_EGO_SHAPE || id == MT_KIND_TURN_INDICATOR) {
        place[2] = 1;
    } else {
        memcpy(place, features + (kind->points - 1) * stride, MT_POSE * sizeof *place);
    }
}

static void write_extras(const mt_kind *kind, mt_kind_id id, const mt_scene_array *array, int64_t slot,
                         const mt_sample *sample, int64_t element)
{
    if (id == MT_KIND_NEIGHBOR)
        memcpy(mt_sample_floats(sample, kind->extra, element),
               mt_scene_point(array, slot, array->points - 1) + GEOMETRY, MT_NEIGHBOR_TYPES * sizeof(float));
    if (is_lane(id)) {
        bool has_limit = *mt_scene_point(array + 2, slot, 0) != 0;
        memcpy(mt_sample_floats(sample, kind->extra, element), mt_scene_attributes(array, slot, 0),
               MT_LANE_ATTRIBUTES * sizeof(float));
        *mt_sample_floats(sample, kind->limit, element) = has_limit ? *mt_scene_point(array + 1, slot, 0) : 0;
        *mt_sample_integer(sample, kind->if_limit, element) = has_limit ? (int32_t)element : -1;
        *mt_sample_integer(sample, kind->if_none, element) = has_limit ? -1 : 0;
    }
    if (id == MT_KIND_ROUTE)
        *mt_sample_integer(sample, kind->slot, element) = (int32_t)slot;
}

/* Gives the unused slots the tokens from `token` on, and links each valid token to its place among them all.
 */
static void fill_padding(const mt_elements *e, const mt_scene *scene, const mt_sample *sample, int64_t token)
{
    int32_t valid = 0;
    for (mt_kind_id id = 0; id < MT_KINDS; id++) {
        const mt_scene_array *array = &scene->arrays[e->kinds[id].array];
        for (int64_t slot = 0; slot < array->most_slots; slot++) {
            if (slot < array->slots && is_valid(e, scene, id, slot)) {
                mt_sample_set_slot(sample, e->valid, valid, e->kinds[id].first_slot + slot);
                *mt_sample_integer(sample, e->valid_token, valid) = valid;
                valid++;
            } else {
                mt_sample_set_slot(sample, e->tokens, token++, e->kinds[id].first_slot + slot);
            }
        }
    }
}

void mt_elements_fill(const mt_elements *e, const mt_scene *scene, const mt_sample *sample)
{
    int64_t token = 0;
    for (mt_kind_id id = 0; id < MT_KINDS; id++) {
        const mt_kind *kind = &e->kinds[id];
        const mt_scene_array *array = &scene->arrays[kind->array];
        int64_t stride = mt_padded(kind->features);
        int64_t element = 0;
        for (int64_t slot = 0; slot < array->slots; slot++) {
            if (!is_valid(e, scene, id, slot))
                continue;
            float *features = mt_sample_floats(sample, kind->values, element);
            float *place = mt_sample_floats(sample, e->places, token);
            if (e->use_outline_centroids && is_outline(id)) {
                write_centred_outline(array, slot, features, stride, place);
            } else {
                write_features(kind, id, array, slot, features, stride);
                write_pose(kind, id, features, stride, place);
            }
            /* Sic: the turn indicators share the ego shape's class. */
            place[MT_POSE + (id == MT_KIND_TURN_INDICATOR ? MT_KIND_EGO_SHAPE : id)] = 1;
            write_extras(kind, id, array, slot, sample, element);
            mt_sample_set_slot(sample, kind->axis, element, slot);
            mt_sample_set_slot(sample, e->tokens, token, kind->first_slot + slot);
            *mt_sample_integer(sample, kind->token, element++) = (int32_t)token++;
        }
    }
    if (e->valid != e->tokens)
        fill_padding(e, scene, sample, token);
}
