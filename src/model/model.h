/* model.h - what a model gives the runtime: keys, a batch layout, forward graphs and a reader. */
#ifndef MT_MODEL_MODEL_H
#define MT_MODEL_MODEL_H

#include "base/figures.h"
#include "base/logger.h"
#include "data/sample.h"
#include "format/safetensors.h"
#include "format/svg.h"
#include "graph/ops.h"
#include "settings/settings.h"

typedef struct mt_declaration {
    const mt_settings *settings; /* for messages */
    const json_t *normalization; /* of the checkpoint that the run starts from; or NULL */
    const json_t *resumed;    /* that of the run that goes on, for what is slow to work out anew; or NULL */
    const char *bare_weights; /* the file that it starts from, if that has no normalisation; or NULL */
    const mt_logger *logger;
    bool with_probe_inputs;              /* `probe` will supply the model's given tensors from a file */
    const mt_set *train_set, *valid_set; /* either may be empty */
    const char
        *weights_with_head; /* the file that it starts from, if that has the optional_prefix; or NULL */
    bool only_packs;        /* no sample will be read, and no graph built */
} mt_declaration;

/* One sample's share of a micro-batch that has been run. Indices still count through the micro-batch. */
typedef struct mt_sample_outputs {
    int64_t index;    /* in its set */
    mt_source source; /* without a record */
    mt_counts counts;
    const int32_t *identities[MT_MAX_AXES]; /* (sample, slot) per element */
    const void *inputs[MT_MAX_INPUTS];
    const float *outputs[MT_MAX_PORTS]; /* in the order in which the graph marked them */
} mt_sample_outputs;

typedef struct mt_prediction_form {
    const char *name; /* of the array that predictions become */
    int64_t most_elements, rows, cols;
    bool is_flat;    /* an element is one row, so the array has no axis for rows */
    bool is_precise; /* the model gives doubles, which the values then round */
} mt_prediction_form;

/* An mt_prediction in the making. */
typedef struct mt_prediction_buffer {
    int64_t elements;
    int32_t *slots;
    float *values;
    double *precise;
    mt_figure_list figures; /* the same names for every sample */
} mt_prediction_buffer;

/* Files that a model's own tools read: some for each sample, and some for the whole set. Both may allocate.
 */
typedef struct mt_sample_files {
    /* The path of the sample's files below the folder, without their endings. */
    mt_status (*stem)(const char *sample_name, char stem[MT_PATH_MAX], mt_error *err);
    mt_status (*write)(const void *state, const mt_prediction *prediction, const char *stem, mt_error *err);
    mt_status (*conclude)(mt_figures metrics, const char *folder, mt_error *err);
} mt_sample_files;

/* A graph that `predicts` marks the outputs that these read. They run on the caller's thread alone. */
typedef struct mt_predicting {
    mt_prediction_form (*form)(const void *state);
    /* Fills an empty forecast. Does not allocate. */
    void (*finish)(const void *state, const mt_sample_outputs *sample, mt_prediction_buffer *buffer);
    /* The sample's numerators, in the order of the mt_measure_on_host calls; NULL if there are none.
     * Likewise. */
    void (*measure)(const void *state, const mt_sample_outputs *sample, double *numbers);
    /* `reader` is one of the model's mt_reading. */
    mt_status (*plot)(void *reader, mt_source source, const mt_prediction *prediction, mt_svg *svg,
                      mt_error *err);
    const mt_sample_files *files; /* may be NULL */
} mt_predicting;

typedef struct mt_model {
    const char *name;
    const mt_key *keys; /* they fill a zeroed state of `state_bytes`, which the functions get */
    size_t state_bytes;
    const char *best_metric;     /* the least of it on valid_set_list marks the best weights */
    bool best_is_greatest;       /* or else the greatest */
    const char *headlines;       /* see mt_event */
    const char *optional_prefix; /* parameters that init_model_path may lack altogether; or NULL */
    /* {key, value} pairs, ended by {NULL}, that make the model tiny for `selftest`. It trains on
     * synthetic samples, and should reach every op that the model can use. */
    const char *const (*selftest_settings)[2];
    const char *const (*defaults)[2]; /* likewise, its own for keys that every model has; or NULL */
    /* {metric, the way out} likewise, for counts of what reading lost; or NULL. */
    const char *const (*data_losses)[2];

    /* For settings that another program saved; all three may be NULL. Whether they are for this model,
     * though they name none. */
    bool (*claims)(const mt_settings *settings);
    /* Make them the model's own, or refuse them. */
    mt_status (*adopt)(mt_settings *settings, const mt_logger *logger, mt_error *err);
    /* Add what that program needs to a run's args.json. */
    void (*annotate)(const void *state, json_t *args);
    /* Add to the object `sizes` the keys that a file of weights shows by its shapes. */
    void (*read_sizes)(const mt_tensor_file *weights, json_t *sizes);
    /* The rules that tie one key to another. No data has been read yet. */
    mt_status (*check)(const void *state, const mt_settings *settings, mt_error *err);
    /* How it reads files of many samples, under these settings. It, or its result, may be NULL. */
    const mt_collecting *(*collecting)(const void *state);
    const char *collecting_hint; /* the way out when a set fails without it; or NULL */
    /* Resolve what depends on the data, and declare the batch layout. */
    mt_status (*declare)(void *state, const mt_declaration *from, mt_model_spec *model_spec, mt_error *err);
    /* What `declare` resolved, as a new object for checkpoints; may be NULL. */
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
