/* test_npy.c - .npy headers as different writers spell them. */
#include "builder.h"
#include "format/npy.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <stdio.h>

#define WITH_SHAPE(shape) "{'descr': '<f4', 'fortran_order': False, 'shape': " shape "}"
#define WITH_TYPE(type) "{'descr': " type ", 'fortran_order': False, 'shape': (2,)}"

static mt_error err;

static const struct {
    int version;
    const char *header;
    const char *shape;
} spellings[] = {
    {1, "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }     \n", "[2, 3]"},
    {2, WITH_SHAPE("(6,)"), "[6]"},
    {3, WITH_SHAPE("(1, 1, 1, 1, 1, 1, 2, 3)"), "[1, 1, 1, 1, 1, 1, 2, 3]"},
    {1, "{\"shape\":(2,3),\"descr\":\"=f4\",\"fortran_order\":False}", "[2, 3]"},
    {1, " {\n\t'fortran_order' : True , 'shape' : ( 6 , ) , 'descr' : 'f4' }", "[6]"},
    {1, "{u'descr': u'<f4', u'fortran_order': False, u'shape': (2L, 3L)}", "[2, 3]"},
    {1, WITH_SHAPE("()"), "[]"},
    {1, WITH_SHAPE("(0, 3)"), "[0, 3]"},
};

START_TEST(spelling_is_understood)
{
    buffer npy = build_npy(spellings[_i].version, spellings[_i].header, 6, 10);
    mt_array array;
    mt_assert_ok(mt_npy_parse(npy.data, npy.size, &array, &err), err);
    assert_counts_from(&array, spellings[_i].shape, 10);
    buffer_free(&npy);
}
END_TEST

START_TEST(every_number_type_is_understood)
{
    static const char *const codes[] = {"f2", "f4", "f8", "i1", "i2", "i4",
                                        "i8", "u1", "u2", "u4", "u8", "b1"};
    static const char letters[] = {
        [MT_KIND_FLOAT] = 'f', [MT_KIND_INT] = 'i', [MT_KIND_UINT] = 'u', [MT_KIND_BOOL] = 'b'};
    for (int i = 0; i < MT_COUNT(codes); i++) {
        for (const char *order = "<>|"; *order; order++) {
            char header[96];
            snprintf(header, sizeof header, WITH_TYPE("'%c%s'"), *order, codes[i]);
            buffer npy = build_npy(1, header, 4, 0);
            mt_array array;
            mt_assert_ok(mt_npy_parse(npy.data, npy.size, &array, &err), err);
            ck_assert_int_eq(letters[array.kind], codes[i][0]);
            ck_assert_int_eq(array.item_bytes, codes[i][1] - '0');
            ck_assert_int_eq(array.big_endian, *order == '>');
            buffer_free(&npy);
        }
    }
}
END_TEST

static const struct {
    int version;
    const char *header;
    const char *message;
} refusals[] = {
    {4, WITH_SHAPE("(6,)"), "version 4; versions 1 to 3"},
    {1, WITH_SHAPE("(7,)"), "shape [7] needs 28 bytes, and it has 24"},
    {1, WITH_SHAPE("(4294967296, 4294967296)"), "impossibly large shape [4294967296, 4294967296]"},
    {1, WITH_SHAPE("(9223372036854775808,)"), "expected a length"},
    {1, WITH_SHAPE("(-1,)"), "expected a length"},
    {1, WITH_SHAPE("(2 3)"), "expected ',' or ')' at character 54"},
    {1, WITH_SHAPE("6"), "expected a shape"},
    {1, WITH_SHAPE("(1, 1, 1, 1, 1, 1, 1, 1, 1)"), "more than 8 axes"},
    {1, WITH_TYPE("'|O'"), "pickled Python objects"},
    {1, WITH_TYPE("'<U5'"), "holds text (dtype '<U5')"},
    {1, WITH_TYPE("'|S3'"), "np.unique(y, return_inverse=True)"},
    {1, WITH_TYPE("'<c8'"), "complex numbers"},
    {1, WITH_TYPE("'<M8[ns]'"), "dates"},
    {1, WITH_TYPE("'<f16'"), "unsupported type (dtype '<f16')"},
    {1, WITH_TYPE("''"), "unsupported type (dtype '')"},
    {1, WITH_TYPE("'\033[2J'"), "(dtype '?[2J')"},
    {1, WITH_TYPE("[('x', '<f4')]"), "named fields"},
    {1, "{'descr': '<f4', 'shape': (6,)}", "'fortran_order' is missing"},
    {1, "{'fortran_order': 0}", "expected True or False"},
    {1, "{'type': '<f4'}", "only the keys"},
    {1, "{'descr': '<f4", "expected a type in quotes"},
    {1, "", "expected '{'"},
};

