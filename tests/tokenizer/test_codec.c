/* test_codec.c - the public functions, on a tokenizer fitted to waves. */
#include "base/error.h"
#include "base/random.h"
#include "support/allocations.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <math.h>

enum { CHUNKS = 64, STEPS = 12, DIMS = 5, VALUES = STEPS * DIMS, WIDTH = 96, IDS = 400 };
enum { LM_IDS = 5000, SKIP = 128 };

static const int32_t prefix[] = {2, 40, 41}, suffix[] = {42, 1};
static const mt_framing framing = {WIDTH, prefix, suffix, MT_COUNT(prefix), MT_COUNT(suffix), LM_IDS, SKIP};

static float actions[CHUNKS * VALUES], decoded[VALUES];
static int32_t tokens[CHUNKS * WIDTH];
static bool mask[CHUNKS * WIDTH], code_mask[CHUNKS * WIDTH];
static const mt_token_rows rows = {tokens, mask, code_mask};
static mt_tokenizer *tokenizer;
static mt_codec *codec;
static mt_token_losses losses;
static mt_error err;

static void set_up(void)
{
    mt_random random = mt_random_start(1, "waves", 0);
    for (int wave = 0; wave < CHUNKS * DIMS; wave++) {
        const double phase = mt_random_uniform(&random, 0, 7);
        const double rate = mt_random_uniform(&random, 0, 0.4);
        for (int t = 0; t < STEPS; t++)
            actions[wave / DIMS * VALUES + t * DIMS + wave % DIMS] = (float)sin(phase + rate * t);
    }
    losses = (mt_token_losses){0};
    mt_assert_ok(mt_tokenizer_fit(&tokenizer, actions, CHUNKS, STEPS, DIMS, 10, IDS, &err), err);
    mt_assert_ok(mt_codec_create(&codec, tokenizer, STEPS, DIMS, &framing, &err), err);
}

static void tear_down(void)
{
    mt_codec_destroy(codec);
    mt_tokenizer_destroy(tokenizer);
}

static int64_t length_of(const bool *row)
{
    int64_t length = 0;
    for (int i = 0; i < WIDTH; i++)
        length += row[i];
    return length;
}

/* The transform keeps lengths, so each coefficient's 0.5/scale bounds this too. */
static double rms_error(const float *wanted)
{
    double squares = 0;
    for (int i = 0; i < VALUES; i++)
        squares += pow(decoded[i] - wanted[i], 2);
    return sqrt(squares / VALUES);
}

START_TEST(a_batch_goes_there_and_back_with_no_allocation)
{
    double worst = 0;
    const mt_allocations before = mt_allocations_so_far();
    mt_status status = mt_codec_encode(codec, actions, CHUNKS, rows, &losses, &err);
    for (int64_t chunk = 0; chunk < CHUNKS && status == MT_OK; chunk++) {
        status = mt_codec_decode(codec, tokens + chunk * WIDTH, WIDTH, false, decoded, &losses, &err);
        worst = fmax(worst, rms_error(actions + chunk * VALUES));
    }
    const mt_allocations after = mt_allocations_so_far();
    mt_assert_ok(status, err);
    ck_assert_int_gt(before.mallocs, 0);
    ck_assert_int_eq(after.mallocs + after.mappings, before.mallocs + before.mappings);
    ck_assert_double_lt(worst, 0.05);
    ck_assert_mem_eq(&losses, &(mt_token_losses){0}, sizeof losses);
    ck_assert_int_eq(mt_tokenizer_size(tokenizer), IDS);
}
END_TEST

