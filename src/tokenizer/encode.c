/* encode.c - create a codec, and turn chunks of actions into framed rows of tokens. */
#include "base/numeric.h"
#include "format/utf8.h"
#include "tokenizer/codec.h"

int64_t mt_codec_bytes(const mt_tokenizer *tokenizer, int64_t steps, int64_t dims)
{
    int64_t per_value =
        (int64_t)(2 * sizeof(mt_symbol_run) + MT_UTF8_BYTES * sizeof(int32_t) + 2 * sizeof(double));
    return mt_merger_bytes(tokenizer, steps * dims) +
           steps * (dims * per_value + steps * (int64_t)sizeof(double) / 2);
}

static mt_status check_framing(const mt_framing *f, int64_t ids, mt_error *err)
{
    if (f->prefix_count < 0 || f->suffix_count < 0 || f->max_tokens <= f->prefix_count ||
        f->max_tokens > INT32_MAX)
        return mt_fail(err, MT_BAD_INPUT,
                       "rows of %lld tokens leave no room after a prefix of %lld: raise max_action_tokens",
                       (long long)f->max_tokens, (long long)f->prefix_count);
    if (f->lm_vocab_size != 0 && (f->skip < 0 || f->lm_vocab_size > INT32_MAX || f->lm_vocab_size < ids ||
                                  f->lm_vocab_size - ids < f->skip))
        return mt_fail(err, MT_BAD_INPUT,
                       "lm_vocab_size %lld, less %lld skipped, has no room for the tokenizer's %lld ids",
                       (long long)f->lm_vocab_size, (long long)f->skip, (long long)ids);
    return MT_OK;
}

static mt_status copy_tokens(const int32_t **tokens, int64_t count, mt_heap *heap, mt_error *err)
{
    int32_t *copy = NULL;
    MT_NEW(heap, copy, count, err);
    *tokens = count > 0 ? memcpy(copy, *tokens, (size_t)count * sizeof *copy) : copy;
    return MT_OK;
}

mt_status mt_codec_start(mt_codec **out, const mt_tokenizer *tokenizer, int64_t steps, int64_t dims,
                         const mt_framing *framing, mt_heap *heap, mt_error *err)
{
    mt_codec *c;
    MT_TRY(check_framing(framing, tokenizer->size, err));
    MT_NEW(heap, c, 1, err);
    c->tokenizer = tokenizer;
    c->framing = *framing;
    MT_TRY(copy_tokens(&c->framing.prefix, framing->prefix_count, heap, err));
    MT_TRY(copy_tokens(&c->framing.suffix, framing->suffix_count, heap, err));
    MT_TRY(mt_dct_start(&c->dct, steps, dims, heap, err));
    MT_TRY(mt_merger_start(&c->merger, tokenizer, steps * dims, heap, err));
    MT_NEW(heap, c->runs, steps * dims, err);
    MT_NEW(heap, c->piece, steps * dims, err);
    MT_NEW(heap, c->ids, MT_UTF8_BYTES * steps * dims, err);
    *out = c;
    return MT_OK;
}

mt_status mt_codec_create(mt_codec **out, const mt_tokenizer *tokenizer, int64_t steps, int64_t dims,
                          const mt_framing *framing, mt_error *err)
{
    mt_heap heap = {0};
    mt_status status = mt_codec_start(out, tokenizer, steps, dims, framing, &heap, err);
    if (status == MT_OK)
        (*out)->heap = heap;
    else
        mt_heap_free(&heap);
    return status;
}

void mt_codec_destroy(mt_codec *codec)
{
    if (codec)
        mt_heap_free(&codec->heap);
}

static mt_status refuse_symbol(const mt_codec *c, int64_t at, mt_error *err)
{
    int64_t frequency = at / c->dct.dims;
    int64_t col = at % c->dct.dims;
    return mt_fail(
        err, MT_BAD_INPUT,
        "column %lld has %.4g at frequency %lld, whose symbol needs a byte that the vocabulary lacks: "
        "normalise the actions as for its fitting, or fit one here, which has all bytes",
        (long long)col, c->dct.coefficients[frequency * c->dct.stride + col], (long long)frequency);
}

