/* logic.c - bitwise logic, shifts, and the counting and moving of bits. */
#include "sass/warp.h"

/* Bit 4a + 2b + c of `table` is the result for the bits a, b and c. */
SASS_INLINE uint32_t look_up(uint32_t table, uint32_t a, uint32_t b, uint32_t c)
{
    uint32_t entries[8];
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++)
        entries[i] = 0 - (table >> i & 1);
#define CHOOSE(bits, if_set, if_clear) ((if_clear) ^ ((bits) & ((if_set) ^ (if_clear))))
    return CHOOSE(a, CHOOSE(b, CHOOSE(c, entries[7], entries[6]), CHOOSE(c, entries[5], entries[4])),
                  CHOOSE(b, CHOOSE(c, entries[3], entries[2]), CHOOSE(c, entries[1], entries[0])));
}

/* LOP3.LUT [p,] d, a, b, c, table, other: p is set where d is not 0 or `other` holds. */
static void logic(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *op = in->operands;
    sass_row a = sass_read(warp, &op[2]);
    sass_row b = sass_read(warp, &op[3]);
    sass_row c = sass_read(warp, &op[4]);
    uint32_t table = (uint32_t)op[5].value;
    uint32_t nonzero = 0;
    SASS_EACH_LANE(l) {
        a.u[l] = look_up(table, a.u[l], b.u[l], c.u[l]);
        nonzero |= (uint32_t)(a.u[l] != 0) << l;
    }
    sass_write(warp, &op[1], a);
    sass_write_predicate(warp, &op[0], nonzero | sass_read_predicate(warp, &op[6]));
}

/* PLOP3.LUT p, q, a, b, c, table of p, table of q */
static void predicate_logic(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *op = in->operands;
    uint32_t a = sass_read_predicate(warp, &op[2]);
    uint32_t b = sass_read_predicate(warp, &op[3]);
    uint32_t c = sass_read_predicate(warp, &op[4]);
    sass_write_predicate(warp, &op[0], look_up((uint32_t)op[5].value, a, b, c));
    sass_write_predicate(warp, &op[1], look_up((uint32_t)op[6].value, a, b, c));
}

/* SHF d, low, count, high: a word of the shifted pair high:low. The count stops at the type's width,
 * or with .W wraps round. */
static void funnel_shift(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *op = in->operands;
    sass_wide_row pair = sass_join(sass_read(warp, &op[1]), sass_read(warp, &op[3]));
    sass_row count = sass_read(warp, &op[2]);
    uint32_t width = SASS_HAS(in, U64) || SASS_HAS(in, S64) ? 64 : 32;
    uint32_t counted_bits = SASS_HAS(in, W) ? width - 1 : ~0U;
    uint64_t extends_sign = SASS_HAS(in, S32) || SASS_HAS(in, S64);
    int result_at = SASS_HAS(in, HI) ? 32 : 0;
    /* Each shift is made in two steps, since C does not define one by 64. */
    sass_wide_row first;
    sass_wide_row second;
    SASS_EACH_LANE(l) {
        uint32_t whole = (count.u[l] & counted_bits) < width ? count.u[l] & counted_bits : width;
        first.u[l] = whole / 2;
        second.u[l] = whole - whole / 2;
    }
    if (SASS_HAS(in, L))
        SASS_EACH_LANE(l)
            pair.u[l] = pair.u[l] << first.u[l] << second.u[l];
    else
        SASS_EACH_LANE(l) {
            uint64_t signs = 0 - (pair.u[l] >> 63 & extends_sign);
            pair.u[l] = ((pair.u[l] ^ signs) >> first.u[l] >> second.u[l]) ^ signs;
        }
    sass_row result;
    SASS_EACH_LANE(l)
        result.u[l] = (uint32_t)(pair.u[l] >> result_at);
    sass_write(warp, &op[0], result);
}

/* PRMT d, low, selector, high: each digit of the selector picks a byte of high:low, or with 8 added its sign.
 */
