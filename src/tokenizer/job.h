/* job.h - what `trainer tokenize` does: fit, encode or decode a whole file. Allocates. */
#ifndef MT_TOKENIZER_JOB_H
#define MT_TOKENIZER_JOB_H

#include "base/figures.h"
#include "base/logger.h"
#include "settings/settings.h"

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
    /* The caller's. */
    bool fits, decodes, is_relaxed;
    const char *out; /* may be NULL */
    mt_logger logger;

    mt_heap heap;
    mt_tokenize_config config;
    mt_tokenizer *tokenizer;
    int64_t chunks, steps, dims;
    bool is_recording; /* the chunks were cut from one */
    int64_t unused_steps;
    float *actions;
    int32_t *ids;    /* without framing, chunk after chunk */
    int64_t *starts; /* of each chunk's, and their end */
    mt_figure_list figures;
} mt_tokenize_job;

/* On failure too, free it. */
mt_status mt_tokenize(mt_tokenize_job *job, const mt_settings *settings, mt_error *err);
void mt_tokenize_free(mt_tokenize_job *job);

/* job_files.c. The readers fill the job from config.in. */
mt_status mt_tokenize_read_actions(mt_tokenize_job *job, mt_error *err);
mt_status mt_tokenize_read_ids(mt_tokenize_job *job, mt_error *err);
mt_status mt_tokenize_write_tokens(const mt_tokenize_job *job, const mt_framing *framing, mt_token_rows rows,
                                   mt_error *err);
mt_status mt_tokenize_write_actions(const mt_tokenize_job *job, mt_error *err);

#endif
