#include "scene/normalizer.h"

#include "base/avx2.h"
#include "base/numeric.h"
#include "format/describe.h"
#include "settings/spelling.h"

#include <math.h>

/* Diffusion Planner's default normalisation: a bit for each column whose deviation is 20. The x of a position
 * also has the mean 10. */
static const unsigned scaled_columns[MT_SCENE_ARRAYS] = {
    [MT_EGO_PAST] = 0x03,         [MT_GOAL] = 0x03,        [MT_POLYGONS] = 0x03,
    [MT_LINE_STRINGS] = 0x03,     [MT_EGO_STATE] = 0xf3,   [MT_NEIGHBORS_PAST] = 0xf3,
    [MT_STATIC_OBJECTS] = 0x33,   [MT_LANES] = 0xff,       [MT_ROUTE] = 0xff,
    [MT_LANES_LIMIT] = 0x01,      [MT_ROUTE_LIMIT] = 0x01, [MT_EGO_FUTURE] = 0x03,
    [MT_NEIGHBORS_FUTURE] = 0x03,
};

static bool is_future(int id)
{
    return id == MT_EGO_FUTURE || id == MT_NEIGHBORS_FUTURE;
}

bool mt_is_scaled_column(mt_scene_array_id array, int64_t col)
{
    return col < 8 && (scaled_columns[array] >> col & 1);
}

mt_scene mt_normalizer_form(const mt_scene_config *config)
{
    mt_scene form = mt_scene_form(config);
    form.arrays[MT_EGO_FUTURE].name = "ego";
    form.arrays[MT_NEIGHBORS_FUTURE].name = "neighbor";
    return form;
}

static mt_status add_array(mt_normalizer *n, int id, int64_t cols, mt_heap *heap, mt_error *err)
{
    MT_NEW(heap, n->mean[id], cols, err);
    MT_NEW(heap, n->deviation[id], cols, err);
    return MT_OK;
}

static mt_status use_defaults(mt_normalizer *n, const mt_scene *form, bool futures_only, mt_heap *heap,
                              mt_error *err)
{
    for (int id = 0; id < MT_SCENE_ARRAYS; id++) {
        int64_t cols = form->arrays[id].cols;
        if (!scaled_columns[id] || (is_future(id) ? !n->has_futures : futures_only))
            continue;
        MT_TRY(add_array(n, id, cols, heap, err));
        n->mean[id][0] = cols > 1 ? MT_USUAL_MEAN_X : 0;
        for (int64_t col = 0; col < cols; col++)
            n->deviation[id][col] = mt_is_scaled_column(id, col) ? MT_USUAL_DEVIATION : 1;
    }
    return MT_OK;
}

/* One number, bare or in a list, stands for every column, as it would in PyTorch. */
static mt_status read_column_values(const json_t *entry, const char *field, const mt_scene_array *array,
                                    float *out, mt_error *err)
{
    const json_t *list = json_object_get(entry, field);
    size_t count = json_is_number(list) ? 1 : json_array_size(list);
    bool is_deviation = strcmp(field, "std") == 0;
    if (!list)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s.%s has 0 numbers, as there is no such field; expected {\"mean\": [...], \"std\": [...]}",
            array->name, field);
    if (count != 1 && count != (size_t)array->cols)
        return mt_fail(err, MT_BAD_INPUT, "%s.%s has %zu numbers; expected a list of %lld, one per column",
                       array->name, field, count, (long long)array->cols);
    for (size_t col = 0; col < (size_t)array->cols; col++) {
        const json_t *value = json_is_number(list) ? list : json_array_get(list, col % count);
        out[col] = (float)json_number_value(value);
        if (!json_is_number(value) || !isfinite(out[col]) || (is_deviation && out[col] <= 0))
            return mt_fail(err, MT_BAD_INPUT, "%s.%s[%zu] is unusable: it is %s; expected a finite number%s",
                           array->name, field, col,
                           json_is_number(value) ? "out of range" : mt_json_kind(value),
                           is_deviation ? " above 0" : "");
    }
    return MT_OK;
}

