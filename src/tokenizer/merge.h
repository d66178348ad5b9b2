/* merge.h - byte-pair encoding (BPE) of one piece.
 *
 * The rule is to merge the adjacent pair of lowest rank, leftmost first, until no pair has a rank. Equal
 * neighbouring tokens are kept as one run, which an orderly merge (see mt_merge) halves in one step.
 * Candidate pairs wait in a list per rank, and a bit per rank finds the lowest. So the time grows with the
 * number of runs, and not with the many zeros in them. Merges that the vocabulary makes certain are applied
 * while the piece is first turned into tokens. */
#ifndef MT_TOKENIZER_MERGE_H
#define MT_TOKENIZER_MERGE_H

#include "tokenizer/symbols.h"
#include "tokenizer/vocabulary.h"

/* One thread's scratch memory for merging. */
typedef struct mt_merger {
    const mt_tokenizer *tokenizer;
    struct mt_token_run *runs;     /* the piece, as a linked list of runs of tokens */
    struct mt_waiting_pair *pairs; /* the nodes of all the lists of candidate pairs, from index 1 on */
    int32_t *first_pair;           /* per rank, the head of its list in `pairs`; 0 if the list is empty */
    uint64_t *waiting;             /* a bit per rank, set if its list is not empty */
    /* The nodes of `pairs` in use; the first word of `waiting` that may have a bit set; and all its words. */
    int32_t pair_count, lowest_word, words;
} mt_merger;

/* Estimates the memory that mt_merger_start allocates. */
int64_t mt_merger_bytes(const mt_tokenizer *tokenizer, int64_t most_symbols);
/* Allocates, in `heap`, scratch for pieces of up to `most_symbols` symbols. */
mt_status mt_merger_start(mt_merger *merger, const mt_tokenizer *tokenizer, int64_t most_symbols,
                          mt_heap *heap, mt_error *err);
/* Encodes a piece of `count` runs into `ids`, which needs room for one id per byte of the piece's UTF-8.
 * Returns the number of ids. A byte that the vocabulary lacks is left out, and counted in *dropped. If
 * `dropped` is NULL, such a byte is a failure instead, and the result is -1 - i, where i is the position of
 * its symbol in the piece. */
int64_t mt_merge_piece(const mt_merger *merger, const mt_symbol_run *piece, int64_t count, int32_t *ids,
                       int64_t *dropped);

#endif
