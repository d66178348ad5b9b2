/* warp_test.c - what lanes and warps do together, and the rules that a kernel must keep. */
#include "sass/tests/harness.h"

enum { LANES = 32 };
#define ONE_BLOCK(threads) \
    {1, 1, 1},             \
    {                      \
        threads, 1, 1      \
    }

START_TEST(every_thread_knows_its_place)
{
    uint64_t out[2][3][4][3][5][7];
    for (int turn = 0; start_next_card(&turn);) {
        run_launch(
            &(test_launch){indices_kernel(), {4, 3, 2}, {7, 5, 3}, .out = out, .out_bytes = sizeof out});
        static const uint64_t extents[] = {7, 5, 3, 4, 3, 2};
        for (uint64_t thread = 0; thread < sizeof out / sizeof(uint64_t); thread++) {
            uint64_t digits = 0;
            uint64_t found = 0;
            for (uint64_t axis = 0, rest = thread; axis < 6; rest /= extents[axis++])
                digits |= rest % extents[axis] << 4 * axis;
            memcpy(&found, (char *)out + thread * sizeof found, sizeof found);
            ck_assert_uint_eq(found, digits);
        }
    }
}
END_TEST

START_TEST(shuffles_stay_within_their_segments)
{
    int width = 4 << _i;
    uint64_t out[LANES];
    for (int turn = 0; start_next_card(&turn);) {
        run_launch(&(test_launch){shuffles_kernel(), ONE_BLOCK(LANES), .out = out, sizeof out, width});
        for (int lane = 0; lane < LANES; lane++) {
            int place = lane % width;
            ck_assert_int_eq(out[lane] & 255, lane - place + 3);
            ck_assert_int_eq(out[lane] >> 8 & 255, place >= 3 ? lane - 3 : lane);
            ck_assert_int_eq(out[lane] >> 16 & 255, place + 3 < width ? lane + 3 : lane);
            ck_assert_int_eq(out[lane] >> 24, lane ^ 3);
        }
    }
}
END_TEST

START_TEST(lanes_that_have_parted_meet_to_vote)
{
    uint64_t in[LANES];
    int32_t values[LANES] = {0};
    for (int lane = 0; lane < LANES; lane++)
        in[lane] = (uint64_t)(lane * 7 % 23 + lane % 2);
    for (int lane = 0; lane < LANES; lane++)
        for (uint64_t i = 0; i < in[lane]; i++)
            values[lane] += (int32_t)in[i] - 9;
    uint64_t out[LANES][4];
    for (int turn = 0; start_next_card(&turn);) {
        run_launch(&(test_launch){votes_kernel(), ONE_BLOCK(LANES), 0, in, sizeof in, out, sizeof out, 0});
        for (int lane = 1; lane < LANES; lane += 2) {
            uint32_t negative = 0;
            bool has_zero = false;
            int32_t sum = 0;
            int32_t least = INT32_MAX;
            for (int other = 1; other < LANES; other += 2) {
                negative |= (uint32_t)(values[other] < 0) << other;
                has_zero |= values[other] == 0;
                sum += values[other];
                least = values[other] < least ? values[other] : least;
            }
            const uint64_t wanted[] = {negative, has_zero ? 1 : 2, U(sum), U(least)};
            ck_assert_mem_eq(out[lane], wanted, sizeof wanted);
        }
    }
}
END_TEST

START_TEST(narrow_loads_extend_as_their_types_say)
{
    union {
        uint8_t bytes[2 * LANES];
        int16_t halves[LANES];
    } in;
    for (int i = 0; i < COUNT(in.bytes); i++)
        in.bytes[i] = (uint8_t)(i * 37);
    int64_t out[LANES];
    for (int turn = 0; start_next_card(&turn);) {
        run_launch(&(test_launch){narrow_accesses_kernel(), ONE_BLOCK(LANES), 0, &in, sizeof in, out,
                                  sizeof out, 0});
        for (int lane = 0; lane < LANES; lane++)
            ck_assert_int_eq(out[lane],
                             (int8_t)in.bytes[lane ^ 1] + in.halves[lane ^ 1] + in.bytes[lane ^ 2]);
    }
}
END_TEST

/* Small whole numbers, so that every order of summation gives the same. */
START_TEST(tiles_multiply_as_the_ptx_manual_says)
{
    enum { SIDE = 16, TRANSPOSES_B = 1, ZEROES_ODD_ROWS = 2 };
    float matrices[2][SIDE][SIDE];
    uint16_t in[2 * SIDE * SIDE];
    uint64_t state = 1;
    for (int i = 0; i < COUNT(in); i++) {
        float *value = &matrices[i / SIDE / SIDE][i / SIDE % SIDE][i % SIDE];
        uint32_t bits = 0;
        *value = (float)(next_random(&state) % 31) - 15;
        memcpy(&bits, value, sizeof bits);
        in[i] = (uint16_t)(bits >> 16);
    }
    float out[SIDE][SIDE];
    for (int turn = 0; start_next_card(&turn);) {
        run_launch(&(test_launch){tiles_kernel(), ONE_BLOCK(LANES), 0, in, sizeof in, out, sizeof out, _i});
        for (int m = 0; m < SIDE; m++)
            for (int n = 0; n < SIDE; n++) {
                float sum = 0;
                for (int k = 0; k < SIDE && (_i != ZEROES_ODD_ROWS || m % 2 == 0); k++)
                    sum += matrices[0][m][k] * (_i == TRANSPOSES_B ? matrices[1][n][k] : matrices[1][k][n]);
                ck_assert_float_eq(out[m][n], sum);
            }
    }
}
END_TEST

