/* mixtrain.h - open a training run from settings, then step, evaluate, predict and save; predict from
 * arrays in memory with a checkpoint alone; and turn actions into tokens.
 *
 * A function that can fail returns a status and describes the failure in *err. The library
 * never prints and never exits. Use each handle from one thread at a time.
 *
 * It reads and writes numbers as in the C locale, whatever the host's is. If descriptor 0, 1 or 2 is closed,
 * it opens /dev/null there, so that nothing which the host prints can land in a run's files. */
#ifndef MIXTRAIN_H
#define MIXTRAIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
/* The library is compiled with hidden symbols, so it exports just what is declared here. */
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

/* This header's version. The soname of the shared library ends with the major number. */
#define MT_VERSION_MAJOR 0
#define MT_VERSION_MINOR 2
#define MT_VERSION_PATCH 0
/* For #if, as in MT_VERSION_AT_LEAST(0, 2, 0). */
#define MT_VERSION_AT_LEAST(major, minor, patch)                                \
    (MT_VERSION_MAJOR * 1000000 + MT_VERSION_MINOR * 1000 + MT_VERSION_PATCH >= \
     1000000 * (major) + 1000 * (minor) + (patch))

typedef enum mt_status {
    MT_OK = 0,
    MT_BAD_INPUT,    /* the settings or a file: the user can mend it */
    MT_NO_MEMORY,    /* on the host or the device */
    MT_IO_ERROR,     /* a write failed */
    MT_DEVICE_ERROR, /* no usable GPU, or a CUDA call failed */
    MT_DIVERGED,     /* the gradients stopped being finite */
    MT_INTERNAL      /* a fault in mixtrain or in a model's graph */
} mt_status;

typedef struct mt_error {
    mt_status status;
    char message[2048];
} mt_error;

/* The library's version, such as "0.2.0". A shared library may be newer than the header. */
const char *mt_version(void);

/* Settings: the keys of `trainer --help`. A later value replaces an earlier one. Keys and values
 * are judged when a run is opened. */
typedef struct mt_settings mt_settings;

mt_status mt_settings_create(mt_settings **out, mt_error *err);
void mt_settings_destroy(mt_settings *settings);
/* Read a JSON file. Its paths are relative to the file. */
mt_status mt_settings_load(mt_settings *settings, const char *path, mt_error *err);
/* As `--key value` does. A path is relative to the working directory. */
mt_status mt_settings_set(mt_settings *settings, const char *key, const char *value, mt_error *err);

/* Named arrays in memory, with the names, shapes and units that a .npz file of the model would have. */
typedef struct mt_arrays mt_arrays;

typedef enum mt_value_type {
    MT_TYPE_FLOAT32 = 1,
    MT_TYPE_FLOAT64,
    MT_TYPE_FLOAT16,
    MT_TYPE_BFLOAT16,
    MT_TYPE_INT8,
    MT_TYPE_INT16,
    MT_TYPE_INT32,
    MT_TYPE_INT64,
    MT_TYPE_UINT8,
    MT_TYPE_UINT16,
    MT_TYPE_UINT32,
    MT_TYPE_UINT64,
    MT_TYPE_BOOL, /* one byte */
    MT_TYPE_TEXT  /* each value is a `const char *` to UTF-8 that ends with a 0 */
} mt_value_type;

/* One array: dense, in row-major order and the machine's byte order. Only the library makes these, and later
 * releases may add members at the end. */
typedef struct mt_named_array {
    const char *name;
    mt_value_type type;
    int32_t rank;
    const int64_t *shape; /* [rank] */
    const void *data;
} mt_named_array;

/* It has room for 64 arrays, of up to 8 axes, with names of up to 127 bytes. */
mt_status mt_arrays_create(mt_arrays **out, mt_error *err);
void mt_arrays_destroy(mt_arrays *arrays);
/* Adds an array, or replaces the one of that name. The name and the shape are copied, but not the data, which
 * must last for as long as it is read. Does not allocate. */
mt_status mt_arrays_set(mt_arrays *arrays, const char *name, mt_value_type type, int32_t rank,
                        const int64_t *shape, const void *data, mt_error *err);
/* Removes all arrays. */
void mt_arrays_clear(mt_arrays *arrays);
int64_t mt_arrays_count(const mt_arrays *arrays);
/* The array of a number, from 0, or of a name; NULL if there is none. */
const mt_named_array *mt_arrays_at(const mt_arrays *arrays, int64_t index);
const mt_named_array *mt_arrays_find(const mt_arrays *arrays, const char *name);

/* Makes the data set `key`, which is train_set_list or valid_set_list, the samples in `arrays`. Where a file
 * holds one sample, as for scenes, each array has one more axis in front, which counts the samples. The list
 * of arrays is copied. Their data must last, unchanged, until every run that is opened with it is closed. */
mt_status mt_settings_set_arrays(mt_settings *settings, const char *key, const mt_arrays *arrays,
                                 mt_error *err);

