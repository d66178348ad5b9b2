#include "train/outcome.h"

void mt_outcomes_start(mt_outcome_walk *walk, const mt_setup *setup, const mt_flight *flight)
{
    *walk = (mt_outcome_walk){setup, flight};
    mt_layout_place(&setup->blueprint.layout, &setup->ladder.buckets[flight->staged->bucket], walk->offsets);
}

static const int32_t *identities_of(const mt_outcome_walk *walk, int space)
{
    int input = walk->setup->blueprint.layout.spaces[space].identity;
    return (const int32_t *)(walk->flight->staged->buffer + walk->offsets[input]) +
           2 * walk->before.of[space];
}

const mt_outcome *mt_outcomes_next(mt_outcome_walk *walk)
{
    const mt_layout *layout = &walk->setup->blueprint.layout;
    const mt_graph *graph = &walk->setup->graphs[walk->flight->program];
    const mt_staged *staged = walk->flight->staged;
    mt_outcome *out = &walk->outcome;
    mt_counts_add(&walk->before, &out->counts);
    if (walk->before.of[MT_SAMPLES] == staged->counts.of[MT_SAMPLES])
        return NULL;
    out->index = staged->indices[walk->before.of[MT_SAMPLES]];
    out->source = mt_set_source(&walk->setup->valid_set, out->index);
    for (int s = 0; s < layout->space_count; s++) {
        int64_t count = 0;
        out->identities[s] = identities_of(walk, s);
        while (walk->before.of[s] + count < staged->counts.of[s] &&
               out->identities[s][2 * count] == out->identities[MT_SAMPLES][0])
            count++;
        out->counts.of[s] = count;
    }
    for (int i = 0; i < layout->input_count; i++) {
        const mt_input *input = &layout->inputs[i];
        out->inputs[i] = staged->buffer + walk->offsets[i] +
                         mt_shape_values(input->shape, &walk->before) * mt_dtype_bytes(input->type);
    }
    for (int i = 0; i < graph->output_count; i++)
        out->outputs[i] = walk->flight->outputs[i] +
                          mt_shape_values(graph->tensors[graph->outputs[i].value.id].shape, &walk->before);
    return out;
}

void mt_totals_judge(mt_totals *totals, const mt_setup *setup, const mt_flight *flight)
{
    const mt_blueprint *blueprint = &setup->blueprint;
    mt_totals_add(totals, blueprint, flight->staged, flight->report);
    if (!setup->model->predicting.measure)
        return;
    mt_outcome_walk walk;
    mt_outcomes_start(&walk, setup, flight);
    for (const mt_outcome *outcome; (outcome = mt_outcomes_next(&walk));) {
        double numbers[MT_MAX_METRICS] = {0};
        const double *next = numbers;
        setup->model->predicting.measure(setup->model_state, outcome, numbers);
        for (int m = 0; m < blueprint->metric_count; m++)
            if (blueprint->metrics[m].numerator_tally == MT_SUMMED_ON_HOST)
                totals->sums[m] += *next++;
    }
}
