/* test_file.c - paths, refusals to read, and files that appear whole or not at all. */
#include "format/file.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static mt_error err;

static const mt_bytes new_text[] = {{"new ", 4}, {"", 0}, {"text", 4}};

static mt_status replace(const char *path)
{
    return mt_file_replace(path, new_text, MT_COUNT(new_text), &err);
}

static const char *const joins[][3] = {
    {"a", "b", "a/b"}, {"a/", "b", "a/b"}, {"/", "b", "/b"},
    {"", "b", "b"},    {"a", "/b", "/b"},  {"é è", "../c", "é è/../c"},
};

START_TEST(paths_join_also_in_place)
{
    char path[MT_PATH_MAX];
    snprintf(path, sizeof path, "%s", joins[_i][0]);
    mt_assert_ok(mt_path_join(path, path, joins[_i][1], &err), err);
    ck_assert_str_eq(path, joins[_i][2]);
}
END_TEST

static const char *const folders[][2] = {
    {"a/b/c", "a/b"}, {"c", "."},    {"", "."},     {"/c", "/"},
    {"/", "/"},       {"a//c", "a"}, {"a/b/", "a"}, {"../c", ".."},
};

START_TEST(path_has_a_folder)
{
    char folder[MT_PATH_MAX];
    mt_assert_ok(mt_path_folder(folder, folders[_i][0], &err), err);
    ck_assert_str_eq(folder, folders[_i][1]);
}
END_TEST

START_TEST(long_path_is_refused_not_cut)
{
    char name[MT_PATH_MAX - 2] = {0};
    memset(name, 'x', sizeof name - 1);
    char path[MT_PATH_MAX];
    mt_assert_ok(mt_path_join(path, "a", name, &err), err);
    mt_assert_fails(mt_path_join(path, "ab", name, &err), err, MT_BAD_INPUT,
                    "4096 bytes, and the limit is 4095");
}
END_TEST

START_TEST(folders_are_made_once)
{
    for (int i = 0; i < 2; i++)
        mt_assert_ok(mt_make_folders(mt_scratch_path("a/b c//d/"), &err), err);
    mt_assert_ok(replace(mt_scratch_path("a/b c/d/file")), err);
    mt_assert_fails(mt_make_folders(mt_scratch_path("a/b c/d/file/e"), &err), err, MT_BAD_INPUT,
                    "d/file: is a file");
    mt_assert_fails(mt_make_folders("", &err), err, MT_BAD_INPUT, "empty");
}
END_TEST

START_TEST(only_regular_files_open)
{
    int fd = 0;
    int64_t size = 0;
    const char *fifo = mt_scratch_path("fifo");
    mt_assert_fails(mt_file_open(fifo, &fd, &size, &err), err, MT_BAD_INPUT,
                    "fifo: cannot open: No such file");
    ck_assert_int_eq(mkfifo(fifo, 0600), 0);
    mt_assert_fails(mt_file_open(fifo, &fd, &size, &err), err, MT_BAD_INPUT, "fifo: is a pipe");
    mt_assert_fails(mt_file_open(mt_scratch_folder(), &fd, &size, &err), err, MT_BAD_INPUT, "is a folder");
    ck_assert_int_eq(fd, -1);
}
END_TEST

START_TEST(reads_are_whole_or_refused)
{
    const char *path = mt_scratch_write("digits", "0123456789");
    int fd = -1;
    int64_t size = 0;
    mt_assert_ok(mt_file_open(path, &fd, &size, &err), err);
    ck_assert_int_eq(size, 10);
    char text[5] = {0};
    mt_assert_ok(mt_file_read_at(fd, path, text, 4, 6, &err), err);
    ck_assert_str_eq(text, "6789");
    mt_assert_fails(mt_file_read_at(fd, path, text, 4, 7, &err), err, MT_BAD_INPUT,
                    "digits: is truncated: 4 bytes are needed at byte 7, and 3 are there");
    close(fd);
}
END_TEST

