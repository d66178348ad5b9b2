/* adaln.c - the gated residual sum with an adaptive LayerNorm, and the plain ops for its chunks.
 *
 * Within a run of rows, the scale and the shift are folded into the norm's weight and bias, so each row is
 * an ordinary LayerNorm. The gradients of that folded pair then give those of all four. */
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/norm.h"
#include "graph/conditions.h"

static void over_tasks(const mt_cpu_job *job, mt_conditions c, int64_t cols, mt_range_body *body)
{
    mt_cpu_for(job, c.tasks, mt_cpu_grain(c.rows_per_task * cols), body);
}

/* Columns from j on of a chunk of a run's condition, or zeros if there is no such chunk. */
ALWAYS_INLINE vec load_chunk(const mt_view *modulation, mt_condition_run run, int64_t chunk, int64_t j,
                             int64_t cols)
{
    return run.at < 0 || chunk == MT_NO_CHUNK
               ? splat(0)
               : load(operand_of(modulation), run.at + chunk * cols + j, cols - j);
}

static void spread_chunks(const mt_cpu_job *job, mt_range tasks)
{
    const mt_call *call = job->call;
    const mt_view *y = &call->out[0];
    const mt_conditions c = mt_conditions_of(&call->in[0], &call->in[1], y);
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        for (int64_t index = 0; index <= c.per_sample; index++) {
            mt_condition_run run = mt_run_of(&c, task, index);
            for (int64_t row = run.begin; row < run.end; row++)
                for (int64_t j = 0; j < y->cols; j += LANES)
                    store(row_of(y, row), j, y->cols - j,
                          load_chunk(&call->in[0], run, call->attributes.chunk, j, y->cols));
        }
    }
}

void ISA(chunk_spread)(const mt_cpu_job *job)
{
    const mt_call *call = job->call;
    over_tasks(job, mt_conditions_of(&call->in[0], &call->in[1], &call->out[0]), call->out[0].cols,
               spread_chunks);
}

static void sum_chunks(const mt_cpu_job *job, mt_range tasks)
{
    const mt_call *call = job->call;
    const mt_view *dy = &call->in[0];
    const mt_conditions c = mt_conditions_of(&call->out[0], &call->in[1], dy);
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        for (int64_t index = 0; index < c.per_sample; index++) {
            mt_condition_run run = mt_run_of(&c, task, index);
            operand condition = advanced(operand_of(&call->out[0]), run.at);
            clear_values(condition, c.cols);
            for (int64_t j = 0; j < dy->cols; j += LANES) {
                vec sum = splat(0);
                for (int64_t row = run.begin; row < run.end; row++)
                    sum += load(row_of(dy, row), j, dy->cols - j);
                store(condition, call->attributes.chunk * dy->cols + j, dy->cols - j, sum);
            }
        }
    }
}

void ISA(chunk_sum)(const mt_cpu_job *job)
{
    const mt_call *call = job->call;
    over_tasks(job, mt_conditions_of(&call->out[0], &call->in[1], &call->in[0]), call->in[0].cols,
               sum_chunks);
}

static mt_conditions conditions_of(const mt_call *call)
{
    return mt_conditions_of(&call->in[MT_ADALN_MODULATION], &call->in[MT_ADALN_RANGES], &call->in[0]);
}

/* A thread's scratch, in rows of `cols` floats. The rows from FOLDED_DWEIGHT on are sums over a run. */
enum { WEIGHT, BIAS, GATE, EXACT, FOLDED_DWEIGHT, FOLDED_DBIAS, DGATE, DBRANCH_BIAS, SCRATCH_ROWS };
_Static_assert((int)SCRATCH_ROWS == (int)MT_ADALN_SCRATCH_ROWS, "tiles.c sizes the scratch");

/* Fill the rows WEIGHT, BIAS and GATE of `scratch` for a run, and return the norm that reads the first two.
 */
static norm fold_condition(const mt_call *call, mt_condition_run run, float *scratch)
{
    const mt_chunks chunks = call->attributes.chunks;
    const mt_view *modulation = &call->in[MT_ADALN_MODULATION];
    const norm n = norm_of(call, &call->in[MT_ADALN_WEIGHT], &call->in[MT_ADALN_BIAS]);
    const int64_t cols = n.cols;
    const norm folded = {cols, n.epsilon, floats_at(scratch + WEIGHT * cols),
                         floats_at(scratch + BIAS * cols)};
    for (int64_t j = 0; j < cols; j += LANES) {
        vec factor = 1.0F + load_chunk(modulation, run, chunks.scale, j, cols);
        vec shift = load_chunk(modulation, run, chunks.shift, j, cols);
        store(folded.weight, j, cols - j, load(n.weight, j, cols - j) * factor);
        store(folded.bias, j, cols - j, fma_of(load(n.bias, j, cols - j), factor, shift));
        store(floats_at(scratch + GATE * cols), j, cols - j,
              chunks.gate == MT_NO_CHUNK ? splat(1) : load_chunk(modulation, run, chunks.gate, j, cols));
    }
    return folded;
}

static void normalise_run(const mt_call *call, mt_condition_run run, float *scratch)
{
    const norm n = fold_condition(call, run, scratch);
    const operand gate = floats_at(scratch + GATE * n.cols);
    const operand exact = floats_at(scratch + EXACT * n.cols);
    for (int64_t row = run.begin; row < run.end; row++) {
        const operand skip = row_of(&call->in[MT_ADALN_SKIP], row);
        const operand branch = row_of(&call->in[MT_ADALN_BRANCH], row);
        const operand sum = row_of(&call->out[MT_ADALN_SUM], row);
        for (int64_t j = 0; j < n.cols; j += LANES) {
            int64_t count = n.cols - j;
            vec value = fma_of(load(branch, j, count), load(gate, j, count), load(skip, j, count));
            store(sum, j, count, value);
            store(exact, j, count, value);
        }
        normalise_row(n, row_of(&call->out[MT_ADALN_Y], row), exact,
                      (float *)call->out[MT_ADALN_STATISTICS].data + 2 * row);
    }
}

