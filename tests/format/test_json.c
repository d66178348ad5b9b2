/* test_json.c - JSON as editors and Python save it, and the position of each mistake. */
#include "builder.h"
#include "format/json.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <uchar.h>
#include <unistd.h>

static mt_error err;

static void assert_loads_as(const char *path, const char *strict)
{
    json_t *got = NULL;
    mt_assert_ok(mt_json_load(path, &got, &err), err);
    json_t *want = json_loads(strict, JSON_DECODE_ANY, NULL);
    ck_assert_msg(json_equal(got, want), "%s differs from %s", json_dumps(got, JSON_ENCODE_ANY), strict);
    json_decref(want);
    json_decref(got);
}

static const char *const accepted[][2] = {
    {"\xef\xbb\xbf{\"a\": 1}", "{\"a\": 1}"},
    {"{\r\n\t\"rate\": 1e-4\r\n}\r\n", "{\"rate\": 0.0001}"},
    {"[NaN,Infinity,-Infinity,-1,NaN]", "[null, null, null, -1, null]"},
    {"[\"NaN\", \"\\\"NaN\", \"\\\\\", NaN]", "[\"NaN\", \"\\\"NaN\", \"\\\\\", null]"},
    {"[1000000000000000019884624838656, -9223372036854775809]", "[1e30, -9223372036854775808.0]"},
    {"[9223372036854775807, 0.10000000000000000000000, 100000000000000000000.0]",
     "[9223372036854775807, 0.1, 1e20]"},
    {"[\"100000000000000000000\", \"my data/scène.npz\"]",
     "[\"100000000000000000000\", \"my data/sc\\u00e8ne.npz\"]"},
    {"7", "7"},
};

START_TEST(variant_loads_as_strict_json)
{
    assert_loads_as(mt_scratch_write("a.json", accepted[_i][0]), accepted[_i][1]);
}
END_TEST

START_TEST(utf16_loads_in_either_order_with_or_without_a_mark)
{
    static const char16_t text[] = u"\ufeff[\"é京🚗\", NaN]\r\n";
    bool big_endian = _i & 1;
    buffer file = {0};
    for (const char16_t *unit = text + (_i >> 1); *unit; unit++)
        buffer_add_number(&file, big_endian ? __builtin_bswap16(*unit) : *unit, 2);
    assert_loads_as(mt_scratch_write_bytes("a.json", file.data, file.size), "[\"é京🚗\", null]");
    json_t *value = NULL;
    mt_assert_fails(mt_json_load(mt_scratch_write_bytes("a.json", file.data, file.size - 1), &value, &err),
                    err, MT_BAD_INPUT, "odd size");
    buffer_free(&file);
}
END_TEST

/* Half of the pair 0xd83d 0xde97: the first, the second, and the first as the file's last unit. */
static const char16_t lone_surrogates[][10] = {
    {'[', '\n', '"', 0x4eac, 0xd83d, 0x4eac, '"', ']'},
    {'[', '\n', '"', 0x4eac, 0xde97, 0xd83d, 0xde97, '"', ']'},
    {'[', '\n', '"', 0x4eac, 0xd83d},
};

START_TEST(lone_surrogate_in_utf16_is_located)
{
    buffer file = {0};
    for (const char16_t *unit = lone_surrogates[_i / 2]; *unit; unit++)
        buffer_add_number(&file, _i % 2 ? __builtin_bswap16(*unit) : *unit, 2);
    json_t *value = NULL;
    mt_assert_fails(mt_json_load(mt_scratch_write_bytes("a.json", file.data, file.size), &value, &err), err,
                    MT_BAD_INPUT, "line 2, column 2: unable to decode byte 0xed");
    buffer_free(&file);
}
END_TEST

