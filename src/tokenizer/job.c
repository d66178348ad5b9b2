#include "tokenizer/job.h"

#include "base/system.h"
#include "format/npz_write.h"
#include "format/utf8.h"
#include "settings/unknown.h"

#include "tokenizer/codec.h"
#include <math.h>

#include <fnmatch.h>

#define KEY(field) MT_FIELD(mt_tokenize_config, field)

/* clang-format off */
const mt_key mt_tokenize_keys[] = {
    {KEY(tokenizer_path), MT_KEY_PATH, NULL, "The tokenizer's folder. It is read, or with --fit it is written."},
    {KEY(in), MT_KEY_PATH, NULL, "The input: actions [chunks, steps, dims] as .npy or .npz, or with --decode the .npz or JSON that encoding gave."},
    {KEY(time_horizon), MT_KEY_INT, "0", "The number of steps in a chunk, for cutting a recording [steps, dims] or for decoding. 0 takes it from the files.", 0, MT_MOST_STEPS},
    {KEY(action_dim), MT_KEY_INT, "0", "The number of values in one step's action, for decoding. 0 takes it from the files.", 0, MT_MOST_COEFFICIENTS},
    {KEY(chunk_stride), MT_KEY_INT, "1", "When a recording is cut into chunks, the number of steps between their starts.", 1, 1e12},
    {KEY(scale), MT_KEY_REAL, "10", "With --fit, the factor by which DCT coefficients are multiplied before rounding. A larger one is more exact, and gives more tokens.", 1e-6, 1e6},
    {KEY(vocab_size), MT_KEY_INT, "1024", "With --fit, the largest size of the vocabulary. 256 of its ids are the single bytes.", MT_BYTES, MT_MOST_IDS},
    {KEY(prefix), MT_KEY_LIST, NULL, "Tokens to put before the ids in each row of --out.", 0, INT32_MAX},
    {KEY(suffix), MT_KEY_LIST, NULL, "Tokens to put after the ids in each row of --out.", 0, INT32_MAX},
    {KEY(lm_vocab_size), MT_KEY_INT, "0", "Map action id i to token lm_vocab_size - 1 - skip_tokens - i, at the end of a language model's vocabulary. 0 leaves ids as they are.", 0, INT32_MAX},
    {KEY(skip_tokens), MT_KEY_INT, "128", "With lm_vocab_size, how many of the language model's last tokens are kept free of action ids.", 0, INT32_MAX},
    {KEY(max_action_tokens), MT_KEY_INT, "0", "The length of each row of --out, with its prefix and suffix. 0 takes that of the longest row.", 0, 1 << 24},
    {KEY(allow_truncation), MT_KEY_BOOL, "false", "Cut a row that is longer than max_action_tokens, and count it. If false, such a row is an error."},
    {KEY(allow_dropped_bytes), MT_KEY_BOOL, "false", "Leave out a byte that the vocabulary lacks, as FAST does, though the ids then no longer decode to the chunk. If false, such a byte is an error."},
    {NULL},
};
/* clang-format on */

static mt_status read_settings(mt_tokenize_job *job, const mt_settings *settings, mt_error *err)
{
    const mt_tokenize_config *c = &job->config;
    const mt_key *tables[] = {mt_tokenize_keys};
    MT_TRY(mt_settings_check_keys(settings, tables, MT_COUNT(tables), err));
    MT_TRY(mt_settings_bind(settings, mt_tokenize_keys, &job->config, &job->heap, err));
    if (!c->tokenizer_path || !c->in)
        return mt_fail(err, MT_BAD_INPUT, "tokenize needs --tokenizer_path FOLDER and --in FILE");
    if ((job->fits && job->decodes) || (job->is_relaxed && !job->decodes))
        return mt_fail(err, MT_BAD_INPUT,
                       "--decode does not go with --fit, and --relaxed only goes with --decode");
    for (int i = 0; i < 2 && !job->fits; i++)
        if (mt_settings_has(settings, i ? "scale" : "vocab_size"))
            return mt_fail(err, MT_BAD_INPUT, "%s is the tokenizer's own: leave it out, or give --fit",
                           i ? "scale" : "vocab_size");
    return MT_OK;
}

