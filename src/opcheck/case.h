/* case.h - a small graph, given as sizes and a builder. Its backward pass is derived, as a model's is. */
#ifndef MT_OPCHECK_CASE_H
#define MT_OPCHECK_CASE_H

#include "graph/ops.h"

enum { MT_CASE_SAMPLES = 7 };

/* Every case's layout has these two spaces after MT_SAMPLES. */
enum { MT_CASE_ROWS = 1, MT_CASE_OTHERS = 2 };

typedef struct mt_population {
    int64_t of_sample[MT_CASE_SAMPLES];
    int64_t padding;
} mt_population;

typedef struct mt_case mt_case;
typedef void mt_case_builder(mt_scope s, const mt_case *c);

/* The subject is [rows, tokens, cols]. graphs.h says which other fields each builder reads. */
struct mt_case {
    const char *name;
    mt_case_builder *build;
    mt_population rows;
    int64_t tokens, cols;
    int64_t count;
    mt_population others;
    int64_t padding_samples;
    int64_t first, to_tokens, to_cols;
    double rate;
    bool causal, f32, is_doubled;
    /* Only such a case is built with a back end's fusion, so that the plain kernels stay covered. */
    bool fused;
    int64_t outputs;
    int64_t most_parts; /* if not 0, a Mixer's work is cut into no more than these */
    double path_rate;
    bool over_tokens, without_dx, reads_sum;
    /* Inputs have mean 0 and deviation 1, unless these say otherwise. */
    double mean, deviation;
    bool zeros;
    /* The optimiser's circumstances. */
    double max_norm, ema_rate;
    int64_t updates_so_far;
    bool holds_back; /* this is not a step's last micro-batch */
    float planted;   /* if not 0, the last gradient */
};

#endif
