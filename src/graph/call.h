/* call.h - the contract between the graph and the back ends: each op's operands, in order.
 *
 * Tensors are dense [elements, tokens, cols]; a row is one token. "+=" adds to an fp32 parameter
 * gradient. `parts` is fp32 scratch for partial sums, which are added in a fixed order. `control`,
 * `update` and `identity` hold an mt_control, an mt_update and each element's (sample, slot). The
 * operands after "[," may be left off; one in brackets of its own may be absent: a view of no values. */
#ifndef MT_GRAPH_CALL_H
#define MT_GRAPH_CALL_H

#include "graph/geometry.h"
#include "graph/noise.h"
#include "graph/rotary.h"
#include "graph/state.h"

typedef enum mt_op_id {
    MT_OP_LINEAR,          /* x, w, bias -> x w' + bias */
    MT_OP_LINEAR_DX,       /* dy, w -> dy w */
    MT_OP_LINEAR_DW,       /* dy, x -> dw += dy' x */
    MT_OP_COLUMN_SUM,      /* dy [, labels] -> row `label` (or 0) of sums += row of dy; parts */
    MT_OP_LAYER_NORM,      /* x, weight, bias -> y; (mean, 1 / deviation) per row */
    MT_OP_LAYER_NORM_GRAD, /* dy, x, statistics, weight -> dx; dweight +=; dbias +=; parts */
    MT_OP_ADD,             /* a, b -> a + b */
    MT_OP_SCALE,           /* x [, table of one element] -> factor x table, in the output's type */
    MT_OP_GELU,            /* x -> x Phi(x) */
    MT_OP_GELU_GRAD,       /* dy, x -> dx */
    MT_OP_SWISH,           /* x -> x sigmoid(factor x + cubic x^3) */
    MT_OP_SWISH_GRAD,      /* dy, x -> dx */
    MT_OP_MULTIPLY,        /* a, b [, c] -> a (b + offset) + c; b and c may be one row, for all of a's */
    MT_OP_DROPOUT,         /* x, control, identity -> x or 0, over 1 - rate */
    MT_OP_ROPE,            /* x, table of (cos, sin) per token and pair -> pairs turned by factor * angle */
    MT_OP_GRID_ROPE,       /* see mt_grid_rope_input -> y; with a factor below 0, by the transpose */
    MT_OP_TRANSPOSE,       /* x -> y[e, i, j] = x[e, j, i], or 0 beyond x */
    MT_OP_POOL,            /* x -> factor * the sum over tokens */
    MT_OP_SPREAD,          /* x of one token -> factor * x in every token */
    MT_OP_GATHER,          /* x, indices -> y[i] = row indices[i] of x, or 0 for -1; in y's type */
    MT_OP_SCATTER,         /* x0, indices0, x1, ... -> row indices[i] of y = x[i]; other rows 0 */
    MT_OP_PICK,            /* x -> some of its columns, as mt_picking says; other columns 0; in y's type */
    MT_OP_SAMPLE_SUM,      /* x, ranges -> factor * the sum of a sample's rows, or their mean if `ema` */
    MT_OP_SAMPLE_SPREAD,   /* x per sample, ranges -> the same share of it in each of its rows; padding 0 */
    MT_OP_DRAW,            /* control, identity -> offset + factor * a random value of the kind `draw` */
    MT_OP_DIFFUSE,         /* see mt_diffuse_input -> noised paths; each step's time; both padded with 0 */
    MT_OP_ATTENTION,       /* see mt_attention_input -> y; log of the softmax's sum per row and head */
    MT_OP_ATTENTION_GRAD,  /* see mt_attention_input -> dq; dkv; scratch like the log sums */
    MT_OP_DISTANCE,        /* a, b -> sqrt(|a - b|^2 + epsilon^2) - epsilon for each pair of columns */
    MT_OP_DISTANCE_GRAD,   /* dy, a, b -> da */
    MT_OP_POSE_ERROR,      /* poses, target -> MT_POSE_ERRORS for each; see geometry.h */
    MT_OP_POSE_ERROR_GRAD, /* dy, poses, target -> dposes */
    MT_OP_INTRUSION, /* poses, box, segments, ranges -> mt_intrusion, `offset` being the margin; slopes */
    MT_OP_INTRUSION_GRAD, /* dy, slopes -> dposes */
    MT_OP_CROSS_ENTROPY,  /* logits, labels -> loss, or 0 for -1; 1 if the label is the first largest; log sum
                           */
    MT_OP_CROSS_ENTROPY_GRAD, /* dy, logits, labels, log sums -> dlogits */
    MT_OP_ARGMAX,             /* logits -> each row's first largest; -1 if one is not finite */
    MT_OP_WEIGHTED_SUM,       /* x, weights -> one number; parts */
    MT_OP_GRADIENT_NORM,      /* control, gradients -> update; parts. Only if control says apply */
    MT_OP_ADAMW, /* control, update -> weights; gradients; m; v; [bf16 weights]; [averages]. Likewise */
    /* Fused ops; see fusion.h. */
    MT_OP_MIXER,                /* see mt_mixer_operand -> y; [hidden] */
    MT_OP_MIXER_GRAD,           /* see mt_mixer_operand, for the results too */
    MT_OP_FLASH_ATTENTION,      /* as MT_OP_ATTENTION, but probabilities may be rounded to bf16 */
    MT_OP_FLASH_ATTENTION_GRAD, /* as MT_OP_ATTENTION_GRAD, likewise */
    MT_OP_ACTIVATE,             /* x, control, identity -> dropout(gelu(x)) */
    MT_OP_ACTIVATE_GRAD,        /* dy, x, control, identity -> dx; sums += its rows; parts */
    /* skip, branch, weight, bias, control, identity
     * -> sum = skip + drop_path(dropout(branch)); layer_norm(sum); its statistics */
    MT_OP_RESIDUAL,
    /* dy of the norm, sum, statistics, weight, [the sum's other gradient], control, identity
     * -> dsum; dweight +=; dbias +=; sums += the rows of dbranch; [dbranch, else it is dsum]; parts */
    MT_OP_RESIDUAL_GRAD,
    MT_OP_COUNT
} mt_op_id;