START_TEST(a_row_is_prefix_mapped_ids_suffix_and_zeros)
{
    int32_t ids[WIDTH] = {0};
    mt_codec *bare = NULL;
    memset(tokens, 0xff, sizeof tokens);
    mt_assert_ok(mt_codec_create(&bare, tokenizer, STEPS, DIMS, &(mt_framing){WIDTH}, &err), err);
    mt_assert_ok(mt_codec_encode(bare, actions, 1, (mt_token_rows){ids}, &losses, &err), err);
    mt_assert_ok(mt_codec_encode(codec, actions, 1, rows, &losses, &err), err);
    const int64_t end = MT_COUNT(prefix) + length_of(code_mask);
    ck_assert(memcmp(tokens, prefix, sizeof prefix) == 0 && memcmp(tokens + end, suffix, sizeof suffix) == 0);
    for (int64_t i = MT_COUNT(prefix); i < WIDTH; i++) {
        ck_assert_int_eq(code_mask[i], i < end);
        ck_assert_int_eq(mask[i], i < end + MT_COUNT(suffix));
        ck_assert(code_mask[i] ? tokens[i] == LM_IDS - 1 - SKIP - ids[i - MT_COUNT(prefix)]
                               : mask[i] || tokens[i] == 0);
    }
    mt_codec_destroy(bare);
}
END_TEST

START_TEST(a_row_is_cut_only_if_that_is_allowed_and_then_counted)
{
    int32_t cut[WIDTH];
    mt_codec *narrow = NULL;
    mt_framing tight = framing;
    const int64_t lack = _i / 2;
    mt_assert_ok(mt_codec_encode(codec, actions, 1, rows, &losses, &err), err);
    tight.max_tokens = length_of(mask) - lack;
    tight.allow_truncation = _i % 2;
    mt_assert_ok(mt_codec_create(&narrow, tokenizer, STEPS, DIMS, &tight, &err), err);
    const mt_status status = mt_codec_encode(narrow, actions, 1, (mt_token_rows){cut}, &losses, &err);
    mt_codec_destroy(narrow);
    if (lack > 0 && !tight.allow_truncation) {
        mt_assert_fails(status, err, MT_BAD_INPUT, "chunk 0: takes");
        return;
    }
    mt_assert_ok(status, err);
    ck_assert_mem_eq(cut, tokens, (size_t)tight.max_tokens * sizeof *cut);
    ck_assert_int_eq(losses.truncated_chunks, lack > 0);
}
END_TEST

START_TEST(a_generated_row_may_lack_or_repeat_its_prefix)
{
    float wanted[VALUES];
    mt_assert_ok(mt_codec_encode(codec, actions, 1, rows, &losses, &err), err);
    mt_assert_ok(mt_codec_decode(codec, tokens, WIDTH, false, wanted, &losses, &err), err);
    int32_t repeated[WIDTH + 2] = {prefix[1], prefix[2]};
    memcpy(repeated + 2, tokens, WIDTH * sizeof *tokens);
    const int32_t *const starts[] = {tokens + 1, tokens + MT_COUNT(prefix), repeated};
    for (int i = 0; i < MT_COUNT(starts); i++) {
        mt_assert_ok(mt_codec_decode(codec, starts[i], WIDTH - 3, false, decoded, &losses, &err), err);
        ck_assert_double_eq(rms_error(wanted), 0);
    }
}
END_TEST

START_TEST(a_framing_that_could_be_ids_is_not_decoded)
{
    static const int32_t some[] = {IDS, IDS - 1};
    const mt_framing unclear[] = {
        {WIDTH, some, NULL, 2}, {WIDTH, some + 1, NULL, 1}, {WIDTH, NULL, some + 1, 0, 1}};
    mt_codec *other = NULL;
    mt_assert_ok(mt_codec_create(&other, tokenizer, STEPS, DIMS, &unclear[_i], &err), err);
    mt_assert_ok(mt_codec_encode(other, actions, 1, rows, &losses, &err), err);
    mt_assert_fails(mt_codec_decode(other, tokens, length_of(mask), true, decoded, &losses, &err), err,
                    MT_BAD_INPUT, "could be ids");
    mt_codec_destroy(other);
}
END_TEST

START_TEST(fitting_names_an_outlier_below)
{
    mt_tokenizer *other = NULL;
    for (int t = 0; t < STEPS; t++)
        actions[3 * VALUES + t * DIMS + 4] = -1600;
    mt_assert_fails(mt_tokenizer_fit(&other, actions, CHUNKS, STEPS, DIMS, 10, IDS, &err), err, MT_BAD_INPUT,
                    "the level -55426 of chunk 3, column 4");
}
END_TEST

