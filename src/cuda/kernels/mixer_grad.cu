/* mixer_grad.cu - a Mixer's backward pass on tensor cores, from its input and dy alone.
 *
 * A tile passes through four stages with a barrier between each: place the input and the gradient of fc2's
 * result; compute the hidden layer again, with its gradient and the gradients of both weights; compute the
 * input's gradient; apply the norm's gradient, and store. A warp has hidden units down its squares and
 * rows across them, so they are A operands for the weights' gradients without a transpose. The weights'
 * gradients stay in registers until the thread block's last tile and then become its part, and a second
 * kernel adds the parts in order. mixer_tiles.cuh explains the terms. */
#include "cuda/kernels/fast_gelu.cuh"
#include "cuda/kernels/mixer_call.cuh"

namespace
{

struct Backward : MixerInputs {
    const mt_bf16 *dy;
    mt_bf16 *dx; /* null if not needed */
    float *parts;
    int64_t part_values;
};

/* The next tile's dy is normally copied during the last two stages. An MLP over channels without a
 * residual usually has no dx, and so lacks those stages. It copies dy earlier, into a second buffer. */
template <class S> constexpr bool COPIES_EARLY = !S::RESIDUAL && !S::OVER_TOKENS;

template <class S> struct BackwardMemory {
    Matrix<S::WIDTH, S::IN> w1;
    Matrix<S::WIDTH, S::WIDTH> w2;
    Tile<S, S::IN> input;                                /* later, its gradient */
    Tile<S, S::WIDTH> doutputs[COPIES_EARLY<S> ? 2 : 1]; /* dy; later, with the second dropout applied */
    HiddenTile<S> dhidden;
    LineNorm<Vectors<S, S::IN>::LANES> norm;
    float b1[S::WIDTH];
    Seeds<S> seeds;
};

/* After the last tile, shared memory serves to add up the warps' sums. */
template <class S> union BackwardShared {
    BackwardMemory<S> memory;
    float squares[WARPS * SIDE * ((S::IN > S::WIDTH ? S::IN : S::WIDTH) + 1)];
    float vectors[BLOCK * VECTOR];
};

/* Running sums of a Vector's columns, in half the registers: lanes 16 apart have the same columns, and
 * each keeps four of them for both. */
struct HalfVector {
    float at[VECTOR / 2];

    static __device__ bool is_upper()
    {
        return my_thread() % WARP >= WARP / 2;
    }

    __device__ void add(const Vector &terms)
    {
#pragma unroll
        for (int i = 0; i < VECTOR / 2; i++) {
            float lower = terms.at[i];
            float upper = terms.at[i + VECTOR / 2];
            float received = __shfl_xor_sync(WHOLE_WARP, is_upper() ? lower : upper, WARP / 2);
            at[i] += (is_upper() ? upper : lower) + received;
        }
    }

