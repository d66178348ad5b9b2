/* graph.h - one program: tensors, and nodes in the order in which they run.
 *
 * Shapes name a space instead of a row count, so one graph serves every bucket. A graph remembers
 * its first error and ignores later calls: one mt_graph_check at the end is enough. */
#ifndef MT_GRAPH_GRAPH_H
#define MT_GRAPH_GRAPH_H

#include "graph/call.h"
#include "graph/model_spec.h"

typedef struct mt_value {
    int id; /* 0: none */
} mt_value;

#define MT_NONE ((mt_value){0})

typedef enum mt_storage {
    MT_TRANSIENT, /* placed by lifetime */
    MT_BATCH,     /* `at` is an input of the layout */
    /* For the rest, `at` counts values from the start of a region of the arena. */
    MT_CONTROL,
    MT_WEIGHTS, /* the master copy if the type is fp32, else the bf16 copy */
    MT_GRADIENTS,
    MT_FIRST_MOMENTS,
    MT_SECOND_MOMENTS,
    MT_EMA, /* of the weights, in either type too */
    MT_TABLES,
    MT_REPORT
} mt_storage;

typedef struct mt_tensor {
    mt_storage storage;
    mt_dtype type;
    mt_shape shape;
    int64_t at;
    bool needs_gradient;
} mt_tensor;

typedef struct mt_graph mt_graph;
typedef struct mt_node mt_node;

/* Builders name what they add by their scope: "blocks.0.norm1". */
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
    mt_value out[MT_MAX_RESULTS]; /* the results, up to the first MT_NONE. Only out[0] can get a gradient */
    int in_count, out_count;
    const char *name; /* of the scope in which it was added */
};

enum { MT_ONE_PER_SAMPLE = 0, MT_ONE_PER_BATCH = -1 };

/* A value that outlives the program. In files it is [samples, slots, item...], zero in unused slots; or
 * [samples, item...] or [item...], for the two counts of slots above. */
typedef struct mt_port {
    const char *name;
    mt_value value;
    int64_t slots;
    mt_dims item;
} mt_port;

enum { MT_MAX_PORTS = 8 };

struct mt_graph {
    mt_model_spec *model_spec;
    bool training;      /* whether dropout is on */
    bool predicts;      /* whether the model should mark its prediction as an output */
    bool ema;           /* whether its MT_WEIGHTS are the MT_EMA */
    float norm_epsilon; /* of the LayerNorms that are added next; at first PyTorch's */
    mt_heap heap;
    mt_tensor *tensors; /* tensors[0] stands for MT_NONE */
    mt_node *nodes;
    int tensor_count, node_count;
    int tensor_room, node_room;
    mt_port outputs[MT_MAX_PORTS], probe_inputs[MT_MAX_PORTS];
    int output_count, probe_input_count;
    mt_error error;
};

mt_scope mt_graph_start(mt_graph *graph, mt_model_spec *model_spec, bool training);
void mt_graph_free(mt_graph *graph);
mt_status mt_graph_check(const mt_graph *graph, mt_error *err);

mt_scope mt_sub(mt_scope s, const char *format, ...) MT_PRINTF(2, 3);
mt_tensor mt_tensor_of(mt_scope s, mt_value value);
mt_shape mt_shape_of(mt_scope s, mt_value value);

/* Leaves. */
mt_value mt_batch_input(mt_scope s, int input);
mt_value mt_identity_of(mt_scope s, int axis);
mt_value mt_control_record(mt_scope s);
/* `stride` is the stored width of a row; 0 for the last of `dims`. */
mt_value mt_parameter_value(mt_scope s, mt_dims dims, int64_t stride, mt_init init);
/* A [tokens, cols] part of a parameter, starting `first` values in. */
mt_value mt_parameter_part(mt_scope s, mt_value parameter, int64_t first, int64_t tokens, int64_t cols);
/* A [tokens, cols] table. *fill is where to write its values, or NULL if an earlier call did. */
mt_value mt_table_value(mt_scope s, const char *name, int64_t tokens, int64_t cols, float **fill);

/* The item is [cols], or [tokens, cols] if there are several tokens. */
void mt_mark_output(mt_scope s, const char *name, mt_value value, int64_t slots);
void mt_mark_output_as(mt_scope s, const char *name, mt_value value, int64_t slots, mt_dims item);
/* The layout's MT_ROLE_PROBE_INPUT input `input`, which `probe` reads from the tensor `name`. */
mt_value mt_probe_input(mt_scope s, const char *name, int input, int64_t slots, mt_dims item);

/* For ops. mt_require records "scope: message" unless `holds`, and says whether all is well. */
bool mt_require(mt_scope s, bool holds, const char *format, ...) MT_PRINTF(3, 4);
bool mt_require_alike(mt_scope s, mt_value a, mt_value b);
bool mt_are_ranges_of(mt_scope s, mt_value ranges, int axis);
mt_value mt_add_tensor(mt_scope s, mt_tensor tensor);
mt_value mt_transient(mt_scope s, mt_dtype type, mt_shape shape);
mt_value mt_transient_like(mt_scope s, mt_value value);
/* Stands for an operand or a result that an op can do without. */
mt_value mt_absent(mt_scope s);
bool mt_is_absent(mt_scope s, mt_value value);
/* Scratch for partial sums of `width` values each. */
mt_value mt_parts(mt_scope s, int64_t width);
mt_value mt_parameter_as(mt_scope s, mt_value parameter, mt_dtype type);
mt_value mt_gradient_of(mt_scope s, mt_value parameter);
/* Append a node, and return its out[0]. */
mt_value mt_emit(mt_scope s, mt_node node);
/* For a gradient rule: append `grad`, which needs only its op and inputs, and return its one result. That is
 * shaped like the first input of `forward`, whose attributes it also takes. */
mt_value mt_emit_grad(mt_scope s, const mt_node *forward, mt_node grad);

#endif
