/* vocabulary.h - a BPE tokenizer's vocabulary and merges, with the lookup tables that encoding uses.
 *
 * A merge's rank is its position in the tokenizer's list, and lower ranks are applied first. A token's
 * spelling is how tokenizer.json writes its bytes: one printable character for each, by GPT-2's byte-level
 * mapping. */
#ifndef MT_TOKENIZER_VOCABULARY_H
#define MT_TOKENIZER_VOCABULARY_H

#include "base/memory.h"
#include "base/numeric.h"
#include "format/file.h"
#include "format/json.h"
#include "format/overwrite.h"

enum { MT_BYTES = 256, MT_TWO_BYTE_SYMBOLS = 0x800, MT_MOST_IDS = 1 << 20, MT_NO_RANK = INT32_MAX };

/* One token of the vocabulary. */
typedef struct mt_entry {
    const char *spelling; /* NULL for an id that the vocabulary does not use */
    const uint8_t *bytes; /* the `size` bytes that the token stands for */
    int64_t size;
    /* The rank of the merge of this token with itself, or MT_NO_RANK. */
    int32_t doubling;
    /* The id that the merge `doubling` makes, if that merge is orderly and no merge of lower rank uses this
     * token. Otherwise -1. */
    int32_t doubled;
    /* The lowest rank at which this token, or a longer one that ends with it, merges with a UTF-8 lead byte
     * on its right: the first byte of a two-byte symbol. MT_NO_RANK if there is none. */
    int32_t takes_lead;
} mt_entry;

/* The rule that the tokens `left` and `right` become `joined`. Its rank is its index in `merges`. */
typedef struct mt_merge {
    int32_t left, right, joined;
    bool is_orderly; /* every merge that uses `joined` has a higher rank than this one */
} mt_merge;

/* A slot of the open-addressing hash table from a pair of ids to the rank of their merge. */
typedef struct mt_pair_slot {
    uint64_t pair; /* from mt_pair_of; 0 if the slot is empty */
    int32_t rank;  /* MT_NO_RANK if the slot is empty */
} mt_pair_slot;

/* A shortcut from a symbol of one or two bytes straight to its token. It holds unless the token on the left
 * takes the symbol's first byte at a lower rank; see mt_entry.takes_lead. */
typedef struct mt_whole_symbol {
    int32_t id;
    /* That of the two bytes' merge; -1 for one byte; MT_NO_RANK if there is no shortcut. */
    int32_t rank;
} mt_whole_symbol;

struct mt_tokenizer {
    mt_heap heap;      /* owns the tokenizer; empty if it was made in the caller's heap */
    double scale;      /* a DCT coefficient is multiplied by this before it is rounded to a level */
    int64_t min_token; /* the level that symbol 0 stands for */
    /* The shape of the chunks that it was fitted to; 0 if not known. */
    int64_t time_horizon, action_dim;
    int64_t size, merge_count;    /* the lengths of `entries` and `merges` */
    mt_entry *entries;            /* by id */
    mt_merge *merges;             /* by rank */
    int32_t id_of_byte[MT_BYTES]; /* the token of each single byte; -1 if the vocabulary lacks it */
    mt_whole_symbol wholes[MT_TWO_BYTE_SYMBOLS]; /* by symbol */
    mt_pair_slot *slots;                         /* the hash table, of 2^slot_bits slots */
    int slot_bits;
};

/* Returns the code point that spells `byte` in tokenizer.json. */
uint32_t mt_spelling_of(uint8_t byte);

/* Builds a tokenizer in `heap`. `object` has the keys of processor_config.json, and "vocab" and "merges" as
 * in tokenizer.json. A message does not name a file, so the caller must. */
mt_status mt_tokenizer_from_json(mt_tokenizer **out, const json_t *object, mt_heap *heap, mt_error *err);
/* Returns a new object of the form that mt_tokenizer_from_json reads, or NULL if memory runs out. */
json_t *mt_tokenizer_to_json(const mt_tokenizer *tokenizer);
/* Builds a tokenizer as mt_tokenizer_from_json does, but in a heap of its own, for mt_tokenizer_destroy to
 * free. Steals the reference to `object`. */
mt_status mt_tokenizer_own(mt_tokenizer **out, json_t *object, mt_error *err);

/* Gives the path of the tokenizer.json that a tokenizer's folder has, or else of the one that saving writes.
 */
mt_status mt_tokenizer_vocabulary_path(char path[MT_PATH_MAX], const char *folder, mt_error *err);
/* Reads a tokenizer's folder into a new object for mt_tokenizer_from_json. */
mt_status mt_tokenizer_read(const char *folder, json_t **out, mt_error *err);
/* Fits a tokenizer to [chunks, steps, dims] actions, and gives it as a new object for
 * mt_tokenizer_from_json. */
mt_status mt_tokenizer_learn(const float *actions, int64_t chunks, int64_t steps, int64_t dims, double scale,
                             int64_t vocab_size, json_t **out, mt_error *err);

/* Returns the hash key of a pair of ids, which is never 0 for valid ids. */
static inline uint64_t mt_pair_of(int32_t left, int32_t right)
{
    return (uint64_t)(left + 1) << 32 | (uint32_t)right;
}

static inline uint64_t mt_pair_hash(uint64_t pair, int bits)
{
    return pair * 0x9e3779b97f4a7c15U >> (64 - bits);
}

/* Returns the pair's slot, or the empty slot where the pair would go. */
static inline mt_pair_slot *mt_slot_of(const mt_tokenizer *t, int32_t left, int32_t right)
{
    const uint64_t pair = mt_pair_of(left, right);
    uint64_t at = mt_pair_hash(pair, t->slot_bits);
    /* Probe while the slot is neither this pair's nor empty. Both tests are folded into one branch that is
     * rarely taken, since a branch on whether the pair is present would often be mispredicted. */
    while (mt_min((int64_t)(t->slots[at].pair ^ pair), (int64_t)t->slots[at].pair) != 0)
        at = (at + 1) & ((UINT64_C(1) << t->slot_bits) - 1);
    return &t->slots[at];
}

/* Refuses a folder in which saving a tokenizer would replace one of `inputs`, or a file of another kind. */
mt_status mt_tokenizer_check_folder(const char *folder, mt_input_files *inputs, mt_error *err);

#endif
