/* sim_guards.c - tell the GPU stand-in where each call's tensors are, and when they die.
 *
 * To CUDA the arena is one allocation. The linker puts this function around mt_cuda_enqueue, so a
 * kernel that strays into a neighbouring tensor, or reads a dead one, is caught all the same.
 *
 * MT_SPOILT_RESULT=OP:INDEX stands for a faulty kernel: it overwrites the first row of that result. */
#include "cuda/enqueue.h"
#include "cuda/status.h"
#include "gpusim/gpusim.h"
#include "graph/traffic.h"

#include <stdio.h>
#include <stdlib.h>

mt_status __real_mt_cuda_enqueue(const mt_choices *choices, const mt_call *call, mt_error *err);
mt_status __wrap_mt_cuda_enqueue(const mt_choices *choices, const mt_call *call, mt_error *err);

static const mt_view *view_at(const mt_call *call, int index)
{
    return index < call->in_count ? &call->in[index] : &call->out[index - call->in_count];
}

static mt_status spoil_if_asked(const mt_choices *choices, const mt_call *call, mt_error *err)
{
    enum { THREE_QUARTERS = 0x3f }; /* as each byte of a float or of a bf16 value */
    const char *wanted = getenv("MT_SPOILT_RESULT");
    for (int i = 0; wanted && i < call->out_count; i++) {
        const mt_view *result = &call->out[i];
        char name[64];
        snprintf(name, sizeof name, "%s:%d", call->op_name, i);
        size_t bytes = mt_values(result) > 0 ? (size_t)(result->cols * mt_dtype_bytes(result->type)) : 0;
        if (strcmp(name, wanted) == 0)
            MT_CUDA_TRY(cudaMemsetAsync(result->data, THREE_QUARTERS, bytes, choices->on->queue.stream),
                        "spoiling a result", err);
    }
    return MT_OK;
}

static void declare_access(const mt_call *group)
{
    enum { MOST_RANGES = MT_MAX_GROUPED_SUMS * (MT_MAX_OPERANDS + MT_MAX_RESULTS) };
    gpusim_range ranges[MOST_RANGES];
    int count = 0;
    for (const mt_call *call = group; call; call = call->next) {
        uint32_t unread = mt_unread_inputs(call);
        for (int i = 0; i < call->in_count + call->out_count; i++) {
            const mt_view *view = view_at(call, i);
            if (mt_view_bytes(view) > 0 && (unread >> i & 1) == 0)
                ranges[count++] =
                    (gpusim_range){view->data, (size_t)mt_view_bytes(view), i >= call->in_count};
        }
    }
    gpusim_declare_access(count > 0 ? ranges : NULL, count);
}

static mt_status poison_dead_tensors(const mt_choices *choices, const mt_call *call, mt_error *err)
{
    for (int i = 0; i < call->in_count + call->out_count; i++) {
        const mt_view *view = view_at(call, i);
        if (view->last_use && mt_view_bytes(view) > 0 &&
            gpusim_enqueue_poison(choices->on->queue.stream, view->data, (size_t)mt_view_bytes(view)) !=
                cudaSuccess)
            return mt_fail(err, MT_INTERNAL, "the stand-in cannot poison a dead tensor: %s",
                           gpusim_last_fault());
    }
    return MT_OK;
}

mt_status __wrap_mt_cuda_enqueue(const mt_choices *choices, const mt_call *call, mt_error *err)
{
    declare_access(call);
    mt_status status = __real_mt_cuda_enqueue(choices, call, err);
    gpusim_declare_access(NULL, 0);
    MT_TRY(status);
    for (; call; call = call->next) {
        MT_TRY(spoil_if_asked(choices, call, err));
        MT_TRY(poison_dead_tensors(choices, call, err));
    }
    return MT_OK;
}

/* The back end works round an algorithm that is refused, which must not hide a fault of its own. */
__attribute__((destructor)) static void fail_after_any_fault(void)
{
    enum { EXIT_FAULTED = 98 };
    if (gpusim_read_counters().faults > 0 && gpusim_settings()->fail_call == 0)
        _Exit(EXIT_FAULTED);
}
