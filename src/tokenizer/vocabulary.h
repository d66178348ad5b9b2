/* vocabulary.h - a tokenizer's entries and merges, with the tables that encoding looks them up in. */
#ifndef MT_TOKENIZER_VOCABULARY_H
#define MT_TOKENIZER_VOCABULARY_H

#include "base/memory.h"
#include "base/numeric.h"
#include "format/json.h"

enum { MT_BYTES = 256, MT_TWO_BYTE_SYMBOLS = 0x800, MT_MOST_IDS = 1 << 20, MT_NO_RANK = INT32_MAX };

typedef struct mt_entry {
    const char *spelling; /* as the file has it; NULL for an id that is not used */
    const uint8_t *bytes;
    int64_t size;
    int32_t doubling;   /* the rank of the merge of two of it */
    int32_t doubled;    /* what that makes, if it is orderly and no merge takes this entry sooner; else -1 */
    int32_t takes_lead; /* the first rank at which it, or a token that grows from it leftwards, takes a
                           symbol's first byte of two */
} mt_entry;

/* Its rank is its index. */
typedef struct mt_merge {
    int32_t left, right, joined;
    bool is_orderly; /* every merge that takes what it makes comes later */
} mt_merge;

typedef struct mt_pair_slot {
    uint64_t pair; /* 0: empty */
    int32_t rank;
} mt_pair_slot;

/* A symbol as one token. Its two bytes join before either joins another, unless the first is taken sooner. */
typedef struct mt_whole_symbol {
    int32_t id;
    int32_t rank; /* of their merge; -1 for one byte, and MT_NO_RANK if it is never sure */
} mt_whole_symbol;

struct mt_tokenizer {
    mt_heap heap; /* empty if it lies in another's */
    double scale;
    int64_t min_token;
    int64_t time_horizon, action_dim; /* of the chunks that it was fitted to; 0 if not known */
    int64_t size, merge_count;
    mt_entry *entries;
    mt_merge *merges;
    int32_t id_of_byte[MT_BYTES]; /* -1 if it lacks that one */
    mt_whole_symbol wholes[MT_TWO_BYTE_SYMBOLS];
    mt_pair_slot *slots;
    int slot_bits;
};

/* The code point that spells a byte in the files. */
uint32_t mt_spelling_of(uint8_t byte);

/* The object has the keys of processor_config.json, and "vocab" and "merges" as in tokenizer.json. A
 * message has no subject. */
mt_status mt_tokenizer_from_json(mt_tokenizer **out, const json_t *object, mt_heap *heap, mt_error *err);
json_t *mt_tokenizer_to_json(const mt_tokenizer *tokenizer);
/* Likewise, but in a heap of its own. Takes over `object`. */
mt_status mt_tokenizer_own(mt_tokenizer **out, json_t *object, mt_error *err);

/* files.c and fit.c: the object that the public functions make a tokenizer of. */
mt_status mt_tokenizer_read(const char *folder, json_t **out, mt_error *err);
mt_status mt_tokenizer_learn(const float *actions, int64_t chunks, int64_t steps, int64_t dims, double scale,
                             int64_t vocab_size, json_t **out, mt_error *err);

static inline uint64_t mt_pair_of(int32_t left, int32_t right)
{
    return (uint64_t)(left + 1) << 32 | (uint32_t)right;
}

static inline uint64_t mt_pair_hash(uint64_t pair, int bits)
{
    return pair * 0x9e3779b97f4a7c15U >> (64 - bits);
}

/* The pair's slot, or the empty one where it would be. */
static inline mt_pair_slot *mt_slot_of(const mt_tokenizer *t, int32_t left, int32_t right)
{
    const uint64_t pair = mt_pair_of(left, right);
    uint64_t at = mt_pair_hash(pair, t->slot_bits);
    /* One branch, and one that is rarely taken: whether the pair is there cannot be predicted. */
    while (mt_min((int64_t)(t->slots[at].pair ^ pair), (int64_t)t->slots[at].pair) != 0)
        at = (at + 1) & ((UINT64_C(1) << t->slot_bits) - 1);
    return &t->slots[at];
}

#endif
