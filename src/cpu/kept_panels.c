#include "cpu/kept_panels.h"

#include "cpu/tiles.h"

enum { HEADER_BYTES = 128 }; /* an mt_kept_weight, in whole cache lines */
_Static_assert(sizeof(mt_kept_weight) <= HEADER_BYTES, "the panels would overlap their entry");

int64_t mt_kept_weight_bytes(int64_t outputs, int64_t inputs)
{
    return HEADER_BYTES + mt_panel_floats(inputs, outputs) * (int64_t)sizeof(float);
}

static uintptr_t end_of(const mt_view *view)
{
    return (uintptr_t)view->data + (uintptr_t)mt_view_bytes(view);
}

static mt_kept_weight *add_weight(mt_kept_panels *kept, const mt_view *weight)
{
    const int64_t bytes = mt_kept_weight_bytes(weight->tokens, weight->cols);
    if (bytes > kept->room_bytes)
        return NULL;
    mt_kept_weight *entry = (void *)kept->room;
    *entry = (mt_kept_weight){*weight, kept->first, (void *)(kept->room + HEADER_BYTES)};
    if (!kept->first || (uintptr_t)weight->data < kept->begin)
        kept->begin = (uintptr_t)weight->data;
    if (end_of(weight) > kept->end)
        kept->end = end_of(weight);
    kept->first = entry;
    kept->room += bytes;
    kept->room_bytes -= bytes;
    return entry;
}

mt_kept_weight *mt_kept_panels_of(mt_kept_panels *kept, const mt_call *call)
{
    if (call->op != MT_OP_LINEAR)
        return NULL;
    const mt_view *weight = &call->in[1];
    for (mt_kept_weight *entry = kept->first; entry; entry = entry->next)
        if (entry->source.data == weight->data && entry->source.tokens == weight->tokens &&
            entry->source.cols == weight->cols && entry->source.type == weight->type)
            return entry;
    return add_weight(kept, weight);
}

void mt_kept_panels_outdate(mt_kept_panels *kept, const void *memory, int64_t bytes)
{
    const uintptr_t begin = (uintptr_t)memory;
    const uintptr_t end = begin + (uintptr_t)bytes;
    if (begin >= kept->end || end <= kept->begin)
        return;
    for (mt_kept_weight *entry = kept->first; entry; entry = entry->next)
        if (begin < end_of(&entry->source) && end > (uintptr_t)entry->source.data)
            entry->is_current = false;
}
