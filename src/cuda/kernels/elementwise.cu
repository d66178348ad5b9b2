/* elementwise.cu - kernels whose every output value comes from the inputs at the same place.
 *
 * An input with fewer values than the result is one row, which serves all of the result's. */
#include "cuda/kernels/activations.cuh"
#include "cuda/kernels/tiling.cuh"

namespace
{

/* Each function has INPUTS inputs, is made from a call's attributes, and gives value i of a Vector. */

struct Sum {
    static constexpr int INPUTS = 2;

    __device__ float operator()(const Vector *in, int i) const
    {
        return in[0].at[i] + in[1].at[i];
    }
};

template <bool HAS_TABLE> struct Scale {
    static constexpr int INPUTS = HAS_TABLE ? 2 : 1;
    float factor;

    __device__ float operator()(const Vector *in, int i) const
    {
        return factor * in[0].at[i] * (HAS_TABLE ? in[INPUTS - 1].at[i] : 1);
    }
};

template <bool HAS_ADDEND> struct Multiply {
    static constexpr int INPUTS = HAS_ADDEND ? 3 : 2;
    float offset;

    __device__ float operator()(const Vector *in, int i) const
    {
        return in[0].at[i] * (in[1].at[i] + offset) + (HAS_ADDEND ? in[INPUTS - 1].at[i] : 0);
    }
};

/* The table holds each pair's (cos, sin) at the same offsets as the pair has in its element. */
struct Rope {
    static constexpr int INPUTS = 2;
    float factor;

    __device__ float operator()(const Vector *in, int i) const
    {
        float cosine = in[1].at[i & ~1];
        float sine = factor * in[1].at[i | 1];
        return in[0].at[i] * cosine + in[0].at[i ^ 1] * (i % 2 ? sine : -sine);
    }
};

template <bool GRADIENT> struct GeluOf {
    static constexpr int INPUTS = GRADIENT ? 2 : 1;

    __device__ float operator()(const Vector *in, int i) const
    {
        float x = in[INPUTS - 1].at[i];
        return GRADIENT ? in[0].at[i] * gelu_derivative(x) : gelu(x);
    }
};

template <bool GRADIENT> struct SwishOf {
    static constexpr int INPUTS = GRADIENT ? 2 : 1;
    Swish swish;

    __device__ float operator()(const Vector *in, int i) const
    {
        float x = in[INPUTS - 1].at[i];
        return GRADIENT ? in[0].at[i] * swish.derivative(x) : swish.value(x);
    }
};

template <class Function> struct Elementwise {
    Tiling tiling;
    Operand in[Function::INPUTS], y;
    bool repeats[Function::INPUTS]; /* the input is a single row; the first never is */
    Function function;
};

template <Vectorization V, int INPUTS> struct Inputs {
    Loaded<V> at[INPUTS];
};

template <class Function, Vectorization V>
__global__ void __launch_bounds__(BLOCK, TILES_PER_SM)
    elementwise_kernel(const __grid_constant__ Group<Elementwise<Function>> group)
{
    constexpr int INPUTS = Function::INPUTS;
    Share<Elementwise<Function>> share = group.my_share();
    const Elementwise<Function> k = share.arguments;
    Tile tile(k.tiling, share.block);
    for_each_pass<batch_of(V)>(
        tile,
        [&](Spot spot) {
            Inputs<V, INPUTS> loaded;
#pragma unroll
            for (int i = 0; i < INPUTS; i++)
                loaded.at[i] =
                    Loaded<V>::from(k.in[i], i > 0 && k.repeats[i] ? tile.col : spot.at, spot.count);
            return loaded;
        },
        [&](Spot spot, const Inputs<V, INPUTS> &loaded) {
            Vector in[INPUTS];
#pragma unroll
            for (int i = 0; i < INPUTS; i++)
                in[i] = loaded.at[i].values();
            Vector y;
#pragma unroll
            for (int i = 0; i < VECTOR; i++)
                y.at[i] = k.function(in, i);
            store_vector<V>(k.y, spot.at, spot.count, y);
        });
}

/* The columns in which to see a call's tensors: the values of an input that repeats, if one does. */
int64_t cols_of(const mt_call *call)
{
    for (int i = 1; i < call->in_count; i++)
        if (mt_values(&call->in[i]) < mt_values(&call->out[0]))
            return mt_values(&call->in[i]);
    return flat_cols(call->out[0]);
}

Vectorization vectorization_of_call(const mt_call *call)
{
    mt_view y = with_cols(call->out[0], cols_of(call));
    for (int i = 0; i < call->in_count; i++)
        if (vectorization_of({y, with_cols(call->in[i], y.cols)}) == Vectorization::ANY)
            return Vectorization::ANY;
    return vectorization_of({y});
}

/* function_of(attributes) makes each call's function. */
template <class FunctionOf>
void launch_elementwise(mt_queue *queue, const mt_call *call, FunctionOf function_of)
{
    using Function = decltype(function_of(call->attributes));
    static void (*const by_vectorization[])(Group<Elementwise<Function>>) = {
        elementwise_kernel<Function, Vectorization::ANY>,
        elementwise_kernel<Function, Vectorization::WHOLE_F32>,
        elementwise_kernel<Function, Vectorization::WHOLE_BF16>};
    Vectorization v = vectorization_of_group(call, vectorization_of_call);
    launch_group(queue, call, by_vectorization[static_cast<int>(v)], [&](const mt_call *member) {
        const mt_view &y = member->out[0];
        Elementwise<Function> k = {tiling_of(with_cols(y, cols_of(member)), v),
                                   {},
                                   operand_of(y),
                                   {},
                                   function_of(member->attributes)};
        for (int i = 0; i < Function::INPUTS; i++) {
            k.in[i] = operand_of(member->in[i]);
            k.repeats[i] = mt_values(&member->in[i]) < mt_values(&y);
        }
        return Work<Elementwise<Function>>{k.tiling.blocks, k};
    });
}

struct Distance {
    int64_t pairs;
    const float2 *a, *b;
    const float *dy; /* for the gradient */
    float *out;
    float epsilon;
};

template <bool GRADIENT>
__global__ void __launch_bounds__(BLOCK) distance_kernel(const __grid_constant__ Group<Distance> group)
{
    Share<Distance> share = group.my_share();
    const Distance &k = share.arguments;
    int64_t i = int64_t{share.block} * BLOCK + threadIdx.x;
    if (i >= k.pairs)
        return;
    float2 a = k.a[i];
    float2 b = k.b[i];
    float u = a.x - b.x;
    float v = a.y - b.y;
    float length = sqrtf(u * u + v * v + k.epsilon * k.epsilon);
    if constexpr (GRADIENT) {
        float scale = k.dy[i] / (length > 0 ? length : INFINITY);
        reinterpret_cast<float2 *>(k.out)[i] = make_float2(scale * u, scale * v);
    } else {
        k.out[i] = length - k.epsilon;
    }
}

template <bool GRADIENT> Work<Distance> distance_of(const mt_call *call)
{
    const mt_view *points = call->in + (GRADIENT ? 1 : 0);
    Distance k = {mt_values(points) / 2,
                  data_of<const float2>(points[0]),
                  data_of<const float2>(points[1]),
                  data_of<const float>(call->in[0]),
                  data_of<float>(call->out[0]),
                  call->attributes.epsilon};
    return {mt_ceil_div(k.pairs, BLOCK), k};
}

} // namespace

