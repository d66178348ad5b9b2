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

    /* The last sample that starts at or before tile `number`. */
    __device__ int64_t sample_of_tile(int64_t number, int tile) const
    {
        int64_t low = 0;
        int64_t high = samples;
        while (low < high) {
            int64_t middle = (low + high + 1) / 2;
            bool starts_before = of_sample(middle).begin / tile + middle <= number;
            low = starts_before ? middle : low;
            high = starts_before ? high : middle - 1;
        }
        return low;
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

__device__ __forceinline__ Assignment assign_tile(const Segments &own, const Segments &other, int64_t number,
                                                  int tile)
{
    int64_t sample = own.sample_of_tile(number, tile);
    Span rows = own.of_sample(sample);
    return {rows, other.valid_of_sample(sample), rows.begin + (number - rows.begin / tile - sample) * tile};
}

#endif
