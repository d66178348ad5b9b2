/* model_spec.h - what a model's programs share: batch layout, parameters, tables and metrics. */
#ifndef MT_GRAPH_MODEL_SPEC_H
#define MT_GRAPH_MODEL_SPEC_H

#include "base/memory.h"
#include "format/array.h"
#include "graph/fusion.h"
#include "graph/layout.h"
#include "graph/state.h"

enum { MT_MAX_METRICS = MT_MAX_SUMS };

typedef enum mt_init {
    MT_INIT_XAVIER,
    MT_INIT_ZEROS,
    MT_INIT_ONES,
    MT_INIT_SMALL_NORMAL, /* deviation 0.02 */
    MT_INIT_NORMAL,
    MT_INIT_FAN_IN /* variance 1 over the inputs of an output */
} mt_init;

/* Weights, gradients and moments are flat buffers with the same offsets. A row may be stored
 * wider than it is, to suit tensor cores; those columns meet only zeros, and so stay zero. */
typedef struct mt_parameter {
    struct mt_parameter *next;
    const char *name;
    mt_dims dims;
    int64_t rows, cols, stride;
    int64_t offset; /* in values */
    mt_init init;
} mt_parameter;

/* fp32 values computed once on the host, and found again by name. */
typedef struct mt_table {
    struct mt_table *next;
    const char *name;
    float *values;
    int64_t count;
    int64_t offset; /* in values */
} mt_table;

#define MT_EMA_METRIC_PREFIX "ema_"

/* Numerators that are no tally. The device's for metric i is mt_report.sums[i]. */
enum { MT_SUMMED_ON_DEVICE = -1, MT_SUMMED_ON_HOST = -2 };

/* A ratio of two sums over samples. */
typedef struct mt_metric {
    const char *name;
    int numerator_counter;
    int denominator_counter; /* -1 for a plain sum */
    double loss_share;       /* its coefficient in the loss; 0 if it is only reported */
    bool only_validates;
    const char *ema_name; /* of its value for the weights' moving average */
} mt_metric;

typedef struct mt_model_spec {
    mt_heap heap;
    mt_dtype activation;     /* of matrix operands and stored activations */
    const mt_fusion *fusion; /* NULL: plain ops only */
    mt_layout layout;
    mt_parameter *parameters; /* in order of first use */
    int64_t parameter_count;
    int64_t parameter_values; /* the flat buffers' length, with padding */
    mt_table *tables;
    int64_t table_values;
    mt_metric metrics[MT_MAX_METRICS];
    int metric_count;
} mt_model_spec;

void mt_model_spec_start(mt_model_spec *model_spec, mt_dtype activation);
void mt_model_spec_free(mt_model_spec *model_spec);

/* Each of these returns the entry of that name, adding it if it is new. */
mt_status mt_model_spec_parameter(mt_model_spec *model_spec, const mt_parameter *wanted,
                                  const mt_parameter **out, mt_error *err);
mt_status mt_model_spec_table(mt_model_spec *model_spec, const char *name, int64_t count, mt_table **out,
                              bool *is_new, mt_error *err);
mt_status mt_model_spec_metric(mt_model_spec *model_spec, mt_metric metric, int *index, mt_error *err);

/* Trainable numbers whose names start with `prefix`, without padding. */
int64_t mt_model_spec_count(const mt_model_spec *model_spec, const char *prefix);

#endif
