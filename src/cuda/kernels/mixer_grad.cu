/* mixer_grad.cu - a Mixer's backward pass on tensor cores, from its input and dy alone.
 *
 * A tile passes through five stages with a barrier between each: place the normalised input, and dy with its
 * dropout; compute the hidden layer again, with its gradient and the gradients of the weights; place the
 * hidden layer's gradient; compute the input's gradient; apply the norm's gradient, and store. A warp has
 * hidden units down its squares and rows across them, so they are A operands for the weights' gradients
 * without a transpose. Those gradients stay in registers until the thread block's last tile and then become
 * its part, and parts.cu adds the parts in order. mixer_tiles.cuh explains the terms. */
#include "cuda/kernels/fast_gelu.cuh"
#include "cuda/kernels/mixer_call.cuh"
#include "cuda/kernels/mixer_parts.cuh"

namespace
{

template <int CHANNELS, int WIDTH, int INPUTS>
using BackwardShape = MixerShape<CHANNELS, WIDTH, INPUTS, MT_MIXER_BACKWARD_TILE>;
static_assert(MT_MIXER_BACKWARD_TILE == WARPS * GROUP_SQUARES * SIDE * SIDE, "the warps cover a tile");

/* A warp's slice of the hidden layer, or of its gradient, for the rows of its group. */
using Slice = Fragment[GROUP_SQUARES];

struct Backward : MixerInputs {
    const mt_bf16 *dy;
    mt_bf16 *dx; /* null if not needed */
    float *parts;
    int64_t part_values;
};

/* One fp32 value per column, laid out so that adjacent lanes read adjacent words. */
template <int LANES> struct ColumnValues {
    float4 halves[2][LANES];

    __device__ void fill(const Vector &mine)
    {
        const float *v = mine.at;
        if (threadIdx.x < LANES) {
            halves[0][threadIdx.x] = {v[0], v[1], v[2], v[3]};
            halves[1][threadIdx.x] = {v[4], v[5], v[6], v[7]};
        }
    }

    __device__ Vector mine() const
    {
        float4 a = halves[0][threadIdx.x % LANES];
        float4 b = halves[1][threadIdx.x % LANES];
        return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
    }
};

template <class S> struct BackwardMemory {
    Weights<S::WIDTH> weights;
    Tile<S> input; /* later, its gradient */
    union {
        Tile<S> doutput;
        Matrix<S::WIDTH, S::ROWS> dhidden;
    };
    ColumnValues<S::LANES> norm_weight, norm_bias;
    Seeds<S> seeds;
    int chunk; /* the first hidden unit of this pass, for which SPARES_REGISTERS keeps no register */
};

/* After a chunk's last tile, shared memory serves to add up the warps' sums. */
template <class S> union BackwardShared {
    BackwardMemory<S> memory;
    PartScratch<S> scratch;
};

/* This thread's share of one chunk's gradients. Those of w2 and b2 still lack the dropouts' scales. */
template <class S> struct Gradients {
    Square w1[S::SLICES], w2[S::SLICES]; /* both [slice, features] */
    float biases[4]; /* an mma result with b1's sums in its even columns, and b2's in its odd ones */
    Vector norm_weight, norm_bias;
};

template <class S> __device__ __forceinline__ unsigned my_first_row()
{
    return my_group<S>() * GROUP_SQUARES * SIDE;
}

/* Square d of this warp's rows in a tile, for 16 features. */
template <class S> __device__ __forceinline__ unsigned my_square(int d, unsigned feature)
{
    return Tile<S>::square(my_first_row<S>(), 0) + Tile<S>::square(d * SIDE, feature);
}

/* sums [slice, rows] += the slice's weights times the first 16 SLICES features of the tile's rows. The
 * weights are stored as [positions][features], or the other way round if K_MAJOR. */
template <bool K_MAJOR, int SLICES, class S>
__device__ __forceinline__ void add_over_features(Square (&sums)[GROUP_SQUARES],
                                                  const Matrix<S::WIDTH, S::WIDTH> &matrix,
                                                  const Tile<S> &tile)
{
#pragma unroll
    for (int feature = 0; feature < SLICES * SIDE; feature += SIDE) {
        Fragment weights;
        matrix.template load_a<K_MAJOR>(weights, K_MAJOR ? matrix.offset(feature, my_slice<S>())
                                                         : matrix.offset(my_slice<S>(), feature));
#pragma unroll
        for (int d = 0; d < GROUP_SQUARES; d++) {
            Fragment rows;
            tile.template load_b<S::OVER_TOKENS>(rows, my_square<S>(d, feature));
            sums[d].add_mma(weights, rows);
        }
    }
}

/* sums [slice, features] += left [slice, 16 rows] times square d of this warp's rows in the tile. */
template <int SLICES, class S>
__device__ __forceinline__ void add_over_rows(Square (&sums)[S::SLICES], const Fragment &left,
                                              const Tile<S> &tile, int d)
{
#pragma unroll
    for (int i = 0; i < SLICES; i++) {
        Fragment rows;
        tile.template load_b<!S::OVER_TOKENS>(rows, my_square<S>(d, i * SIDE));
        sums[i].add_mma(left, rows);
    }
}

/* With the largest weights the gradient after the GELU must wait in bf16, for lack of registers. */
template <class S> constexpr bool ROUNDS_EARLY = S::INPUT_SLICES *SIDE == MT_MIXER_MOST_CHANNELS;

/* Apply GELU and dropout to square d of the hidden layer, and take its gradient back through both. That
 * gradient is `dafter`, or with ROUNDS_EARLY `dhidden` itself.
 *
 * In each of its rows a thread has the two units of one dropout word, and a register has one unit of two
 * rows. Masks are made even without dropout: a branch would keep this work from overlapping the GEMMs. */
template <class S>
__device__ __forceinline__ void activate(Fragment &hidden, Fragment &dhidden, const Square &before,
                                         const Square &dafter, const Seeds<S> &seeds,
                                         const MixerDropout &dropout, int chunk, int d)
{
    unsigned unit = chunk + my_slice<S>() + unit_at(Square::down(0));
    auto decisions = [&](unsigned row) {
        uint32_t seed = dropout.hidden_seed(seeds, my_first_row<S>() + d * SIDE, row, unit / MT_DROP_GROUP);
        return drop_decisions(drop_state(seed), (unit & 2) != 0, dropout.thresholds);
    };
#pragma unroll
    for (int j = 0; j < 2; j++) {
        uint32_t first = decisions(Square::across(j, 0));
        uint32_t second = decisions(Square::across(j, 1));
        const uint32_t masks[2] = {spread_signs<Halves::LOW_LOW>(first, second),
                                   spread_signs<Halves::HIGH_HIGH>(first, second)};
#pragma unroll
        for (int i = 0; i < 2; i++) {
            Gelu left = fast_gelu(before.at[j][2 * i], dropout.whole_scale);
            Gelu right = fast_gelu(before.at[j][2 * i + 1], dropout.whole_scale);
            int r = 2 * j + i;
            hidden[r] = bf16_pair(left.value, right.value) & masks[i];
            if constexpr (ROUNDS_EARLY<S>)
                dhidden[r] = pair_product(dhidden[r], bf16_pair(left.derivative, right.derivative));
            else
                dhidden[r] = bf16_pair(dafter.at[j][2 * i] * left.derivative,
                                       dafter.at[j][2 * i + 1] * right.derivative);
            dhidden[r] &= masks[i];
        }
    }
}

/* Compute the hidden layer again, and the gradient before its GELU, and add to the parameters' gradients.
 *
 * A bias's gradient is a sum over rows, which is a GEMM with ones. For b2, a warp takes the output features
 * that have the numbers of its hidden units. */
template <class S>
__device__ __forceinline__ void hidden_gradients(Slice &dhidden, Gradients<S> &sums,
                                                 const BackwardMemory<S> &m, const MixerDropout &dropout,
                                                 int chunk)
{
    Square before[GROUP_SQUARES];
    Square dafter[GROUP_SQUARES] = {};
    add_over_features<true, S::SLICES>(dafter, m.weights.w2, m.doutput);
#pragma unroll
    for (int d = 0; d < GROUP_SQUARES; d++) {
        if constexpr (ROUNDS_EARLY<S>)
            dafter[d].round(dhidden[d]);
        before[d] = bias_square<true>(m.weights.b1 + my_slice<S>());
    }
    add_over_features<false, S::INPUT_SLICES>(before, m.weights.w1, m.input);
    uint32_t in_even_columns = Square::down(0) % 2 == 0 ? PAIR_OF_ONES : 0;
#pragma unroll
    for (int d = 0; d < GROUP_SQUARES; d++) {
        Fragment hidden;
        Fragment doutput;
        activate(hidden, dhidden[d], before[d], dafter[d], m.seeds, dropout, chunk, d);
        add_over_rows<S::SLICES>(sums.w2, hidden, m.doutput, d);
        add_over_rows<S::INPUT_SLICES>(sums.w1, dhidden[d], m.input, d);
        m.doutput.template load_a<!S::OVER_TOKENS>(doutput,
                                                   my_square<S>(d, 0) + Tile<S>::square(0, my_slice<S>()));
        mma(sums.biases, dhidden[d], in_even_columns, in_even_columns);
        mma(sums.biases, doutput, in_even_columns ^ PAIR_OF_ONES, in_even_columns ^ PAIR_OF_ONES);
    }
}

/* Replace the input by its gradient. Each warp takes 32 features of 32 rows, and computes them in the
 * orientation in which the tile stores them. */
template <class S> __device__ __forceinline__ void input_gradient(BackwardMemory<S> &m)
{
    constexpr int ACROSS = S::SLICES / 2;
    unsigned feature = my_warp() % ACROSS * 2 * SIDE;
    unsigned row = my_warp() / ACROSS * 2 * SIDE;
    Square sums[2][2] = {}; /* by rows, then by features */
#pragma unroll
    for (int position = 0; position < S::WIDTH; position += SIDE) {
        Fragment rows[2];
        Fragment weights[2];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            unsigned of_rows = m.dhidden.offset(0, row) + m.dhidden.offset(position, i * SIDE);
            unsigned of_weights = m.weights.w1.offset(0, feature) + m.weights.w1.offset(position, i * SIDE);
            if constexpr (S::OVER_TOKENS) {
                m.dhidden.template load_b<true>(rows[i], of_rows);
                m.weights.w1.template load_a<true>(weights[i], of_weights);
            } else {
                m.dhidden.template load_a<true>(rows[i], of_rows);
                m.weights.w1.template load_b<true>(weights[i], of_weights);
            }
        }
#pragma unroll
        for (int i = 0; i < 4; i++)
            sums[i / 2][i % 2].add_mma(S::OVER_TOKENS ? weights[i % 2] : rows[i / 2],
                                       S::OVER_TOKENS ? rows[i / 2] : weights[i % 2]);
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        Fragment dinput;
        sums[i / 2][i % 2].round(dinput);
        m.input.store(dinput, m.input.square(row, feature) + m.input.square(i / 2 * SIDE, i % 2 * SIDE));
    }
}

