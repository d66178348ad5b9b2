/* call.h - the contract between the graph and the back ends.
 *
 * A call is one op with its tensors placed in memory, and is all that a kernel is given. ops.def lists the
 * ops, with each one's operands in order and the attributes that it reads; the ids, operand indices and
 * attributes below are generated from it. Host code in C and GPU kernels both compile this header. */
#ifndef MT_GRAPH_CALL_H
#define MT_GRAPH_CALL_H

#include "graph/geometry.h"
#include "graph/noise.h"
#include "graph/rotary.h"
#include "graph/state.h"

enum {
    MT_MAX_SOURCES = 12,                  /* tensors that one scatter can join */
    MT_MAX_OPERANDS = 2 * MT_MAX_SOURCES, /* inputs of one op; a scatter has the most */
    MT_MAX_RESULTS = 8,                   /* results of one op */
    MT_MAX_LAUNCHES = 3,                  /* GPU launches of one op */
    /* Calls in one group, whose arguments must together fit the 4 KiB that a kernel can take. */
    MT_MAX_GROUP = 12,
    MT_MAX_GROUPED_SUMS = 112 /* the same for MT_OP_ADD_PARTS, whose arguments are few */
};

/* MT_OP_LINEAR, MT_OP_GELU and so on. No file stores these numbers, so rows of ops.def may move. */
typedef enum mt_op_id {
#define MT_OP(id, name, ...) MT_OP_##id,
#include "graph/ops.def"
    MT_OP_COUNT
} mt_op_id;

#define MT_TYPES(...) __VA_ARGS__
#include "graph/ops.def"

/* The constants of one node. An op reads those that its row in ops.def names, and the rest are 0. */
typedef struct mt_attributes {
#define MT_ATTRIBUTES(...) __VA_ARGS__
#include "graph/ops.def"
} mt_attributes;

/* The tensors that one GPU launch touches. Each member is a set, with bit i for input i or for result i. */
typedef struct mt_launch_access {
    uint32_t inputs_read, results_read, results_written;
} mt_launch_access;

/* What plans and checks need to know about an op. Its row in ops.def sets the members that are not 0. */
typedef struct mt_op_info {
    /* The op's name in profiles and messages. */
    const char *name;
    /* It stands for several plain ops, and appears only where the back end's mt_fusion offers it. */
    bool is_fused;
    /* Its last result is scratch, whose contents no check compares. */
    bool ends_in_scratch;
    /* The result before its last is scratch too. */
    bool has_second_scratch;
    /* In bf16 a GPU rounds the values between its GEMMs, so checks allow it a larger error. */
    bool rounds_within;
    /* It does nothing unless mt_control.apply is set, as on the last micro-batch of a step. */
    bool awaits_apply;
    /* Its GPU launcher takes a whole group of calls at once; see mt_call.next. */
    bool takes_groups;
    /* Its partial sums are too large to keep, so mt_defer_sums leaves its last launch where it is. */
    bool adds_own_parts;
    /* The set of results that are sums over all the rows of input 0. Checks scale their error to match. If
     * the op also ends in scratch, then on a GPU each row of that holds a partial sum of these results, end
     * to end; mt_part_count says how many rows are written. */
    uint32_t row_sums;
    /* The set of inputs that a GPU reads only if `rate` or `path_rate` is above 0. */
    uint32_t dropout_inputs;
    /* Its launches on a GPU, in order, from which a plan counts memory traffic. If there are none here, it is
     * one launch that reads every input and writes every result. */
    mt_launch_access launches[MT_MAX_LAUNCHES];
} mt_op_info;

/* Indexed by mt_op_id. */
extern const mt_op_info mt_ops[MT_OP_COUNT];

/* A dense tensor [elements, tokens, cols] in a device's memory. An absent operand has no values. */
typedef struct mt_view {
    void *data;                     /* NULL in a plan that is only being sized */
    int64_t elements, tokens, cols; /* `elements` is the bucket's capacity, so it includes padding */
    mt_dtype type;
    bool last_use; /* no later call uses this tensor, so its memory may go to another */
} mt_view;

/* One node of a graph, with its tensors placed for one bucket. At least one result is not empty. */
typedef struct mt_call {
    mt_op_id op;
    const char *name; /* the node's scope, such as "blocks.0.norm1" */
    mt_attributes attributes;
    const mt_view *in;  /* the inputs, in the order of the op's row in ops.def */
    const mt_view *out; /* the results, in that row's order too. None overlaps a transient input */
    int in_count, out_count;
    const char *op_name; /* the op's name in profiles and messages */
    /* The next call of this one's group, or NULL. The calls of a group have one op, are independent, and
     * share their launches. A list of calls holds only the first of each group. */
    const struct mt_call *next;
} mt_call;

/* A view's tokens, over all its elements. */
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

/* One of MT_OP_GRID_ROPE's three tables, in the form that rotary.h reads. */
MT_INLINE mt_axis_table mt_axis_table_of(const mt_view *view)
{
    mt_axis_table table = {(const float *)view->data, (int32_t)view->tokens, (int32_t)(view->cols / 2)};
    return table;
}

/* All that rotary.h needs from a call of MT_OP_GRID_ROPE. */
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

/* A long sum, cut into `parts` runs of `per_part` items; the last run may be shorter. */
typedef struct mt_split {
    int64_t parts, per_part;
} mt_split;

/* Cut a sum over `total` items into 1 to `most_parts` parts, each a multiple of `least_per_part` long. The
 * cut depends on these sizes alone, never on the threads, so the sum's bits repeat. */
MT_INLINE mt_split mt_split_sum(int64_t total, int64_t least_per_part, int64_t most_parts)
{
    mt_split split;
    split.per_part = mt_round_up(mt_max(mt_ceil_div(total, most_parts), 1), least_per_part);
    split.parts = mt_max(mt_ceil_div(total, split.per_part), 1);
    return split;
}

/* How a GPU cuts a sum over the rows of `summed` into the rows of `parts`, which is from mt_parts. A wide
 * part takes more rows, so that writing it costs little beside reading them. */
MT_INLINE mt_split mt_split_rows(const mt_view *summed, const mt_view *parts)
{
    return mt_split_sum(mt_rows(summed), 16 * mt_ceil_div(parts->cols, 2048), parts->tokens);
}

/* How many rows of `parts` a GPU writes for such a sum. Scratch with one token has a part in each element. */
MT_INLINE int64_t mt_part_count(const mt_view *summed, const mt_view *parts)
{
    return parts->tokens == 1 ? parts->elements : mt_split_rows(summed, parts).parts;
}

#endif
