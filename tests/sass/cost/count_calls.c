/* count_calls.c - the linker sends the launchers' cudaLaunchKernel and cudaMemsetAsync here. */
#include "sass/cost/count_calls.h"

#include "cuda/enqueue.h"
#include "gpusim/symbols.h"

#include <stdlib.h>

/* The call whose launcher is running. */
static struct {
    const sass_card *card;
    gpusim_span batch;
    json_t *kernels;
    mt_error fault;
} counting;

cudaError_t __wrap_cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                                    size_t shared_bytes, cudaStream_t stream);
cudaError_t __wrap_cudaMemsetAsync(void *memory, int value, size_t bytes, cudaStream_t stream);

static json_t *describe_launch(const char *name, const sass_kernel *kernel, const sass_estimate *e)
{
    return json_pack("{s:s, s:i, s:i, s:I, s:I, s:f, s:f, s:f, s:f, s:f, s:f}", "name", name, "registers",
                     kernel->registers, "resident_warps", e->resident_blocks * e->warps_per_block, "blocks",
                     (json_int_t)e->blocks, "sampled_blocks", (json_int_t)e->sampled_blocks, "instructions",
                     e->instructions, "mma", e->mma, "wavefronts", e->wavefronts, "ideal_wavefronts",
                     e->ideal_wavefronts, "l2_cycles", e->l2_cycles, "dram_cycles", e->dram_cycles);
}

cudaError_t __wrap_cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                                    size_t shared_bytes, cudaStream_t stream)
{
    (void)stream;
    int architecture = counting.card->architecture;
    sass_launch launch = {.kernel = sass_find_kernel(function, architecture),
                          .grid = {grid.x, grid.y, grid.z},
                          .block = {block.x, block.y, block.z},
                          .dynamic_shared_bytes = shared_bytes,
                          .argument = arguments[0]};
    if (!launch.kernel) {
        mt_error_set(&counting.fault, MT_BAD_INPUT,
                     "this build has no machine code for sm_%d: configure it with --with-cuda-arch=89,90",
                     architecture);
        return cudaErrorNoKernelImageForDevice;
    }
    char *name = gpusim_short_name(sass_kernel_name(function));
    char fault[SASS_FAULT_BYTES];
    sass_estimate estimate;
    /* The argument of a kernel that takes a Group (group.cuh) starts with its `count` and its `starts`. */
    const uint32_t *group = strstr(sass_kernel_name(function), "5GroupI") ? arguments[0] : NULL;
    bool ran = group ? sass_estimate_group(counting.card, launch, counting.batch, group + 1, *group,
                                           &estimate, fault)
                     : sass_estimate_launch(counting.card, launch, counting.batch, &estimate, fault);
    if (ran)
        json_array_append_new(counting.kernels, describe_launch(name, launch.kernel, &estimate));
    else
        mt_error_set(&counting.fault, MT_DEVICE_ERROR, "kernel %s, %s", name, fault);
    free(name);
    return ran ? cudaSuccess : cudaErrorLaunchFailure;
}

/* A fill has no code of ours. The call's traffic counts its launch and its bytes. */
cudaError_t __wrap_cudaMemsetAsync(void *memory, int value, size_t bytes, cudaStream_t stream)
{
    (void)memory;
    (void)value;
    (void)bytes;
    (void)stream;
    return cudaSuccess;
}

/* Leaves the estimates in counting.kernels. A GEMM itself is cuBLASLt's, and is not run. */
static mt_status launch_kernels(const mt_call *call, const mt_traffic *traffic, mt_error *err)
{
    mt_lt_queue on = {0};
    mt_status status = MT_OK;
    counting.kernels = json_array();
    if (!mt_is_gemm(call))
        status = mt_cuda_enqueue(&(mt_choices){.on = &on}, call, err);
    else if (traffic->launches > 1)
        mt_launch_add_bias(&on.queue, call);
    if (counting.fault.status != MT_OK) {
        *err = counting.fault;
        status = err->status;
    }
    return status;
}

static bool have_like_views(const mt_view *a, const mt_view *b, int count)
{
    enum { WIDEST_ACCESS = 16 };
    for (int i = 0; i < count; i++) {
        bool is_real = gpusim_span_holds(counting.batch, (uintptr_t)a[i].data, 1) ||
                       gpusim_span_holds(counting.batch, (uintptr_t)b[i].data, 1);
        uintptr_t apart = (uintptr_t)a[i].data - (uintptr_t)b[i].data;
        if (a[i].elements != b[i].elements || a[i].tokens != b[i].tokens || a[i].cols != b[i].cols ||
            a[i].type != b[i].type || (is_real ? apart : apart % WIDEST_ACCESS) != 0)
            return false;
    }
    return true;
}

/* Whether two calls do the same work, as those of a model's repeated layers do. Attributes are compared as
 * bytes, so that none can be forgotten: unequal padding only means that a call is estimated again. */
