/* test_stages.c - each stage of encoding against its definition, worked out the slow way. */
#include "base/random.h"
#include "format/utf8.h"
#include "support/scratch.h"
#include "support/suite.h"
#include "tokenizer/merge.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_RUNS = 12, MOST_IN_RUN = 20, MOST_BYTES = MT_UTF8_BYTES * MOST_RUNS * MOST_IN_RUN };
enum { VOCABULARIES = 300, PIECES = 60 };

/* Around the blocks of 8 frequencies and 4 columns, and with a middle step or none. */
static const int64_t shapes[][2] = {{1, 1}, {2, 3}, {7, 4}, {8, 5}, {9, 8}, {16, 7}, {17, 9}, {50, 19}};

START_TEST(the_transform_is_the_sum_of_cosines_and_goes_back)
{
    const int64_t steps = shapes[_i][0];
    const int64_t dims = shapes[_i][1];
    mt_random random = mt_random_start(1, "dct", 0);
    float values[50 * 19] = {0};
    float back[MT_COUNT(values)];
    mt_heap heap = {0};
    mt_dct dct;
    mt_error err;
    for (int64_t i = 0; i < steps * dims; i++)
        values[i] = (float)mt_random_normal(&random);
    mt_assert_ok(mt_dct_start(&dct, steps, dims, &heap, &err), err);
    mt_dct_forward(&dct, values);
    mt_dct_inverse(&dct, back);
    for (int64_t k = 0; k < steps; k++) {
        for (int64_t d = 0; d < dims; d++) {
            double sum = 0;
            for (int64_t t = 0; t < steps; t++)
                sum += values[t * dims + d] * cos(M_PI * ((double)t + 0.5) * (double)k / (double)steps);
            ck_assert_double_eq_tol(dct.coefficients[k * dct.stride + d],
                                    sum * sqrt((k ? 2 : 1) / (double)steps), 1e-12);
            ck_assert_float_eq(back[k * dims + d], values[k * dims + d]);
        }
    }
    mt_heap_free(&heap);
}
END_TEST

START_TEST(ties_round_to_even)
{
    static const float actions[] = {0.25F, 0.75F, 1.25F, -0.25F, -0.75F, -1.25F, 0.26F};
    static const int32_t levels[] = {0, 2, 2, 0, -2, -2, 1};
    mt_symbol_run runs[MT_COUNT(actions)];
    mt_heap heap = {0};
    mt_dct dct;
    mt_error err;
    int64_t count = 0;
    mt_assert_ok(mt_dct_start(&dct, 1, MT_COUNT(actions), &heap, &err), err);
    mt_assert_ok(mt_quantize(&dct, actions, 2, runs, &count, &err), err);
    ck_assert_int_eq(count, MT_COUNT(levels));
    for (int i = 0; i < MT_COUNT(levels); i++)
        ck_assert_int_eq(runs[i].symbol, levels[i]);
    mt_heap_free(&heap);
}
END_TEST

static const char *const split_texts[] = {
    "aab|11|!?", "a| b| 1| !", "a|  | b", "a|   ",     "a|\t|b",   "\t\n| a",    "it|'s|'ll|s",
    "'|rx",      "'re|'ve|'m", "!'|s",    " '|t|'d|'", "a|'|S|'t", "\t |\t|1| ", "'|l",
};

/* With equal neighbours as one run, and each on its own, as clamping leaves them. */
START_TEST(pieces_follow_the_text_rule)
{
    const char *wanted = split_texts[_i / 2];
    mt_symbol_run runs[32];
    mt_symbol_run piece[MT_COUNT(runs)];
    mt_symbol_run *end = runs;
    for (const char *c = wanted; *c; c++) {
        if (_i % 2 && end > runs && end[-1].symbol == *c)
            end[-1].count++;
        else if (*c != '|')
            *end++ = (mt_symbol_run){*c, 1};
    }
    char got[64];
    char *out = got;
    mt_symbol_text text = {runs, end};
    for (int64_t count; (count = mt_take_piece(&text, piece)); *out++ = '|')
        for (int64_t i = 0; i < count; out += piece[i++].count)
            memset(out, piece[i].symbol, (size_t)piece[i].count);
    ck_assert(out > got);
    out[-1] = 0;
    ck_assert_str_eq(got, wanted);
}
END_TEST