void mt_launch_add(mt_queue *queue, const mt_call *call)
{
    launch_elementwise(queue, call, [](const mt_attributes &) { return Sum{}; });
}

void mt_launch_add_bias(mt_queue *queue, const mt_call *call)
{
    const mt_view terms[] = {call->out[0], call->in[2]};
    mt_call sum = *call;
    sum.in = terms;
    sum.in_count = 2;
    mt_launch_add(queue, &sum);
}

void mt_launch_scale(mt_queue *queue, const mt_call *call)
{
    if (call->in_count > 1)
        launch_elementwise(queue, call, [](const mt_attributes &a) { return Scale<true>{a.factor}; });
    else
        launch_elementwise(queue, call, [](const mt_attributes &a) { return Scale<false>{a.factor}; });
}

void mt_launch_gelu(mt_queue *queue, const mt_call *call)
{
    launch_elementwise(queue, call, [](const mt_attributes &) { return GeluOf<false>{}; });
}

void mt_launch_gelu_grad(mt_queue *queue, const mt_call *call)
{
    launch_elementwise(queue, call, [](const mt_attributes &) { return GeluOf<true>{}; });
}

void mt_launch_swish(mt_queue *queue, const mt_call *call)
{
    launch_elementwise(queue, call, [](const mt_attributes &a) { return SwishOf<false>{swish_of(a)}; });
}

void mt_launch_swish_grad(mt_queue *queue, const mt_call *call)
{
    launch_elementwise(queue, call, [](const mt_attributes &a) { return SwishOf<true>{swish_of(a)}; });
}

void mt_launch_multiply(mt_queue *queue, const mt_call *call)
{
    if (call->in_count > 2)
        launch_elementwise(queue, call, [](const mt_attributes &a) { return Multiply<true>{a.offset}; });
    else
        launch_elementwise(queue, call, [](const mt_attributes &a) { return Multiply<false>{a.offset}; });
}

void mt_launch_rope(mt_queue *queue, const mt_call *call)
{
    launch_elementwise(queue, call, [](const mt_attributes &a) { return Rope{a.factor}; });
}

void mt_launch_distance(mt_queue *queue, const mt_call *call)
{
    launch_group(queue, call, distance_kernel<false>, distance_of<false>);
}

void mt_launch_distance_grad(mt_queue *queue, const mt_call *call)
{
    launch_group(queue, call, distance_kernel<true>, distance_of<true>);
}