static mt_status use_file(mt_normalizer *n, const mt_scene *form, const json_t *table, mt_heap *heap,
                          mt_error *err)
{
    bool any = json_is_object(table) && json_object_size(table) == 0;
    for (int id = 0; id < MT_SCENE_ARRAYS; id++) {
        const mt_scene_array *array = &form->arrays[id];
        const json_t *entry = json_object_get(table, array->name);
        if (!entry || (is_future(id) && !n->has_futures))
            continue;
        any = true;
        MT_TRY(add_array(n, id, array->cols, heap, err));
        MT_TRY(read_column_values(entry, "mean", array, n->mean[id], err));
        MT_TRY(read_column_values(entry, "std", array, n->deviation[id], err));
    }
    if (!any)
        return mt_fail(
            err, MT_BAD_INPUT,
            "names no array of a scene; expected {\"lanes\": {\"mean\": [...], \"std\": [...]}, ...}");
    return MT_OK;
}

static void log_unknown_fields(json_t *entry, const char *array, const char *origin, const mt_logger *logger)
{
    for (void *at = json_object_iter(entry); at; at = json_object_iter_next(entry, at)) {
        const char *field = json_object_iter_key(at);
        char quote[MT_QUOTE_BYTES];
        if (strcmp(field, "mean") != 0 && strcmp(field, "std") != 0)
            mt_log(logger, "%s: %s.%s has no effect: only mean and std are read", origin, array,
                   mt_quote(quote, field, strlen(field)));
    }
}

/* Returns whether the job is right to leave an array as it is: it normalises no such array, or its weights
 * were trained that way. */
static bool needs_no_entry(const mt_normalizer *n, const mt_scene *form, int id, const mt_declaration *from)
{
    const json_t *trained = from->resumed ? from->resumed : from->normalization;
    return from->only_packs || (is_future(id) && !n->has_futures) ||
           (trained && !json_object_get(trained, form->arrays[id].name));
}

static int array_named(const mt_scene *form, const char *name)
{
    int id = 0;
    while (id < MT_SCENE_ARRAYS && strcmp(form->arrays[id].name, name) != 0)
        id++;
    return id;
}

static mt_status check_names(const mt_normalizer *n, const mt_scene *form, json_t *table, const char *origin,
                             const mt_declaration *from, mt_error *err)
{
    for (void *at = json_object_iter(table); at; at = json_object_iter_next(table, at)) {
        mt_spelling search = {json_object_iter_key(at)};
        char quote[MT_QUOTE_BYTES];
        mt_quote(quote, search.given, strlen(search.given));
        if (array_named(form, search.given) < MT_SCENE_ARRAYS) {
            log_unknown_fields(json_object_iter_value(at), quote, origin, from->logger);
            continue;
        }
        for (const mt_scene_array *a = form->arrays; a < form->arrays + MT_SCENE_ARRAYS; a++)
            if (!json_object_get(table, a->name))
                mt_spelling_offer(&search, a->name);
        const char *meant = mt_spelling_result(&search);
        if (meant && !needs_no_entry(n, form, array_named(form, meant), from))
            return mt_fail(err, MT_BAD_INPUT,
                           "\"%s\" is no array of a scene, and \"%s\" would not be normalised: rename the "
                           "entry to that, or remove it",
                           quote, meant);
        mt_log(from->logger, "%s: \"%s\" has no effect: it is no array of a scene", origin, quote);
    }
    return MT_OK;
}

static mt_status use_whole_file(mt_normalizer *n, const mt_scene *form, const json_t *table, mt_heap *heap,
                                mt_error *err)
{
    MT_TRY(use_file(n, form, table, heap, err));
    for (int id = 0; id < MT_SCENE_ARRAYS; id++)
        if (is_future(id) && n->has_futures && !n->mean[id])
            return mt_fail(err, MT_BAD_INPUT,
                           "has no entry \"%s\", which this model needs for its futures; the usual one is "
                           "{\"mean\": [10, 0, 0, 0], \"std\": [20, 20, 1, 1]}",
                           form->arrays[id].name);
    return MT_OK;
}

static bool is_normalized_alike(const mt_normalizer *a, const mt_normalizer *b, int id, int64_t cols)
{
    for (int64_t col = 0; col < cols; col++)
        if ((a->mean[id] ? a->mean[id][col] : 0) != (b->mean[id] ? b->mean[id][col] : 0) ||
            (a->mean[id] ? a->deviation[id][col] : 1) != (b->mean[id] ? b->deviation[id][col] : 1))
            return false;
    return true;
}

