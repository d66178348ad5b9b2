/* warp.c - gather the lanes of a warp; shuffles, votes and __syncwarp.
 *
 * Each lane leaves a request on its own stack and waits. The last to arrive answers them all. */
#include "warp.h"

#include "shared.h"

typedef struct warp_state {
    uint32_t live;
    uint32_t waiting;
    uint32_t masks[GPUSIM_WARP];
    const gpusim_collective *operations[GPUSIM_WARP];
    void *requests[GPUSIM_WARP];
} warp_state;

static warp_state warps[GPUSIM_MAX_THREADS / GPUSIM_WARP];

static unsigned lowest_lane(uint32_t lanes)
{
    return (unsigned)__builtin_ctz(lanes);
}

void gpusim_begin_warps(unsigned thread_count)
{
    for (unsigned first = 0; first < thread_count; first += GPUSIM_WARP) {
        warp_state *warp = &warps[first / GPUSIM_WARP];
        warp->live =
            thread_count - first >= GPUSIM_WARP ? GPUSIM_ALL_LANES : (1U << (thread_count - first)) - 1;
        warp->waiting = 0;
    }
}

uint32_t gpusim_live_lanes(unsigned warp)
{
    return warps[warp].live;
}

/* Perform what `lane` waits for if its partners wait for the same. Returns the lanes that it frees. */
static uint32_t try_to_perform(warp_state *warp, unsigned lane)
{
    const gpusim_collective *operation = warp->operations[lane];
    uint32_t mask = warp->masks[lane];
    uint32_t lanes = mask & warp->live;
    if (lanes & ~warp->waiting)
        return 0;
    for (uint32_t rest = lanes; rest; rest &= rest - 1)
        if (warp->operations[lowest_lane(rest)] != operation || warp->masks[lowest_lane(rest)] != mask)
            return 0;
    if (operation->needs_whole_warp && lanes != GPUSIM_ALL_LANES)
        gpusim_kernel_fault(cudaErrorLaunchFailure,
                            "%s needs all 32 lanes, but lanes %#x are absent or have exited", operation->name,
                            ~lanes);
    operation->perform(warp->requests, lanes);
    warp->waiting &= ~lanes;
    return lanes;
}

void gpusim_join_collective(const gpusim_collective *operation, uint32_t mask, void *request)
{
    unsigned index = gpusim_thread / GPUSIM_WARP;
    unsigned lane = gpusim_thread % GPUSIM_WARP;
    warp_state *warp = &warps[index];
    if (!(mask >> lane & 1))
        gpusim_kernel_fault(cudaErrorLaunchFailure, "%s: the caller is outside its mask %#x", operation->name,
                            mask);
    warp->operations[lane] = operation;
    warp->masks[lane] = mask;
    warp->requests[lane] = request;
    warp->waiting |= 1U << lane;
    uint32_t freed = mask & warp->live & ~warp->waiting ? 0 : try_to_perform(warp, lane);
    if (freed)
        gpusim_wake_lanes(index, freed & ~(1U << lane));
    else
        gpusim_suspend();
}

void gpusim_retire_lane(void)
{
    unsigned index = gpusim_thread / GPUSIM_WARP;
    warp_state *warp = &warps[index];
    warp->live &= ~(1U << gpusim_thread % GPUSIM_WARP);
    for (uint32_t rest = warp->waiting; rest; rest &= (rest - 1) & warp->waiting) {
        uint32_t freed = try_to_perform(warp, lowest_lane(rest));
        if (freed)
            gpusim_wake_lanes(index, freed);
    }
}

void gpusim_fault_stuck_warp(void)
{
    unsigned index = 0;
    while (!warps[index].waiting)
        index++;
    const warp_state *warp = &warps[index];
    unsigned lane = lowest_lane(warp->waiting);
    gpusim_kernel_fault(cudaErrorLaunchFailure,
                        "divergent warp %u: lane %u waits in %s with mask %#x, which other lanes never join",
                        index, lane, warp->operations[lane]->name, warp->masks[lane]);
}

static void perform_sync(void *const requests[], uint32_t lanes)
{
    (void)requests;
    (void)lanes;
    gpusim_shared_order_warp();
}

void gpusim_sync_warp(uint32_t mask)
{
    static const gpusim_collective operation = {"__syncwarp", false, perform_sync};
    gpusim_join_collective(&operation, mask, NULL);
}

typedef struct exchange {
    uint64_t offered;
    uint64_t received;
    unsigned source_lane;
} exchange;

static void perform_shuffle(void *const requests[], uint32_t lanes)
{
    for (uint32_t rest = lanes; rest; rest &= rest - 1) {
        exchange *own = requests[lowest_lane(rest)];
        if (!(lanes >> own->source_lane & 1))
            gpusim_kernel_fault(cudaErrorLaunchFailure,
                                "shuffle: lane %u reads lane %u, which is inactive or outside the mask",
                                lowest_lane(rest), own->source_lane);
        own->received = ((const exchange *)requests[own->source_lane])->offered;
    }
}

/* A lane whose source would lie beyond its group of `width` keeps its own value. */
static unsigned source_lane(gpusim_shuffle_kind kind, unsigned lane, unsigned operand, unsigned width)
{
    unsigned first = lane & ~(width - 1);
    switch (kind) {
    case GPUSIM_SHUFFLE_UP:
        return lane >= first + operand ? lane - operand : lane;
    case GPUSIM_SHUFFLE_DOWN:
        return lane + operand < first + width ? lane + operand : lane;
    case GPUSIM_SHUFFLE_XOR:
        return (lane ^ operand) < first + width ? lane ^ operand : lane;
    default:
        return first + (operand & (width - 1));
    }
}

uint64_t gpusim_shuffle(gpusim_shuffle_kind kind, uint32_t mask, uint64_t value, int operand, int width)
{
    static const gpusim_collective operations[] = {
        [GPUSIM_SHUFFLE_INDEX] = {"__shfl_sync", false, perform_shuffle},
        [GPUSIM_SHUFFLE_UP] = {"__shfl_up_sync", false, perform_shuffle},
        [GPUSIM_SHUFFLE_DOWN] = {"__shfl_down_sync", false, perform_shuffle},
        [GPUSIM_SHUFFLE_XOR] = {"__shfl_xor_sync", false, perform_shuffle},
    };
    if (width < 1 || width > GPUSIM_WARP || (width & (width - 1)))
        gpusim_kernel_fault(cudaErrorLaunchFailure, "shuffle: width %d is not a power of two up to 32",
                            width);
    exchange request = {
        .offered = value,
        .source_lane =
            source_lane(kind, gpusim_thread % GPUSIM_WARP, (unsigned)operand % GPUSIM_WARP, (unsigned)width),
    };
    gpusim_join_collective(&operations[kind], mask, &request);
    return request.received;
}

static void perform_ballot(void *const requests[], uint32_t lanes)
{
    uint32_t votes = 0;
    for (uint32_t rest = lanes; rest; rest &= rest - 1)
        votes |= *(const uint32_t *)requests[lowest_lane(rest)] << lowest_lane(rest);
    for (uint32_t rest = lanes; rest; rest &= rest - 1)
        *(uint32_t *)requests[lowest_lane(rest)] = votes;
}

uint32_t gpusim_ballot(uint32_t mask, bool predicate)
{
    static const gpusim_collective operation = {"__ballot_sync", false, perform_ballot};
    uint32_t vote = predicate;
    gpusim_join_collective(&operation, mask, &vote);
    return vote;
}
