/* flash_grad.cu - flash attention's gradient, and those of the biases before it, in one kernel.
 *
 * A block owns one head of one sample, so no two blocks add to the same place. It takes the keys in passes,
 * as flash_pass.cuh describes, and leaves the column sums of what it stored in its sample's part.
 *
 * A few long samples would leave most of the card idle. Each is then cut into shares, and a share has a part
 * and two blocks: one for dkv of its keys, and one for dq of its queries. That computes every score twice,
 * but dq and dkv have the same bits either way. */
#include "cuda/kernels/flash_pass.cuh"

namespace
{

using namespace flash;

/* Cut `rows` into shares of whole units. Returns the first row of `share`, and ends `rows` with its last. */
__device__ __forceinline__ int narrow_to_share(Run &rows, unsigned unit, unsigned share, unsigned shares)
{
    unsigned length = (static_cast<unsigned>(rows.count) + unit * shares - 1) / (unit * shares) * unit;
    rows.count = min(rows.count, static_cast<int>((share + 1) * length));
    return static_cast<int>(share * length);
}

__device__ __forceinline__ Work my_work(const Gradient &k, unsigned pass_keys)
{
    Work w = {};
    w.number = blockIdx.x / k.heads;
    unsigned sample = k.shares > 1 ? w.part(k) / k.shares : w.number;
    w.head = {run_of(k.queries.valid_of_sample(sample)), run_of(k.keys.valid_of_sample(sample)),
              blockIdx.x - w.number * k.heads};
    unsigned share = w.part(k) - sample * k.shares;
    if (!w.makes_dkv(k))
        w.first_query = narrow_to_share(w.head.queries, TILE, share, k.shares);
    if (!w.makes_dq(k))
        w.first_key = narrow_to_share(w.head.keys, pass_keys, share, k.shares);
    return w;
}

/* Write zeros to this block's share of the rows that belong to no sample. */
__device__ __forceinline__ void clear_padding(mt_bf16 *x, unsigned width, const Segments &segments)
{
    Run padding = run_of(segments.of_sample(segments.samples));
#pragma unroll 1
    for (unsigned row = blockIdx.x; row < static_cast<unsigned>(padding.count); row += gridDim.x)
#pragma unroll 1
        for (unsigned col = threadIdx.x * VECTOR; col < width; col += THREADS * VECTOR)
            *reinterpret_cast<uint4 *>(item_at(x, padding.first + static_cast<int>(row), col, width)) =
                uint4{};
}

/* Add up the warps' column sums, as this head's columns of the block's part. */
template <int SIZE>
__device__ __forceinline__ void store_part(const Gradient &k, const Work &w, const Shared<SIZE> &shared)
{
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < SUMMED * SIZE; i += THREADS) {
        float total = 0;
#pragma unroll
        for (const auto &of_warp : shared.column_sums)
            total += of_warp[i];
        unsigned which = i / SIZE;
        float *parts = which == DQ ? k.dq_parts : k.dkv_parts;
        unsigned col = (which == DV ? k.width : 0) + w.head.index * SIZE + i % SIZE;
        if (parts && ((which == DQ && w.makes_dq(k)) || (which != DQ && w.makes_dkv(k))))
            parts[w.part(k) * k.part_stride + col] = total;
    }
}

/* Three blocks on an SM leave 168 registers each. On sm_80 and sm_90, heads of 16 fit those, and so do heads
 * of 32 with dropout. On sm_87 and sm_100 ptxas spills, and the other cards have shared memory for two. */
#if defined(__CUDA_ARCH__) && (__CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900)
#define MT_FLASH_GRAD_BLOCKS 3
#else
#define MT_FLASH_GRAD_BLOCKS 2
#endif

template <int SIZE, bool DROPOUT>
__global__ void __launch_bounds__(THREADS, SIZE == 16 || (SIZE == 32 && DROPOUT) ? MT_FLASH_GRAD_BLOCKS : 2)
    flash_grad_kernel(Gradient k)
{
    constexpr int PASS_KEYS = MT_FLASH_PASS_KEYS(SIZE);
    auto &shared = *static_cast<Shared<SIZE> *>(dynamic_shared());
    Work w = my_work(k, PASS_KEYS);
    int warp = warp_index();
#pragma unroll
    for (unsigned first = 0; first < SUMMED * SIZE; first += WARP)
        if (first + threadIdx.x % WARP < SUMMED * SIZE)
            shared.column_sums[warp][first + threadIdx.x % WARP] = 0;
    /* Without keys, one empty pass writes zeros to dq. */
    bool has_work = w.makes_dkv(k) || w.first_query < w.head.queries.count;
    for (int first = w.first_key; has_work && first < max(w.head.keys.count, 1); first += PASS_KEYS) {
        __syncthreads(); /* no warp still reads the keys of the last pass */
        Pass<SIZE, DROPOUT>{k, w, shared, warp, first}.run();
    }
    __syncthreads();
    store_part(k, w, shared);
    clear_padding(k.dq, k.width, k.queries);
    clear_padding(k.dkv, 2 * k.width, k.keys);
}

template <int SIZE> void launch(mt_queue *queue, const Gradient &k, int64_t parts)
{
    static_assert(sizeof(Shared<SIZE>) <= size_t{49} * 1024, "two blocks must fit an SM with 100 KiB");
    auto *kernel = k.drop.threshold > 0 ? flash_grad_kernel<SIZE, true> : flash_grad_kernel<SIZE, false>;
    launch_blocks(queue, kernel, parts * k.heads * (k.shares > 1 ? 2 : 1), k, THREADS, sizeof(Shared<SIZE>));
}

} // namespace

void mt_launch_flash_attention_grad(mt_queue *queue, const mt_call *call)
{
    const mt_view *in = call->in;
    const mt_view *out = call->out;
    const mt_view &parts = out[MT_FLASH_PARTS];
    int64_t dq_sums = mt_values(&out[MT_FLASH_DQ_BIAS]);
    float scale = mt_drop_scale(call->attributes.rate);
    Gradient k = {attention_of(call, in[MT_ATTENTION_Y], in[MT_ATTENTION_LOG_SUMS], in[MT_ATTENTION_MASKS]),
                  data_of<mt_bf16>(in[MT_ATTENTION_DY]),
                  data_of<mt_bf16>(out[MT_FLASH_DQ]),
                  data_of<mt_bf16>(out[MT_FLASH_DKV]),
                  data_of<float>(out[MT_FLASH_RUNNING_DQ]),
                  dq_sums > 0 ? data_of<float>(parts) : nullptr,
                  parts.cols > dq_sums ? data_of<float>(parts) + dq_sums : nullptr,
                  parts.cols,
                  1 / scale,
                  call->attributes.factor * scale,
                  static_cast<unsigned>(parts.elements / in[MT_ATTENTION_QUERY_RANGES].elements)};
    unsigned size = k.width / k.heads;
    (size == 16 ? launch<16> : size == 32 ? launch<32> : launch<64>)(queue, k, parts.elements);
    mt_launch_finish_sums(queue, call);
}
