#include "predict/outputs.h"

#include "model/classes.h"
#include "predict/finish.h"

static mt_status allocate_tokens(mt_outputs *o, mt_heap *heap, mt_error *err)
{
    const mt_setup *setup = o->setup;
    const mt_graph *graph = &setup->graphs[setup->forward_program];
    const mt_shape shape = graph->tensors[graph->outputs[setup->tokens_output].value.id].shape;
    const int64_t most = o->most_samples * setup->model_spec.layout.axes[shape.axis].most * shape.tokens;
    o->token_shape = shape;
    MT_NEW(heap, o->tokens, most * shape.cols, err);
    MT_NEW(heap, o->token_slots, most, err);
    MT_NEW(heap, o->token_samples, most, err);
    return MT_OK;
}

mt_status mt_outputs_start(mt_outputs *o, const mt_setup *setup, int64_t most_samples, mt_heap *heap,
                           mt_error *err)
{
    o->setup = setup;
    o->form = setup->model->exports.form(setup->model_state);
    o->most_samples = most_samples;
    MT_TRY(mt_allocate_predictions(setup, most_samples, heap, &o->all, err));
    MT_NEW(heap, o->element_samples, most_samples * o->form.most_elements, err);
    MT_NEW(heap, o->figures, MT_MAX_FIGURES * most_samples, err);
    MT_NEW(heap, o->names, most_samples, err);
    MT_NEW(heap, o->name_rooms, most_samples, err);
    if (o->form.classifies) {
        MT_NEW(heap, o->classes, most_samples, err);
        MT_NEW(heap, o->labels, most_samples, err);
        MT_NEW(heap, o->class_names, most_samples, err);
    }
    return setup->tokens_output < 0 ? MT_OK : allocate_tokens(o, heap, err);
}

static double *values_of_figure(const mt_outputs *o, size_t figure)
{
    return o->figures + (int64_t)figure * o->most_samples;
}

static void clear_figures(const mt_outputs *o)
{
    for (size_t figure = 0; figure < o->figure_names.count; figure++)
        for (int64_t i = 0; i < o->samples; i++)
            values_of_figure(o, figure)[i] = NAN;
}

static void set_class(const mt_outputs *o, int64_t at, int64_t predicted, int64_t label)
{
    o->classes[at] = predicted;
    o->labels[at] = label;
    o->class_names[at] = predicted >= 0 && o->form.class_names ? o->form.class_names[predicted] : "";
}

void mt_outputs_reset(mt_outputs *o, int64_t first, int64_t samples)
{
    o->first = first;
    o->samples = samples;
    o->all.elements = o->token_count = 0;
    clear_figures(o);
    for (int64_t i = 0; i < samples; i++)
        o->names[i] = mt_set_name(&o->setup->valid_set, first + i, o->name_rooms[i]);
    for (int64_t i = 0; o->classes && i < samples; i++)
        set_class(o, i, -1, -1);
}

static void add_figures(mt_outputs *o, const mt_prediction *p)
{
    if (o->figure_names.count == 0) {
        o->figure_names = o->last.figures;
        clear_figures(o);
    }
    for (size_t figure = 0; figure < o->figure_names.count; figure++)
        values_of_figure(o, figure)[p->sample - o->first] =
            mt_figure_value(p->figures, o->figure_names.items[figure].name);
}

static void add_tokens(mt_outputs *o, const mt_sample_outputs *sample)
{
    const mt_shape shape = o->token_shape;
    const int labels = o->setup->graphs[o->setup->forward_program].encoding.slots;
    memcpy(o->tokens + o->token_count * shape.cols, sample->outputs[o->setup->tokens_output],
           (size_t)mt_shape_values(shape, &sample->counts) * sizeof *o->tokens);
    for (int64_t element = 0; element < sample->counts.of[shape.axis]; element++) {
        const int32_t slot = labels ? ((const int32_t *)sample->inputs[labels])[element]
                                    : sample->identities[shape.axis][2 * element + 1];
        for (int64_t token = 0; token < shape.tokens; token++) {
            o->token_slots[o->token_count] = (int32_t)(slot * shape.tokens + token);
            o->token_samples[o->token_count++] = sample->index;
        }
    }
}

