#include "graph/model_spec.h"

#include "base/random.h"

/* Keeps every tensor MT_ALIGNMENT-aligned, in the bf16 copy too. */
enum { VALUE_ALIGNMENT = MT_ALIGNMENT / sizeof(mt_bf16) };

static const mt_treatment usual_treatment = {.lr_multiplier = 1, .decays = true};

void mt_model_spec_start(mt_model_spec *model_spec, mt_dtype activation)
{
    *model_spec = (mt_model_spec){.activation = activation, .groups = {{usual_treatment}}, .group_count = 1};
    mt_layout_start(&model_spec->layout);
}

void mt_model_spec_free(mt_model_spec *model_spec)
{
    mt_heap_free(&model_spec->heap);
}

/* The link of the search tree that leads to the parameter `name`, or else the empty one where it belongs. */
static mt_parameter **link_to(mt_parameter **link, const char *name)
{
    mt_random random = mt_random_start(0, name, 0);
    for (uint64_t hash = mt_random_next(&random); *link && strcmp((*link)->name, name) != 0; hash >>= 1)
        link = &(*link)->children[hash & 1];
    return link;
}

bool mt_model_spec_has(const mt_model_spec *model_spec, const char *name)
{
    mt_parameter *root = model_spec->parameters;
    return *link_to(&root, name) != NULL;
}

/* Give the parameter the next offset, and if it is trained make it the last of the last group. */
static void append(mt_model_spec *model_spec, mt_parameter *p)
{
    int64_t values = mt_round_up(p->rows * p->stride, VALUE_ALIGNMENT);
    p->offset = model_spec->parameter_values;
    model_spec->parameter_values += values;
    if (mt_is_frozen(p))
        return;
    model_spec->trained_values += values;
    model_spec->groups[model_spec->group_count - 1].values += values;
}

mt_status mt_model_spec_parameter(mt_model_spec *model_spec, const mt_parameter *wanted,
                                  const mt_parameter **out, mt_error *err)
{
    mt_parameter **link = link_to(&model_spec->parameters, wanted->name);
    if (!*link) {
        const char *name = mt_heap_format(&model_spec->heap, err, "%s", wanted->name);
        if (!name)
            return MT_NO_MEMORY;
        MT_NEW(&model_spec->heap, *link, 1, err);
        **link = *wanted;
        (*link)->next = (*link)->children[0] = (*link)->children[1] = NULL;
        if (model_spec->last_parameter)
            model_spec->last_parameter->next = *link;
        model_spec->last_parameter = *link;
        (*link)->name = name;
        (*link)->treatment = usual_treatment;
        append(model_spec, *link);
        model_spec->parameter_count++;
    }
    if (!mt_dims_equal(&(*link)->dims, &wanted->dims) || (*link)->stride != wanted->stride)
        return mt_fail(err, MT_INTERNAL, "parameter %s is used with two shapes", wanted->name);
    *out = *link;
    return MT_OK;
}

bool mt_is_frozen(const mt_parameter *parameter)
{
    return parameter->treatment.lr_multiplier == 0;
}

static bool are_alike(mt_treatment a, mt_treatment b)
{
    return a.lr_multiplier == b.lr_multiplier && a.decays == b.decays;
}

static bool has_group(const mt_model_spec *model_spec, mt_treatment treatment)
{
    for (int g = 0; g < model_spec->group_count; g++)
        if (are_alike(model_spec->groups[g].treatment, treatment))
            return true;
    return false;
}

/* Groups, and the parameters in each, come in the order of first use. */
mt_status mt_model_spec_regroup(mt_model_spec *model_spec, mt_error *err)
{
    model_spec->parameter_values = model_spec->trained_values = model_spec->group_count = 0;
    for (mt_parameter *first = model_spec->parameters; first; first = first->next) {
        if (mt_is_frozen(first) || has_group(model_spec, first->treatment))
            continue;
        if (model_spec->group_count == MT_MAX_OPTIMIZER_GROUPS)
            return mt_fail(err, MT_BAD_INPUT,
                           "lr_multipliers: makes over %d groups of parameters; give more prefixes the same "
                           "multiplier",
                           MT_MAX_OPTIMIZER_GROUPS);
        model_spec->groups[model_spec->group_count++] =
            (mt_optimizer_group){first->treatment, model_spec->trained_values};
        for (mt_parameter *p = first; p; p = p->next)
            if (are_alike(p->treatment, first->treatment))
                append(model_spec, p);
    }
    for (mt_parameter *p = model_spec->parameters; p; p = p->next)
        if (mt_is_frozen(p))
            append(model_spec, p);
    model_spec->layout.control_count = model_spec->group_count;
    return MT_OK;
}

mt_status mt_model_spec_table(mt_model_spec *model_spec, const char *name, int64_t count, mt_table **out,
                              bool *is_new, mt_error *err)
{
    mt_table *table = model_spec->tables;
    while (table && strcmp(table->name, name) != 0)
        table = table->next;
    *is_new = !table;
    if (!table) {
        MT_NEW(&model_spec->heap, table, 1, err);
        MT_NEW(&model_spec->heap, table->values, count, err);
        table->name = mt_heap_format(&model_spec->heap, err, "%s", name);
        if (!table->name)
            return MT_NO_MEMORY;
        table->count = count;
        table->offset = model_spec->table_values;
        table->next = model_spec->tables;
        model_spec->tables = table;
        model_spec->table_values += mt_round_up(count, VALUE_ALIGNMENT);
    }
    if (table->count != count)
        return mt_fail(err, MT_INTERNAL, "table %s is used with two sizes", name);
    *out = table;
    return MT_OK;
}

mt_status mt_model_spec_metric(mt_model_spec *model_spec, mt_metric metric, int *index, mt_error *err)
{
    for (*index = 0; *index < model_spec->metric_count; (*index)++)
        if (strcmp(model_spec->metrics[*index].name, metric.name) == 0)
            return MT_OK;
    if (model_spec->metric_count == MT_MAX_METRICS)
        return mt_fail(err, MT_INTERNAL, "metric %s is one more than the limit of %d", metric.name,
                       MT_MAX_METRICS);
    metric.ema_name = mt_heap_format(&model_spec->heap, err, MT_EMA_METRIC_PREFIX "%s", metric.name);
    model_spec->metrics[model_spec->metric_count++] = metric;
    return metric.ema_name ? MT_OK : MT_NO_MEMORY;
}

int64_t mt_model_spec_count(const mt_model_spec *model_spec, const char *prefix)
{
    int64_t count = 0;
    for (const mt_parameter *p = model_spec->parameters; p; p = p->next)
        if (strncmp(p->name, prefix, strlen(prefix)) == 0)
            count += p->rows * p->cols;
    return count;
}

int64_t mt_model_spec_count_frozen(const mt_model_spec *model_spec)
{
    int64_t count = 0;
    for (const mt_parameter *p = model_spec->parameters; p; p = p->next)
        count += mt_is_frozen(p) ? p->rows * p->cols : 0;
    return count;
}