mt_status mt_codec_ids(mt_codec *c, const float *actions, int64_t *count, mt_token_losses *losses,
                       mt_error *err)
{
    int64_t runs = 0;
    MT_TRY(mt_quantize(&c->dct, actions, c->tokenizer->scale, c->runs, &runs, err));
    MT_TRY(mt_levels_to_symbols(&c->dct, c->tokenizer->min_token, c->runs, runs,
                                &losses->clamped_coefficients, err));
    mt_symbol_text text = {c->runs, c->runs + runs};
    *count = 0;
    for (int64_t size; (size = mt_take_piece(&text, c->piece));) {
        int64_t added = mt_merge_piece(&c->merger, c->piece, size, c->ids + *count,
                                       c->framing.allow_dropped_bytes ? &losses->dropped_bytes : NULL);
        if (added >= 0) {
            *count += added;
            continue;
        }
        int64_t at = c->dct.steps * c->dct.dims - 1 - added;
        for (int64_t i = 0; i < size; i++)
            at -= c->piece[i].count;
        for (; text.next < text.end; text.next++)
            at -= text.next->count;
        return refuse_symbol(c, at, err);
    }
    return MT_OK;
}

static void fill_mask(bool *mask, int64_t first, int64_t end, int64_t size)
{
    if (!mask)
        return;
    memset(mask, 0, (size_t)size);
    memset(mask + first, 1, (size_t)(end - first));
}

mt_status mt_codec_frame(const mt_codec *c, const int32_t *ids, int64_t count, mt_token_rows row,
                         int64_t *length, mt_token_losses *losses, mt_error *err)
{
    const mt_framing *f = &c->framing;
    const int64_t needed = f->prefix_count + count + f->suffix_count;
    if (needed > f->max_tokens && !f->allow_truncation)
        return mt_fail(
            err, MT_BAD_INPUT,
            "takes %lld tokens, and max_action_tokens is %lld: raise that, or set allow_truncation",
            (long long)needed, (long long)f->max_tokens);
    losses->truncated_chunks += needed > f->max_tokens;
    *length = mt_min(needed, f->max_tokens);
    const int64_t ids_end = mt_min(f->prefix_count + count, *length);
    memcpy(row.tokens, f->prefix, (size_t)f->prefix_count * sizeof *row.tokens);
    for (int64_t i = f->prefix_count; i < ids_end; i++, ids++)
        row.tokens[i] = f->lm_vocab_size ? (int32_t)(f->lm_vocab_size - 1 - f->skip - *ids) : *ids;
    memcpy(row.tokens + ids_end, f->suffix, (size_t)(*length - ids_end) * sizeof *row.tokens);
    memset(row.tokens + *length, 0, (size_t)(f->max_tokens - *length) * sizeof *row.tokens);
    fill_mask(row.mask, 0, *length, f->max_tokens);
    fill_mask(row.code_mask, f->prefix_count, ids_end, f->max_tokens);
    return MT_OK;
}

mt_status mt_codec_encode(mt_codec *c, const float *actions, int64_t chunks, mt_token_rows rows,
                          mt_token_losses *losses, mt_error *err)
{
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        const int64_t at = chunk * c->framing.max_tokens;
        mt_token_rows row = {rows.tokens + at, rows.mask ? rows.mask + at : NULL,
                             rows.code_mask ? rows.code_mask + at : NULL};
        int64_t count = 0;
        if (mt_codec_ids(c, actions + chunk * c->dct.steps * c->dct.dims, &count, losses, err) != MT_OK ||
            mt_codec_frame(c, c->ids, count, row, &count, losses, err) != MT_OK)
            return mt_error_prefix(err, "chunk %lld", (long long)chunk);
    }
    return MT_OK;
}
