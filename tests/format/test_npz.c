/* test_npz.c - archives in every style give the same arrays, and a damaged one never gives wrong ones. */
#include "builder.h"
#include "format/npz.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_ARRAY_BYTES = 300000 };

static mt_error err;
static mt_npz *npz;
static mt_array array;

static void create_reader(void)
{
    mt_assert_ok(mt_npz_create(&npz, MAX_ARRAY_BYTES, &err), err);
}

static void destroy_reader(void)
{
    mt_npz_destroy(npz);
}

/* Frees `zip`. */
static mt_status open_bytes(buffer zip)
{
    const char *path = mt_scratch_write_bytes("scene.npz", zip.data, zip.size);
    buffer_free(&zip);
    return mt_npz_open(npz, path, &err);
}

static void assert_member(const char *name, const char *shape, int first)
{
    ck_assert(mt_npz_has(npz, name));
    mt_assert_ok(mt_npz_load(npz, name, &array, &err), err);
    assert_counts_from(&array, shape, first);
}

static const zip_style styles[] = {
    {0},
    {.deflated = true},
    {.streamed = true},
    {.deflated = true, .streamed = true, .reversed = true},
    {.zip64_sizes = true},
    {.zip64_offsets = true},
    {.deflated = true, .zip64_sizes = true, .zip64_offsets = true, .zip64_end = true, .padding_bytes = 5},
    {.comment_bytes = 40},
    {.prefix_bytes = 100, .zip64_end = true},
    {.trailing_bytes = 512},
    {.padding_bytes = 470},
    {.comment_bytes = 65535, .zip64_end = true},
    {.padding_bytes = 65000, .deflated = true},
};
enum { SMALL_STYLES = 9 };

/* The large member pushes the first out of the part of the file that is read on opening. */
START_TEST(style_gives_the_same_arrays)
{
    zip_input inputs[] = {{"first.npy", build_vector(3, 10)},
                          {"large.npy", build_vector(70000, 20)},
                          {"last.npy", build_vector(5, 30)}};
    mt_assert_ok(open_bytes(build_zip(&styles[_i], inputs, MT_COUNT(inputs))), err);
    assert_member("last", "[5]", 30);
    assert_member("large", "[70000]", 20);
    assert_member("first", "[3]", 10);
    assert_member("last", "[5]", 30);
}
END_TEST

static const char *const from_numpy[] = {"tests/format/data/stored.npz", "tests/format/data/deflated.npz",
                                         "tests/format/data/streamed.npz"};

START_TEST(file_from_numpy_loads)
{
    mt_assert_ok(mt_npz_open(npz, mt_source_path(from_numpy[_i]), &err), err);
    mt_assert_fails(mt_npz_load(npz, "text", &array, &err), err, MT_BAD_INPUT, ".npz: text: holds text");
    mt_assert_fails(mt_npz_load(npz, "pickled", &array, &err), err, MT_BAD_INPUT, "pickled Python objects");
    static const char *const names[] = {"float32", "float16", "big_endian", "fortran", "uint64"};
    for (int i = 0; i < MT_COUNT(names); i++)
        assert_member(names[i], "[2, 3, 4]", 0);
    assert_member("bool", "[2]", 0);
    assert_member("scalar", "[]", 0);
    assert_member("empty", "[0, 3]", 0);
}
END_TEST

START_TEST(names_resolve_as_in_numpy)
{
    zip_input inputs[] = {
        {"twice.npy", build_vector(1, 1)},   {"bare", build_vector(1, 2)},
        {"twice.npy", build_vector(1, 3)},   {"bare.npy", build_vector(1, 4)},
        {"lanes_é.npy", build_vector(1, 5)},
    };
    mt_assert_ok(open_bytes(build_zip(&styles[0], inputs, MT_COUNT(inputs))), err);
    assert_member("twice", "[1]", 3);
    assert_member("bare", "[1]", 2);
    assert_member("lanes_é", "[1]", 5);
    ck_assert(!mt_npz_has(npz, "lanes"));
    mt_assert_fails(mt_npz_load(npz, "lanes", &array, &err), err, MT_BAD_INPUT,
                    "scene.npz: has no array lanes; it has twice, bare, twice, bare, lanes_é");
}
END_TEST