START_TEST(bad_header_is_explained)
{
    buffer npy = build_npy(refusals[_i].version, refusals[_i].header, 6, 0);
    mt_array array;
    mt_assert_fails(mt_npy_parse(npy.data, npy.size, &array, &err), err, MT_BAD_INPUT, refusals[_i].message);
    buffer_free(&npy);
}
END_TEST

START_TEST(file_from_numpy_loads)
{
    mt_heap heap = {0};
    mt_array array;
    mt_assert_ok(mt_npy_load(&heap, mt_source_path("tests/format/data/fortran.npy"), &array, &err), err);
    assert_counts_from(&array, "[2, 3, 4]", 0);
    mt_heap_free(&heap);
}
END_TEST

START_TEST(file_is_refused_before_anything_is_allocated)
{
    mt_heap heap = {0};
    mt_array array;
    mt_assert_fails(mt_npy_load(&heap, mt_source_path("tests/format/data/stored.npz"), &array, &err), err,
                    MT_BAD_INPUT, "stored.npz: is not a .npy array: it is a ZIP archive");
    buffer npy = build_npy(2, WITH_SHAPE("(1000000000000,)"), 20000, 0);
    mt_assert_fails(mt_npy_load(&heap, mt_scratch_write_bytes("a.npy", npy.data, npy.size), &array, &err),
                    err, MT_BAD_INPUT, "a.npy: is truncated: shape [1000000000000] needs");
    memcpy(npy.data + 8, &(uint32_t){70000}, 4);
    mt_assert_fails(mt_npy_load(&heap, mt_scratch_write_bytes("a.npy", npy.data, npy.size), &array, &err),
                    err, MT_BAD_INPUT, "header of 70012 bytes, and the limit is 65547");
    ck_assert_ptr_null(heap.newest);
    buffer_free(&npy);
}
END_TEST

START_TEST(damaged_file_is_refused_or_stays_within_its_bytes)
{
    int refused = 0;
    for (int seed = 0; seed < 5000; seed++) {
        buffer npy = build_npy(1 + seed % 3, spellings[seed % MT_COUNT(spellings)].header, 6, 0);
        mutate(&npy, (uint64_t)seed);
        buffer exact = {0}; /* so that a sanitizer sees any read past the end */
        buffer_add(&exact, npy.data, npy.size);
        mt_array array;
        mt_status status = mt_npy_parse(exact.data, exact.size, &array, &err);
        refused += status == MT_BAD_INPUT;
        bool inside = status == MT_OK &&
                      (const uint8_t *)array.data + mt_array_bytes(&array) <= exact.data + exact.size;
        ck_assert_msg(status == MT_BAD_INPUT || inside, "seed %d", seed);
        buffer_free(&exact);
        buffer_free(&npy);
    }
    ck_assert_int_gt(refused, 2500);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("npy");
    TCase *all = tcase_create("all");
    tcase_add_loop_test(all, spelling_is_understood, 0, MT_COUNT(spellings));
    tcase_add_test(all, every_number_type_is_understood);
    tcase_add_loop_test(all, bad_header_is_explained, 0, MT_COUNT(refusals));
    tcase_add_test(all, file_from_numpy_loads);
    tcase_add_test(all, file_is_refused_before_anything_is_allocated);
    tcase_add_test(all, damaged_file_is_refused_or_stays_within_its_bytes);
    suite_add_tcase(suite, all);
    return suite;
}
