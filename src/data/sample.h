/* sample.h - one sample in memory, and the reader with which a model makes it from a source.
 *
 * A reader counts the sample's elements on each ragged axis, calls mt_sample_start, and then writes each
 * element's values. It writes fp32 and int32 whatever an input's type is: rounding to bf16 comes later. */
#ifndef MT_DATA_SAMPLE_H
#define MT_DATA_SAMPLE_H

#include "data/set.h"
#include "graph/layout.h"

/* One sample's share of every input of the batch layout. A reader may set `counters`; the loader fills the
 * rest. */
typedef struct mt_sample {
    const mt_layout *layout;
    mt_counts counts;                 /* its elements on each ragged axis */
    double counters[MT_MAX_COUNTERS]; /* what it adds to each of the layout's counters */
    int64_t starts[MT_MAX_INPUTS];    /* where each input lies in `memory`, in four-byte words */
    void *memory;                     /* its values. A reader has room there for the largest sample */
    int64_t index;                    /* in its set */
    uint32_t checksum;     /* the CRC of its packed record, if mt_stream_spec asks for it; else 0 */
    const mt_error *fault; /* if not NULL, why it could not be read. Only `index` is then valid */
} mt_sample;

/* The `memory` that the layout's largest legal sample needs. */
int64_t mt_sample_most_bytes(const mt_layout *layout);

/* Lays out zeroed inputs for these counts, and zeroes the counters. No count may exceed its axis's limit.
 * The count of MT_SAMPLES, and the counter MT_COUNTER_SAMPLES, become 1. */
void mt_sample_start(mt_sample *sample, const mt_counts *counts);
/* Where to write one element of an input: [tokens, cols] floats, or integers for a label or an index. */
float *mt_sample_floats(const mt_sample *sample, int input, int64_t element);
int32_t *mt_sample_integer(const mt_sample *sample, int input, int64_t element);
/* Records which slot of the source an element came from. Dropout masks and `probe`'s files go by the slot,
 * so that they do not depend on which other slots are in use. */
void mt_sample_set_slot(const mt_sample *sample, int axis, int64_t element, int64_t slot);

/* Room for what mt_sample_finish writes, for one sample or several with these counts in all. */
int64_t mt_finished_bytes(const mt_layout *layout, const mt_counts *counts);
/* Copies a filled sample into to->memory with each input in its own type, as mt_collate takes it. Workers
 * round to bf16 here so that the single thread which collates has only to copy, and half as much. */
void mt_sample_finish(mt_sample *to, const mt_sample *filled);

/* How a model turns a source into a sample. Each loader thread opens a reader of its own. */
typedef struct mt_sample_reader {
    /* Fills `sample`. Must not allocate. MT_BAD_INPUT marks a bad sample, which a run may skip. */
    mt_status (*read)(void *reader, mt_source source, mt_sample *sample, mt_error *err);
    /* Makes one thread's working memory, in `heap`. If this is NULL, `read` gets the model's state as its
     * `reader`, and must not change it. */
    mt_status (*open)(const void *model, mt_heap *heap, void **reader, mt_error *err);
    /* Releases what `open` took outside the heap. May be NULL. */
    void (*close)(void *reader);
    /* The host memory that one open reader takes, for `trainer plan`. NULL for none. */
    int64_t (*bytes)(const void *model);
} mt_sample_reader;

/* Call a reader's `open` and `close`, or stand in for them. Closing NULL does nothing. */
mt_status mt_reader_open(const mt_sample_reader *kind, const void *model, mt_heap *heap, void **reader,
                         mt_error *err);
void mt_reader_close(const mt_sample_reader *kind, void *reader);

/* How a model stores a sample in a packed set. Its reader must take such a record as a source. */
typedef struct mt_record_format {
    const char *kind; /* stored in the file. Models that read the same records share it */
    uint32_t version; /* the one that is written, and the highest that is read */
    /* The size of the largest record under the model's settings. */
    int64_t (*most_bytes)(const void *model);
    /* Writes the source's record, using one of the model's open readers. A record holds the sample as it
     * was read, before anything that a setting could change, such as normalisation. */
    mt_status (*write)(void *reader, mt_source source, void *record, int64_t *bytes, mt_error *err);
} mt_record_format;

#endif
