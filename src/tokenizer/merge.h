/* merge.h - byte-pair encoding of one piece: join the listed pair of least rank, the leftmost first, until
 * none is left.
 *
 * Equal tokens side by side are one run, which an orderly merge halves in one go. Pairs wait in a list per
 * rank, and a bit per rank finds the first. So the time goes with the runs, and not with the zeros in them.
 * Merges whose outcome the vocabulary settles beforehand are made as the piece is laid out. */
#ifndef MT_TOKENIZER_MERGE_H
#define MT_TOKENIZER_MERGE_H

#include "tokenizer/symbols.h"
#include "tokenizer/vocabulary.h"

typedef struct mt_merger {
    const mt_tokenizer *tokenizer;
    struct mt_token_run *runs;
    struct mt_waiting_pair *pairs;
    int32_t *first_pair; /* per rank; 0 for none */
    uint64_t *waiting;   /* a bit per rank */
    int32_t pair_count, lowest_word, words;
} mt_merger;

int64_t mt_merger_bytes(const mt_tokenizer *tokenizer, int64_t most_symbols);
mt_status mt_merger_start(mt_merger *merger, const mt_tokenizer *tokenizer, int64_t most_symbols,
                          mt_heap *heap, mt_error *err);
/* Returns how many ids it wrote: no more than the piece's bytes. One of those that the vocabulary lacks is
 * added to *dropped. If that is NULL, it returns -1 - the number of symbols before that one. */
int64_t mt_merge_piece(const mt_merger *merger, const mt_symbol_run *piece, int64_t count, int32_t *ids,
                       int64_t *dropped);

#endif
