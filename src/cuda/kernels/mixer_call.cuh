/* mixer_call.cuh - what both Mixer kernels take from a call, and the choice of their instance. */
#ifndef MT_CUDA_MIXER_CALL_CUH
#define MT_CUDA_MIXER_CALL_CUH

#include "cuda/kernels/group.cuh"
#include "cuda/kernels/mixer_dropout.cuh"
#include "cuda/kernels/mixer_norm.cuh"
#include "cuda/kernels/mixer_weights.cuh"
#include "cuda/mixer_sizes.h"

struct MixerInputs {
    const mt_bf16 *x;
    ItemSize in, out;
    int tiles, last_items;
    unsigned blocks; /* the thread blocks among which the tiles are shared */
    MixerParameters parameters;
    MixerNorm norm;
    MixerDropout dropout;

    template <class S> __device__ Extent extent(unsigned tile) const
    {
        int left = tiles - static_cast<int>(tile);
        return {tile * S::ITEMS, left > 1 ? S::ITEMS : left == 1 ? last_items : 0};
    }
};

/* The call of its group that this thread block serves. Unlike a Share it takes only one register, since the
 * kernels have none to spare. */
template <class Arguments> struct MyCall {
    const Group<Arguments> &group;
    unsigned member;

    __device__ const Arguments &arguments() const
    {
        return group.members[member];
    }

    /* This block's place among those of the call. */
    __device__ unsigned block() const
    {
        return blockIdx.x - group.starts[member];
    }

    /* Returns the arguments, which the compilers must then load again; see unhoisted for `counter`. */
    __device__ const Arguments &reloaded(uint32_t counter)
    {
        member = unhoisted(member, counter);
        return arguments();
    }
};

template <class S> ItemSize item_size(const mt_view &view, bool is_aligned)
{
    int lines = S::OVER_TOKENS ? static_cast<int>(view.tokens) : 1;
    return {lines, static_cast<int>(view.cols), is_aligned,
            is_aligned && lines == S::ITEM_LINES && view.cols == S::COLS};
}

inline MixerDropout mixer_dropout(const mt_call *call, const mt_view &y)
{
    const mt_attributes &a = call->attributes;
    float out_scale = mt_drop_scale(a.rate) * mt_drop_scale(a.path_rate);
    return {data_of<const mt_control>(call->in[MT_MIXER_CONTROL]),
            data_of<const int2>(call->in[MT_MIXER_IDENTITY]),
            divisor_of(y.tokens),
            a.salt,
            a.second_salt,
            a.path_salt,
            mt_drop_threshold(a.rate) * 0x10001U,
            mt_drop_threshold(a.path_rate),
            mt_drop_groups_per_row(call->in[MT_MIXER_W2].cols),
            mt_drop_groups_per_row(y.cols),
            out_scale,
            out_scale * mt_drop_scale(a.rate)};
}

template <class Item> Item *data_or_null(const mt_view &view)
{
    return mt_values(&view) > 0 ? data_of<Item>(view) : nullptr;
}

/* `y` is the result or its gradient, and `dx` is x itself in the forward pass. */
template <class S>
MixerInputs mixer_inputs(const mt_call *call, const mt_view &y, const mt_view &dx, int64_t most_blocks)
{
    const mt_view &x = call->in[MT_MIXER_X];
    const mt_view &w1 = call->in[MT_MIXER_W1];
    const mt_view &w2 = call->in[MT_MIXER_W2];
    const auto *norm_weight = data_or_null<const float>(call->in[MT_MIXER_NORM_WEIGHT]);
    const auto *norm_bias = data_or_null<const float>(call->in[MT_MIXER_NORM_BIAS]);
    /* With a residual, x is also read as an output, and dy as an input. */
    bool all_aligned = has_aligned_rows({x, dx, y}) &&
                       (reinterpret_cast<uintptr_t>(norm_weight) | reinterpret_cast<uintptr_t>(norm_bias)) %
                               sizeof(float4) ==
                           0;
    int64_t items = S::OVER_TOKENS ? x.elements : mt_rows(&x);
    int64_t tiles = mt_ceil_div(items, S::ITEMS);
    return {data_of<const mt_bf16>(x),
            item_size<S>(x, norm_weight ? all_aligned : has_aligned_rows({x, dx})),
            item_size<S>(y, norm_weight ? all_aligned : has_aligned_rows({y})),
            static_cast<int>(tiles),
            static_cast<int>(items - (tiles - 1) * S::ITEMS),
            static_cast<unsigned>(mt_min(tiles, most_blocks)),
            {data_of<const mt_bf16>(w1), data_of<const mt_bf16>(w2),
             data_of<const float>(call->in[MT_MIXER_B1]), data_of<const float>(call->in[MT_MIXER_B2]),
             static_cast<int>(S::OVER_TOKENS ? x.tokens : x.cols), static_cast<int>(w2.cols),
             static_cast<int>(w2.tokens), static_cast<int>(w1.cols), has_aligned_rows({w1, w2})},
            {norm_weight, norm_bias, call->attributes.epsilon, 1.0F / static_cast<float>(x.cols)},
            mixer_dropout(call, y)};
}

/* Call launch(Shape<channels, width, inputs>{}) with the padded sizes of the call, which its whole group
 * shares. If it is too large for all, set the queue's error. */
template <template <int, int, int> class Shape, class Launch>
void with_mixer_shape(mt_queue *queue, const mt_call *call, Launch launch)
{
    const mt_view &x = call->in[MT_MIXER_X];
    const mt_view &w2 = call->in[MT_MIXER_W2];
    mt_mixer_form form = {x.type,
                          x.tokens,
                          x.cols,
                          w2.cols,
                          w2.tokens,
                          call->attributes.over_tokens,
                          mt_values(&call->in[MT_MIXER_NORM_WEIGHT]) > 0};
    mt_mixer_shape padded = mt_mixer_shape_of(&form);
    bool is_taken = false;
    auto try_shapes = [&](auto... shapes) {
        auto try_shape = [&](auto shape) {
            using S = decltype(shape);
            if (padded.channels == (S::OVER_TOKENS ? S::COLS : 0) && padded.width == S::WIDTH &&
                padded.inputs == S::INPUT_SLICES * SIDE) {
                launch(shape);
                is_taken = true;
            }
        };
        (try_shape(shapes), ...);
    };
    if (x.type == MT_BF16 && call->in[MT_MIXER_W1].cols <= padded.width)
        try_shapes(Shape<0, 32, 32>{}, Shape<0, 64, 64>{}, Shape<0, 128, 16>{}, Shape<0, 128, 128>{},
                   Shape<32, 32, 32>{}, Shape<64, 32, 32>{}, Shape<128, 32, 32>{}, Shape<32, 64, 64>{},
                   Shape<64, 64, 64>{}, Shape<128, 64, 64>{});
    if (!is_taken && queue->error == cudaSuccess)
        queue->error = cudaErrorNotSupported;
}

#endif
