/* backend.c - a GPU as a device: one allocation, and one captured graph per executable.
 *
 * All work is in one stream, but for the copies of batches from the host, which have a second one.
 * Each function of the back end that calls CUDA first makes the device's card current. */
#include "cuda/backend.h"

#include "base/ranks.h"
#include "cuda/card.h"
#include "cuda/enqueue.h"
#include "cuda/exchange.h"
#include "cuda/status.h"
#include "cuda/tune.h"

#include <stdio.h>

typedef enum resource_kind { DEVICE_MEMORY, PINNED_MEMORY, EVENT, GRAPH } resource_kind;

/* A CUDA object that close_device must release. `handle` stays NULL if creating the object failed. */
typedef struct resource {
    struct resource *older;
    resource_kind kind;
    void *handle;
} resource;

typedef struct cuda_device {
    mt_heap heap;
    mt_card card;
    mt_lt_queue on;
    cudaStream_t copy_stream;
    /* The incoming batch has arrived, in copy_stream; and it has been moved on, in the main stream. */
    cudaEvent_t batch_arrived, batch_moved;
    mt_choices choices;
    mt_exchange *exchange; /* NULL until the device is connected to those of other ranks */
    resource *newest;
    int64_t overhead_bytes; /* device memory that kernels and graphs have taken beside the arena */
    char description[sizeof(mt_card) + 64];
} cuda_device;

static cudaStream_t stream_of(const mt_device *device)
{
    return ((const cuda_device *)device)->on.queue.stream;
}

static mt_status use_card(const mt_device *device, mt_error *err)
{
    return mt_card_use(&((const cuda_device *)device)->card, err);
}

/* Also makes the card current, so that the caller creates the object there. */
static mt_status new_resource(mt_device *device, resource_kind kind, resource **out, mt_error *err)
{
    cuda_device *gpu = (cuda_device *)device;
    MT_TRY(use_card(device, err));
    MT_NEW(&gpu->heap, *out, 1, err);
    **out = (resource){gpu->newest, kind, NULL};
    gpu->newest = *out;
    return MT_OK;
}

static cudaError_t release(const resource *r)
{
    switch (r->kind) {
    case DEVICE_MEMORY:
        return cudaFree(r->handle);
    case PINNED_MEMORY:
        return cudaFreeHost(r->handle);
    case EVENT:
        return cudaEventDestroy(r->handle);
    default:
        return cudaGraphExecDestroy(r->handle);
    }
}

/* A failure to release something spoils no result. It is only logged, and the rest is still released. */
static void close_device(mt_device *device)
{
    cuda_device *gpu = (cuda_device *)device;
    cudaStream_t stream = stream_of(device);
    mt_error ignored;
    int failures = stream && use_card(device, &ignored) != MT_OK;
    failures += MT_HAVE_NCCL && gpu->exchange && !mt_exchange_close(gpu->exchange);
    failures += stream && cudaStreamSynchronize(stream) != cudaSuccess;
    failures += gpu->copy_stream && cudaStreamSynchronize(gpu->copy_stream) != cudaSuccess;
    for (const resource *r = gpu->newest; r; r = r->older)
        failures += r->handle && release(r) != cudaSuccess;
    failures += mt_choices_free(&gpu->choices);
    failures += !mt_lt_close(&gpu->on.lt);
    failures += stream && cudaStreamDestroy(stream) != cudaSuccess;
    failures += gpu->copy_stream && cudaStreamDestroy(gpu->copy_stream) != cudaSuccess;
    if (failures > 0)
        mt_log(&gpu->choices.logger, "CUDA failed %d time%s while releasing the GPU", failures,
               failures == 1 ? "" : "s");
    mt_heap_free(&gpu->heap);
}

static mt_status host_buffer(mt_device *device, int64_t bytes, void **out, mt_error *err)
{
    resource *r = NULL;
    MT_TRY(new_resource(device, PINNED_MEMORY, &r, err));
    cudaError_t result = cudaHostAlloc(out, (size_t)bytes, cudaHostAllocDefault);
    if (result == cudaErrorMemoryAllocation)
        return mt_fail(err, MT_NO_MEMORY,
                       "cannot pin %.1f MiB of host memory: lower memory_budget or micro_batch_size",
                       (double)bytes / (1 << 20));
    MT_CUDA_TRY(result, "pinning host memory", err);
    r->handle = *out;
    return MT_OK;
}

