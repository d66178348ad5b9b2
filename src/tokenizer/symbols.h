/* symbols.h - quantised coefficients as text: each is a code point, and GPT-2's rule cuts them into pieces.
 */
#ifndef MT_TOKENIZER_SYMBOLS_H
#define MT_TOKENIZER_SYMBOLS_H

#include "tokenizer/dct.h"

typedef enum mt_symbol_class { MT_OTHER, MT_LETTER, MT_NUMBER, MT_SPACE } mt_symbol_class;

enum { MT_MOST_LEVEL = 0x10ffff };

/* Most coefficients are 0, so all that follows works on runs. */
typedef struct mt_symbol_run {
    int32_t symbol, count;
} mt_symbol_run;

mt_symbol_class mt_class_of(int32_t symbol);

/* Round the coefficients of `actions`, times `scale`, into runs of levels. There is room for a run per
 * coefficient. A message has no subject. */
mt_status mt_quantize(mt_dct *dct, const float *actions, double scale, mt_symbol_run *runs, int64_t *count,
                      mt_error *err);
/* From levels to symbols, in place. */
mt_status mt_levels_to_symbols(const mt_dct *dct, int64_t min_token, mt_symbol_run *runs, int64_t count,
                               int64_t *clamped, mt_error *err);

/* What is left of a chunk. Taking a piece may shorten its first run. */
typedef struct mt_symbol_text {
    mt_symbol_run *next, *end;
} mt_symbol_text;

/* Moves the next piece to `piece`, and returns its runs: 0 at the end. */
int64_t mt_take_piece(mt_symbol_text *text, mt_symbol_run *piece);

#endif
