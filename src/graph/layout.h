/* layout.h - what a batch holds, as a model declares it.
 *
 * A batch holds only valid elements. A ragged axis is one kind of element, of which each sample has its
 * own number. All of a batch's elements of that kind lie one after another, sample by sample, and padding
 * fills the rest of the bucket's capacity. An input is an array [elements of an axis, tokens, cols].
 *
 * A counter is a number that each sample gives and the host adds up over a batch, such as the number of
 * valid targets. Counters are the denominators of losses and metrics. */
#ifndef MT_GRAPH_LAYOUT_H
#define MT_GRAPH_LAYOUT_H

#include "base/error.h"
#include "base/numeric.h"

enum { MT_MAX_AXES = 16, MT_MAX_INPUTS = 96, MT_MAX_COUNTERS = 8, MT_MAX_BUCKETS = 64 };

enum {
    MT_NO_AXIS = -1, /* exactly one element in every bucket, as parameters and tables have */
    MT_SAMPLES = 0   /* every layout's first axis, which has one element per sample */
};

enum { MT_COUNTER_SAMPLES = 0 }; /* every layout's first counter, which counts samples */

/* The shape [elements of `axis`, tokens, cols]. The number of elements comes from the bucket. */
typedef struct mt_shape {
    int axis;
    int64_t tokens, cols;
    /* If not 0, a limit on the elements, for scratch that stops growing with the bucket. */
    int64_t most_elements;
    /* The fewest elements, for scratch that keeps a GPU's work in many parts even in a small bucket. */
    int64_t least_elements;
} mt_shape;

/* An input's role: how the samples' values are joined into a batch, and what the padding holds. */
typedef enum mt_role {
    MT_ROLE_DATA, /* Floats, converted to the input's type. Padding is 0. */
    /* Loss weights: floats, divided by the whole batch's counter `refers_to`. Padding is 0. */
    MT_ROLE_WEIGHT,
    MT_ROLE_LABEL, /* Integers, kept as they are. Padding is -1. */
    /* The index of one of the same sample's elements on the axis `refers_to`, or -1. In the batch it
     * counts from the batch's first element. Padding is -1. */
    MT_ROLE_INDEX,
    /* A sample gives each element's slot, and the batch holds (sample, slot). Padding is 0. */
    MT_ROLE_IDENTITY,
    MT_ROLE_RANGE,      /* Each sample's [begin, end) on the axis `refers_to`. Samples do not fill it. */
    MT_ROLE_PROBE_INPUT /* Zeros, which the `probe` command fills from a file. Samples do not fill it. */
} mt_role;

typedef struct mt_input {
    mt_role role;
    mt_dtype type;
    mt_shape shape;
    int refers_to; /* a counter or an axis, for the roles that name it */
} mt_input;

typedef struct mt_ragged_axis {
    const char *name;
    int64_t most; /* the most elements that one sample may have */
    int identity; /* the index of its MT_ROLE_IDENTITY input */
} mt_ragged_axis;

typedef struct mt_layout {
    mt_ragged_axis axes[MT_MAX_AXES];
    mt_input inputs[MT_MAX_INPUTS];
    int axis_count, input_count;
    int counter_count;
    /* The mt_control records that a batch starts with: one for each optimiser group, with that group's
     * learning rate. They are otherwise equal, and all other ops read the first. */
    int control_count;
    bool overfull; /* an MT_MAX_ limit was passed, so mt_graph_start refuses this layout */
    /* If length_count is not 0, the model fixes the buckets: each of `lengths` is one, as a number of
     * elements of `listed_axis` per sample. They rise, and the last is that axis's `most`. */
    int listed_axis, length_count;
    int64_t lengths[MT_MAX_BUCKETS];
} mt_layout;

/* A number of elements for each axis: what a sample has, or a bucket's capacity. */
typedef struct mt_counts {
    int64_t of[MT_MAX_AXES];
} mt_counts;

/* Start a layout with the axis MT_SAMPLES and the counter MT_COUNTER_SAMPLES. */
void mt_layout_start(mt_layout *layout);
/* These declare an axis, a counter or an input, and return its index. Past a limit they set `overfull`. */
int mt_layout_axis(mt_layout *layout, const char *name, int64_t most);
int mt_layout_counter(mt_layout *layout);
int mt_layout_input(mt_layout *layout, mt_input input);
/* Shorthands for mt_layout_input, one for each role. Labels and indices are one integer per element. */
int mt_layout_data(mt_layout *layout, mt_dtype type, mt_shape shape);
int mt_layout_weights(mt_layout *layout, mt_shape shape, int counter);
int mt_layout_labels(mt_layout *layout, int axis);
int mt_layout_indices(mt_layout *layout, int axis, int into_axis);
int mt_layout_ranges(mt_layout *layout, int of_axis);
/* Add a bucket to `lengths`, in any order. A length above the axis's `most` counts as `most`. Returns
 * false if the list is full. */
bool mt_layout_add_length(mt_layout *layout, int axis, int64_t length);

/* The counts of a sample that has every slot in use. */
mt_counts mt_layout_largest_sample(const mt_layout *layout);
void mt_counts_add(mt_counts *sum, const mt_counts *more);
/* Whether `counts` is at most `capacity` on every axis. */
bool mt_counts_fit(const mt_counts *counts, const mt_counts *capacity);
/* The elements, and the values, that a tensor of this shape has in a bucket. */
int64_t mt_shape_elements(mt_shape shape, const mt_counts *capacity);
int64_t mt_shape_values(mt_shape shape, const mt_counts *capacity);

/* Set each input's byte offset in a staged batch, which starts with its control records. Returns the batch's
 * size in bytes. */
int64_t mt_layout_place(const mt_layout *layout, const mt_counts *capacity, int64_t offsets[MT_MAX_INPUTS]);

#endif
