/* mixtrain.h - open a training run from settings, then step, evaluate, predict and save; and turn
 * actions into tokens.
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
    MT_EVENT_VALIDATION /* likewise, the validation that follows an epoch; `text` names the chief figures,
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
/* Queue one optimiser step and, at an epoch's end, validation and saving. The last step waits for
 * everything. With no steps left it does nothing. */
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

#ifdef __cplusplus
}
#endif
#endif
