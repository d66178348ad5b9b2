/* dropout.cuh - an op's dropout decisions, each a hash as base/random.h defines it. */
#ifndef MT_CUDA_DROPOUT_CUH
#define MT_CUDA_DROPOUT_CUH

#include "base/random.h"
#include "cuda/kernels/values.cuh"

/* A value's element, and its flat index within that element. */
struct Place {
    int64_t element, coordinate;
};

__device__ __forceinline__ Place place_of(int64_t row, int64_t col, int64_t tokens, int64_t cols)
{
    int64_t element = tokens == 1 ? row : row / tokens;
    return {element, (row - element * tokens) * cols + col};
}

struct Dropper {
    const mt_control *control;
    const int32_t *identity;
    uint32_t salt, threshold;
    float scale;

    __device__ uint32_t key_of(int32_t sample, int32_t slot) const
    {
        return mt_element_key(control->step_key, salt, sample, slot);
    }

    __device__ uint32_t element_key(int64_t element) const
    {
        return key_of(identity[2 * element], identity[2 * element + 1]);
    }

    __device__ uint32_t sample_key(int64_t element) const
    {
        return key_of(identity[2 * element], 0);
    }

    /* What to multiply a value by: 0 if `draw` drops it, else 1 / (1 - rate). */
    __device__ float factor(uint32_t draw) const
    {
        return draw >= threshold ? scale : 0;
    }

    __device__ float factor(uint32_t key, int64_t coordinate) const
    {
        return factor(mt_draw(key, static_cast<uint32_t>(coordinate)));
    }

    /* Apply dropout to the Vector that starts at `place`. At a rate of 0 nothing is hashed. */
    __device__ void drop_from(Vector &vector, Place place) const
    {
        if (threshold == 0)
            return;
        uint32_t key = element_key(place.element);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            vector.at[i] *= factor(key, place.coordinate + i);
    }
};

inline Dropper dropper_of(const mt_attributes &attributes, const mt_view &control, const mt_view &identity)
{
    return {data_of<const mt_control>(control), data_of<const int32_t>(identity), attributes.salt,
            mt_drop_threshold(attributes.rate), 1 / (1 - attributes.rate)};
}

#endif
