/* describe.h - help with error messages about files that cannot be read. */
#ifndef MT_FORMAT_DESCRIBE_H
#define MT_FORMAT_DESCRIBE_H

#include "base/error.h"

enum { MT_HEAD_BYTES = 64, MT_QUOTE_BYTES = 128 };

/* Recognises a kind of file that people give by mistake, from its first `size` bytes; MT_HEAD_BYTES are
 * enough. Returns a description that can follow "it is ", with the remedy if there is one: "a Git LFS
 * pointer; fetch ...". Returns NULL for any other file. */
const char *mt_describe_head(const void *head, size_t size);

/* Copies text from a file so that it is safe to print, and returns `out`. Control characters become '?', and
 * text that does not fit is cut and ends in "...". */
const char *mt_quote(char out[MT_QUOTE_BYTES], const void *text, size_t size);

#endif
