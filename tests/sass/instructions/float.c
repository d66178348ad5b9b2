/* float.c - arithmetic and comparison in fp32 and fp64, and the special function unit.
 *
 * The arithmetic is IEEE's, so the host's gives the same bits. MUFU is approximate on a GPU and as exact
 * as the host's library here. */
#include "sass/warp.h"

#include <math.h>

static void add(sass_warp *warp, const sass_instruction *in)
{
    sass_row a = sass_read_float(warp, in, 1);
    sass_row b = sass_read_float(warp, in, 2);
    SASS_EACH_LANE(l)
        a.f[l] += b.f[l];
    sass_write_float(warp, in, a);
}

/* .M2 to .M8 multiply the product and .D2 to .D8 divide it, before it is rounded. */
static void multiply(sass_warp *warp, const sass_instruction *in)
{
    sass_row a = sass_read_float(warp, in, 1);
    sass_row b = sass_read_float(warp, in, 2);
    int times = 1 + SASS_HAS(in, M2) + 3 * SASS_HAS(in, M4) + 7 * SASS_HAS(in, M8);
    int over = 1 + SASS_HAS(in, D2) + 3 * SASS_HAS(in, D4) + 7 * SASS_HAS(in, D8);
    if (times == over)
        SASS_EACH_LANE(l)
            a.f[l] *= b.f[l];
    else
        SASS_EACH_LANE(l)
            a.f[l] = (float)((double)a.f[l] * b.f[l] * times / over);
    sass_write_float(warp, in, a);
}

static void multiply_add(sass_warp *warp, const sass_instruction *in)
{
    sass_row a = sass_read_float(warp, in, 1);
    sass_row b = sass_read_float(warp, in, 2);
    sass_row c = sass_read_float(warp, in, 3);
    SASS_EACH_LANE(l)
        a.f[l] = fmaf(a.f[l], b.f[l], c.f[l]);
    sass_write_float(warp, in, a);
}

static void min_or_max(sass_warp *warp, const sass_instruction *in)
{
    sass_write_float(warp, in,
                     sass_min_or_max(in, sass_read_float(warp, in, 1), sass_read_float(warp, in, 2),
                                     sass_read_predicate(warp, &in->operands[3])));
}

/* FSEL moves bits, so a NaN stays as it is. */
static void select_float(sass_warp *warp, const sass_instruction *in)
{
    sass_write(warp, &in->operands[0],
               sass_select(sass_read_predicate(warp, &in->operands[3]), sass_read_float(warp, in, 1),
                           sass_read_float(warp, in, 2)));
}

/* The lanes of two rows of either width for which the instruction's comparison holds. */
#define COMPARE_ROWS(holds, in, a, b)                        \
    do {                                                     \
        uint32_t less = 0;                                   \
        uint32_t equal = 0;                                  \
        uint32_t greater = 0;                                \
        SASS_EACH_LANE(l) {                                  \
            less |= (uint32_t)((a).f[l] < (b).f[l]) << l;    \
            equal |= (uint32_t)((a).f[l] == (b).f[l]) << l;  \
            greater |= (uint32_t)((a).f[l] > (b).f[l]) << l; \
        }                                                    \
        (holds) = sass_compare(in, less, equal, greater);    \
    } while (0)

static uint32_t compare_floats(const sass_warp *warp, const sass_instruction *in, int first)
{
    sass_row a = sass_read_float(warp, in, first);
    sass_row b = sass_read_float(warp, in, first + 1);
    uint32_t holds = 0;
    COMPARE_ROWS(holds, in, a, b);
    return holds;
}

static void compare(sass_warp *warp, const sass_instruction *in)
{
    sass_write_comparison(warp, in, compare_floats(warp, in, 2));
}

