/* test_arena.c - seeded random graphs, with their backward passes, placed in the arena.
 *
 * The judge replays the graph on a map of the arena's blocks: a node marks the blocks of its
 * results as theirs, and each later reader must still find them so. It reads no lifetime of the plan's. */
#include "base/random.h"
#include "cpu/backend.h"
#include "graph/plan.h"
#include "opcheck/graphs.h"
#include "support/suite.h"

enum { GRAPHS = 200, MOST_STEPS = 60 };

typedef struct sketch {
    mt_heap heap;
    mt_random random;
    mt_model_spec model_spec;
    mt_graph graph;
    mt_plan plan;
    mt_counts capacity;
    mt_value values[2 + MOST_STEPS];
    int value_count;
    char *arena; /* never touched: it only gives views an address */
} sketch;

static int64_t between(sketch *k, int64_t low, int64_t high)
{
    return low + mt_random_below(&k->random, high - low + 1);
}

static void *allocate(sketch *k, int64_t count, size_t item_bytes)
{
    mt_error err;
    void *items = mt_heap_alloc(&k->heap, (size_t)count, item_bytes, &err);
    ck_assert_ptr_nonnull(items);
    return items;
}

static mt_value linear(mt_scope s, mt_value x, int64_t cols)
{
    mt_dims dims = {2, {cols, mt_shape_of(s, x).cols}};
    mt_value weight = mt_parameter_value(mt_sub(s, "weight"), dims, 0, MT_INIT_XAVIER);
    mt_value bias = mt_parameter_value(mt_sub(s, "bias"), (mt_dims){1, {cols}}, 0, MT_INIT_ZEROS);
    return mt_affine(s, x, weight, bias, s.graph->model_spec->activation);
}

/* The oldest value shaped like x: a long skip connection, or x itself. */
static mt_value partner_of(sketch *k, mt_scope s, mt_value x)
{
    mt_shape shape = mt_shape_of(s, x);
    for (const mt_value *other = k->values;; other++) {
        mt_shape its = mt_shape_of(s, *other);
        if (its.axis == shape.axis && its.tokens == shape.tokens && its.cols == shape.cols)
            return *other;
    }
}

static mt_value attend(mt_scope s, mt_value x)
{
    mt_value q = mt_mean_of_tokens(s, x);
    mt_shape shape = mt_shape_of(s, q);
    mt_value ranges = mt_batch_input(s, mt_layout_ranges(&s.graph->model_spec->layout, shape.axis));
    return mt_attend(s, q, linear(s, q, 2 * shape.cols), (mt_attention_spec){ranges, ranges, 1});
}

static mt_value random_op(sketch *k, mt_scope s, mt_value x)
{
    mt_shape shape = mt_shape_of(s, x);
    switch (between(k, 0, 9)) {
    case 0:
    case 1:
        return linear(s, x, between(k, 1, 96));
    case 2:
        return mt_layer_norm(s, x);
    case 3:
        return mt_gelu(s, x);
    case 4:
        return mt_dropout(s, x, 0.1);
    case 5:
        return mt_transpose(s, x, shape.cols, between(k, 1, 24));
    case 6:
        return attend(s, x);
    default:
        return mt_add(s, x, partner_of(k, s, x));
    }
}

/* Mostly a chain, with branches from anywhere; some of them lead to no loss. */
static void draw_graph(sketch *k, bool backward)
{
    mt_layout *layout = &k->model_spec.layout;
    mt_scope root = mt_graph_start(&k->graph, &k->model_spec, true);
    k->capacity.of[MT_SAMPLES] = 2;
    for (; k->value_count < 2; k->value_count++) {
        mt_shape shape = {mt_layout_axis(layout, "ragged", 40), between(k, 1, 12)};
        shape.cols = between(k, 1, 64);
        k->capacity.of[shape.axis] = between(k, 1, 80);
        mt_value x = mt_batch_input(root, mt_layout_data(layout, k->model_spec.activation, shape));
        k->values[k->value_count] = linear(mt_sub(root, "input%d", shape.axis), x, between(k, 1, 64));
    }
    for (int64_t steps = between(k, 5, MOST_STEPS); steps > 0; steps--) {
        int64_t from = between(k, 0, 3) ? k->value_count - 1 : between(k, 0, k->value_count - 1);
        mt_value y = random_op(k, mt_sub(root, "step%d", k->value_count), k->values[from]);
        k->values[k->value_count++] = y;
    }
    mt_value early = k->values[between(k, 0, k->value_count - 1)];
    mt_mark_output(root, "output", mt_convert(root, early, MT_F32), 40);
    mt_case_loss(root, "last", k->values[k->value_count - 1], 1);
    mt_case_loss(root, "other", k->values[between(k, 0, k->value_count - 1)], 0.5);
    if (backward)
        mt_differentiate(root);
}

