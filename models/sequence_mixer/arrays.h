/* arrays.h - sequences that come as arrays x and y: their sets, their task, and one example at a time. */
#ifndef MT_SEQUENCE_MIXER_ARRAYS_H
#define MT_SEQUENCE_MIXER_ARRAYS_H

#include "sequence_mixer/mixer.h"

/* An array seen as [samples, rows, cols], in whatever order it is stored. One of two axes has one column. */
typedef struct mt_sequences {
    const char *origin; /* for messages; NULL if the array is absent */
    mt_array array;
    bool is_mapped; /* the values are read from their file as they are needed */
    int64_t rows, cols;
    int64_t sample_stride, row_stride, col_stride; /* in values */
} mt_sequences;

/* What the values of a y are like. NaN is passed over. */
typedef struct mt_target_survey {
    int64_t known;       /* the number of values */
    double least, most;  /* of those; 0 if there are none */
    bool has_fractions;  /* some value is no whole number */
    bool has_other_sums; /* some sample's values do not add up to 1 */
} mt_target_survey;

typedef struct mt_sequence_file {
    mt_sequences x, y;
    const char *target_hint; /* for messages: if y is absent, where it was looked for */
    int64_t first, count;    /* the range of its samples in the set */
    mt_target_survey survey;
} mt_sequence_file;

typedef struct mt_sequence_set {
    mt_collection collection;
    mt_sequence_file *files;
    int64_t file_count;
    uint32_t x_checksum, y_checksum;
    /* If not NULL, this source gives the samples. They count as one file, whose arrays have no `data`. */
    const mt_memory_set *source;
    mt_set_spec spec; /* what the set was opened for, by which a source's arrays are found */
} mt_sequence_set;

/* ---- array_set.c ---- */

extern const mt_data_format mt_sequence_arrays_format;
/* Gives the file that holds sample *index of a set, and changes *index to the sample's place in that file. If
 * the set has a source, *out holds just that sample, and lasts until `room` is next used. */
mt_status mt_find_sequence(const mt_sequence_set *set, int64_t *index, mt_arrays *room, mt_sequence_file *out,
                           mt_error *err);
/* Value [row, col] of one sample. */
static inline double mt_sequence_value(const mt_sequences *s, int64_t sample, int64_t row, int64_t col)
{
    return mt_array_stored_double(&s->array,
                                  sample * s->sample_stride + row * s->row_stride + col * s->col_stride);
}

/* ---- task.c ---- */

/* Fills in the task and the sizes that the settings leave to the data, and checks the data against all.
 * Also decides whether starting weights get a new head. */
mt_status mt_fit_task(mt_sequence_mixer *m, const mt_declaration *from, mt_heap *heap, mt_error *err);
/* A new JSON object with the keys that mt_fit_task may have filled in. */
json_t *mt_task_record(const mt_sequence_config *c);
/* Refuses a file that a model which has been sized cannot take. Does not allocate. */
mt_status mt_check_sequences_fit(const mt_sequence_config *c, const mt_sequence_file *file, mt_error *err);

/* The next six are for settings whose task is known. The first two resolve the value "auto". */
const char *mt_loss_of(const mt_sequence_config *c);
const char *mt_pooling_of(const mt_sequence_config *c);

static inline bool mt_predicts_classes(const mt_sequence_config *c)
{
    return mt_is_choice(mt_loss_of(c), "cross_entropy");
}

static inline bool mt_predicts_numbers(const mt_sequence_config *c)
{
    return mt_is_choice(mt_loss_of(c), "mse") || mt_is_choice(mt_loss_of(c), "mae");
}

static inline int64_t mt_outputs_per_step(const mt_sequence_config *c)
{
    return mt_predicts_classes(c) ? c->num_classes : c->out_channels;
}

/* The shape of a sample's targets. A class is one value. */
static inline mt_shape mt_target_shape(const mt_sequence_config *c)
{
    return (mt_shape){MT_SAMPLES, mt_is_choice(c->task, "sequence") ? c->out_tokens : 1,
                      mt_predicts_classes(c) ? 1 : c->out_channels};
}

/* ---- examples.c ---- */

/* One sample in the user's units, with NaN for what is missing. It is also a loader thread's reader. */
typedef struct mt_example {
    const mt_sequence_mixer *model;
    double *x; /* [num_tokens, in_channels] */
    double *y; /* in mt_target_shape; all NaN unless `has_targets` */
    bool has_targets;
    mt_arrays room; /* for a program's source to fill */
} mt_example;

/* An mt_sample_reader whose reader is an mt_example. */
mt_status mt_example_open(const void *state, mt_heap *heap, void **out, mt_error *err);
mt_status mt_example_read(void *opened, mt_source source, mt_sample *sample, mt_error *err);
int64_t mt_example_bytes(const void *state);
/* Makes `example` the source's sample. MT_BAD_INPUT marks a bad one. */
mt_status mt_example_load(mt_example *example, mt_source source, mt_error *err);

/* ---- array_plot.c ---- */

/* The model's exports.plot and exports.thumbnail. */
mt_status mt_plot_example(void *example, mt_source source, const mt_prediction *p, mt_svg *svg,
                          mt_error *err);
mt_status mt_draw_example(void *example, mt_source source, mt_svg *svg, double x, double y, double side,
                          mt_error *err);

/* ---- synthetic.c ---- */

/* Gives the task and the sizes that are still unset their values for synthetic samples. */
void mt_size_synthetic_sequences(mt_sequence_config *c);
void mt_make_synthetic_example(mt_example *example, mt_source source);

/* ---- scaling.c ---- */

/* Settles the model's statistics: those of the weights that it starts from, or else the training set's. */
mt_status mt_fit_scaling(mt_sequence_mixer *m, const mt_declaration *from, mt_heap *heap, mt_error *err);
/* The model's data.normalization. */
json_t *mt_scaling_record(const void *state);

/* How a channel is scaled: the model works with (value - offset) / unit. */
typedef struct mt_channel_scale {
    double offset, unit;
} mt_channel_scale;

static inline mt_channel_scale mt_scale_of(const mt_channel_statistics *s, int64_t channel, bool is_scaled)
{
    return is_scaled ? (mt_channel_scale){s->mean[channel], s->deviation[channel]} : (mt_channel_scale){0, 1};
}

#endif
