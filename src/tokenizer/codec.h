/* codec.h - the inside of mt_codec, which turns chunks of actions into rows of tokens and back.
 *
 * Encoding follows the FAST tokenizer: a DCT over time (dct.h), rounding to symbols and splitting into pieces
 * (symbols.h), byte-pair encoding (merge.h), and last the framing, which adds a prefix and a suffix.
 * mixtrain.h declares the public functions; those here are for the rest of the library. */
#ifndef MT_TOKENIZER_CODEC_H
#define MT_TOKENIZER_CODEC_H

#include "tokenizer/merge.h"

struct mt_codec {
    mt_heap heap; /* owns the codec; empty if mt_codec_start put it in the caller's heap */
    const mt_tokenizer *tokenizer;
    mt_framing framing; /* a copy, with its own prefix and suffix */
    mt_dct dct;         /* holds the coefficients of the chunk that was last encoded or decoded */
    mt_merger merger;
    mt_symbol_run *runs, *piece; /* scratch for a chunk's symbols, and for one piece of them */
    int32_t *ids;                /* the result of mt_codec_ids */
    bool stops_at_broken;        /* decoding leaves all coefficients 0 from the first invalid UTF-8 on */
};

/* Estimates the host memory that a codec for [steps, dims] chunks takes. */
int64_t mt_codec_bytes(const mt_tokenizer *tokenizer, int64_t steps, int64_t dims);
/* Creates a codec as mt_codec_create does, but in the caller's heap, so it need not be destroyed. */
mt_status mt_codec_start(mt_codec **out, const mt_tokenizer *tokenizer, int64_t steps, int64_t dims,
                         const mt_framing *framing, mt_heap *heap, mt_error *err);
/* Returns whether decoding can tell the framing's prefix and suffix from the tokenizer's ids. */
bool mt_codec_is_unambiguous(const mt_codec *codec);
/* Encodes one chunk into codec->ids, without framing, and sets *count to the number of ids. Adds to *losses.
 * A message does not say which chunk it is about, so the caller must. */
mt_status mt_codec_ids(mt_codec *codec, const float *actions, int64_t *count, mt_token_losses *losses,
                       mt_error *err);
/* Writes one row: the prefix, `count` ids, the suffix, and zeros up to max_tokens. Sets *length to the number
 * of tokens before the zeros. Adds to *losses. A message starts with a verb, as in "takes 40 tokens ...", so
 * the caller must put the chunk's name before it. */
mt_status mt_codec_frame(const mt_codec *codec, const int32_t *ids, int64_t count, mt_token_rows row,
                         int64_t *length, mt_token_losses *losses, mt_error *err);

#endif