static bool are_alike(const mt_call *a, const mt_call *b)
{
    mt_call calls[2];
    memcpy(&calls[0], a, sizeof *a);
    memcpy(&calls[1], b, sizeof *b);
    for (int i = 0; i < 2; i++)
        calls[i].attributes.salt = calls[i].attributes.second_salt = 0;
    const unsigned char *bytes[] = {(void *)&calls[0].attributes, (void *)&calls[1].attributes};
    return a->op == b->op && a->in_count == b->in_count && a->out_count == b->out_count &&
           memcmp(bytes[0], bytes[1], sizeof a->attributes) == 0 &&
           have_like_views(a->in, b->in, a->in_count) && have_like_views(a->out, b->out, a->out_count);
}

static bool cost_the_same(const mt_call *a, const mt_call *b)
{
    while (a && b && are_alike(a, b)) {
        a = a->next;
        b = b->next;
    }
    return !a && !b;
}

static double attention_scores(const mt_call *call)
{
    const mt_view *query_ranges = &call->in[MT_ATTENTION_QUERY_RANGES];
    const int32_t *queries = query_ranges->data;
    const int32_t *keys = call->in[MT_ATTENTION_KEY_RANGES].data;
    double scores = 0;
    for (int64_t sample = 0; sample < query_ranges->elements; sample++) {
        int64_t key_count = keys[2 * sample + 1] - keys[2 * sample];
        for (int64_t i = 0; i < queries[2 * sample + 1] - queries[2 * sample]; i++)
            scores += (double)(call->attributes.causal ? mt_min(i + 1, key_count) : key_count);
    }
    return scores * (double)call->attributes.heads;
}

/* What "instructions per value" divides by: attention's scores, the first input of any other op, or its
 * result if that input is not what it works through. The optimiser has none in a micro-batch that applies
 * no update. */
static double values_of(const mt_call *call, bool applies)
{
    switch (call->op) {
    case MT_OP_ATTENTION:
    case MT_OP_ATTENTION_GRAD:
    case MT_OP_FLASH_ATTENTION:
    case MT_OP_FLASH_ATTENTION_GRAD:
        return attention_scores(call);
    case MT_OP_GRADIENT_NORM:
        return applies ? (double)mt_values(&call->in[1]) : 0;
    case MT_OP_ADAMW:
        return applies ? (double)mt_values(&call->out[0]) : 0;
    case MT_OP_ADD_PARTS:
    case MT_OP_DRAW:
    case MT_OP_GATHER:
    case MT_OP_LINEAR:
    case MT_OP_PICK:
    case MT_OP_SAMPLE_SPREAD:
    case MT_OP_SCATTER:
    case MT_OP_SPREAD:
        return (double)mt_values(&call->out[0]);
    default:
        return (double)mt_values(&call->in[0]);
    }
}

static double values_of_group(const mt_call *call, bool applies)
{
    double values = 0;
    for (; call; call = call->next)
        values += values_of(call, applies);
    return values;
}

/* [offset in the arena, bytes] of each of a group's inputs, or results, that is not empty. */
static json_t *describe_views(const mt_call *call, bool results, const char *arena)
{
    json_t *spans = json_array();
    for (; call; call = call->next) {
        const mt_view *views = results ? call->out : call->in;
        for (const mt_view *view = views; view < views + (results ? call->out_count : call->in_count); view++)
            if (mt_view_bytes(view) > 0)
                json_array_append_new(spans,
                                      json_pack("[I, I]", (json_int_t)((const char *)view->data - arena),
                                                (json_int_t)mt_view_bytes(view)));
    }
    return spans;
}

static json_t *describe_gemm(const mt_call *call)
{
    if (!mt_is_gemm(call))
        return json_null();
    mt_problem problem = mt_problem_of(call);
    return json_pack("{s:I, s:I, s:I, s:b}", "m", (json_int_t)problem.m, "n", (json_int_t)problem.n, "k",
                     (json_int_t)problem.k, "is_bf16", call->in[0].type == MT_BF16);
}

mt_status sass_count_calls(const sass_card *card, const sass_micro_batch *work, json_t *calls, mt_error *err)
{
    counting.card = card;
    counting.batch = work->batch;
    const mt_call *first = work->list.calls;
    for (const mt_call *call = first; call < first + work->list.count; call++) {
        const mt_view *bias = mt_is_gemm(call) ? mt_operands_of(call).bias : NULL;
        mt_traffic traffic = {0};
        mt_traffic_add(&traffic, call, bias ? (const char *)bias->data - work->arena : 0);
        const mt_call *like = first;
        while (like < call && !cost_the_same(like, call))
            like++;
        if (like < call) {
            json_t *earlier = json_array_get(calls, (size_t)(like - first));
            counting.kernels = json_incref(json_object_get(earlier, "kernels"));
        } else if (launch_kernels(call, &traffic, err) != MT_OK) {
            json_decref(counting.kernels);
            return mt_error_prefix(err, "%s", call->name);
        }
        json_array_append_new(calls,
                              json_pack("{s:s, s:s, s:I, s:f, s:f, s:o, s:o, s:o, s:o}", "op", call->op_name,
                                        "name", call->name, "launches", (json_int_t)traffic.launches, "bytes",
                                        work->applies ? traffic.bytes : traffic.idle_bytes, "values",
                                        values_of_group(call, work->applies), "inputs",
                                        describe_views(call, false, work->arena), "results",
                                        describe_views(call, true, work->arena), "product",
                                        describe_gemm(call), "kernels", counting.kernels));
    }
    return MT_OK;
}
