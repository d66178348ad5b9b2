#include "train/masks.h"

static bool uses_masks(const mt_graph *graph)
{
    for (const mt_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (node->attributes.rate > 0 || node->attributes.path_rate > 0)
            return true;
    return false;
}

void mt_log_if_masks_differ(const mt_setup *setup)
{
    const json_t *recorded = json_object_get(setup->start.recipe, MT_MASKS_KEY);
    long long version = recorded ? json_integer_value(recorded) : 1;
    /* A checkpoint that was converted from another program has no `data`, and never had our masks. */
    bool is_ours = json_object_get(setup->start.recipe, "data") != NULL;
    if (is_ours && version != MT_MASK_VERSION && uses_masks(&setup->graphs[setup->gradient_program]))
        mt_log(&setup->options.logger,
               "the dropout masks have changed since %s was written, from version %lld to %d: the rates "
               "are the same, but dropout and drop path now drop other values than that release would",
               setup->start.path, version, MT_MASK_VERSION);
}
