/* fit.c - learn BPE merges by FAST's rule.
 *
 * Merge the most frequent pair within pieces, with ties going to the lower ids, until the vocabulary is full
 * or no pair occurs twice. Unlike in FAST, the first 256 ids are all the bytes, so that any symbol can be
 * encoded. */
#include "base/numeric.h"
#include "format/utf8.h"
#include "tokenizer/symbols.h"
#include "tokenizer/vocabulary.h"

#include <math.h>

enum { BETWEEN_PIECES = -1, FIRST_BITS = 12 };

typedef struct pair_count {
    uint64_t pair; /* 0: the slot is empty */
    int64_t count;
    bool is_listed; /* the pair is in `merges` already */
} pair_count;

typedef struct fitter {
    mt_heap heap, table_heap;
    const float *actions;
    int64_t chunks;
    double scale;
    mt_dct dct;
    mt_symbol_run *runs, *piece;
    int64_t min_token;
    int64_t least_at; /* for messages: the index of the first coefficient whose level is min_token */
    int32_t id_of_byte[MT_BYTES];
    int32_t *text; /* the tokens of all pieces, with BETWEEN_PIECES around each piece */
    int64_t length;
    pair_count *table; /* a hash table of 2^bits slots, of which `pairs` are in use */
    int bits;
    int64_t pairs;
    json_t *spellings, *vocab, *merges;
} fitter;

static pair_count *slot_of(pair_count *table, int bits, uint64_t pair)
{
    uint64_t at = mt_pair_hash(pair, bits);
    while (table[at].pair != pair && table[at].pair != 0)
        at = (at + 1) & ((UINT64_C(1) << bits) - 1);
    return &table[at];
}

static mt_status grow_table(fitter *f, mt_error *err)
{
    mt_heap heap = {0};
    pair_count *table = NULL;
    const int bits = f->table ? f->bits + 1 : FIRST_BITS;
    MT_NEW(&heap, table, INT64_C(1) << bits, err);
    for (int64_t i = 0; f->table && i < INT64_C(1) << f->bits; i++)
        if (f->table[i].pair)
            *slot_of(table, bits, f->table[i].pair) = f->table[i];
    mt_heap_free(&f->table_heap);
    f->table_heap = heap;
    f->table = table;
    f->bits = bits;
    return MT_OK;
}

static mt_status count_pair(fitter *f, int32_t left, int32_t right, int64_t change, mt_error *err)
{
    if (left == BETWEEN_PIECES || right == BETWEEN_PIECES)
        return MT_OK;
    if (2 * f->pairs >= INT64_C(1) << f->bits)
        MT_TRY(grow_table(f, err));
    pair_count *slot = slot_of(f->table, f->bits, mt_pair_of(left, right));
    f->pairs += slot->pair == 0;
    slot->pair = mt_pair_of(left, right);
    slot->count += change;
    return MT_OK;
}

static mt_status quantize(fitter *f, int64_t chunk, bool as_symbols, int64_t *count, mt_error *err)
{
    int64_t clamped = 0;
    const int64_t size = f->dct.steps * f->dct.dims;
    if (mt_quantize(&f->dct, f->actions + chunk * size, f->scale, f->runs, count, err) != MT_OK)
        return mt_error_prefix(err, "chunk %lld", (long long)chunk);
    if (as_symbols && mt_levels_to_symbols(&f->dct, f->min_token, f->runs, *count, &clamped, err) != MT_OK)
        return mt_error_prefix(
            err, "symbols count from the level %lld of chunk %lld, column %lld, and so in chunk %lld",
            (long long)f->min_token, (long long)(f->least_at / size), (long long)(f->least_at % f->dct.dims),
            (long long)chunk);
    return MT_OK;
}

static void put(fitter *f, int32_t id)
{
    if (f->text)
        f->text[f->length] = id;
    f->length++;
}

