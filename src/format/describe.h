/* describe.h - words for messages about files that cannot be read. */
#ifndef MT_FORMAT_DESCRIBE_H
#define MT_FORMAT_DESCRIBE_H

#include "base/error.h"

enum { MT_HEAD_BYTES = 64, MT_QUOTE_BYTES = 128 };

/* What a file is, going by its first bytes, with the way out where there is one: "a Git LFS pointer;
 * fetch ...". NULL if it is nothing that people give by mistake. */
const char *mt_describe_head(const void *head, size_t size);

/* Copy text from a file so that it is safe to print: cut to fit, with '?' for control characters. */
const char *mt_quote(char out[MT_QUOTE_BYTES], const void *text, size_t size);

#endif
