/* conversion.c - between integers and floating point, and between floating-point widths. */
#include "sass/instructions/bf16.h"

#include <math.h>

/* A long double holds every 64-bit integer, so a conversion through it rounds once. */
static long double integer_value(const sass_instruction *in, uint64_t bits)
{
    if (SASS_HAS(in, U64))
        return bits;
    if (SASS_HAS(in, S64))
        return (int64_t)bits;
    int width = SASS_HAS(in, U8) || SASS_HAS(in, S8) ? 8 : SASS_HAS(in, U16) || SASS_HAS(in, S16) ? 16 : 32;
    uint64_t at_top = bits << (64 - width);
    if (SASS_HAS(in, U8) || SASS_HAS(in, U16) || SASS_HAS(in, U32))
        return at_top >> (64 - width);
    return (int64_t)at_top >> (64 - width);
}

/* I2F d, a: from S32 to fp32, unless modifiers name other types. */
static void from_integer(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *source = &in->operands[1];
    sass_wide_row wide = SASS_HAS(in, U64) || SASS_HAS(in, S64)
                             ? sass_read_wide(warp, source)
                             : sass_join(sass_read(warp, source), sass_broadcast(0));
    sass_row narrow;
    SASS_EACH_LANE(l) {
        long double value = integer_value(in, wide.u[l] >> 8 * source->byte);
        narrow.f[l] = (float)value;
        wide.f[l] = (double)value;
    }
    if (SASS_HAS(in, F64))
        sass_write_wide(warp, &in->operands[0], wide);
    else
        sass_write(warp, &in->operands[0], narrow);
}

static double whole_number(const sass_instruction *in, double value)
{
    if (SASS_HAS(in, TRUNC))
        return trunc(value);
    if (SASS_HAS(in, FLOOR))
        return floor(value);
    return SASS_HAS(in, CEIL) ? ceil(value) : rint(value);
}

static sass_wide_row widen(sass_row narrow)
{
    sass_wide_row wide;
    SASS_EACH_LANE(l)
        wide.f[l] = narrow.f[l];
    return wide;
}

/* Unlike the host's conversion, this one stops at the type's limits. NaN gives 0 in 32 bits, and
 * only the top bit in 64. */
static uint64_t clamp_to_integer(const sass_instruction *in, double whole, int width)
{
    uint64_t top_bit = UINT64_C(1) << (width - 1);
    double limit = (double)top_bit;
    if (isnan(whole))
        return width == 32 ? 0 : top_bit;
    if (SASS_HAS(in, U32) || SASS_HAS(in, U64))
        return whole >= 2 * limit ? 2 * top_bit - 1 : (uint64_t)fmax(whole, 0);
    return whole >= limit ? top_bit - 1 : (uint64_t)(int64_t)fmax(whole, -limit);
}

/* F2I d, a: from fp32 to S32, unless a modifier names another integer type. */
static void to_integer(sass_warp *warp, const sass_instruction *in)
{
    sass_wide_row wide = widen(sass_read_float(warp, in, 1));
    int width = SASS_HAS(in, U64) || SASS_HAS(in, S64) ? 64 : 32;
    sass_row narrow;
    SASS_EACH_LANE(l) {
        wide.u[l] = clamp_to_integer(in, whole_number(in, wide.f[l]), width);
        narrow.u[l] = (uint32_t)wide.u[l];
    }
    if (width == 64)
        sass_write_wide(warp, &in->operands[0], wide);
    else
        sass_write(warp, &in->operands[0], narrow);
}

static void round_to_whole(sass_warp *warp, const sass_instruction *in)
{
    sass_row a = sass_read_float(warp, in, 1);
    SASS_EACH_LANE(l)
        a.f[l] = (float)whole_number(in, a.f[l]);
    sass_write_float(warp, in, a);
}

static void double_to_float(sass_warp *warp, const sass_instruction *in)
{
    sass_wide_row wide = sass_read_double(warp, &in->operands[1]);
    sass_row narrow;
    SASS_EACH_LANE(l)
        narrow.f[l] = (float)wide.f[l];
    sass_write_float(warp, in, narrow);
}

static void float_to_double(sass_warp *warp, const sass_instruction *in)
{
    sass_write_wide(warp, &in->operands[0], widen(sass_read_float(warp, in, 1)));
}

static void float_to_bf16(sass_warp *warp, const sass_instruction *in)
{
    sass_write(warp, &in->operands[0], sass_pack_halves(sass_read_float(warp, in, 1), sass_broadcast(0)));
}

/* F2FP.PACK_AB d, high, low */
static void floats_to_bf16(sass_warp *warp, const sass_instruction *in)
{
    sass_write(warp, &in->operands[0],
               sass_pack_halves(sass_read_float(warp, in, 2), sass_read_float(warp, in, 1)));
}

/* clang-format off */
const sass_form sass_conversion_forms[] = {
    {"I2F",          "F64 U8 S8 U16 S16 U32 U64 S64 RM RP RZ",   "D y",   SASS_TRANSCENDENTAL, from_integer},
    {"I2FP.F32",     "U32 S32 RZ",                               "D w",   SASS_ALU,            from_integer},
    {"F2I",          "FTZ U32 U64 S64 TRUNC FLOOR CEIL NTZ",     "D f",   SASS_TRANSCENDENTAL, to_integer},
    {"FRND",         "FTZ TRUNC FLOOR CEIL",                     "D f",   SASS_TRANSCENDENTAL, round_to_whole},
    {"F2F.F32.F64",  "RM RP RZ",                                 "D d",   SASS_TRANSCENDENTAL, double_to_float},
    {"F2F.F64.F32",  "",                                         "D f",   SASS_TRANSCENDENTAL, float_to_double},
    {"F2F.BF16.F32", "",                                         "D f",   SASS_TRANSCENDENTAL, float_to_bf16},
    {"F2FP.BF16",    "F32 PACK_AB",                              "D f f", SASS_ALU,            floats_to_bf16},
    {0}};
/* clang-format on */
