/* operation_test.c - each row of operations.def, as nvcc compiles it, against the host's arithmetic.
 *
 * This is the evidence for what the instructions mean: nvcc's division, for one, comes out right in every
 * bit only if each instruction of its long sequence is modelled right. */
#include "gpusim/card.h"
#include "sass/tests/harness.h"

#include <fenv.h>
#include <math.h>
#include <stdlib.h>

__extension__ typedef unsigned __int128 uint128;

#define LEAST(x, y) ((x) < (y) ? (x) : (y))
#define MOST(x, y) ((x) > (y) ? (x) : (y))

typedef union number {
    uint64_t wide_bits;
    uint32_t bits;
    float value;
    double wide_value;
} number;

#define F(x) ((number){.bits = U(x)}.value)
#define D(x) ((number){.wide_bits = (x)}.wide_value)
#define L(x) ((double)F((x) << 16))
#define H(x) ((double)F((x) >> 16 << 16))
#define BITS(x) _Generic((x), float : float_bits, double : double_bits)(x)

static uint64_t float_bits(float value)
{
    return isnan(value) ? 0x7fffffffU : (number){.value = value}.bits;
}

static uint64_t double_bits(double value)
{
    return isnan(value) ? INT64_MAX : (number){.wide_value = value}.wide_bits;
}

static uint32_t permute_bytes(uint64_t bytes, uint32_t selector)
{
    uint32_t result = 0;
    for (int i = 0; i < 4; i++, selector >>= 4) {
        uint8_t byte = (uint8_t)(bytes >> 8 * (selector % 8));
        result |= (selector & 8 ? 255U * (byte >= 128) : byte) << 8 * i;
    }
    return result;
}

static float rounded_fma(int mode, volatile float a, float b, float c)
{
    fesetround(mode);
    volatile float result = fmaf(a, b, c);
    fesetround(FE_TONEAREST);
    return result;
}

/* Unlike fminf, it takes a signalling NaN for any other. */
static float least_number(float a, float b)
{
    return isnan(a) || b < a ? b : a;
}

static double clamp_whole(double whole, double least, double most)
{
    return isnan(whole) ? 0 : fmin(fmax(whole, least), most);
}

static uint32_t bf16_of(double value)
{
    if (isnan(value))
        return 0x7fff;
    int last_place = value == 0 || isinf(value) ? 0 : MOST(ilogb(value), -126) - 7;
    return U(float_bits((float)ldexp(rint(ldexp(value, -last_place)), last_place)) >> 16);
}

/* A term too small to change the sum still decides which way a tie rounds. */
static double sticky_sum(double large, double small)
{
    bool is_lost = large + small == large && small != 0 && isfinite(large);
    return is_lost ? nextafter(large, small * INFINITY) : large + small;
}

static uint32_t pair_of(double low, double high)
{
    return bf16_of(low) | bf16_of(high) << 16;
}

#define NEARLY OPERATION
#define OPERATION(name, opcode, expression, expected)                 \
    static uint64_t expect_##name(uint64_t a, uint64_t b, uint64_t c) \
    {                                                                 \
        (void)a, (void)b, (void)c;                                    \
        return (uint64_t)(expected);                                  \
    }
#include "sass/tests/operations.def"
#undef OPERATION
#undef NEARLY

static const struct {
    const char *name, *opcode;
    uint64_t (*expect)(uint64_t a, uint64_t b, uint64_t c);
    uint64_t tolerance;
} operations[] = {
#define OPERATION(name, opcode, expression, expected) {#name, opcode, expect_##name, 0},
#define NEARLY(name, opcode, expression, expected) {#name, opcode, expect_##name, 4},
#include "sass/tests/operations.def"
};

/* Half of the words are at an edge, as an integer, a float, a pair of bf16 values or a double's upper word.
 */
static uint32_t draw_word(uint64_t *state)
{
    static const uint32_t edges[] = {0,          1,          2,          31,         32,         0x7fffffff,
                                     0x80000000, 0xffffffff, 0x007fffff, 0x00800000, 0x3f800000, 0xbf800000,
                                     0x3f000000, 0x40200000, 0x3f808000, 0x3f818000, 0x4f000000, 0x4f800000,
                                     0x7f7fffff, 0x7f800000, 0xff800000, 0x7fc00000, 0x3ff00000, 0x7ff00000};
    uint64_t random = next_random(state);
    uint32_t word = U(random >> 32);
    if (random % 4 == 0) /* a float between 1/16 and 16 in size */
        return (word & 0x83ffffffU) + 0x3d800000U;
    return random % 4 == 1 ? word : edges[word % COUNT(edges)];
}

static bool uses_opcode(const void *address, const char *opcode)
{
    const sass_kernel *kernel = sass_find_kernel(address, gpusim_architecture());
    for (int i = 0; i < kernel->instruction_count; i++)
        if (kernel->instructions[i].form &&
            strstr(sass_instruction_text(&kernel->instructions[i]).text, opcode))
            return true;
    return false;
}

START_TEST(an_operation_gives_the_hosts_bits)
{
    enum { BLOCKS = 80, BLOCK_THREADS = 100, THREADS = BLOCKS * BLOCK_THREADS };
    static uint64_t in[THREADS][3];
    static uint64_t out[THREADS];
    uint64_t state = (uint64_t)_i;
    for (int t = 0; t < THREADS; t++)
        for (int i = 0; i < 3; i++) {
            uint64_t high = draw_word(&state);
            in[t][i] = high << 32 | draw_word(&state);
        }
    for (int turn = 0; start_next_card(&turn);) {
        run_launch(&(test_launch){operation_kernel(_i),
                                  {BLOCKS, 1, 1},
                                  {BLOCK_THREADS, 1, 1},
                                  0,
                                  in,
                                  sizeof in,
                                  out,
                                  sizeof out,
                                  0});
        for (int t = 0; t < THREADS; t++) {
            unsigned long long wanted = operations[_i].expect(in[t][0], in[t][1], in[t][2]);
            if (MOST(out[t], wanted) - LEAST(out[t], wanted) > operations[_i].tolerance)
                ck_abort_msg("%s on sm_%d: %#llx, %#llx, %#llx gave %#llx, not %#llx", operations[_i].name,
                             gpusim_architecture(), (unsigned long long)in[t][0],
                             (unsigned long long)in[t][1], (unsigned long long)in[t][2],
                             (unsigned long long)out[t], wanted);
        }
        ck_assert_msg(uses_opcode(operation_kernel(_i), operations[_i].opcode), "%s on sm_%d ran no %s",
                      operations[_i].name, gpusim_architecture(), operations[_i].opcode);
    }
}
END_TEST

void add_operation_tests(Suite *suite)
{
    TCase *tests = tcase_create("operations");
    tcase_add_loop_test(tests, an_operation_gives_the_hosts_bits, 0, COUNT(operations));
    suite_add_tcase(suite, tests);
}