mt_prediction mt_outputs_add(mt_outputs *o, const mt_sample_outputs *sample)
{
    const int64_t values = o->all.elements * o->form.rows * o->form.cols;
    o->last.slots = o->all.slots + o->all.elements;
    o->last.values = o->all.values + values;
    o->last.precise = o->all.precise ? o->all.precise + values : NULL;
    o->last.sampled = o->all.sampled ? o->all.sampled + values * o->form.draws : NULL;
    const mt_prediction p =
        mt_finish_prediction(o->setup, sample, &o->last, o->name_rooms[sample->index - o->first]);
    for (int64_t element = 0; element < p.elements; element++)
        o->element_samples[o->all.elements++] = sample->index;
    add_figures(o, &p);
    if (o->classes)
        set_class(o, p.sample - o->first, (int64_t)mt_figure_value(p.figures, MT_CLASS_FIGURE),
                  (int64_t)mt_figure_value(p.figures, MT_LABEL_FIGURE));
    if (o->tokens)
        add_tokens(o, sample);
    return p;
}

mt_status mt_outputs_arrays(mt_outputs *o, const mt_arrays **out, mt_error *err)
{
    const mt_prediction_form *form = &o->form;
    const int64_t shape[] = {o->all.elements, form->is_flat ? form->cols : form->rows, form->cols};
    const int64_t token_shape[] = {o->token_count, o->token_shape.cols};
    mt_arrays *arrays = &o->arrays;
    mt_arrays_clear(arrays);
    MT_TRY(mt_arrays_set(arrays, form->name, form->is_precise ? MT_TYPE_FLOAT64 : MT_TYPE_FLOAT32,
                         form->is_flat ? 2 : 3, shape,
                         form->is_precise ? (const void *)o->all.precise : o->all.values, err));
    if (form->draws > 0)
        MT_TRY(mt_arrays_set(arrays, form->sampled_name, MT_TYPE_FLOAT32, 4,
                             (int64_t[]){o->all.elements, form->draws, form->rows, form->cols},
                             o->all.sampled, err));
    for (size_t figure = 0; figure < o->figure_names.count; figure++)
        MT_TRY(mt_arrays_set(arrays, o->figure_names.items[figure].name, MT_TYPE_FLOAT64, 1, &o->samples,
                             values_of_figure(o, figure), err));
    if (o->classes) {
        MT_TRY(mt_arrays_set(arrays, MT_CLASS_FIGURE, MT_TYPE_INT64, 1, &o->samples, o->classes, err));
        MT_TRY(mt_arrays_set(arrays, MT_LABEL_FIGURE, MT_TYPE_INT64, 1, &o->samples, o->labels, err));
    }
    MT_TRY(mt_arrays_set(arrays, "slot", MT_TYPE_INT32, 1, shape, o->all.slots, err));
    MT_TRY(mt_arrays_set(arrays, "sample", MT_TYPE_INT64, 1, shape, o->element_samples, err));
    MT_TRY(mt_arrays_set(arrays, "name", MT_TYPE_TEXT, 1, &o->samples, o->names, err));
    if (o->tokens) {
        MT_TRY(mt_arrays_set(arrays, "tokens", MT_TYPE_FLOAT32, 2, token_shape, o->tokens, err));
        MT_TRY(mt_arrays_set(arrays, "token_slot", MT_TYPE_INT32, 1, token_shape, o->token_slots, err));
        MT_TRY(mt_arrays_set(arrays, "token_sample", MT_TYPE_INT64, 1, token_shape, o->token_samples, err));
    }
    if (o->form.class_names)
        MT_TRY(mt_arrays_set(arrays, "class_name", MT_TYPE_TEXT, 1, &o->samples, o->class_names, err));
    *out = arrays;
    return MT_OK;
}
