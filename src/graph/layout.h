/* layout.h - what a batch holds, as a model declares it.
 *
 * Only valid elements exist. A space is one kind of element; all of a batch's elements of that
 * kind lie one after another, sample by sample, and padding fills the rest of the bucket's
 * capacity. An input is an array [elements of a space, tokens, cols]. */
#ifndef MT_GRAPH_LAYOUT_H
#define MT_GRAPH_LAYOUT_H

#include "base/error.h"
#include "base/numeric.h"

enum { MT_MAX_AXES = 16, MT_MAX_INPUTS = 96, MT_MAX_COUNTERS = 8, MT_MAX_BUCKETS = 64 };

enum {
    MT_NO_AXIS = -1, /* a single element, whatever the bucket: parameters, tables */
    MT_SAMPLES = 0   /* every layout's first space, with one element per sample */
};

enum { MT_COUNTER_SAMPLES = 0 }; /* every layout's first tally counts samples */

typedef struct mt_shape {
    int axis;
    int64_t tokens, cols;
    int64_t most_elements; /* for scratch that stops growing with the bucket; 0: no limit */
} mt_shape;

/* How samples join into a batch, and what padding holds. */
typedef enum mt_role {
    MT_ROLE_DATA,       /* floats, stored in the input's type; padding 0 */
    MT_ROLE_WEIGHT,     /* floats, divided by the whole batch's tally `refers_to`; padding 0 */
    MT_ROLE_LABEL,      /* integers, kept as they are; padding -1 */
    MT_ROLE_INDEX,      /* an element of the same sample in space `refers_to`, or -1; padding -1 */
    MT_ROLE_IDENTITY,   /* a sample gives the slot; the batch holds (sample, slot); padding 0 */
    MT_ROLE_RANGE,      /* from no sample: [begin, end) of each sample in space `refers_to` */
    MT_ROLE_PROBE_INPUT /* from no sample: zeros that `probe` fills from a file */
} mt_role;

typedef struct mt_input {
    mt_role role;
    mt_dtype type;
    mt_shape shape;
    int refers_to;
} mt_input;

typedef struct mt_ragged_axis {
    const char *name;
    int64_t most; /* elements that one sample may have */
    int identity; /* its MT_ROLE_IDENTITY input */
} mt_ragged_axis;

typedef struct mt_layout {
    mt_ragged_axis axes[MT_MAX_AXES];
    mt_input inputs[MT_MAX_INPUTS];
    int axis_count, input_count;
    int counter_count; /* numbers that samples add up on the host: denominators, baselines */
    bool overfull;     /* a limit above was passed; the plan refuses such a layout */
    /* If any are listed: the buckets, as elements of `listed_axis` per sample. They rise to its most. */
    int listed_axis, length_count;
    int64_t lengths[MT_MAX_BUCKETS];
} mt_layout;

/* A number of elements per space: what a sample has, or a bucket's capacity. */
typedef struct mt_counts {
    int64_t of[MT_MAX_AXES];
} mt_counts;

void mt_layout_start(mt_layout *layout);
int mt_layout_axis(mt_layout *layout, const char *name, int64_t most);
int mt_layout_counter(mt_layout *layout);
int mt_layout_input(mt_layout *layout, mt_input input);
int mt_layout_data(mt_layout *layout, mt_dtype type, mt_shape shape);
int mt_layout_weights(mt_layout *layout, mt_shape shape, int counter);
int mt_layout_labels(mt_layout *layout, int axis);
int mt_layout_indices(mt_layout *layout, int axis, int into_axis);
int mt_layout_ranges(mt_layout *layout, int of_axis);
/* In any order; one beyond the space's most counts as that. False if the list is full. */
bool mt_layout_add_length(mt_layout *layout, int axis, int64_t length);

/* A sample with every slot in use. */
mt_counts mt_layout_largest_sample(const mt_layout *layout);
void mt_counts_add(mt_counts *sum, const mt_counts *more);
bool mt_counts_fit(const mt_counts *counts, const mt_counts *capacity);
int64_t mt_shape_elements(mt_shape shape, const mt_counts *capacity);
int64_t mt_shape_values(mt_shape shape, const mt_counts *capacity);

/* Where each input starts in a staged batch, after its mt_control. Returns the batch's bytes. */
int64_t mt_layout_place(const mt_layout *layout, const mt_counts *capacity, int64_t offsets[MT_MAX_INPUTS]);

#endif
