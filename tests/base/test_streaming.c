/* test_streaming.c - stores past the cache write what plain ones do, at every alignment and length. */
#include "base/streaming.h"
#include "support/suite.h"

enum { FLOATS = 160, LINE_FLOATS = 16, STALE = 0x5a };
static _Alignas(64) float from[FLOATS], got[FLOATS], wanted[FLOATS];

static void start_afresh(void)
{
    for (int i = 0; i < FLOATS; i++)
        from[i] = 0.3F * (float)(i + 1);
    memset(got, STALE, sizeof got);
    memset(wanted, STALE, sizeof wanted);
}

static bool differ(void)
{
    mt_finish_stores_past_cache();
    return memcmp((const char *)got, (const char *)wanted, sizeof got) != 0;
}

START_TEST(a_copy_is_memcpy)
{
    int wrong = 0;
    for (size_t offset = 0; offset <= 64; offset++) {
        for (size_t bytes = 0; offset + bytes < sizeof got - 3; bytes++) {
            start_afresh();
            mt_copy_past_cache((char *)got + offset, (char *)from + 3, bytes);
            memcpy((char *)wanted + offset, (char *)from + 3, bytes);
            wrong += differ();
        }
    }
    ck_assert_int_eq(wrong, 0);
}
END_TEST

START_TEST(scaling_multiplies_each_value)
{
    int wrong = 0;
    for (int offset = 0; offset <= LINE_FLOATS; offset++) {
        for (int count = 0; offset + count < FLOATS; count++) {
            start_afresh();
            mt_scale_past_cache(got + offset, from + 1, count, 0.7F);
            for (int i = 0; i < count; i++)
                wanted[offset + i] = from[1 + i] * 0.7F;
            wrong += differ();
        }
    }
    ck_assert_int_eq(wrong, 0);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("streaming");
    TCase *tests = tcase_create("streaming");
    tcase_add_test(tests, a_copy_is_memcpy);
    tcase_add_test(tests, scaling_multiplies_each_value);
    suite_add_tcase(suite, tests);
    return suite;
}