static const char *const refused[][3] = {
    {"{\r\n \"a\": 1\r\n \"b\": 2}", "a.json: line 3, column 4", "'}' expected"},
    {"{\"a\": 1,\n \"a\": 2}", "line 2, column 4", "keep only one"},
    {"{\"a\": 1,}", "line 1, column 9", "remove the comma"},
    {"[1,]", "line 1, column 4", "remove the comma"},
    {"[NaN,\nNaN, 100000000000000000000, ?, NaN]", "line 2, column 29", "invalid token"},
    {"\xef\xbb\xbf[\"é\", ?]", "line 1, column 7", "invalid token"},
    {"{'a': 1}", "line 1, column 2", "double quotes"},
    {"// settings\n{}", "line 1, column 1", "no comments"},
    {"{\"a\": True}", "line 1, column 10", "write true"},
    {"[\"C:\\data\"]", "line 1, column 6", "backslash"},
    {"[\"sc\xe8ne\"]", "line 1", "save the file as UTF-8"},
    {"[\"\\u0000\"]", "line 1", "NUL character"},
    {"{\"a\": [1", "line 1, column 8", "end of file"},
    {"{}\n{}", "line 2, column 1", "end of file expected"},
    {"", "a.json: is not JSON", "empty"},
    {"version https://git-lfs.github.com/spec/v1\n", "a.json: is not JSON", "git lfs pull"},
    {"PK\3\4", "a.json: is not JSON", "ZIP archive"},
};

START_TEST(mistake_is_located_and_explained)
{
    json_t *value = NULL;
    mt_status status = mt_json_load(mt_scratch_write("a.json", refused[_i][0]), &value, &err);
    mt_assert_fails(status, err, MT_BAD_INPUT, refused[_i][1]);
    mt_assert_fails(status, err, MT_BAD_INPUT, refused[_i][2]);
    ck_assert_ptr_null(value);
}
END_TEST

START_TEST(limits_are_stated)
{
    static char brackets[100000];
    memset(brackets, '[', sizeof brackets);
    const char *path = mt_scratch_write_bytes("a.json", brackets, sizeof brackets);
    json_t *value = NULL;
    mt_assert_fails(mt_json_load(path, &value, &err), err, MT_BAD_INPUT, "the limit is 2048 levels");
    ck_assert_int_eq(truncate(path, INT64_C(1) << 31), 0);
    mt_assert_fails(mt_json_load(path, &value, &err), err, MT_BAD_INPUT, "must be under 2 GiB");
}
END_TEST

static const struct {
    double value;
    const char *text;
} saved[] = {
    {0.1, "{\n  \"é\": 0.1\n}\n"},
    {0.1 + 0.2, "{\n  \"é\": 0.30000000000000004\n}\n"},
};

START_TEST(saved_number_is_short_and_exact)
{
    json_t *value = json_pack("{sf}", "é", saved[_i].value);
    const char *path = mt_scratch_path("a.json");
    mt_assert_ok(mt_json_save(path, value, &err), err);
    ck_assert_str_eq(mt_scratch_read(path, NULL), saved[_i].text);
    mt_assert_fails(mt_json_save(mt_scratch_path("absent/a.json"), value, &err), err, MT_IO_ERROR,
                    "absent/a.json");
    json_decref(value);
}
END_TEST

START_TEST(kinds_have_plain_names)
{
    static const char *const names[] = {"an object", "a list", "text", "a number", "a number",
                                        "true",      "false",  "null", "nothing"};
    json_t *values = json_loads("[{}, [], \"\", 1, 1.5, true, false, null]", 0, NULL);
    for (int i = 0; i < MT_COUNT(names); i++)
        ck_assert_str_eq(mt_json_kind(json_array_get(values, (size_t)i)), names[i]);
    json_decref(values);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("json");
    TCase *all = tcase_create("all");
    tcase_add_loop_test(all, variant_loads_as_strict_json, 0, MT_COUNT(accepted));
    tcase_add_loop_test(all, utf16_loads_in_either_order_with_or_without_a_mark, 0, 4);
    tcase_add_loop_test(all, lone_surrogate_in_utf16_is_located, 0, 2 * MT_COUNT(lone_surrogates));
    tcase_add_loop_test(all, mistake_is_located_and_explained, 0, MT_COUNT(refused));
    tcase_add_test(all, limits_are_stated);
    tcase_add_loop_test(all, saved_number_is_short_and_exact, 0, MT_COUNT(saved));
    tcase_add_test(all, kinds_have_plain_names);
    suite_add_tcase(suite, all);
    return suite;
}
