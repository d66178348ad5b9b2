#include "runtime/weights.h"

#include "base/random.h"
#include "runtime/misfit.h"
#include "settings/diff.h"

#include <stdio.h>
#include <stdlib.h>

enum { NAME_BYTES = 256, MOST_NAMED = 6 };

static double initial_value(const mt_parameter *p, mt_random *random)
{
    double xavier = sqrt(6.0 / (double)(p->rows + p->cols));
    switch (p->init) {
    case MT_INIT_XAVIER:
        return mt_random_uniform(random, -xavier, xavier);
    case MT_INIT_SMALL_NORMAL:
        return 0.02 * mt_random_normal(random);
    case MT_INIT_NORMAL:
        return mt_random_normal(random);
    case MT_INIT_FAN_IN:
        return mt_random_normal(random) / sqrt((double)mt_dims_count(&p->dims) / (double)p->dims.size[0]);
    case MT_INIT_ONES:
        return 1;
    default:
        return 0;
    }
}

/* Each parameter has its own sequence, so its values do not depend on what else the model holds. */
static void draw(const mt_parameter *p, uint64_t seed, float *flat)
{
    mt_random random = mt_random_start(seed, p->name, 0);
    for (int64_t row = 0; row < p->rows; row++)
        for (int64_t col = 0; col < p->cols; col++)
            flat[p->offset + row * p->stride + col] = (float)initial_value(p, &random);
}

static mt_status read_parameter(const mt_parameter *p, const char *name, const mt_array *array, float *flat,
                                mt_error *err)
{
    float *values = flat + p->offset;
    mt_array_to_floats(array, values);
    for (int64_t i = 0; i < p->rows * p->cols; i++)
        if (!isfinite(values[i]))
            return mt_fail(err, MT_BAD_INPUT, "%s holds %g at index %lld; expected finite weights", name,
                           (double)values[i], (long long)i);
    /* Spread the rows out to their stride, last first. */
    for (int64_t row = p->rows - 1; p->stride > p->cols && row >= 0; row--) {
        memmove(values + row * p->stride, values + row * p->cols, (size_t)p->cols * sizeof(float));
        memset(values + row * p->stride + p->cols, 0, (size_t)(p->stride - p->cols) * sizeof(float));
    }
    return MT_OK;
}

static bool starts_with(const char *name, const char *prefix)
{
    return prefix && strncmp(name, prefix, strlen(prefix)) == 0;
}

/* Whether a parameter starts untrained, whatever the starting file has under its name. */
static bool is_of_new_head(const mt_setup *setup, const char *name)
{
    const mt_model_graph *graph = &setup->model->graph;
    return starts_with(name, graph->optional_prefix) && graph->has_new_head &&
           graph->has_new_head(setup->model_state);
}

/* Tensors that the model does not use are fine if they belong to another part of a larger model. If they
 * share their first name with one of ours, the file has more blocks than the settings, and is refused. */
static mt_status check_unused(const mt_setup *setup, const mt_tensor_file *file, const char *path,
                              mt_error *err)
{
    int64_t unused = 0;
    const char *example = NULL;
    for (int64_t i = 0; i < mt_tensor_file_count(file); i++) {
        const char *name = mt_tensor_file_name(file, i);
        bool used = starts_with(name, MT_OPTIMIZER_PREFIX) || starts_with(name, MT_EMA_TENSOR_PREFIX);
        used |= mt_model_spec_has(&setup->model_spec, name) || is_of_new_head(setup, name);
        bool ours = false;
        for (const mt_parameter *p = setup->model_spec.parameters; p && !used && !ours; p = p->next)
            ours = strncmp(p->name, name, strcspn(name, ".") + 1) == 0;
        char advice[MT_ADVICE_BYTES];
        if (!used && ours)
            return mt_fail(err, MT_BAD_INPUT, "has %s, for which the settings leave no place: %s", name,
                           mt_advise_on_spare_tensor(setup, advice));
        unused += !used;
        example = used || example ? example : name;
    }
    if (unused > 0)
        mt_log(&setup->options.logger, "%s: %lld tensors are not used here, such as %s", path,
               (long long)unused, example);
    return MT_OK;
}

static const mt_array *find(const mt_tensor_file *file, const char *prefix, const mt_parameter *p,
                            char name[NAME_BYTES])
{
    snprintf(name, NAME_BYTES, "%s%s", prefix, p->name);
    return mt_tensor_file_find(file, name);
}

/* One kind of tensor that the starting file has for each parameter. */
typedef struct reading {
    const char *prefix; /* of the tensors' names */
    const char *absent; /* the parameters whose names start with this may be missing; NULL if none may */
    bool skips_frozen;  /* it goes into a buffer that has no room for frozen parameters */
} reading;

static bool is_read(const mt_setup *setup, reading r, const mt_parameter *p)
{
    return (!r.skips_frozen || !mt_is_frozen(p)) && !is_of_new_head(setup, p->name);
}

