/* registry.c - the models that come with mixtrain. */
#include "model/registry.h"

/* A line for each model, whose folder defines `mt_NAME_model`. The first is the default. */
#define EACH_MODEL(X)    \
    X(scene_encoder)     \
    X(diffusion_planner) \
    X(patch_mixer)       \
    X(token_planner)     \
    X(sequence_mixer)    \
    /* the end of the list */

#define DECLARATION(name) extern const mt_model mt_##name##_model;
#define ADDRESS(name) &mt_##name##_model,

EACH_MODEL(DECLARATION)
extern const mt_schedule mt_staged_schedule, mt_epoch_cosine_schedule;

const mt_registry mt_builtin_registry = {
    .models = (const mt_model *const[]){EACH_MODEL(ADDRESS) NULL},
    .schedules = (const mt_schedule *const[]){&mt_staged_schedule, &mt_epoch_cosine_schedule, NULL},
    .parameter_groups = (const mt_parameter_group[]){{"encoder_parameters", "encoder."}, {NULL}},
};
