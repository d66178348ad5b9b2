/* test_large_offsets.c - kernels on tensors of more than 2^32 values, where a 32-bit offset wraps.
 *
 * The tensors are sparse mappings, and only each launch's last block runs. The end of every input is
 * ones and the rest is poison, so the last output value is right only if every offset was. */
#include "base/error.h"
#include "cuda/queue.h"
#include "gpusim/gpusim.h"
#include "support/suite.h"

#define ROWS (((int64_t)1 << 26) + 256) /* of 64 values */
#define BIG                  \
    {                        \
        ROWS, 1, 64, MT_BF16 \
    }
#define BIG_F32             \
    {                       \
        ROWS, 1, 64, MT_F32 \
    }
#define PER_ROW(cols, type) \
    {                       \
        ROWS, 1, cols, type \
    }
#define ELEMENTS                   \
    {                              \
        ROWS / 32, 32, 64, MT_BF16 \
    }
#define ONE(tokens, cols, type) \
    {                           \
        1, tokens, cols, type   \
    }
#define CONTROL ONE(1, 3, MT_I32)
#define VECTOR ONE(1, 64, MT_F32)
#define PARTS(groups) ONE(1 << 14, 64 * (groups), MT_F32)
#define RANGE ONE(1, 2, MT_I32)
/* One row more, for attention's last block. */
#define PER_QUERY(cols, type)   \
    {                           \
        ROWS + 1, 1, cols, type \
    }
#define QUERIES PER_QUERY(64, MT_BF16)
#define LOG_SUMS PER_QUERY(1, MT_F32)
#define ABSENT ONE(0, 0, MT_F32)
#define RANGES                \
    {                         \
        SAMPLES, 1, 2, MT_I32 \
    }
#define GRAD_ROWS(cols, type)                           \
    {                                                   \
        ((int64_t)1 << 26) + SAMPLES - 1, 1, cols, type \
    }
#define FLAT(type) ONE(1, 64 * ROWS, type)

enum { TAIL = 1 << 16, SAMPLES = 1 << 15, MOST_VIEWS = 11 };

typedef struct tensor {
    int64_t elements, tokens, cols;
    mt_dtype type;
} tensor;

typedef struct large_case {
    const char *name;
    mt_launcher *launch;
    tensor in[MOST_VIEWS], out[MT_MAX_RESULTS];
    float expected; /* the last value of out[0] */
    mt_attributes attributes;
} large_case;

/* Integer inputs end in the numbers of their own last rows. */
/* clang-format off */
static const large_case cases[] = {
    {"add", mt_launch_add, {BIG, BIG}, {BIG}, 2},
    {"bias", mt_launch_add_bias, {ONE(1, 1, MT_BF16), ONE(1, 1, MT_BF16), ONE(1, 64, MT_BF16)}, {BIG}, 2},
    {"scale", mt_launch_scale, {BIG}, {BIG_F32}, 3, {.factor = 3}},
    {"gelu", mt_launch_gelu, {BIG}, {BIG}, 0.8413F},
    {"gelu_grad", mt_launch_gelu_grad, {BIG, BIG}, {BIG}, 1.0833F},
    {"dropout", mt_launch_dropout, {BIG, CONTROL, PER_ROW(2, MT_I32)}, {BIG_F32}, 1.02F, {.rate = 0.0196F}},
    {"rope", mt_launch_rope, {ELEMENTS, ONE(32, 64, MT_F32)}, {ELEMENTS}, 2, {.factor = 1}},
    {"pointwise_loss", mt_launch_pointwise_loss, {BIG_F32, BIG_F32}, {BIG_F32}, 0},
    {"pointwise_loss_grad", mt_launch_pointwise_loss_grad, {BIG_F32, BIG_F32, BIG_F32}, {BIG_F32}, 0},
    {"distance", mt_launch_distance, {BIG_F32, BIG_F32}, {PER_ROW(32, MT_F32)}, 0},
    {"distance_grad", mt_launch_distance_grad, {PER_ROW(32, MT_F32), BIG_F32, BIG_F32}, {BIG_F32}, 0, {.epsilon = 1}},
    {"transpose", mt_launch_transpose, {{ROWS / 32, 64, 32, MT_BF16}}, {{ROWS / 32, 32, 65, MT_BF16}}, 0},
    {"transpose, inside", mt_launch_transpose, {{ROWS / 32, 64, 32, MT_BF16}}, {ELEMENTS}, 1},
    {"pool", mt_launch_pool, {ELEMENTS}, {{ROWS / 32, 1, 64, MT_BF16}}, 32, {.factor = 1}},
    {"spread", mt_launch_spread, {{ROWS / 32, 1, 64, MT_BF16}}, {ELEMENTS}, 3, {.factor = 3}},
    {"gather", mt_launch_gather, {BIG, PER_ROW(1, MT_I32)}, {BIG}, 1},
    {"scatter", mt_launch_scatter, {BIG, PER_ROW(1, MT_I32)}, {BIG}, 1},
    {"layer_norm", mt_launch_layer_norm, {BIG, ONE(1, 64, MT_F32), ONE(1, 64, MT_F32)}, {BIG, PER_ROW(2, MT_F32)}, 1, {.epsilon = 1}},
    {"activate", mt_launch_activate, {BIG, CONTROL, PER_ROW(2, MT_I32)}, {BIG}, 0.8582F, {.rate = 0.0196F}},
    {"activate_grad", mt_launch_activate_grad, {BIG, BIG, CONTROL, PER_ROW(2, MT_I32)}, {BIG, VECTOR, PARTS(1)}, 1.0833F},
    {"residual", mt_launch_residual, {BIG, BIG, VECTOR, VECTOR, CONTROL, PER_ROW(2, MT_I32)}, {BIG, BIG, PER_ROW(2, MT_F32)}, 2, {.epsilon = 1}},
    {"residual_grad", mt_launch_residual_grad, {BIG, BIG, PER_ROW(2, MT_F32), VECTOR, BIG, BIG, CONTROL, PER_ROW(2, MT_I32)}, {BIG, VECTOR, VECTOR, VECTOR, BIG, PARTS(3)}, 2},
    {"append", mt_launch_append, {{ROWS / 32, 1, 64, MT_BF16}}, {ELEMENTS}, 1, {.position = 31}},
    {"decode_attention", mt_launch_decode_attention, {{ROWS / 32, 1, 32, MT_BF16}, ELEMENTS}, {{ROWS / 32, 1, 32, MT_BF16}}, 1, {.factor = 1, .heads = 1, .most_keys = 32}},
    /* The one sample is empty, so every query is padding. */
    {"flash", mt_launch_flash_attention, {QUERIES, ONE(1, 128, MT_BF16), RANGE, RANGE, CONTROL, PER_ROW(2, MT_I32)}, {QUERIES, LOG_SUMS, ABSENT}, 0, {.factor = 1, .heads = 1}},
    /* The last sample is empty. Its block's share of the padding includes the last row. */
    {"flash_grad", mt_launch_flash_attention_grad, {GRAD_ROWS(64, MT_BF16), {SAMPLES, 1, 128, MT_BF16}, RANGES, RANGES, CONTROL, GRAD_ROWS(2, MT_I32), GRAD_ROWS(64, MT_BF16), GRAD_ROWS(1, MT_F32), GRAD_ROWS(64, MT_BF16), ABSENT}, {GRAD_ROWS(64, MT_BF16), {SAMPLES, 1, 128, MT_BF16}, ABSENT, ABSENT, ABSENT, {SAMPLES, 1, 0, MT_F32}}, 0, {.factor = 1, .heads = 1}},
};
/* clang-format on */

