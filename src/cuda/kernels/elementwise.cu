/* elementwise.cu - kernels whose every output value comes from the inputs at the same place. */
#include "cuda/kernels/dropout.cuh"
#include "cuda/kernels/normal.cuh"

namespace
{

struct Sum {
    __device__ float operator()(float a, float b) const
    {
        return a + b;
    }
};

struct GeluGradient {
    __device__ float operator()(float dy, float x) const
    {
        return dy * gelu_derivative(x);
    }
};

struct Binary {
    Cut cut;
    Operand a, b, y;
    bool b_repeats; /* b is a single row, broadcast over a's rows */
};

template <class Function> __global__ void __launch_bounds__(BLOCK) binary_kernel(Binary k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    Vector a = load_vector(k.a, p.at, p.count);
    Vector b = load_vector(k.b, k.b_repeats ? p.col : p.at, p.count);
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        a.at[i] = Function()(a.at[i], b.at[i]);
    store_vector(k.y, p.at, p.count, a);
}

template <class Function> void launch_binary(mt_queue *queue, const mt_call *call)
{
    Binary k = {flat(call->out[0]), operand_of(call->in[0]), operand_of(call->in[1]),
                operand_of(call->out[0]), false};
    launch_threads(queue, binary_kernel<Function>, k.cut.threads(), k);
}

struct Unary {
    Cut cut;
    Operand x, y;
    Operand table; /* shaped like one element; its data may be null */
    float factor;
};

__global__ void __launch_bounds__(BLOCK) gelu_kernel(Unary k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    Vector x = load_vector(k.x, p.at, p.count);
#pragma unroll
    for (float &value : x.at)
        value *= normal_cdf(value);
    store_vector(k.y, p.at, p.count, x);
}

__global__ void __launch_bounds__(BLOCK) scale_kernel(Unary k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    Vector x = load_vector(k.x, p.at, p.count);
    Vector table = load_vector(k.table, p.col, k.table.data ? p.count : 0);
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        x.at[i] = k.factor * x.at[i] * (k.table.data ? table.at[i] : 1);
    store_vector(k.y, p.at, p.count, x);
}

/* The table holds each pair's (cos, sin) at the same offsets as the pair has in its element. */
__global__ void __launch_bounds__(BLOCK) rope_kernel(Unary k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    Vector x = load_vector(k.x, p.at, p.count);
    Vector table = load_vector(k.table, p.col, p.count);
    Vector y;
#pragma unroll
    for (int i = 0; i < VECTOR; i += 2) {
        float cosine = table.at[i];
        float sine = k.factor * table.at[i + 1];
        y.at[i] = x.at[i] * cosine - x.at[i + 1] * sine;
        y.at[i + 1] = x.at[i + 1] * cosine + x.at[i] * sine;
    }
    store_vector(k.y, p.at, p.count, y);
}

void launch_unary(mt_queue *queue, void (*kernel)(Unary), const mt_call *call)
{
    bool has_table = call->in_count > 1;
    Unary k = {has_table ? by_element(call->out[0]) : flat(call->out[0]), operand_of(call->in[0]),
               operand_of(call->out[0]), has_table ? operand_of(call->in[1]) : Operand{nullptr, MT_F32},
               call->attributes.factor};
    launch_threads(queue, kernel, k.cut.threads(), k);
}

struct Swish {
    Cut cut;
    Operand x, dy, out;
    float factor, cubic;
};

template <bool GRADIENT> __global__ void __launch_bounds__(BLOCK) swish_kernel(Swish k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    Vector in = load_vector(k.x, p.at, p.count);
    Vector out = load_vector(k.dy, p.at, GRADIENT ? p.count : 0);
#pragma unroll
    for (int i = 0; i < VECTOR; i++) {
        float x = in.at[i];
        float small = expf(-fabsf(x * (k.factor + k.cubic * x * x)));
        float larger = 1 / (1 + small);
        float gate = x < 0 ? small * larger : larger;
        /* 1 - gate, without the cancellation of a subtraction */
        float rest = x < 0 ? larger : small * larger;
        out.at[i] =
            GRADIENT ? out.at[i] * gate * (1 + x * rest * (k.factor + 3 * k.cubic * x * x)) : x * gate;
    }
    store_vector(k.out, p.at, p.count, out);
}

template <bool GRADIENT> void launch_swish(mt_queue *queue, const mt_call *call)
{
    Swish k = {flat(call->out[0]),      operand_of(call->in[GRADIENT ? 1 : 0]),
               operand_of(call->in[0]), operand_of(call->out[0]),
               call->attributes.factor, call->attributes.cubic};
    launch_threads(queue, swish_kernel<GRADIENT>, k.cut.threads(), k);
}

struct Multiply {
    Cut cut;
    Operand a, b, c, y; /* c's data may be null */
    bool b_repeats, c_repeats;
    float offset;
};

__global__ void __launch_bounds__(BLOCK) multiply_kernel(Multiply k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    Vector a = load_vector(k.a, p.at, p.count);
    Vector b = load_vector(k.b, k.b_repeats ? p.col : p.at, p.count);
    Vector c = load_vector(k.c, k.c_repeats ? p.col : p.at, k.c.data ? p.count : 0);
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        a.at[i] = a.at[i] * (b.at[i] + k.offset) + c.at[i];
    store_vector(k.y, p.at, p.count, a);
}

__global__ void __launch_bounds__(BLOCK) dropout_kernel(DroppedRows k)
{
    k.run([](float value) { return value; });
}

struct DropPath {
    Cut cut; /* a row of the cut is one element */
    Operand x, y;
    Dropper drop;
};

__global__ void __launch_bounds__(BLOCK) drop_path_kernel(DropPath k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    Vector x = load_vector(k.x, p.at, p.count);
    float factor = k.drop.path_factor(p.row);
#pragma unroll
    for (float &value : x.at)
        value *= factor;
    store_vector(k.y, p.at, p.count, x);
}

struct Distance {
    int64_t pairs;
    const float2 *a, *b;
    const float *dy; /* for the gradient */
    float *out;
    float epsilon;
};

template <bool GRADIENT> __global__ void __launch_bounds__(BLOCK) distance_kernel(Distance k)
{
    int64_t i = thread_number();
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

template <bool GRADIENT> void launch_distance(mt_queue *queue, const mt_call *call)
{
    const mt_view *points = call->in + (GRADIENT ? 1 : 0);
    Distance k = {mt_values(points) / 2,
                  data_of<const float2>(points[0]),
                  data_of<const float2>(points[1]),
                  data_of<const float>(call->in[0]),
                  data_of<float>(call->out[0]),
                  call->attributes.epsilon};
    launch_threads(queue, distance_kernel<GRADIENT>, k.pairs, k);
}

} // namespace

void mt_launch_add(mt_queue *queue, const mt_call *call)
{
    launch_binary<Sum>(queue, call);
}

void mt_launch_add_bias(mt_queue *queue, const mt_call *call)
{
    Operand y = operand_of(call->out[0]);
    Binary k = {by_row(call->out[0]), y, operand_of(call->in[2]), y, true};
    launch_threads(queue, binary_kernel<Sum>, k.cut.threads(), k);
}

void mt_launch_scale(mt_queue *queue, const mt_call *call)
{
    launch_unary(queue, scale_kernel, call);
}

void mt_launch_gelu(mt_queue *queue, const mt_call *call)
{
    launch_unary(queue, gelu_kernel, call);
}

void mt_launch_gelu_grad(mt_queue *queue, const mt_call *call)
{
    launch_binary<GeluGradient>(queue, call);
}

void mt_launch_swish(mt_queue *queue, const mt_call *call)
{
    launch_swish<false>(queue, call);
}

void mt_launch_swish_grad(mt_queue *queue, const mt_call *call)
{
    launch_swish<true>(queue, call);
}

void mt_launch_multiply(mt_queue *queue, const mt_call *call)
{
    bool has_c = call->in_count > 2;
    Multiply k = {by_row(call->out[0]),
                  operand_of(call->in[0]),
                  operand_of(call->in[1]),
                  has_c ? operand_of(call->in[2]) : Operand{nullptr, MT_F32},
                  operand_of(call->out[0]),
                  mt_rows(&call->in[1]) == 1,
                  has_c && mt_rows(&call->in[2]) == 1,
                  call->attributes.offset};
    launch_threads(queue, multiply_kernel, k.cut.threads(), k);
}

void mt_launch_rope(mt_queue *queue, const mt_call *call)
{
    launch_unary(queue, rope_kernel, call);
}

void mt_launch_dropout(mt_queue *queue, const mt_call *call)
{
    DroppedRows k = dropped_rows_of(call);
    DropPath path = {by_element(call->in[0]), k.x, k.y, k.drop};
    if (call->attributes.per_sample)
        launch_threads(queue, drop_path_kernel, path.cut.threads(), path);
    else
        launch_threads(queue, dropout_kernel, k.threads(), k);
}

void mt_launch_distance(mt_queue *queue, const mt_call *call)
{
    launch_distance<false>(queue, call);
}

void mt_launch_distance_grad(mt_queue *queue, const mt_call *call)
{
    launch_distance<true>(queue, call);
}
