#include "model/registry.h"

const mt_model *mt_registry_find(const mt_registry *registry, const char *name)
{
    const mt_model *const *model = registry->models;
    while (*model && strcmp((*model)->name, name) != 0)
        model++;
    return *model;
}

/* A list that has run out of memory stays NULL. */
static void append(const char **list, const char *separator, const char *item, mt_heap *heap, mt_error *err)
{
    *list = *list ? mt_heap_format(heap, err, "%s%s%s", *list, **list ? separator : "", item) : NULL;
}

mt_status mt_registry_keys(const mt_registry *registry, mt_heap *heap, const mt_key **out, mt_error *err)
{
    size_t count = 0;
    while (mt_config_keys[count].name)
        count++;
    mt_key *keys;
    MT_NEW(heap, keys, count + 1, err);
    *out = memcpy(keys, mt_config_keys, count * sizeof *keys);
    for (mt_key *key = keys; key->name; key++) {
        if (key->offset == offsetof(mt_config, model)) {
            key->fallback = registry->models[0]->name;
            for (const mt_model *const *model = registry->models; *model; model++)
                append(&key->choices, ", ", (*model)->name, heap, err);
        } else if (key->offset == offsetof(mt_config, lr_schedule)) {
            for (const mt_schedule *const *schedule = registry->schedules; schedule && *schedule;
                 schedule++) {
                append(&key->choices, ", ", (*schedule)->name, heap, err);
                append(&key->help, " ", (*schedule)->help, heap, err);
            }
        }
        if (key->type == MT_KEY_CHOICE && !(key->choices && key->help))
            return MT_NO_MEMORY;
    }
    return MT_OK;
}
