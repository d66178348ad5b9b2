/* mixer_call.cuh - what both Mixer kernels take from a call, and the choice of their instance. */
#ifndef MT_CUDA_MIXER_CALL_CUH
#define MT_CUDA_MIXER_CALL_CUH

#include "cuda/kernels/mixer_dropout.cuh"
#include "cuda/mixer_sizes.h"

struct MixerInputs {
    const mt_bf16 *x, *w1, *w2;
    const float *b1, *b2, *norm_weight, *norm_bias;
    int tiles, last_units;
    int axis, w1_cols;
    float epsilon;
    MixerDropout dropout;

    template <class S> __device__ int features() const
    {
        return S::RESIDUAL ? S::IN : axis;
    }

    template <class S> __device__ Extent extent(int tile) const
    {
        int count = tile < tiles - 1 ? S::UNITS : last_units;
        return {static_cast<int64_t>(tile) * S::UNITS, tile < tiles ? count : 0};
    }
};

template <class S> MixerInputs mixer_inputs(const mt_call *call)
{
    const mt_view *in = call->in;
    const mt_view &x = in[MT_MIXER_X];
    const mt_attributes &a = call->attributes;
    int64_t units = S::OVER_TOKENS ? x.elements : mt_rows(&x);
    int64_t tiles = mt_ceil_div(units, S::UNITS); /* each is kilobytes of y, so an int can count them */
    return {data_of<const mt_bf16>(x),
            data_of<const mt_bf16>(in[MT_MIXER_W1]),
            data_of<const mt_bf16>(in[MT_MIXER_W2]),
            data_of<const float>(in[MT_MIXER_B1]),
            data_of<const float>(in[MT_MIXER_B2]),
            data_of<const float>(in[MT_MIXER_NORM_WEIGHT]),
            data_of<const float>(in[MT_MIXER_NORM_BIAS]),
            static_cast<int>(tiles),
            static_cast<int>(units - (tiles - 1) * S::UNITS),
            static_cast<int>(a.over_tokens ? x.tokens : x.cols),
            static_cast<int>(in[MT_MIXER_W1].cols),
            a.epsilon,
            {data_of<const mt_control>(in[MT_MIXER_CONTROL]), data_of<const int2>(in[MT_MIXER_IDENTITY]),
             static_cast<uint32_t>(x.tokens), a.salt, a.second_salt, mt_drop_threshold(a.rate),
             1 / (1 - a.rate)}};
}

/* Call launch(MixerShape<...>{}) with the shape that takes the call's form. If none does, set the queue's
 * error. */
template <class Launch> void with_mixer_shape(mt_queue *queue, const mt_call *call, Launch launch)
{
    const mt_view &x = call->in[MT_MIXER_X];
    const mt_view &w2 = call->in[MT_MIXER_W2];
    bool is_residual = mt_values(&call->in[MT_MIXER_NORM_WEIGHT]) > 0;
    mt_mixer_form form = {x.type,     x.tokens, x.cols, w2.cols, w2.tokens, call->attributes.over_tokens,
                          is_residual};
    bool has_whole_vectors = call->in[MT_MIXER_W1].cols % VECTOR == 0;
#define MT_LAUNCH_IF_TAKEN(...)                                         \
    if (has_whole_vectors && mt_mixer_size_takes({__VA_ARGS__}, &form)) \
        return launch(MixerShape<__VA_ARGS__>{});
    MT_MIXER_SIZES(MT_LAUNCH_IF_TAKEN)
#undef MT_LAUNCH_IF_TAKEN
    if (queue->error == cudaSuccess)
        queue->error = cudaErrorNotSupported;
}

#endif
