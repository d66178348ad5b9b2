/* test_crc.c - the faster ways to a CRC-32 give libdeflate's. */
#include "base/error.h"
#include "base/random.h"
#include "format/crc.h"
#include "support/suite.h"

#include <libdeflate.h>

enum { BLOCK = 16 << 10, BYTES = 4 * BLOCK };
static unsigned char data[BYTES];

static void fill_data(void)
{
    mt_random random = mt_random_start(1, "crc", 0);
    for (int i = 0; i < BYTES; i++)
        data[i] = (unsigned char)(mt_random_next(&random) % 255 + 1);
}

START_TEST(any_length_at_any_alignment)
{
    int wrong = mt_crc32(data, BYTES) != libdeflate_crc32(0, data, BYTES);
    for (size_t size = 0; size < 600; size++)
        for (int offset = 0; offset < 33; offset++)
            wrong += mt_crc32(data + offset, size) != libdeflate_crc32(0, data + offset, size);
    ck_assert_int_eq(wrong, 0);
}
END_TEST

static const size_t zero_counts[] = {0, 1, BLOCK - 1, BLOCK, BLOCK + 1, 3 * BLOCK + 5, BYTES - 1, BYTES};

START_TEST(any_number_of_zeros_at_the_end)
{
    memset(data + BYTES - zero_counts[_i], 0, zero_counts[_i]);
    for (size_t skipped = 0; skipped < 2; skipped++)
        ck_assert_uint_eq(mt_crc32_of_padded(data + skipped, BYTES - skipped),
                          libdeflate_crc32(0, data + skipped, BYTES - skipped));
    data[BYTES - 1] ^= 1;
    ck_assert_uint_eq(mt_crc32_of_padded(data, BYTES), libdeflate_crc32(0, data, BYTES));
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("crc");
    TCase *tests = tcase_create("crc");
    tcase_add_checked_fixture(tests, fill_data, NULL);
    tcase_add_test(tests, any_length_at_any_alignment);
    tcase_add_loop_test(tests, any_number_of_zeros_at_the_end, 0, MT_COUNT(zero_counts));
    suite_add_tcase(suite, tests);
    return suite;
}
