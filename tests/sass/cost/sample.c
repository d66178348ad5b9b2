#include "sass/cost/sample.h"

#include "gpusim/grid.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Whole waves of blocks are traced for the timing model, until there are this many blocks or instructions. */
enum { ENOUGH_TRACED_BLOCKS = 40, ENOUGH_TRACED_INSTRUCTIONS = 150000 };
/* A small launch is counted whole. Of any other, blocks are counted until their mean is known to
 * `wanted_error`, within these bounds. */
enum { SMALL_LAUNCH_INSTRUCTIONS = 1000000, LEAST_INSTRUCTIONS = 500000, MOST_INSTRUCTIONS = 8000000 };
enum { LEAST_BLOCKS = 3, LEAST_SMALL_BLOCKS = 16 };
static const double wanted_error = 0.015;

static sass_location locate(void *batch, uintptr_t address, size_t bytes, bool write)
{
    /* 1 in bf16, and very nearly 1 in fp32. */
    static uint32_t ones[] = {0x3f803f80, 0x3f803f80, 0x3f803f80, 0x3f803f80};
    static uint32_t dropped[4];
    gpusim_span real = *(const gpusim_span *)batch;
    if (write || !gpusim_span_holds(real, address, bytes))
        return (sass_location){.host = write ? dropped : ones};
    return (sass_location){(void *)address, .unchecked = real}; /* NOLINT(performance-no-int-to-ptr) */
}

typedef struct sampler {
    sass_block *block;
    sass_recorder *recorder;
    uint64_t first_block;     /* of the run that is sampled */
    gpusim_block_order order; /* within that run. Tracing a short run goes round it again */
    int64_t sampled;
    double sum_of_squares;  /* of the blocks' instruction counts */
    uint64_t longest_block; /* of those sampled, the first that issues the most */
    int64_t most_issued;
} sampler;

static bool run_block(sampler *s, uint64_t number, sass_trace *traces)
{
    sass_record_block(s->recorder, traces);
    return sass_run_block(s->block, number, 0) == cudaSuccess;
}

static bool sample_block(sampler *s, sass_trace *traces)
{
    uint64_t number = s->first_block + gpusim_next_block(&s->order);
    if (!run_block(s, number, traces))
        return false;
    int64_t issued = s->block->issued;
    s->sampled++;
    s->sum_of_squares += (double)issued * (double)issued;
    if (issued > s->most_issued) {
        s->most_issued = issued;
        s->longest_block = number;
    }
    return true;
}

static double mean_instructions(const sampler *s)
{
    return (double)s->recorder->counts.instructions / (double)s->sampled;
}

static bool has_traced_enough(const sampler *s, int resident_blocks)
{
    return s->sampled % resident_blocks == 0 &&
           (s->sampled >= ENOUGH_TRACED_BLOCKS ||
            s->recorder->counts.instructions > ENOUGH_TRACED_INSTRUCTIONS);
}

static bool has_counted_enough(const sampler *s)
{
    int64_t instructions = s->recorder->counts.instructions;
    if ((uint64_t)s->sampled >= s->order.count || instructions >= MOST_INSTRUCTIONS)
        return true;
    double mean = mean_instructions(s);
    if (mean * (double)s->order.count <= SMALL_LAUNCH_INSTRUCTIONS || s->sampled < LEAST_BLOCKS ||
        (s->sampled < LEAST_SMALL_BLOCKS && instructions < LEAST_INSTRUCTIONS))
        return false;
    double variance = fmax(s->sum_of_squares / (double)s->sampled - mean * mean, 0);
    double unseen_share = (double)s->order.left / (double)s->order.count;
    return sqrt(variance * unseen_share / (double)s->sampled) <= wanted_error * mean;
}

static void scale_counts(const sampler *s, sass_estimate *out)
{
    const sass_counts *counts = &s->recorder->counts;
    double scale = (double)s->order.count / (double)s->sampled;
    out->sampled_blocks = s->sampled;
    out->instructions = scale * (double)counts->instructions;
    out->mma = scale * (double)counts->mma;
    out->wavefronts = scale * (double)counts->wavefronts;
    out->ideal_wavefronts = scale * (double)counts->ideal_wavefronts;
}

