/* test_targets.c - the fuzz targets on seeded damage to good files: quick, and the same every time. */
#include "base/error.h"
#include "base/random.h"
#include "fuzz/targets.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <stdlib.h>

enum { TRIES = 2000, NEAR_AN_END = 400 };

static const struct {
    mt_fuzz_target *target;
    const char *file;
} cases[] = {
    {mt_fuzz_zip, "tests/format/data/deflated.npz"},
    {mt_fuzz_zip, "tests/format/data/streamed.npz"},
    {mt_fuzz_npy, "tests/format/data/fortran.npy"},
    {mt_fuzz_safetensors, "tests/format/data/types.safetensors"},
    {mt_fuzz_packed, "tests/fixtures/case/scenes-format-1.pack"},
    {mt_fuzz_image_pack, "tests/fixtures/images-format-1.pack"},
#if MT_HAVE_PNG
    {mt_fuzz_image, "tests/format/data/turned.png"},
#endif
#if MT_HAVE_JPEG
    {mt_fuzz_image, "tests/format/data/turned.jpg"},
    {mt_fuzz_image, "tests/format/data/progressive.jpg"},
    {mt_fuzz_image, "tests/format/data/cmyk.jpg"},
#endif
    {mt_fuzz_idx, "tests/format/data/images.idx"},
    {mt_fuzz_idx, "tests/format/data/images.idx.gz"},
    {mt_fuzz_tracks, "tests/fixtures/tracks.csv"},
    {mt_fuzz_tracks, "tests/fixtures/tracks-degrees.csv"},
    {mt_fuzz_tracks, "tests/fixtures/tracks-clocks.txt"},
    {mt_fuzz_series, "tests/fixtures/series-hours.csv"},
    {mt_fuzz_series, "tests/fixtures/series-months.csv"},
    {mt_fuzz_prefixes, "tests/fixtures/prefixes.txt"},
    {mt_fuzz_tokenizer, "tests/fixtures/action_tokenizer.json"},
    {mt_fuzz_log, "tests/fixtures/run-0.1.0/train_log.tsv"},
    {mt_fuzz_list, "tests/fixtures/mix.json"},
    {mt_fuzz_sequence, "tests/format/data/sequence.npz"},
};

/* Headers and indices lie at a file's ends. */
static void damage(uint8_t *bytes, int64_t size, mt_random *random)
{
    int64_t where = mt_random_below(random, 3);
    int64_t at = mt_random_below(random, where == 0 ? size : mt_min(size, NEAR_AN_END));
    uint8_t *byte = &bytes[where == 2 ? size - 1 - at : at];
    const uint8_t values[] = {0, 0xff, (uint8_t)(*byte + 1), (uint8_t)mt_random_next(random)};
    *byte = values[mt_random_below(random, MT_COUNT(values))];
}

START_TEST(damage_is_refused_or_harmless)
{
    size_t size = 0;
    const void *good = mt_scratch_read(mt_source_path(cases[_i].file), &size);
    uint8_t *bytes = malloc(size);
    ck_assert_ptr_nonnull(bytes);
    ck_assert(cases[_i].target(good, size));
    int refused = 0;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        mt_random random = mt_random_start(1, cases[_i].file, (uint64_t)attempt);
        memcpy(bytes, good, size);
        for (int i = 0; i <= attempt % 4; i++)
            damage(bytes, (int64_t)size, &random);
        refused +=
            !cases[_i].target(bytes, attempt % 16 ? size : (size_t)mt_random_below(&random, (int64_t)size));
    }
    free(bytes);
    ck_assert_msg(refused > 0 && refused < TRIES, "%s: %d refused", cases[_i].file, refused);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("fuzz targets");
    TCase *tests = tcase_create("damage");
    tcase_add_loop_test(tests, damage_is_refused_or_harmless, 0, MT_COUNT(cases));
    suite_add_tcase(suite, tests);
    return suite;
}