START_TEST(archive_may_have_no_members_or_thousands)
{
    mt_assert_ok(open_bytes(build_zip(&styles[0], NULL, 0)), err);
    mt_assert_fails(mt_npz_load(npz, "a", &array, &err), err, MT_BAD_INPUT, "it has none");

    static char names[2000][24];
    static zip_input inputs[MT_COUNT(names)];
    for (int i = 0; i < MT_COUNT(names); i++) {
        snprintf(names[i], sizeof names[i], "arr_%d.npy", i);
        inputs[i] = (zip_input){names[i], build_vector(1, i)};
    }
    mt_assert_ok(open_bytes(build_zip(&styles[0], inputs, MT_COUNT(inputs))), err);
    assert_member("arr_0", "[1]", 0);
    assert_member("arr_1999", "[1]", 1999);
    mt_assert_fails(mt_npz_load(npz, "a", &array, &err), err, MT_BAD_INPUT, ", ...");
}
END_TEST

START_TEST(limits_are_stated)
{
    zip_input inputs[70] = {{"large.npy", build_vector(MAX_ARRAY_BYTES / 4, 0)},
                            {"small.npy", build_vector(1, 7)}};
    mt_assert_ok(open_bytes(build_zip(&styles[1], inputs, 2)), err);
    mt_assert_fails(mt_npz_load(npz, "large", &array, &err), err, MT_BAD_INPUT,
                    "large.npy has 300072 bytes unpacked, and the limit is 300000");
    assert_member("small", "[1]", 7);

    for (int i = 0; i < MT_COUNT(inputs); i++)
        inputs[i].name = "a";
    mt_assert_fails(open_bytes(build_zip(&(zip_style){.padding_bytes = 65000}, inputs, MT_COUNT(inputs))),
                    err, MT_BAD_INPUT, "the limit is 4194304");

    mt_npz *impossible = NULL;
    mt_assert_fails(mt_npz_create(&impossible, SIZE_MAX, &err), err, MT_NO_MEMORY, "out of host memory");
    ck_assert_ptr_null(impossible);
}
END_TEST

#define LOCAL "PK\3\4"
#define ENTRY "PK\1\2"
#define END "PK\5\6"

static const struct {
    bool deflated;
    const char *record;
    int offset, bytes;
    uint64_t value;
    const char *message;
} damages[] = {
    {false, ENTRY, 8, 2, 1, "a.npy is encrypted"},
    {false, ENTRY, 10, 2, 12, "a.npy uses compression method 12 (bzip2); write it with numpy.savez"},
    {false, ENTRY, 10, 2, 14, "method 14 (LZMA)"},
    {false, ENTRY, 16, 4, 0xabcd, ", not 0000abcd"},
    {false, LOCAL, 110, 1, 0x55, "a.npy is corrupt: its CRC is"},
    {false, ENTRY, 20, 4, 5, "84 bytes cannot pack into 5"},
    {true, ENTRY, 20, 4, 0xffffffff, "84 bytes cannot pack into 4294967295"},
    {true, ENTRY, 20, 4, 1000, "its 1000 bytes are not at byte 0"},
    {true, ENTRY, 24, 4, 83, "does not inflate to its 83 bytes"},
    {true, ENTRY, 24, 4, 85, "does not inflate to its 85 bytes"},
    {true, LOCAL, 35, 1, 0xff, "does not inflate"},
    {false, ENTRY, 42, 4, 0xfffffff0, "not at byte 4294967280"},
    {false, ENTRY, 42, 4, 1, "not at byte 1"},
    {false, LOCAL, 28, 2, 0xffff, "not at byte 0"},
    {false, LOCAL, 30, 1, 'b', "not at byte 0"},
    {false, ENTRY, 28, 2, 6, "no whole ZIP directory entry at byte 119"},
    {false, END, 4, 2, 1, "split ZIP archive"},
    {false, END, 12, 4, 1000, "a ZIP directory of 1000 bytes"},
    {false, END, 16, 4, 120, "at byte 120 cannot end at byte 170"},
};

