/* rows.cu - kernels that move, repeat or pool rows. */
#include "cuda/kernels/segments.cuh"

namespace
{

constexpr int TILE = 32;

struct Transpose {
    Operand x, y;
    int64_t x_rows, x_cols, y_rows, y_cols; /* of one element */
    unsigned tiles_across, tiles;           /* of one element of y */
};

/* A block passes one tile of y through shared memory, so both sides move along their rows. */
__global__ void __launch_bounds__(BLOCK) transpose_kernel(Transpose k)
{
    __shared__ float tile[TILE][TILE + 1];
    int64_t element = blockIdx.x / k.tiles;
    int64_t top = static_cast<int64_t>(blockIdx.x % k.tiles / k.tiles_across) * TILE;
    int64_t left = static_cast<int64_t>(blockIdx.x % k.tiles_across) * TILE;
    unsigned lane = threadIdx.x % TILE;
    for (unsigned i = threadIdx.x / TILE; i < TILE; i += BLOCK / TILE) {
        bool inside = left + i < k.x_rows && top + lane < k.x_cols;
        tile[i][lane] = inside ? load_value(k.x, (element * k.x_rows + left + i) * k.x_cols + top + lane) : 0;
    }
    __syncthreads();
    for (unsigned i = threadIdx.x / TILE; i < TILE; i += BLOCK / TILE)
        if (top + i < k.y_rows && left + lane < k.y_cols)
            store_value(k.y, (element * k.y_rows + top + i) * k.y_cols + left + lane, tile[lane][i]);
}

struct Tokens {
    Cut cut; /* of y */
    Operand x, y;
    int64_t tokens;
    float factor;
};

__global__ void __launch_bounds__(BLOCK) pool_kernel(Tokens k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    Vector sum = {};
    for (int64_t token = 0; token < k.tokens; token++) {
        Vector x = load_vector(k.x, (p.row * k.tokens + token) * k.cut.width + p.col, p.count);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            sum.at[i] += x.at[i];
    }
#pragma unroll
    for (float &value : sum.at)
        value *= k.factor;
    store_vector(k.y, p.at, p.count, sum);
}

__global__ void __launch_bounds__(BLOCK) spread_kernel(Tokens k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    Vector x = load_vector(k.x, p.row / k.tokens * k.cut.width + p.col, p.count);
#pragma unroll
    for (float &value : x.at)
        value *= k.factor;
    store_vector(k.y, p.at, p.count, x);
}

void launch_tokens(mt_queue *queue, void (*kernel)(Tokens), const mt_call *call, int64_t tokens)
{
    Tokens k = {by_row(call->out[0]), operand_of(call->in[0]), operand_of(call->out[0]), tokens,
                call->attributes.factor};
    launch_threads(queue, kernel, k.cut.threads(), k);
}

struct Gather {
    Cut cut; /* of y */
    Operand x, y;
    const int32_t *indices;
};

__global__ void __launch_bounds__(BLOCK) gather_kernel(Gather k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    int64_t from = k.indices[p.row];
    store_vector(k.y, p.at, p.count, load_vector(k.x, from * k.cut.width + p.col, from >= 0 ? p.count : 0));
}

struct Source {
    void *data;
    const int32_t *indices;
    int64_t first_row; /* its first row, when the rows of all sources are counted in turn */
};

struct Scatter {
    Cut cut; /* of all sources, one after another */
    Operand y;
    Source sources[MT_MAX_SOURCES];
};

__global__ void __launch_bounds__(BLOCK) scatter_kernel(Scatter k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    /* Indexing only by constants keeps the kernel's argument out of local memory. */
    Source source = k.sources[0];
#pragma unroll
    for (int i = 1; i < MT_MAX_SOURCES; i++)
        source = p.row >= k.sources[i].first_row ? k.sources[i] : source;
    int64_t row = p.row - source.first_row;
    int64_t to = source.indices[row];
    Vector x = load_vector({source.data, k.y.type}, row * k.cut.width + p.col, p.count);
    store_vector(k.y, to * k.cut.width + p.col, to >= 0 ? p.count : 0, x);
}

struct Pick {
    int64_t rows, x_cols, y_cols;
    Operand x, y;
    mt_picking picking;
};

__global__ void __launch_bounds__(BLOCK) pick_kernel(Pick k)
{
    int64_t row = thread_number() / k.y_cols;
    if (row >= k.rows)
        return;
    const mt_picking &p = k.picking;
    int64_t place = thread_number() - row * k.y_cols - p.to;
    int64_t run = place / p.to_stride;
    int64_t within = place - run * p.to_stride;
    bool is_picked = place >= 0 && run < p.runs && within < p.length;
    int64_t from = row * k.x_cols + p.from + (is_picked ? run * p.from_stride + within : 0);
    float value = load_value(k.x, from);
    store_value(k.y, thread_number(), is_picked ? value : 0);
}

struct Samples {
    Cut cut; /* of y */
    Operand x, y;
    Segments segments;
    float factor;
    bool is_mean;

