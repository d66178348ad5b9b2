/* packed.c - arithmetic on the two bf16 values of a register. */
#include "sass/instructions/bf16.h"

#include <math.h>

/* One half of an operand, as floats, after its choice of halves and its signs. */
SASS_INLINE sass_row read_half(const sass_warp *warp, const sass_operand *operand, int half)
{
    int chosen = operand->halves == SASS_BOTH_HALVES ? half : operand->halves == SASS_HIGH_TWICE;
    return sass_apply_signs(sass_widen_half(sass_read(warp, operand), chosen), operand, SASS_SIGN);
}

/* a b + c, rounded to odd in fp32, so that rounding it to bf16 is as if it had been rounded only once.
 * The product of two bf16 values is exact in fp64. */
SASS_INLINE sass_row multiply_add_to_odd(sass_row a, sass_row b, sass_row c)
{
    sass_row result;
    SASS_EACH_LANE(l) {
        double product = (double)a.f[l] * b.f[l];
        double sum = product + c.f[l];
        double from_c = sum - product;
        double lost_in_sum = (product - (sum - from_c)) + (c.f[l] - from_c);
        result.f[l] = (float)sum;
        double lost = (sum - result.f[l]) + lost_in_sum;
        if (isfinite(lost) && lost != 0 && result.u[l] % 2 == 0)
            result.u[l] += (lost < 0) == (sum < 0) ? 1 : -1;
    }
    return result;
}

/* With `b` or `c` NULL, that is 1 or -0, which leave the rest as it is. */
static void combine_pairs(sass_warp *warp, const sass_instruction *in, const sass_operand *b,
                          const sass_operand *c)
{
    sass_row halves[2];
    for (int half = 0; half < 2; half++)
        halves[half] = multiply_add_to_odd(read_half(warp, &in->operands[1], half),
                                           b ? read_half(warp, b, half) : sass_broadcast(0x3f800000),
                                           c ? read_half(warp, c, half) : sass_broadcast(SASS_SIGN));
    sass_write(warp, &in->operands[0], sass_pack_halves(halves[0], halves[1]));
}

static void add(sass_warp *warp, const sass_instruction *in)
{
    combine_pairs(warp, in, NULL, &in->operands[2]);
}

static void multiply(sass_warp *warp, const sass_instruction *in)
{
    combine_pairs(warp, in, &in->operands[2], NULL);
}

static void multiply_add(sass_warp *warp, const sass_instruction *in)
{
    combine_pairs(warp, in, &in->operands[2], &in->operands[3]);
}

static void min_or_max(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *op = in->operands;
    sass_row halves[2];
    for (int half = 0; half < 2; half++)
        halves[half] = sass_min_or_max(in, read_half(warp, &op[1], half), read_half(warp, &op[2], half),
                                       sass_read_predicate(warp, &op[3]));
    sass_write(warp, &op[0], sass_pack_halves(halves[0], halves[1]));
}

/* nvcc loads a constant as -0 times 0 plus two fp16 values, to spare the other pipes. No other use of fp16
 * is modelled. */
static void load_constant(sass_warp *warp, const sass_instruction *in)
{
    sass_write(warp, &in->operands[0], sass_read(warp, &in->operands[3]));
}

/* clang-format off */
const sass_form sass_packed_forms[] = {
    {"HADD2.BF16_V2",     "",    "D h h",   SASS_FMA, add},
    {"HMUL2.BF16_V2",     "",    "D h h",   SASS_FMA, multiply},
    {"HFMA2.BF16_V2",     "",    "D h h h", SASS_FMA, multiply_add},
    {"HFMA2.MMA.BF16_V2", "",    "D h h h", SASS_FMA, multiply_add},
    {"HMNMX2.BF16_V2",    "NAN", "D h h p", SASS_ALU, min_or_max},
    {"HFMA2",             "MMA", "D z z H", SASS_FMA, load_constant},
    {0}};
/* clang-format on */
