/* integer.c - integer arithmetic and comparison.
 *
 * 64-bit arithmetic is a chain of 32-bit instructions: the first writes its carry to a predicate, and
 * the next, marked .X, takes it in. A subtraction negates its low word and inverts its high one. */
#include "sass/warp.h"

/* An addend before it is cut to 32 bits: -x is ~x + 1, whose carry counts. */
SASS_INLINE sass_wide_row addend_of(sass_row word, const sass_operand *operand)
{
    uint32_t flip = operand->negate || operand->invert ? ~0U : 0;
    uint64_t one = operand->negate;
    sass_wide_row addend;
    SASS_EACH_LANE(l)
        addend.u[l] = (word.u[l] ^ flip) + one;
    return addend;
}

SASS_INLINE sass_wide_row read_addend(const sass_warp *warp, const sass_operand *operand)
{
    return addend_of(sass_read(warp, operand), operand);
}

SASS_INLINE sass_row read_carry(const sass_warp *warp, const sass_operand *operand)
{
    uint32_t carries = sass_read_predicate(warp, operand);
    sass_row row;
    SASS_EACH_LANE(l)
        row.u[l] = carries >> l & 1;
    return row;
}

/* Sets the predicate where the sum has carried at least `times` times. */
SASS_INLINE void write_carry(sass_warp *warp, const sass_operand *operand, const sass_wide_row *sum,
                             uint32_t times)
{
    if (operand->index == SASS_PT)
        return;
    uint32_t carries = 0;
    SASS_EACH_LANE(l)
        carries |= (uint32_t)((uint32_t)(sum->u[l] >> 32) >= times) << l;
    sass_write_predicate(warp, operand, carries);
}

SASS_INLINE sass_row low_words(const sass_wide_row *wide)
{
    sass_row row;
    SASS_EACH_LANE(l)
        row.u[l] = (uint32_t)wide->u[l];
    return row;
}

/* IADD3 d, [carry, carry,] a, b, c [, carry, carry]: three addends may carry twice. */
static void add_three(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *op = in->operands;
    sass_wide_row sum = read_addend(warp, &op[3]);
    sass_wide_row b = read_addend(warp, &op[4]);
    sass_wide_row c = read_addend(warp, &op[5]);
    sass_row first = read_carry(warp, &op[6]);
    sass_row second = read_carry(warp, &op[7]);
    SASS_EACH_LANE(l)
        sum.u[l] += b.u[l] + c.u[l] + (first.u[l] + second.u[l]);
    sass_write(warp, &op[0], low_words(&sum));
    write_carry(warp, &op[1], &sum, 1);
    write_carry(warp, &op[2], &sum, 2);
}

SASS_INLINE sass_row sum_of_two(const sass_warp *warp, const sass_operand *first)
{
    sass_row sum = sass_read_integer(warp, first);
    sass_row b = sass_read_integer(warp, first + 1);
    SASS_EACH_LANE(l)
        sum.u[l] += b.u[l];
    return sum;
}

static void add_two(sass_warp *warp, const sass_instruction *in)
{
    sass_write(warp, &in->operands[0], sum_of_two(warp, &in->operands[1]));
}

/* IMAD d, a, b, c [, carry]. The modifiers MOV, SHL and IADD only say what the compiler uses it for. */
static void multiply_add(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *op = in->operands;
    sass_row a = sass_read(warp, &op[1]);
    sass_row b = sass_read(warp, &op[2]);
    sass_row sum = sass_read_integer(warp, &op[3]);
    sass_row carry = read_carry(warp, &op[4]);
    SASS_EACH_LANE(l)
        sum.u[l] += a.u[l] * b.u[l] + carry.u[l];
    sass_write(warp, &op[0], sum);
}

/* IMAD.WIDE and IMAD.HI d, [carry,] a, b, c [, carry]: the whole product, plus a 64-bit c. */
static void multiply_add_wide(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *op = in->operands;
    sass_row a = sass_read(warp, &op[2]);
    sass_row b = sass_read(warp, &op[3]);
    sass_wide_row c = sass_read_wide(warp, &op[4]);
    sass_row carry = read_carry(warp, &op[5]);
    sass_wide_row product;
    if (SASS_HAS(in, U32))
        SASS_EACH_LANE(l)
            product.u[l] = (uint64_t)a.u[l] * b.u[l];
    else
        SASS_EACH_LANE(l)
            product.i[l] = (int64_t)a.i[l] * b.i[l];
    sass_wide_row sum;
    SASS_EACH_LANE(l)
        sum.u[l] = product.u[l] + c.u[l] + carry.u[l];
    if (op[1].index != SASS_PT) {
        uint32_t carries = 0;
        SASS_EACH_LANE(l)
            carries |= (uint32_t)(sum.u[l] < c.u[l] || (sum.u[l] == c.u[l] && product.u[l] && carry.u[l]))
                       << l;
        sass_write_predicate(warp, &op[1], carries);
    }
    if (!SASS_HAS(in, HI)) {
        sass_write_wide(warp, &op[0], sum);
        return;
    }
    SASS_EACH_LANE(l)
        sum.u[l] >>= 32;
    sass_write(warp, &op[0], low_words(&sum));
}

