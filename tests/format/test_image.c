/* test_image.c - the EXIF parser on seeded directories, and the resizer against its definition. */
#include "base/random.h"
#include "format/exif.h"
#include "format/resize.h"
#include "support/suite.h"

#include <math.h>
#include <stdlib.h>

enum { TRIES = 3000, MOST_EXIF_BYTES = 400, MOST_SIDE = 40 };

typedef struct exif {
    uint8_t bytes[MOST_EXIF_BYTES];
    size_t size;
    size_t entry_end; /* of the orientation's entry */
    bool is_big_endian;
} exif;

static void put(exif *e, uint64_t value, int bytes)
{
    for (int i = 0; i < bytes; i++)
        e->bytes[e->size++] = (uint8_t)(value >> 8 * (e->is_big_endian ? bytes - 1 - i : i));
}

/* A directory at any offset, in either byte order, with the orientation among other entries. */
static exif make_exif(mt_random *random, int orientation)
{
    exif e = {.is_big_endian = mt_random_below(random, 2)};
    const int64_t gap = mt_random_below(random, 40), entries = 1 + mt_random_below(random, 20);
    const int64_t place = mt_random_below(random, entries);
    if (mt_random_below(random, 2))
        memcpy(e.bytes, "Exif\0", e.size = 6);
    put(&e, e.is_big_endian ? 0x4d4d : 0x4949, 2);
    put(&e, 42, 2);
    put(&e, (uint64_t)(8 + gap), 4);
    e.size += (size_t)gap;
    put(&e, (uint64_t)entries, 2);
    for (int64_t i = 0; i < entries; i++) {
        const bool is_long = mt_random_below(random, 2);
        put(&e, i == place ? 0x112 : (uint64_t)(0x113 + mt_random_below(random, 1000)), 2);
        put(&e, is_long ? 4 : 3, 2);
        put(&e, 1, 4);
        put(&e, (uint64_t)(i == place ? orientation : mt_random_below(random, 9)), is_long ? 4 : 2);
        put(&e, mt_random_next(random), is_long ? 0 : 2);
        e.entry_end = i == place ? e.size : e.entry_end;
    }
    return e;
}

/* From a copy of exactly that size, so that a sanitizer sees the first byte beyond. */
static int orientation_of(const exif *e, size_t size)
{
    void *copy = malloc(size ? size : 1);
    ck_assert_ptr_nonnull(copy);
    const int orientation = mt_exif_orientation((mt_bytes){memcpy(copy, e->bytes, size), size});
    free(copy);
    return orientation;
}

START_TEST(an_orientation_is_found_if_its_entry_is_whole)
{
    for (int attempt = 0; attempt < TRIES; attempt++) {
        mt_random random = mt_random_start(1, "exif", (uint64_t)attempt);
        const int written = attempt % 11, want = written <= 8 ? written : 0;
        const exif e = make_exif(&random, written);
        const size_t cut = (size_t)mt_random_below(&random, (int64_t)e.size);
        ck_assert_msg(orientation_of(&e, e.size) == want, "attempt %d", attempt);
        ck_assert_msg(orientation_of(&e, cut) == (cut >= e.entry_end ? want : 0), "attempt %d, cut", attempt);
    }
}
END_TEST

START_TEST(damage_gives_an_orientation_or_none)
{
    int lost = 0;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        mt_random random = mt_random_start(2, "exif", (uint64_t)attempt);
        exif e = make_exif(&random, 6);
        for (int i = 0; i <= attempt % 8; i++)
            e.bytes[mt_random_below(&random, (int64_t)e.entry_end)] =
                i % 2 ? 0xff : (uint8_t)mt_random_next(&random);
        const int got = orientation_of(&e, e.size);
        ck_assert_msg(got >= 0 && got <= 8, "attempt %d gives %d", attempt, got);
        lost += got == 0;
    }
    ck_assert(lost > 0 && lost < TRIES);
}
END_TEST

static double triangle(int64_t input, int64_t inputs, int64_t output, int64_t outputs)
{
    const double step = (double)inputs / (double)outputs;
    return fmax(0, 1 - fabs((double)input + 0.5 - ((double)output + 0.5) * step) / fmax(step, 1));
}

static double resized_pixel(const uint8_t *in, mt_image_form from, mt_image_form to, int64_t at)
{
    double sum = 0, total = 0;
    for (int64_t i = 0; i < from.height * from.width; i++) {
        const double weight = triangle(i / from.width, from.height, at / to.width, to.height) *
                              triangle(i % from.width, from.width, at % to.width, to.width);
        sum += weight * in[i];
        total += weight;
    }
    return sum / total;
}

START_TEST(resizing_is_a_weighted_mean)
{
    mt_random random = mt_random_start(3, "resize", (uint64_t)_i);
    uint8_t in[MOST_SIDE * MOST_SIDE], out[MOST_SIDE * MOST_SIDE];
    int64_t sides[4];
    mt_error err;
    for (int i = 0; i < MT_COUNT(sides); i++)
        sides[i] = 1 + mt_random_below(&random, mt_random_below(&random, 2) ? MOST_SIDE : 4);
    for (int i = 0; i < MT_COUNT(in); i++)
        in[i] = (uint8_t)mt_random_next(&random);
    const mt_image_form from = {sides[0], sides[1], 1, 1}, to = {sides[2], sides[3], 1, 1};
    mt_resizer resizer = {to};
    mt_assert_ok(mt_resizer_start(&resizer, from, 1, &err), err);
    for (int64_t y = 0; y < from.height; y++)
        mt_resizer_add_row(&resizer, in + y * from.width);
    mt_resizer_finish(&resizer, out);
    mt_heap_free(&resizer.heap);
    double worst = 0;
    for (int64_t at = 0; at < to.height * to.width; at++)
        worst = fmax(worst, fabs(out[at] - resized_pixel(in, from, to, at)));
    ck_assert_double_le(worst, 0.501);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("image");
    TCase *tests = tcase_create("image");
    tcase_add_test(tests, an_orientation_is_found_if_its_entry_is_whole);
    tcase_add_test(tests, damage_gives_an_orientation_or_none);
    tcase_add_loop_test(tests, resizing_is_a_weighted_mean, 0, 80);
    suite_add_tcase(suite, tests);
    return suite;
}