/* Every parameter that is read must be in the file with its shape. */
static mt_status check_shapes(const mt_setup *setup, reading r, mt_error *err)
{
    char list[MOST_NAMED * (NAME_BYTES + 2 * MT_SHAPE_TEXT + 48)] = "";
    mt_misfit misfit = {0};
    for (const mt_parameter *p = setup->model_spec.parameters; p; p = p->next) {
        char name[NAME_BYTES];
        char found[MT_SHAPE_TEXT];
        char wanted[MT_SHAPE_TEXT];
        const mt_array *array = find(setup->start.file, r.prefix, p, name);
        misfit.found += array != NULL;
        if (!is_read(setup, r, p) ||
            (array ? mt_dims_equal(&array->dims, &p->dims) : starts_with(p->name, r.absent)))
            continue;
        misfit.misshapen += array != NULL;
        misfit.wrong_in_head += starts_with(p->name, setup->model->graph.optional_prefix);
        if (++misfit.wrong > MOST_NAMED)
            continue;
        size_t used = strlen(list);
        if (array)
            snprintf(list + used, sizeof list - used, "%s is %s, but the settings make it %s; ", name,
                     mt_dims_text(&array->dims, found), mt_dims_text(&p->dims, wanted));
        else
            snprintf(list + used, sizeof list - used, "lacks %s; ", name);
    }
    char advice[MT_ADVICE_BYTES];
    if (misfit.wrong == 0)
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT, "%sin all, %lld of %lld tensors do not fit: %s", list,
                   (long long)misfit.wrong, (long long)setup->model_spec.parameter_count,
                   mt_advise_on_misfit(setup, misfit, advice));
}

static mt_status read_all(const mt_setup *setup, reading r, float *flat, mt_error *err)
{
    MT_TRY(check_shapes(setup, r, err));
    for (const mt_parameter *p = setup->model_spec.parameters; p; p = p->next) {
        char name[NAME_BYTES];
        const mt_array *array = find(setup->start.file, r.prefix, p, name);
        if (array && is_read(setup, r, p))
            MT_TRY(read_parameter(p, name, array, flat, err));
    }
    return MT_OK;
}

/* The prefix of the parameters that the file may lack: the model's optional one, unless the file has some. */
static const char *absent_prefix(const mt_setup *setup)
{
    const char *optional = setup->model->graph.optional_prefix;
    return optional && mt_start_has_prefix(&setup->start, optional) ? NULL : optional;
}

static mt_status read_weights(const mt_setup *setup, float *flat, mt_error *err)
{
    const mt_start *start = &setup->start;
    bool ema = setup->config.use_ema_weights && start->kind == MT_START_WEIGHTS;
    if (ema && !mt_start_has_ema(start))
        return mt_fail(err, MT_BAD_INPUT,
                       "has no " MT_EMA_TENSOR_PREFIX
                       "* tensors for use_ema_weights: set that to false, or use a "
                       "checkpoint of a run with use_ema");
    const char *absent = absent_prefix(setup);
    MT_TRY(read_all(setup, (reading){ema ? MT_EMA_TENSOR_PREFIX : "", absent}, flat, err));
    MT_TRY(check_unused(setup, start->file, start->path, err));
    if (absent && mt_model_spec_count(&setup->model_spec, absent) > 0)
        mt_log(&setup->options.logger, "%s: has no %s* tensors, so those start untrained", start->path,
               absent);
    return MT_OK;
}

bool mt_restarts_optimizer(const mt_setup *setup)
{
    if (setup->start.kind != MT_START_BRANCH || !mt_start_has_frozen(&setup->start))
        return false;
    char name[NAME_BYTES];
    for (const mt_parameter *p = setup->model_spec.parameters; p; p = p->next)
        if (!mt_is_frozen(p) && !find(setup->start.file, MT_FIRST_MOMENT_PREFIX, p, name))
            return true;
    return false;
}

static mt_status read_moments(const mt_engine *engine, mt_error *err)
{
    const mt_setup *setup = engine->setup;
    if (mt_restarts_optimizer(setup))
        return MT_OK;
    mt_report report = {.update.applied = setup->start.progress.updates};
    memcpy(mt_engine_optimizer_at(engine, setup->plan.report), &report, sizeof report);
    float *first = mt_engine_optimizer_at(engine, setup->plan.first_moments);
    float *second = mt_engine_optimizer_at(engine, setup->plan.second_moments);
    MT_TRY(read_all(setup, (reading){MT_FIRST_MOMENT_PREFIX, .skips_frozen = true}, first, err));
    return read_all(setup, (reading){MT_SECOND_MOMENT_PREFIX, .skips_frozen = true}, second, err);
}

/* The EMA is the file's if the job resumes from the file or evaluates it. Else it starts as the weights. */
static mt_status start_ema(const mt_engine *engine, mt_error *err)
{
    const mt_setup *setup = engine->setup;
    float *ema = mt_engine_optimizer_at(engine, setup->plan.ema);
    memcpy(ema, engine->host_copy, (size_t)setup->model_spec.trained_values * sizeof *ema);
    if ((setup->start.kind < MT_START_BRANCH && setup->options.trains) || !mt_start_has_ema(&setup->start))
        return MT_OK;
    return read_all(setup, (reading){MT_EMA_TENSOR_PREFIX, absent_prefix(setup), .skips_frozen = true}, ema,
                    err);
}