/* Where each parameter's gradient lies in this block's part. */
struct Part {
    float *w1, *b1, *w2, *b2, *norm;

    __device__ Part(const Backward &k, unsigned block)
        : w1(k.parts + block * k.part_values), b1(w1 + k.parameters.hidden * k.parameters.w1_cols),
          w2(b1 + k.parameters.hidden), b2(w2 + k.parameters.out * k.parameters.hidden),
          norm(b2 + k.parameters.out)
    {
    }
};

template <class S>
__device__ __forceinline__ void write_chunk(MyCall<Backward> &call, PartScratch<S> &scratch,
                                            const Gradients<S> &sums, int chunk)
{
    const Backward &k = call.reloaded(chunk);
    const MixerParameters &p = k.parameters;
    Part part(k, call.block());
    unsigned thread = unhoisted(threadIdx.x, chunk);
    int units = min(p.hidden - chunk, S::WIDTH);
    write_matrix<S, false>(thread, {part.w1 + chunk * p.w1_cols, p.w1_cols, units, p.in, p.w1_cols}, scratch,
                           sums.w1, 1);
    write_matrix<S, true>(thread, {part.w2 + chunk, p.hidden, p.out, units, units}, scratch, sums.w2,
                          k.dropout.whole_scale);
    write_bias<S, true>(thread, part.b1 + chunk, units, scratch, {sums.biases[0], sums.biases[2]}, 1);
    write_bias<S, false>(thread, part.b2, p.out, scratch, {sums.biases[1], sums.biases[3]},
                         k.dropout.out_scale); /* the same in every chunk */
    int cols = k.norm.weight ? k.in.cols : 0;
    if (cols > 0) {
        write_columns(thread, part.norm, cols, scratch, sums.norm_weight, chunk > 0);
        write_columns(thread, part.norm + cols, cols, scratch, sums.norm_bias, chunk > 0);
    }
    float *spare = part.norm + 2 * cols + thread; /* a part is rounded up to whole float4s */
    if (spare < part.w1 + k.part_values)
        *spare = 0;
}