static const char classes_file[] = "../shared/vectors/action_tokens/symbol_classes.json";

START_TEST(classes_are_those_of_the_text_rule)
{
    static const char *const names[] = {[MT_LETTER] = "letter", [MT_NUMBER] = "number", [MT_SPACE] = "space"};
    static uint8_t wanted[0xd800];
    json_t *file = NULL;
    mt_error err;
    mt_assert_ok(mt_json_load(mt_source_path(classes_file), &file, &err), err);
    for (int kind = MT_LETTER; kind <= MT_SPACE; kind++) {
        const json_t *ranges = json_object_get(file, names[kind]);
        for (size_t i = 0; i < json_array_size(ranges); i++) {
            int first = 0;
            int last = 0;
            ck_assert_int_eq(json_unpack(json_array_get(ranges, i), "[ii]", &first, &last), 0);
            memset(wanted + first, kind, (size_t)last - (size_t)first + 1);
        }
    }
    json_decref(file);
    int32_t symbol = 0;
    while (symbol < MT_COUNT(wanted) && mt_class_of(symbol) == wanted[symbol])
        symbol++;
    ck_assert_int_eq(symbol, MT_COUNT(wanted));
}
END_TEST

/* Of one, two and three bytes, some of which they have in common. */
static const int32_t alphabet[] = {'a', 'b', 0x161, 0x162, 0x1a2, 0x2162};

static void add_entry(json_t *vocab, json_t *spellings, json_t *spelling)
{
    if (!json_object_get(vocab, json_string_value(spelling)))
        json_object_set_new(vocab, json_string_value(spelling),
                            json_integer((json_int_t)json_object_size(vocab)));
    json_array_append_new(spellings, spelling);
}

static bool is_listed(const json_t *merges, const char *const halves[2])
{
    json_t *merge = json_pack("[ss]", halves[0], halves[1]);
    bool found = false;
    for (size_t i = 0; i < json_array_size(merges); i++)
        found |= json_equal(merge, json_array_get(merges, i));
    json_decref(merge);
    return found;
}

/* Shuffling the merges makes some come before those that make their halves. */
static mt_tokenizer *random_tokenizer(mt_random *random, int64_t symbols, bool is_shuffled)
{
    json_t *vocab = json_object();
    json_t *spellings = json_array();
    json_t *merges = json_array();
    for (int64_t i = 0; i < symbols; i++) {
        char bytes[MT_UTF8_BYTES];
        const char *end = mt_utf8_put(bytes, (uint32_t)alphabet[i]);
        for (const char *byte = bytes; byte < end; byte++) {
            char spelling[MT_UTF8_BYTES + 1] = {0};
            mt_utf8_put(spelling, mt_spelling_of((uint8_t)*byte));
            add_entry(vocab, spellings, json_string(spelling));
        }
    }
    for (int64_t count = 0, most = mt_random_below(random, 150); count < most; count++) {
        const int64_t listed = (int64_t)json_array_size(merges);
        const int64_t among = 1 + mt_random_below(random, (int64_t)json_array_size(spellings));
        const int64_t left = mt_random_below(random, among);
        const int64_t rights[] = {left, (left + 1) % among, mt_random_below(random, among)};
        const char *halves[] = {
            json_string_value(json_array_get(spellings, (size_t)left)),
            json_string_value(json_array_get(spellings, (size_t)rights[mt_random_below(random, 3)]))};
        if (is_listed(merges, halves))
            continue;
        add_entry(vocab, spellings, json_pack("s+", halves[0], halves[1]));
        json_array_insert_new(merges, (size_t)(is_shuffled ? mt_random_below(random, listed + 1) : listed),
                              json_pack("[ss]", halves[0], halves[1]));
    }
    json_decref(spellings);
    mt_tokenizer *tokenizer = NULL;
    mt_error err;
    mt_assert_ok(mt_tokenizer_own(&tokenizer,
                                  json_pack("{s:i, s:i, s:o, s:o}", "scale", 1, "min_token", 0, "vocab",
                                            vocab, "merges", merges),
                                  &err),
                 err);
    return tokenizer;
}

