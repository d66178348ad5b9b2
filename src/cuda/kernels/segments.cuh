/* segments.cuh - share out tiles of rows among samples whose lengths only the device knows.
 *
 * Sample s starts at tile begin(s) / tile + s, which leaves each sample enough tiles and wastes at
 * most one. The padding rows count as one more sample, with nothing on the other side to attend to. */
#ifndef MT_CUDA_SEGMENTS_CUH
#define MT_CUDA_SEGMENTS_CUH

#include "cuda/kernels/values.cuh"

struct Span {
    int64_t begin, end;
};

struct Segments {
    const int32_t *ranges; /* [samples, 2] */
    int64_t samples, rows;

    int64_t tile_count(int tile) const
    {
        return rows == 0 ? 0 : rows / tile + samples + 1;
    }

    __device__ Span of_sample(int64_t sample) const
    {
        return sample < samples ? Span{ranges[2 * sample], ranges[2 * sample + 1]}
                                : Span{ranges[2 * samples - 1], rows};
    }

    __device__ Span valid_of_sample(int64_t sample) const
    {
        return sample < samples ? of_sample(sample) : Span{0, 0};
    }

    /* The first sample that ends after `row`. Every thread loops equally often, so the warp does not
     * diverge. */
    __device__ int64_t sample_of_row(int64_t row) const
    {
        int64_t first = 0;
        for (int64_t left = samples + 1; left > 1; left -= left / 2)
            first += ranges[2 * (first + left / 2 - 1) + 1] <= row ? left / 2 : 0;
        return first;
    }

    /* The last sample that starts at or before tile `number`. The whole warp must call it: its lanes try WARP
     * samples at once, so that a thousand samples take two rounds of loads. */
    __device__ uint32_t sample_of_tile(uint32_t number, uint32_t tile) const
    {
        auto last = static_cast<uint32_t>(samples);
        uint32_t gap = 1;
        while (gap <= last / WARP)
            gap *= WARP;
        uint32_t found = 0;
        for (; gap > 0; gap /= WARP) {
            uint32_t tried = found + (threadIdx.x % WARP + 1) * gap;
            auto begin = static_cast<uint32_t>(ranges[2 * size_t{min(tried, last)} - 1]);
            found += gap * __popc(__ballot_sync(WHOLE_WARP, tried <= last && begin / tile + tried <= number));
        }
        return found;
    }
};

inline Segments segments_of(const mt_view &ranges, const mt_view &rows)
{
    return {data_of<const int32_t>(ranges), ranges.elements, rows.elements};
}

/* One block's work: its sample's rows on both sides, and its own first row. If `first` is not below
 * own.end, the block has nothing to do. */
struct Assignment {
    Span own, other;
    int64_t first;
};

__device__ __forceinline__ Assignment assign_tile(const Segments &own, const Segments &other, uint32_t number,
                                                  uint32_t tile)
{
    uint32_t sample = own.sample_of_tile(number, tile);
    Span rows = own.of_sample(sample);
    uint32_t place = (number - static_cast<uint32_t>(rows.begin) / tile - sample) * tile;
    return {rows, other.valid_of_sample(sample), rows.begin + place};
}

#endif