/* One pass over this block's tiles, for the hidden units from `chunk`. Returns the next chunk. */
template <class S>
__device__ __forceinline__ int run_chunk(BackwardShared<S> &shared, MyCall<Backward> &call, int chunk)
{
    const Backward &start = call.reloaded(chunk);
    static_assert(S::PASSES == NORM_PASSES, "one Statistics serves a tile");
    constexpr bool FETCHES_LATE =
        SPARES_REGISTERS || S::WIDTH == MT_MIXER_MOST_CHANNELS; /* for dx's addend */
    BackwardMemory<S> &m = shared.memory;
    Vectors<S> x;
    unsigned tile = call.block();
    x.fetch(start.x, start.in, start.extent<S>(tile));
    ItemIdentity identity = start.dropout.fetch_identity<S>(start.extent<S>(tile));
    uint32_t step_key = start.dropout.control->step_key;
    unsigned thread = unhoisted(threadIdx.x, chunk);
    Vector norm_weight = MixerNorm::my_columns<S>(start.norm.weight, start.in, thread);
    Vector norm_bias = MixerNorm::my_columns<S>(start.norm.bias, start.in, thread);
    m.weights.load(start.parameters, chunk);
    m.norm_weight.fill(norm_weight);
    m.norm_bias.fill(norm_bias);
    if (SPARES_REGISTERS && threadIdx.x == 0)
        m.chunk = chunk;
    auto this_chunk = [&] { return SPARES_REGISTERS ? m.chunk : chunk; };
    start.dropout.set_seeds(m.seeds, thread, identity, step_key);
    __syncthreads();

    Gradients<S> sums = {};
    for (; static_cast<int>(tile) < call.arguments().tiles; tile += call.arguments().blocks) {
        const Backward &k = call.reloaded(tile);
        Vectors<S> dy;
        dy.fetch(k.dy, k.out, k.extent<S>(tile));
        Statistics<S> statistics = {};
        if (k.norm.weight)
            statistics = k.norm.apply(x, 0, m.norm_weight.mine(), m.norm_bias.mine());
        x.store(m.input);
        if (k.dropout.is_on())
#pragma unroll
            for (int pass = 0; pass < S::PASSES; pass++)
                dy.words[pass] = k.dropout.drop_output(dy.words[pass], m.seeds, pass);
        dy.store(m.doutput);
        __syncthreads();

        Slice dhidden;
        hidden_gradients(dhidden, sums, m, k.dropout, this_chunk());
        if constexpr (SPARES_REGISTERS)
            tile = unhoisted(tile, tile); /* so that the tile's extent is worked out again, and not kept */
        identity = k.dropout.fetch_identity<S>(k.extent<S>(tile + k.blocks));
        step_key = k.dropout.control->step_key;
        __syncthreads();

#pragma unroll
        for (int d = 0; d < GROUP_SQUARES; d++)
            m.dhidden.store(dhidden[d], m.dhidden.offset(my_slice<S>(), my_first_row<S>()) +
                                            m.dhidden.offset(0, d * SIDE));
        __syncthreads();

        x.fetch(k.x, k.in, k.extent<S>(tile + k.blocks));
        if (k.dx)
            input_gradient(m);
        /* x and dy are read again, from the cache, since the stages above have no registers to keep them. */
        Vectors<S> dx;
        Vectors<S> addend;
        const mt_bf16 *addends = this_chunk() > 0 ? k.dx : k.norm.weight ? k.dy : nullptr;
        dx.fetch(k.norm.weight ? k.x : nullptr, k.in, k.extent<S>(tile));
        if constexpr (!FETCHES_LATE)
            addend.fetch(addends, k.in, k.extent<S>(tile));
        /* The seeds come last, so that the GEMM has hidden the latency of the identities. */
        k.dropout.set_seeds(m.seeds, unhoisted(threadIdx.x, tile), identity, step_key);
        __syncthreads();

        if (!k.dx)
            continue;
        if constexpr (SPARES_REGISTERS && S::WIDTH == MT_MIXER_MOST_CHANNELS)
            statistics = k.norm.statistics_of(dx, 0);
        if (k.norm.weight)
#pragma unroll
            for (int pass = 0; pass < S::PASSES; pass += 2)
                k.norm.differentiate(dx, m.input, pass, statistics, m.norm_weight.mine(), sums.norm_weight,
                                     sums.norm_bias);
        else
            dx.load(m.input);
        if constexpr (FETCHES_LATE)
            addend.fetch(addends, k.in, k.extent<S>(tile));
        dx.add(addend);
        dx.write(k.dx, k.in, k.extent<S>(tile));
    }
    int finished = this_chunk();
    __syncthreads();
    write_chunk(call, shared.scratch, sums, finished);
    return finished + S::WIDTH;
}

