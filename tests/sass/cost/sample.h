/* sample.h - estimate what a launch costs from a sample of its blocks.
 *
 * The blocks run without the tensors: stores are dropped, and loads give ones, except from the staged
 * batch, whose lengths and indices decide how much work there is. So a step of any size needs no memory,
 * and a branch that depends on a tensor's values is costed as it goes for ones. */
#ifndef SASS_SAMPLE_H
#define SASS_SAMPLE_H

#include "sass/cost/timing.h"

typedef struct sass_estimate {
    /* For the whole grid: the sample's counts, scaled. */
    double instructions, mma, wavefronts, ideal_wavefronts;
    /* Modelled, for the SM with the most blocks: if loads find their data in L2, and if none does. */
    double l2_cycles, dram_cycles;
    int64_t blocks, sampled_blocks;
    int warps_per_block, resident_blocks;
} sass_estimate;

/* `launch` needs no `locate` or `recorder`. `batch` is the host memory that loads really read. If a block
 * faults, returns false with its message in `fault`. */
bool sass_estimate_launch(const sass_card *card, sass_launch launch, gpusim_span batch, sass_estimate *out,
                          char fault[SASS_FAULT_BYTES]);

/* The same for a launch that serves `count` calls, whose blocks differ too much for one sample. Call i has
 * the blocks from starts[i] up to starts[i + 1], and each call's are sampled apart. */
bool sass_estimate_group(const sass_card *card, sass_launch launch, gpusim_span batch, const uint32_t *starts,
                         uint32_t count, sass_estimate *out, char fault[SASS_FAULT_BYTES]);

#endif
