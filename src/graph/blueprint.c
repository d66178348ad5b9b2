#include "graph/blueprint.h"

/* Keeps every tensor MT_ALIGNMENT-aligned, in the bf16 copy too. */
enum { VALUE_ALIGNMENT = MT_ALIGNMENT / sizeof(mt_bf16) };

void mt_blueprint_start(mt_blueprint *blueprint, mt_dtype activation)
{
    *blueprint = (mt_blueprint){.activation = activation};
    mt_layout_start(&blueprint->layout);
}

void mt_blueprint_free(mt_blueprint *blueprint)
{
    mt_heap_free(&blueprint->heap);
}

mt_status mt_blueprint_parameter(mt_blueprint *blueprint, const mt_parameter *wanted,
                                 const mt_parameter **out, mt_error *err)
{
    mt_parameter **link = &blueprint->parameters;
    while (*link && strcmp((*link)->name, wanted->name) != 0)
        link = &(*link)->next;
    if (!*link) {
        const char *name = mt_heap_format(&blueprint->heap, err, "%s", wanted->name);
        if (!name)
            return MT_NO_MEMORY;
        MT_NEW(&blueprint->heap, *link, 1, err);
        **link = *wanted;
        (*link)->next = NULL;
        (*link)->name = name;
        (*link)->offset = blueprint->parameter_values;
        blueprint->parameter_values += mt_round_up(wanted->rows * wanted->stride, VALUE_ALIGNMENT);
        blueprint->parameter_count++;
    }
    if (!mt_dims_equal(&(*link)->dims, &wanted->dims) || (*link)->stride != wanted->stride)
        return mt_fail(err, MT_INTERNAL, "parameter %s is used with two shapes", wanted->name);
    *out = *link;
    return MT_OK;
}

mt_status mt_blueprint_table(mt_blueprint *blueprint, const char *name, int64_t count, mt_table **out,
                             bool *is_new, mt_error *err)
{
    mt_table *table = blueprint->tables;
    while (table && strcmp(table->name, name) != 0)
        table = table->next;
    *is_new = !table;
    if (!table) {
        MT_NEW(&blueprint->heap, table, 1, err);
        MT_NEW(&blueprint->heap, table->values, count, err);
        table->name = mt_heap_format(&blueprint->heap, err, "%s", name);
        if (!table->name)
            return MT_NO_MEMORY;
        table->count = count;
        table->offset = blueprint->table_values;
        table->next = blueprint->tables;
        blueprint->tables = table;
        blueprint->table_values += mt_round_up(count, VALUE_ALIGNMENT);
    }
    if (table->count != count)
        return mt_fail(err, MT_INTERNAL, "table %s is used with two sizes", name);
    *out = table;
    return MT_OK;
}

mt_status mt_blueprint_metric(mt_blueprint *blueprint, mt_metric metric, int *index, mt_error *err)
{
    for (*index = 0; *index < blueprint->metric_count; (*index)++)
        if (strcmp(blueprint->metrics[*index].name, metric.name) == 0)
            return MT_OK;
    if (blueprint->metric_count == MT_MAX_METRICS)
        return mt_fail(err, MT_INTERNAL, "metric %s is one more than the limit of %d", metric.name,
                       MT_MAX_METRICS);
    metric.averaged_name = mt_heap_format(&blueprint->heap, err, MT_AVERAGED_PREFIX "%s", metric.name);
    blueprint->metrics[blueprint->metric_count++] = metric;
    return metric.averaged_name ? MT_OK : MT_NO_MEMORY;
}

int64_t mt_blueprint_count(const mt_blueprint *blueprint, const char *prefix)
{
    int64_t count = 0;
    for (const mt_parameter *p = blueprint->parameters; p; p = p->next)
        if (strncmp(p->name, prefix, strlen(prefix)) == 0)
            count += p->rows * p->cols;
    return count;
}