template <class S>
__global__ void __launch_bounds__(BLOCK, 1) mixer_grad_kernel(const __grid_constant__ Group<Backward> group)
{
    MyCall<Backward> call = {group, group.my_member()};
#pragma unroll 1
    for (int chunk = 0; chunk < call.arguments().parameters.hidden;)
        chunk = run_chunk(*static_cast<BackwardShared<S> *>(dynamic_shared()), call, chunk);
}

template <class S> Work<Backward> backward_work(const mt_call *call)
{
    const mt_view &dy = call->in[MT_MIXER_DY];
    const mt_view &dx = call->out[MT_MIXER_DX];
    const mt_view &parts = call->out[MT_MIXER_PARTS];
    return {parts.elements,
            {mixer_inputs<S>(call, dy, dx, parts.elements), data_of<const mt_bf16>(dy),
             data_or_null<mt_bf16>(dx), data_of<float>(parts), parts.cols}};
}

} // namespace

void mt_launch_mixer_grad(mt_queue *queue, const mt_call *call)
{
    with_mixer_shape<BackwardShape>(queue, call, [&](auto shape) {
        using S = decltype(shape);
        launch_group_with_shared<BackwardShared<S>>(queue, call, mixer_grad_kernel<S>, backward_work<S>);
    });
    mt_launch_finish_sums(queue, call);
}
