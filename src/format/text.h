/* text.h - a text file in memory, as UTF-8 without a byte-order mark. Allocates: for start-up only. */
#ifndef MT_FORMAT_TEXT_H
#define MT_FORMAT_TEXT_H

#include "base/memory.h"

typedef struct mt_text {
    char *bytes; /* followed by a NUL */
    size_t size;
} mt_text;

/* UTF-16 is converted. `kind` is what messages say that it should have been: "JSON". */
mt_status mt_text_load(mt_heap *heap, const char *path, const char *kind, int64_t most_gib, mt_text *out,
                       mt_error *err);

#endif
