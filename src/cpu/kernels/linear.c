/* linear.c - a Linear layer's three GEMMs: y, dx and dw.
 *
 * For y and dx, the weight is laid out as panels, unless the device has kept those. A task takes a block of
 * rows and, where the rows are few, only some of the panels. For dw, a task takes a tile of the weight and a
 * part of the rows; the parts are then added in order. */
#include "cpu/kernels/gemm.h"

enum {
    PANEL = LANES == 16 ? 4 * LANES : 2 * LANES,
    LEAST_PRODUCTS = 128 << 10, /* the multiplications that make a task worth handing to a thread */
    ROW_MULTIPLE = 12           /* of a task's rows: a whole number of the GEMM's tiles */
};

/* Only the forward GEMM has a third input, its bias. */
static bool is_forward(const mt_call *call)
{
    return call->in_count > 2;
}

/* The panel, [words][PANEL], of the right-hand operand's columns from `col` on. */
static float *panel_at(const mt_cpu_job *job, int64_t col)
{
    return (job->kept ? job->kept->panels : job->shared) + col * words_for(job->call->in[0].cols);
}

static void fill_panels(const mt_cpu_job *job, mt_range panels)
{
    const mt_call *call = job->call;
    operand weight = operand_of(&call->in[1]);
    int64_t k = call->in[0].cols;
    int64_t n = call->out[0].cols;
    for (int64_t col = panels.begin * PANEL; col < panels.end * PANEL; col += PANEL) {
        int64_t width = mt_min(PANEL, n - col);
        const block rows = {advanced(weight, col * k), k, width, k};
        const block columns = {advanced(weight, col), n, k, width};
        if (is_forward(call))
            ISA(pack_transposed_b)(panel_at(job, col), PANEL, rows);
        else
            ISA(pack_b)(panel_at(job, col), PANEL, columns);
    }
}

/* The part of the result that one task takes. The cut changes no bit, since each value has one whole sum. */
typedef struct product_cut {
    int64_t rows, cols;
    int64_t across, tasks;
} product_cut;

static product_cut cut_product(const mt_cpu_job *job)
{
    const mt_call *call = job->call;
    const int64_t m = mt_rows(&call->in[0]);
    const int64_t n = call->out[0].cols;
    const int64_t least_values = mt_ceil_div(LEAST_PRODUCTS, mt_max(call->in[0].cols, 1));
    const int64_t down = mt_ceil_div(m, mt_round_up(mt_ceil_div(least_values, n), MT_GEMM_ROWS));
    product_cut cut = {.rows = mt_round_up(mt_ceil_div(m, down), ROW_MULTIPLE)};
    cut.cols =
        mt_max(mt_ceil_div(n, mt_ceil_div(2 * job->threads, down)), mt_ceil_div(least_values, cut.rows));
    cut.cols = mt_round_up(cut.cols, MT_WIDEST_PANEL);
    cut.across = mt_ceil_div(n, cut.cols);
    cut.tasks = cut.across * mt_ceil_div(m, cut.rows);
    return cut;
}

/* Multiplies up to MT_GEMM_ROWS rows by the panels of the columns [left, right). */
static void multiply_block(const mt_cpu_job *job, float *scratch, int64_t row, int64_t rows, int64_t left,
                           int64_t right)
{
    const mt_call *call = job->call;
    const int64_t k = call->in[0].cols;
    const int64_t n = call->out[0].cols;
    const operand x = advanced(operand_of(&call->in[0]), row * k);
    gemm p = {.m = rows, .k = k, .a = x.data, .a_row = k / DEPTH, .a_col = 1, .b_row = PANEL, .c_row = n};
    float *bias = scratch;
    if (x.type != GEMM_TYPE || k % DEPTH != 0) {
        float *packed = scratch + MT_WIDEST_PANEL;
        p.a = packed;
        p.a_row = mt_skewed(words_for(k));
        ISA(pack_a)(packed, p.a_row, (block){x, k, rows, k});
    }
    /* Each panel prefetches its share of the next rows, and the next panel if that was laid out long ago. */
    const int64_t share = mt_ceil_div(rows, mt_ceil_div(right - left, PANEL));
    int64_t next = row + rows;
    for (int64_t col = left; col < right; col += PANEL) {
        const int64_t coming = mt_min(share, mt_rows(&call->in[0]) - next);
        p.n = mt_min(PANEL, right - col);
        p.b = panel_at(job, col);
        p.c = advanced(operand_of(&call->out[0]), row * n + col);
        p.c_is_cold = true;
        p.ahead[0] = run_of(advanced(x, (next - row) * k), coming * k);
        if (job->kept)
            p.ahead[1] =
                run_of(floats_at(panel_at(job, col + PANEL)), col + PANEL < right ? PANEL * words_for(k) : 0);
        if (is_forward(call)) {
            ISA(copy_block)(bias, 0, (block){advanced(operand_of(&call->in[2]), col), 0, 1, p.n});
            p.bias = bias;
        }
        ISA(gemm)(&p);
        next += coming;
    }
}

static void multiply(const mt_cpu_job *job, mt_range task)
{
    const product_cut cut = cut_product(job);
    const int64_t top = task.part / cut.across * cut.rows;
    const int64_t left = task.part % cut.across * cut.cols;
    const int64_t bottom = mt_min(top + cut.rows, mt_rows(&job->call->in[0]));
    const int64_t right = mt_min(left + cut.cols, job->call->out[0].cols);
    for (int64_t row = top; row < bottom; row += MT_GEMM_ROWS)
        multiply_block(job, task.scratch, row, mt_min(MT_GEMM_ROWS, bottom - row), left, right);
}

