#include "tokenizer/symbols.h"

#include "base/numeric.h"

#include <math.h>
#include <pthread.h>

enum { CLASS_BITS = 2, TABLED_SYMBOLS = 0x800, FIRST_SURROGATE = 0xd800, LAST_SURROGATE = 0xdfff };

#define O(first) ((first) << CLASS_BITS | MT_OTHER)
#define L(first) ((first) << CLASS_BITS | MT_LETTER)
#define N(first) ((first) << CLASS_BITS | MT_NUMBER)
#define S(first) ((first) << CLASS_BITS | MT_SPACE)
static const int32_t class_runs[] = {
#include "tokenizer/symbol_classes.h"
};

mt_symbol_class mt_class_of(int32_t symbol)
{
    int low = 0;
    for (int high = MT_COUNT(class_runs); high - low > 1;) {
        int middle = (low + high) / 2;
        *(class_runs[middle] >> CLASS_BITS <= symbol ? &low : &high) = middle;
    }
    return class_runs[low] & ((1 << CLASS_BITS) - 1);
}

static uint8_t low_classes[TABLED_SYMBOLS];

static void tabulate_low_classes(void)
{
    for (int32_t symbol = 0; symbol < TABLED_SYMBOLS; symbol++)
        low_classes[symbol] = (uint8_t)mt_class_of(symbol);
}

static mt_symbol_class class_of(const mt_symbol_run *run)
{
    return run->symbol < TABLED_SYMBOLS ? low_classes[run->symbol] : mt_class_of(run->symbol);
}

static mt_status refuse_column(const mt_dct *dct, const float *actions, int64_t col, double level,
                               mt_error *err)
{
    for (int64_t t = 0; t < dct->steps; t++)
        if (!isfinite(actions[t * dct->dims + col]))
            return mt_fail(err, MT_BAD_INPUT, "step %lld, column %lld is %g; expected a finite action",
                           (long long)t, (long long)col, (double)actions[t * dct->dims + col]);
    return mt_fail(
        err, MT_BAD_INPUT,
        "column %lld gives the level %.6g, and symbols reach only %d: normalise the actions to about -1 to 1",
        (long long)col, level, MT_MOST_LEVEL);
}

mt_status mt_quantize(mt_dct *dct, const float *actions, double scale, mt_symbol_run *runs, int64_t *count,
                      mt_error *err)
{
    const double rounder = 0x1.8p52; /* adding it rounds to a whole number, with ties to even */
    const double least = -0x1p30;    /* fits an int32, and no min_token is lower */
    mt_dct_forward(dct, actions);
    int64_t used = 0;
    int32_t zeros = 0;
    for (int64_t k = 0; k < dct->steps; k++) {
        const double *row = dct->coefficients + k * dct->stride;
        for (int64_t d = 0; d < dct->dims; d++) {
            double level = row[d] * scale;
            if (fabs(level) <= 0.5) {
                zeros++;
                continue;
            }
            if (!(level <= 0x1p30) || isinf(level))
                return refuse_column(dct, actions, d, level, err);
            runs[used] = (mt_symbol_run){0, zeros};
            used += zeros > 0;
            zeros = 0;
            runs[used++] = (mt_symbol_run){(int32_t)((level < least ? least : level) + rounder - rounder), 1};
        }
    }
    if (zeros > 0)
        runs[used++] = (mt_symbol_run){0, zeros};
    *count = used;
    return MT_OK;
}

mt_status mt_levels_to_symbols(const mt_dct *dct, int64_t min_token, mt_symbol_run *runs, int64_t count,
                               int64_t *clamped, mt_error *err)
{
    int64_t at = 0;
    for (mt_symbol_run *run = runs; run < runs + count; at += run++->count) {
        int64_t symbol = run->symbol - min_token;
        if (symbol >= FIRST_SURROGATE && (symbol <= LAST_SURROGATE || symbol > MT_MOST_LEVEL))
            return mt_fail(
                err, MT_BAD_INPUT,
                "column %lld gives the level %d, whose symbol %lld is no code point: normalise the actions "
                "to about -1 to 1",
                (long long)(at % dct->dims), run->symbol, (long long)symbol);
        *clamped += symbol < 0 ? run->count : 0;
        run->symbol = (int32_t)mt_max(symbol, 0);
    }
    return MT_OK;
}

/* Returns the symbol `ahead` places from the start of the text, or -1 beyond its end. */
static int32_t peek(const mt_symbol_text *text, int64_t ahead)
{
    for (const mt_symbol_run *run = text->next; run < text->end; ahead -= run++->count)
        if (ahead < run->count)
            return run->symbol;
    return -1;
}

/* Returns the length of an English contraction, such as 're, at the start of the text, or 0. */
static int64_t contraction_length(const mt_symbol_text *text)
{
    static const char *const endings[] = {"s", "t", "re", "ve", "m", "ll", "d"};
    for (int i = 0; text->next->symbol == '\'' && i < MT_COUNT(endings); i++)
        if (peek(text, 1) == endings[i][0] && (!endings[i][1] || peek(text, 2) == endings[i][1]))
            return endings[i][1] ? 3 : 2;
    return 0;
}

/* Returns the number of symbols in the next piece. That is a contraction, or an optional space and then
 * symbols of one class. A run of white space leaves its last symbol to the piece that follows. */
static int64_t piece_length(const mt_symbol_text *text)
{
    int64_t length = contraction_length(text);
    if (length > 0)
        return length;
    const mt_symbol_run *run = text->next;
    if (run->symbol == ' ' && run->count == 1 && run + 1 < text->end && class_of(run + 1) != MT_SPACE)
        length += run++->count;
    const mt_symbol_class kind = class_of(run);
    while (run < text->end && class_of(run) == kind)
        length += run++->count;
    return kind == MT_SPACE && length > 1 && run < text->end ? length - 1 : length;
}

int64_t mt_take_piece(mt_symbol_text *text, mt_symbol_run *piece)
{
    static pthread_once_t tabled = PTHREAD_ONCE_INIT;
    pthread_once(&tabled, tabulate_low_classes);
    int64_t count = 0;
    for (int64_t left = text->next < text->end ? piece_length(text) : 0; left > 0;
         left -= piece[count++].count) {
        piece[count] = (mt_symbol_run){text->next->symbol, (int32_t)mt_min(text->next->count, left)};
        text->next->count -= piece[count].count;
        text->next += text->next->count == 0;
    }
    return count;
}