START_TEST(a_wrong_count_is_refused_unless_relaxed)
{
    mt_assert_ok(mt_codec_encode(codec, actions, 1, rows, &losses, &err), err);
    const int64_t fewer = MT_COUNT(prefix) + length_of(code_mask) - 1;
    mt_assert_fails(mt_codec_decode(codec, tokens, fewer, false, decoded, &losses, &err), err, MT_BAD_INPUT,
                    "expected 12 x 5 = 60");
    mt_assert_ok(mt_codec_decode(codec, tokens, fewer, true, decoded, &losses, &err), err);
    ck_assert_int_eq(losses.miscounted_chunks, 1);
    ck_assert_double_lt(rms_error(actions), 0.1);
    tokens[5] = LM_IDS - SKIP;
    mt_assert_fails(mt_codec_decode(codec, tokens, WIDTH, false, decoded, &losses, &err), err, MT_BAD_INPUT,
                    "token 5 is 4872");
    mt_assert_ok(mt_codec_decode(codec, tokens, WIDTH, true, decoded, &losses, &err), err);
    ck_assert_double_eq(rms_error((const float[VALUES]){0}), 0);
}
END_TEST

static const struct {
    float value;
    const char *words;
} unusable[] = {
    {NAN, "chunk 3: step 7, column 2 is nan"},        {INFINITY, "chunk 3: step 7, column 2 is inf"},
    {-INFINITY, "chunk 3: step 7, column 2 is -inf"}, {1e7F, "chunk 3: column 2 gives the level"},
    {3e38F, "chunk 3: column 2 gives the level"},
};

START_TEST(an_unusable_action_is_refused_by_its_place)
{
    mt_tokenizer *other = NULL;
    actions[3 * VALUES + 7 * DIMS + 2] = unusable[_i].value;
    mt_assert_fails(mt_codec_encode(codec, actions, CHUNKS, rows, &losses, &err), err, MT_BAD_INPUT,
                    unusable[_i].words);
    mt_assert_fails(mt_tokenizer_fit(&other, actions, CHUNKS, STEPS, DIMS, 10, IDS, &err), err, MT_BAD_INPUT,
                    isfinite(unusable[_i].value) ? "level" : unusable[_i].words);
}
END_TEST

/* Symbols of 2, 3 and 4 bytes, which fitting never saw. */
START_TEST(far_above_the_fitted_range_nothing_is_lost_and_below_it_clamps_count)
{
    const float heights[DIMS] = {10, 500, 20000};
    for (int i = 0; i < 2 * VALUES; i++)
        actions[i] = i < VALUES ? heights[i % DIMS] : -heights[i % DIMS];
    mt_assert_ok(mt_codec_encode(codec, actions, 2, rows, &losses, &err), err);
    ck_assert_int_eq(losses.clamped_coefficients, 3);
    mt_assert_ok(mt_codec_decode(codec, tokens, WIDTH, false, decoded, &losses, &err), err);
    ck_assert_double_lt(rms_error(actions), 0.05);
}
END_TEST

START_TEST(a_saved_tokenizer_gives_the_same_ids)
{
    static int32_t again[MT_COUNT(tokens)];
    mt_tokenizer *loaded = NULL;
    mt_codec *other = NULL;
    mt_assert_ok(mt_tokenizer_save(tokenizer, mt_scratch_path("new/folder"), &err), err);
    mt_assert_ok(mt_tokenizer_load(&loaded, mt_scratch_path("new/folder"), &err), err);
    mt_assert_ok(mt_codec_create(&other, loaded, STEPS, DIMS, &framing, &err), err);
    mt_assert_ok(mt_codec_encode(codec, actions, CHUNKS, rows, &losses, &err), err);
    mt_assert_ok(mt_codec_encode(other, actions, CHUNKS, (mt_token_rows){again}, &losses, &err), err);
    ck_assert_mem_eq(again, tokens, sizeof again);
    mt_codec_destroy(other);
    mt_tokenizer_destroy(loaded);
}
END_TEST

