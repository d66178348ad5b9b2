/* decode_test.c - what is modelled is understood in full, and everything else is refused by name. */
#include "sass/tests/harness.h"

#include <stdio.h>
#include <stdlib.h>

static bool decode(const char *line, sass_instruction *in, sass_text *problem)
{
    *in = (sass_instruction){.line = line};
    return sass_decode(in, problem);
}

START_TEST(operands_and_scheduling_fields_are_placed)
{
    sass_instruction in;
    sass_text problem;
    ck_assert(decode("0 2b14 @!P3 IADD3 R4, P1, -R2, UR6, RZ\n", &in, &problem));
    const sass_operand *op = in.operands;
    ck_assert(in.guard.index == 3 && in.guard.invert);
    ck_assert(op[0].index == 4 && op[1].index == 1 && op[2].index == SASS_PT && op[3].index == 2 &&
              op[3].negate);
    ck_assert(op[4].index == SASS_FIRST_UNIFORM_REGISTER + 6 && op[5].index == SASS_RZ && op[6].invert);
    ck_assert(in.schedule.stall == 4 && in.schedule.write_scoreboard == 0 &&
              in.schedule.read_scoreboard == 3 && in.schedule.awaited == 5);

    ck_assert(decode("0 0 LDS.64 R2, [R5.X8+UR4+-0x10]\n", &in, &problem));
    ck_assert(SASS_HAS(&in, 64) && op[1].index == 5 && op[1].scale == 8 && op[1].value == -16);
    ck_assert_int_eq(op[1].uniform, SASS_FIRST_UNIFORM_REGISTER + 4);

    ck_assert(decode("ffc12345 0 FSEL R0, -|R1|, -QNAN , !P0\n", &in, &problem));
    ck_assert(op[1].negate && op[1].absolute && op[2].value == 0xffc12345);
    ck_assert(decode("3ff00000 0 DADD R0, R2, 1\n", &in, &problem) && op[2].value == 0x3ff0000000000000);
    ck_assert(decode("0 0 UISETP.GE.U32.AND UP0, UPT, UR4, 0x2, UPT\n", &in, &problem));
    ck_assert(in.unit == SASS_UNIFORM && in.comparison == (SASS_GREATER | SASS_EQUAL));
}
END_TEST

static const struct {
    const char *text, *problem;
} refusals[] = {
    {"TEX.LL R0, R2", "the instruction TEX.LL"},
    {"FADDX R0, R1, R2", "the instruction FADDX"},
    {"MUFU.RCP32 R0, R1", "the instruction MUFU.RCP32"},
    {"HMMA.16816.F32 R0, R4, R8, R0", "the instruction HMMA.16816.F32"},
    {"FADD.FTZ.FMZ R0, R1, R2", "the modifier .FMZ"},
    {"IMAD.WIDE.S16 R0, R2, R3, RZ", "the modifier .S16"},
    {"PRMT.F4E R0, R1, R2, R3", "the modifier .F4E"},
    {"F2FP.BF16.F32.PACK_AB.RZ R0, R1, R2", "the modifier .RZ"},
    {"BAR.SYNC.DEFER_BLOCKING 0x0, 0x40", "this choice of operands for BAR.SYNC.DEFER_BLOCKING"},
    {"HFMA2.MMA R0, R1, R2, 0, 0", "this choice of operands for HFMA2.MMA"},
    {"HFMA2 R0, -RZ, RZ, -R2", "this choice of operands for HFMA2"},
    {"MOV R0, -R1", "this choice of operands for MOV"},
    {"MOV R0, R1, 0x3", "this choice of operands for MOV"},
    {"FADD R0, R1.H0_H0, R2", "this choice of operands for FADD"},
    {"MOV R0, c[0x4][0x8]", "the operand c[0x4][0x8]"},
    {"S2R R0, SR_CLOCKLO", "the operand SR_CLOCKLO"},
    {"HADD2.BF16_V2 R0, R1.F32, R2", "the operand R1.F32"},
    {"MOV R255, R1", "the operand R255"},
    {"@R0 EXIT", "the guard R0"},
};

