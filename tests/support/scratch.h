/* scratch.h - files for a test, in a temporary folder that no other test sees.
 *
 * All is removed when the suite ends, also after a crash. Returned text and bytes last until then.
 * A failure here fails the running test. */
#ifndef MT_TESTS_SCRATCH_H
#define MT_TESTS_SCRATCH_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

const char *mt_scratch_folder(void);
/* The path of `name` in the test's folder. Creates nothing there. */
const char *mt_scratch_path(const char *name);
/* Write a file, with any folders that `name` holds, and return its path. */
const char *mt_scratch_write(const char *name, const char *text);
const char *mt_scratch_write_bytes(const char *name, const void *data, size_t size);
/* All of any file, followed by a NUL. `size` may be NULL. */
char *mt_scratch_read(const char *path, size_t *size);
/* The path of `name` under MT_SOURCE_DIR, or under the working directory if that is not set. */
const char *mt_source_path(const char *name);
/* Whether that exists. Unlike the others, it may be called outside a test. */
bool mt_source_has(const char *name);

/* For main(), around the whole suite. */
bool mt_scratch_begin(void);
void mt_scratch_end(void);

#ifdef __cplusplus
}
#endif
#endif
