#include "cuda/card.h"

#include "base/ranks.h"
#include "cuda/queue.h"
#include "cuda/status.h"

#include <stdio.h>
#include <stdlib.h>

enum { OLDEST_ARCHITECTURE = 80 };
/* Estimates of the device memory that a run takes beside its arena. run.json records the real amount. */
enum {
    SPARE_MIB = 512,            /* for our kernels' code, and for cuBLASLt's code and extra graph nodes */
    GRAPH_NODE_BYTES = 10 << 10 /* for each node of an instantiated graph */
};

static mt_status check_driver(mt_card *card, mt_error *err)
{
    MT_CUDA_TRY(cudaRuntimeGetVersion(&card->runtime_version), "asking for the runtime's version", err);
    MT_CUDA_TRY(cudaDriverGetVersion(&card->driver_version), "asking for the driver's version", err);
    int needed = card->runtime_version / 1000;
    if (card->driver_version == 0)
        return mt_fail(err, MT_DEVICE_ERROR,
                       "no NVIDIA driver was found; a GPU needs one for CUDA %d (in Docker, also --gpus all)",
                       needed);
    if (card->driver_version / 1000 < needed)
        return mt_fail(
            err, MT_DEVICE_ERROR,
            "the NVIDIA driver supports CUDA %d.%d, and this program needs CUDA %d; update the driver, or "
            "build with an older toolkit",
            card->driver_version / 1000, card->driver_version % 1000 / 10, needed);
    return MT_OK;
}

static mt_status choose(mt_card *card, const mt_device_options *options, mt_error *err)
{
    int count = 0;
    cudaError_t result = cudaGetDeviceCount(&count);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    visible = !visible ? "unset" : *visible ? visible : "empty";
    if (result == cudaErrorNoDevice || (result == cudaSuccess && count == 0))
        return mt_fail(err, MT_DEVICE_ERROR,
                       "the NVIDIA driver sees no GPU (CUDA_VISIBLE_DEVICES is %s); one is needed", visible);
    MT_CUDA_TRY(result, "counting the GPUs", err);
    if (options->index >= count)
        return mt_fail(
            err, MT_BAD_INPUT,
            "device_index is %d, but the NVIDIA driver sees %d GPU%s (CUDA_VISIBLE_DEVICES is %s): "
            "set it to at most %d, as it counts the visible GPUs from 0",
            options->index, count, count == 1 ? "" : "s", visible, count - 1);
    /* Slurm may show each rank only its own cards. The exchange refuses two ranks that come to share one. */
    card->index = options->index >= 0 ? options->index : mt_world.local_rank % count;
    card->visible = count;
    return MT_OK;
}

/* Loading any kernel shows whether this build has code that the card can run. */
static mt_status check_code(const mt_card *card, mt_error *err)
{
    if (card->architecture < OLDEST_ARCHITECTURE)
        return mt_fail(err, MT_DEVICE_ERROR,
                       "the %s is sm_%d, and bf16 needs sm_%d or newer (A100, RTX 30 series and later)",
                       card->name, card->architecture, OLDEST_ARCHITECTURE);
    mt_queue queue = {.loading = true};
    mt_launch_fill_ones(&queue, &(mt_view){.elements = 1, .tokens = 1, .cols = 1}, 1, 1, 0);
    if (queue.error == cudaErrorNoKernelImageForDevice || queue.error == cudaErrorInvalidDeviceFunction ||
        queue.error == cudaErrorUnsupportedPtxVersion)
        return mt_fail(err, MT_DEVICE_ERROR,
                       "the %s is sm_%d, and this program has code for %s; build it with ./configure "
                       "--with-cuda-arch=%d",
                       card->name, card->architecture, MT_CUDA_ARCHS, card->architecture);
    return mt_cuda_status(queue.error, "loading the kernels", err);
}

mt_status mt_card_open(mt_card *card, const mt_device_options *options, mt_error *err)
{
    MT_TRY(check_driver(card, err));
    MT_TRY(choose(card, options, err));
    struct cudaDeviceProp properties;
    MT_CUDA_TRY(cudaGetDeviceProperties(&properties, card->index), "asking about the GPU", err);
    snprintf(card->name, sizeof card->name, "%s", properties.name);
    card->uuid = properties.uuid;
    card->architecture = 10 * properties.major + properties.minor;
    card->multiprocessors = properties.multiProcessorCount;
    card->memory_bytes = (int64_t)properties.totalGlobalMem;
    MT_CUDA_TRY(cudaSetDevice(card->index), "opening the GPU", err);
    return check_code(card, err);
}

mt_status mt_card_use(const mt_card *card, mt_error *err)
{
    return card->visible > 1 ? mt_cuda_status(cudaSetDevice(card->index), "choosing the GPU", err) : MT_OK;
}

static mt_status free_memory(int64_t *bytes, mt_error *err)
{
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    MT_CUDA_TRY(cudaMemGetInfo(&free_bytes, &total_bytes), "asking for the free memory", err);
    *bytes = (int64_t)free_bytes;
    return MT_OK;
}

mt_status mt_card_overhead(const mt_card *card, int64_t *bytes, mt_error *err)
{
    int64_t free_bytes = 0;
    MT_TRY(free_memory(&free_bytes, err));
    *bytes = card->free_beside_plan - free_bytes;
    return MT_OK;
}

static long long graph_mib(int64_t launches)
{
    return mt_ceil_div(launches * GRAPH_NODE_BYTES, 1 << 20);
}

mt_status mt_card_check_memory(mt_card *card, const mt_reservation *wanted, mt_error *err)
{
    int64_t free_bytes = 0;
    MT_TRY(free_memory(&free_bytes, err));
    card->free_beside_plan = free_bytes - wanted->bytes;
    long long planned_mib = mt_ceil_div(wanted->bytes, 1 << 20);
    long long free_mib = (long long)(free_bytes >> 20);
    if (planned_mib + graph_mib(wanted->launches) + SPARE_MIB <= free_mib)
        return MT_OK;
    /* A smaller micro-batch may have more buckets, so the budget leaves room for the most graphs. */
    long long budget_mib = free_mib - SPARE_MIB - graph_mib(wanted->most_launches);
    char advice[96] = "free the GPU";
    if (budget_mib > 0)
        snprintf(advice, sizeof advice, "set memory_budget to %lldMiB or less, or free the GPU", budget_mib);
    else if (planned_mib + SPARE_MIB < free_mib)
        snprintf(advice, sizeof advice, "raise bucket_growth for fewer graphs, or free the GPU");
    return mt_fail(
        err, MT_NO_MEMORY,
        "the run needs %lld MiB for its arena, %lld MiB for CUDA graphs of %lld nodes and %d MiB to "
        "spare, but the %s has %lld MiB free of %lld: %s",
        planned_mib, graph_mib(wanted->launches), (long long)wanted->launches, SPARE_MIB, card->name,
        free_mib, (long long)(card->memory_bytes >> 20), advice);
}
