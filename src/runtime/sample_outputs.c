#include "runtime/sample_outputs.h"

const mt_sample_outputs *mt_sample_iterator_next(mt_sample_iterator *iterator)
{
    const mt_layout *layout = &iterator->setup->model_spec.layout;
    const mt_graph *graph = &iterator->setup->graphs[iterator->batch->work.program];
    const mt_staged *staged = iterator->batch->staged;
    mt_sample_outputs *out = &iterator->sample;
    mt_counts_add(&iterator->before, &out->counts);
    if (iterator->before.of[MT_SAMPLES] == staged->counts.of[MT_SAMPLES])
        return NULL;
    int64_t offsets[MT_MAX_INPUTS];
    mt_layout_place(layout, &staged->capacity, offsets);
    out->index = staged->indices[iterator->before.of[MT_SAMPLES]];
    out->source = mt_set_source(&iterator->setup->valid_set, out->index);
    for (int s = 0; s < layout->axis_count; s++) {
        int64_t count = 0;
        out->identities[s] = (const int32_t *)(staged->buffer + offsets[layout->axes[s].identity]) +
                             2 * iterator->before.of[s];
        while (iterator->before.of[s] + count < staged->counts.of[s] &&
               out->identities[s][2 * count] == out->identities[MT_SAMPLES][0])
            count++;
        out->counts.of[s] = count;
    }
    for (int i = 0; i < layout->input_count; i++) {
        const mt_input *input = &layout->inputs[i];
        out->inputs[i] = staged->buffer + offsets[i] +
                         mt_shape_values(input->shape, &iterator->before) * mt_dtype_bytes(input->type);
    }
    for (int i = 0; i < graph->output_count; i++)
        out->outputs[i] =
            iterator->batch->outputs[i] +
            mt_shape_values(graph->tensors[graph->outputs[i].value.id].shape, &iterator->before);
    return out;
}

void mt_totals_add_validation(mt_totals *totals, const mt_setup *setup, const mt_in_flight_batch *batch)
{
    const mt_model_spec *model_spec = &setup->model_spec;
    mt_totals_add(totals, model_spec, batch->staged, batch->report);
    if (!setup->model->metrics.measure)
        return;
    mt_sample_iterator iterator = {setup, batch};
    for (const mt_sample_outputs *sample; (sample = mt_sample_iterator_next(&iterator));) {
        double numbers[2 * MT_MAX_METRICS] = {0};
        const double *next = numbers;
        setup->model->metrics.measure(setup->model_state, sample, numbers);
        for (int m = 0; m < model_spec->metric_count; m++) {
            if (model_spec->metrics[m].numerator_counter == MT_SUMMED_ON_HOST)
                totals->sums[m] += *next++;
            if (mt_is_counted_on_host(&model_spec->metrics[m]))
                totals->counts[m] += *next++;
        }
    }
}