/* FAST's fitting makes such an entry. */
START_TEST(an_entry_of_nul_is_read_and_written)
{
    mt_tokenizer *loaded = NULL;
    mt_scratch_write("processor_config.json", "{\"scale\": 10, \"min_token\": -3}");
    mt_scratch_write("tokenizer.json", "{\"pre_tokenizer\": {\"type\": \"ByteLevel\", \"add_prefix_space\": "
                                       "false}, \"model\": {\"type\": \"BPE\", "
                                       "\"vocab\": {\"\\u0000\": 0, \"\\\\u0000\": 1}, \"merges\": []}}");
    mt_assert_ok(mt_tokenizer_load(&loaded, mt_scratch_path("."), &err), err);
    mt_assert_ok(mt_tokenizer_save(loaded, mt_scratch_path("copy"), &err), err);
    const char *text = mt_scratch_read(mt_scratch_path("copy/tokenizer.json"), NULL);
    ck_assert_msg(strstr(text, "\"\\u0000\": 0") && strstr(text, "\"\\\\u0000\": 1"), "%s", text);
    mt_tokenizer_destroy(loaded);
}
END_TEST

START_TEST(sizes_that_cannot_work_are_refused)
{
    mt_codec *other = NULL;
    mt_tokenizer *fitted = NULL;
    mt_assert_fails(mt_codec_create(&other, tokenizer, 0, DIMS, &framing, &err), err, MT_BAD_INPUT,
                    "0 steps");
    mt_assert_fails(mt_codec_create(&other, tokenizer, 4096, INT64_MAX, &framing, &err), err, MT_BAD_INPUT,
                    "cut it shorter");
    mt_assert_fails(mt_codec_create(&other, tokenizer, STEPS, DIMS, &(mt_framing){3, prefix, NULL, 3}, &err),
                    err, MT_BAD_INPUT, "no room after a prefix of 3");
    mt_assert_fails(mt_codec_create(&other, tokenizer, STEPS, DIMS,
                                    &(mt_framing){9, .lm_vocab_size = IDS, .skip = 1}, &err),
                    err, MT_BAD_INPUT, "400 ids");
    mt_assert_fails(mt_tokenizer_fit(&fitted, actions, CHUNKS, STEPS, DIMS, 10, 255, &err), err, MT_BAD_INPUT,
                    "vocab_size 255");
    mt_assert_fails(mt_tokenizer_fit(&fitted, actions, CHUNKS, STEPS, DIMS, NAN, IDS, &err), err,
                    MT_BAD_INPUT, "scale nan");
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("codec");
    TCase *tests = tcase_create("codec");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_batch_goes_there_and_back_with_no_allocation);
    tcase_add_test(tests, a_row_is_prefix_mapped_ids_suffix_and_zeros);
    tcase_add_loop_test(tests, a_row_is_cut_only_if_that_is_allowed_and_then_counted, 0, 8);
    tcase_add_test(tests, a_generated_row_may_lack_or_repeat_its_prefix);
    tcase_add_loop_test(tests, a_framing_that_could_be_ids_is_not_decoded, 0, 3);
    tcase_add_test(tests, fitting_names_an_outlier_below);
    tcase_add_test(tests, a_wrong_count_is_refused_unless_relaxed);
    tcase_add_loop_test(tests, an_unusable_action_is_refused_by_its_place, 0, MT_COUNT(unusable));
    tcase_add_test(tests, far_above_the_fitted_range_nothing_is_lost_and_below_it_clamps_count);
    tcase_add_test(tests, a_saved_tokenizer_gives_the_same_ids);
    tcase_add_test(tests, an_entry_of_nul_is_read_and_written);
    tcase_add_test(tests, sizes_that_cannot_work_are_refused);
    suite_add_tcase(suite, tests);
    return suite;
}