/* Fills `sample`, which comes empty, with the arrays of sample `index`; they have no axis for samples. The
 * same index must always give the same values. Several of the library's threads may call it at once, each
 * with a `sample` of its own, whose data must last until the next call with that `sample`, or until the run
 * is closed. MT_BAD_INPUT marks a bad sample, and any other failure ends the run. mt_run_open calls it
 * too, and reading runs ahead of the steps. For tracks, each index is a whole table, which only mt_run_open
 * reads. */
typedef mt_status mt_sample_source(void *user, int64_t index, mt_arrays *sample, mt_error *err);

/* Makes the data set `key` the `count` samples that `source` gives. */
mt_status mt_settings_set_source(mt_settings *settings, const char *key, int64_t count,
                                 mt_sample_source *source, void *user, mt_error *err);

/* Named numbers, such as "loss". A mean over nothing is NaN. Later releases may add names. */
typedef struct mt_figure {
    const char *name;
    double value;
} mt_figure;

typedef struct mt_figures {
    const mt_figure *items;
    size_t count;
} mt_figures;

/* NaN if there is no such figure. */
double mt_figure_value(mt_figures figures, const char *name);

typedef enum mt_event_kind {
    MT_EVENT_NOTICE,    /* `text` is a remark for the user */
    MT_EVENT_STEP,      /* an optimiser step has finished; on a GPU this comes a little late */
    MT_EVENT_VALIDATION /* likewise, a validation during training; `text` names the chief figures,
                           between spaces */
} mt_event_kind;

typedef struct mt_event {
    mt_event_kind kind;
    const char *text;
    mt_figures figures;
} mt_event;

/* Called from inside the mt_run functions, on the caller's thread. The event lasts for the call. */
typedef void mt_listener(void *user, const mt_event *event);

typedef enum mt_purpose {
    MT_TO_TRAIN,    /* needs train_set_list; writes to save_dir, and goes on with a run that is there */
    MT_TO_EVALUATE, /* needs valid_set_list; writes nothing */
    MT_TO_PREDICT   /* as MT_TO_EVALUATE, but also takes samples whose targets are not known */
} mt_purpose;

/* After a failure of any function below but mt_run_save, a run can only be closed. */
typedef struct mt_run mt_run;

/* Plans the run and allocates all that it will ever need. `listener` may be NULL. */
mt_status mt_run_open(mt_run **out, const mt_settings *settings, mt_purpose purpose, mt_listener *listener,
                      void *user, mt_error *err);
/* Lets a checkpoint that is being written finish. Steps since then are lost, unless the run was stopped. */
void mt_run_close(mt_run *run);

/* Counting those before it was resumed. */
int64_t mt_run_steps_done(const mt_run *run);
int64_t mt_run_steps_left(const mt_run *run);
/* Queue one optimiser step and, where they are due, validation and saving. The last step waits for
 * everything, as does one whose validation could stop the run early, which leaves no steps. With no steps
 * left it does nothing. */
mt_status mt_run_step(mt_run *run, mt_error *err);
/* Make the present or the next mt_run_step save a checkpoint as soon as it can, and leave no steps.
 * Safe in a signal handler, and from any thread. */
void mt_run_stop(mt_run *run);
/* Wait for the metrics of the present weights on valid_set_list. They last until the next call. */
mt_status mt_run_evaluate(mt_run *run, mt_figures *out, mt_error *err);

/* One sample's. For the models of scenes an element is an agent, and a row its pose at a future step. */
typedef struct mt_prediction {
    int64_t sample; /* its index in valid_set_list */
    const char *name;
    int64_t elements, rows, cols;
    const int32_t *slots;  /* [elements]; for scenes, 0 is the ego and 1 + i neighbour i */
    const float *values;   /* [elements, rows, cols] */
    mt_figures figures;    /* of this sample alone; some models have none */
    const double *precise; /* the values before rounding, where a float is too coarse; else NULL */
    int64_t draws;         /* how many more futures were sampled from noise: the key num_samples, or 0 */
    const float *sampled;  /* [elements, draws, rows, cols]; NULL if there are none */
} mt_prediction;

/* The prediction lasts for the call. Any status but MT_OK ends mt_run_predict with it. */
typedef mt_status mt_receiver(void *user, const mt_prediction *prediction, mt_error *err);

/* Hand over what the present weights predict for each sample of valid_set_list, in order.
 * Like mt_run_evaluate, it reads a file of one sample as it is now. It fails with MT_BAD_INPUT if anything
 * has changed that only mt_run_open reads: a file of many samples, or which files make up the set. */
mt_status mt_run_predict(mt_run *run, mt_receiver *receiver, void *user, mt_error *err);
/* Wait for the present weights and write them alone, as safetensors. An existing file is replaced only if
 * it holds such weights, and is not one of the run's inputs. */
mt_status mt_run_save(mt_run *run, const char *path, mt_error *err);

/* A model with its weights, for predicting from memory. Once open, it neither allocates nor touches a file.
 * Predictors share nothing, so each thread may have its own. */
typedef struct mt_predictor mt_predictor;

/* `path` is a checkpoint, a file of weights, or a run's folder, which stands for its best weights. One call
 * will take up to `largest_batch` samples. `settings` may be NULL, or give such keys as device, num_threads,
 * use_ema_weights and with_tokens. `listener` may be NULL; it gets only notices. */
