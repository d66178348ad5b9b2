/* model.h - what a model gives the runtime.
 *
 * A model says what a batch holds, how a source becomes a sample, and what its forward graph is. The
 * runtime derives the rest: gradients, batching, the memory plan, checkpoints and both back ends.
 *
 * Only `name`, `state_bytes`, `data.reader.read`, `graph.declare` and `graph.build` are required. Any other
 * member may be left zero; a command that needs it then says so. tests/model/example_model.c is a whole
 * model.
 *
 * The runtime allocates the model's `state`, zeroed, and calls the model in this order:
 *
 *   settings.claims, adopt, read_sizes     while the settings are resolved; then `keys` fill the state
 *   settings.check, data.format            before the data sets are opened
 *   graph.declare                          once; the last function that may change the state
 *   graph.build                            for each program, perhaps twice: training, validation, its EMA
 *   data.reader                            on loader threads, for as long as the job runs
 *   metrics.measure, exports               on the caller's thread, as results come back */
#ifndef MT_MODEL_MODEL_H
#define MT_MODEL_MODEL_H

#include "base/figures.h"
#include "data/kinds.h"
#include "format/safetensors.h"
#include "format/svg.h"
#include "graph/ops.h"
#include "model/usage.h"

/* A key with a value, written as on the command line. A list of them ends with a zeroed entry. */
typedef struct mt_setting {
    const char *key, *value;
} mt_setting;

/* What a model may look at while it adopts another trainer's settings. */
typedef struct mt_adoption {
    const mt_logger *logger;
    mt_job job;             /* may be 0 */
    bool only_packs;        /* the job builds no graph */
    const char *start_path; /* the file that the job starts from, or NULL */
    const json_t *recorded; /* the settings that this file records, or NULL */
} mt_adoption;

/* A model's keys, and where their values may come from. runtime/resolve.h gives the order of precedence. */
typedef struct mt_model_settings {
    /* Its own keys. Their offsets count from the start of its state. */
    const mt_key *keys;
    /* Its own defaults for keys that every model has, such as learning_rate. Not for paths. */
    const mt_setting *defaults;
    /* Settings that make it tiny for `trainer selftest`, which trains it on synthetic samples. They should
     * still reach every op that the model can use. */
    const mt_setting *selftest;
    /* Refuses values that do not go together. The keys have been filled in, and no data has been read. */
    mt_status (*check)(const void *state, const mt_settings *settings, mt_error *err);
    /* Adds to the JSON object `sizes` the values of the keys that a file of weights shows by its shapes, so
     * that the user need not repeat them. */
    void (*read_sizes)(const mt_tensor_file *weights, json_t *sizes);

    /* The next three are for exchanging settings files with another trainer of the same model. */

    /* Whether settings that name no model were saved by that trainer, and so choose this model. */
    bool (*claims)(const mt_settings *settings);
    /* Drops or translates that trainer's keys, and refuses those that cannot be honoured. */
    mt_status (*adopt)(mt_settings *settings, const mt_adoption *from, mt_error *err);
    /* Adds to a run's args.json what that trainer needs in order to read it. */
    void (*annotate)(const void *state, json_t *args);

    /* When each of its keys has an effect, so that the user is told of one that has none. */
    const mt_key_use *uses;
} mt_model_settings;

/* How a model gets its samples. */
typedef struct mt_model_data {
    mt_sample_reader reader;
    /* The files that it reads under its present settings. Without this it takes only synthetic sets. */
    const mt_data_format *(*format)(const void *state);
    /* If it has several formats, the setting that selects each. They are advised for data that another
     * format cannot read. */
    const mt_setting *format_choices;
    /* Its records in a packed set. Without them `trainer pack` refuses the model, and a resumed run
     * recognises its files by their count, and beyond the survey by their names. */
    const mt_record_format *records;
    /* What `declare` worked out from the data, such as means and deviations, as a new JSON object.
     * Checkpoints store it, and hand it back as mt_declaration's `normalization`. */
    json_t *(*normalization)(const void *state);
} mt_model_data;