START_TEST(short_copies_fill_with_zeros_and_single_tiles_load_and_transpose)
{
    uint8_t in[LANES][16];
    uint8_t copied[LANES][16];
    for (int i = 0; i < LANES * 16; i++) {
        in[i / 16][i % 16] = (uint8_t)(i % 251 + 1);
        copied[i / 16][i % 16] = i % 16 < i / 16 % 17 ? in[i / 16][i % 16] : 0;
    }
    uint16_t rows[LANES][8];
    uint16_t out[LANES][4][2];
    memcpy(rows, copied, sizeof rows);
    for (int turn = 0; start_next_card(&turn);) {
        run_launch(
            &(test_launch){partial_tiles_kernel(), ONE_BLOCK(LANES), 0, in, sizeof in, out, sizeof out, 0});
        for (int i = 0; i < 2 * LANES; i++) {
            int row = i / 8;
            int column = i % 8;
            const uint16_t wanted[] = {rows[row][column], rows[8 + row][column], rows[24 + row][column],
                                       rows[24 + column][row]};
            for (int word = 0; word < 4; word++)
                ck_assert_uint_eq(out[i / 2][word][i % 2], wanted[word]);
        }
    }
}
END_TEST

static const struct {
    const void *(*kernel)(void);
    cudaError_t status;
    const char *words;
} rules[] = {
    {reads_past_the_end_kernel, cudaErrorIllegalAddress, "outside the declared ranges"},
    {reads_misaligned_kernel, cudaErrorMisalignedAddress, "not 16-byte aligned"},
    {writes_its_input_kernel, cudaErrorIllegalAddress, "declared read-only"},
    {overruns_shared_kernel, cudaErrorIllegalAddress, "outside the 256 of shared memory"},
    {misaligns_shared_kernel, cudaErrorMisalignedAddress, "not 8-byte aligned"},
    {reads_unwritten_shared_kernel, cudaErrorLaunchFailure, "poison in shared memory, offset 0"},
    {skips_a_barrier_kernel, cudaErrorLaunchFailure, "poison in shared memory"},
    {skips_a_copy_wait_kernel, cudaErrorLaunchFailure, "poison in shared memory"},
    {exits_before_mma_kernel, cudaErrorLaunchFailure, "all 32 lanes"},
    {shuffles_from_an_exited_lane_kernel, cudaErrorLaunchFailure, "reads lane 0, which does not take part"},
    {traps_kernel, cudaErrorLaunchFailure, "__trap"},
    {uses_an_atomic_kernel, cudaErrorIllegalInstruction, "the instruction ATOMG.E.EXCH"},
};

START_TEST(a_broken_rule_is_caught_and_a_kept_one_is_not)
{
    enum { THREADS = 64 };
    uint64_t in[THREADS] = {0};
    uint64_t out[THREADS];
    for (int broken = 0; broken < 2; broken++)
        for (int turn = 0; start_next_card(&turn);) {
            gpusim_settings()->trap_poison = true;
            cudaError_t status = try_launch(&(test_launch){
                rules[_i].kernel(), ONE_BLOCK(THREADS), 4 * THREADS, in, sizeof in, out, sizeof out, broken});
            const char *fault = gpusim_last_fault();
            if (broken)
                ck_assert_msg(status == rules[_i].status && strstr(fault, rules[_i].words), "%d: %s", status,
                              fault);
            else
                ck_assert_msg(status == cudaSuccess, "%s", fault);
        }
}
END_TEST

START_TEST(unwritten_global_memory_is_poison)
{
    uint64_t out[LANES];
    const test_launch copy = {
        reads_past_the_end_kernel(), ONE_BLOCK(LANES), 0, NULL, sizeof out, out, sizeof out, 0};
    for (int turn = 0; start_next_card(&turn);) {
        run_launch(&copy);
        ck_assert_uint_eq(out[LANES - 1], (uint64_t)GPUSIM_POISON << 32 | GPUSIM_POISON);
        gpusim_settings()->trap_poison = true;
        ck_assert(try_launch(&copy) != cudaSuccess && strstr(gpusim_last_fault(), "holds poison"));
    }
}
END_TEST

START_TEST(a_card_without_code_is_refused)
{
    uint64_t out = 0;
    gpusim_reset();
    gpusim_settings()->card = GPUSIM_SM_80;
    ck_assert_int_eq(try_launch(&(test_launch){traps_kernel(), ONE_BLOCK(1), .out = &out, sizeof out}),
                     cudaErrorNoKernelImageForDevice);
    ck_assert_ptr_nonnull(strstr(gpusim_last_fault(), "no machine code for sm_80"));
}
END_TEST

void add_warp_tests(Suite *suite)
{
    TCase *tests = tcase_create("warps");
    tcase_add_test(tests, every_thread_knows_its_place);
    tcase_add_loop_test(tests, shuffles_stay_within_their_segments, 0, 4);
    tcase_add_test(tests, lanes_that_have_parted_meet_to_vote);
    tcase_add_test(tests, narrow_loads_extend_as_their_types_say);
    tcase_add_loop_test(tests, tiles_multiply_as_the_ptx_manual_says, 0, 3);
    tcase_add_test(tests, short_copies_fill_with_zeros_and_single_tiles_load_and_transpose);
    tcase_add_loop_test(tests, a_broken_rule_is_caught_and_a_kept_one_is_not, 0, COUNT(rules));
    tcase_add_test(tests, unwritten_global_memory_is_poison);
    tcase_add_test(tests, a_card_without_code_is_refused);
    suite_add_tcase(suite, tests);
}
