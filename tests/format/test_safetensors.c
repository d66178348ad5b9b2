/* test_safetensors.c - read what the real library writes, refuse what it refuses, and write its layout. */
#include "builder.h"
#include "format/crc.h"
#include "format/safetensors.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <libdeflate.h>

#define TENSOR(name, type, shape, offsets) \
    "\"" name "\":{\"dtype\":\"" type "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static const char from_python[] = "tests/format/data/types.safetensors";

static mt_error err;
static mt_tensor_file *file;

static mt_status open_bytes(const void *data, size_t size)
{
    return mt_tensor_file_open(&file, mt_scratch_write_bytes("a.safetensors", data, size), &err);
}

START_TEST(file_from_python_loads)
{
    static const char *const types[] = {"float32", "bfloat16", "float16", "float64", "int8",   "int16",
                                        "int32",   "int64",    "uint8",   "uint16",  "uint32", "uint64"};
    mt_assert_ok(mt_tensor_file_open(&file, mt_source_path(from_python), &err), err);
    for (int i = 0; i < MT_COUNT(types); i++)
        assert_counts_from(mt_tensor_file_find(file, types[i]), "[2, 3, 4]", 0);
    assert_counts_from(mt_tensor_file_find(file, "bool"), "[2]", 0);
    assert_counts_from(mt_tensor_file_find(file, "scalar"), "[]", 0);
    assert_counts_from(mt_tensor_file_find(file, "empty"), "[0, 3]", 0);
    ck_assert_int_eq(mt_tensor_file_count(file), 15);
    ck_assert_str_eq(mt_tensor_file_name(file, 0), "bfloat16");
    ck_assert_str_eq(mt_tensor_file_name(file, 14), "uint8");
    ck_assert_str_eq(mt_tensor_file_metadata(file, "place"), "Zürich");
    ck_assert_ptr_null(mt_tensor_file_metadata(file, "time"));
    ck_assert_ptr_null(mt_tensor_file_find(file, "__metadata__"));
    mt_tensor_file_close(file);
}
END_TEST

/* Each header is followed by 8 bytes of data. */
static const char *const refusals[][2] = {
    {"{" TENSOR("w", "F32", "3", "0,12") "}", "is truncated: its tensors need 12 bytes, and it has 8"},
    {"{" TENSOR("w", "F32", "1", "0,4") "}", "is too long: its tensors need 4 bytes, and it has 8"},
    {"{" TENSOR("w", "F32", "1", "4,8") "}", "tensor w starts at 4, but those before it end at 0"},
    {"{" TENSOR("v", "F32", "2", "0,8") "," TENSOR("w", "F32", "1", "4,8") "}", "those before it end at 8"},
    {"{" TENSOR("w", "F32", "1", "0,4") "," TENSOR("w", "F32", "1", "4,8") "}", "duplicate"},
    {"{" TENSOR("w", "F16", "2", "0,8") "}", "tensor w: shape [2] needs 4 bytes, but its offsets span 8"},
    {"{" TENSOR("w", "F8_E4M3", "8", "0,8") "}", "unsupported type F8_E4M3; save it as F32"},
    {"{" TENSOR("w", "F32", "4611686018427387906", "0,8") "}", "impossibly large"},
    {"{" TENSOR("w", "F32", "1,-2", "0,8") "}", "axis 1 of its shape"},
    {"{" TENSOR("w", "F32", "1,1,1,1,1,1,1,1,2", "0,8") "}", "9 axes, and the limit is 8"},
    {"{" TENSOR("w", "F32", "2", "8,0") "}", "data_offsets"},
    {"{" TENSOR("w", "F32", "2", "-8,0") "}", "data_offsets"},
    {"{" TENSOR("w", "F32", "2", "0,8,8") "}", "data_offsets"},
    {"{\"w\":{\"dtype\":\"F32\"}}", "tensor w: has no \"shape\""},
    {"{\"w\":7}", "tensor w: has no \"dtype\""},
    {"{\"__metadata__\":{\"step\":7}}", "must map text to text"},
    {"{\"w\":", "corrupt at byte 5 of its header"},
    {"[]", "is not a safetensors file"},
};

