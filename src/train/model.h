/* model.h - what a model gives the runtime: keys, a batch layout, forward graphs and a reader. */
#ifndef MT_TRAIN_MODEL_H
#define MT_TRAIN_MODEL_H

#include "data/sample.h"
#include "graph/ops.h"
#include "settings/settings.h"

typedef struct mt_model {
    const char *name;
    const mt_key *keys; /* they fill a zeroed state of `state_bytes`, which the functions get */
    size_t state_bytes;
    const char *best_metric;     /* the least of it on valid_set_list marks the best weights */
    const char *optional_prefix; /* parameters that init_model_path may lack altogether; or NULL */
    /* {key, value} pairs, ended by {NULL}, that make the model tiny for `selftest`. It trains on
     * synthetic samples, and should reach every op that the model can use. */
    const char *const (*selftest_settings)[2];

    /* Check the settings against each other, and declare the batch layout. `with_givens` says that
     * `probe` will supply the model's given tensors from a file. */
    mt_status (*declare)(void *state, const mt_settings *settings, mt_blueprint *blueprint, bool with_givens,
                         mt_error *err);
    /* The forward graph, ending in mt_measure calls. It is built once per program. */
    void (*build)(const void *state, mt_scope root);
    mt_reading reading;
    mt_recording recording;
} mt_model;

/* Defined in models/registry.c: the models, ended by NULL, and the key that chooses one. */
extern const mt_model *const mt_models[];
extern const char mt_model_names[];

#endif