START_TEST(old_file_stays_until_the_new_one_is_finished)
{
    const char *path = mt_scratch_write("file", "old");
    const char *stray = mt_scratch_write("file.partial", "left by a writer that was killed");
    ck_assert_int_eq(chmod(path, 0640), 0);
    mt_new_file file;
    mt_assert_ok(mt_new_file_open(&file, path, &err), err);
    mt_assert_ok(mt_file_write_all(file.fd, path, "new", 3, &err), err);
    ck_assert_str_eq(mt_scratch_read(path, NULL), "old");
    mt_assert_ok(mt_new_file_finish(&file, MT_OK, &err), err);
    ck_assert_str_eq(mt_scratch_read(path, NULL), "new");
    ck_assert_int_ne(access(stray, F_OK), 0);
    struct stat info;
    ck_assert_int_eq(stat(path, &info), 0);
    ck_assert_uint_eq(info.st_mode & 0777, 0640);
}
END_TEST

/* A limit on file size stands in for a full disk. Check's own files obey it too, so it is brief. */
START_TEST(failed_write_keeps_the_old_file)
{
    const char *path = mt_scratch_write("file", "old");
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){6, usual.rlim_max});
    mt_status status = replace(path);
    setrlimit(RLIMIT_FSIZE, &usual);
    mt_assert_fails(status, err, MT_IO_ERROR, "file: cannot write: File too large");
    ck_assert_str_eq(mt_scratch_read(path, NULL), "old");
    ck_assert_int_ne(access(mt_scratch_path("file.partial"), F_OK), 0);
}
END_TEST

START_TEST(unwritable_names_are_refused)
{
    mt_assert_fails(replace(mt_scratch_path("absent/file")), err, MT_IO_ERROR, "absent/file: cannot create");
    mt_assert_fails(replace(mt_scratch_folder()), err, MT_BAD_INPUT, "is a folder");
    const char *loop = mt_scratch_path("loop");
    ck_assert_int_eq(symlink("loop", loop), 0);
    mt_assert_fails(replace(loop), err, MT_IO_ERROR, "loop: cannot create");
}
END_TEST

START_TEST(link_stays_and_its_target_is_replaced)
{
    const char *target = mt_scratch_write("disk/file", "old");
    const char *name = mt_scratch_path("link");
    ck_assert_int_eq(symlink("disk/file", name), 0);
    mt_assert_ok(replace(name), err);
    ck_assert_str_eq(mt_scratch_read(target, NULL), "new text");
    struct stat info;
    ck_assert(lstat(name, &info) == 0 && S_ISLNK(info.st_mode));
}
END_TEST

START_TEST(pipe_is_written_directly)
{
    const char *fifo = mt_scratch_path("fifo");
    ck_assert_int_eq(mkfifo(fifo, 0600), 0);
    int reader = open(fifo, O_RDONLY | O_NONBLOCK);
    mt_assert_ok(replace(fifo), err);
    char text[16] = {0};
    ck_assert_int_eq(read(reader, text, sizeof text - 1), 8);
    ck_assert_str_eq(text, "new text");
    close(reader);
}
END_TEST

/* This is what /dev/stdout is under `>> log`. */
START_TEST(link_to_a_descriptor_is_appended_to)
{
    const char *log = mt_scratch_write("log", "old, ");
    int fd = open(log, O_WRONLY | O_APPEND);
    char descriptor[32];
    snprintf(descriptor, sizeof descriptor, "/proc/self/fd/%d", fd);
    const char *name = mt_scratch_path("stdout");
    ck_assert_int_eq(symlink(descriptor, name), 0);
    mt_assert_ok(replace(name), err);
    ck_assert_str_eq(mt_scratch_read(log, NULL), "old, new text");
    close(fd);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("file");
    TCase *all = tcase_create("all");
    tcase_add_loop_test(all, paths_join_also_in_place, 0, MT_COUNT(joins));
    tcase_add_loop_test(all, path_has_a_folder, 0, MT_COUNT(folders));
    tcase_add_test(all, long_path_is_refused_not_cut);
    tcase_add_test(all, folders_are_made_once);
    tcase_add_test(all, only_regular_files_open);
    tcase_add_test(all, reads_are_whole_or_refused);
    tcase_add_test(all, old_file_stays_until_the_new_one_is_finished);
    tcase_add_test(all, failed_write_keeps_the_old_file);
    tcase_add_test(all, unwritable_names_are_refused);
    tcase_add_test(all, link_stays_and_its_target_is_replaced);
    tcase_add_test(all, pipe_is_written_directly);
    tcase_add_test(all, link_to_a_descriptor_is_appended_to);
    suite_add_tcase(suite, all);
    return suite;
}
