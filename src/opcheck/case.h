/* case.h - a case: a small graph for checking kernels, given as sizes and a builder. Its backward pass is
 * derived, as a model's is. */
#ifndef MT_OPCHECK_CASE_H
#define MT_OPCHECK_CASE_H

#include "graph/ops.h"

enum { MT_CASE_SAMPLES = 7 };

/* Every case's layout has these two ragged axes after MT_SAMPLES. */
enum { MT_CASE_ROWS = 1, MT_CASE_OTHERS = 2 };

/* The elements on one axis: how many each sample has, and how many of padding follow them. */
typedef struct mt_case_elements {
    int64_t of_sample[MT_CASE_SAMPLES];
    int64_t padding;
} mt_case_elements;

typedef struct mt_case mt_case;
typedef void mt_case_builder(mt_scope s, const mt_case *c);

/* The main input, x, is [rows, tokens, cols]. Each builder's comment says which other members it reads. */
struct mt_case {
    const char *name; /* printed by the self-test, and the seed of all the case's values */
    mt_case_builder *build;
    mt_case_elements rows;
    int64_t tokens, cols;
    int64_t count;              /* outputs, heads, classes or the like; seeded labels lie in [-1, count) */
    mt_case_elements others;    /* the elements of a second axis, such as attention's keys */
    int64_t padding_samples;    /* samples of padding, after the last that has elements */
    int64_t first;              /* the row or column at which a part starts */
    int64_t to_tokens, to_cols; /* the result's shape, for ops that are told it */
    double rate;                /* of dropout, unless the builder gives it another use */
    bool causal, f32, is_doubled;
    /* Build the graph with the back end's fusion. Other cases are built without, so that the plain kernels
     * stay covered. */
    bool fused;
    /* Another case, whose graph is built beside this one's so that like ops share launches. It has its own
     * sizes and may have a `beside` too, but its elements are this one's. Needs `fused`. */
    const mt_case *beside;
    /* Apply mt_defer_sums. The calls are then right only as a whole, and cannot be compared one by one. */
    bool defers_sums;
    int64_t outputs;    /* a second size, such as an MLP's outputs */
    int64_t most_parts; /* if not 0, the most parts of a Mixer's work, and flash attention's `least_parts` */
    double path_rate;   /* of drop path */
    bool over_tokens;   /* a Mixer mixes each column's tokens */
    bool without_dx;    /* an MLP's input needs no gradient */
    bool reads_sum;     /* the loss reads a residual sum, as well as its norm */
    bool rereads_sum;   /* a second term of the loss reads that sum too */
    bool is_swish;      /* the activation is GELU's tanh form, which is a swish */
    bool without_bias;  /* a residual branch ends in no Linear layer */
    /* An adaptive LayerNorm has no gate, or neither shift nor scale. */
    bool without_gate, without_shift;
    bool projects_q, projects_kv; /* that input of attention comes from a Linear layer, which has a bias */
    /* The inputs' mean and standard deviation, where a deviation of 0 stands for 1. With `zeros`, the
     * deviation really is 0. */
    double mean, deviation;
    bool zeros;
    /* For the optimiser: its settings, as in mt_adamw, and Adam's t before this update. */
    double max_norm, ema_rate;
    int64_t updates_so_far;
    bool only_accumulates; /* this is not a step's last micro-batch, so no update is applied */
    float planted;         /* if not 0, the value of the last gradient, such as NaN */
};

#endif
