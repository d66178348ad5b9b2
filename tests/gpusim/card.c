/* card.c - answer questions about the driver and the devices, and keep each thread's current one. */
#include "card.h"

#include "allocation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLD_DRIVER_VERSION = CUDART_VERSION - 1000, MOST_CARDS = 32 };

_Thread_local int gpusim_current_card;

typedef struct card {
    int architecture;
    int multiprocessors;
    int threads_per_multiprocessor;
    int shared_kib_per_block;
    int shared_kib_per_multiprocessor;
    int memory_gib;
} card;

static const card *chosen_card(void)
{
    static const card cards[] = {
        [GPUSIM_SM_75] = {75, 40, 1024, 64, 64, 16},
        [GPUSIM_SM_80] = {80, 108, 2048, 163, 164, 40},
        [GPUSIM_SM_89] = {89, 76, 1536, 99, 100, 16},
        [GPUSIM_SM_90] = {90, 132, 2048, 227, 228, 80},
    };
    return &cards[gpusim_options.card];
}

int gpusim_architecture(void)
{
    return chosen_card()->architecture;
}

size_t gpusim_shared_limit(void)
{
    return (size_t)chosen_card()->shared_kib_per_block << 10;
}

size_t gpusim_total_memory(void)
{
    return gpusim_options.memory_bytes ? gpusim_options.memory_bytes
                                       : (size_t)chosen_card()->memory_gib << 30;
}

/* Fills in the machine's number for each visible card, and returns how many there are. As in CUDA, the list
 * in CUDA_VISIBLE_DEVICES ends before its first entry that names no card. */
static int visible_cards(int physical[MOST_CARDS])
{
    const char *list = gpusim_options.cards ? getenv("CUDA_VISIBLE_DEVICES") : "0";
    uint64_t present = gpusim_options.cards ? gpusim_options.cards : 1;
    int count = 0;
    for (char *end = NULL; count < MOST_CARDS; count++) {
        uint64_t number = list ? strtoull(list, &end, 10) : (uint64_t)count;
        if (number >= present || number >= MOST_CARDS || (list && end == list))
            break;
        physical[count] = (int)number;
        list = list ? end + (*end == ',') : NULL;
    }
    return count;
}

static int visible_count(void)
{
    int physical[MOST_CARDS];
    return visible_cards(physical);
}

static int physical_card(int device)
{
    int physical[MOST_CARDS];
    return device < visible_cards(physical) ? physical[device] : 0;
}

int gpusim_physical_card(void)
{
    return physical_card(gpusim_current_card);
}

void gpusim_open_context(void)
{
    gpusim_tally.cards_used |= INT64_C(1) << gpusim_physical_card();
}

cudaError_t gpusim_check_card(const char *object, int owner)
{
    if (owner != gpusim_current_card)
        return gpusim_refuse(cudaErrorInvalidResourceHandle,
                             "the %s belongs to card %d, but card %d is current", object, owner,
                             gpusim_current_card);
    return cudaSuccess;
}

cudaError_t gpusim_driver_error(void)
{
    if (gpusim_options.machine == GPUSIM_NO_DRIVER || gpusim_options.machine == GPUSIM_OLD_DRIVER)
        return cudaErrorInsufficientDriver;
    return gpusim_options.machine == GPUSIM_NO_DEVICE || visible_count() == 0 ? cudaErrorNoDevice
                                                                              : cudaSuccess;
}

static cudaError_t answer(int *result, int value)
{
    if (!result)
        return gpusim_refuse(cudaErrorInvalidValue, "the result pointer is NULL");
    *result = value;
    return cudaSuccess;
}

static cudaError_t check_device(int device)
{
    if (device < 0 || device >= visible_count())
        return gpusim_refuse(cudaErrorInvalidDevice, "there is no device %d", device);
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    GPUSIM_LOCK();
    if (gpusim_call_fails(__func__))
        return cudaErrorUnknown;
    if (gpusim_options.machine == GPUSIM_NO_DRIVER)
        return answer(driverVersion, 0);
    bool old = gpusim_options.machine == GPUSIM_OLD_DRIVER;
    return answer(driverVersion, old ? OLD_DRIVER_VERSION : CUDART_VERSION);
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
    GPUSIM_LOCK();
    return gpusim_call_fails(__func__) ? cudaErrorUnknown : answer(runtimeVersion, CUDART_VERSION);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    GPUSIM_ENTER();
    return answer(count, visible_count());
}

