/* scratch.c - one folder per suite, holding one per test.
 *
 * The suite's process owns the outer folder, so it is removed even if a test crashes. */
#include "support/scratch.h"

#include <check.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Everything handed out stays on this list, so that tests need not free it. */
typedef struct kept {
    struct kept *older;
    char bytes[];
} kept;

static kept *newest;
static char suite_folder[PATH_MAX];

static char *keep(size_t size)
{
    kept *block = calloc(1, sizeof *block + size);
    ck_assert_ptr_nonnull(block);
    block->older = newest;
    newest = block;
    return block->bytes;
}

static char *join(const char *folder, const char *name)
{
    size_t size = strlen(folder) + strlen(name) + 2;
    char *path = keep(size);
    snprintf(path, size, "%s/%s", folder, name);
    return path;
}

const char *mt_scratch_folder(void)
{
    /* Check forks for each test, which resets these. Under CK_FORK=no the name tells tests apart. */
    static const char *owner;
    static char *folder;
    if (!folder || owner != tcase_name()) {
        owner = tcase_name();
        folder = join(suite_folder, "XXXXXX");
        ck_assert_msg(mkdtemp(folder), "cannot create %s: %s", folder, strerror(errno));
    }
    return folder;
}

const char *mt_scratch_path(const char *name)
{
    return join(mt_scratch_folder(), name);
}

const char *mt_scratch_write_bytes(const char *name, const void *data, size_t size)
{
    const char *folder = mt_scratch_folder();
    char *path = join(folder, name);
    for (char *slash = strchr(path + strlen(folder) + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        ck_assert_msg(mkdir(path, 0777) == 0 || errno == EEXIST, "cannot create %s", path);
        *slash = '/';
    }
    FILE *file = fopen(path, "wb");
    ck_assert_msg(file, "cannot create %s: %s", path, strerror(errno));
    bool written = size == 0 || fwrite(data, size, 1, file) == 1;
    ck_assert_msg(fclose(file) == 0 && written, "cannot write %s", path);
    return path;
}

const char *mt_scratch_write(const char *name, const char *text)
{
    return mt_scratch_write_bytes(name, text, strlen(text));
}

char *mt_scratch_read(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file, "cannot open %s: %s", path, strerror(errno));
    struct stat info;
    ck_assert_int_eq(fstat(fileno(file), &info), 0);
    size_t length = (size_t)info.st_size;
    char *bytes = keep(length + 1);
    ck_assert_uint_eq(fread(bytes, 1, length, file), length);
    fclose(file);
    if (size)
        *size = length;
    return bytes;
}

static const char *source_folder(void)
{
    const char *folder = getenv("MT_SOURCE_DIR");
    return folder ? folder : ".";
}

const char *mt_source_path(const char *name)
{
    return join(source_folder(), name);
}

bool mt_source_has(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", source_folder(), name);
    return access(path, F_OK) == 0;
}

bool mt_scratch_begin(void)
{
    const char *parent = getenv("TMPDIR");
    snprintf(suite_folder, sizeof suite_folder, "%s/mixtrain-test-XXXXXX",
             parent && *parent ? parent : "/tmp");
    return mkdtemp(suite_folder) != NULL;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *position)
{
    (void)info, (void)type, (void)position;
    remove(path);
    return 0;
}

void mt_scratch_end(void)
{
    enum { OPEN_FOLDERS = 16 };
    nftw(suite_folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    while (newest) {
        kept *older = newest->older;
        free(newest);
        newest = older;
    }
}
