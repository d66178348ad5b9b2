#include "predict/finish.h"

mt_status mt_check_model_predicts(const mt_model *model, mt_error *err)
{
    if (model->exports.form && model->exports.finish)
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT, "model %s makes no predictions: eval gives its metrics", model->name);
}

mt_status mt_allocate_predictions(const mt_setup *setup, int64_t samples, mt_heap *heap,
                                  mt_prediction_buffer *buffer, mt_error *err)
{
    const mt_prediction_form form = setup->model->exports.form(setup->model_state);
    const int64_t elements = samples * form.most_elements;
    MT_NEW(heap, buffer->slots, elements, err);
    MT_NEW(heap, buffer->values, elements * form.rows * form.cols, err);
    if (form.is_precise)
        MT_NEW(heap, buffer->precise, elements * form.rows * form.cols, err);
    if (form.draws > 0)
        MT_NEW(heap, buffer->sampled, elements * form.draws * form.rows * form.cols, err);
    return MT_OK;
}

mt_prediction mt_finish_prediction(const mt_setup *setup, const mt_sample_outputs *sample,
                                   mt_prediction_buffer *buffer, char room[MT_SAMPLE_NAME_BYTES])
{
    const mt_prediction_form form = setup->model->exports.form(setup->model_state);
    buffer->elements = 0;
    buffer->figures.count = 0;
    setup->model->exports.finish(setup->model_state, sample, buffer);
    for (int64_t i = 0; buffer->precise && i < buffer->elements * form.rows * form.cols; i++)
        buffer->values[i] = (float)buffer->precise[i];
    return (mt_prediction){.sample = sample->index,
                           .name = mt_set_name(&setup->valid_set, sample->index, room),
                           .elements = buffer->elements,
                           .rows = form.rows,
                           .cols = form.cols,
                           .slots = buffer->slots,
                           .values = buffer->values,
                           .figures = mt_figures_of(&buffer->figures),
                           .precise = buffer->precise,
                           .draws = form.draws,
                           .sampled = buffer->sampled};
}