    /* The sum of column i if this lane keeps it, or 0 if the other lane does. */
    __device__ float of_column(int i) const
    {
        return is_upper() == (i >= VECTOR / 2) ? at[i % (VECTOR / 2)] : 0;
    }
};

/* This thread's share of the parameters' gradients. */
template <class S> struct Gradients {
    Square w1[S::IN / SIDE], w2[S::SLICES]; /* both [slice, features] */
    float b1[2];
    HalfVector b2; /* when mixing over tokens, b2.at[pass] is instead this thread's sum for that pass */
    HalfVector norm_weight, norm_bias;
};

template <class S> __device__ __forceinline__ void load_parameters(BackwardMemory<S> &m, const Backward &k)
{
    m.w1.start_copy(k.w1, k.w1_cols);
    m.w2.start_copy(k.w2, S::WIDTH);
    if constexpr (S::RESIDUAL) {
        m.norm.weight.fill(k.norm_weight);
        m.norm.bias.fill(k.norm_bias);
    }
    if (my_thread() < S::WIDTH)
        m.b1[my_thread()] = k.b1[my_thread()];
    copy_wait<0>();
}

template <class S, class Out = Vectors<S, S::WIDTH>>
__device__ __forceinline__ void drop_doutput(Tile<S, S::WIDTH> &doutput, const Seeds<S> &seeds,
                                             const MixerDropout &dropout, HalfVector &db2)
{
    static_assert(Out::LANES <= WARP / 2 && Out::PASSES <= VECTOR / 2, "as HalfVector needs");
    Vector columns = {};
    copy_wait<0>(); /* this thread's Vectors of dy */
#pragma unroll
    for (int pass = 0; pass < Out::PASSES; pass++) {
        Vector d = widened(Out::in(doutput, pass));
        if (dropout.is_on()) {
            dropout.drop_output(d, seeds, pass);
            Out::in(doutput, pass) = narrowed(d);
        }
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            (S::OVER_TOKENS ? db2.at[pass] : columns.at[i]) += d.at[i];
    }
    if constexpr (!S::OVER_TOKENS)
        db2.add(columns);
}

/* sums [slice, features] += left [slice, 16 rows] times the tile's 16 rows from `row`. */
template <class S, int FEATURES>
__device__ __forceinline__ void add_over_rows(Square (&sums)[FEATURES / SIDE], const Square &left,
                                              Tile<S, FEATURES> &tile, int row)
{
    uint32_t a[4];
    left.round(a);
#pragma unroll
    for (int i = 0; i < FEATURES / SIDE; i++) {
        uint32_t b[4];
        tile.load_by_row(b, row, i * SIDE);
        sums[i].add_mma(a, b);
    }
}

template <class S>
__device__ __forceinline__ void hidden_gradients(BackwardMemory<S> &m, Tile<S, S::WIDTH> &doutput,
                                                 Gradients<S> &sums, const MixerDropout &dropout, int row)
{
    Square hidden[S::DEPTH];
    Square dhidden[S::DEPTH] = {};
    uint32_t weights[4];
#pragma unroll
    for (Square &square : hidden)
        square = bias_square<true>(m.b1 + my_slice<S>());
#pragma unroll
    for (int feature = 0; feature < S::IN; feature += SIDE) {
        load_a<false>(weights, m.w1.at(my_slice<S>(), feature), m.w1.STRIDE);
        add_to_hidden(hidden, weights, m.input, row, feature);
    }
#pragma unroll
    for (int feature = 0; feature < S::WIDTH; feature += SIDE) {
        load_a<true>(weights, m.w2.at(feature, my_slice<S>()), m.w2.STRIDE);
        add_to_hidden(dhidden, weights, doutput, row, feature);
    }
#pragma unroll
    for (int d = 0; d < S::DEPTH; d++) {
#pragma unroll
        for (int i = 0; i < 8; i++) {
            Gelu gelu = fast_gelu(hidden[d].at[i / 4][i % 4]);
            hidden[d].at[i / 4][i % 4] = gelu.value;
            dhidden[d].at[i / 4][i % 4] *= gelu.derivative;
        }
        if (dropout.is_on()) {
            Square factors = dropout.hidden_factors(m.seeds, row + d * SIDE);
            hidden[d].scale(factors);
            dhidden[d].scale(factors);
        }
#pragma unroll
        for (int i = 0; i < 8; i++)
            sums.b1[i % 4 / 2] += dhidden[d].at[i / 4][i % 4];
        dhidden[d].store(m.dhidden.at(my_slice<S>(), row + d * SIDE), m.dhidden.STRIDE);
        add_over_rows(sums.w1, dhidden[d], m.input, row + d * SIDE);
        add_over_rows(sums.w2, hidden[d], doutput, row + d * SIDE);
    }
}

/* Compute the gradient of the MLP's input. Its squares are shared out among the warps afresh, since the
 * input need not be as wide as the hidden layer. */
template <class S> __device__ __forceinline__ void input_gradient(BackwardMemory<S> &m)
{
    constexpr int ACROSS = S::IN / SIDE;
    constexpr int JOBS = ACROSS * S::ROWS / (S::DEPTH * SIDE);
#pragma unroll 1
    for (int first = 0; first < JOBS; first += WARPS) {
        int job = first + my_thread() / WARP;
        if (JOBS % WARPS != 0 && job >= JOBS)
            break;
        int feature = job % ACROSS * SIDE;
        int row = job / ACROSS * S::DEPTH * SIDE;
        Square dinput[S::DEPTH] = {};
#pragma unroll
        for (int unit = 0; unit < S::WIDTH; unit += SIDE) {
            uint32_t weights[4];
            load_from_hidden<S, true>(weights, m.w1.at(unit, feature), m.w1.STRIDE);
            add_from_hidden<S>(dinput, weights, m.dhidden, row, unit);
        }
#pragma unroll
        for (int d = 0; d < S::DEPTH; d++)
            dinput[d].store(m.input.square(row + d * SIDE, feature), m.input.STRIDE);
    }
}

template <class S, class In = Vectors<S, S::IN>>
__device__ __forceinline__ void write_dx(BackwardMemory<S> &m, Gradients<S> &sums, const Backward &k,
                                         const Vectors<S, S::IN> &x, const Vectors<S, S::WIDTH> &dy,
                                         Extent extent)
{
    Vector dweight = {};
    Vector dbias = {};
#pragma unroll
    for (int pass = 0; pass < In::PASSES; pass++) {
        if constexpr (S::RESIDUAL) {
            uint4 dx = m.norm.differentiate(In::in(m.input, pass), x.words[pass], k.epsilon, dweight, dbias);
            In::write(k.dx, extent, S::IN, pass, bf16_sum(dx, dy.words[pass]));
        } else if (In::in_tile(pass)) {
            In::write(k.dx, extent, k.axis, pass, In::in(m.input, pass));
        }
    }
    if constexpr (S::RESIDUAL) {
        sums.norm_weight.add(dweight);
        sums.norm_bias.add(dbias);
    }
}

/* to[i] = the sum of copies[c][i], for i below COUNT. Afterwards `copies` may be overwritten. Returns the
 * end of what it wrote. */
template <int COPIES, int COUNT> __device__ __forceinline__ float *add_copies(float *to, const float *copies)
{
    __syncthreads();
    if (my_thread() < COUNT) {
        float sum = 0;
#pragma unroll 8
        for (int c = 0; c < COPIES; c++)
            sum += copies[c * COUNT + my_thread()];
        to[my_thread()] = sum;
    }
    __syncthreads();
    return to + COUNT;
}

template <int LANES>
__device__ __forceinline__ float *write_columns(float *to, float *scratch, const HalfVector &sums)
{
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        scratch[my_thread() * VECTOR + i] = sums.of_column(i);
    return add_copies<BLOCK / LANES, LANES * VECTOR>(to, scratch);
}

/* Add up the groups' sums for a weight, and write them as [units, cols] with zeros beyond the features, or
 * if TRANSPOSED as [features, units]. Returns the end of what it wrote. */
template <class S, bool TRANSPOSED, int COUNT>
__device__ __forceinline__ float *write_weight(float *to, float *scratch, const Square (&sums)[COUNT],
                                               int cols)
{
    constexpr int STRIDE = COUNT * SIDE + 1;
    float *mine = scratch + my_thread() / WARP * SIDE * STRIDE;
#pragma unroll
    for (int n = 0; n < COUNT; n++)
#pragma unroll
        for (int i = 0; i < 8; i++)
            mine[Square::down(i % 4) * STRIDE + n * SIDE + Square::across(i / 4, i % 4)] =
                sums[n].at[i / 4][i % 4];
    __syncthreads();
    for (int i = my_thread(); i < S::WIDTH * cols; i += BLOCK) {
        int unit = TRANSPOSED ? i % cols : i / cols;
        int feature = TRANSPOSED ? i / cols : i % cols;
        float sum = 0;
        if (feature < COUNT * SIDE)
#pragma unroll
            for (int group = 0; group < S::GROUPS; group++)
                sum += scratch[(group * S::WIDTH + unit) * STRIDE + feature];
        to[i] = sum;
    }
    __syncthreads();
    return to + S::WIDTH * cols;
}

template <class S>
__device__ __forceinline__ void write_part(float *to, float *scratch, const Gradients<S> &sums, int w1_cols)
{
    using Out = Vectors<S, S::WIDTH>;
    to = write_weight<S, false>(to, scratch, sums.w1, w1_cols);
#pragma unroll
    for (int half = 0; half < 2; half++) {
        float sum = group_sum(sums.b1[half], 4);
        if (my_thread() % 4 == 0)
            scratch[my_thread() / WARP * SIDE + Square::down(2 * half)] = sum;
    }
    to = add_copies<S::GROUPS, S::WIDTH>(to, scratch);
    to = write_weight<S, true>(to, scratch, sums.w2, S::WIDTH);
    if constexpr (S::OVER_TOKENS) {
#pragma unroll
        for (int pass = 0; pass < Out::PASSES; pass++) {
            float sum = group_sum(sums.b2.at[pass], Out::LANES);
            if (Out::col() == 0)
                scratch[Out::line(pass)] = sum;
        }
        to = add_copies<S::UNITS, S::WIDTH>(to, scratch);
    } else {
        to = write_columns<Out::LANES>(to, scratch, sums.b2);
    }
    if constexpr (S::RESIDUAL) {
        to = write_columns<Out::LANES>(to, scratch, sums.norm_weight);
        write_columns<Out::LANES>(to, scratch, sums.norm_bias);
    }
}

template <class S> __global__ void __launch_bounds__(BLOCK, S::RESIDENT) mixer_grad_kernel(Backward k)
{
    using In = Vectors<S, S::IN>;
    using Out = Vectors<S, S::WIDTH>;
    auto &m = *static_cast<BackwardMemory<S> *>(dynamic_shared());
    int tile = static_cast<int>(blockIdx.x);
    In next;
    next.fetch(k.x, k.extent<S>(tile), k.features<S>());
    Out::start_copy(m.doutputs[0], k.dy, k.extent<S>(tile));
    RowIdentity identity = k.dropout.fetch_identity<S>(k.extent<S>(tile));
    uint32_t step_key = k.dropout.control->step_key;
    load_parameters(m, k);
    k.dropout.seed_rows(m.seeds, step_key, identity);
    __syncthreads();

    Gradients<S> sums = {};
    bool needs_dx = S::RESIDUAL || k.dx != nullptr;
    for (int buffer = 0; tile < k.tiles; tile += gridDim.x, buffer ^= COPIES_EARLY<S>) {
        Extent coming = k.extent<S>(tile + gridDim.x);
        auto fetch_coming = [&] {
            next.fetch(k.x, coming, k.features<S>());
            Out::start_copy(m.doutputs[buffer ^ COPIES_EARLY<S>], k.dy, coming);
            identity = k.dropout.fetch_identity<S>(coming);
        };
        place_input(m.input, next, m.norm, k.epsilon);
        drop_doutput(m.doutputs[buffer], m.seeds, k.dropout, sums.b2);
        if constexpr (COPIES_EARLY<S>)
            fetch_coming();
        __syncthreads();
#pragma unroll 1
        for (int row = 0; row < S::GROUP_ROWS; row += S::DEPTH * SIDE)
            hidden_gradients(m, m.doutputs[buffer], sums, k.dropout, my_group<S>() * S::GROUP_ROWS + row);
        __syncthreads();
        if constexpr (!COPIES_EARLY<S>)
            fetch_coming();
        if (needs_dx)
            input_gradient(m);
        k.dropout.seed_rows(m.seeds, step_key, identity);
        /* x and dy are read again, from the L2 cache, since the stages above have no registers to keep
         * them in. */
        In x;
        Out dy;
        if constexpr (S::RESIDUAL) {
            x.fetch(k.x, k.extent<S>(tile), S::IN);
            dy.fetch(k.dy, k.extent<S>(tile), S::WIDTH);
        }
        __syncthreads();
        if (needs_dx)
            write_dx(m, sums, k, x, dy, k.extent<S>(tile));
    }
    copy_wait<0>(); /* the loop also requested the tile after the last, as zeros */
    __syncthreads();
    write_part(k.parts + blockIdx.x * k.part_values, static_cast<float *>(dynamic_shared()), sums, k.w1_cols);
}

constexpr int PARAMETERS = MT_MIXER_NORM_BIAS - MT_MIXER_W1 + 1;

struct PartSums {
    const float *parts;
    int64_t count, values;
    float *gradients[PARAMETERS];
    int64_t starts[PARAMETERS + 1]; /* where each parameter's gradient starts within a part */
};

/* A thread block adds up WARP adjacent values, four to a thread, of WARP parts at a time. */
__global__ void __launch_bounds__(BLOCK) mixer_parts_kernel(PartSums k)
{
    constexpr int LANES = WARP / 4;
    __shared__ float4 sums[BLOCK];
    int64_t first = static_cast<int64_t>(blockIdx.x) * WARP;
    int64_t at = first + my_thread() % LANES * 4;
    int64_t count = at < k.values ? k.count : 0;
    float4 sum = {};
#pragma unroll 4
    for (int64_t part = my_thread() / LANES; part < count; part += BLOCK / LANES) {
        float4 term = *reinterpret_cast<const float4 *>(k.parts + part * k.values + at);
        sum = {sum.x + term.x, sum.y + term.y, sum.z + term.z, sum.w + term.w};
    }
    sums[my_thread()] = sum;
    __syncthreads();
    if (my_thread() >= WARP)
        return;
    float total = 0;
    for (int i = my_thread(); i < 4 * BLOCK; i += WARP)
        total += reinterpret_cast<const float *>(sums)[i];
    at = first + my_thread();
#pragma unroll
    for (int i = 0; i < PARAMETERS; i++)
        if (at >= k.starts[i] && at < k.starts[i + 1])
            k.gradients[i][at - k.starts[i]] += total;
}

void add_parts(mt_queue *queue, const mt_call *call, int64_t count)
{
    const mt_view &parts = call->out[MT_MIXER_PARTS];
    PartSums k = {data_of<const float>(parts), count, parts.cols, {}, {}};
    for (int i = 0; i < PARAMETERS; i++) {
        k.gradients[i] = data_of<float>(call->out[MT_MIXER_W1 + i]);
        k.starts[i + 1] = k.starts[i] + mt_values(&call->out[MT_MIXER_W1 + i]);
    }
    launch_blocks(queue, mixer_parts_kernel, count > 0 ? mt_ceil_div(k.values, WARP) : 0, k);
}

} // namespace

void mt_launch_mixer_grad(mt_queue *queue, const mt_call *call)
{
    const mt_view &dx = call->out[MT_MIXER_DX];
    const mt_view &parts = call->out[MT_MIXER_PARTS];
    with_mixer_shape(queue, call, [&](auto shape) {
        using S = decltype(shape);
        Backward k = {mixer_inputs<S>(call), data_of<const mt_bf16>(call->in[MT_MIXER_DY]),
                      mt_values(&dx) > 0 ? data_of<mt_bf16>(dx) : nullptr, data_of<float>(parts), parts.cols};
        int64_t blocks = mt_min(k.tiles, parts.elements);
        launch_with_shared<BackwardShared<S>>(queue, mixer_grad_kernel<S>, blocks, k);
        add_parts(queue, call, blocks);
    });
}