static void put_symbols(fitter *f, mt_symbol_run run)
{
    char bytes[MT_UTF8_BYTES];
    const char *end = mt_utf8_put(bytes, (uint32_t)run.symbol);
    for (int32_t i = 0; i < run.count; i++)
        for (const char *byte = bytes; byte < end; byte++)
            put(f, f->id_of_byte[(uint8_t)*byte]);
}

/* Tokenises every chunk into single bytes in f->text. While that is NULL, only sets f->length. */
static mt_status write_text(fitter *f, mt_error *err)
{
    f->length = 0;
    put(f, BETWEEN_PIECES);
    for (int64_t chunk = 0, count = 0; chunk < f->chunks; chunk++) {
        MT_TRY(quantize(f, chunk, true, &count, err));
        for (mt_symbol_text text = {f->runs, f->runs + count}; (count = mt_take_piece(&text, f->piece));) {
            for (int64_t i = 0; i < count; i++)
                put_symbols(f, f->piece[i]);
            put(f, BETWEEN_PIECES);
        }
    }
    return MT_OK;
}

/* Gives the id of a spelling, adding it to the vocabulary if it is new. Steals the reference to
 * `spelling`. */
static mt_status id_for(fitter *f, json_t *spelling, int32_t *id, mt_error *err)
{
    const char *key = json_string_value(spelling);
    const json_t *known = key ? json_object_get(f->vocab, key) : NULL;
    *id = (int32_t)(known ? json_integer_value(known) : (json_int_t)json_array_size(f->spellings));
    bool is_kept = known || (key && json_object_set_new(f->vocab, key, json_integer(*id)) == 0 &&
                             json_array_append(f->spellings, spelling) == 0);
    json_decref(spelling);
    return is_kept ? MT_OK : mt_fail(err, MT_NO_MEMORY, "out of host memory for the vocabulary");
}

/* Gives all 256 bytes their ids, in the order of the code points that spell them. */
static mt_status add_bytes(fitter *f, mt_error *err)
{
    for (int is_respelled = 0; is_respelled < 2; is_respelled++) {
        for (int byte = 0; byte < MT_BYTES; byte++) {
            char spelling[MT_UTF8_BYTES + 1] = {0};
            uint32_t code = mt_spelling_of((uint8_t)byte);
            mt_utf8_put(spelling, code);
            if ((code >= MT_BYTES) == is_respelled)
                MT_TRY(id_for(f, json_string(spelling), &f->id_of_byte[byte], err));
        }
    }
    return MT_OK;
}

/* Applies one merge to the whole text, and updates the counts of the pairs around each occurrence. */
static mt_status join_all(fitter *f, int32_t left, int32_t right, int32_t joined, mt_error *err)
{
    int32_t *text = f->text;
    int64_t kept = 1;
    for (int64_t i = 1; i < f->length; i++) {
        if (text[i] != left || text[i + 1] != right) {
            text[kept++] = text[i];
            continue;
        }
        MT_TRY(count_pair(f, text[kept - 1], left, -1, err));
        MT_TRY(count_pair(f, text[kept - 1], joined, 1, err));
        MT_TRY(count_pair(f, left, right, -1, err));
        MT_TRY(count_pair(f, right, text[i + 2], -1, err));
        MT_TRY(count_pair(f, joined, text[i + 2], 1, err));
        text[kept++] = joined;
        i++;
    }
    f->length = kept;
    return MT_OK;
}

