#include "sass/cost/timing.h"

#include <stdlib.h>

/* clang-format off */
const sass_card sass_cards[] = {
    /* name     sm  SMs  warps blocks  shared     mma  fp64 */
    {"h100",    90, 132, 64,   32,     228 << 10, 6,   2},
    {"rtx4080", 89, 76,  48,   24,     100 << 10, 32,  64},
    {0}};
/* clang-format on */

enum { SCHEDULERS = 4, REGISTERS_PER_SCHEDULER_LANE = 512, REGISTER_STEP = 8, SYSTEM_SHARED_BYTES = 1024 };

/* All in cycles. */
enum {
    HALF_RATE = 2, /* a pipe that is 16 lanes wide */
    WIDE_IMAD_RATE = 4,
    TRANSCENDENTAL_RATE = 8,
    TRANSCENDENTAL_QUEUE = 16, /* of work that may wait before the pipe */
    MEMORY_QUEUE = 32,
    TRANSCENDENTAL_LATENCY = 12,
    FP64_LATENCY = 10,
    SHARED_LATENCY = 23,
    L1_LATENCY = 32,
    OTHER_LATENCY = 20, /* of any other result that takes a scoreboard */
    MEMORY_READ_LATENCY = 6,
    OTHER_READ_LATENCY = 8, /* until the operands' registers may be overwritten */
    BRANCH_PENALTY = 5,
    BARRIER_LATENCY = 20,
    BLOCK_START_LATENCY = 100
};

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

int sass_resident_blocks(const sass_card *card, const sass_kernel *kernel, int warps_per_block,
                         size_t dynamic_shared_bytes)
{
    int registers = (kernel->registers + REGISTER_STEP - 1) / REGISTER_STEP * REGISTER_STEP;
    int64_t warps = earlier(SCHEDULERS * (REGISTERS_PER_SCHEDULER_LANE / registers), card->most_warps);
    int64_t shared = (int64_t)dynamic_shared_bytes + kernel->shared_bytes -
                     sass_reserved_shared_bytes(kernel) + SYSTEM_SHARED_BYTES;
    return (int)earlier(earlier(warps / warps_per_block, card->most_blocks), card->shared_bytes / shared);
}

enum { REMEMBERED_GROUPS = 64 }; /* more than a wait can leave pending */

/* Every int64_t below is the cycle from which the thing is free or done. */

typedef struct warp_state {
    const sass_event *next, *end; /* equal once the warp has exited */
    int64_t ready;                /* NEVER while it waits at a barrier, or has exited */
    int64_t scoreboards[SASS_NO_SCOREBOARD + 1];
    int64_t copies_landed;                    /* all that have been started */
    int64_t groups_landed[REMEMBERED_GROUPS]; /* a ring of the last groups of copies that were committed */
    int group_count;
} warp_state;

#define NEVER INT64_MAX

typedef struct resident_block {
    int running_warps, warps_at_barrier;
} resident_block;

typedef struct scheduler {
    /* fp32 arithmetic has two pipes, and shares the second with IMAD. */
    int64_t pipes[SASS_UNIT_COUNT];
    int favourite; /* the warp that issued last, which keeps its turn while it can */
} scheduler;

typedef struct multiprocessor {
    const sass_card *card;
    const sass_workload *work;
    int miss_latency;
    int64_t now;
    int64_t memory_pipe; /* one for all schedulers */
    scheduler schedulers[SCHEDULERS];
    warp_state *warps; /* warp w belongs to block w / warps_per_block, and to scheduler w % SCHEDULERS */
    resident_block *blocks;
    int warp_count, started_blocks, running_blocks;
} multiprocessor;