static void normalise_tasks(const mt_cpu_job *job, mt_range tasks)
{
    const mt_conditions c = conditions_of(job->call);
    for (int64_t task = tasks.begin; task < tasks.end; task++)
        for (int64_t index = 0; index <= c.per_sample; index++)
            normalise_run(job->call, mt_run_of(&c, task, index), tasks.scratch);
}

void ISA(adaln)(const mt_cpu_job *job)
{
    over_tasks(job, conditions_of(job->call), job->call->in[0].cols, normalise_tasks);
}

/* Write a run's rows of dsum and dbranch, and leave its sums in `scratch`. */
static void differentiate_run(const mt_call *call, mt_condition_run run, float *scratch)
{
    const mt_view *in = call->in;
    const norm n = fold_condition(call, run, scratch);
    const int64_t cols = n.cols;
    const operand rows = floats_at(scratch);
    const operand exact = advanced(rows, EXACT * cols);
    const operand sums = advanced(rows, FOLDED_DWEIGHT * cols);
    clear_values(sums, (SCRATCH_ROWS - FOLDED_DWEIGHT) * cols);
    for (int64_t row = run.begin; row < run.end; row++) {
        const operand branch = optional_row_of(&in[MT_ADALN_BRANCH], row);
        const operand dsum = row_of(&call->out[MT_ADALN_DSUM], row);
        const operand dbranch = optional_row_of(&call->out[MT_ADALN_DBRANCH], row);
        differentiate_row(n, exact, row_of(&in[MT_ADALN_DY], row), row_of(&in[MT_ADALN_SAVED_SUM], row),
                          (const float *)in[MT_ADALN_SAVED_STATISTICS].data + 2 * row,
                          optional_row_of(&in[MT_ADALN_OTHER], row), sums);
        for (int64_t j = 0; j < cols; j += LANES) {
            vec d = load(exact, j, cols - j);
            store(dsum, j, cols - j, d);
            if (dbranch.data) {
                add_to(rows, DGATE * cols + j, cols - j, d * load(branch, j, cols - j));
                d *= load(rows, GATE * cols + j, cols - j);
                store(dbranch, j, cols - j, d);
            }
            add_to(rows, DBRANCH_BIAS * cols + j, cols - j, d);
        }
    }
}

/* From a run's sums, write its condition's gradient, and add to its task's part of the parameters'. */
static void unfold_sums(const mt_call *call, mt_condition_run run, float *scratch, operand part)
{
    const mt_chunks chunks = call->attributes.chunks;
    const mt_view *modulation = &call->in[MT_ADALN_MODULATION];
    const norm n = norm_of(call, &call->in[MT_ADALN_WEIGHT], &call->in[MT_ADALN_BIAS]);
    const int64_t cols = n.cols;
    const operand sums = floats_at(scratch);
    const operand dcondition = advanced(operand_of(&call->out[MT_ADALN_DMODULATION]), mt_max(run.at, 0));
    clear_values(dcondition, run.at < 0 ? 0 : modulation->cols);
    for (int64_t j = 0; j < cols; j += LANES) {
        int64_t count = cols - j;
        vec factor = 1.0F + load_chunk(modulation, run, chunks.scale, j, cols);
        vec dweight = load(sums, FOLDED_DWEIGHT * cols + j, count);
        vec dbias = load(sums, FOLDED_DBIAS * cols + j, count);
        add_to(part, j, count, dweight * factor);
        add_to(part, cols + j, count, dbias * factor);
        if (call->out[MT_ADALN_DBRANCH_BIAS].cols > 0)
            add_to(part, 2 * cols + j, count, load(sums, DBRANCH_BIAS * cols + j, count));
        if (run.at >= 0 && chunks.gate != MT_NO_CHUNK)
            store(dcondition, chunks.gate * cols + j, count, load(sums, DGATE * cols + j, count));
        if (run.at >= 0 && chunks.shift != MT_NO_CHUNK) {
            store(dcondition, chunks.shift * cols + j, count, dbias);
            store(dcondition, chunks.scale * cols + j, count,
                  dweight * load(n.weight, j, count) + dbias * load(n.bias, j, count));
        }
    }
}

static void differentiate_tasks(const mt_cpu_job *job, mt_range tasks)
{
    const mt_call *call = job->call;
    const mt_conditions c = conditions_of(call);
    const mt_view *parts = &call->out[MT_ADALN_PARTS];
    for (int64_t task = tasks.begin; task < tasks.end; task++) {
        clear_values(row_of(parts, task), parts->cols);
        for (int64_t index = 0; index <= c.per_sample; index++) {
            mt_condition_run run = mt_run_of(&c, task, index);
            differentiate_run(call, run, tasks.scratch);
            unfold_sums(call, run, tasks.scratch, row_of(parts, task));
        }
    }
}

void ISA(adaln_grad)(const mt_cpu_job *job)
{
    const mt_call *call = job->call;
    const mt_view *parts = &call->out[MT_ADALN_PARTS];
    over_tasks(job, conditions_of(call), call->in[0].cols, differentiate_tasks);
    float *first = parts->data;
    for (const mt_view *sum = &call->out[MT_ADALN_DWEIGHT]; sum <= &call->out[MT_ADALN_DBRANCH_BIAS]; sum++) {
        ISA(sum_parts)(sum->data, first, parts->elements, parts->cols, sum->cols);
        first += sum->cols;
    }
}