static bool join_first_pair(const mt_tokenizer *t, int32_t *ids, int64_t count)
{
    for (const mt_merge *merge = t->merges; merge < t->merges + t->merge_count; merge++) {
        for (int64_t i = 0; i + 1 < count; i++) {
            if (ids[i] == merge->left && ids[i + 1] == merge->right) {
                memmove(ids + i, ids + i + 1, (size_t)(count - i - 1) * sizeof *ids);
                ids[i] = merge->joined;
                return true;
            }
        }
    }
    return false;
}

static int64_t merge_slowly(const mt_tokenizer *t, const mt_symbol_run *piece, int64_t runs, int32_t *ids)
{
    int64_t count = 0;
    for (const mt_symbol_run *run = piece; run < piece + runs; run++) {
        char bytes[MT_UTF8_BYTES];
        const int64_t size = mt_utf8_put(bytes, (uint32_t)run->symbol) - bytes;
        for (int64_t i = 0; i < run->count * size; i++)
            ids[count++] = t->id_of_byte[(uint8_t)bytes[i % size]];
    }
    while (join_first_pair(t, ids, count))
        count--;
    return count;
}

START_TEST(merging_runs_is_merging_a_pair_at_a_time)
{
    int64_t joined = 0;
    for (int index = 0; index < VOCABULARIES; index++) {
        mt_random random = mt_random_start((uint64_t)_i, "merges", (uint64_t)index);
        const int64_t symbols = 1 + index % MT_COUNT(alphabet);
        mt_tokenizer *t = random_tokenizer(&random, symbols, _i);
        mt_merger merger;
        mt_error err;
        mt_assert_ok(mt_merger_start(&merger, t, (int64_t)MOST_RUNS * MOST_IN_RUN, &t->heap, &err), err);
        for (int attempt = 0; attempt < PIECES; attempt++) {
            mt_symbol_run piece[MOST_RUNS];
            int32_t got[MOST_BYTES];
            int32_t wanted[MOST_BYTES];
            const int64_t runs = 1 + mt_random_below(&random, MOST_RUNS);
            for (int64_t i = 0; i < runs; i++) {
                piece[i].symbol = alphabet[mt_random_below(&random, symbols)];
                piece[i].count = 1 + (int32_t)mt_random_below(&random, attempt % 2 ? 2 : MOST_IN_RUN);
            }
            const int64_t count = merge_slowly(t, piece, runs, wanted);
            if (mt_merge_piece(&merger, piece, runs, got, NULL) != count ||
                memcmp(got, wanted, (size_t)count * sizeof *got) != 0)
                ck_abort_msg("vocabulary %d, piece %d", index, attempt);
            joined += count > 0 && t->entries[wanted[0]].size > 3;
        }
        mt_tokenizer_destroy(t);
    }
    ck_assert_int_gt(joined, VOCABULARIES * PIECES / 10);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("stages of the tokenizer");
    TCase *tests = tcase_create("stages");
    tcase_add_loop_test(tests, the_transform_is_the_sum_of_cosines_and_goes_back, 0, MT_COUNT(shapes));
    tcase_add_test(tests, ties_round_to_even);
    tcase_add_loop_test(tests, pieces_follow_the_text_rule, 0, 2 * MT_COUNT(split_texts));
    if (mt_source_has(classes_file))
        tcase_add_test(tests, classes_are_those_of_the_text_rule);
    else
        mt_report_skipped(1, "there is no ../shared/vectors beside the source folder");
    tcase_add_loop_test(tests, merging_runs_is_merging_a_pair_at_a_time, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
