#include "opcheck/runner.h"

static mt_status make_room(mt_op_runner *runner, const mt_case *spec, mt_dtype activation, int threads,
                           mt_error *err)
{
    mt_op_check check;
    mt_status status = mt_op_check_open(&check, spec, activation, runner->backend->fusion, err);
    runner->host_copy_bytes = mt_max(runner->host_copy_bytes, check.bytes);
    for (int i = 0; status == MT_OK && i < check.list.count; i++) {
        int64_t bytes = runner->backend->workspace_bytes(&check.list.calls[i], threads);
        runner->workspace_bytes = mt_max(runner->workspace_bytes, mt_round_up(bytes, MT_ALIGNMENT));
    }
    mt_op_check_free(&check);
    return status == MT_OK ? MT_OK : mt_error_prefix(err, "case \"%s\"", spec->name);
}

static mt_status start(mt_op_runner *runner, const mt_device_options *options, mt_error *err)
{
    const mt_backend *backend = runner->backend;
    void *arena = NULL;
    void *after = NULL;
    MT_TRY(backend->open(&runner->device, options, err));
    mt_reservation wanted = {.bytes = runner->host_copy_bytes + runner->workspace_bytes,
                             .workspace_bytes = runner->workspace_bytes};
    MT_TRY(backend->reserve(runner->device, &wanted, &arena, err));
    MT_TRY(backend->host_buffer(runner->device, runner->host_copy_bytes, &after, err));
    runner->arena = arena;
    runner->after = after;
    return backend->new_fence(runner->device, &runner->fence, err);
}

mt_status mt_op_runner_reopen(mt_op_runner *runner, const mt_device_options *options, mt_error *err)
{
    mt_status status = start(runner, options, err);
    if (status != MT_OK)
        mt_op_runner_close(runner);
    return status;
}

mt_status mt_op_runner_open(mt_op_runner *runner, const mt_backend *backend, const mt_device_options *options,
                            const mt_case *cases, int count, mt_error *err)
{
    *runner = (mt_op_runner){.backend = backend};
    for (int i = 0; i < count; i++) {
        MT_TRY(make_room(runner, &cases[i], MT_F32, options->threads, err));
        MT_TRY(make_room(runner, &cases[i], MT_BF16, options->threads, err));
    }
    runner->is_sized = true;
    return mt_op_runner_reopen(runner, options, err);
}

void mt_op_runner_close(mt_op_runner *runner)
{
    if (runner->device)
        runner->backend->close(runner->device);
    runner->device = NULL;
    mt_heap_free(&runner->heap);
}

/* Copy a call, with views that point into the device's arena. The copy lasts as long as the device. */
static mt_status copy_call(mt_op_runner *runner, const mt_op_check *check, const mt_call *call, mt_call *copy,
                           mt_error *err)
{
    mt_view *views;
    MT_NEW(&runner->heap, views, call->in_count + call->out_count, err);
    for (int i = 0; i < call->in_count + call->out_count; i++) {
        const mt_view *view = i < call->in_count ? &call->in[i] : &call->out[i - call->in_count];
        views[i] = mt_op_check_view_in(check, view, runner->arena);
        views[i].last_use = false; /* everything is read back */
    }
    *copy = *call;
    copy->name = check->spec->name;
    copy->in = views;
    copy->out = views + call->in_count;
    return MT_OK;
}

static mt_status copy_group(mt_op_runner *runner, const mt_op_check *check, const mt_call *call,
                            mt_call *copy, mt_error *err)
{
    for (; call->next; call = call->next) {
        mt_call *next;
        MT_NEW(&runner->heap, next, 1, err);
        MT_TRY(copy_call(runner, check, call, copy, err));
        copy->next = next;
        copy = next;
    }
    return copy_call(runner, check, call, copy, err);
}

static mt_status run_calls(mt_op_runner *runner, const mt_op_check *check, const mt_call *calls, int count,
                           mt_error *err)
{
    const mt_backend *backend = runner->backend;
    mt_executable *executable = NULL;
    if (check->bytes > runner->host_copy_bytes)
        return mt_fail(err, MT_INTERNAL, "the op runner was not opened for case \"%s\"", check->spec->name);
    mt_call *copies;
    MT_NEW(&runner->heap, copies, count, err);
    for (int i = 0; i < count; i++)
        MT_TRY(copy_group(runner, check, &calls[i], &copies[i], err));
    MT_TRY(backend->compile(runner->device, copies, count, &executable, err));
    memcpy(runner->after, check->host_copy, (size_t)check->bytes);
    MT_TRY(backend->copy_in(runner->device, runner->arena, runner->after, check->bytes, err));
    MT_TRY(backend->launch(runner->device, executable, err));
    MT_TRY(backend->copy_out(runner->device, runner->after, runner->arena, check->bytes, err));
    MT_TRY(backend->signal(runner->device, runner->fence, err));
    return backend->wait(runner->device, runner->fence, err);
}

mt_status mt_op_runner_run(mt_op_runner *runner, const mt_op_check *check, const mt_call *call, mt_error *err)
{
    return run_calls(runner, check, call, 1, err);
}

mt_status mt_op_runner_run_all(mt_op_runner *runner, const mt_op_check *check, mt_error *err)
{
    return run_calls(runner, check, check->list.calls, check->list.count, err);
}