    __device__ float share_in(Span rows) const
    {
        return is_mean ? factor / static_cast<float>(mt_max(rows.end - rows.begin, 1)) : factor;
    }
};

__global__ void __launch_bounds__(BLOCK) sample_sum_kernel(Samples k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    Span rows = k.segments.of_sample(p.row);
    Vector sum = {};
    for (int64_t row = rows.begin; row < rows.end; row++) {
        Vector x = load_vector(k.x, row * k.cut.width + p.col, p.count);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            sum.at[i] += x.at[i];
    }
#pragma unroll
    for (float &value : sum.at)
        value *= k.share_in(rows);
    store_vector(k.y, p.at, p.count, sum);
}

__global__ void __launch_bounds__(BLOCK) sample_spread_kernel(Samples k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    int64_t sample = k.segments.sample_of_row(p.row);
    Vector x = load_vector(k.x, sample * k.cut.width + p.col, sample < k.segments.samples ? p.count : 0);
    float share = k.share_in(k.segments.of_sample(sample));
#pragma unroll
    for (float &value : x.at)
        value *= share;
    store_vector(k.y, p.at, p.count, x);
}

void launch_samples(mt_queue *queue, void (*kernel)(Samples), const mt_call *call, const mt_view &rows)
{
    Samples k = {by_row(call->out[0]),           operand_of(call->in[0]), operand_of(call->out[0]),
                 segments_of(call->in[1], rows), call->attributes.factor, call->attributes.is_mean};
    launch_threads(queue, kernel, k.cut.threads(), k);
}

} // namespace

void mt_launch_pick(mt_queue *queue, const mt_call *call)
{
    const mt_view &y = call->out[0];
    Pick k = {mt_rows(&y),   call->in[0].cols,        y.cols, operand_of(call->in[0]),
              operand_of(y), call->attributes.picking};
    launch_threads(queue, pick_kernel, mt_values(&y), k);
}

void mt_launch_sample_sum(mt_queue *queue, const mt_call *call)
{
    launch_samples(queue, sample_sum_kernel, call, call->in[0]);
}

void mt_launch_sample_spread(mt_queue *queue, const mt_call *call)
{
    launch_samples(queue, sample_spread_kernel, call, call->out[0]);
}

void mt_launch_transpose(mt_queue *queue, const mt_call *call)
{
    const mt_view &x = call->in[0];
    const mt_view &y = call->out[0];
    auto across = static_cast<unsigned>(mt_ceil_div(y.cols, TILE));
    auto tiles = static_cast<unsigned>(across * mt_ceil_div(y.tokens, TILE));
    Transpose k = {operand_of(x), operand_of(y), x.tokens, x.cols, y.tokens, y.cols, across, tiles};
    launch_blocks(queue, transpose_kernel, y.elements * tiles, k);
}

void mt_launch_pool(mt_queue *queue, const mt_call *call)
{
    launch_tokens(queue, pool_kernel, call, call->in[0].tokens);
}

void mt_launch_spread(mt_queue *queue, const mt_call *call)
{
    launch_tokens(queue, spread_kernel, call, call->out[0].tokens);
}

void mt_launch_gather(mt_queue *queue, const mt_call *call)
{
    Gather k = {by_row(call->out[0]), operand_of(call->in[0]), operand_of(call->out[0]),
                data_of<const int32_t>(call->in[1])};
    launch_threads(queue, gather_kernel, k.cut.threads(), k);
}

void mt_launch_scatter(mt_queue *queue, const mt_call *call)
{
    Scatter k = {{0, call->out[0].cols}, operand_of(call->out[0]), {}};
    for (int i = 0; i < MT_MAX_SOURCES; i++) {
        k.sources[i].first_row = k.cut.rows;
        if (2 * i < call->in_count) {
            k.sources[i].data = call->in[2 * i].data;
            k.sources[i].indices = data_of<const int32_t>(call->in[2 * i + 1]);
            k.cut.rows += call->in[2 * i].elements;
        }
    }
    launch_clear(queue, call->out[0].data, mt_view_bytes(&call->out[0]));
    launch_threads(queue, scatter_kernel, k.cut.threads(), k);
}
