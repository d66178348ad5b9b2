/* graph.h - one program: tensors, and nodes in the order in which they run.
 *
 * A shape names a ragged axis in place of a number of elements, so one graph serves every bucket. A graph
 * remembers its first error and ignores later calls: one mt_graph_check at the end is enough. */
#ifndef MT_GRAPH_GRAPH_H
#define MT_GRAPH_GRAPH_H

#include "graph/call.h"
#include "graph/model_spec.h"

/* A handle to one of a graph's tensors. */
typedef struct mt_value {
    int id; /* its index in mt_graph.tensors; 0 for MT_NONE */
} mt_value;

#define MT_NONE ((mt_value){0})

/* Which region of the arena holds a tensor; see plan.h. */
typedef enum mt_storage {
    MT_TRANSIENT, /* an intermediate value, which arena.h places by its lifetime */
    MT_BATCH,     /* an input of the batch; `at` is its index in the layout */
    /* For all that follow, `at` counts values from the start of the region. */
    MT_CONTROL,   /* the mt_control records at the start of the batch */
    MT_WEIGHTS,   /* the master copy if the type is fp32, else the bf16 copy */
    MT_GRADIENTS, /* those of the trained parameters, then the discarded ones; see mt_gradient_of */
    MT_FIRST_MOMENTS,
    MT_SECOND_MOMENTS,
    MT_EMA, /* the weights' EMA, which also has an fp32 and a bf16 copy */
    MT_TABLES,
    MT_REPORT /* the mt_report that the host reads back */
} mt_storage;

typedef struct mt_tensor {
    mt_storage storage;
    mt_dtype type;
    mt_shape shape;
    int64_t at;          /* its place in that storage; see mt_storage */
    bool needs_gradient; /* it is a trained parameter, or depends on one */
} mt_tensor;

typedef struct mt_graph mt_graph;
typedef struct mt_node mt_node;

/* A graph, and a dotted path such as "blocks.0.norm1". Parameters and nodes take their names from the
 * scope in which they are added, and a dropout's mask depends on that name. */
typedef struct mt_scope {
    mt_graph *graph;
    const char *name;
} mt_scope;

/* The rule for an op's gradient. Given dy, the gradient of node->out[0], it appends the nodes that compute
 * the gradient of each input i that needs one, and sets dx[i] to it. The gradient of a parameter is instead
 * added to mt_gradient_of(parameter), and left out of dx. */
typedef void mt_gradient_rule(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[]);

/* One use of an op. A builder fills the members down to `out`, and mt_emit the rest. */
struct mt_node {
    mt_op_id op;
    mt_gradient_rule *differentiate;      /* NULL if no gradient may pass through this node */
    double (*flops)(const mt_call *call); /* counts the arithmetic in its GEMMs; NULL if it has none */
    const char *op_name;                  /* a name to print in place of the op's own; usually NULL */
    mt_attributes attributes;
    mt_value in[MT_MAX_OPERANDS]; /* the inputs, up to the first MT_NONE */
    mt_value out[MT_MAX_RESULTS]; /* the results, up to the first MT_NONE. Gradients start from out[0]'s */
    int in_count, out_count;
    const char *name; /* of the scope in which it was added */
    /* It is in the same group as the node before it; see mt_call.next. A group's nodes run all at once. */
    bool joins_previous;
};

/* Values of mt_port.slots for a tensor that has no slots. */
enum { MT_ONE_PER_SAMPLE = 0, MT_ONE_PER_BATCH = -1 };

/* A named fp32 value that the host reads after a program has run, or fills before it. In files it is
 * [samples, slots, item...], with zeros in unused slots. For MT_ONE_PER_SAMPLE it is [samples, item...],
 * and for MT_ONE_PER_BATCH just [item...]. */
typedef struct mt_port {
    const char *name;
    mt_value value;
    int64_t slots;
    mt_dims item;
} mt_port;

enum { MT_MAX_PORTS = 8 };

/* An MLP that its model counts as a Mixer layer. A run reports whether these are fused. Other MLPs, such as
 * a transformer block's, are fused too if they fit, but lose little if they do not. */
typedef struct mt_mixer_layer {
    struct mt_mixer_layer *next;
    const char *name; /* of its scope */
    mt_mixer_form form;
    bool is_fused;
} mt_mixer_layer;

/* The encoder's result, which a prediction may return beside the model's own outputs. */
typedef struct mt_encoding {
    mt_value tokens; /* [elements, tokens, width]; MT_NONE if the model has none to give */
    /* The input of labels that gives each element's slot. With 0, that is the slot of its identity. Token t
     * of an element with n tokens is reported as slot * n + t. */
    int slots;
} mt_encoding;

struct mt_graph {
    mt_model_spec *model_spec;
    bool training;      /* whether dropout is on */
    bool predicts;      /* whether the model should mark its prediction as an output */
    bool ema;           /* whether it reads the EMA in place of the weights; see mt_use_ema */
    float norm_epsilon; /* the epsilon of LayerNorms added from now on; starts as PyTorch's 1e-5 */
    mt_heap heap;
    mt_tensor *tensors; /* tensors[0] stands for MT_NONE */
    mt_node *nodes;
    int tensor_count, node_count;
    int tensor_room, node_room; /* how many the two arrays can hold */
    mt_port outputs[MT_MAX_PORTS], probe_inputs[MT_MAX_PORTS];
    int output_count, probe_input_count;
    mt_encoding encoding;         /* the model sets it */
    mt_mixer_layer *mixer_layers; /* a list, in the order in which they run */
    mt_value *gradients;          /* during mt_differentiate: each forward tensor's, so far */
    int64_t discarded_values;     /* the room that frozen parameters' discarded gradients take */
    int exchanging_ranks;         /* if it starts from gradients that are summed over ranks: their number */
    mt_error error;               /* the first that any builder met */
};

