/* registry.h - the models that a job can choose from, and what they add to the runtime.
 *
 * The runtime is given a registry and knows no other models. So a program can run a model of its own:
 *
 *   const mt_registry mine = {(const mt_model *[]){&my_model, NULL}};
 *   mt_run_open_with(&run, &mine, settings, MT_TO_TRAIN, NULL, NULL, &err); */
#ifndef MT_MODEL_REGISTRY_H
#define MT_MODEL_REGISTRY_H

#include "model/model.h"
#include "model/schedule.h"

/* `trainer plan` counts the parameters whose names start with `prefix`, and reports that as `figure`. */
typedef struct mt_parameter_group {
    const char *figure, *prefix;
} mt_parameter_group;

typedef struct mt_registry {
    /* The choices of the key `model`, ended by NULL. The first is the default. */
    const mt_model *const *models;
    /* Further choices of the key `lr_schedule`, for any model. Ended by NULL; may be NULL. */
    const mt_schedule *const *schedules;
    /* Reported for any model. Ended by a zeroed entry; may be NULL. */
    const mt_parameter_group *parameter_groups;
} mt_registry;

/* The models that come with mixtrain, from models/registry.c. Only mt_run_open and `trainer` refer to it. */
extern const mt_registry mt_builtin_registry;

/* Returns the model of this name, or NULL. */
const mt_model *mt_registry_find(const mt_registry *registry, const char *name);

/* Copies mt_config_keys to `heap`, with the registry's models and schedules among the choices. */
mt_status mt_registry_keys(const mt_registry *registry, mt_heap *heap, const mt_key **out, mt_error *err);

#endif