START_TEST(bad_header_is_explained)
{
    buffer bytes = {0};
    buffer_add_number(&bytes, strlen(refusals[_i][0]), 8);
    buffer_add(&bytes, refusals[_i][0], strlen(refusals[_i][0]));
    buffer_add_number(&bytes, 0, 8);
    mt_assert_fails(open_bytes(bytes.data, bytes.size), err, MT_BAD_INPUT, refusals[_i][1]);
    ck_assert_ptr_eq(strstr(err.message, mt_scratch_path("a.safetensors")), err.message);
    ck_assert_ptr_null(file);
    buffer_free(&bytes);
}
END_TEST

#define BYTES(literal) literal, sizeof(literal) - 1

static const struct {
    const char *bytes;
    size_t size;
    const char *message;
} impostors[] = {
    {BYTES(""), "it is empty"},
    {BYTES("\2\0\0"), "only 3 bytes"},
    {BYTES("\100\0\0\0\0\0\0\0{}"), "its header needs 72 bytes, and it has 10"},
    {BYTES("\0\0\0\100\0\0\0\0{}"), "claims 1073741824 bytes, and the limit is 33554432"},
    {BYTES("\377\377\377\377\377\377\377\377{}"), "is not a safetensors file"},
    {BYTES("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"},
    {BYTES("\200\2\212\12l\374\234F\371 j\250P\31"), "old PyTorch checkpoint"},
};

START_TEST(other_file_is_named)
{
    mt_assert_fails(open_bytes(impostors[_i].bytes, impostors[_i].size), err, MT_BAD_INPUT,
                    impostors[_i].message);
}
END_TEST

START_TEST(pth_from_torch_gets_the_way_out)
{
    mt_assert_fails(mt_tensor_file_open(&file, mt_source_path("tests/format/data/weights.pth"), &err), err,
                    MT_BAD_INPUT,
                    "PyTorch .pth; load it in Python and write its weights with safetensors.torch");
}
END_TEST

START_TEST(written_bytes_follow_the_format)
{
    static const char header[] = "{\"__metadata__\":{\"step\":\"12\"}," TENSOR(
        "w", "F32", "2,2", "0,16") "," TENSOR("s", "F32", "", "16,20") "}";
    const mt_named_tensor tensors[] = {{"w", {2, {2, 2}}, (const float[]){1, 2, -1, 3, 4}, 3},
                                       {"s", {0}, (const float[]){5}}};
    const char *path = mt_scratch_path("a.safetensors");
    mt_assert_ok(mt_tensor_file_write(path, tensors, 2, &(mt_metadata){"step", "12"}, 1, &err), err);

    size_t length = strlen(header);
    size_t padded = (length + 7) / 8 * 8;
    buffer want = {0};
    buffer_add_number(&want, padded, 8);
    buffer_add(&want, header, length);
    buffer_add(&want, "       ", padded - length);
    buffer_add(&want, (const float[]){1, 2, 3, 4, 5}, 20);
    size_t size = 0;
    const char *got = mt_scratch_read(path, &size);
    ck_assert_uint_eq(size, want.size);
    ck_assert_mem_eq(got, want.data, size);
    buffer_free(&want);
}
END_TEST

START_TEST(tensors_larger_than_the_write_buffer_come_back)
{
    enum { ROWS = 3000, COLUMNS = 7, STRIDE = 8 };
    static float dense[ROWS * COLUMNS];
    static float padded[ROWS * STRIDE];
    for (int i = 0; i < ROWS * COLUMNS; i++)
        dense[i] = padded[i / COLUMNS * STRIDE + i % COLUMNS] = (float)i;
    const mt_named_tensor tensors[] = {
        {"padded", {3, {ROWS / 2, 2, COLUMNS}}, padded, STRIDE},
        {"empty", {2, {4, 0}}, NULL, STRIDE},
        {"dense", {2, {ROWS, COLUMNS}}, dense},
    };
    const char *path = mt_scratch_path("a.safetensors");
    mt_assert_ok(mt_tensor_file_write(path, tensors, MT_COUNT(tensors), NULL, 0, &err), err);
    mt_assert_ok(mt_tensor_file_open(&file, path, &err), err);
    assert_counts_from(mt_tensor_file_find(file, "padded"), "[1500, 2, 7]", 0);
    assert_counts_from(mt_tensor_file_find(file, "empty"), "[4, 0]", 0);
    assert_counts_from(mt_tensor_file_find(file, "dense"), "[3000, 7]", 0);
    ck_assert_ptr_null(mt_tensor_file_metadata(file, "step"));
    mt_tensor_file_close(file);
    mt_assert_fails(mt_tensor_file_write(mt_scratch_path("absent/a"), tensors, 1, NULL, 0, &err), err,
                    MT_IO_ERROR, "absent/a: cannot create");
}
END_TEST

START_TEST(any_range_of_the_data_can_be_had_and_its_checksum_joined)
{
    const float padded[] = {1, 2, 3, -1, 4, 5, 6, -1}, dense[] = {7, 8}, want[] = {1, 2, 3, 4, 5, 6, 7, 8};
    const mt_named_tensor tensors[] = {
        {"a", {2, {2, 3}}, padded, 4}, {"b", {1, {0}}}, {"c", {1, {2}}, dense}};
    for (size_t cut = 0; cut <= sizeof want; cut++) {
        char got[sizeof want];
        size_t rest = sizeof want - cut;
        mt_tensor_data(got, tensors, 0, (int64_t)cut);
        mt_tensor_data(got + cut, tensors, (int64_t)cut, (int64_t)rest);
        ck_assert(memcmp(got, (const char *)want, sizeof want) == 0);
        ck_assert_uint_eq(
            mt_crc32_join(libdeflate_crc32(0, got, cut), libdeflate_crc32(0, got + cut, rest), rest),
            libdeflate_crc32(0, want, sizeof want));
    }
}
END_TEST

static const char *const texts[][2] = {
    {"{\"a\": \"C:\\\\b\"}\n\t\1", "{\"a\": \"C:\\\\b\"}\n\t\1"},
    {"é京🚗", "é京🚗"},
    {"sc\xe8ne\xc3", "sc\ufffdne\ufffd"},
    {"\xc0\x80 \xed\xa0\x80", "\ufffd\ufffd \ufffd\ufffd\ufffd"},
};

START_TEST(any_text_leaves_the_file_readable)
{
    const char *path = mt_scratch_path("a.safetensors");
    mt_assert_ok(mt_tensor_file_write(path, NULL, 0, &(mt_metadata){"note", texts[_i][0]}, 1, &err), err);
    mt_assert_ok(mt_tensor_file_open(&file, path, &err), err);
    ck_assert_int_eq(mt_tensor_file_count(file), 0);
    ck_assert_str_eq(mt_tensor_file_metadata(file, "note"), texts[_i][1]);
    mt_tensor_file_close(file);
}
END_TEST

START_TEST(random_damage_is_refused_or_stays_within_the_file)
{
    size_t size = 0;
    const char *original = mt_scratch_read(mt_source_path(from_python), &size);
    int refused = 0;
    for (int seed = 0; seed < 2000; seed++) {
        buffer bytes = {0};
        buffer_add(&bytes, original, size);
        mutate(&bytes, (uint64_t)seed);
        mt_status status = open_bytes(bytes.data, bytes.size);
        ck_assert_msg(status == MT_OK || status == MT_BAD_INPUT, "seed %d: %s", seed, err.message);
        refused += status != MT_OK;
        for (int64_t i = 0; file && i < mt_tensor_file_count(file); i++) {
            const mt_array *array = mt_tensor_file_find(file, mt_tensor_file_name(file, i));
            float values[24];
            ck_assert_int_le(mt_dims_count(&array->dims), MT_COUNT(values));
            mt_array_to_floats(array, values);
        }
        mt_tensor_file_close(file);
        buffer_free(&bytes);
    }
    ck_assert_int_gt(refused, 1000);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("safetensors");
    TCase *all = tcase_create("all");
    tcase_add_test(all, file_from_python_loads);
    tcase_add_loop_test(all, bad_header_is_explained, 0, MT_COUNT(refusals));
    tcase_add_loop_test(all, other_file_is_named, 0, MT_COUNT(impostors));
    tcase_add_test(all, pth_from_torch_gets_the_way_out);
    tcase_add_test(all, written_bytes_follow_the_format);
    tcase_add_test(all, tensors_larger_than_the_write_buffer_come_back);
    tcase_add_test(all, any_range_of_the_data_can_be_had_and_its_checksum_joined);
    tcase_add_loop_test(all, any_text_leaves_the_file_readable, 0, MT_COUNT(texts));
    tcase_add_test(all, random_damage_is_refused_or_stays_within_the_file);
    suite_add_tcase(suite, all);
    return suite;
}
