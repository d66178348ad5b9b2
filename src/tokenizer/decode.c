/* decode.c - turn a row of tokens back into a chunk of actions. The tokens' bytes stream through a UTF-8
 * decoder, and each code point gives one DCT coefficient. */
#include "base/numeric.h"
#include "format/utf8.h"
#include "tokenizer/codec.h"

typedef struct reader {
    mt_codec *codec;
    int64_t symbols, broken; /* symbols so far, and how many of them were invalid UTF-8 */
    uint32_t code;
    int missing;         /* bytes that the current symbol still needs */
    uint8_t least, most; /* the valid range of the next of those bytes */
} reader;

static void put_symbol(reader *r, uint32_t symbol)
{
    const mt_dct *dct = &r->codec->dct;
    const mt_tokenizer *t = r->codec->tokenizer;
    if (r->symbols < dct->steps * dct->dims && !(r->broken > 0 && r->codec->stops_at_broken))
        dct->coefficients[r->symbols / dct->dims * dct->stride + r->symbols % dct->dims] =
            (double)(symbol + t->min_token) / t->scale;
    r->symbols++;
}

static void put_broken(reader *r)
{
    r->missing = 0;
    r->broken++;
    put_symbol(r, MT_REPLACEMENT_CHARACTER);
}

/* An invalid sequence's longest valid prefix becomes one U+FFFD, as in Python and Rust. */
static void read_byte(reader *r, uint8_t byte)
{
    if (r->missing > 0 && byte >= r->least && byte <= r->most) {
        r->code = r->code << 6 | (byte & 0x3fU);
        r->least = 0x80;
        r->most = 0xbf;
        if (--r->missing == 0)
            put_symbol(r, r->code);
        return;
    }
    if (r->missing > 0)
        put_broken(r);
    if (byte < 0x80) {
        put_symbol(r, byte);
    } else if (byte < 0xc2 || byte > 0xf4) {
        put_broken(r);
    } else {
        r->missing = 1 + (byte >= 0xe0) + (byte >= 0xf0);
        r->code = byte & (0x3fU >> r->missing);
        /* The second byte's range rules out overlong forms, surrogates and values above U+10FFFF. */
        r->least = (uint8_t)(0x80 + 0x20 * (byte == 0xe0) + 0x10 * (byte == 0xf0));
        r->most = (uint8_t)(0xbf - 0x20 * (byte == 0xed) - 0x30 * (byte == 0xf4));
    }
}

static bool starts_with(const int32_t *tokens, int64_t count, const int32_t *part, int64_t size)
{
    return size > 0 && size <= count && memcmp(tokens, part, (size_t)size * sizeof *tokens) == 0;
}

/* Returns the length of the prefix at the start of `tokens`, or 0. A model may repeat the prefix without its
 * first token, so that matches too. */
static int64_t prefix_at(const mt_framing *f, const int32_t *tokens, int64_t count)
{
    for (int64_t skipped = 0; skipped < mt_min(2, f->prefix_count); skipped++)
        if (starts_with(tokens, count, f->prefix + skipped, f->prefix_count - skipped))
            return f->prefix_count - skipped;
    return 0;
}

static int64_t id_of(const mt_framing *f, int32_t token)
{
    return f->lm_vocab_size ? f->lm_vocab_size - 1 - f->skip - token : token;
}

static const mt_entry *entry_of(const mt_codec *c, int32_t token)
{
    const int64_t id = id_of(&c->framing, token);
    return id >= 0 && id < c->tokenizer->size && c->tokenizer->entries[id].spelling
               ? &c->tokenizer->entries[id]
               : NULL;
}

bool mt_codec_is_unambiguous(const mt_codec *c)
{
    const mt_framing *f = &c->framing;
    bool is_marked = f->prefix_count == 0;
    for (int64_t i = f->prefix_count > 1; i < f->prefix_count; i++)
        is_marked |= !entry_of(c, f->prefix[i]);
    return is_marked && (f->suffix_count == 0 || !entry_of(c, f->suffix[0]));
}

mt_status mt_codec_decode(mt_codec *c, const int32_t *tokens, int64_t count, bool relaxed, float *actions,
                          mt_token_losses *losses, mt_error *err)
{
    const mt_framing *f = &c->framing;
    const int64_t wanted = c->dct.steps * c->dct.dims;
    const size_t all_bytes = (size_t)(c->dct.steps * c->dct.stride) * sizeof(double);
    reader r = {c};
    bool has_negative = false;
    if (!mt_codec_is_unambiguous(c))
        return mt_fail(err, MT_BAD_INPUT,
                       "the prefix or the suffix could be ids of the tokenizer's %lld: "
                       "frame with other tokens, or decode the ids alone",
                       (long long)c->tokenizer->size);
    memset(c->dct.coefficients, 0, all_bytes);
    for (int64_t i = 0; i < count && !(f->suffix_count > 0 && tokens[i] == f->suffix[0]);) {
        const int64_t prefix = prefix_at(f, tokens + i, count - i);
        const int64_t id = id_of(f, tokens[i]);
        const mt_entry *entry = entry_of(c, tokens[i]);
        i += mt_max(prefix, 1);
        if (prefix > 0)
            continue;
        if (id < 0 && !relaxed)
            return mt_fail(err, MT_BAD_INPUT, "token %lld is %d, which stands for a negative id",
                           (long long)i - 1, tokens[i - 1]);
        has_negative |= id < 0;
        losses->unknown_ids += !entry;
        for (int64_t at = 0; entry && at < entry->size; at++)
            read_byte(&r, entry->bytes[at]);
    }
    if (r.missing > 0)
        put_broken(&r);
    if (r.symbols != wanted && !relaxed)
        return mt_fail(err, MT_BAD_INPUT,
                       "its tokens make %lld coefficients; expected %lld x %lld = %lld: check the shape, or "
                       "decode relaxed",
                       (long long)r.symbols, (long long)c->dct.steps, (long long)c->dct.dims,
                       (long long)wanted);
    losses->broken_symbols += r.broken;
    losses->miscounted_chunks += r.symbols != wanted || has_negative;
    if (has_negative) /* a negative id gives a chunk of zeros, as in FAST's decoders */
        memset(c->dct.coefficients, 0, all_bytes);
    mt_dct_inverse(&c->dct, actions);
    return MT_OK;
}
