/* values.cuh - read and write fp32 or bf16 tensors, a Vector of eight values at a time.
 *
 * The type is an argument, not a template: the branch is uniform, and these kernels wait on memory. A
 * whole Vector at an aligned address moves in 16-byte accesses; any other moves value by value. */
#ifndef MT_CUDA_VALUES_CUH
#define MT_CUDA_VALUES_CUH

#include "cuda/kernels/launch.cuh"

#include <cuda_bf16.h>
#include <initializer_list>

constexpr int VECTOR = 8;

struct Operand {
    void *data;
    mt_dtype type;
};

struct Vector {
    float at[VECTOR];
};

inline Operand operand_of(const mt_view &view)
{
    return {view.data, view.type};
}

template <class Item> Item *data_of(const mt_view &view)
{
    return static_cast<Item *>(view.data);
}

/* Round two values to bf16 and put them in one word, the first in its low half. */
__device__ __forceinline__ uint32_t bf16_pair(float first, float second)
{
    __nv_bfloat162_raw pair = __floats2bfloat162_rn(first, second);
    return pair.x | static_cast<uint32_t>(pair.y) << 16;
}

__device__ __forceinline__ float first_of(uint32_t pair)
{
    return __uint_as_float(pair << 16);
}

__device__ __forceinline__ float second_of(uint32_t pair)
{
    return __uint_as_float(pair & 0xffff0000U);
}

/* Eight bf16 values as floats. bf16_words() rounds them back. */
__device__ __forceinline__ Vector bf16_values(uint4 w)
{
    return {{first_of(w.x), second_of(w.x), first_of(w.y), second_of(w.y), first_of(w.z), second_of(w.z),
             first_of(w.w), second_of(w.w)}};
}

__device__ __forceinline__ uint4 bf16_words(const Vector &vector)
{
    const float *v = vector.at;
    return {bf16_pair(v[0], v[1]), bf16_pair(v[2], v[3]), bf16_pair(v[4], v[5]), bf16_pair(v[6], v[7])};
}

__device__ __forceinline__ float load_value(Operand x, int64_t at)
{
    return x.type == MT_F32 ? static_cast<const float *>(x.data)[at]
                            : first_of(static_cast<const mt_bf16 *>(x.data)[at]);
}

__device__ __forceinline__ void store_value(Operand y, int64_t at, float value)
{
    if (y.type == MT_F32)
        static_cast<float *>(y.data)[at] = value;
    else
        static_cast<mt_bf16 *>(y.data)[at] = static_cast<mt_bf16>(bf16_pair(value, 0));
}

__device__ __forceinline__ bool is_whole_vector(Operand x, int64_t at, int64_t count)
{
    return count >= VECTOR && (reinterpret_cast<uintptr_t>(x.data) + at * mt_dtype_bytes(x.type)) % 16 == 0;
}

/* What a launcher can promise of every Vector: nothing, or that it is whole, aligned and of one type.
 * Loads then need no branch, and can all be in flight at once. */
enum class Vectorization { ANY, WHOLE_F32, WHOLE_BF16 };

/* Load the first `count` values at `at`, up to VECTOR, and zeros after them. */
template <Vectorization VECTORIZATION = Vectorization::ANY>
__device__ __forceinline__ Vector load_vector(Operand x, int64_t at, int64_t count)
{
    if constexpr (VECTORIZATION == Vectorization::WHOLE_F32) {
        const auto *from = reinterpret_cast<const float4 *>(static_cast<const float *>(x.data) + at);
        float4 a = count > 0 ? from[0] : float4{};
        float4 b = count > 0 ? from[1] : float4{};
        return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
    } else if constexpr (VECTORIZATION == Vectorization::WHOLE_BF16) {
        const auto *from = reinterpret_cast<const uint4 *>(static_cast<const mt_bf16 *>(x.data) + at);
        return bf16_values(count > 0 ? *from : uint4{});
    } else {
        if (is_whole_vector(x, at, count))
            return x.type == MT_F32 ? load_vector<Vectorization::WHOLE_F32>(x, at, VECTOR)
                                    : load_vector<Vectorization::WHOLE_BF16>(x, at, VECTOR);
        Vector vector;
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            vector.at[i] = i < count ? load_value(x, at + i) : 0;
        return vector;
    }
}