/* FSET.BF d, a, b, other: 1.0 or 0.0. */
static void compare_to_float(sass_warp *warp, const sass_instruction *in)
{
    uint32_t holds =
        sass_combine(in, compare_floats(warp, in, 1), sass_read_predicate(warp, &in->operands[3]));
    sass_write(warp, &in->operands[0], sass_select(holds, sass_broadcast(0x3f800000), sass_broadcast(0)));
}

/* FCHK p, a, b: whether a / b needs the slow routine. The hardware's bounds are not published. These send
 * it every case in which a step of the fast sequence could leave the normal range, and the slow routine
 * is right for any operands. */
static void check_division(sass_warp *warp, const sass_instruction *in)
{
    sass_row a = sass_read_float(warp, in, 1);
    sass_row b = sass_read_float(warp, in, 2);
    uint32_t is_hard = 0;
    SASS_EACH_LANE(l) {
        int top = (int)(a.u[l] >> 23 & 255) - 127;
        int bottom = (int)(b.u[l] >> 23 & 255) - 127;
        bool is_easy = top > -103 && top < 128 && bottom > -126 && bottom < 125 && top - bottom > -125 &&
                       top - bottom < 127;
        is_hard |= (uint32_t)!is_easy << l;
    }
    sass_write_predicate(warp, &in->operands[0], is_hard);
}

/* The unit takes and gives subnormal numbers as 0; nvcc scales around it where that matters. */
SASS_INLINE void apply_special(sass_warp *warp, const sass_instruction *in, float (*function)(float))
{
    sass_row a = sass_flush_subnormals(sass_read_float(warp, in, 1));
    SASS_EACH_LANE(l)
        a.f[l] = function(a.f[l]);
    sass_write_float(warp, in, sass_flush_subnormals(a));
}

