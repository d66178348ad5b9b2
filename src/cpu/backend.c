/* backend.c - the CPU as a device. Work runs at once, so fences have nothing to wait for. */
#include "cpu/backend.h"

#include "base/memory.h"
#include "base/ranks.h"
#include "base/system.h"
#include "cpu/instructions.h"

#include <limits.h>
#include <stdio.h>

typedef struct cpu_device {
    mt_heap heap;
    mt_pool *pool;
    int threads;
    const mt_instruction_set *instructions;
    mt_kept_panels kept;
    float *workspace;
    char description[64];
} cpu_device;

typedef struct cpu_executable {
    const mt_call *calls;
    int count;
} cpu_executable;

typedef struct range_job {
    const mt_cpu_job *job;
    mt_range_body *body;
    int64_t total, per_task;
} range_job;

static void run_range(const void *argument, int64_t task, int thread)
{
    const range_job *r = argument;
    int64_t begin = task * r->per_task;
    float *scratch = r->job->of_threads + thread * r->job->per_thread;
    r->body(r->job, (mt_range){begin, mt_min(begin + r->per_task, r->total), task, scratch});
}

void mt_cpu_for(const mt_cpu_job *job, int64_t total, int64_t per_task, mt_range_body *body)
{
    range_job ranges = {job, body, total, per_task};
    mt_pool_run(job->pool, run_range, &ranges, mt_ceil_div(total, per_task));
}

static int64_t workspace_bytes(const mt_call *call, int threads)
{
    int64_t most = 0;
    for (; call; call = call->next) {
        mt_scratch scratch = mt_cpu_scratch(call);
        most = mt_max(most, scratch.shared + threads * scratch.per_thread);
    }
    return most * (int64_t)sizeof(float);
}

static void close_device(mt_device *device)
{
    cpu_device *cpu = (cpu_device *)device;
    mt_pool_destroy(cpu->pool);
    mt_heap_free(&cpu->heap);
}

static mt_status open_device(mt_device **out, const mt_device_options *options, mt_error *err)
{
    const mt_instruction_set *instructions = NULL;
    MT_TRY(mt_choose_instructions(options, &instructions, err));
    mt_heap heap = {0};
    cpu_device *cpu;
    MT_NEW(&heap, cpu, 1, err);
    cpu->heap = heap;
    cpu->threads = options->threads;
    cpu->instructions = instructions;
    snprintf(cpu->description, sizeof cpu->description, "CPU (%s, %d thread%s)", instructions->name,
             options->threads, options->threads == 1 ? "" : "s");
    mt_status status = mt_pool_create(&cpu->pool, options->threads, err);
    if (status == MT_OK)
        *out = (mt_device *)cpu;
    else
        close_device((mt_device *)cpu);
    return status;
}

static const char *describe(const mt_device *device)
{
    return ((const cpu_device *)device)->description;
}

static bool rounds_within(const mt_device *device, const mt_call *call)
{
    bool is_attention = call->op == MT_OP_ATTENTION || call->op == MT_OP_ATTENTION_GRAD;
    return (is_attention || mt_ops[call->op].rounds_within) &&
           mt_runs_on_bf16_dot(((const cpu_device *)device)->instructions, call);
}

static mt_status host_buffer(mt_device *device, int64_t bytes, void **out, mt_error *err)
{
    *out = mt_heap_alloc(&((cpu_device *)device)->heap, (size_t)bytes, 1, err);
    return *out ? MT_OK : MT_NO_MEMORY;
}

static mt_status reserve(mt_device *device, const mt_reservation *wanted, void **arena, mt_error *err)
{
    MT_TRY(host_buffer(device, wanted->bytes, arena, err));
    mt_prefer_huge_pages(*arena, (size_t)wanted->bytes);
    cpu_device *cpu = (cpu_device *)device;
    char *own = (char *)*arena + wanted->bytes - wanted->workspace_bytes;
    cpu->kept = (mt_kept_panels){.room = own, .room_bytes = wanted->kept_bytes};
    cpu->workspace = (void *)(own + wanted->kept_bytes);
    return MT_OK;
}

static mt_status new_fence(mt_device *device, mt_fence **out, mt_error *err)
{
    (void)device;
    (void)err;
    *out = NULL;
    return MT_OK;
}

static mt_status pass_fence(mt_device *device, mt_fence *fence, mt_error *err)
{
    (void)device;
    (void)fence;
    (void)err;
    return MT_OK;
}

static void recompile(mt_executable *executable, const mt_call *calls, int count)
{
    *(cpu_executable *)executable = (cpu_executable){calls, count};
}

static mt_status compile(mt_device *device, const mt_call *calls, int count, mt_executable **out,
                         mt_error *err)
{
    cpu_executable *executable;
    MT_NEW(&((cpu_device *)device)->heap, executable, 1, err);
    *executable = (cpu_executable){calls, count};
    *out = (mt_executable *)executable;
    return MT_OK;
}

static mt_status clear(mt_device *device, void *memory, int64_t bytes, mt_error *err)
{
    (void)err;
    mt_kept_panels_outdate(&((cpu_device *)device)->kept, memory, bytes);
    memset(memory, 0, (size_t)bytes);
    return MT_OK;
}