/* What a model may look at while it declares its batch layout. */
typedef struct mt_declaration {
    const mt_settings *settings; /* as resolved; for telling the user where a value came from */
    const mt_logger *logger;
    const mt_set *train_set, *valid_set; /* a set that the job lacks has a count of 0 */
    /* What data.normalization gave when the weights that the job starts from were saved. NULL if the job
     * names no such file, or if the file has none. */
    const json_t *normalization;
    /* The same from the checkpoint in save_dir, if the job continues that run; else NULL. It spares work
     * that is slow to do again. */
    const json_t *resumed;
    /* The path of the starting weights, if that file has no normalisation; else NULL. */
    const char *bare_weights;
    /* The path of the starting weights, if that file has tensors under graph.optional_prefix; else NULL. */
    const char *weights_with_head;
    bool with_probe_inputs; /* `trainer probe --given` will fill the graph's mt_probe_input tensors */
    bool only_packs;        /* the job only writes records: it reads no sample and builds no graph */
    /* The job is a predictor: it has no set yet, and must take whatever samples the weights are good for. */
    bool awaits_arrays;
    bool with_tokens; /* the job returns the graph's `encoding` */
    /* The starting weights and their path, for a look at their shapes. Both are NULL if there are none. */
    const mt_tensor_file *weights;
    const char *weights_path;
    bool fine_tunes; /* the job trains, and takes only the weights from that file: no optimiser state */
} mt_declaration;

/* What a model computes. */
typedef struct mt_model_graph {
    /* Declares the batch's ragged axes, inputs and counters in model_spec->layout, and keeps their numbers
     * in the state. Also settles whatever depends on the data. Memory may come from model_spec->heap. */
    mt_status (*declare)(void *state, const mt_declaration *from, mt_model_spec *model_spec, mt_error *err);
    /* Builds the forward graph, which ends in mt_measure calls: those with a share make up the loss. If
     * root.graph->predicts, it also marks the outputs that metrics.measure and exports.finish read. For the
     * key with_tokens it sets root.graph->encoding. */
    void (*build)(const void *state, mt_scope root);
    /* A file of starting weights may lack all the parameters whose names begin with this, such as "head.".
     * They then start untrained. */
    const char *optional_prefix;
    /* Whether `declare` has decided that those parameters start untrained although the file has them. It may
     * do so only in a job that `fine_tunes`, and must tell the user. */
    bool (*has_new_head)(const void *state);
} mt_model_graph;

/* One sample's part of a micro-batch that the device has run. */
typedef struct mt_sample_outputs {
    int64_t index;    /* in its set */
    mt_source source; /* without its path or record */
    mt_counts counts; /* its elements on each ragged axis */
    /* For each axis, a (sample, slot) pair per element. */
    const int32_t *identities[MT_MAX_AXES];
    /* Its rows of each input, in the input's type. Indices and ranges count through the whole micro-batch. */
    const void *inputs[MT_MAX_INPUTS];
    /* Its rows of each output, in the order in which the graph marked them. */
    const float *outputs[MT_MAX_PORTS];
} mt_sample_outputs;

/* A metric that counts data lost while reading, such as truncated rows, and what the user can do about it. */
typedef struct mt_data_warning {
    const char *metric, *advice;
} mt_data_warning;

/* What the runtime does with the metrics that the graph measures. */
typedef struct mt_model_metrics {
    /* The validation metric that chooses best.safetensors. NULL for "loss". */
    const char *best;
    bool best_is_greatest; /* else its least value is the best */
    /* The metrics that are shown after each validation, with spaces between them. NULL for "loss". */
    const char *headlines;
    /* Works out the metrics that the graph declared with mt_measure_on_host: writes the sample's numerator
     * for each to `numbers`, in the order of those calls. If the call gave an MT_COUNTED_ value, the sample's
     * denominator follows its numerator. Must not allocate. */
    void (*measure)(const void *state, const mt_sample_outputs *sample, double *numbers);
    /* The first time that one of these metrics is above 0 in training, the run prints its advice. At most
     * 32, ended by a zeroed entry. */
    const mt_data_warning *data_warnings;
    /* Returns the names of the model's incidental keys that a metric's value depends on, ended by NULL, or
     * NULL if there are none. They cannot change in a run that has this best_metric. If some settings do not
     * report the metric, the first key is the one that turns it on. */
    const char *const *(*keys_of)(const char *metric);
} mt_model_metrics;

