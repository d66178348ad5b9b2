/* cost_test.c - counts, occupancy and modelled cycles, on code short enough to work out by hand. */
#include "sass/cost/sample.h"
#include "sass/tests/harness.h"

#include <stdio.h>
#include <stdlib.h>

static const sass_card *const h100 = &sass_cards[0];
static const sass_card *const rtx4080 = &sass_cards[1];

/* The start of a line: no immediate, then scheduling fields with the stall in the last digit. */
#define PLAIN "0 7e1 "
#define STALLS_4 "0 7e4 "
#define SETS_SCOREBOARD_0 "0 701 "
#define AWAITS_SCOREBOARD_0 "0 fe1 "
#define EXIT PLAIN "EXIT\n"

static sass_estimate estimate(const sass_card *card, const char *code, unsigned blocks, unsigned threads)
{
    const uint64_t argument = 0;
    sass_kernel kernel = handwritten_kernel(code);
    sass_launch launch = {&kernel, {blocks, 1, 1}, {threads, 1, 1}, 8192, .argument = &argument};
    sass_estimate result;
    char fault[SASS_FAULT_BYTES];
    ck_assert_msg(sass_estimate_launch(card, launch, (gpusim_span){0}, &result, fault), "%s", fault);
    free(kernel.instructions);
    return result;
}

static const struct {
    const char *access;
    int stride, wavefronts, ideal;
} bank_cases[] = {
    {"LDS", 4, 1, 1},
    {"LDS", 0, 1, 1},
    {"LDS", 8, 2, 1},
    {"LDS", 128, 32, 1},
    {"LDS", 132, 1, 1},
    {"LDS.U16", 2, 1, 1},
    {"LDS.64", 8, 2, 2},
    {"LDS.128", 16, 4, 4},
    {"LDS.128", 64, 16, 4},
    {"LDSM.16.M88.4", 128, 32, 4},
    {"LDSM.16.M88.4", 144, 4, 4},
    {"LDSM.16.MT88.2", 32, 4, 2},
};

START_TEST(wavefronts_follow_the_banks)
{
    char code[256];
    snprintf(code, sizeof code,
             PLAIN "S2R R0, SR_TID.X\n" PLAIN "IMAD R0, R0, 0x%x, RZ\n" PLAIN "%s R4, [R0]\n" EXIT,
             (unsigned)bank_cases[_i].stride, bank_cases[_i].access);
    sass_estimate result = estimate(h100, code, 1, 32);
    ck_assert_double_eq(result.wavefronts, bank_cases[_i].wavefronts);
    ck_assert_double_eq(result.ideal_wavefronts, bank_cases[_i].ideal);
}
END_TEST

/* Four instructions, two for the even lanes and one for the odd, a BSYNC for each, and one exit. */
START_TEST(both_sides_of_a_divergent_branch_are_counted)
{
    /* clang-format off */
    static const char code[] =
        PLAIN "S2R R0, SR_TID.X\n"
        PLAIN "LOP3.LUT P0, RZ, R0, 0x1, RZ, 0xc0, !PT\n"
        PLAIN "BSSY B0, 0x80\n"
        PLAIN "@P0 BRA 0x60\n"
        PLAIN "NOP\n"
        PLAIN "BRA 0x70\n"
        PLAIN "NOP\n"
        PLAIN "BSYNC B0\n"
        EXIT;
    /* clang-format on */
    ck_assert_double_eq(estimate(h100, code, 1000, 64).instructions, 1000 * 2 * (4 + 2 + 1 + 2 + 1));
}
END_TEST

/* Block 7 goes 1,000 times round a loop of three instructions, and the others once. It is a call of its own,
 * which a sample of the whole grid would miss. */
START_TEST(each_call_of_a_group_is_sampled)
{
    /* clang-format off */
    static const char code[] =
        PLAIN "S2R R0, SR_CTAID.X\n"
        PLAIN "ISETP.NE.AND P0, PT, R0, 0x7, PT\n"
        PLAIN "SEL R0, RZ, 0x3e7, P0\n"
        PLAIN "ISETP.GT.AND P0, PT, R0, RZ, PT\n"
        PLAIN "IADD3 R0, R0, -0x1, RZ\n"
        PLAIN "@P0 BRA 0x30\n"
        EXIT;
    /* clang-format on */
    const uint32_t starts[] = {0, 7, 8, _i ? 200000 : 100};
    const uint64_t argument = 0;
    sass_kernel kernel = handwritten_kernel(code);
    sass_launch launch = {&kernel, {starts[3], 1, 1}, {32, 1, 1}, 8192, .argument = &argument};
    sass_estimate result;
    char fault[SASS_FAULT_BYTES];
    ck_assert_msg(sass_estimate_group(h100, launch, (gpusim_span){0}, starts, 3, &result, fault), "%s",
                  fault);
    free(kernel.instructions);
    ck_assert_double_eq_tol(result.instructions, 7.0 * starts[3] + 3 * 999, 1e-3);
    ck_assert_double_ge(result.l2_cycles, estimate(h100, code, 8, 32).l2_cycles);
}
END_TEST