/* Warns if the starting weights store another normalisation than `n`. Those of a model that keeps its futures
 * in metres store none for the futures. A run that goes on has been warned when it began. */
static void warn_if_trained_otherwise(const mt_normalizer *n, const mt_scene *form, const char *origin,
                                      const mt_declaration *from, mt_heap *heap)
{
    mt_normalizer trained = {.has_futures = n->has_futures};
    if (from->resumed || !from->normalization ||
        use_file(&trained, form, from->normalization, heap, &(mt_error){MT_OK}) != MT_OK)
        return;
    for (int id = 0; id < MT_SCENE_ARRAYS; id++) {
        if ((is_future(id) && !trained.mean[id]) ||
            is_normalized_alike(n, &trained, id, form->arrays[id].cols))
            continue;
        mt_log(
            from->logger,
            "%s: the starting weights were trained with another normalisation, such as that of %s, and will "
            "predict badly with this one. Settings that give none take theirs",
            origin, form->arrays[id].name);
        return;
    }
}

mt_status mt_normalizer_from_json(mt_normalizer *n, const mt_scene_config *config, json_t *table,
                                  const char *origin, const mt_declaration *from, mt_heap *heap,
                                  mt_error *err)
{
    mt_scene form = mt_normalizer_form(config);
    if (check_names(n, &form, table, origin, from, err) != MT_OK ||
        use_whole_file(n, &form, table, heap, err) != MT_OK)
        return mt_error_prefix(err, "%s", origin);
    warn_if_trained_otherwise(n, &form, origin, from, heap);
    return MT_OK;
}

mt_status mt_normalizer_load(mt_normalizer *n, const mt_scene_config *config, const mt_declaration *from,
                             mt_heap *heap, mt_error *err)
{
    /* The file may be the one that `trainer normalize` is about to write. */
    const char *path = from->only_packs ? NULL : config->normalization_file_path;
    const json_t *stored = from->normalization;
    mt_scene form = mt_normalizer_form(config);
    if (!path) {
        /* The checkpoint may be of a model that keeps its futures in metres. */
        MT_TRY(use_defaults(n, &form, stored != NULL, heap, err));
        return !stored || use_file(n, &form, stored, heap, err) == MT_OK
                   ? MT_OK
                   : mt_error_prefix(err, "the checkpoint's normalization");
    }
    json_t *table = NULL;
    mt_status status = mt_json_load(path, &table, err);
    if (status == MT_OK)
        status = mt_normalizer_from_json(n, config, table, path, from, heap, err);
    json_decref(table);
    return status == MT_OK ? MT_OK : mt_error_prefix(err, "normalization_file_path");
}

static json_t *list_of(const float *values, int64_t count)
{
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(list, json_real(values[i]));
    return list;
}

json_t *mt_normalizer_to_json(const mt_normalizer *n, const mt_scene_config *config)
{
    mt_scene form = mt_normalizer_form(config);
    json_t *table = json_object();
    for (int id = 0; id < MT_SCENE_ARRAYS; id++) {
        const mt_scene_array *a = &form.arrays[id];
        if (n->mean[id])
            json_object_set_new(table, a->name,
                                json_pack("{s:o, s:o}", "mean", list_of(n->mean[id], a->cols), "std",
                                          list_of(n->deviation[id], a->cols)));
    }
    return table;
}

/* How many of an array's first points the settings hide. */
static int64_t hidden_points(int id, const mt_scene_config *config)
{
    if ((id == MT_EGO_PAST && !config->use_ego_history) ||
        (id == MT_TURN_INDICATORS && !config->use_turn_indicators))
        return INT64_MAX;
    bool shows_newest = id == MT_NEIGHBORS_PAST || (id == MT_EGO_PAST && !mt_sees_oldest_steps(config));
    return shows_newest ? config->time_len - config->history_steps : 0;
}

/* How many leading columns normalising must touch, rounded up to whole quads where the row is long enough. */
static int64_t changed_cols(const float *mean, const float *deviation, int64_t cols)
{
    int64_t changed = cols;
    while (changed > 0 && mt_float_bits(mean[changed - 1]) == 0 && deviation[changed - 1] == 1)
        changed--;
    return mt_min(mt_round_up(changed, MT_QUAD), cols);
}