/* The shape of one sample's prediction: up to `most_elements` elements, each of [rows, cols] values. */
typedef struct mt_prediction_form {
    const char *name; /* of the array that `trainer predict --out` writes */
    int64_t most_elements, rows, cols;
    bool is_flat;    /* `rows` is 1, and the array has no axis for it */
    bool is_precise; /* the model fills the buffer's `precise`, and the runtime rounds that to `values` */
    const char *const *columns; /* [cols]: their headings in a CSV file. If NULL, they are numbered */
    /* How many more versions of each element's values are sampled at random, and the name of their array. */
    int64_t draws;
    const char *sampled_name;
    /* The one row holds the logits of `cols` classes, and `finish` calls mt_finish_classes (classes.h).
     * `eval` then reports each class, and `predict` writes classes as integers. */
    bool classifies;
    const char *const *class_names; /* [cols], or NULL if the classes are only numbered */
    /* If each row has a label from exports.label_row, such as its time: the heading of those in a CSV file.
     * They stand in place of the slot, so the prediction must be one element. */
    const char *label_heading;
} mt_prediction_form;

enum { MT_LABEL_BYTES = 64 };

/* Where a model writes one sample's prediction. It comes with no elements and no figures. */
typedef struct mt_prediction_buffer {
    int64_t elements;       /* that have been written */
    int32_t *slots;         /* [elements]: the slot of the source that each is for */
    float *values;          /* [elements, rows, cols] */
    double *precise;        /* the same shape; NULL unless the form is_precise */
    float *sampled;         /* [elements, draws, rows, cols]; NULL if the form has no draws */
    mt_figure_list figures; /* numbers about the whole sample. Every sample must give the same names */
} mt_prediction_buffer;

/* One of the files that mt_sample_files writes. */
typedef struct mt_export_file {
    const char *name;
    mt_file_kind kind; /* what an earlier file of that name must be, to be replaced */
} mt_export_file;

/* The files of `trainer predict --save_predictions_dir`, for a model's own tools. These may allocate. */
typedef struct mt_sample_files {
    /* Gives the path of a sample's files below the folder, without their endings. */
    mt_status (*stem)(const char *sample_name, char stem[MT_PATH_MAX], mt_error *err);
    /* Writes one sample's files. Here `stem` includes the folder, which exists. */
    mt_status (*write)(const void *state, const mt_prediction *prediction, const char *stem, mt_error *err);
    /* After the last sample, writes what concerns the whole set. */
    mt_status (*conclude)(mt_figures metrics, const char *folder, mt_error *err);
    /* The files of `write`, whose names follow the stem, and those of `conclude`, whose names are relative to
     * the folder. Each list ends with a zeroed entry. */
    const mt_export_file *of_sample, *of_set;
} mt_sample_files;

/* How a model's outputs reach the user. A model without `form` and `finish` cannot predict. */
typedef struct mt_model_exports {
    mt_prediction_form (*form)(const void *state);
    /* Turns a sample's outputs into its prediction, in the user's units. Must not allocate. */
    void (*finish)(const void *state, const mt_sample_outputs *sample, mt_prediction_buffer *buffer);
    /* Draws a sample with its prediction, for --plot. `reader` is one of the model's open readers. */
    mt_status (*plot)(void *reader, mt_source source, const mt_prediction *prediction, mt_svg *svg,
                      mt_error *err);
    const mt_sample_files *files;
    /* For a model that classifies: draws a sample alone, in a square of `side` pixels whose top left corner
     * is at (x, y). Both `eval --plot` and `predict --plot` use it, so such a model needs no `plot`. */
    mt_status (*thumbnail)(void *reader, mt_source source, mt_svg *svg, double x, double y, double side,
                           mt_error *err);
    /* Writes the label of one row of a sample's prediction, if the form has a `label_heading`. */
    void (*label_row)(const void *state, mt_source source, int64_t row, char out[MT_LABEL_BYTES]);
} mt_model_exports;

typedef struct mt_model {
    const char *name;   /* the value of the key `model`, in lower case. Checkpoints store it */
    size_t state_bytes; /* of the struct that its functions get as `state` */
    mt_model_settings settings;
    mt_model_data data;
    mt_model_graph graph;
    mt_model_metrics metrics;
    mt_model_exports exports;
} mt_model;

/* The model's own keys: an empty table if it has none. */
static inline const mt_key *mt_model_keys(const mt_model *model)
{
    static const mt_key none[] = {{NULL}};
    return model->settings.keys ? model->settings.keys : none;
}

#endif