/* Start an empty graph and return its root scope. The model spec must outlive the graph. */
mt_scope mt_graph_start(mt_graph *graph, mt_model_spec *model_spec, bool training);
void mt_graph_free(mt_graph *graph);
/* Return the first error that a builder met, or MT_OK. */
mt_status mt_graph_check(const mt_graph *graph, mt_error *err);

/* The scope s.part, where `format` makes the part as printf does. */
mt_scope mt_sub(mt_scope s, const char *format, ...) MT_PRINTF(2, 3);
mt_tensor mt_tensor_of(mt_scope s, mt_value value);
mt_shape mt_shape_of(mt_scope s, mt_value value);

/* ---- Values that no node computes ---- */

/* The layout's input number `input`. */
mt_value mt_batch_input(mt_scope s, int input);
/* The (sample, slot) of each element of `axis`, and the batch's mt_control. Random ops take both. */
mt_value mt_identity_of(mt_scope s, int axis);
mt_value mt_control_record(mt_scope s);
/* The parameter that has the scope's name, which is declared if it is new. `stride` is the stored width of
 * a row, or 0 for the last of `dims`. */
mt_value mt_parameter_value(mt_scope s, mt_dims dims, int64_t stride, mt_init init);
/* A [tokens, cols] view of a parameter, which starts `first` values into it. */
mt_value mt_parameter_part(mt_scope s, mt_value parameter, int64_t first, int64_t tokens, int64_t cols);
/* A [tokens, cols] table of fp32 constants, which all programs share by `name`. If it is new, the caller
 * must write its values to *fill; otherwise *fill is NULL. */
mt_value mt_table_value(mt_scope s, const char *name, int64_t tokens, int64_t cols, float **fill);

/* Make an fp32 value an output of the program; see mt_port. In the first form the item is [cols], or
 * [tokens, cols] if there are several tokens. */
void mt_mark_output(mt_scope s, const char *name, mt_value value, int64_t slots);
void mt_mark_output_as(mt_scope s, const char *name, mt_value value, int64_t slots, mt_dims item);
/* The layout's input number `input`, of the role MT_ROLE_PROBE_INPUT. The `probe` command fills it from
 * the tensor `name` in its file. */
mt_value mt_probe_input(mt_scope s, const char *name, int input, int64_t slots, mt_dims item);

/* ---- For builders and gradient rules ---- */

/* Unless `holds`, record the message as the graph's error. Returns whether the graph is still free of
 * errors. */
bool mt_require(mt_scope s, bool holds, const char *format, ...) MT_PRINTF(3, 4);
/* Require that a and b have the same shape and type. */
bool mt_require_alike(mt_scope s, mt_value a, mt_value b);
/* Whether `ranges` is an input that mt_layout_ranges made for `axis`. */
bool mt_are_ranges_of(mt_scope s, mt_value ranges, int axis);
mt_value mt_add_tensor(mt_scope s, mt_tensor tensor);
/* A new intermediate tensor, for a node to write. The second form copies the shape and type of `value`. */
mt_value mt_transient(mt_scope s, mt_dtype type, mt_shape shape);
mt_value mt_transient_like(mt_scope s, mt_value value);
/* A tensor of no values, which holds the place of an optional input or result. */
mt_value mt_absent(mt_scope s);
bool mt_is_absent(mt_scope s, mt_value value);
/* fp32 scratch for partial sums of `width` values each, as [parts, width]. */
mt_value mt_parts(mt_scope s, int64_t width);
/* The parameter's copy in `type`: its master weights for fp32, or their rounded copy for bf16. */
mt_value mt_parameter_as(mt_scope s, mt_value parameter, mt_dtype type);
/* The parameter's fp32 gradient, for a node to add to. A frozen parameter has none, and gets a place that
 * nothing reads. So a kernel that computes several gradients at once needs no form without some of them. */
mt_value mt_gradient_of(mt_scope s, mt_value parameter);
/* Whether `value` is such a place. */
bool mt_is_discarded(mt_scope s, mt_value value);
/* Whether a value, or any input of a node that is yet to be emitted, has needs_gradient. */
bool mt_needs_gradient(mt_scope s, mt_value value);
bool mt_any_input_needs_gradient(mt_scope s, const mt_node *node);
/* Whether two nodes have a result in common, or results that overlap in a region such as the gradients. */
bool mt_results_overlap(mt_scope s, const mt_node *a, const mt_node *b);
/* The index of the last node in the group of node number `node`. */
int mt_last_of_group(const mt_graph *graph, int node);
/* For a gradient rule: the sum of the gradients from a value's later readers, or MT_NONE if it has none. The
 * builder must have set the value's needs_gradient, unless it is a node's out[0]. */
mt_value mt_gradient_so_far(mt_scope s, mt_value value);
/* Append a node, and return its out[0]. */
mt_value mt_emit(mt_scope s, mt_node node);
/* For a gradient rule: append `grad`, which needs only its op and inputs, and return its one result. That is
 * shaped like the first input of `forward`, whose attributes it also takes. */
mt_value mt_emit_grad(mt_scope s, const mt_node *forward, mt_node grad);

#endif
