#include "trial/rig.h"

static mt_status make_room(mt_rig *rig, const mt_case *spec, mt_dtype activation, int threads, mt_error *err)
{
    mt_trial trial;
    mt_status status = mt_trial_open(&trial, spec, activation, rig->backend->fusion, err);
    rig->image_bytes = mt_max(rig->image_bytes, trial.bytes);
    for (int i = 0; status == MT_OK && i < trial.list.count; i++) {
        int64_t bytes = rig->backend->workspace_bytes(&trial.list.calls[i], threads);
        rig->workspace_bytes = mt_max(rig->workspace_bytes, mt_round_up(bytes, MT_ALIGNMENT));
    }
    mt_trial_free(&trial);
    return status == MT_OK ? MT_OK : mt_error_prefix(err, "case \"%s\"", spec->name);
}

static mt_status start(mt_rig *rig, const mt_device_options *options, const mt_case *cases, int count,
                       mt_error *err)
{
    const mt_backend *backend = rig->backend;
    for (int i = 0; i < count; i++) {
        MT_TRY(make_room(rig, &cases[i], MT_F32, options->threads, err));
        MT_TRY(make_room(rig, &cases[i], MT_BF16, options->threads, err));
    }
    void *arena = NULL;
    void *after = NULL;
    MT_TRY(backend->open(&rig->device, options, err));
    mt_reservation wanted = {.bytes = rig->image_bytes + rig->workspace_bytes,
                             .workspace_bytes = rig->workspace_bytes};
    MT_TRY(backend->reserve(rig->device, &wanted, &arena, err));
    MT_TRY(backend->host_buffer(rig->device, rig->image_bytes, &after, err));
    rig->arena = arena;
    rig->after = after;
    return backend->new_fence(rig->device, &rig->fence, err);
}

mt_status mt_rig_open(mt_rig *rig, const mt_backend *backend, const mt_device_options *options,
                      const mt_case *cases, int count, mt_error *err)
{
    *rig = (mt_rig){.backend = backend};
    mt_status status = start(rig, options, cases, count, err);
    if (status != MT_OK)
        mt_rig_close(rig);
    return status;
}

void mt_rig_close(mt_rig *rig)
{
    if (rig->device)
        rig->backend->close(rig->device);
    rig->device = NULL;
    mt_heap_free(&rig->heap);
}

/* The copy lasts as long as the device, and its views point into the arena. */
static mt_status copy_call(mt_rig *rig, const mt_trial *trial, const mt_call *call, mt_call *copy,
                           mt_error *err)
{
    mt_view *views;
    MT_NEW(&rig->heap, views, call->in_count + call->out_count, err);
    for (int i = 0; i < call->in_count + call->out_count; i++) {
        const mt_view *view = i < call->in_count ? &call->in[i] : &call->out[i - call->in_count];
        views[i] = mt_trial_view_in(trial, view, rig->arena);
        views[i].last_use = false; /* everything is read back */
    }
    *copy = *call;
    copy->name = trial->spec->name;
    copy->in = views;
    copy->out = views + call->in_count;
    return MT_OK;
}

static mt_status run_calls(mt_rig *rig, const mt_trial *trial, const mt_call *calls, int count, mt_error *err)
{
    const mt_backend *backend = rig->backend;
    mt_executable *executable = NULL;
    if (trial->bytes > rig->image_bytes)
        return mt_fail(err, MT_INTERNAL, "the rig was not opened for case \"%s\"", trial->spec->name);
    mt_call *copies;
    MT_NEW(&rig->heap, copies, count, err);
    for (int i = 0; i < count; i++)
        MT_TRY(copy_call(rig, trial, &calls[i], &copies[i], err));
    MT_TRY(backend->compile(rig->device, copies, count, &executable, err));
    memcpy(rig->after, trial->image, (size_t)trial->bytes);
    MT_TRY(backend->copy_in(rig->device, rig->arena, rig->after, trial->bytes, err));
    MT_TRY(backend->launch(rig->device, executable, err));
    MT_TRY(backend->copy_out(rig->device, rig->after, rig->arena, trial->bytes, err));
    MT_TRY(backend->signal(rig->device, rig->fence, err));
    return backend->wait(rig->device, rig->fence, err);
}

mt_status mt_rig_run(mt_rig *rig, const mt_trial *trial, const mt_call *call, mt_error *err)
{
    return run_calls(rig, trial, call, 1, err);
}

mt_status mt_rig_run_all(mt_rig *rig, const mt_trial *trial, mt_error *err)
{
    return run_calls(rig, trial, trial->list.calls, trial->list.count, err);
}
