/* flash_masks.cuh - dropout's decisions as bits, which flash attention keeps for its gradient.
 *
 * For one query and one tile of keys, each lane t of a quad has a 16-bit mask. Its bit 8h + 2s + n is set if
 * dropout keeps key 16s + 4t + 2n + h. The masks are stored as [tiles of keys, heads, queries, QUAD], so that
 * a warp's are adjacent, and tiles that no sample reaches are never touched. */
#ifndef MT_CUDA_FLASH_MASKS_CUH
#define MT_CUDA_FLASH_MASKS_CUH

#include "cuda/kernels/flash_tiles.cuh"

namespace flash
{

static_assert(TILE == MT_FLASH_MASK_KEYS && STEP == QUAD * MT_DROP_GROUP, "the layout of the masks");

/* The index of a query's first mask, for the tile that starts at `first_key`. */
__device__ __forceinline__ uint64_t masks_at(const Attention &k, const Head &head, int query, int first_key)
{
    uint32_t plane = static_cast<uint32_t>(first_key) / TILE * k.heads + head.index;
    uint64_t row = uint64_t{plane} * static_cast<uint32_t>(k.queries.rows) +
                   static_cast<uint32_t>(head.queries.first + query);
    return row * QUAD;
}

/* The seed of a query's first group of keys. */
__device__ __forceinline__ uint32_t query_seed(const Attention &k, const Head &head, int query)
{
    return mt_draw(k.drop.element_key(head.queries.first + query), head.index);
}

/* Makes one lane's decisions for one query and tile, and collects them. */
struct MaskMaker {
    uint32_t seed; /* of the lane's group in the tile's first step */
    uint32_t bits; /* h = 0 in the first byte, and h = 1 in the last */

    /* For pair n of the lane's keys in step s: a word whose halves are all ones if kept, and else zeros. */
    __device__ uint32_t decide(const Dropper &drop, int s, int n)
    {
        uint32_t state = drop_state(mt_drop_seed(seed, s * QUAD));
        uint32_t kept =
            spread_signs<Halves::LOW_HIGH>(drop_decisions(state, n != 0, drop.threshold * 0x10001U), 0);
        bits |= kept & 0x01000001U << (2 * s + n);
        return kept;
    }

    __device__ uint16_t mask() const
    {
        return static_cast<uint16_t>(bits + (bits >> 16));
    }
};

/* The QUAD masks of a query and tile, for a call that stores no masks. */
__device__ __forceinline__ uint2 hash_masks(const Attention &k, const Head &head, int query, int first_key)
{
    uint32_t seed =
        mt_drop_seed(query_seed(k, head, query), static_cast<uint32_t>(first_key) / MT_DROP_GROUP);
    uint2 masks = {};
#pragma unroll 1
    for (int t = 0; t < QUAD; t++) {
        MaskMaker maker = {mt_drop_seed(seed, t), 0};
#pragma unroll
        for (int pair = 0; pair < 2 * WARPS; pair++)
            maker.decide(k.drop, pair / 2, pair % 2);
        masks = {masks.x >> 16 | masks.y << 16, masks.y >> 16 | uint32_t{maker.mask()} << 16};
    }
    return masks;
}

} // namespace flash

#endif