MT_INLINE bool mt_is_fused(mt_op_id op)
{
    return op >= MT_OP_MIXER;
}

typedef enum mt_attention_input {
    MT_ATTENTION_Q,
    MT_ATTENTION_KV, /* a row is its keys for all heads, then its values */
    MT_ATTENTION_QUERY_RANGES,
    MT_ATTENTION_KEY_RANGES,
    MT_ATTENTION_CONTROL,
    MT_ATTENTION_IDENTITY, /* of the queries */
    MT_ATTENTION_Y,        /* this and the rest: for the gradient only */
    MT_ATTENTION_LOG_SUMS,
    MT_ATTENTION_DY
} mt_attention_input;

/* A path is a row of poses. The last four inputs are one number per path; see mt_noising. */
typedef enum mt_diffuse_input {
    MT_DIFFUSE_CLEAN,
    MT_DIFFUSE_NOISE, /* for all but the first pose */
    MT_DIFFUSE_TIME,
    MT_DIFFUSE_PREFIX_END,
    MT_DIFFUSE_TIME_SHARE,
    MT_DIFFUSE_HAS_PREFIX
} mt_diffuse_input;

/* y[to + r to_stride + i] = x[from + r from_stride + i], for r below `runs` and i below `length`. */
typedef struct mt_picking {
    int64_t length, runs;
    int64_t from, from_stride, to, to_stride;
} mt_picking;

/* Within each element, with m = x or, given a norm, LayerNorm(x) over cols, transposed if over_tokens:
 *
 *   hidden = m w1' + b1                               [rows, w1's rows]; w1 may have spare zero columns
 *   r = dropout(dropout(gelu(hidden)) w2' + b2)       salt, then second_salt; coordinates are flat
 *   y = r, transposed back, plus x if there is a norm
 *
 * The gradient's results 1 to 6 are added to the gradients of inputs 1 to 6. */