START_TEST(what_is_not_modelled_is_named)
{
    char line[128];
    char wanted[128];
    snprintf(line, sizeof line, "0 0 %s\n", refusals[_i].text);
    snprintf(wanted, sizeof wanted, "%s is not modelled", refusals[_i].problem);
    sass_instruction in;
    sass_text problem;
    ck_assert(!decode(line, &in, &problem) && !in.form);
    ck_assert_str_eq(problem.text, wanted);
}
END_TEST

/* The kernels that mixtrain launches are linked in, each for every architecture that was built. */
static bool is_product_kernel(const sass_listed *listed)
{
    return !memmem(listed->name, listed->name_length, "test_data", strlen("test_data"));
}

/* A run decodes only what it reaches. */
START_TEST(every_instruction_of_the_product_is_modelled)
{
    int kernels = 0;
    for (sass_listed listed = {0}; sass_next_listed(&listed);) {
        sass_kernel kernel = listed.kernel;
        sass_set_code(&kernel, listed.code, listed.code_bytes);
        for (int i = 0; i < kernel.instruction_count && is_product_kernel(&listed); i++) {
            sass_text problem;
            if (!sass_decode(&kernel.instructions[i], &problem))
                ck_abort_msg("%.*s, sm_%d: %s: %s", (int)listed.name_length, listed.name, kernel.architecture,
                             sass_instruction_text(&kernel.instructions[i]).text, problem.text);
        }
        kernels += is_product_kernel(&listed) && kernel.instruction_count > 0;
        free(kernel.instructions);
    }
    ck_assert_int_gt(kernels, 50);
}
END_TEST

static void check_damaged(const sass_instruction *whole, uint64_t *state)
{
    static const char alphabet[] = "RUPZTBS0123456789xc.,[]+-~!|@ _";
    char line[sizeof(sass_text) + 16];
    int length = snprintf(line, sizeof line, "0 0 %s\n", sass_instruction_text(whole).text) - 1;
    int at = 4 + (int)(next_random(state) % (unsigned)(length - 4));
    bool is_foreign = next_random(state) % 4 == 0;
    line[at] = (char)(is_foreign ? '?' : alphabet[next_random(state) % (sizeof alphabet - 1)]);
    if (!is_foreign && next_random(state) % 4 == 0)
        line[at + 1] = '\n';
    sass_instruction in;
    sass_text problem;
    bool is_sound =
        !decode(line, &in, &problem) ? strstr(problem.text, " is not modelled") != NULL : !is_foreign;
    for (int i = 0; in.form && i < SASS_MAX_OPERANDS; i++)
        is_sound &=
            in.operands[i].index < (in.operands[i].kind == SASS_PREDICATE ? SASS_PREDICATES : SASS_REGISTERS);
    if (!is_sound)
        ck_abort_msg("%s", line);
}

/* A damaged line is refused, or else names only registers that exist. No foreign character is skipped. */
START_TEST(damaged_lines_are_never_misread)
{
    uint64_t state = (uint64_t)_i;
    int checked = 0;
    for (sass_listed listed = {0}; sass_next_listed(&listed);) {
        sass_kernel kernel = listed.kernel;
        sass_set_code(&kernel, listed.code, listed.code_bytes);
        for (int i = 0; i < 100; i++, checked++)
            check_damaged(&kernel.instructions[next_random(&state) % (unsigned)kernel.instruction_count],
                          &state);
        free(kernel.instructions);
    }
    ck_assert_int_gt(checked, 10000);
}
END_TEST

void add_decode_tests(Suite *suite)
{
    TCase *tests = tcase_create("decoding");
    tcase_add_test(tests, operands_and_scheduling_fields_are_placed);
    tcase_add_loop_test(tests, what_is_not_modelled_is_named, 0, COUNT(refusals));
    tcase_add_test(tests, every_instruction_of_the_product_is_modelled);
    tcase_add_loop_test(tests, damaged_lines_are_never_misread, 0, 3);
    suite_add_tcase(suite, tests);
}
