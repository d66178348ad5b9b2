#include "runtime/sample_outputs.h"

void mt_sample_iterator_start(mt_sample_iterator *walk, const mt_setup *setup,
                              const mt_in_flight_batch *batch)
{
    *walk = (mt_sample_iterator){setup, batch};
    mt_layout_place(&setup->model_spec.layout, &setup->buckets.capacities[batch->staged->bucket],
                    walk->offsets);
}

static const int32_t *identities_of(const mt_sample_iterator *walk, int axis)
{
    int input = walk->setup->model_spec.layout.axes[axis].identity;
    return (const int32_t *)(walk->batch->staged->buffer + walk->offsets[input]) + 2 * walk->before.of[axis];
}

const mt_sample_outputs *mt_sample_iterator_next(mt_sample_iterator *walk)
{
    const mt_layout *layout = &walk->setup->model_spec.layout;
    const mt_graph *graph = &walk->setup->graphs[walk->batch->program];
    const mt_staged *staged = walk->batch->staged;
    mt_sample_outputs *out = &walk->sample;
    mt_counts_add(&walk->before, &out->counts);
    if (walk->before.of[MT_SAMPLES] == staged->counts.of[MT_SAMPLES])
        return NULL;
    out->index = staged->indices[walk->before.of[MT_SAMPLES]];
    out->source = mt_set_source(&walk->setup->valid_set, out->index);
    for (int s = 0; s < layout->axis_count; s++) {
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
        out->outputs[i] = walk->batch->outputs[i] +
                          mt_shape_values(graph->tensors[graph->outputs[i].value.id].shape, &walk->before);
    return out;
}

void mt_totals_judge(mt_totals *totals, const mt_setup *setup, const mt_in_flight_batch *batch)
{
    const mt_model_spec *model_spec = &setup->model_spec;
    mt_totals_add(totals, model_spec, batch->staged, batch->report);
    if (!setup->model->predicting.measure)
        return;
    mt_sample_iterator walk;
    mt_sample_iterator_start(&walk, setup, batch);
    for (const mt_sample_outputs *sample; (sample = mt_sample_iterator_next(&walk));) {
        double numbers[MT_MAX_METRICS] = {0};
        const double *next = numbers;
        setup->model->predicting.measure(setup->model_state, sample, numbers);
        for (int m = 0; m < model_spec->metric_count; m++)
            if (model_spec->metrics[m].numerator_counter == MT_SUMMED_ON_HOST)
                totals->sums[m] += *next++;
    }
}