START_TEST(damage_is_explained)
{
    zip_input input = {"a.npy", build_vector(4, 0)};
    buffer zip = build_zip(&(zip_style){.deflated = damages[_i].deflated}, &input, 1);
    uint8_t *record = memmem(zip.data, zip.size, damages[_i].record, 4);
    ck_assert_ptr_nonnull(record);
    memcpy(record + damages[_i].offset, &damages[_i].value, (size_t)damages[_i].bytes);
    mt_status status = open_bytes(zip);
    if (status == MT_OK)
        status = mt_npz_load(npz, "a", &array, &err);
    mt_assert_fails(status, err, MT_BAD_INPUT, damages[_i].message);
    ck_assert_ptr_eq(strstr(err.message, mt_scratch_path("scene.npz")), err.message);
}
END_TEST

START_TEST(every_truncation_is_called_one)
{
    zip_input input = {"a.npy", build_vector(4, 0)};
    buffer zip = build_zip(&styles[6], &input, 1);
    for (size_t size = 1; size < zip.size; size++)
        mt_assert_fails(mt_npz_open(npz, mt_scratch_write_bytes("scene.npz", zip.data, size), &err), err,
                        MT_BAD_INPUT, "scene.npz: is truncated");
    buffer_free(&zip);
}
END_TEST

static const char *const impostors[][2] = {
    {"", "it is empty"},
    {"version https://git-lfs.github.com/spec/v1\nsize 1200000\n", "git lfs pull"},
    {"/annex/objects/SHA256E-s1200000", "git annex get"},
    {"<!DOCTYPE html><title>404</title>", "failed download"},
    {"\x93NUMPY\1", "a single NumPy array"},
    {"x,y,heading\n", "write it with numpy.savez"},
};

START_TEST(other_file_is_named_and_hides_the_one_before)
{
    mt_assert_ok(mt_npz_open(npz, mt_source_path(from_numpy[0]), &err), err);
    mt_assert_fails(mt_npz_open(npz, mt_scratch_write("scene.npz", impostors[_i][0]), &err), err,
                    MT_BAD_INPUT, impostors[_i][1]);
    ck_assert(!mt_npz_has(npz, "float32"));
}
END_TEST

static int lowest_free_descriptor(void)
{
    int fd = open(mt_scratch_folder(), O_RDONLY);
    close(fd);
    return fd;
}

START_TEST(random_damage_is_refused_or_harmless)
{
    int first_free = lowest_free_descriptor();
    int refused = 0;
    for (int seed = 0; seed < 3000; seed++) {
        zip_input inputs[] = {{"a.npy", build_vector(3, 10)}, {"b.npy", build_vector(3, 20)}};
        buffer zip = build_zip(&styles[seed % SMALL_STYLES], inputs, 2);
        mutate(&zip, (uint64_t)seed);
        mt_status status = open_bytes(zip);
        if (status == MT_OK)
            status = mt_npz_load(npz, "a", &array, &err);
        if (status == MT_OK)
            assert_counts_from(&array, "[3]", 10);
        ck_assert_msg(status == MT_OK || status == MT_BAD_INPUT, "seed %d: %s", seed, err.message);
        refused += status != MT_OK;
    }
    ck_assert_int_gt(refused, 1000);
    ck_assert_int_le(lowest_free_descriptor(), first_free + 1);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("npz");
    TCase *all = tcase_create("all");
    tcase_add_checked_fixture(all, create_reader, destroy_reader);
    tcase_add_loop_test(all, style_gives_the_same_arrays, 0, MT_COUNT(styles));
    tcase_add_loop_test(all, file_from_numpy_loads, 0, MT_COUNT(from_numpy));
    tcase_add_test(all, names_resolve_as_in_numpy);
    tcase_add_test(all, archive_may_have_no_members_or_thousands);
    tcase_add_test(all, limits_are_stated);
    tcase_add_loop_test(all, damage_is_explained, 0, MT_COUNT(damages));
    tcase_add_test(all, every_truncation_is_called_one);
    tcase_add_loop_test(all, other_file_is_named_and_hides_the_one_before, 0, MT_COUNT(impostors));
    tcase_add_test(all, random_damage_is_refused_or_harmless);
    suite_add_tcase(suite, all);
    return suite;
}
