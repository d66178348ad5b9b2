/* builder.h - make .npy files and ZIP archives byte by byte, in the ways that real writers differ. */
#ifndef MT_TESTS_FORMAT_BUILDER_H
#define MT_TESTS_FORMAT_BUILDER_H

#include "format/array.h"

/* Zeroed, it is empty. */
typedef struct buffer {
    uint8_t *data;
    size_t size;
} buffer;

void buffer_add(buffer *b, const void *data, size_t size);
void buffer_add_number(buffer *b, uint64_t value, int bytes); /* little-endian */
void buffer_free(buffer *b);

/* A .npy file: `header` as given, then `count` float32 values from `first` up. */
buffer build_npy(int version, const char *header, int count, int first);
/* The same, as NumPy writes a vector. */
buffer build_vector(int count, int first);

typedef struct zip_style {
    bool deflated;
    bool streamed;         /* sizes and CRC follow the data */
    bool zip64_sizes;      /* sizes are in an extra field of the directory entry */
    bool zip64_offsets;    /* offsets are in an extra field of the directory entry */
    bool zip64_end;        /* the end record defers to a ZIP64 one */
    bool reversed;         /* the directory's order, against the file's */
    size_t padding_bytes;  /* of an unrelated extra field, in both headers */
    size_t prefix_bytes;   /* before the archive */
    size_t comment_bytes;  /* it begins with the end record's signature */
    size_t trailing_bytes; /* after the archive */
} zip_style;

typedef struct zip_input {
    const char *name;
    buffer contents;
} zip_input;

/* Frees the inputs' contents. */
buffer build_zip(const zip_style *style, zip_input *inputs, int count);

/* Fail the test unless the array has this shape and holds first, first + 1, ... */
void assert_counts_from(const mt_array *array, const char *shape, int first);

/* Damage a file in one of a few ways, chosen by `seed`. */
void mutate(buffer *b, uint64_t seed);

#endif