/* LEA d, [carry,] a, b, [high,] shift [, carry]: b plus a word of (high:a << shift). .HI takes the upper
 * word, and .SX32 takes a's sign for `high`. */
static void shift_add(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *op = in->operands;
    sass_row a = sass_read(warp, &op[2]);
    sass_row high = sass_read(warp, &op[4]);
    if (SASS_HAS(in, SX32))
        SASS_EACH_LANE(l)
            high.i[l] = a.i[l] >> 31;
    sass_wide_row shifted = sass_join(a, high);
    int64_t left = op[5].value & 31;
    int right = SASS_HAS(in, HI) ? 32 : 0;
    SASS_EACH_LANE(l)
        shifted.u[l] = shifted.u[l] << left >> right;
    sass_wide_row sum = addend_of(low_words(&shifted), &op[2]);
    sass_wide_row b = read_addend(warp, &op[3]);
    sass_row carry = read_carry(warp, &op[6]);
    SASS_EACH_LANE(l)
        sum.u[l] += b.u[l] + carry.u[l];
    sass_write(warp, &op[0], low_words(&sum));
    write_carry(warp, &op[1], &sum, 1);
}

SASS_INLINE uint32_t lanes_less(const sass_instruction *in, sass_row a, sass_row b)
{
    uint32_t to_unsigned = SASS_HAS(in, U32) ? 0 : SASS_SIGN;
    uint32_t less = 0;
    SASS_EACH_LANE(l)
        less |= (uint32_t)((a.u[l] ^ to_unsigned) < (b.u[l] ^ to_unsigned)) << l;
    return less;
}

/* ISETP p, q, a, b, other [, low]. With .EX these are upper words, and `low` decides where they are equal. */
static void compare(sass_warp *warp, const sass_instruction *in)
{
    sass_row a = sass_read(warp, &in->operands[2]);
    sass_row b = sass_read(warp, &in->operands[3]);
    uint32_t less = lanes_less(in, a, b);
    uint32_t greater = lanes_less(in, b, a);
    uint32_t equal = ~(less | greater);
    uint32_t holds = sass_compare(in, less, equal, greater);
    if (SASS_HAS(in, EX))
        holds = (holds & ~equal) | (equal & sass_read_predicate(warp, &in->operands[5]));
    sass_write_comparison(warp, in, holds);
}

/* The minimum where the predicate holds, and elsewhere the maximum. */
SASS_INLINE sass_row extreme(const sass_instruction *in, sass_row a, sass_row b, uint32_t takes_minimum)
{
    return sass_select(lanes_less(in, a, b) ^ takes_minimum, b, a);
}

static void min_or_max(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *op = in->operands;
    sass_write(
        warp, &op[0],
        extreme(in, sass_read(warp, &op[1]), sass_read(warp, &op[2]), sass_read_predicate(warp, &op[3])));
}

static void min_or_max_of_three(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *op = in->operands;
    uint32_t takes_minimum = sass_read_predicate(warp, &op[4]);
    sass_row first = extreme(in, sass_read(warp, &op[1]), sass_read(warp, &op[2]), takes_minimum);
    sass_write(warp, &op[0], extreme(in, first, sass_read(warp, &op[3]), takes_minimum));
}

static void add_then_min_or_max(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *op = in->operands;
    sass_write(
        warp, &op[0],
        extreme(in, sum_of_two(warp, &op[1]), sass_read(warp, &op[3]), sass_read_predicate(warp, &op[4])));
}

static void absolute(sass_warp *warp, const sass_instruction *in)
{
    sass_row a = sass_read(warp, &in->operands[1]);
    SASS_EACH_LANE(l)
        a.u[l] = a.i[l] < 0 ? 0 - a.u[l] : a.u[l];
    sass_write(warp, &in->operands[0], a);
}

/* clang-format off */
const sass_form sass_integer_forms[] = {
    {"IADD3",     "X",                  "D Q? Q? i i i c? c?", SASS_ALU,     add_three},
    {"VIADD",     "",                   "D i i",             SASS_IMAD,      add_two},
    {"IMAD",      "MOV SHL IADD U32 X", "D w w i c?",        SASS_IMAD,      multiply_add},
    {"IMAD.WIDE", "U32 X",              "D Q? w w w c?",     SASS_WIDE_IMAD, multiply_add_wide},
    {"IMAD.HI",   "U32 X",              "D Q? w w w c?",     SASS_WIDE_IMAD, multiply_add_wide},
    {"LEA",       "HI X SX32",          "D Q? i i w? n c?",  SASS_ALU,       shift_add},
    {"ISETP",     "LT EQ LE GT NE GE U32 AND OR XOR EX",
                                        "Q Q w w p p?",      SASS_ALU,       compare},
    {"IMNMX",     "U32",                "D w w p",           SASS_ALU,       min_or_max},
    {"VIMNMX",    "U32",                "D w w p",           SASS_ALU,       min_or_max},
    {"VIMNMX3",   "U32",                "D w w w p",         SASS_ALU,       min_or_max_of_three},
    {"VIADDMNMX", "U32",                "D i i w p",         SASS_ALU,       add_then_min_or_max},
    {"IABS",      "",                   "D w",               SASS_ALU,       absolute},
    {0}};
/* clang-format on */
