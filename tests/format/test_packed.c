/* test_packed.c - the container of packed sets gives back what went in, and notices any damage. */
#include "format/packed.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <libdeflate.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { RECORDS = 3, LARGE = 3 << 20 };

static const char *const names[RECORDS] = {"first", "", "a/b c.npz"};
static const mt_bytes small[RECORDS] = {{"12345678", 8}, {"", 0}, {"sixteen bytes in", 16}};
static mt_error err;

static const char *name_of(void *owner, int64_t index)
{
    (void)owner;
    return names[index];
}

static const char *write_set(const mt_bytes records[RECORDS])
{
    const char *path = mt_scratch_path("set");
    mt_heap heap = {0};
    mt_packed_writer writer;
    mt_assert_ok(mt_packed_start(&writer, path, "toy", 4, RECORDS, &heap, &err), err);
    for (int i = 0; i < RECORDS; i++)
        mt_assert_ok(mt_packed_add(&writer, records[i], &err), err);
    ck_assert(!mt_is_packed(path));
    mt_assert_ok(mt_packed_finish(&writer, MT_OK, name_of, NULL, &err), err);
    mt_heap_free(&heap);
    return path;
}

static const char *write_large_set(mt_bytes records[RECORDS])
{
    static char large[LARGE];
    for (int i = 0; i < LARGE; i++)
        large[i] = (char)(i % 251);
    memcpy(records, (mt_bytes[]){{"odd", 3}, {large, LARGE - 1}, {"z", 1}}, RECORDS * sizeof *records);
    return write_set(records);
}

static mt_status read_all(const char *bytes, size_t size)
{
    mt_packed *packed = NULL;
    MT_TRY(mt_packed_open(&packed, mt_scratch_write_bytes("copy", bytes, size), &err));
    mt_status status = MT_OK;
    mt_bytes record;
    for (int i = 0; i < RECORDS && status == MT_OK; i++)
        status = mt_packed_read(packed, i, &record, &err);
    mt_packed_close(packed);
    return status;
}

START_TEST(records_and_names_come_back)
{
    mt_bytes records[RECORDS];
    const char *path = write_large_set(records);
    mt_packed *packed = NULL;
    ck_assert(mt_is_packed(path));
    mt_assert_ok(mt_packed_open(&packed, path, &err), err);
    ck_assert_str_eq(packed->header.record_kind, "toy");
    ck_assert_uint_eq(packed->header.record_version, 4);
    ck_assert_uint_eq(packed->header.count, RECORDS);
    for (int i = 0; i < RECORDS; i++) {
        mt_bytes got;
        mt_assert_ok(mt_packed_read(packed, i, &got, &err), err);
        ck_assert_uint_eq(got.size, records[i].size);
        ck_assert_int_eq(memcmp(got.data, records[i].data, got.size), 0);
        ck_assert_uint_eq((uintptr_t)got.data % MT_RECORD_ALIGNMENT, 0);
        ck_assert_str_eq(mt_packed_name(packed, i), names[i]);
    }
    mt_packed_close(packed);
}
END_TEST

START_TEST(every_cut_and_every_changed_byte_is_noticed)
{
    size_t size = 0;
    char *bytes = mt_scratch_read(write_set(small), &size);
    mt_assert_ok(read_all(bytes, size), err);
    for (size_t at = 0; at < size; at++) {
        mt_assert_fails(read_all(bytes, at), err, MT_BAD_INPUT, "is truncated");
        bytes[at] ^= 1;
        ck_assert_msg(read_all(bytes, size) == MT_BAD_INPUT, "a change of byte %zu went unnoticed", at);
        bytes[at] ^= 1;
    }
}
END_TEST

START_TEST(numbers_out_of_range_are_refused_despite_right_checksums)
{
    enum { INDEX = sizeof(mt_packed_header) + 24 };
    static const size_t fields[] = {
        offsetof(mt_packed_header, count), offsetof(mt_packed_header, index_offset),
        INDEX + offsetof(mt_packed_entry, offset), INDEX + offsetof(mt_packed_entry, bytes),
        INDEX + offsetof(mt_packed_entry, name_offset)};
    static const uint64_t values[] = {1000, (uint64_t)1 << 59, UINT64_MAX - 7};
    size_t size = 0;
    char *bytes = mt_scratch_read(write_set(small), &size);
    for (int f = 0; f < MT_COUNT(fields); f++) {
        char right[sizeof *values];
        memcpy(right, bytes + fields[f], sizeof right);
        memcpy(bytes + fields[f], &values[_i], sizeof right);
        mt_packed_header header;
        memcpy(&header, bytes, sizeof header);
        header.index_checksum = libdeflate_crc32(0, bytes + INDEX, size - INDEX);
        header.checksum = libdeflate_crc32(0, &header, offsetof(mt_packed_header, checksum));
        memcpy(bytes, &header, sizeof header);
        mt_assert_fails(read_all(bytes, size), err, MT_BAD_INPUT,
                        fields[f] < INDEX ? "claims an index" : "an impossible place");
        memcpy(bytes + fields[f], right, sizeof right);
    }
}
END_TEST

START_TEST(a_file_that_is_cut_while_open_gives_an_error)
{
    mt_bytes records[RECORDS];
    const char *path = write_large_set(records);
    mt_packed *packed = NULL;
    mt_assert_ok(mt_packed_open(&packed, path, &err), err);
    ck_assert_int_eq(truncate(path, LARGE / 2), 0);
    mt_assert_fails(mt_packed_read(packed, 1, records, &err), err, MT_BAD_INPUT, "truncated while in use");
    mt_packed_close(packed);
}
END_TEST

/* Before Linux 5.14, a lost page can only raise SIGBUS. */
static bool kernel_reports_lost_pages(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "5.14") >= 0;
}

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create("packed");
    tcase_add_test(tests, records_and_names_come_back);
    tcase_add_test(tests, every_cut_and_every_changed_byte_is_noticed);
    tcase_add_loop_test(tests, numbers_out_of_range_are_refused_despite_right_checksums, 0, 3);
    if (kernel_reports_lost_pages())
        tcase_add_test(tests, a_file_that_is_cut_while_open_gives_an_error);
    else
        mt_report_skipped(1, "this kernel does not report the lost pages of a mapped file");
    Suite *suite = suite_create("packed");
    suite_add_tcase(suite, tests);
    return suite;
}
