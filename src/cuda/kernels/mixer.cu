/* mixer.cu - a Mixer's MLP, with any norm, dropout and residual, as one kernel on tensor cores.
 *
 * A tile passes through three stages with a barrier between each: normalise the input and place it in shared
 * memory; run the MLP; apply dropout, add the residual and store. In the MLP a warp takes some rows through
 * both layers by itself. Its hidden layer stays in registers, since two results of fc1 make one operand of
 * fc2, and its output replaces its input. mixer_tiles.cuh explains the terms. */
#include "cuda/kernels/fast_gelu.cuh"
#include "cuda/kernels/mixer_call.cuh"

namespace
{

/* Two thread blocks share an SM where its shared memory allows, which leaves a thread 128 registers. */
constexpr int RESIDENT = 2;

/* A warp takes 32 rows, to use each load of the weights twice. It takes 16 where 32 would need too many
 * registers: at the largest width, and at the middle one if a tile would have more than two items. */
constexpr int warp_rows(int channels, int width)
{
    return width == MT_MIXER_LEAST_WIDTH || channels == MT_MIXER_MOST_CHANNELS ? 2 * SIDE : SIDE;
}

template <int CHANNELS, int WIDTH, int INPUTS>
using ForwardShape = MixerShape<CHANNELS, WIDTH, INPUTS, WARPS * warp_rows(CHANNELS, WIDTH) * WIDTH>;

/* The squares of 16 rows that one warp takes. */
template <class S> constexpr int DEPTH = S::ROWS / WARPS / SIDE;
/* The slices that it works on at once. With two squares in all, an mma need not wait for the one before. */
template <class S> constexpr int BREADTH = 2 / DEPTH<S>;

/* All features of a warp's rows: fc1's input, or fc2's. */
template <class S> using Layer = Fragment[DEPTH<S>][S::SLICES];

struct Forward : MixerInputs {
    mt_bf16 *y;
};

template <class S> struct ForwardMemory {
    Weights<S::WIDTH> weights;
    Tile<S> tile;
    alignas(16) float b2[S::WIDTH]; /* times the dropouts' scale, and 0 after the first chunk */
    Seeds<S> seeds;
};

template <class S> __device__ __forceinline__ unsigned my_first_row()
{
    return my_warp() * DEPTH<S> * SIDE;
}

template <class S> __device__ __forceinline__ void first_layer(Layer<S> &hidden, ForwardMemory<S> &m)
{
    Layer<S> input;
#pragma unroll
    for (int d = 0; d < DEPTH<S>; d++)
#pragma unroll
        for (int k = 0; k < S::INPUT_SLICES; k++)
            m.tile.template load_a<S::OVER_TOKENS>(input[d][k], m.tile.square(my_first_row<S>(), 0) +
                                                                    m.tile.square(d * SIDE, k * SIDE));
#pragma unroll
    for (int first = 0; first < S::SLICES; first += BREADTH<S>) {
        Square sums[BREADTH<S>][DEPTH<S>];
#pragma unroll
        for (int k = 0; k < S::INPUT_SLICES; k++)
#pragma unroll
            for (int b = 0; b < BREADTH<S>; b++) {
                Fragment weights;
                m.weights.w1.template load_b<false>(weights,
                                                    m.weights.w1.offset((first + b) * SIDE, k * SIDE));
#pragma unroll
                for (int d = 0; d < DEPTH<S>; d++) {
                    if (k == 0)
                        sums[b][d] = bias_square<false>(m.weights.b1 + (first + b) * SIDE);
                    sums[b][d].add_mma(input[d][k], weights);
                }
            }
#pragma unroll
        for (int n = 0; n < 2; n++) {
            Square &square = sums[n / DEPTH<S>][n % DEPTH<S>];
#pragma unroll
            for (int i = 0; i < 8; i++)
                square.at[i / 4][i % 4] = fast_gelu(square.at[i / 4][i % 4]).value;
            square.round(hidden[n % DEPTH<S>][first + n / DEPTH<S>]);
        }
    }
}

/* In each of its rows, a thread has one whole group of every slice: units 0 and 2 of it in one register, and
 * units 1 and 3 in another. */
template <class S>
__device__ __forceinline__ void drop_hidden(Layer<S> &hidden, const Seeds<S> &seeds,
                                            const MixerDropout &dropout, int chunk)
{
#pragma unroll
    for (int d = 0; d < DEPTH<S>; d++)
#pragma unroll
        for (int i = 0; i < 2; i++) {
            uint32_t seed =
                dropout.hidden_seed(seeds, my_first_row<S>() + d * SIDE, Square::down(2 * i),
                                    static_cast<unsigned>(chunk) / MT_DROP_GROUP + threadIdx.x % 4);
#pragma unroll
            for (int slice = 0; slice < S::SLICES; slice++) {
                uint32_t state = drop_state(mt_drop_seed(seed, slice * SIDE / MT_DROP_GROUP));
                uint32_t first = drop_decisions(state, false, dropout.thresholds);
                uint32_t second = drop_decisions(state, true, dropout.thresholds);
                hidden[d][slice][i] &= spread_signs<Halves::LOW_LOW>(first, second);
                hidden[d][slice][i + 2] &= spread_signs<Halves::HIGH_HIGH>(first, second);
            }
        }
}

/* When mixing over tokens the result is computed transposed, which is how the tile stores it. */
template <class S>
__device__ __forceinline__ void second_layer(ForwardMemory<S> &m, const Layer<S> &hidden, float scale)
{
#pragma unroll
    for (int first = 0; first < S::SLICES; first += BREADTH<S>) {
        Square sums[BREADTH<S>][DEPTH<S>] = {};
#pragma unroll
        for (int k = 0; k < S::SLICES; k++)
#pragma unroll
            for (int b = 0; b < BREADTH<S>; b++) {
                Fragment weights;
                unsigned square = m.weights.w2.offset((first + b) * SIDE, k * SIDE);
                if constexpr (S::OVER_TOKENS)
                    m.weights.w2.template load_a<false>(weights, square);
                else
                    m.weights.w2.template load_b<false>(weights, square);
#pragma unroll
                for (int d = 0; d < DEPTH<S>; d++)
                    if constexpr (S::OVER_TOKENS)
                        sums[b][d].add_mma_transposed(weights, hidden[d][k]);
                    else
                        sums[b][d].add_mma(hidden[d][k], weights);
            }
#pragma unroll
        for (int n = 0; n < 2; n++) {
            int d = n % DEPTH<S>;
            int feature = (first + n / DEPTH<S>)*SIDE;
            Fragment output;
            sums[n / DEPTH<S>][d].round(output, scale, bias_square<S::OVER_TOKENS>(m.b2 + feature));
            m.tile.store(output, m.tile.square(my_first_row<S>(), 0) + m.tile.square(d * SIDE, feature));
        }
    }
}

/* One pass over this block's tiles, for the hidden units from `chunk`. */
template <class S>
__device__ __forceinline__ void run_chunk(ForwardMemory<S> &m, MyCall<Forward> &call, int chunk)
{
    const Forward &start = call.reloaded(chunk);
    Vectors<S> x;
    unsigned tile = call.block();
    x.fetch(start.x, start.in, start.extent<S>(tile));
    ItemIdentity identity = start.dropout.fetch_identity<S>(start.extent<S>(tile));
    uint32_t step_key = start.dropout.control->step_key;
    bool has_bias = chunk == 0 && static_cast<int>(threadIdx.x) < start.parameters.out;
    float bias = has_bias ? start.parameters.b2[threadIdx.x] : 0;
    m.weights.load(start.parameters, chunk);
    if (threadIdx.x < S::WIDTH)
        m.b2[threadIdx.x] = bias * start.dropout.out_scale;

    ItemSeeds seeds = start.dropout.seeds_of<S>(identity, step_key);
    const mt_bf16 *addend = chunk > 0 ? start.y : start.norm.weight ? start.x : nullptr;
    for (; static_cast<int>(tile) < call.arguments().tiles; tile += call.arguments().blocks) {
        const Forward &k = call.reloaded(tile);
        if (k.norm.weight) {
            /* These come from the cache for each tile: neither registers nor shared memory have room. */
            unsigned thread = unhoisted(threadIdx.x, tile);
            Vector norm_weight = MixerNorm::my_columns<S>(k.norm.weight, k.in, thread);
            Vector norm_bias = MixerNorm::my_columns<S>(k.norm.bias, k.in, thread);
#pragma unroll
            for (int pass = 0; pass < S::PASSES; pass += NORM_PASSES)
                k.norm.apply(x, pass, norm_weight, norm_bias);
        }
        x.store(m.tile);
        m.seeds.set_hidden(threadIdx.x, seeds);
        __syncthreads();

        m.seeds.set_output(threadIdx.x, seeds);
        identity = k.dropout.fetch_identity<S>(k.extent<S>(tile + k.blocks));
        Layer<S> hidden;
        first_layer(hidden, m);
        if (k.dropout.thresholds != 0)
            drop_hidden(hidden, m.seeds, k.dropout, chunk);
        __syncwarp(); /* every lane has read the input that the output replaces */
        second_layer(m, hidden, k.dropout.whole_scale);
        /* The residual is read again, from the cache, since the MLP has no registers to keep it in. */
        Vectors<S> y;
        y.fetch(addend, k.out, k.extent<S>(tile));
        x.fetch(k.x, k.in, k.extent<S>(tile + k.blocks));
        seeds = k.dropout.seeds_of<S>(identity, step_key);
        __syncthreads();

        if (k.dropout.is_on())
#pragma unroll
            for (int pass = 0; pass < S::PASSES; pass++)
                y.words[pass] =
                    bf16_sum(y.words[pass], k.dropout.drop_output(y.in(m.tile, pass), m.seeds, pass));
        else
            y.add(m.tile);
        y.write(k.y, k.out, k.extent<S>(tile));
    }
}

template <class S>
__global__ void __launch_bounds__(BLOCK, SPARES_REGISTERS &&S::PASSES > NORM_PASSES ? 1 : RESIDENT)
    mixer_kernel(const __grid_constant__ Group<Forward> group)
{
    MyCall<Forward> call = {group, group.my_member()};
#pragma unroll 1
    for (int chunk = 0; chunk < call.arguments().parameters.hidden; chunk += S::WIDTH)
        run_chunk(*static_cast<ForwardMemory<S> *>(dynamic_shared()), call, chunk);
}

template <class S> Work<Forward> forward_work(const mt_call *call)
{
    const mt_view &y = call->out[0];
    Forward k = {mixer_inputs<S>(call, y, call->in[MT_MIXER_X], RESIDENT * call->attributes.multiprocessors),
                 data_of<mt_bf16>(y)};
    return {k.blocks, k};
}

} // namespace

void mt_launch_mixer(mt_queue *queue, const mt_call *call)
{
    with_mixer_shape<ForwardShape>(queue, call, [&](auto shape) {
        using S = decltype(shape);
        launch_group_with_shared<ForwardMemory<S>>(queue, call, mixer_kernel<S>, forward_work<S>);
    });
}