cudaError_t cudaSetDevice(int device)
{
    GPUSIM_ENTER();
    GPUSIM_TRY(check_device(device));
    gpusim_current_card = device;
    gpusim_open_context();
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    GPUSIM_ENTER();
    GPUSIM_TRY(check_device(device));
    if (!prop)
        return gpusim_refuse(cudaErrorInvalidValue, "the result pointer is NULL");
    const card *chosen = chosen_card();
    *prop = (struct cudaDeviceProp){
        .major = chosen->architecture / 10,
        .minor = chosen->architecture % 10,
        .totalGlobalMem = gpusim_total_memory(),
        .multiProcessorCount = chosen->multiprocessors,
        .maxThreadsPerMultiProcessor = chosen->threads_per_multiprocessor,
        .sharedMemPerBlock = GPUSIM_DEFAULT_SHARED_BYTES,
        .sharedMemPerBlockOptin = gpusim_shared_limit(),
        .sharedMemPerMultiprocessor = (size_t)chosen->shared_kib_per_multiprocessor << 10,
        .regsPerBlock = GPUSIM_REGISTERS_PER_BLOCK,
        .regsPerMultiprocessor = GPUSIM_REGISTERS_PER_BLOCK,
        .warpSize = GPUSIM_WARP,
        .maxThreadsPerBlock = GPUSIM_MAX_THREADS,
        .maxThreadsDim = {GPUSIM_MAX_THREADS, GPUSIM_MAX_THREADS, GPUSIM_MAX_BLOCK_Z},
        .maxGridSize = {INT32_MAX, GPUSIM_MAX_GRID_YZ, GPUSIM_MAX_GRID_YZ},
        .unifiedAddressing = 1,
    };
    memset(&prop->uuid, 1 + physical_card(device), sizeof prop->uuid);
    snprintf(prop->name, sizeof prop->name, "GPU stand-in sm_%d", chosen->architecture);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device)
{
    GPUSIM_ENTER();
    GPUSIM_TRY(check_device(device));
    const card *chosen = chosen_card();
    const struct {
        enum cudaDeviceAttr attribute;
        int value;
    } known[] = {
        {cudaDevAttrComputeCapabilityMajor, chosen->architecture / 10},
        {cudaDevAttrComputeCapabilityMinor, chosen->architecture % 10},
        {cudaDevAttrMultiProcessorCount, chosen->multiprocessors},
        {cudaDevAttrMaxThreadsPerMultiProcessor, chosen->threads_per_multiprocessor},
        {cudaDevAttrMaxSharedMemoryPerBlock, GPUSIM_DEFAULT_SHARED_BYTES},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, chosen->shared_kib_per_block << 10},
        {cudaDevAttrMaxSharedMemoryPerMultiprocessor, chosen->shared_kib_per_multiprocessor << 10},
        {cudaDevAttrMaxRegistersPerBlock, GPUSIM_REGISTERS_PER_BLOCK},
        {cudaDevAttrWarpSize, GPUSIM_WARP},
        {cudaDevAttrMaxThreadsPerBlock, GPUSIM_MAX_THREADS},
        {cudaDevAttrMaxGridDimX, INT32_MAX},
        {cudaDevAttrMaxGridDimY, GPUSIM_MAX_GRID_YZ},
        {cudaDevAttrMaxGridDimZ, GPUSIM_MAX_GRID_YZ},
    };
    for (size_t i = 0; i < GPUSIM_COUNT(known); i++)
        if (known[i].attribute == attr)
            return answer(value, known[i].value);
    return gpusim_refuse(cudaErrorNotSupported, "attribute %d is not modelled", (int)attr);
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    GPUSIM_ENTER();
    if (!free || !total)
        return gpusim_refuse(cudaErrorInvalidValue, "a result pointer is NULL");
    *free = gpusim_free_memory();
    *total = gpusim_total_memory();
    return cudaSuccess;
}