/* The Vectorization that holds for the rows of all these views. Absent views do not count; the first must
 * be present. */
inline Vectorization vectorization_of(std::initializer_list<mt_view> views)
{
    mt_dtype type = views.begin()->type;
    for (const mt_view &view : views)
        if (mt_values(&view) > 0 && (view.type != type || view.cols % VECTOR != 0 ||
                                     reinterpret_cast<uintptr_t>(view.data) % 16 != 0))
            return Vectorization::ANY;
    return type == MT_F32 ? Vectorization::WHOLE_F32 : Vectorization::WHOLE_BF16;
}

/* One 16-byte store, even of values that a scalar path shares. There nvcc splits a uint4 or a float4.
 * The type may alias any other, so that the store stays behind loads of the same values. */
__device__ __forceinline__ void store_words(void *to, uint32_t a, uint32_t b, uint32_t c, uint32_t d)
{
    using Words __attribute__((may_alias)) = __uint128_t;
    *static_cast<Words *>(to) = a | Words{b} << 32 | Words{c} << 64 | Words{d} << 96;
}

template <Vectorization VECTORIZATION = Vectorization::ANY>
__device__ __forceinline__ void store_vector(Operand y, int64_t at, int64_t count, const Vector &vector)
{
    const float *v = vector.at;
    if constexpr (VECTORIZATION == Vectorization::WHOLE_F32) {
#pragma unroll
        for (int i = 0; i < VECTOR; i += 4)
            if (count > 0)
                store_words(static_cast<float *>(y.data) + at + i, __float_as_uint(v[i]),
                            __float_as_uint(v[i + 1]), __float_as_uint(v[i + 2]), __float_as_uint(v[i + 3]));
    } else if constexpr (VECTORIZATION == Vectorization::WHOLE_BF16) {
        if (count > 0)
            *reinterpret_cast<uint4 *>(static_cast<mt_bf16 *>(y.data) + at) = bf16_words(vector);
    } else if (!is_whole_vector(y, at, count)) {
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            if (i < count)
                store_value(y, at + i, v[i]);
    } else if (y.type == MT_F32) {
        store_vector<Vectorization::WHOLE_F32>(y, at, VECTOR, vector);
    } else {
        uint4 w = bf16_words(vector);
        store_words(static_cast<mt_bf16 *>(y.data) + at, w.x, w.y, w.z, w.w);
    }
}

/* [rows, width] values, cut into one Vector per thread. No Vector crosses into the next row. */
struct Cut {
    int64_t rows, width;

    __host__ __device__ int64_t vectors_per_row() const
    {
        return mt_ceil_div(width, VECTOR);
    }

    int64_t threads() const
    {
        return rows * vectors_per_row();
    }
};

/* One thread's Vector in a Cut: its row, its first column, and its offset in the tensor. */
struct Piece {
    int64_t row, col, at;
    int64_t count; /* values up to the end of the row; 0 for a thread beyond the last row */
};

__device__ __forceinline__ Piece my_piece(Cut cut)
{
    int64_t row = thread_number() / cut.vectors_per_row();
    int64_t col = (thread_number() - row * cut.vectors_per_row()) * VECTOR;
    return {row, col, row * cut.width + col, row < cut.rows ? cut.width - col : 0};
}

/* Three ways to cut a tensor: as one long row, with a row for each element, or with a row for each token. */
inline Cut flat(const mt_view &view)
{
    return {1, mt_values(&view)};
}

inline Cut by_element(const mt_view &view)
{
    return {view.elements, view.tokens * view.cols};
}

inline Cut by_row(const mt_view &view)
{
    return {mt_rows(&view), view.cols};
}

/* How many lanes share a row: the least power of two with a Vector each, up to `most`. */
inline int lanes_for(int64_t cols, int most = WARP)
{
    int lanes = 1;
    while (lanes < most && lanes * VECTOR < cols)
        lanes *= 2;
    return lanes;
}

#endif