void ISA(linear)(const mt_cpu_job *job)
{
    if (mt_values(&job->call->out[0]) == 0)
        return;
    if (!job->kept || !job->kept->is_current)
        mt_cpu_for(job, mt_ceil_div(job->call->out[0].cols, PANEL),
                   mt_cpu_grain(job->call->in[0].cols * PANEL), fill_panels);
    if (job->kept)
        job->kept->is_current = true;
    mt_cpu_for(job, cut_product(job).tasks, 1, multiply);
}

void ISA(linear_dx)(const mt_cpu_job *job)
{
    ISA(linear)(job);
}

typedef struct gradient_cut {
    int64_t tile_rows, tile_cols; /* the size of one task's tile of the weight */
    int64_t across, tiles;
    mt_split rows; /* the parts into which the batch's rows are cut */
} gradient_cut;

static gradient_cut cut_gradient(const mt_call *call)
{
    const mt_view *dw = &call->out[0];
    gradient_cut cut = {.tile_rows = mt_gradient_tile(dw->tokens), .tile_cols = mt_gradient_tile(dw->cols)};
    cut.across = mt_ceil_div(dw->cols, cut.tile_cols);
    cut.tiles = cut.across * mt_ceil_div(dw->tokens, cut.tile_rows);
    cut.rows = mt_split_sum(mt_rows(&call->in[0]), MT_GRADIENT_ROWS, mt_gradient_parts(dw));
    return cut;
}

static block block_of(const mt_view *view, int64_t row, int64_t rows, int64_t col, int64_t cols)
{
    return (block){advanced(operand_of(view), rows > 0 ? row * view->cols + col : 0), view->cols, rows, cols};
}

static region region_of(block b)
{
    int64_t bytes = mt_dtype_bytes(b.first.type);
    return (region){b.first.data, b.rows, b.cols * bytes, b.stride * bytes};
}

static void gradient_task(const mt_cpu_job *job, mt_range task)
{
    const mt_call *call = job->call;
    const mt_view *dw = &call->out[0];
    gradient_cut cut = cut_gradient(call);
    int64_t part = task.part / cut.tiles;
    int64_t top = task.part % cut.tiles / cut.across * cut.tile_rows;
    int64_t left = task.part % cut.across * cut.tile_cols;
    int64_t width = mt_min(cut.tile_cols, dw->cols - left);
    float *sums = cut.rows.parts == 1 ? dw->data : job->shared + part * mt_values(dw);
    int64_t dy_row = mt_skewed(cut.tile_rows);
    int64_t x_row = mt_skewed(cut.tile_cols);
    float *dy = task.scratch;
    float *x = dy + MT_GRADIENT_ROWS * dy_row;
    gemm p = {.m = mt_min(cut.tile_rows, dw->tokens - top),
              .n = width,
              .a = dy,
              .a_row = 1,
              .a_col = dy_row,
              .b = x,
              .b_row = x_row,
              .c = floats_at(sums + top * dw->cols + left),
              .c_row = dw->cols,
              .accumulate = cut.rows.parts == 1};
    const int64_t at_a_time = (int64_t)DEPTH * MT_GRADIENT_ROWS;
    int64_t end = mt_min((part + 1) * cut.rows.per_part, mt_rows(&call->in[0]));
    for (int64_t row = part * cut.rows.per_part; row < end; row += p.k) {
        p.k = mt_min(at_a_time, end - row);
        ISA(pack_b)(dy, dy_row, block_of(&call->in[0], row, p.k, top, p.m));
        ISA(pack_b)(x, x_row, block_of(&call->in[1], row, p.k, left, p.n));
        int64_t coming = mt_min(at_a_time, end - row - p.k);
        p.ahead[0] = region_of(block_of(&call->in[0], row + p.k, coming, top, p.m));
        p.ahead[1] = region_of(block_of(&call->in[1], row + p.k, coming, left, p.n));
        ISA(gemm)(&p);
        p.accumulate = true;
    }
}

static void add_gradient_parts(const mt_cpu_job *job, mt_range values)
{
    const mt_view *dw = &job->call->out[0];
    ISA(sum_parts)
    ((float *)dw->data + values.begin, job->shared + values.begin, cut_gradient(job->call).rows.parts,
     mt_values(dw), values.end - values.begin);
}

void ISA(linear_dw)(const mt_cpu_job *job)
{
    gradient_cut cut = cut_gradient(job->call);
    mt_cpu_for(job, cut.tiles * cut.rows.parts, 1, gradient_task);
    if (cut.rows.parts > 1)
        mt_cpu_for(job, mt_values(&job->call->out[0]), 4096, add_gradient_parts);
}

/* Only a GPU's plans have the small forms. They are here so that the self-test can compare them. */

void ISA(small_linear)(const mt_cpu_job *job)
{
    ISA(linear)(job);
}

void ISA(small_linear_dx)(const mt_cpu_job *job)
{
    ISA(linear)(job);
}

void ISA(small_linear_dw)(const mt_cpu_job *job)
{
    ISA(linear_dw)(job);
    mt_view results[] = {job->call->out[1], job->call->out[2]};
    results[1].cols = results[0].cols;
    mt_call bias_sum = {MT_OP_COLUMN_SUM, .in = job->call->in, .out = results, .in_count = 1, .out_count = 2};
    mt_cpu_job bias_job = *job;
    bias_job.call = &bias_sum;
    if (mt_values(&results[0]) > 0)
        ISA(column_sum)(&bias_job);
}