static void permute_bytes(sass_warp *warp, const sass_instruction *in)
{
    sass_row low = sass_read(warp, &in->operands[1]);
    sass_row selector = sass_read(warp, &in->operands[2]);
    sass_row high = sass_read(warp, &in->operands[3]);
    sass_row result = sass_broadcast(0);
    for (int place = 0; place < 4; place++)
        SASS_EACH_LANE(l) {
            uint32_t digit = selector.u[l] >> 4 * place;
            uint32_t word = low.u[l] ^ ((low.u[l] ^ high.u[l]) & (0 - (digit >> 2 & 1)));
            uint32_t byte = word >> 8 * (digit & 3) & 255;
            result.u[l] |= (digit & 8 ? (byte >> 7) * 255 : byte) << 8 * place;
        }
    sass_write(warp, &in->operands[0], result);
}

static uint32_t low_bits(uint32_t count)
{
    return count < 32 ? (1U << count) - 1 : ~0U;
}

/* SGXT d, a, count: a's low bits, extended with their sign or, with .U32, with zeros. */
static void extend(sass_warp *warp, const sass_instruction *in)
{
    sass_row a = sass_read(warp, &in->operands[1]);
    sass_row count = sass_read(warp, &in->operands[2]);
    SASS_EACH_LANE(l) {
        uint32_t kept = low_bits(count.u[l]);
        bool is_negative = !SASS_HAS(in, U32) && (a.u[l] & (kept ^ kept >> 1));
        a.u[l] = is_negative ? a.u[l] | ~kept : a.u[l] & kept;
    }
    sass_write(warp, &in->operands[0], a);
}

/* BMSK d, first, count */
static void make_mask(sass_warp *warp, const sass_instruction *in)
{
    sass_row first = sass_read(warp, &in->operands[1]);
    sass_row mask = sass_read(warp, &in->operands[2]);
    SASS_EACH_LANE(l)
        mask.u[l] = first.u[l] < 32 ? low_bits(mask.u[l]) << first.u[l] : 0;
    sass_write(warp, &in->operands[0], mask);
}

static void count_ones(sass_warp *warp, const sass_instruction *in)
{
    sass_row a = sass_read_integer(warp, &in->operands[1]);
    SASS_EACH_LANE(l)
        a.i[l] = __builtin_popcount(a.u[l]);
    sass_write(warp, &in->operands[0], a);
}

/* FLO.U32: the place of the leading one, or with .SH its distance from the top; -1 if there is none. */
static void find_leading_one(sass_warp *warp, const sass_instruction *in)
{
    sass_row a = sass_read_integer(warp, &in->operands[1]);
    SASS_EACH_LANE(l)
        a.i[l] = a.u[l] ? __builtin_clz(a.u[l]) ^ (SASS_HAS(in, SH) ? 0 : 31) : -1;
    sass_write(warp, &in->operands[0], a);
}

static void reverse_bits(sass_warp *warp, const sass_instruction *in)
{
    sass_row a = sass_read(warp, &in->operands[1]);
    sass_row reversed = sass_broadcast(0);
    for (int bit = 0; bit < 32; bit++)
        SASS_EACH_LANE(l)
            reversed.u[l] |= (a.u[l] >> bit & 1) << (31 - bit);
    sass_write(warp, &in->operands[0], reversed);
}

/* clang-format off */
const sass_form sass_logic_forms[] = {
    {"LOP3.LUT",  "",                     "Q? D w w w n p", SASS_ALU,            logic},
    {"PLOP3.LUT", "",                     "Q Q p p p n n",  SASS_ALU,            predicate_logic},
    {"SHF.L",     "W U32 U64 HI",         "D w w w",        SASS_ALU,            funnel_shift},
    {"SHF.R",     "W U32 S32 U64 S64 HI", "D w w w",        SASS_ALU,            funnel_shift},
    {"PRMT",      "",                     "D w w w",        SASS_ALU,            permute_bytes},
    {"SGXT",      "U32",                  "D w w",          SASS_ALU,            extend},
    {"BMSK",      "",                     "D w w",          SASS_ALU,            make_mask},
    {"POPC",      "",                     "D i",            SASS_TRANSCENDENTAL, count_ones},
    {"FLO.U32",   "SH",                   "D i",            SASS_TRANSCENDENTAL, find_leading_one},
    {"BREV",      "",                     "D w",            SASS_TRANSCENDENTAL, reverse_bits},
    {0}};
/* clang-format on */