mt_status mt_predictor_open(mt_predictor **out, const char *path, int64_t largest_batch,
                            const mt_settings *settings, mt_listener *listener, void *user, mt_error *err);
void mt_predictor_close(mt_predictor *predictor);

/* Predicts for `inputs`: the arrays of one file, or of several stacked as for mt_settings_set_arrays. Labels
 * and futures may be absent. *outputs gets the arrays that `trainer predict --out` writes, and lasts until
 * the next call. After MT_BAD_INPUT the predictor can still be used. */
mt_status mt_predictor_run(mt_predictor *predictor, const mt_arrays *inputs, const mt_arrays **outputs,
                           mt_error *err);
/* For inputs of any number of samples: predicts for up to largest_batch of them, from sample `first` on, and
 * sets *total to how many they hold. The output `sample` counts from the start of the inputs, whose values
 * must not change before a call that goes on where the last one ended. */
mt_status mt_predictor_run_from(mt_predictor *predictor, const mt_arrays *inputs, int64_t first,
                                const mt_arrays **outputs, int64_t *total, mt_error *err);
/* What is drawn at random for a sample, such as the noise of its sampled futures, follows from its number. In
 * later calls, sample i of the inputs has the number `first_number` + i; until this is called, it has i. So a
 * set that is handed over in parts gets the draws that `trainer predict` gives it. The outputs `sample` and
 * `name`, and messages, still count from the start of the inputs. */
mt_status mt_predictor_set_first_number(mt_predictor *predictor, int64_t first_number, mt_error *err);

/* Action tokens, in the files and with the ids of the FAST tokenizer. A chunk is [steps, dims] actions,
 * of about -1 to 1. A tokenizer never changes, so threads may share one. */
typedef struct mt_tokenizer mt_tokenizer;

/* From tokenizer.json and processor_config.json in `folder`. */
mt_status mt_tokenizer_load(mt_tokenizer **out, const char *folder, mt_error *err);
/* To [chunks, steps, dims] actions. It has all 256 bytes, and up to `vocab_size` ids in all. */
mt_status mt_tokenizer_fit(mt_tokenizer **out, const float *actions, int64_t chunks, int64_t steps,
                           int64_t dims, double scale, int64_t vocab_size, mt_error *err);
mt_status mt_tokenizer_save(const mt_tokenizer *tokenizer, const char *folder, mt_error *err);
/* One more than its greatest id. */
int64_t mt_tokenizer_size(const mt_tokenizer *tokenizer);
void mt_tokenizer_destroy(mt_tokenizer *tokenizer);

/* A row is the prefix, the chunk's ids and the suffix, then zeros. */
typedef struct mt_framing {
    int64_t max_tokens; /* of a row */
    const int32_t *prefix, *suffix;
    int64_t prefix_count, suffix_count;
    int64_t lm_vocab_size, skip; /* unless the first is 0, id i is written lm_vocab_size - 1 - skip - i */
    bool allow_truncation;       /* cut a longer row on the right; else that is an error */
    bool allow_dropped_bytes;    /* likewise, leave out a byte that the vocabulary lacks, as FAST does */
} mt_framing;

/* What was lost or mended. Calls add to it. */
typedef struct mt_token_losses {
    int64_t clamped_coefficients; /* raised to the tokenizer's min_token */
    int64_t truncated_chunks;
    int64_t dropped_bytes;     /* each shifts or spoils the coefficients from there on */
    int64_t unknown_ids;       /* passed over */
    int64_t broken_symbols;    /* no valid UTF-8, and so huge coefficients */
    int64_t miscounted_chunks; /* cut, or filled with zeros, by relaxed decoding */
} mt_token_losses;

/* One thread's working memory, for one shape and one framing, which is copied. */
typedef struct mt_codec mt_codec;

/* The tokenizer must outlive it. */
mt_status mt_codec_create(mt_codec **out, const mt_tokenizer *tokenizer, int64_t steps, int64_t dims,
                          const mt_framing *framing, mt_error *err);
void mt_codec_destroy(mt_codec *codec);

/* Each is [chunks, max_tokens]. `mask` is true but for the zeros, and `code_mask` on the ids alone; either
 * may be NULL. */
typedef struct mt_token_rows {
    int32_t *tokens;
    bool *mask, *code_mask;
} mt_token_rows;

/* Neither allocates. An action that is not finite, or that needs a byte which the vocabulary lacks, is
 * refused with its chunk and column. */
mt_status mt_codec_encode(mt_codec *codec, const float *actions, int64_t chunks, mt_token_rows rows,
                          mt_token_losses *losses, mt_error *err);
/* One row, as a model wrote it: with or without its prefix, and up to its suffix or else `count`. So with
 * no suffix, leave out the zeros. A framing whose tokens could be ids is refused, and unless `relaxed`, so
 * are tokens that do not make steps x dims coefficients. */
mt_status mt_codec_decode(mt_codec *codec, const int32_t *tokens, int64_t count, bool relaxed, float *actions,
                          mt_token_losses *losses, mt_error *err);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif
#endif
