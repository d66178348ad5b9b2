/* common.h - what the fuzz targets share. */
#ifndef MT_TESTS_FUZZ_COMMON_H
#define MT_TESTS_FUZZ_COMMON_H

#include "format/file.h"

#include <stdlib.h>

static inline void fuzz_require(bool holds)
{
    if (!holds)
        abort();
}

/* Whatever the bytes, the only failure is bad input, with a message. */
static inline bool fuzz_accepted(mt_status status, const mt_error *err)
{
    fuzz_require(status == MT_OK || (status == MT_BAD_INPUT && err->message[0]));
    return status == MT_OK;
}

/* Returns the path of a file that holds these bytes until the next call. */
const char *fuzz_as_file(const void *bytes, size_t size);
/* The copy is exactly as large as asked, so that a sanitizer sees the first byte beyond. */
void *fuzz_copy_of(const void *bytes, size_t size);

#endif
