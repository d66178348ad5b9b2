/* symbols.h - quantise DCT coefficients, and treat them as text for byte-pair encoding.
 *
 * A level is a coefficient times the tokenizer's scale, rounded. A symbol is a level minus the tokenizer's
 * min_token, read as a Unicode code point. A piece is a stretch of symbols that GPT-2's pre-tokenizer keeps
 * together, as it would a word. No merge crosses from one piece to the next. */
#ifndef MT_TOKENIZER_SYMBOLS_H
#define MT_TOKENIZER_SYMBOLS_H

#include "tokenizer/dct.h"

/* The classes of characters that the pre-tokenizer's regular expression tells apart. */
typedef enum mt_symbol_class { MT_OTHER, MT_LETTER, MT_NUMBER, MT_SPACE } mt_symbol_class;

enum { MT_MOST_LEVEL = 0x10ffff };

/* `count` equal symbols, or levels, in a row. Most coefficients are 0, so every later stage works on runs. */
typedef struct mt_symbol_run {
    int32_t symbol, count;
} mt_symbol_run;

/* Returns the class of a code point. */
mt_symbol_class mt_class_of(int32_t symbol);

/* Transforms a chunk and rounds its coefficients to levels, lowest frequency first. `runs` needs room for one
 * run per coefficient, and *count gets their number. Refuses an action that is not finite or far too large. A
 * message does not say which chunk it is about, so the caller must. */
mt_status mt_quantize(mt_dct *dct, const float *actions, double scale, mt_symbol_run *runs, int64_t *count,
                      mt_error *err);
/* Turns `count` runs of levels into symbols, in place. A level below `min_token` becomes symbol 0, and is
 * added to *clamped. Refuses a symbol that is not a valid code point. */
mt_status mt_levels_to_symbols(const mt_dct *dct, int64_t min_token, mt_symbol_run *runs, int64_t count,
                               int64_t *clamped, mt_error *err);

/* The runs of a chunk that have not been taken yet. Taking a piece may shorten the first of them in place. */
typedef struct mt_symbol_text {
    mt_symbol_run *next, *end;
} mt_symbol_text;

/* Moves the next piece from `text` to `piece`, and returns its number of runs, or 0 at the end of the
 * text. */
int64_t mt_take_piece(mt_symbol_text *text, mt_symbol_run *piece);

#endif