static void start_next_block(multiprocessor *sm, int slot, int64_t when)
{
    int count = sm->work->warps_per_block;
    if (sm->started_blocks == sm->work->blocks)
        return;
    const sass_trace *traces = sm->work->traces + (size_t)sm->started_blocks++ * (size_t)count;
    for (int i = 0; i < count; i++)
        sm->warps[slot * count + i] =
            (warp_state){.next = traces[i].events, .end = traces[i].events + traces[i].count, .ready = when};
    sm->blocks[slot] = (resident_block){.running_warps = count};
    sm->running_blocks++;
}

static bool uses_memory_pipe(sass_unit unit)
{
    return unit == SASS_SHARED_MEMORY || unit == SASS_GLOBAL_MEMORY || unit == SASS_ASYNC_COPY;
}

static int64_t pipe_ready(const multiprocessor *sm, const scheduler *own, sass_unit unit)
{
    if (uses_memory_pipe(unit))
        return sm->memory_pipe - MEMORY_QUEUE;
    if (unit == SASS_FMA)
        return earlier(own->pipes[SASS_FMA], own->pipes[SASS_IMAD]);
    if (unit == SASS_TRANSCENDENTAL)
        return own->pipes[unit] - TRANSCENDENTAL_QUEUE;
    return own->pipes[unit == SASS_WIDE_IMAD ? SASS_IMAD : unit];
}

static int64_t operands_ready(const warp_state *warp, const sass_instruction *in)
{
    int64_t ready = 0;
    if (in->unit == SASS_AWAIT_COPIES && warp->group_count > in->operands[1].value)
        ready = warp->groups_landed[(warp->group_count - 1 - in->operands[1].value) % REMEMBERED_GROUPS];
    for (unsigned awaited = in->schedule.awaited; awaited; awaited &= awaited - 1)
        ready = later(ready, warp->scoreboards[__builtin_ctz(awaited)]);
    return ready;
}

static int64_t memory_latency(const multiprocessor *sm, const sass_event *event, sass_unit unit)
{
    if (event->misses || (unit == SASS_ASYNC_COPY && event->executes))
        return sm->miss_latency;
    return unit == SASS_GLOBAL_MEMORY ? L1_LATENCY : SHARED_LATENCY;
}

/* Returns the cycle in which the result is written. */
static int64_t occupy_pipe(multiprocessor *sm, scheduler *own, warp_state *warp, sass_unit unit)
{
    int64_t now = sm->now;
    int64_t *pipes = own->pipes;
    if (uses_memory_pipe(unit)) {
        sm->memory_pipe = later(sm->memory_pipe, now) + later(warp->next->memory_cycles, 1);
        int64_t done = sm->memory_pipe + memory_latency(sm, warp->next, unit);
        if (unit == SASS_ASYNC_COPY)
            warp->copies_landed = later(warp->copies_landed, done);
        return done;
    }
    switch (unit) {
    case SASS_FMA:
        pipes[pipes[SASS_FMA] <= now ? SASS_FMA : SASS_IMAD] = now + HALF_RATE;
        break;
    case SASS_ALU:
    case SASS_IMAD:
    case SASS_UNIFORM:
        pipes[unit] = now + HALF_RATE;
        break;
    case SASS_WIDE_IMAD:
        pipes[SASS_IMAD] = now + WIDE_IMAD_RATE;
        break;
    case SASS_TENSOR_CORE:
        pipes[unit] = now + sm->card->mma_cycles;
        break;
    case SASS_TRANSCENDENTAL:
        pipes[unit] = later(now, pipes[unit]) + TRANSCENDENTAL_RATE;
        return pipes[unit] + TRANSCENDENTAL_LATENCY;
    case SASS_FP64:
        pipes[unit] = now + sm->card->fp64_cycles;
        return pipes[unit] + FP64_LATENCY;
    case SASS_COMMIT_COPIES:
        warp->copies_landed = later(now + OTHER_LATENCY, warp->copies_landed);
        warp->groups_landed[warp->group_count++ % REMEMBERED_GROUPS] = warp->copies_landed;
        return warp->copies_landed;
    default:
        break;
    }
    return now + OTHER_LATENCY;
}

