/* model_spec.h - what a model's programs share: batch layout, parameters, tables and metrics. */
#ifndef MT_GRAPH_MODEL_SPEC_H
#define MT_GRAPH_MODEL_SPEC_H

#include "base/memory.h"
#include "format/array.h"
#include "graph/fusion.h"
#include "graph/layout.h"
#include "graph/state.h"

/* The most metrics of a model. Those that the device sums must be among the first MT_MAX_SUMS. */
enum { MT_MAX_METRICS = 48 };

/* How a parameter's first values are drawn. */
typedef enum mt_init {
    MT_INIT_XAVIER,
    MT_INIT_ZEROS,
    MT_INIT_ONES,
    MT_INIT_SMALL_NORMAL, /* normal, with a standard deviation of 0.02 */
    MT_INIT_NORMAL,       /* standard normal */
    MT_INIT_FAN_IN        /* with a variance of 1 / fan-in */
} mt_init;

enum { MT_MAX_OPTIMIZER_GROUPS = 128 };

/* How AdamW updates a parameter. */
typedef struct mt_treatment {
    double lr_multiplier; /* of the step's learning rate; 0 for a frozen parameter */
    bool decays;          /* whether weight decay applies */
} mt_treatment;

/* Trained parameters that have one treatment and lie side by side, like a param_group of PyTorch's. */
typedef struct mt_optimizer_group {
    mt_treatment treatment;
    int64_t first, values; /* its part of the flat buffers */
} mt_optimizer_group;

/* A tensor of weights. Weights, gradients, moments and the EMA are flat buffers, in which it has the same
 * offset. Frozen parameters lie last, and only the buffer of weights reaches that far. Rows may be stored
 * wider than they are, to suit tensor cores. The spare columns are only ever multiplied by zeros, and so stay
 * zero. */
typedef struct mt_parameter {
    struct mt_parameter *next;
    const char *name;
    mt_dims dims;               /* its true shape, as files hold it */
    int64_t rows, cols, stride; /* as a matrix: cols is the last of dims, and rows lie `stride` apart */
    int64_t offset;             /* where it starts in the flat buffers, in values */
    mt_init init;
    mt_treatment treatment; /* at first the full rate, with decay; see mt_model_spec_regroup */
    /* Its children in a search tree, whose root is the first parameter. At depth d, bit d of the hash of a
     * name chooses the child. */
    struct mt_parameter *children[2];
} mt_parameter;

/* A table of fp32 constants, computed once on the host and shared by name. */
typedef struct mt_table {
    struct mt_table *next;
    const char *name;
    float *values;
    int64_t count;
    int64_t offset; /* where it starts in the arena's region of tables, in values */
} mt_table;

#define MT_EMA_METRIC_PREFIX "ema_"

/* Values of numerator_counter for a numerator that is not a counter. For metric i, a sum on the device
 * arrives in mt_report.sums[i]. A sum on the host is computed by the model from each sample's outputs. */
enum { MT_SUMMED_ON_DEVICE = -1, MT_SUMMED_ON_HOST = -2 };
/* Values of denominator_counter for a sum on the host whose denominator the model computes too. The second
 * marks a metric of the data alone, such as a baseline, which is not reported again for the EMA. */
enum { MT_COUNTED_ON_HOST = -2, MT_COUNTED_ON_HOST_FROM_DATA = -3 };

/* A metric: the ratio of two sums over samples. */
typedef struct mt_metric {
    const char *name;
    int numerator_counter;   /* a counter of the layout, or an MT_SUMMED_ value */
    int denominator_counter; /* a counter of the layout, -1 for a plain sum, or an MT_COUNTED_ value */
    double loss_share;       /* its coefficient in the loss; 0 if it is only reported */
    bool only_validates;     /* validation reports it, but training does not */
    const char *ema_name;    /* the name under which its value for the weights' EMA is reported */
} mt_metric;

static inline bool mt_is_counted_on_host(const mt_metric *metric)
{
    return metric->denominator_counter == MT_COUNTED_ON_HOST ||
           metric->denominator_counter == MT_COUNTED_ON_HOST_FROM_DATA;
}

typedef struct mt_model_spec {
    mt_heap heap;
    mt_dtype activation;     /* the type of GEMM operands and stored activations */
    const mt_fusion *fusion; /* the back end's fused ops, or NULL to use plain ops only */
    mt_layout layout;
    mt_parameter *parameters; /* a list, in the order of first use */
    mt_parameter *last_parameter;
    int64_t parameter_count;
    int64_t parameter_values; /* the length of the flat buffer of weights, with padding */
    int64_t trained_values;   /* that of the other flat buffers, which leave out the frozen parameters */
    mt_optimizer_group groups[MT_MAX_OPTIMIZER_GROUPS];
    int group_count;
    mt_table *tables;
    int64_t table_values;
    mt_metric metrics[MT_MAX_METRICS];
    int metric_count;
} mt_model_spec;

/* Start a spec that has no parameters and no fusion, and whose layout has only the axis MT_SAMPLES. */
void mt_model_spec_start(mt_model_spec *model_spec, mt_dtype activation);
void mt_model_spec_free(mt_model_spec *model_spec);

/* Each of these finds the entry of that name, and adds it if it is new. A parameter or table that is asked
 * for again with another size is an error. */
mt_status mt_model_spec_parameter(mt_model_spec *model_spec, const mt_parameter *wanted,
                                  const mt_parameter **out, mt_error *err);
mt_status mt_model_spec_table(mt_model_spec *model_spec, const char *name, int64_t count, mt_table **out,
                              bool *is_new, mt_error *err);
mt_status mt_model_spec_metric(mt_model_spec *model_spec, mt_metric metric, int *index, mt_error *err);

/* Give the parameters new offsets, after a change to their treatments: the trained ones by groups, and then
 * the frozen ones. All must have been declared, and graphs built so far must be built again. */
mt_status mt_model_spec_regroup(mt_model_spec *model_spec, mt_error *err);
bool mt_is_frozen(const mt_parameter *parameter);

/* Whether the model has a parameter of this name. */
bool mt_model_spec_has(const mt_model_spec *model_spec, const char *name);
/* The number of values, without padding, in the parameters whose names start with `prefix`. */
int64_t mt_model_spec_count(const mt_model_spec *model_spec, const char *prefix);
/* The number of values, without padding, in the frozen parameters. */
int64_t mt_model_spec_count_frozen(const mt_model_spec *model_spec);

#endif
