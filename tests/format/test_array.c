/* test_array.c - shapes, and every stored type as float32. */
#include "format/array.h"
#include "support/suite.h"

#include <math.h>

static const struct {
    mt_number_kind kind;
    int bytes;
    uint64_t bits;
    float value;
} numbers[] = {
    {MT_KIND_FLOAT, 2, 0xc100, -2.5F},
    {MT_KIND_FLOAT, 4, 0xc0200000, -2.5F},
    {MT_KIND_FLOAT, 8, 0x3fb999999999999a, 0.1F},
    {MT_KIND_FLOAT, 8, 0x7fefffffffffffff, INFINITY},
    {MT_KIND_BFLOAT, 2, 0xc020, -2.5F},
    {MT_KIND_INT, 1, 0x80, -128.0F},
    {MT_KIND_INT, 1, 0x7f, 127.0F},
    {MT_KIND_INT, 2, 0xff01, -255.0F},
    {MT_KIND_INT, 2, 0x00ff, 255.0F},
    {MT_KIND_INT, 4, 0x80000000, -0x1p31F},
    {MT_KIND_INT, 8, 0xfffffffffffffffd, -3.0F},
    {MT_KIND_INT, 8, 0x8000000000000000, -0x1p63F},
    {MT_KIND_UINT, 1, 0xff, 255.0F},
    {MT_KIND_UINT, 2, 0xff01, 65281.0F},
    {MT_KIND_UINT, 4, 0x80000000, 0x1p31F},
    {MT_KIND_UINT, 8, 0xffffffffffffffff, 0x1p64F},
    {MT_KIND_BOOL, 1, 0, 0.0F},
    {MT_KIND_BOOL, 1, 0xff, 1.0F},
};

START_TEST(number_converts_in_both_byte_orders_when_unaligned)
{
    int bytes = numbers[_i].bytes;
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        _Alignas(8) uint8_t stored[17] = {0};
        uint8_t *second = stored + 1 + bytes;
        for (int i = 0; i < bytes; i++)
            second[big_endian ? bytes - 1 - i : i] = (uint8_t)(numbers[_i].bits >> 8 * i);
        mt_array array = {{1, {2}}, numbers[_i].kind, bytes, big_endian, false, stored + 1};
        float values[3] = {NAN, NAN, 7};
        mt_array_to_floats(&array, values);
        ck_assert_float_eq(values[0], 0);
        ck_assert_float_eq(values[1], numbers[_i].value);
        ck_assert_float_eq(values[2], 7);
    }
}
END_TEST

static float half_by_definition(int bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    float sign = bits >> 15 ? -1.0F : 1.0F;
    if (exponent == 31)
        return fraction ? NAN : sign * INFINITY;
    return sign * (exponent ? ldexpf((float)(1024 + fraction), exponent - 25) : ldexpf((float)fraction, -24));
}

START_TEST(every_float16_is_exact)
{
    for (int bits = 0; bits < 65536; bits++) {
        mt_array array = {.kind = MT_KIND_FLOAT, .item_bytes = 2, .data = &(uint16_t){(uint16_t)bits}};
        float got = 0;
        mt_array_to_floats(&array, &got);
        float want = half_by_definition(bits);
        if (isnan(want) ? !isnan(got) : got != want || !signbit(got) != !signbit(want))
            ck_abort_msg("%04x gives %a, not %a", (unsigned)bits, got, want);
    }
}
END_TEST

START_TEST(fortran_order_becomes_row_major)
{
    float stored[24];
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 3; j++)
            for (int k = 0; k < 4; k++)
                stored[i + 2 * j + 6 * k] = (float)(12 * i + 4 * j + k);
    mt_array array = {{4, {2, 1, 3, 4}}, MT_KIND_FLOAT, 4, false, true, stored};
    float values[24];
    mt_array_to_floats(&array, values);
    for (int i = 0; i < 24; i++)
        ck_assert_float_eq(values[i], (float)i);
}
END_TEST

static const struct {
    mt_dims dims;
    const char *text;
    int64_t bytes;
} shapes[] = {
    {{0}, "[]", 4},
    {{3, {320, 31, 11}}, "[320, 31, 11]", 436480},
    {{2, {0, 3}}, "[0, 3]", 0},
    {{2, {65536, 65536}}, "[65536, 65536]", INT64_C(1) << 34},
    {{1, {-1}}, "[-1]", -1},
    {{1, {INT64_C(1) << 61}}, "[2305843009213693952]", -1},
    {{3, {0, INT64_C(1) << 32, INT64_C(1) << 32}}, "[0, 4294967296, 4294967296]", -1},
};

START_TEST(shape_has_text_and_size)
{
    mt_array array = {.dims = shapes[_i].dims, .item_bytes = 4};
    char text[MT_SHAPE_TEXT];
    ck_assert_str_eq(mt_dims_text(&array.dims, text), shapes[_i].text);
    ck_assert_int_eq(mt_array_bytes(&array), shapes[_i].bytes);
    if (shapes[_i].bytes >= 0)
        ck_assert_int_eq(mt_dims_count(&array.dims) * 4, shapes[_i].bytes);
    for (int other = 0; other < MT_COUNT(shapes); other++)
        ck_assert_int_eq(mt_dims_equal(&array.dims, &shapes[other].dims), other == _i);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("array");
    TCase *all = tcase_create("all");
    tcase_add_loop_test(all, number_converts_in_both_byte_orders_when_unaligned, 0, MT_COUNT(numbers));
    tcase_add_test(all, every_float16_is_exact);
    tcase_add_test(all, fortran_order_becomes_row_major);
    tcase_add_loop_test(all, shape_has_text_and_size, 0, MT_COUNT(shapes));
    suite_add_tcase(suite, all);
    return suite;
}
