/* text.h - load a text file as UTF-8 without a byte-order mark. Allocates: for start-up only. */
#ifndef MT_FORMAT_TEXT_H
#define MT_FORMAT_TEXT_H

#include "base/memory.h"

typedef struct mt_text {
    char *bytes;       /* followed by a NUL */
    size_t size;       /* in bytes, without that NUL */
    size_t held_bytes; /* the memory that loading it took, which is more than `size` after a conversion */
} mt_text;

/* Reads the file into `heap`. UTF-16 of either byte order is converted; other bytes are not checked for being
 * valid UTF-8. The file must be under `most_gib` GiB. `kind` names the expected content for messages, such as
 * "JSON". */
mt_status mt_text_load(mt_heap *heap, const char *path, const char *kind, int64_t most_gib, mt_text *out,
                       mt_error *err);

#endif