/* Draws the parameters that the starting file, if there is one, lacks. */
static void draw_missing(const mt_setup *setup, float *weights)
{
    const mt_parameter *frozen = NULL;
    for (const mt_parameter *p = setup->model_spec.parameters; p; p = p->next) {
        if (setup->start.file && mt_tensor_file_find(setup->start.file, p->name) &&
            !is_of_new_head(setup, p->name))
            continue;
        draw(p, (uint64_t)setup->config.seed, weights);
        frozen = !frozen && mt_is_frozen(p) ? p : frozen;
    }
    if (frozen && setup->options.start == MT_RUN_TO_TRAIN)
        mt_log(&setup->options.logger,
               "freeze keeps UNTRAINED weights, such as %s: give trained ones with init_model_path",
               frozen->name);
}

/* Weights load under any settings that give the same shapes, so the user is told of the model's keys that
 * differ from those that a checkpoint records. Keys that only training uses, such as dropout, are left out.
 */
static void log_other_settings(const mt_setup *setup)
{
    const json_t *recorded = json_object_get(setup->start.recipe, "settings");
    const char *trained = json_string_value(json_object_get(recorded, "model"));
    if (!trained || strcmp(trained, setup->model->name) != 0)
        return;
    mt_settings_diff diff = {0};
    for (const mt_key *key = mt_model_keys(setup->model); key->name; key++) {
        if (key->is_incidental ||
            !(mt_jobs_that_use(setup->model->settings.uses, key->name) & MT_JOB_PREDICT))
            continue;
        json_t *now = mt_key_to_json(key, setup->model_state);
        json_t *was = json_incref(json_object_get(recorded, key->name));
        was = was ? was : mt_key_unrecorded(key);
        if (now && was && !json_equal(now, was))
            mt_settings_diff_add(&diff, key->name, now, was);
        json_decref(now);
        json_decref(was);
    }
    if (diff.count > 0)
        mt_log(&setup->options.logger, "these weights were trained with other settings: %s", diff.text);
}

mt_status mt_load_state(mt_engine *engine, mt_error *err)
{
    const mt_setup *setup = engine->setup;
    const mt_start *start = &setup->start;
    const mt_start_rule rule = setup->options.start;
    const bool has_ema = rule != MT_NAMED_WEIGHTS && mt_plan_has_ema(&setup->plan);
    float *weights = (void *)engine->host_copy;
    if (rule != MT_NAMED_WEIGHTS && start->kind == MT_START_WEIGHTS) {
        mt_log(&setup->options.logger, "weights: %s%s", start->path,
               setup->config.use_ema_weights ? ", their moving average" : "");
        log_other_settings(setup);
    } else if (rule == MT_RUN_TO_EVALUATE) {
        mt_log(&setup->options.logger,
               "weights: UNTRAINED, as init_model_path is not set and save_dir has no checkpoint");
    }
    if (rule == MT_RUN_TO_TRAIN || has_ema)
        MT_TRY(mt_engine_allow_snapshots(engine, err));
    draw_missing(setup, weights);
    if ((start->file && read_weights(setup, weights, err) != MT_OK) ||
        (start->kind >= MT_START_BRANCH && read_moments(engine, err) != MT_OK) ||
        (has_ema && start_ema(engine, err) != MT_OK))
        return mt_error_prefix(err, "%s", start->path);
    return MT_OK;
}

mt_status mt_weights_describe(const mt_model_spec *model_spec, const char *prefix, const float *flat,
                              mt_heap *heap, mt_named_tensor *tensors, mt_error *err)
{
    for (const mt_parameter *p = model_spec->parameters; p; p = p->next) {
        const char *name = mt_heap_format(heap, err, "%s%s", prefix, p->name);
        if (!name)
            return MT_NO_MEMORY;
        *tensors++ = (mt_named_tensor){name, p->dims, flat + p->offset, p->stride};
    }
    return MT_OK;
}

mt_status mt_weights_write(const mt_setup *setup, const mt_named_tensor *tensors, int64_t steps,
                           const char *path, mt_error *err)
{
    char step_text[24];
    snprintf(step_text, sizeof step_text, "%lld", (long long)steps);
    json_t *table = setup->model->data.normalization ? setup->model->data.normalization(setup->model_state)
                                                     : json_object();
    char *normalization = json_dumps(table, JSON_COMPACT);
    json_decref(table);
    if (!normalization)
        return mt_fail(err, MT_NO_MEMORY, "%s: out of host memory for the normalisation", path);
    mt_metadata metadata[] = {{MT_VERSION_KEY, MT_WEIGHTS_VERSION},
                              {"model", setup->model->name},
                              {"step", step_text},
                              {MT_NORMALIZATION_KEY, normalization}};
    mt_status status = mt_tensor_file_write(path, tensors, setup->model_spec.parameter_count, metadata,
                                            MT_COUNT(metadata), err);
    free(normalization);
    return status;
}