/* Block b goes b % 40 + 1 times round a loop of three instructions. */
START_TEST(a_sample_of_uneven_blocks_is_near_their_total)
{
    /* clang-format off */
    static const char code[] =
        PLAIN "S2R R0, SR_CTAID.X\n"
        PLAIN "IMAD.HI.U32 R1, R0, 0x6666667, RZ\n"
        PLAIN "IMAD R0, R1, -0x28, R0\n"
        PLAIN "ISETP.GT.AND P0, PT, R0, RZ, PT\n"
        PLAIN "IADD3 R0, R0, -0x1, RZ\n"
        PLAIN "@P0 BRA 0x30\n"
        EXIT;
    /* clang-format on */
    static const unsigned grids[] = {3, 40001, 100000};
    double total = 0;
    for (unsigned block = 0; block < grids[_i]; block++)
        total += 4 + 3 * (block % 40 + 1);
    sass_estimate result = estimate(h100, code, grids[_i], 32);
    ck_assert_double_eq_tol(result.instructions, total, 0.03 * total);
    ck_assert_int_lt(result.sampled_blocks, 20000);
}
END_TEST

/* What each further copy of `body` adds to the modelled cycles, on one SM. */
static const struct {
    const char *body;
    unsigned warps;
    double h100_cycles, rtx4080_cycles;
} rates[] = {
    {STALLS_4 "FADD R0, R0, R0\n", 1, 4, 4},
    {STALLS_4 "FADD R0, R0, R0\n", 16, 4, 4}, /* four warps a scheduler hide one another's stalls */
    {PLAIN "FADD R0, R0, R0\n", 32, 8, 8},
    {PLAIN "IADD3 R0, R0, R0, RZ\n", 32, 16, 16},
    {PLAIN "IMAD.WIDE R0, R0, R0, RZ\n", 4, 4, 4},
    {PLAIN "MUFU.EX2 R0, R0\n", 4, 8, 8},
    {PLAIN "DADD R0, R0, R0\n", 4, 2, 64},
    {PLAIN "HMMA.16816.F32.BF16 R0, R4, R8, R0\n", 4, 6, 32},
    {PLAIN "LDS.128 R0, [RZ]\n", 8, 32, 32}, /* one pipe serves all four schedulers */
    {SETS_SCOREBOARD_0 "LDS R0, [RZ]\n" AWAITS_SCOREBOARD_0 "NOP\n", 1, 25, 25},
    {PLAIN "BAR.SYNC.DEFER_BLOCKING 0x0\n", 8, 21, 21},
};

static double cycles_of_copies(const sass_card *card, int row, int copies)
{
    char code[8192] = "";
    size_t length = 0;
    for (int i = 0; i <= copies; i++)
        length +=
            (size_t)snprintf(code + length, sizeof code - length, "%s", i < copies ? rates[row].body : EXIT);
    return estimate(card, code, 1, 32 * rates[row].warps).l2_cycles;
}

START_TEST(pipes_stalls_and_scoreboards_set_the_pace)
{
    ck_assert_double_eq_tol((cycles_of_copies(h100, _i, 120) - cycles_of_copies(h100, _i, 40)) / 80,
                            rates[_i].h100_cycles, 0.1);
    ck_assert_double_eq_tol((cycles_of_copies(rtx4080, _i, 120) - cycles_of_copies(rtx4080, _i, 40)) / 80,
                            rates[_i].rtx4080_cycles, 0.1);
}
END_TEST

#define AWAITED_LOAD SETS_SCOREBOARD_0 "LDG.E R0, [RZ.64+0x100]\n" AWAITS_SCOREBOARD_0 "NOP\n"

START_TEST(only_the_first_load_of_a_sector_misses)
{
    sass_estimate result = estimate(h100, AWAITED_LOAD AWAITED_LOAD EXIT, 1, 32);
    ck_assert_double_eq(result.dram_cycles - result.l2_cycles, SASS_DRAM_LATENCY - SASS_L2_LATENCY);
    ck_assert(result.l2_cycles > SASS_L2_LATENCY && result.l2_cycles < 2 * SASS_L2_LATENCY);
}
END_TEST