static void start(sketch *k, int seed)
{
    mt_error err;
    *k = (sketch){.random = mt_random_start((uint64_t)seed, "graph", 0)};
    mt_model_spec_start(&k->model_spec, seed % 2 ? MT_BF16 : MT_F32);
    draw_graph(k, seed % 3 != 0);
    mt_assert_ok(mt_plan_build(&k->plan, &k->graph, 1, &k->capacity, &mt_cpu_backend, 1, &err), err);
    k->arena = allocate(k, k->plan.bytes, 1);
}

static void finish(sketch *k)
{
    mt_plan_free(&k->plan);
    mt_graph_free(&k->graph);
    mt_model_spec_free(&k->model_spec);
    mt_heap_free(&k->heap);
}

typedef struct blocks {
    int64_t first, end;
} blocks;

/* Empty unless the tensor is transient. */
static blocks blocks_of(sketch *k, const mt_counts *capacity, mt_value value)
{
    if (k->graph.tensors[value.id].storage != MT_TRANSIENT)
        return (blocks){0, 0};
    mt_view view = mt_plan_view(&k->plan, 0, capacity, k->arena, value);
    int64_t offset = (char *)view.data - k->arena;
    if (offset % MT_ALIGNMENT || offset < k->plan.transients ||
        offset + mt_view_bytes(&view) > k->plan.workspace)
        ck_abort_msg("tensor %d is misaligned or outside its region, at %lld", value.id, (long long)offset);
    return (blocks){offset / MT_ALIGNMENT, mt_ceil_div(offset + mt_view_bytes(&view), MT_ALIGNMENT)};
}

static void assert_intact(sketch *k, const mt_counts *capacity, const int *owners, mt_value value, int node)
{
    blocks own = blocks_of(k, capacity, value);
    for (int64_t block = own.first; block < own.end; block++)
        if (owners[block] != value.id)
            ck_abort_msg("at node %d, tensor %d lies under tensor %d", node, value.id, owners[block]);
}

static void replay(sketch *k, const mt_counts *capacity)
{
    int *owners = allocate(k, k->plan.workspace / MT_ALIGNMENT, sizeof *owners);
    for (int n = 0; n < k->graph.node_count; n++) {
        const mt_node *node = &k->graph.nodes[n];
        /* Results first: a kernel may write before it has read everything. */
        for (int i = 0; i < node->out_count; i++) {
            blocks own = blocks_of(k, capacity, node->out[i]);
            for (int64_t block = own.first; block < own.end; block++)
                owners[block] = node->out[i].id;
        }
        for (int i = 0; i < node->out_count; i++)
            assert_intact(k, capacity, owners, node->out[i], n);
        for (int i = 0; i < node->in_count; i++)
            assert_intact(k, capacity, owners, node->in[i], n);
    }
    assert_intact(k, capacity, owners, k->graph.outputs[0].value, k->graph.node_count);
}

START_TEST(live_tensors_never_overlap_in_any_bucket)
{
    sketch k;
    start(&k, _i);
    replay(&k, &k.capacity);
    mt_counts smaller = k.capacity;
    for (int axis = 1; axis < k.model_spec.layout.axis_count; axis++)
        smaller.of[axis] = between(&k, 0, smaller.of[axis]);
    replay(&k, &smaller);
    finish(&k);
}
END_TEST

static int64_t block_count(sketch *k, mt_value value)
{
    blocks own = blocks_of(k, &k->capacity, value);
    return own.end - own.first;
}

/* No placement can need less. Walks backwards: a tensor is live from its last reader to its writer. */
static int64_t peak_live_bytes(sketch *k)
{
    bool *is_live = allocate(k, k->graph.tensor_count, sizeof *is_live);
    is_live[k->graph.outputs[0].value.id] = true;
    int64_t live = block_count(k, k->graph.outputs[0].value), peak = 0;
    for (int n = k->graph.node_count - 1; n >= 0; n--) {
        const mt_node *node = &k->graph.nodes[n];
        for (int i = 0; i < node->in_count + node->out_count; i++) {
            mt_value value = i < node->in_count ? node->in[i] : node->out[i - node->in_count];
            live += is_live[value.id] ? 0 : block_count(k, value);
            is_live[value.id] = true;
        }
        peak = mt_max(peak, live);
        for (int i = 0; i < node->out_count; i++)
            live -= block_count(k, node->out[i]);
    }
    return peak * MT_ALIGNMENT;
}

START_TEST(little_is_wasted)
{
    double sum = 0;
    for (int seed = 0; seed < GRAPHS; seed++) {
        sketch k;
        start(&k, seed);
        double ratio = (double)(k.plan.workspace - k.plan.transients) / (double)peak_live_bytes(&k);
        ck_assert_msg(ratio >= 1 && ratio <= 1.35, "graph %d takes %.3f times its peak", seed, ratio);
        sum += ratio;
        finish(&k);
    }
    ck_assert_msg(sum / GRAPHS <= 1.03, "graphs take %.3f times their peak, on average", sum / GRAPHS);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("arena");
    TCase *graphs = tcase_create("random graphs");
    tcase_add_loop_test(graphs, live_tensors_never_overlap_in_any_bucket, 0, GRAPHS);
    tcase_add_test(graphs, little_is_wasted);
    suite_add_tcase(suite, graphs);
    return suite;
}