static mt_status new_event(mt_device *device, unsigned flags, cudaEvent_t *out, mt_error *err)
{
    resource *r = NULL;
    MT_TRY(new_resource(device, EVENT, &r, err));
    MT_CUDA_TRY(cudaEventCreateWithFlags(out, flags), "creating an event", err);
    r->handle = *out;
    return MT_OK;
}

static mt_status create_streams(cuda_device *gpu, mt_error *err)
{
    cudaStream_t stream = NULL;
    MT_CUDA_TRY(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream", err);
    gpu->on.queue.stream = stream;
    MT_CUDA_TRY(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream", err);
    gpu->copy_stream = stream;
    MT_TRY(new_event((mt_device *)gpu, cudaEventDisableTiming, &gpu->batch_arrived, err));
    return new_event((mt_device *)gpu, cudaEventDisableTiming, &gpu->batch_moved, err);
}

static mt_status start(cuda_device *gpu, const mt_device_options *options, mt_error *err)
{
    void *verdict = NULL;
    gpu->choices = (mt_choices){.on = &gpu->on, .logger = options->logger};
    MT_TRY(mt_card_open(&gpu->card, options, err));
    MT_TRY(mt_lt_open(&gpu->on.lt, err));
    MT_TRY(create_streams(gpu, err));
    MT_TRY(host_buffer((mt_device *)gpu, sizeof(int32_t), &verdict, err));
    gpu->choices.verdict = verdict;
    snprintf(gpu->description, sizeof gpu->description, "%s (sm_%d, %.0f GiB)", gpu->card.name,
             gpu->card.architecture, (double)gpu->card.memory_bytes / (1 << 30));
    snprintf(gpu->choices.algorithms.machine, sizeof gpu->choices.algorithms.machine,
             "%s, sm_%d, %d SMs, cuBLASLt %zu, %d MiB of workspace", gpu->card.name, gpu->card.architecture,
             gpu->card.multiprocessors, gpu->on.lt.GetVersion(), MT_CUDA_WORKSPACE_BYTES >> 20);
    return mt_choices_start(&gpu->choices, err);
}

static mt_status open_device(mt_device **out, const mt_device_options *options, mt_error *err)
{
    mt_heap heap = {0};
    cuda_device *gpu;
    MT_NEW(&heap, gpu, 1, err);
    gpu->heap = heap;
    mt_status status = start(gpu, options, err);
    if (status == MT_OK)
        *out = (mt_device *)gpu;
    else
        close_device((mt_device *)gpu);
    return status;
}

static const char *describe(const mt_device *device)
{
    return ((const cuda_device *)device)->description;
}

static int64_t multiprocessors(const mt_device *device)
{
    return ((const cuda_device *)device)->card.multiprocessors;
}

static json_t *record(const mt_device *device)
{
    const cuda_device *gpu = (const cuda_device *)device;
    const mt_choices *choices = &gpu->choices;
    return json_pack("{s:i, s:i, s:i, s:I, s:i, s:I, s:I, s:I, s:I, s:o}", "device_index", gpu->card.index,
                     "driver_version", gpu->card.driver_version, "runtime_version", gpu->card.runtime_version,
                     "cublaslt_version", (json_int_t)gpu->on.lt.GetVersion(), "multiprocessors",
                     gpu->card.multiprocessors, "bytes_beside_arena", (json_int_t)gpu->overhead_bytes,
                     "products", (json_int_t)choices->count, "algorithms_checked",
                     (json_int_t)choices->checked, "products_with_separate_bias",
                     (json_int_t)choices->separate_biases, "algorithms_rejected",
                     choices->rejections ? json_incref(choices->rejections) : json_array());
}

static mt_status reserve(mt_device *device, const mt_reservation *wanted, void **arena, mt_error *err)
{
    cuda_device *gpu = (cuda_device *)device;
    resource *r = NULL;
    MT_TRY(new_resource(device, DEVICE_MEMORY, &r, err));
    MT_TRY(mt_card_check_memory(&gpu->card, wanted, err));
    MT_CUDA_TRY(cudaMalloc(arena, (size_t)wanted->bytes), "allocating the arena", err);
    r->handle = *arena;
    gpu->on.workspace = (char *)*arena + wanted->bytes - wanted->workspace_bytes;
    gpu->on.workspace_bytes = (size_t)wanted->workspace_bytes;
    return MT_OK;
}

static mt_status new_fence(mt_device *device, mt_fence **out, mt_error *err)
{
    cudaEvent_t event = NULL;
    /* Sleeping instead of spinning leaves the core to the loader. */
    MT_TRY(new_event(device, cudaEventDisableTiming | cudaEventBlockingSync, &event, err));
    *out = (mt_fence *)event;
    return MT_OK;
}

/* Captures in thread-local mode, so that other threads of the host program may go on using CUDA. */
static mt_status capture(cuda_device *gpu, const mt_call *calls, int count, cudaGraph_t *graph, mt_error *err)
{
    cudaStream_t stream = gpu->on.queue.stream;
    MT_CUDA_TRY(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a capture", err);
    mt_status status = MT_OK;
    for (int i = 0; i < count && status == MT_OK; i++)
        if (mt_cuda_enqueue(&gpu->choices, &calls[i], err) != MT_OK)
            status = mt_error_prefix(err, "%s", calls[i].name);
    cudaGraph_t captured = NULL;
    cudaError_t ended = cudaStreamEndCapture(stream, &captured);
    *graph = ended == cudaSuccess ? captured : NULL;
    return status != MT_OK ? status : mt_cuda_status(ended, "ending a capture", err);
}

/* Refuses a graph that allocates or calls the host. cuBLASLt is given a workspace, but does not promise to
 * allocate nothing more. */
static mt_status check_nodes(cudaGraph_t graph, mt_heap *heap, mt_error *err)
{
    size_t count = 0;
    cudaGraphNode_t *nodes;
    MT_CUDA_TRY(cudaGraphGetNodes(graph, NULL, &count), "inspecting a graph", err);
    if (count == 0)
        return MT_OK;
    MT_NEW(heap, nodes, count, err);
    MT_CUDA_TRY(cudaGraphGetNodes(graph, nodes, &count), "inspecting a graph", err);
    for (size_t i = 0; i < count; i++) {
        enum cudaGraphNodeType type = cudaGraphNodeTypeKernel;
        MT_CUDA_TRY(cudaGraphNodeGetType(nodes[i], &type), "inspecting a graph", err);
        if (type == cudaGraphNodeTypeMemAlloc || type == cudaGraphNodeTypeMemFree ||
            type == cudaGraphNodeTypeHost)
            return mt_fail(
                err, MT_DEVICE_ERROR,
                "cuBLASLt put an allocation or a host call into the step (node type %d): try another "
                "version of cuBLAS, or if the run is tuned, a new save_dir and --algorithm_cache off",
                (int)type);
    }
    return MT_OK;
}

static mt_status instantiate(mt_device *device, cudaGraph_t graph, mt_executable **out, mt_error *err)
{
    resource *r = NULL;
    cudaGraphExec_t executable = NULL;
    MT_TRY(new_resource(device, GRAPH, &r, err));
    MT_CUDA_TRY(cudaGraphInstantiate(&executable, graph, 0), "instantiating a graph", err);
    r->handle = executable;
    *out = (mt_executable *)executable;
    MT_CUDA_TRY(cudaGraphUpload(executable, stream_of(device)), "uploading a graph", err);
    cuda_device *gpu = (cuda_device *)device;
    return mt_card_overhead(&gpu->card, &gpu->overhead_bytes, err);
}

static mt_status compile(mt_device *device, const mt_call *calls, int count, mt_executable **out,
                         mt_error *err)
{
    cuda_device *gpu = (cuda_device *)device;
    MT_TRY(use_card(device, err));
    for (int i = 0; i < count; i++)
        if (mt_cuda_prepare(&gpu->choices, &calls[i], err) != MT_OK)
            return mt_error_prefix(err, "%s", calls[i].name);
    mt_heap scratch = {0};
    cudaGraph_t graph = NULL;
    mt_status status = capture(gpu, calls, count, &graph, err);
    if (status == MT_OK)
        status = check_nodes(graph, &scratch, err);
    if (status == MT_OK)
        status = instantiate(device, graph, out, err);
    mt_heap_free(&scratch);
    cudaError_t destroyed = graph ? cudaGraphDestroy(graph) : cudaSuccess;
    return status != MT_OK ? status : mt_cuda_status(destroyed, "releasing a graph", err);
}

/* Runs the calls outside a graph, so the time of a very short call is that of its launch. */
static mt_status time_calls(mt_device *device, const mt_call *calls, int count, double *seconds,
                            mt_error *err)
{
    cuda_device *gpu = (cuda_device *)device;
    cudaEvent_t *marks;
    MT_NEW(&gpu->heap, marks, count + 1, err);
    for (int i = 0; i <= count; i++)
        MT_TRY(new_event(device, cudaEventDefault, &marks[i], err));
    for (int i = 0; i <= count; i++) {
        MT_CUDA_TRY(cudaEventRecord(marks[i], stream_of(device)), "recording an event", err);
        if (i < count)
            MT_TRY(mt_cuda_enqueue(&gpu->choices, &calls[i], err));
    }
    MT_CUDA_TRY(cudaEventSynchronize(marks[count]), "running queued work", err);
    for (int i = 0; i < count; i++) {
        float milliseconds = 0;
        MT_CUDA_TRY(cudaEventElapsedTime(&milliseconds, marks[i], marks[i + 1]), "reading a time", err);
        seconds[i] = 1e-3 * milliseconds;
    }
    return MT_OK;
}

static mt_algorithms *algorithms(mt_device *device)
{
    return &((cuda_device *)device)->choices.algorithms;
}

static mt_status tune(mt_device *device, const mt_call *call, mt_tuning *tuning, mt_error *err)
{
    MT_TRY(use_card(device, err));
    return mt_is_gemm(call) ? mt_tune_gemm(&((cuda_device *)device)->choices, call, tuning, err) : MT_OK;
}

static mt_status clear(mt_device *device, void *memory, int64_t bytes, mt_error *err)
{
    MT_TRY(use_card(device, err));
    return mt_cuda_status(cudaMemsetAsync(memory, 0, (size_t)bytes, stream_of(device)), "clearing memory",
                          err);
}

static mt_status copy_in(mt_device *device, void *to, const void *host, int64_t bytes, mt_error *err)
{
    MT_TRY(use_card(device, err));
    return mt_cuda_status(cudaMemcpyAsync(to, host, (size_t)bytes, cudaMemcpyHostToDevice, stream_of(device)),
                          "copying to the GPU", err);
}

/* Graphs have their addresses fixed, so a batch is moved to the place that they read. That takes a few
 * hundredths of the time of its copy from the host, and spares a second set of graphs. In the first call
 * batch_moved has never been recorded, which counts as complete. */
static mt_status copy_batch_in(mt_device *device, void *to, void *incoming, const void *host, int64_t bytes,
                               mt_error *err)
{
    const cuda_device *gpu = (const cuda_device *)device;
    cudaStream_t stream = stream_of(device);
    MT_TRY(use_card(device, err));
    MT_CUDA_TRY(cudaStreamWaitEvent(gpu->copy_stream, gpu->batch_moved, 0), "ordering two streams", err);
    MT_CUDA_TRY(cudaMemcpyAsync(incoming, host, (size_t)bytes, cudaMemcpyHostToDevice, gpu->copy_stream),
                "copying to the GPU", err);
    MT_CUDA_TRY(cudaEventRecord(gpu->batch_arrived, gpu->copy_stream), "recording an event", err);
    MT_CUDA_TRY(cudaStreamWaitEvent(stream, gpu->batch_arrived, 0), "ordering two streams", err);
    MT_CUDA_TRY(cudaMemcpyAsync(to, incoming, (size_t)bytes, cudaMemcpyDeviceToDevice, stream),
                "copying within the GPU", err);
    return mt_cuda_status(cudaEventRecord(gpu->batch_moved, stream), "recording an event", err);
}

static mt_status copy_out(mt_device *device, void *host, const void *from, int64_t bytes, mt_error *err)
{
    MT_TRY(use_card(device, err));
    return mt_cuda_status(
        cudaMemcpyAsync(host, from, (size_t)bytes, cudaMemcpyDeviceToHost, stream_of(device)),
        "copying from the GPU", err);
}

static mt_status launch(mt_device *device, const mt_executable *executable, mt_error *err)
{
    MT_TRY(use_card(device, err));
    return mt_cuda_status(cudaGraphLaunch((cudaGraphExec_t)executable, stream_of(device)), "launching a step",
                          err);
}

static mt_status signal_fence(mt_device *device, mt_fence *fence, mt_error *err)
{
    MT_TRY(use_card(device, err));
    return mt_cuda_status(cudaEventRecord((cudaEvent_t)fence, stream_of(device)), "recording an event", err);
}

static mt_status wait_for_fence(mt_device *device, mt_fence *fence, mt_error *err)
{
    MT_TRY(use_card(device, err));
    if (MT_HAVE_NCCL && ((cuda_device *)device)->exchange)
        return mt_exchange_wait(((cuda_device *)device)->exchange, (cudaEvent_t)fence, err);
    return mt_cuda_status(cudaEventSynchronize((cudaEvent_t)fence), "running queued work", err);
}

static mt_status lack_nccl(mt_error *err)
{
    return mt_fail(
        err, MT_DEVICE_ERROR,
        "several GPUs need NCCL, and this program was built without it: install NCCL, and build again "
        "with ./configure --with-mpi --with-nccl=DIR");
}

static mt_status sum_over_ranks(mt_device *device, float *values, float *received, int64_t shard_values,
                                mt_error *err)
{
    cuda_device *gpu = (cuda_device *)device;
    MT_TRY(use_card(device, err));
    return MT_HAVE_NCCL ? mt_exchange_sum(gpu->exchange, &gpu->on.queue, values, received, shard_values, err)
                        : lack_nccl(err);
}

/* NCCL connects and allocates at its first use of an algorithm, which it chooses by size. So one exchange of
 * the real size is made here, and what that takes is gone before `reserve` asks for the free memory. */
static mt_status connect_to_ranks(mt_device *device, int64_t shard_values, mt_error *err)
{
    cuda_device *gpu = (cuda_device *)device;
    const int64_t values = mt_world.count * shard_values;
    const int64_t bytes = 2 * values * (int64_t)sizeof(float);
    mt_fence *done = NULL;
    resource *scratch = NULL;
    MT_TRY(new_fence(device, &done, err));
    MT_TRY(new_resource(device, DEVICE_MEMORY, &scratch, err));
    MT_CUDA_TRY(cudaMalloc(&scratch->handle, (size_t)bytes), "allocating for the first exchange", err);
    float *zeros = scratch->handle;
    MT_TRY(clear(device, zeros, bytes, err));
    MT_TRY(MT_HAVE_NCCL ? mt_exchange_open(&gpu->exchange, &gpu->card, &gpu->heap, err) : lack_nccl(err));
    MT_TRY(sum_over_ranks(device, zeros, zeros + values, shard_values, err));
    MT_TRY(signal_fence(device, done, err));
    MT_TRY(wait_for_fence(device, done, err));
    scratch->handle = NULL;
    return mt_cuda_status(cudaFree(zeros), "releasing memory", err);
}

/* clang-format off */
const mt_backend mt_cuda_backend = {
    MT_CUDA_SIZING,
    .checks_fusion = true,
    .open = open_device,
    .close = close_device,
    .describe = describe,
    .record = record,
    .multiprocessors = multiprocessors,
    .reserve = reserve,
    .host_buffer = host_buffer,
    .new_fence = new_fence,
    .compile = compile,
    .time_calls = time_calls,
    .algorithms = algorithms,
    .tune = tune,
    .connect = connect_to_ranks,
    .sum_over_ranks = sum_over_ranks,
    .clear = clear,
    .copy_in = copy_in,
    .copy_batch_in = copy_batch_in,
    .copy_out = copy_out,
    .launch = launch,
    .signal = signal_fence,
    .wait = wait_for_fence,
};
/* clang-format on */
