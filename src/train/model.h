/* model.h - what a model gives the runtime: keys, a batch layout, forward graphs and a reader. */
#ifndef MT_TRAIN_MODEL_H
#define MT_TRAIN_MODEL_H

#include "data/sample.h"
#include "format/safetensors.h"
#include "format/svg.h"
#include "graph/ops.h"
#include "settings/settings.h"

typedef struct mt_declaration {
    const mt_settings *settings; /* for messages */
    const json_t *normalization; /* of the checkpoint that the run starts from; or NULL */
    bool with_givens;            /* `probe` will supply the model's given tensors from a file */
} mt_declaration;

/* A graph that `predicts` marks one fp32 output, with the name of the array that it becomes. */
typedef struct mt_predicting {
    int64_t cols; /* an element's values are rows of this many */
    /* An fp32 input in the output's space, with what `finish` needs of each element. */
    int (*context_input)(const void *state);
    /* Turns one element's values into the prediction. */
    void (*finish)(const void *state, const float *context, float *values);
    /* `reader` is one of the model's mt_reading. */
    mt_status (*plot)(void *reader, mt_source source, const mt_prediction *prediction, mt_svg *svg,
                      mt_error *err);
} mt_predicting;

typedef struct mt_model {
    const char *name;
    const mt_key *keys; /* they fill a zeroed state of `state_bytes`, which the functions get */
    size_t state_bytes;
    const char *best_metric;     /* the least of it on valid_set_list marks the best weights */
    const char *optional_prefix; /* parameters that init_model_path may lack altogether; or NULL */
    /* {key, value} pairs, ended by {NULL}, that make the model tiny for `selftest`. It trains on
     * synthetic samples, and should reach every op that the model can use. */
    const char *const (*selftest_settings)[2];

    /* Add to the object `sizes` the keys that a file of weights shows by its shapes. */
    void (*read_sizes)(const mt_tensor_file *weights, json_t *sizes);
    /* Check the settings against each other, and declare the batch layout. */
    mt_status (*declare)(void *state, const mt_declaration *from, mt_blueprint *blueprint, mt_error *err);
    /* What `declare` resolved, as a new object for checkpoints. */
    json_t *(*normalization)(const void *state);
    /* The forward graph, ending in mt_measure calls. It is built once per program. */
    void (*build)(const void *state, mt_scope root);
    mt_reading reading;
    mt_recording recording;
    mt_predicting predicting;
} mt_model;

/* Defined in models/registry.c: the models, ended by NULL, and the key that chooses one. */
extern const mt_model *const mt_models[];
extern const char mt_model_names[];

#endif
