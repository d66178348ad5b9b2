/* codec.h - what the library itself needs of a codec, beyond the public functions. */
#ifndef MT_TOKENIZER_CODEC_H
#define MT_TOKENIZER_CODEC_H

#include "tokenizer/merge.h"

struct mt_codec {
    mt_heap heap; /* empty if it lies in another's */
    const mt_tokenizer *tokenizer;
    mt_framing framing;
    mt_dct dct; /* its coefficients are those of the last chunk, encoded or decoded */
    mt_merger merger;
    mt_symbol_run *runs, *piece;
    int32_t *ids;
    bool stops_at_broken; /* decoding keeps only the coefficients before a broken symbol */
};

int64_t mt_codec_bytes(const mt_tokenizer *tokenizer, int64_t steps, int64_t dims);
mt_status mt_codec_start(mt_codec **out, const mt_tokenizer *tokenizer, int64_t steps, int64_t dims,
                         const mt_framing *framing, mt_heap *heap, mt_error *err);
/* Whether decoding can tell the prefix and the suffix from ids. */
bool mt_codec_is_unambiguous(const mt_codec *codec);
/* One chunk, without framing, into codec->ids. In this and the next, a message has no subject. */
mt_status mt_codec_ids(mt_codec *codec, const float *actions, int64_t *count, mt_token_losses *losses,
                       mt_error *err);
/* One row of `count` ids. *length gets its tokens before the zeros. */
mt_status mt_codec_frame(const mt_codec *codec, const int32_t *ids, int64_t count, mt_token_rows row,
                         int64_t *length, mt_token_losses *losses, mt_error *err);

#endif
