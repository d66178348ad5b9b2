/* job.h - what `trainer tokenize` does: fit, encode or decode a whole file. Allocates. */
#ifndef MT_TOKENIZER_JOB_H
#define MT_TOKENIZER_JOB_H

#include "base/figures.h"
#include "base/logger.h"
#include "format/overwrite.h"
#include "settings/settings.h"

/* Each field is a key, which its help in job.c explains. */
typedef struct mt_tokenize_config {
    const char *tokenizer_path, *in;
    int64_t time_horizon, action_dim, chunk_stride;
    double scale;
    int64_t vocab_size;
    mt_numbers prefix, suffix;
    int64_t lm_vocab_size, skip_tokens, max_action_tokens;
    bool allow_truncation, allow_dropped_bytes;
} mt_tokenize_config;

extern const mt_key mt_tokenize_keys[];

typedef struct mt_tokenize_job {
    /* The caller fills these, and zeroes the rest. */
    bool fits, decodes, is_relaxed; /* the flags --fit, --decode and --relaxed */
    const char *out;                /* the .npz file to write; may be NULL */
    mt_logger logger;
    mt_input_files *inputs; /* files that no output may replace; the job adds its own */

    mt_heap heap;
    mt_tokenize_config config;
    mt_tokenizer *tokenizer;
    int64_t chunks, steps, dims; /* the shape of `actions` */
    bool is_recording;           /* the input was one recording [steps, dims], which was cut into chunks */
    int64_t unused_steps;        /* steps of that recording that are in no chunk */
    float *actions;              /* as read, or as decoded */
    int32_t *ids;                /* the ids of chunk after chunk, without prefix, suffix or padding */
    int64_t *starts;             /* [chunks + 1]: where each chunk starts in `ids`, and where the last ends */
    mt_figure_list figures;      /* the counts and errors to show the user */
} mt_tokenize_job;

/* Does all of the job's work. After a failure too, free the job. */
mt_status mt_tokenize(mt_tokenize_job *job, const mt_settings *settings, mt_error *err);
void mt_tokenize_free(mt_tokenize_job *job);

/* These are in job_files.c. The readers fill the job from config.in, and the writers write job->out. */
mt_status mt_tokenize_read_actions(mt_tokenize_job *job, mt_error *err);
mt_status mt_tokenize_read_ids(mt_tokenize_job *job, mt_error *err);
mt_status mt_tokenize_write_tokens(const mt_tokenize_job *job, const mt_framing *framing, mt_token_rows rows,
                                   mt_error *err);
mt_status mt_tokenize_write_actions(const mt_tokenize_job *job, mt_error *err);

#endif
