/* linear.c - a Linear layer's three GEMMs: y, dx and dw.
 *
 * For y and dx, the weight is copied once into fp32 panels, and tasks take blocks of rows. For dw, a task
 * takes a tile of the weight and a part of the rows; the parts are then added in order. */
#include "cpu/kernels/kernels.h"

enum { PANEL = LANES == 16 ? 4 * LANES : 2 * LANES };

/* Only the forward GEMM has a third input, its bias. */
static bool is_forward(const mt_call *call)
{
    return call->in_count > 2;
}

/* Shared scratch holds the bias, then panels [k][PANEL] of the right-hand operand. */
static float *panel_at(const mt_cpu_job *job, int64_t col)
{
    return job->shared + mt_round_up(job->call->out[0].cols, MT_WIDEST_PANEL) + col * job->call->in[0].cols;
}

static void fill_panels(const mt_cpu_job *job, mt_range panels)
{
    const mt_call *call = job->call;
    operand weight = operand_of(&call->in[1]);
    int64_t k = call->in[0].cols;
    int64_t n = call->out[0].cols;
    for (int64_t col = panels.begin * PANEL; col < panels.end * PANEL; col += PANEL) {
        int64_t width = mt_min(PANEL, n - col);
        if (is_forward(call)) {
            ISA(transpose_block)(panel_at(job, col), PANEL, advanced(weight, col * k), k, width, k);
            ISA(copy_block)(job->shared + col, 0, advanced(operand_of(&call->in[2]), col), 0, 1, width);
        } else {
            ISA(copy_block)(panel_at(job, col), PANEL, advanced(weight, col), n, k, width);
        }
    }
}

static void multiply_rows(const mt_cpu_job *job, mt_range rows)
{
    const mt_call *call = job->call;
    int64_t k = call->in[0].cols;
    int64_t n = call->out[0].cols;
    for (int64_t row = rows.begin; row < rows.end; row += MT_GEMM_ROWS) {
        operand x = advanced(operand_of(&call->in[0]), row * k);
        gemm p = {.m = mt_min(MT_GEMM_ROWS, rows.end - row),
                  .k = k,
                  .a_row = k,
                  .a_col = 1,
                  .b_row = PANEL,
                  .c_row = n};
        if (x.type != MT_F32)
            copy_values(floats_at(rows.scratch), x, p.m * k);
        p.a = x.type == MT_F32 ? x.data : rows.scratch;
        for (int64_t col = 0; col < n; col += PANEL) {
            p.n = mt_min(PANEL, n - col);
            p.c_is_cold = true;
            p.b = panel_at(job, col);
            p.c = advanced(operand_of(&call->out[0]), row * n + col);
            p.bias = is_forward(call) ? job->shared + col : NULL;
            ISA(gemm)(&p);
        }
    }
}

void ISA(linear)(const mt_cpu_job *job)
{
    int64_t k = job->call->in[0].cols;
    int64_t n = job->call->out[0].cols;
    int64_t blocks_per_task = mt_cpu_grain(MT_GEMM_ROWS * k * n / 32);
    mt_cpu_for(job, mt_ceil_div(n, PANEL), mt_cpu_grain(k * PANEL), fill_panels);
    mt_cpu_for(job, mt_rows(&job->call->in[0]), blocks_per_task * MT_GEMM_ROWS, multiply_rows);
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

static lookahead rows_ahead(const mt_view *view, int64_t row, int64_t rows, int64_t col, int64_t cols)
{
    int64_t bytes = mt_dtype_bytes(view->type);
    return (lookahead){advanced(operand_of(view), rows > 0 ? row * view->cols + col : 0).data, rows,
                       cols * bytes, view->cols * bytes};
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
    int64_t end = mt_min((part + 1) * cut.rows.per_part, mt_rows(&call->in[0]));
    for (int64_t row = part * cut.rows.per_part; row < end; row += p.k) {
        p.k = mt_min(MT_GRADIENT_ROWS, end - row);
        ISA(copy_block)
        (dy, dy_row, advanced(operand_of(&call->in[0]), row * dw->tokens + top), dw->tokens, p.k, p.m);
        ISA(copy_block)
        (x, x_row, advanced(operand_of(&call->in[1]), row * dw->cols + left), dw->cols, p.k, p.n);
        int64_t coming = mt_min(MT_GRADIENT_ROWS, end - row - p.k);
        lookahead next[] = {rows_ahead(&call->in[0], row + p.k, coming, top, p.m),
                            rows_ahead(&call->in[1], row + p.k, coming, left, p.n)};
        p.next = next;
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