static mt_status check_outputs(const mt_tokenize_job *job, mt_error *err)
{
    static const mt_file_kind tokens = {".npz file of tokens",
                                        .arrays = {"tokens", "code_mask", "token_of_id_0"}};
    /* Recorded actions have the same array as decoded ones. */
    static const mt_file_kind actions = {".npz file that --decode wrote", .mark = MT_NPZ_WRITER_MARK,
                                         .arrays = {"actions"}};
    const mt_tokenize_config *c = &job->config;
    MT_TRY(mt_input_files_add(job->inputs, c->in, err));
    if (job->out && fnmatch("*.npz", job->out, FNM_CASEFOLD) != 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: does not end in .npz; choose another --out", job->out);
    if (job->out)
        MT_TRY(mt_check_overwrite(job->out, job->decodes ? &actions : &tokens, job->inputs, "--out", err));
    char path[MT_PATH_MAX];
    MT_TRY(mt_tokenizer_vocabulary_path(path, c->tokenizer_path, err));
    if (job->fits && mt_file_exists(path))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: is there already, and its ids would be lost: fit into another folder", path);
    return job->fits ? mt_tokenizer_check_folder(c->tokenizer_path, job->inputs, err) : MT_OK;
}

/* Tells the user of settings that were given but have no effect. */
static void log_unused(const mt_tokenize_job *job, const mt_settings *settings)
{
    static const char *const framing_keys[] = {
        "prefix", "suffix", "lm_vocab_size", "skip_tokens", "max_action_tokens", "allow_truncation"};
    const bool frames = job->out && !job->decodes;
    for (int i = 0; i < MT_COUNT(framing_keys); i++)
        if (!frames && mt_settings_has(settings, framing_keys[i]))
            mt_log(&job->logger, "%s has no effect: only encoding to --out frames rows", framing_keys[i]);
    if (frames && job->config.lm_vocab_size == 0 && mt_settings_has(settings, "skip_tokens"))
        mt_log(&job->logger, "skip_tokens has no effect without lm_vocab_size");
    if (job->decodes && mt_settings_has(settings, "allow_dropped_bytes"))
        mt_log(&job->logger, "allow_dropped_bytes has no effect with --decode, which has --relaxed");
    if (!job->is_recording && mt_settings_has(settings, "chunk_stride"))
        mt_log(&job->logger, "chunk_stride has no effect: %s is in chunks already", job->config.in);
}

/* Saves a tokenizer that was fitted. Call it after everything that can be refused, and before writing tokens
 * that need it. */
static mt_status save_if_fitted(const mt_tokenize_job *job, mt_error *err)
{
    return job->fits ? mt_tokenizer_save(job->tokenizer, job->config.tokenizer_path, err) : MT_OK;
}

static mt_status whole_numbers(const char *key, const mt_numbers *list, int32_t *out, mt_error *err)
{
    for (int64_t i = 0; i < list->count; i++) {
        out[i] = (int32_t)list->of[i];
        if (out[i] != list->of[i])
            return mt_fail(err, MT_BAD_INPUT, "%s has %g; expected whole numbers", key, list->of[i]);
    }
    return MT_OK;
}

/* Adds a count to the figures, and explains it to the user if it is above 0. */
static void report(mt_tokenize_job *job, const char *name, int64_t count, const char *meaning)
{
    mt_figure_add(&job->figures, name, (double)count);
    if (count > 0)
        mt_log(&job->logger, "%s: %lld %s", job->config.in, (long long)count, meaning);
}

static mt_status write_rows(mt_tokenize_job *job, int64_t longest, mt_token_losses *losses, mt_error *err)
{
    const mt_tokenize_config *c = &job->config;
    int32_t prefix[MT_MOST_NUMBERS];
    int32_t suffix[MT_MOST_NUMBERS];
    MT_TRY(whole_numbers("prefix", &c->prefix, prefix, err));
    MT_TRY(whole_numbers("suffix", &c->suffix, suffix, err));
    const int64_t width =
        c->max_action_tokens ? c->max_action_tokens : c->prefix.count + longest + c->suffix.count;
    const mt_framing framing = {width,           prefix,           suffix,         c->prefix.count,
                                c->suffix.count, c->lm_vocab_size, c->skip_tokens, c->allow_truncation};
    mt_codec *codec = NULL;
    mt_token_rows rows;
    MT_TRY(mt_codec_start(&codec, job->tokenizer, job->steps, job->dims, &framing, &job->heap, err));
    MT_NEW(&job->heap, rows.tokens, job->chunks * width, err);
    MT_NEW(&job->heap, rows.mask, job->chunks * width, err);
    MT_NEW(&job->heap, rows.code_mask, job->chunks * width, err);
    for (int64_t chunk = 0, length = 0; chunk < job->chunks; chunk++) {
        mt_token_rows row = {rows.tokens + chunk * width, rows.mask + chunk * width,
                             rows.code_mask + chunk * width};
        if (mt_codec_frame(codec, job->ids + job->starts[chunk], job->starts[chunk + 1] - job->starts[chunk],
                           row, &length, losses, err) != MT_OK)
            return mt_error_prefix(err, "%s: chunk %lld", c->in, (long long)chunk);
    }
    if (!mt_codec_is_unambiguous(codec))
        mt_log(&job->logger,
               "prefix or suffix has tokens that are also ids, so only code_mask tells them apart");
    MT_TRY(save_if_fitted(job, err));
    return mt_tokenize_write_tokens(job, &framing, rows, err);
}

static mt_status decode_chunk(const mt_tokenize_job *job, mt_codec *codec, int64_t chunk, float *actions,
                              mt_token_losses *losses, mt_error *err)
{
    const bool is_relaxed = job->decodes ? job->is_relaxed : job->config.allow_dropped_bytes;
    const int64_t *starts = job->starts + chunk;
    return mt_codec_decode(codec, job->ids + starts[0], starts[1] - starts[0], is_relaxed, actions, losses,
                           err) == MT_OK
               ? MT_OK
               : mt_error_prefix(err, "%s: chunk %lld", job->config.in, (long long)chunk);
}

/* Decodes every chunk again, and adds the errors to the figures. */
static mt_status measure_round_trip(mt_tokenize_job *job, mt_codec *codec, mt_error *err)
{
    const int64_t size = job->steps * job->dims;
    double worst_coefficient = 0;
    double worst = 0;
    double squares = 0;
    float *decoded = NULL;
    mt_dct exact;
    MT_NEW(&job->heap, decoded, size, err);
    MT_TRY(mt_dct_start(&exact, job->steps, job->dims, &job->heap, err));
    for (int64_t chunk = 0; chunk < job->chunks; chunk++) {
        const float *actions = job->actions + chunk * size;
        MT_TRY(decode_chunk(job, codec, chunk, decoded, &(mt_token_losses){0}, err));
        mt_dct_forward(&exact, actions);
        for (int64_t i = 0; i < job->steps * exact.stride; i++)
            worst_coefficient =
                fmax(worst_coefficient, fabs(exact.coefficients[i] - codec->dct.coefficients[i]));
        for (int64_t i = 0; i < size; i++) {
            double error = (double)decoded[i] - actions[i];
            worst = fmax(worst, fabs(error));
            squares += error * error;
        }
    }
    mt_figure_add(&job->figures, "largest_coefficient_error", worst_coefficient);
    mt_figure_add(&job->figures, "largest_action_error", worst);
    mt_figure_add(&job->figures, "rms_action_error", sqrt(squares / (double)(job->chunks * size)));
    return MT_OK;
}

static mt_status encode(mt_tokenize_job *job, mt_codec *codec, mt_error *err)
{
    const int64_t size = job->steps * job->dims;
    mt_token_losses losses = {0};
    int64_t longest = 0;
    /* A chunk has at most one id per byte. Only the pages that are written take memory. */
    MT_NEW(&job->heap, job->ids, job->chunks * size * MT_UTF8_BYTES, err);
    MT_NEW(&job->heap, job->starts, job->chunks + 1, err);
    const double started = mt_seconds();
    for (int64_t chunk = 0, count = 0; chunk < job->chunks; chunk++) {
        if (mt_codec_ids(codec, job->actions + chunk * size, &count, &losses, err) != MT_OK)
            return mt_error_prefix(err, "%s: chunk %lld", job->config.in, (long long)chunk);
        memcpy(job->ids + job->starts[chunk], codec->ids, (size_t)count * sizeof *job->ids);
        job->starts[chunk + 1] = job->starts[chunk] + count;
        longest = mt_max(longest, count);
    }
    mt_figure_add(&job->figures, "chunks_per_s",
                  round((double)job->chunks / fmax(mt_seconds() - started, 1e-9)));
    mt_figure_add(&job->figures, "mean_tokens", (double)job->starts[job->chunks] / (double)job->chunks);
    mt_figure_add(&job->figures, "most_tokens", (double)longest);
    MT_TRY(measure_round_trip(job, codec, err));
    MT_TRY(job->out ? write_rows(job, longest, &losses, err) : save_if_fitted(job, err));
    if (job->is_recording)
        report(job, "unused_steps", job->unused_steps, "steps are in no chunk");
    report(job, "clamped_coefficients", losses.clamped_coefficients,
           "coefficients were raised to the tokenizer's min_token");
    report(job, "dropped_bytes", losses.dropped_bytes,
           "bytes are not in the vocabulary, and their chunks are spoilt");
    report(job, "truncated_chunks", losses.truncated_chunks, "rows were cut to max_action_tokens");
    return MT_OK;
}

static mt_status decode(mt_tokenize_job *job, mt_codec *codec, mt_error *err)
{
    const int64_t size = job->steps * job->dims;
    mt_token_losses losses = {0};
    MT_NEW(&job->heap, job->actions, job->chunks * size, err);
    for (int64_t chunk = 0; chunk < job->chunks; chunk++)
        MT_TRY(decode_chunk(job, codec, chunk, job->actions + chunk * size, &losses, err));
    report(job, "unknown_ids", losses.unknown_ids, "ids are not in the vocabulary, and were passed over");
    report(job, "broken_symbols", losses.broken_symbols, "symbols are no UTF-8, and gave huge coefficients");
    report(job, "miscounted_chunks", losses.miscounted_chunks, "chunks were cut, or filled with zeros");
    return job->out ? mt_tokenize_write_actions(job, err) : MT_OK;
}

mt_status mt_tokenize(mt_tokenize_job *job, const mt_settings *settings, mt_error *err)
{
    const mt_tokenize_config *c = &job->config;
    MT_TRY(read_settings(job, settings, err));
    MT_TRY(check_outputs(job, err));
    if (!job->fits)
        MT_TRY(mt_tokenizer_load(&job->tokenizer, c->tokenizer_path, err));
    MT_TRY(job->decodes ? mt_tokenize_read_ids(job, err) : mt_tokenize_read_actions(job, err));
    if (job->fits && mt_tokenizer_fit(&job->tokenizer, job->actions, job->chunks, job->steps, job->dims,
                                      c->scale, c->vocab_size, err) != MT_OK)
        return mt_error_prefix(err, "%s", c->in);
    const mt_framing unframed = {1, .allow_dropped_bytes = c->allow_dropped_bytes};
    mt_codec *codec = NULL;
    if (mt_codec_start(&codec, job->tokenizer, job->steps, job->dims, &unframed, &job->heap, err) != MT_OK)
        return mt_error_prefix(err, "%s", c->in);
    mt_figure_add(&job->figures, "chunks", (double)job->chunks);
    mt_figure_add(&job->figures, "vocab_size", (double)job->tokenizer->size);
    log_unused(job, settings);
    return job->decodes ? decode(job, codec, err) : encode(job, codec, err);
}

void mt_tokenize_free(mt_tokenize_job *job)
{
    mt_tokenizer_destroy(job->tokenizer);
    mt_heap_free(&job->heap);
}