#define AWAITED_LOAD_ON_1 "0 721 LDG.E R0, [RZ.64+0x200]\n0 17e1 NOP\n"
#define COPY PLAIN "LDGSTS.E.128 [RZ], [RZ.64+0x100]\n" SETS_SCOREBOARD_0 "LDGDEPBAR\n"

START_TEST(a_wait_for_copies_leaves_the_newest_groups_pending)
{
    static const char both[] = COPY AWAITED_LOAD_ON_1 COPY PLAIN "DEPBAR.LE SB0, 0x0\n" EXIT;
    static const char older[] = COPY AWAITED_LOAD_ON_1 COPY PLAIN "DEPBAR.LE SB0, 0x1\n" EXIT;
    ck_assert_double_eq_tol(estimate(h100, both, 1, 32).dram_cycles, 2 * SASS_DRAM_LATENCY, 50);
    ck_assert_double_eq_tol(estimate(h100, older, 1, 32).dram_cycles, SASS_DRAM_LATENCY, 50);
}
END_TEST

/* Only one of 100 blocks waits for a load. */
START_TEST(one_wave_lasts_as_long_as_its_longest_block)
{
    char code[256];
    snprintf(code, sizeof code,
             PLAIN "S2R R0, SR_CTAID.X\n" PLAIN "ISETP.NE.AND P0, PT, R0, 0x%x, PT\n" PLAIN
                   "@P0 EXIT\n" AWAITED_LOAD EXIT,
             33U * (unsigned)_i);
    sass_estimate result = estimate(h100, code, 100, 32);
    ck_assert_double_eq_tol(result.dram_cycles, SASS_DRAM_LATENCY, 50);
    ck_assert_double_eq(result.instructions, 100 * 3 + 3);
}
END_TEST

/* Two blocks of 1,024 threads fit on an SM. */
START_TEST(blocks_beyond_one_wave_take_another)
{
    unsigned wave = 2 * (unsigned)h100->multiprocessors;
    double one = estimate(h100, AWAITED_LOAD EXIT, wave, 1024).dram_cycles;
    ck_assert_double_lt(one, 1.2 * estimate(h100, AWAITED_LOAD EXIT, 1, 1024).dram_cycles);
    ck_assert_double_gt(estimate(h100, AWAITED_LOAD EXIT, wave + 1, 1024).dram_cycles, 1.8 * one);
}
END_TEST

static const struct {
    int registers, warps, shared_kib, on_h100, on_rtx4080;
} occupancies[] = {{32, 8, 0, 8, 6},   {33, 8, 0, 6, 6},  {255, 8, 0, 1, 1}, {128, 4, 0, 4, 4},
                   {16, 1, 0, 32, 24}, {32, 4, 48, 4, 2}, {32, 4, 50, 4, 1}};

START_TEST(registers_warps_and_shared_memory_limit_occupancy)
{
    sass_kernel kernel = {.registers = occupancies[_i].registers};
    size_t shared = (size_t)occupancies[_i].shared_kib << 10;
    ck_assert_int_eq(sass_resident_blocks(h100, &kernel, occupancies[_i].warps, shared),
                     occupancies[_i].on_h100);
    ck_assert_int_eq(sass_resident_blocks(rtx4080, &kernel, occupancies[_i].warps, shared),
                     occupancies[_i].on_rtx4080);
}
END_TEST

void add_cost_tests(Suite *suite)
{
    TCase *tests = tcase_create("cost");
    tcase_add_loop_test(tests, wavefronts_follow_the_banks, 0, COUNT(bank_cases));
    tcase_add_test(tests, both_sides_of_a_divergent_branch_are_counted);
    tcase_add_loop_test(tests, each_call_of_a_group_is_sampled, 0, 2);
    tcase_add_loop_test(tests, a_sample_of_uneven_blocks_is_near_their_total, 0, 3);
    tcase_add_loop_test(tests, pipes_stalls_and_scoreboards_set_the_pace, 0, COUNT(rates));
    tcase_add_test(tests, only_the_first_load_of_a_sector_misses);
    tcase_add_test(tests, a_wait_for_copies_leaves_the_newest_groups_pending);
    tcase_add_loop_test(tests, one_wave_lasts_as_long_as_its_longest_block, 0, 4);
    tcase_add_test(tests, blocks_beyond_one_wave_take_another);
    tcase_add_loop_test(tests, registers_warps_and_shared_memory_limit_occupancy, 0, COUNT(occupancies));
    suite_add_tcase(suite, tests);
}