typedef enum mt_mixer_operand {
    MT_MIXER_X,
    MT_MIXER_W1, /* the weights have x's type; all other parameters are fp32 */
    MT_MIXER_B1,
    MT_MIXER_W2,
    MT_MIXER_B2,
    MT_MIXER_NORM_WEIGHT, /* both may be absent */
    MT_MIXER_NORM_BIAS,
    MT_MIXER_CONTROL,
    MT_MIXER_IDENTITY,
    MT_MIXER_DY, /* this and the next: for the gradient only */
    MT_MIXER_HIDDEN,
    MT_MIXER_DX = 0,   /* absent if x needs none and there is no norm */
    MT_MIXER_PARTS = 7 /* [parts, 1, results 1 to 6 end to end]; no more parts than elements */
} mt_mixer_operand;

enum { MT_MAX_SOURCES = 12, MT_MAX_OPERANDS = 2 * MT_MAX_SOURCES, MT_MAX_RESULTS = 8 };

typedef struct mt_attributes {
    float factor, offset;
    float cubic;
    float epsilon;
    float rate;       /* of dropout */
    uint32_t salt;    /* a hash of the op's name */
    bool per_sample;  /* dropout: one decision for all of a sample's values */
    bool causal;      /* attention: query i sees keys 0 to i */
    bool over_tokens; /* mixer */
    bool ema;         /* over a sample's rows */
    bool is_doubled;  /* grid rope */
    mt_draw_kind draw;
    int edge_points;      /* intrusion */
    float path_rate;      /* residual: of its drop path */
    uint32_t second_salt; /* of that, or of a mixer's second dropout */
    int64_t heads;
    int64_t most_keys;   /* in one sample */
    int64_t most_blocks; /* mixer, on a GPU: if not 0, the thread blocks that share its tiles */
    mt_picking picking;
    mt_noise_schedule schedule;
    mt_adamw adamw;
} mt_attributes;

typedef struct mt_view {
    void *data;
    int64_t elements, tokens, cols;
    mt_dtype type;
    bool last_use; /* after this call the memory may go to another tensor */
} mt_view;

/* One node with its tensors placed, for one bucket. At least one result is not empty. */
typedef struct mt_call {
    mt_op_id op;
    const char *name;
    mt_attributes attributes;
    const mt_view *in;
    const mt_view *out;
    int in_count, out_count;
    const char *op_name;
} mt_call;

MT_INLINE int64_t mt_rows(const mt_view *view)
{
    return view->elements * view->tokens;
}

MT_INLINE int64_t mt_values(const mt_view *view)
{
    return mt_rows(view) * view->cols;
}

MT_INLINE int64_t mt_view_bytes(const mt_view *view)
{
    return mt_values(view) * mt_dtype_bytes(view->type);
}

MT_INLINE mt_axis_table mt_axis_table_of(const mt_view *view)
{
    mt_axis_table table = {(const float *)view->data, (int32_t)view->tokens, (int32_t)(view->cols / 2)};
    return table;
}

MT_INLINE mt_rotary mt_rotary_of(const mt_call *call)
{
    const mt_view *tables = &call->in[MT_GRID_ROPE_TABLES];
    const mt_view *places = &call->in[MT_GRID_ROPE_PLACES];
    mt_rotary rotary = {mt_axis_table_of(tables),     mt_axis_table_of(tables + 1),
                        mt_axis_table_of(tables + 2), (const int32_t *)places->data,
                        (int32_t)places->cols,        call->attributes.is_doubled,
                        call->attributes.factor < 0};
    return rotary;
}

/* How a sum over `total` items is cut: by shape alone, so that its bits repeat. */
typedef struct mt_split {
    int64_t parts, per_part;
} mt_split;

MT_INLINE mt_split mt_split_sum(int64_t total, int64_t least_per_part, int64_t most_parts)
{
    mt_split split;
    split.per_part = mt_round_up(mt_max(mt_ceil_div(total, most_parts), 1), least_per_part);
    split.parts = mt_max(mt_ceil_div(total, split.per_part), 1);
    return split;
}

#endif