static inline void normalize_cols(float *row, int64_t cols, const float *mean, const float *deviation)
{
    int64_t col = 0;
    for (; col + MT_OCTET <= cols; col += MT_OCTET) {
        mt_octet *octet = (mt_octet *)(row + col);
        *octet = (*octet - *(const mt_octet *)(mean + col)) / *(const mt_octet *)(deviation + col);
    }
    for (; col + MT_QUAD <= cols; col += MT_QUAD) {
        mt_quad *quad = (mt_quad *)(row + col);
        *quad = (*quad - *(const mt_quad *)(mean + col)) / *(const mt_quad *)(deviation + col);
    }
    for (; col < cols; col++)
        row[col] = (row[col] - mean[col]) / deviation[col];
}

/* Normalises the first `changed` columns of a slot's points from `first` on, but for those that are all zero.
 * These are set to +0, since a file's -0 would reverse a heading in atan2. */
static inline void normalize_points(const mt_scene_array *a, int64_t slot, int64_t first, int64_t changed,
                                    const float *mean, const float *deviation)
{
    const int64_t cols = mt_point_cols(a);
    const int64_t points = a->points;
    float *row = mt_scene_point(a, slot, first);
    for (int64_t point = first; point < points; point++, row += cols) {
        if (__builtin_expect(mt_any_nonzero(row, 1), true) || mt_scene_has_point(a, slot, point))
            normalize_cols(row, changed, mean, deviation);
        else
            memset(row, 0, (size_t)cols * sizeof *row);
    }
}

static void normalize_slot(const mt_scene_array *a, int64_t slot, int64_t first, int64_t changed,
                           const float *mean, const float *deviation)
{
    const int64_t cols = mt_point_cols(a);
    const bool keeps_attributes = a->attribute_cols == 0 || mt_scene_has_point(a, slot, 0);
    /* The usual widths are constants, so that their loops are unrolled. */
    if (mt_min(changed, cols) == MT_OCTET)
        normalize_points(a, slot, first, MT_OCTET, mean, deviation);
    else if (changed == MT_QUAD)
        normalize_points(a, slot, first, MT_QUAD, mean, deviation);
    else if (changed == MT_QUAD - 1)
        normalize_points(a, slot, first, MT_QUAD - 1, mean, deviation);
    else
        normalize_points(a, slot, first, mt_min(changed, cols), mean, deviation);
    float *attributes = mt_scene_attributes(a, slot, 0);
    if (keeps_attributes)
        normalize_cols(attributes, changed - cols, mean + cols, deviation + cols);
    else
        memset(attributes, 0, (size_t)a->attribute_cols * sizeof *attributes);
}

static void prepare(mt_scene *scene, const mt_normalizer *n, const mt_scene_config *config)
{
    for (int id = 0; id < MT_SCENE_ARRAYS; id++) {
        const mt_scene_array *a = &scene->arrays[id];
        if (is_future(id))
            continue;
        int64_t hidden = mt_min(mt_max(hidden_points(id, config), 0), a->points);
        int64_t changed = n->mean[id] ? changed_cols(n->mean[id], n->deviation[id], a->cols) : 0;
        for (int64_t slot = 0; (hidden > 0 || n->mean[id]) && slot < a->slots; slot++) {
            if (!a->used[slot])
                continue;
            if (hidden > 0)
                memset(mt_scene_point(a, slot, 0), 0, (size_t)(hidden * mt_point_cols(a)) * sizeof(float));
            if (n->mean[id])
                normalize_slot(a, slot, hidden, changed, n->mean[id], n->deviation[id]);
        }
    }
    const mt_scene_array *ego = &scene->arrays[MT_EGO_PAST];
    if (mt_sees_oldest_steps(config) && config->history_steps < ego->points)
        memset(mt_scene_point(ego, 0, config->history_steps), 0,
               (size_t)((ego->points - config->history_steps) * mt_point_cols(ego)) * sizeof(float));
}

MT_FOR_AVX2 static void prepare_avx2(mt_scene *scene, const mt_normalizer *n, const mt_scene_config *config)
{
    prepare(scene, n, config);
}

void mt_scene_prepare(mt_scene *scene, const mt_normalizer *n, const mt_scene_config *config)
{
    (mt_has_avx2() ? prepare_avx2 : prepare)(scene, n, config);
}
