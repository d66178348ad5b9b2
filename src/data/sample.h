/* sample.h - one prepared sample: its share of every input, as a model's reader writes it. */
#ifndef MT_DATA_SAMPLE_H
#define MT_DATA_SAMPLE_H

#include "base/memory.h"
#include "data/set.h"
#include "graph/layout.h"

typedef struct mt_sample {
    const mt_layout *layout;
    mt_counts counts;
    double counters[MT_MAX_COUNTERS];
    int64_t starts[MT_MAX_INPUTS]; /* in four-byte words */
    void *memory;                  /* room for the largest sample, used from its start */
    int64_t index;                 /* in its set */
    uint32_t checksum;             /* of its record, if the stream has a `recording` */
    const mt_error *fault;         /* not NULL: it is bad, and holds nothing but `index` */
} mt_sample;

int64_t mt_sample_most_bytes(const mt_layout *layout);

/* Lay out zeroed inputs for these counts, none above its space's limit. MT_SAMPLES counts as 1. */
void mt_sample_start(mt_sample *sample, const mt_counts *counts);
/* Where one element of an input goes. */
float *mt_sample_floats(const mt_sample *sample, int input, int64_t element);
int32_t *mt_sample_integer(const mt_sample *sample, int input, int64_t element);
/* Which slot of the source an element came from. Dropout and `probe` go by it. */
void mt_sample_set_slot(const mt_sample *sample, int axis, int64_t element, int64_t slot);

/* Copy a filled sample into to->memory with each input in its own type, as mt_collate takes it. Rounding
 * here leaves the one thread that joins samples only to copy, and half as much. */
void mt_sample_finish(mt_sample *to, const mt_sample *filled);

/* A model's way from a source to a sample. Each loader thread opens a reader of its own. */
typedef struct mt_reading {
    int64_t (*reader_bytes)(const void *model);
    mt_status (*open)(const void *model, mt_heap *heap, void **reader, mt_error *err);
    void (*close)(void *reader);
    /* Must not allocate. */
    mt_status (*read)(void *reader, mt_source source, mt_sample *sample, mt_error *err);
} mt_reading;

/* A model's way from a source to a record of a packed set, which its `read` takes as a source. */
typedef struct mt_recording {
    const char *kind; /* models that read the same files share it; NULL: the model has no records */
    uint32_t version;
    int64_t (*most_bytes)(const void *model);
    /* `reader` is one of its mt_reading. Nothing that settings could change goes into a record. */
    mt_status (*write)(void *reader, mt_source source, void *record, int64_t *bytes, mt_error *err);
} mt_recording;

#endif