static bool run_sample(const sass_card *card, sampler *s, sass_trace *traces, sass_estimate *out)
{
    int64_t busiest = (out->blocks + card->multiprocessors - 1) / card->multiprocessors;
    do {
        if (!sample_block(s, traces + s->sampled * out->warps_per_block))
            return false;
    } while (s->sampled < busiest && !has_traced_enough(s, out->resident_blocks));
    sass_workload traced = {s->block->launch.kernel, traces, (int)s->sampled, out->warps_per_block,
                            out->resident_blocks};
    double traced_mean = mean_instructions(s);
    int64_t most_traced = s->most_issued;
    while (!has_counted_enough(s))
        if (!sample_block(s, NULL))
            return false;
    scale_counts(s, out);

    /* Over several waves an SM's blocks average out. One wave lasts as long as its longest block, so that
     * takes the place of the first that was traced. */
    double repeats = (double)busiest / traced.blocks;
    if (busiest > out->resident_blocks) {
        repeats *= mean_instructions(s) / traced_mean;
    } else if (s->most_issued > most_traced) {
        for (int warp = 0; warp < out->warps_per_block; warp++)
            traces[warp].count = 0;
        if (!run_block(s, s->longest_block, traces))
            return false;
    }
    out->l2_cycles = repeats * (double)sass_replay(card, &traced, SASS_L2_LATENCY);
    out->dram_cycles = repeats * (double)sass_replay(card, &traced, SASS_DRAM_LATENCY);
    return true;
}

static uint64_t blocks_of(const sass_launch *launch)
{
    return (uint64_t)launch->grid.x * launch->grid.y * launch->grid.z;
}

/* The counts are those of `blocks` blocks from `first`, and the cycles those of a whole grid of their like.
 */
static bool estimate_run(const sass_card *card, sass_launch launch, gpusim_span batch, uint64_t first,
                         uint64_t blocks, sass_estimate *out, char fault[SASS_FAULT_BYTES])
{
    launch.locate = locate;
    launch.context = &batch;
    launch.recorder = gpusim_zeroed(sizeof *launch.recorder);
    /* Steps of the golden section spread any number of blocks evenly over the grid. */
    uint64_t step = gpusim_coprime_step((uint64_t)(0.6180339887 * (double)blocks), blocks);
    sampler s = {sass_create_block(&launch), launch.recorder, first, {blocks, 0, step, blocks}};
    *out = (sass_estimate){.blocks = (int64_t)blocks_of(&launch), .warps_per_block = s.block->warp_count};
    out->resident_blocks =
        sass_resident_blocks(card, launch.kernel, out->warps_per_block, launch.dynamic_shared_bytes);

    size_t trace_count = (size_t)(ENOUGH_TRACED_BLOCKS + out->resident_blocks) * (size_t)out->warps_per_block;
    sass_trace *traces = gpusim_zeroed(trace_count * sizeof *traces);
    bool ran = out->resident_blocks > 0 && run_sample(card, &s, traces, out);
    snprintf(fault, SASS_FAULT_BYTES, "%s",
             out->resident_blocks > 0 ? s.block->fault : "a block does not fit an SM");
    for (size_t i = 0; i < trace_count; i++)
        free(traces[i].events);
    free(traces);
    sass_destroy_block(s.block);
    free(launch.recorder);
    return ran;
}

bool sass_estimate_launch(const sass_card *card, sass_launch launch, gpusim_span batch, sass_estimate *out,
                          char fault[SASS_FAULT_BYTES])
{
    return estimate_run(card, launch, batch, 0, blocks_of(&launch), out, fault);
}

/* A group lasts as long as its calls' shares of the work together, or as one wave of its slowest call. */
bool sass_estimate_group(const sass_card *card, sass_launch launch, gpusim_span batch, const uint32_t *starts,
                         uint32_t count, sass_estimate *out, char fault[SASS_FAULT_BYTES])
{
    sass_estimate slowest = {0};
    *out = (sass_estimate){.blocks = (int64_t)blocks_of(&launch)};
    for (uint32_t i = 0; i < count; i++) {
        sass_estimate one;
        if (!estimate_run(card, launch, batch, starts[i], starts[i + 1] - starts[i], &one, fault))
            return false;
        double share = (double)(starts[i + 1] - starts[i]) / (double)out->blocks;
        out->instructions += one.instructions;
        out->mma += one.mma;
        out->wavefronts += one.wavefronts;
        out->ideal_wavefronts += one.ideal_wavefronts;
        out->sampled_blocks += one.sampled_blocks;
        out->l2_cycles += share * one.l2_cycles;
        out->dram_cycles += share * one.dram_cycles;
        slowest = one.dram_cycles >= slowest.dram_cycles ? one : slowest;
    }
    out->warps_per_block = slowest.warps_per_block;
    out->resident_blocks = slowest.resident_blocks;
    double waves = fmax(ceil((double)out->blocks / card->multiprocessors) / out->resident_blocks, 1);
    out->l2_cycles = fmax(out->l2_cycles, slowest.l2_cycles / waves);
    out->dram_cycles = fmax(out->dram_cycles, slowest.dram_cycles / waves);
    return true;
}
