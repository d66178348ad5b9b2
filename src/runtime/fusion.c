#include "runtime/fusion.h"

#include <stdio.h>

enum { REASON_BYTES = 160 };

mt_fusion mt_fusion_for(const mt_backend *backend, const mt_device *device, int64_t multiprocessors)
{
    mt_fusion fusion = *backend->fusion;
    if (device && backend->multiprocessors)
        multiprocessors = backend->multiprocessors(device);
    if (multiprocessors > 0)
        fusion.multiprocessors = multiprocessors;
    return fusion;
}

/* All of a job's programs have the same Mixer layers, so the first stands for the rest. */
static const mt_mixer_layer *layers_of(const mt_setup *setup)
{
    return setup->graphs[0].mixer_layers;
}

typedef struct tally {
    int layers, fused;
} tally;

static tally count_layers(const mt_setup *setup)
{
    tally count = {0};
    for (const mt_mixer_layer *layer = layers_of(setup); layer; layer = layer->next) {
        count.layers++;
        count.fused += layer->is_fused;
    }
    return count;
}

/* Why the layer is not fused; "" if it is. */
static void find_reason(const mt_setup *setup, const mt_mixer_layer *layer, char reason[REASON_BYTES])
{
    const char *obstacle = setup->fusion.mixer_obstacle(&layer->form);
    if (layer->is_fused)
        *reason = '\0';
    else if (!setup->config.use_fusion)
        snprintf(reason, REASON_BYTES, "use_fusion is false");
    else if (obstacle)
        snprintf(reason, REASON_BYTES, "a fused Mixer needs %s", obstacle);
    else
        snprintf(reason, REASON_BYTES, "a fused kernel failed the start-up check");
}

/* Finds the layer's reason. If it is the first layer that is not fused for that reason, returns how many
 * share it, and otherwise 0. */
static int count_if_first(const mt_setup *setup, const mt_mixer_layer *layer, char reason[REASON_BYTES])
{
    int count = 0;
    find_reason(setup, layer, reason);
    for (const mt_mixer_layer *other = layers_of(setup); other && *reason; other = other->next) {
        char others[REASON_BYTES];
        find_reason(setup, other, others);
        if (strcmp(reason, others) == 0 && count++ == 0 && other != layer)
            return 0;
    }
    return count;
}

void mt_log_fusion(const mt_setup *setup)
{
    const mt_logger *logger = &setup->options.logger;
    tally count = count_layers(setup);
    if (count.layers > 0)
        mt_log(logger, "%d of %d Mixer layers are fused", count.fused, count.layers);
    for (const mt_mixer_layer *layer = layers_of(setup); layer; layer = layer->next) {
        const mt_mixer_form *form = &layer->form;
        char reason[REASON_BYTES];
        int sharing = count_if_first(setup, layer, reason);
        if (sharing > 0)
            mt_log(logger,
                   "%d not fused, because %s. The first is %s: %lld tokens of %lld channels, to %lld hidden "
                   "units, to %lld %s",
                   sharing, reason, layer->name, (long long)form->tokens, (long long)form->cols,
                   (long long)form->hidden, (long long)form->out, form->over_tokens ? "tokens" : "channels");
    }
}

void mt_add_fusion_figures(const mt_setup *setup, mt_figure_list *figures)
{
    tally count = count_layers(setup);
    mt_figure_add(figures, "mixer_layers", count.layers);
    mt_figure_add(figures, "fused_mixer_layers", count.fused);
}

static json_t *describe_reasons(const mt_setup *setup)
{
    json_t *reasons = json_array();
    for (const mt_mixer_layer *layer = layers_of(setup); layer; layer = layer->next) {
        char reason[REASON_BYTES];
        int sharing = count_if_first(setup, layer, reason);
        if (sharing > 0)
            json_array_append_new(reasons, json_pack("{s:i, s:s, s:s}", "layers", sharing, "first",
                                                     layer->name, "reason", reason));
    }
    return reasons;
}

static int count_fused_nodes(const mt_graph *graph)
{
    int count = 0;
    for (int n = 0; n < graph->node_count; n++)
        count += mt_ops[graph->nodes[n].op].is_fused;
    return count;
}

json_t *mt_describe_fusion(const mt_setup *setup)
{
    const mt_fusion_verdict *verdict = &setup->fusion_verdict;
    tally count = count_layers(setup);
    int fused_ops = count_fused_nodes(&setup->graphs[0]);
    bool is_on = count.layers > 0 ? count.fused > 0 : fused_ops > 0;
    return json_pack("{s:b, s:i, s:i, s:o, s:i, s:i, s:o?, s:s?}", "on", is_on, "mixer_layers", count.layers,
                     "fused_mixer_layers", count.fused, "not_fused", describe_reasons(setup), "fused_ops",
                     fused_ops, "cases_checked", verdict->cases, "largest_error",
                     verdict->cases > 0 ? json_real(verdict->error) : NULL, "mismatch",
                     *verdict->mismatch ? verdict->mismatch : NULL);
}