enum { COPY_TASK_BYTES = 2 << 20 };

typedef struct copy_job {
    char *to;
    const char *from;
    int64_t bytes;
} copy_job;

static void copy_part(const void *job, int64_t task, int thread)
{
    (void)thread;
    const copy_job *c = job;
    int64_t at = task * COPY_TASK_BYTES;
    memcpy(c->to + at, c->from + at, (size_t)mt_min(COPY_TASK_BYTES, c->bytes - at));
}

static mt_status copy(mt_device *device, void *to, const void *from, int64_t bytes, mt_error *err)
{
    (void)err;
    mt_kept_panels_outdate(&((cpu_device *)device)->kept, to, bytes);
    mt_pool_run(((cpu_device *)device)->pool, copy_part, &(copy_job){to, from, bytes},
                mt_ceil_div(bytes, COPY_TASK_BYTES));
    return MT_OK;
}

/* Only the checks of a GPU give the CPU a group. Its calls run one after another. */
static void run_call(mt_device *device, const mt_call *call)
{
    cpu_device *cpu = (cpu_device *)device;
    for (; call; call = call->next) {
        mt_scratch scratch = mt_cpu_scratch(call);
        mt_cpu_job job = {call,
                          cpu->pool,
                          cpu->threads,
                          cpu->workspace,
                          cpu->workspace + scratch.shared,
                          scratch.per_thread,
                          mt_kept_panels_of(&cpu->kept, call)};
        mt_kernel_for(cpu->instructions, call)(&job);
        for (int i = 0; i < call->out_count; i++)
            mt_kept_panels_outdate(&cpu->kept, call->out[i].data, mt_view_bytes(&call->out[i]));
    }
}

static mt_status launch(mt_device *device, const mt_executable *executable, mt_error *err)
{
    (void)err;
    const cpu_executable *program = (const cpu_executable *)executable;
    for (int i = 0; i < program->count; i++)
        run_call(device, &program->calls[i]);
    return MT_OK;
}

static mt_status sum_over_ranks(mt_device *device, float *values, float *received, int64_t shard_values,
                                mt_error *err)
{
    float *sums = values + mt_world.rank * shard_values;
    if (shard_values > INT_MAX)
        return mt_fail(err, MT_BAD_INPUT,
                       "a rank's shard of %lld gradients is more than MPI moves: start more",
                       (long long)shard_values);
    MT_TRY(mt_ranks_check(MT_OK, err));
    mt_world.transport->scatter_shards(received, values, (int)shard_values);
    MT_TRY(copy(device, sums, received, shard_values * (int64_t)sizeof *sums, err));
    for (int r = 1; r < mt_world.count; r++)
        for (int64_t i = 0; i < shard_values; i++)
            sums[i] += received[r * shard_values + i];
    mt_world.transport->gather_shards(values, (int)shard_values);
    return MT_OK;
}

static mt_status time_calls(mt_device *device, const mt_call *calls, int count, double *seconds,
                            mt_error *err)
{
    (void)err;
    for (int i = 0; i < count; i++) {
        double start = mt_seconds();
        run_call(device, &calls[i]);
        seconds[i] = mt_seconds() - start;
    }
    return MT_OK;
}

/* Fuse a Mixer up to a width of 256, beyond which its weights no longer stay in cache beside the elements.
 * An element of one token gains nothing from fusion. */
static const char *mixer_obstacle(const mt_mixer_form *form)
{
    if (mt_max(mt_max(form->tokens, form->cols), mt_max(form->hidden, form->out)) > 256)
        return "at most 256 tokens, channels and hidden units";
    return form->tokens > 1 ? NULL : "more than one token";
}

static int64_t mixer_parts(const mt_fusion *fusion, const mt_mixer_form *form)
{
    (void)fusion;
    (void)form;
    return MT_SUM_TASKS;
}

static bool any_width(int64_t cols)
{
    (void)cols;
    return true;
}

/* There is no fused attention here, since the plain kernel stores no score matrix either. */
static const mt_fusion fusion = {.mixer_obstacle = mixer_obstacle,
                                 .mixer_parts = mixer_parts,
                                 .stores_hidden = true,
                                 .takes_adaln = any_width,
                                 .widest_residual = INT64_MAX};

const mt_backend mt_cpu_backend = {
    .name = "cpu",
    .fusion = &fusion,
    .queue_depth = 0,
    .budgeted_workspace = 0,
    .workspace_bytes = workspace_bytes,
    .kept_bytes = mt_kept_weight_bytes,
    .open = open_device,
    .close = close_device,
    .describe = describe,
    .rounds_within = rounds_within,
    .reserve = reserve,
    .host_buffer = host_buffer,
    .new_fence = new_fence,
    .compile = compile,
    .recompile = recompile,
    .time_calls = time_calls,
    .sum_over_ranks = sum_over_ranks,
    .clear = clear,
    .copy_in = copy,
    .copy_out = copy,
    .launch = launch,
    .signal = pass_fence,
    .wait = pass_fence,
};
