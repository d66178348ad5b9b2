#include "train/weights.h"

#include "base/random.h"

#include <stdio.h>

static const char version_key[] = "mixtrain_format";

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

static mt_status read_parameter(const mt_parameter *p, const mt_array *array, float *flat, mt_error *err)
{
    char found[MT_SHAPE_TEXT];
    char wanted[MT_SHAPE_TEXT];
    if (!mt_dims_equal(&array->dims, &p->dims))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s is %s, but the settings make it %s: use the sizes it was trained with", p->name,
                       mt_dims_text(&array->dims, found), mt_dims_text(&p->dims, wanted));
    float *values = flat + p->offset;
    mt_array_to_floats(array, values);
    for (int64_t i = 0; i < p->rows * p->cols; i++)
        if (!isfinite(values[i]))
            return mt_fail(err, MT_BAD_INPUT, "%s holds %g at index %lld; expected finite weights", p->name,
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

static bool has_prefix(const mt_tensor_file *file, const char *prefix)
{
    for (int64_t i = 0; i < mt_tensor_file_count(file); i++)
        if (starts_with(mt_tensor_file_name(file, i), prefix))
            return true;
    return false;
}

/* Another part of a larger model may be left over. More of one of our own parts means other sizes. */
static mt_status check_unused(const mt_setup *setup, const mt_tensor_file *file, const char *path,
                              mt_error *err)
{
    int64_t unused = 0;
    const char *example = NULL;
    for (int64_t i = 0; i < mt_tensor_file_count(file); i++) {
        const char *name = mt_tensor_file_name(file, i);
        bool used = false;
        bool ours = false;
        for (const mt_parameter *p = setup->blueprint.parameters; p && !used; p = p->next) {
            used = strcmp(p->name, name) == 0;
            ours |= strncmp(p->name, name, strcspn(name, ".") + 1) == 0;
        }
        if (!used && ours)
            return mt_fail(
                err, MT_BAD_INPUT,
                "has %s, for which the settings leave no place: use the depths it was trained with", name);
        unused += !used;
        example = used || example ? example : name;
    }
    if (unused > 0)
        mt_say(&setup->options.voice, "%s: %lld tensors are not used here, such as %s", path,
               (long long)unused, example);
    return MT_OK;
}

static mt_status read_all(const mt_setup *setup, const mt_tensor_file *file, const char *path, float *flat,
                          mt_error *err)
{
    const char *version = mt_tensor_file_metadata(file, version_key);
    if (version && strcmp(version, MT_WEIGHTS_VERSION) != 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "has format version %s, and this release reads %s: use a newer mixtrain", version,
                       MT_WEIGHTS_VERSION);
    const char *optional = setup->model->optional_prefix;
    const char *absent = has_prefix(file, optional) ? NULL : optional;
    for (const mt_parameter *p = setup->blueprint.parameters; p; p = p->next) {
        const mt_array *array = mt_tensor_file_find(file, p->name);
        if (array)
            MT_TRY(read_parameter(p, array, flat, err));
        else if (!starts_with(p->name, absent))
            return mt_fail(err, MT_BAD_INPUT,
                           "lacks %s: use the model and the depths that it was trained with", p->name);
    }
    if (absent && mt_blueprint_count(&setup->blueprint, absent) > 0)
        mt_say(&setup->options.voice, "%s: has no %s* tensors, so those start untrained", path, absent);
    return check_unused(setup, file, path, err);
}

mt_status mt_weights_start(const mt_setup *setup, const char *path, float *flat, mt_error *err)
{
    for (const mt_parameter *p = setup->blueprint.parameters; p; p = p->next)
        draw(p, (uint64_t)setup->config.seed, flat);
    if (!path)
        return MT_OK;
    mt_tensor_file *file = NULL;
    MT_TRY(mt_tensor_file_open(&file, path, err));
    mt_status status = read_all(setup, file, path, flat, err);
    mt_tensor_file_close(file);
    return status == MT_OK ? MT_OK : mt_error_prefix(err, "%s", path);
}

mt_status mt_weights_describe(const mt_blueprint *blueprint, const char *prefix, const float *flat,
                              mt_heap *heap, mt_named_tensor *tensors, mt_error *err)
{
    for (const mt_parameter *p = blueprint->parameters; p; p = p->next) {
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
    mt_metadata metadata[] = {
        {version_key, MT_WEIGHTS_VERSION}, {"model", setup->model->name}, {"step", step_text}};
    return mt_tensor_file_write(path, tensors, setup->blueprint.parameter_count, metadata, MT_COUNT(metadata),
                                err);
}