static mt_view allocate(tensor t, cudaStream_t stream)
{
    mt_view view = {.elements = t.elements, .tokens = t.tokens, .cols = t.cols, .type = t.type};
    int64_t count = mt_min(mt_values(&view), TAIL);
    int64_t bytes = count * mt_dtype_bytes(t.type);
    void *tail = NULL;
    ck_assert_int_eq(cudaMalloc(&view.data, (size_t)mt_view_bytes(&view)), cudaSuccess);
    ck_assert_int_eq(cudaMallocHost(&tail, (size_t)bytes), cudaSuccess);
    for (int64_t i = 0; i < count; i++) {
        if (t.type == MT_I32)
            ((int32_t *)tail)[i] = (int32_t)(t.elements - 1 - (count - 1 - i) / t.cols);
        else if (t.type == MT_F32)
            ((float *)tail)[i] = 1;
        else
            ((mt_bf16 *)tail)[i] = mt_to_bf16(1);
    }
    char *end = (char *)view.data + mt_view_bytes(&view);
    ck_assert_int_eq(cudaMemcpyAsync(end - bytes, tail, (size_t)bytes, cudaMemcpyHostToDevice, stream),
                     cudaSuccess);
    return view;
}

static float last_value(const mt_view *view)
{
    union {
        float f32;
        mt_bf16 bf16;
    } value;
    int64_t bytes = mt_dtype_bytes(view->type);
    ck_assert_int_eq(cudaMemcpy(&value, (char *)view->data + mt_view_bytes(view) - bytes, (size_t)bytes,
                                cudaMemcpyDeviceToHost),
                     cudaSuccess);
    return view->type == MT_F32 ? value.f32 : mt_from_bf16(value.bf16);
}

START_TEST(the_last_block_finds_its_values)
{
    const large_case *c = &cases[_i];
    mt_queue queue = {0};
    mt_view in[MOST_VIEWS];
    mt_view out[MT_MAX_RESULTS] = {{0}};
    mt_call call = {.attributes = c->attributes, .in = in, .out = out};
    gpusim_settings()->last_block_only = true;
    ck_assert_int_eq(cudaStreamCreateWithFlags(&queue.stream, cudaStreamNonBlocking), cudaSuccess);
    for (; c->in[call.in_count].elements; call.in_count++)
        in[call.in_count] = allocate(c->in[call.in_count], queue.stream);
    for (; c->out[call.out_count].elements; call.out_count++)
        out[call.out_count] = allocate(c->out[call.out_count], queue.stream);
    if (c->launch != mt_launch_add_bias)
        ck_assert_int_eq(
            gpusim_enqueue_poison(queue.stream, (char *)out[0].data + mt_view_bytes(out) - 64, 64),
            cudaSuccess);
    queue.loading = true; /* opts in to dynamic shared memory */
    c->launch(&queue, &call);
    queue.loading = false;
    c->launch(&queue, &call);
    ck_assert_msg(queue.error == cudaSuccess && cudaStreamSynchronize(queue.stream) == cudaSuccess, "%s: %s",
                  c->name, gpusim_last_fault());
    float got = last_value(out);
    ck_assert_msg(fabsf(got - c->expected) <= 0.005F, "%s: the last value is %g, not %g", c->name, got,
                  c->expected);
    gpusim_reset();
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("large offsets");
    TCase *tests = tcase_create("large offsets");
    tcase_add_loop_test(tests, the_last_block_finds_its_values, 0, MT_COUNT(cases));
    suite_add_tcase(suite, tests);
    return suite;
}
