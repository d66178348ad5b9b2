/* mixer.cu - a Mixer's MLP, with any norm and residual, as one kernel on tensor cores.
 *
 * Each warp keeps its slices of both weights in registers. A tile passes through four stages with a
 * barrier between each: place the input; fc1, GELU and dropout; fc2; dropout, residual and store.
 * mixer_tiles.cuh explains the terms. */
#include "cuda/kernels/fast_gelu.cuh"
#include "cuda/kernels/mixer_call.cuh"

namespace
{

struct Forward : MixerInputs {
    mt_bf16 *y;
};

/* Thread blocks on one SM. Two blocks leave a thread 128 registers, which cannot hold two large tiles. */
template <class S> constexpr int FORWARD_RESIDENT = S::RESIDUAL &&Vectors<S, S::IN>::PASSES > 2 ? 1 : 2;

template <class S> struct ForwardMemory {
    struct Tiles {
        Tile<S, S::IN> input;
        HiddenTile<S> hidden;
        Tile<S, S::WIDTH> output;
    };

    union {
        Matrix<S::WIDTH, S::IN> w1;
        Matrix<S::WIDTH, S::WIDTH> w2;
        Tiles tiles;
    };
    LineNorm<Vectors<S, S::IN>::LANES> norm;
    float b1[S::WIDTH], b2[S::WIDTH];
    /* used alternately, since no barrier separates one tile's last stage from the next tile's first */
    Seeds<S> seeds[2];
};

template <class S> struct WeightSlices {
    uint32_t w1[S::IN / SIDE][4], w2[S::SLICES][4];
};

template <class S>
__device__ __forceinline__ void load_parameters(WeightSlices<S> &weights, ForwardMemory<S> &m,
                                                const Forward &k)
{
    m.w1.start_copy(k.w1, k.w1_cols);
    if constexpr (S::RESIDUAL) {
        m.norm.weight.fill(k.norm_weight);
        m.norm.bias.fill(k.norm_bias);
    }
    if (my_thread() < S::WIDTH) {
        m.b1[my_thread()] = k.b1[my_thread()];
        m.b2[my_thread()] = k.b2[my_thread()];
    }
    copy_wait<0>();
    __syncthreads();
#pragma unroll
    for (int i = 0; i < S::IN / SIDE; i++)
        load_a<false>(weights.w1[i], m.w1.at(my_slice<S>(), i * SIDE), m.w1.STRIDE);
    __syncthreads();
    m.w2.start_copy(k.w2, S::WIDTH);
    copy_wait<0>();
    __syncthreads();
#pragma unroll
    for (int i = 0; i < S::SLICES; i++)
        load_from_hidden<S, false>(weights.w2[i], m.w2.at(my_slice<S>(), i * SIDE), m.w2.STRIDE);
    __syncthreads();
}

template <class S>
__device__ __forceinline__ void first_layer(ForwardMemory<S> &m, const WeightSlices<S> &weights,
                                            const MixerDropout &dropout, const Seeds<S> &seeds, int row)
{
    Square hidden[S::DEPTH];
#pragma unroll
    for (Square &square : hidden)
        square = bias_square<true>(m.b1 + my_slice<S>());
#pragma unroll
    for (int i = 0; i < S::IN / SIDE; i++)
        add_to_hidden(hidden, weights.w1[i], m.tiles.input, row, i * SIDE);
#pragma unroll
    for (int d = 0; d < S::DEPTH; d++) {
#pragma unroll
        for (int i = 0; i < 8; i++)
            hidden[d].at[i / 4][i % 4] = fast_gelu(hidden[d].at[i / 4][i % 4]).value;
        if (dropout.is_on())
            hidden[d].scale(dropout.hidden_factors(seeds, row + d * SIDE));
        hidden[d].store(m.tiles.hidden.at(my_slice<S>(), row + d * SIDE), m.tiles.hidden.STRIDE);
    }
}

template <class S>
__device__ __forceinline__ void second_layer(ForwardMemory<S> &m, const WeightSlices<S> &weights, int row)
{
    Square output[S::DEPTH];
#pragma unroll
    for (Square &square : output)
        square = bias_square<S::OVER_TOKENS>(m.b2 + my_slice<S>());
#pragma unroll
    for (int i = 0; i < S::SLICES; i++)
        add_from_hidden<S>(output, weights.w2[i], m.tiles.hidden, row, i * SIDE);
#pragma unroll
    for (int d = 0; d < S::DEPTH; d++)
        output[d].store(m.tiles.output.square(row + d * SIDE, my_slice<S>()), m.tiles.output.STRIDE);
}

template <class S>
__device__ __forceinline__ void write_output(ForwardMemory<S> &m, const Forward &k,
                                             const Vectors<S, S::IN> &x, const Seeds<S> &seeds, Extent extent)
{
    using Out = Vectors<S, S::WIDTH>;
#pragma unroll
    for (int pass = 0; pass < Out::PASSES; pass++) {
        uint4 y = Out::in(m.tiles.output, pass);
        if (k.dropout.is_on()) {
            Vector vector = widened(y);
            k.dropout.drop_output(vector, seeds, pass);
            y = narrowed(vector);
        }
        if constexpr (S::RESIDUAL)
            y = bf16_sum(y, x.words[pass]);
        Out::write(k.y, extent, S::WIDTH, pass, y);
    }
}

template <class S> __global__ void __launch_bounds__(BLOCK, FORWARD_RESIDENT<S>) mixer_kernel(Forward k)
{
    using In = Vectors<S, S::IN>;
    auto &m = *static_cast<ForwardMemory<S> *>(dynamic_shared());
    int tile = static_cast<int>(blockIdx.x);
    In next;
    next.fetch(k.x, k.extent<S>(tile), k.features<S>());
    RowIdentity identity = k.dropout.fetch_identity<S>(k.extent<S>(tile));
    uint32_t step_key = k.dropout.control->step_key;
    WeightSlices<S> weights;
    load_parameters(weights, m, k);

    int first_row = my_group<S>() * S::GROUP_ROWS;
    for (int buffer = 0; tile < k.tiles; tile += gridDim.x, buffer ^= 1) {
        In x = next;
        place_input(m.tiles.input, x, m.norm, k.epsilon);
        k.dropout.seed_rows(m.seeds[buffer], step_key, identity);
        Extent coming = k.extent<S>(tile + gridDim.x);
        next.fetch(k.x, coming, k.features<S>());
        identity = k.dropout.fetch_identity<S>(coming);
        __syncthreads();
#pragma unroll
        for (int row = 0; row < S::GROUP_ROWS; row += S::DEPTH * SIDE)
            first_layer(m, weights, k.dropout, m.seeds[buffer], first_row + row);
        __syncthreads();
#pragma unroll
        for (int row = 0; row < S::GROUP_ROWS; row += S::DEPTH * SIDE)
            second_layer(m, weights, first_row + row);
        __syncthreads();
        write_output(m, k, x, m.seeds[buffer], k.extent<S>(tile));
    }
}

} // namespace

void mt_launch_mixer(mt_queue *queue, const mt_call *call)
{
    with_mixer_shape(queue, call, [&](auto shape) {
        using S = decltype(shape);
        Forward k = {mixer_inputs<S>(call), data_of<mt_bf16>(call->out[0])};
        int64_t most = call->attributes.most_blocks;
        int64_t blocks = mt_min(k.tiles, most > 0 ? most : MT_MIXER_SMS * FORWARD_RESIDENT<S>);
        launch_with_shared<ForwardMemory<S>>(queue, mixer_kernel<S>, blocks, k);
    });
}
