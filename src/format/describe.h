/* describe.h - help with messages about files that cannot be read, and make any text safe to show. */
#ifndef MT_FORMAT_DESCRIBE_H
#define MT_FORMAT_DESCRIBE_H

#include "base/error.h"

enum { MT_HEAD_BYTES = 64, MT_QUOTE_BYTES = 128, MT_ESCAPED_BYTES = 9 };

/* Recognises a kind of file that people give by mistake, from its first `size` bytes; MT_HEAD_BYTES are
 * enough. Returns a description that can follow "it is ", with the remedy if there is one: "a Git LFS
 * pointer; fetch ...". Returns NULL for any other file. */
const char *mt_describe_head(const void *head, size_t size);

/* Copies text from a file so that it is safe to print, and returns `out`. Control characters become '?', and
 * text that does not fit is cut and ends in "...". */
const char *mt_quote(char out[MT_QUOTE_BYTES], const void *text, size_t size);

/* Copies the character at *text to `out`, moves *text past it, and returns the size of the copy. A control
 * character, a byte that is not UTF-8 and the character `also`, which may be 0, become \xNN for each byte. */
size_t mt_escape_next(const char **text, char also, char out[MT_ESCAPED_BYTES]);

#endif