/* After one of its warps has reached the barrier or has exited. */
static void settle_block(multiprocessor *sm, int slot)
{
    resident_block *block = &sm->blocks[slot];
    warp_state *first = sm->warps + (size_t)slot * (size_t)sm->work->warps_per_block;
    if (block->running_warps == 0) {
        sm->running_blocks--;
        start_next_block(sm, slot, sm->now + BLOCK_START_LATENCY);
    } else if (block->warps_at_barrier == block->running_warps) {
        block->warps_at_barrier = 0;
        for (warp_state *warp = first; warp < first + sm->work->warps_per_block; warp++)
            warp->ready = warp->next == warp->end ? NEVER : sm->now + BARRIER_LATENCY;
    }
}

static void issue(multiprocessor *sm, scheduler *own, warp_state *warp, const sass_instruction *in)
{
    int64_t *written = &warp->scoreboards[in->schedule.write_scoreboard];
    int64_t *read = &warp->scoreboards[in->schedule.read_scoreboard];
    *written = later(*written, occupy_pipe(sm, own, warp, in->unit));
    *read = later(*read, uses_memory_pipe(in->unit) ? sm->memory_pipe + MEMORY_READ_LATENCY
                                                    : sm->now + OTHER_READ_LATENCY);
    warp->ready = sm->now + later(in->schedule.stall, 1) + (in->unit == SASS_BRANCH ? BRANCH_PENALTY : 0);
    bool waits = warp->next->waits_for_block;
    bool exits = ++warp->next == warp->end;
    if (!waits && !exits)
        return;
    int slot = (int)(warp - sm->warps) / sm->work->warps_per_block;
    warp->ready = NEVER;
    sm->blocks[slot].running_warps -= exits;
    sm->blocks[slot].warps_at_barrier += !exits;
    settle_block(sm, slot);
}

/* Issue from the first of the scheduler's warps that can. Returns the next cycle in which one might. */
static int64_t run_scheduler(multiprocessor *sm, int number)
{
    scheduler *own = &sm->schedulers[number];
    int64_t soonest = NEVER;
    int index = own->favourite;
    for (int tried = number; tried < sm->warp_count; tried += SCHEDULERS) {
        warp_state *warp = &sm->warps[index];
        if (warp->ready <= sm->now) {
            const sass_instruction *in = &sm->work->kernel->instructions[warp->next->instruction];
            warp->ready = later(operands_ready(warp, in), pipe_ready(sm, own, in->unit));
            if (warp->ready <= sm->now) {
                issue(sm, own, warp, in);
                own->favourite = index;
                return sm->now + 1;
            }
        }
        soonest = earlier(soonest, warp->ready);
        index = index + SCHEDULERS < sm->warp_count ? index + SCHEDULERS : number;
    }
    return soonest;
}

int64_t sass_replay(const sass_card *card, const sass_workload *workload, int miss_latency)
{
    int slots = (int)earlier(workload->resident_blocks, workload->blocks);
    multiprocessor sm = {.card = card,
                         .work = workload,
                         .miss_latency = miss_latency,
                         .warp_count = slots * workload->warps_per_block};
    sm.warps = gpusim_zeroed((size_t)sm.warp_count * sizeof *sm.warps);
    sm.blocks = gpusim_zeroed((size_t)slots * sizeof *sm.blocks);
    for (int number = 0; number < SCHEDULERS; number++)
        sm.schedulers[number].favourite = number;
    for (int slot = 0; slot < slots; slot++)
        start_next_block(&sm, slot, 0);
    while (sm.running_blocks > 0) {
        int64_t soonest = NEVER;
        for (int number = 0; number < SCHEDULERS; number++)
            soonest = earlier(soonest, run_scheduler(&sm, number));
        sm.now = soonest;
    }
    free(sm.warps);
    free(sm.blocks);
    return sm.now;
}