#define SPECIAL_FUNCTION(name, expression)                        \
    static float name##_of(float x)                               \
    {                                                             \
        return (float)(expression);                               \
    }                                                             \
    static void name(sass_warp *warp, const sass_instruction *in) \
    {                                                             \
        apply_special(warp, in, name##_of);                       \
    }
SPECIAL_FUNCTION(reciprocal, 1 / x)
SPECIAL_FUNCTION(reciprocal_root, 1 / sqrt((double)x))
SPECIAL_FUNCTION(root, sqrtf(x))
SPECIAL_FUNCTION(power_of_two, exp2f(x))
SPECIAL_FUNCTION(logarithm, log2f(x))
SPECIAL_FUNCTION(hyperbolic_tangent, tanhf(x))
/* Angles are in turns. */
SPECIAL_FUNCTION(sine, sin(2 * M_PI * x))
SPECIAL_FUNCTION(cosine, cos(2 * M_PI * x))

/* MUFU.RCP64H and MUFU.RSQ64H: from a double's upper word, that of a first guess. */
static void guess_double(sass_warp *warp, const sass_instruction *in, bool takes_root)
{
    sass_row high = sass_read_float(warp, in, 1);
    sass_wide_row a = sass_join(sass_broadcast(0), high);
    SASS_EACH_LANE(l) {
        double normal = fpclassify(a.f[l]) == FP_SUBNORMAL ? copysign(0, a.f[l]) : a.f[l];
        a.f[l] = 1 / (takes_root ? sqrt(normal) : normal);
        high.u[l] = (uint32_t)(a.u[l] >> 32);
    }
    sass_write(warp, &in->operands[0], high);
}

static void guess_reciprocal(sass_warp *warp, const sass_instruction *in)
{
    guess_double(warp, in, false);
}

static void guess_reciprocal_root(sass_warp *warp, const sass_instruction *in)
{
    guess_double(warp, in, true);
}

#define DOUBLE_ARITHMETIC(name, expression)                         \
    static void name(sass_warp *warp, const sass_instruction *in)   \
    {                                                               \
        sass_wide_row a = sass_read_double(warp, &in->operands[1]); \
        sass_wide_row b = sass_read_double(warp, &in->operands[2]); \
        SASS_EACH_LANE(l)                                           \
            a.f[l] = (expression);                                  \
        sass_write_wide(warp, &in->operands[0], a);                 \
    }
DOUBLE_ARITHMETIC(add_doubles, a.f[l] + b.f[l])
DOUBLE_ARITHMETIC(multiply_doubles, a.f[l] * b.f[l])

static void multiply_add_doubles(sass_warp *warp, const sass_instruction *in)
{
    sass_wide_row a = sass_read_double(warp, &in->operands[1]);
    sass_wide_row b = sass_read_double(warp, &in->operands[2]);
    sass_wide_row c = sass_read_double(warp, &in->operands[3]);
    SASS_EACH_LANE(l)
        a.f[l] = fma(a.f[l], b.f[l], c.f[l]);
    sass_write_wide(warp, &in->operands[0], a);
}

static void compare_doubles(sass_warp *warp, const sass_instruction *in)
{
    sass_wide_row a = sass_read_double(warp, &in->operands[2]);
    sass_wide_row b = sass_read_double(warp, &in->operands[3]);
    uint32_t holds = 0;
    COMPARE_ROWS(holds, in, a, b);
    sass_write_comparison(warp, in, holds);
}

#define ROUNDINGS "RM RP RZ"
#define COMPARISONS "LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU AND OR XOR"

/* clang-format off */
const sass_form sass_float_forms[] = {
    {"FADD",        "FTZ SAT " ROUNDINGS,                   "D f f",     SASS_FMA,            add},
    {"FMUL",        "FTZ SAT D2 D4 D8 M2 M4 M8 " ROUNDINGS, "D f f",     SASS_FMA,            multiply},
    {"FFMA",        "FTZ SAT " ROUNDINGS,                   "D f f f",   SASS_FMA,            multiply_add},
    {"FMNMX",       "FTZ NAN",                              "D f f p",   SASS_ALU,            min_or_max},
    {"FSEL",        "FTZ",                                  "D f f p",   SASS_ALU,            select_float},
    {"FSETP",       "FTZ " COMPARISONS,                     "Q Q f f p", SASS_ALU,            compare},
    {"FSET.BF",     "FTZ " COMPARISONS,                     "D f f p",   SASS_ALU,            compare_to_float},
    {"FCHK",        "",                                     "Q f f",     SASS_TRANSCENDENTAL, check_division},
    {"MUFU.RCP",    "",                                     "D f",       SASS_TRANSCENDENTAL, reciprocal},
    {"MUFU.RSQ",    "",                                     "D f",       SASS_TRANSCENDENTAL, reciprocal_root},
    {"MUFU.SQRT",   "",                                     "D f",       SASS_TRANSCENDENTAL, root},
    {"MUFU.EX2",    "",                                     "D f",       SASS_TRANSCENDENTAL, power_of_two},
    {"MUFU.LG2",    "",                                     "D f",       SASS_TRANSCENDENTAL, logarithm},
    {"MUFU.TANH",   "",                                     "D f",       SASS_TRANSCENDENTAL, hyperbolic_tangent},
    {"MUFU.SIN",    "",                                     "D f",       SASS_TRANSCENDENTAL, sine},
    {"MUFU.COS",    "",                                     "D f",       SASS_TRANSCENDENTAL, cosine},
    {"MUFU.RCP64H", "",                                     "D f",       SASS_TRANSCENDENTAL, guess_reciprocal},
    {"MUFU.RSQ64H", "",                                     "D f",       SASS_TRANSCENDENTAL, guess_reciprocal_root},
    {"DADD",        ROUNDINGS,                              "D d d",     SASS_FP64,           add_doubles},
    {"DMUL",        ROUNDINGS,                              "D d d",     SASS_FP64,           multiply_doubles},
    {"DFMA",        ROUNDINGS,                              "D d d d",   SASS_FP64,           multiply_add_doubles},
    {"DSETP",       COMPARISONS,                            "Q Q d d p", SASS_FP64,           compare_doubles},
    {0}};
/* clang-format on */