static mt_status learn_merges(fitter *f, int64_t vocab_size, mt_error *err)
{
    while ((int64_t)json_array_size(f->spellings) < vocab_size) {
        pair_count *best = f->table;
        for (pair_count *p = f->table; p < f->table + (INT64_C(1) << f->bits); p++)
            best = p->count > best->count || (p->count == best->count && p->pair < best->pair) ? p : best;
        if (best->count < 2)
            break;
        const int32_t left = (int32_t)(best->pair >> 32) - 1;
        const int32_t right = (int32_t)(uint32_t)best->pair;
        const char *halves[] = {json_string_value(json_array_get(f->spellings, (size_t)left)),
                                json_string_value(json_array_get(f->spellings, (size_t)right))};
        int32_t joined = 0;
        MT_TRY(id_for(f, json_pack("s+", halves[0], halves[1]), &joined, err));
        if (!best->is_listed &&
            json_array_append_new(f->merges, json_pack("[s, s]", halves[0], halves[1])) != 0)
            return mt_fail(err, MT_NO_MEMORY, "out of host memory for the merges");
        best->is_listed = true;
        MT_TRY(join_all(f, left, right, joined, err));
    }
    return MT_OK;
}

static mt_status learn(fitter *f, int64_t steps, int64_t dims, int64_t vocab_size, mt_error *err)
{
    if (f->chunks < 1 || !(f->scale > 0) || isinf(f->scale) || vocab_size < MT_BYTES ||
        vocab_size > MT_MOST_IDS)
        return mt_fail(
            err, MT_BAD_INPUT,
            "fitting to %lld chunks with scale %g and vocab_size %lld; expected a chunk at least, a scale "
            "above 0, and %d to %d ids",
            (long long)f->chunks, f->scale, (long long)vocab_size, MT_BYTES, MT_MOST_IDS);
    MT_TRY(mt_dct_start(&f->dct, steps, dims, &f->heap, err));
    MT_NEW(&f->heap, f->runs, steps * dims, err);
    MT_NEW(&f->heap, f->piece, steps * dims, err);
    for (int64_t chunk = 0, count = 0; chunk < f->chunks; chunk++) {
        MT_TRY(quantize(f, chunk, false, &count, err));
        for (int64_t i = 0, at = chunk * steps * dims; i < count; at += f->runs[i++].count) {
            f->least_at = f->runs[i].symbol < f->min_token ? at : f->least_at;
            f->min_token = mt_min(f->min_token, f->runs[i].symbol);
        }
    }
    MT_TRY(add_bytes(f, err));
    MT_TRY(write_text(f, err));
    MT_NEW(&f->heap, f->text, f->length, err);
    MT_TRY(write_text(f, err));
    MT_TRY(grow_table(f, err));
    for (int64_t i = 1; i < f->length; i++)
        MT_TRY(count_pair(f, f->text[i - 1], f->text[i], 1, err));
    return learn_merges(f, vocab_size, err);
}

mt_status mt_tokenizer_learn(const float *actions, int64_t chunks, int64_t steps, int64_t dims, double scale,
                             int64_t vocab_size, json_t **out, mt_error *err)
{
    fitter f = {.actions = actions,
                .chunks = chunks,
                .scale = scale,
                .min_token = INT64_MAX,
                .spellings = json_array(),
                .vocab = json_object(),
                .merges = json_array()};
    mt_status status = learn(&f, steps, dims, vocab_size, err);
    *out = status != MT_OK ? NULL
                           : json_pack("{s:f, s:I, s:I, s:I, s:O, s:O}", "scale", scale, "min_token",
                                       (json_int_t)f.min_token, "time_horizon", (json_int_t)steps,
                                       "action_dim", (json_int_t)dims, "vocab", f.vocab, "merges", f.merges);
    json_decref(f.merges);
    json_decref(f.vocab);
    json_decref(f.spellings);
    mt_heap_free(&f.table_heap);
    mt_heap_free(&f.heap);
    return status == MT_OK && !*out ? mt_fail(err, MT_NO_MEMORY, "out of host memory for the vocabulary")
                                    : status;
}

mt_status mt_tokenizer_fit(mt_tokenizer **out, const float *actions, int64_t chunks, int64_t steps,
                           int64_t dims, double scale, int64_t vocab_size, mt_error *err)
{
    json_t *object = NULL;
    MT_TRY(mt_tokenizer_learn(actions, chunks, steps, dims, scale, vocab_size, &object, err));
    return mt_tokenizer_own(out, object, err);
}
