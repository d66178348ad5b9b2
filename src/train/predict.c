#include "train/predict.h"

#include "base/c_locale.h"
#include "runtime/pass.h"
#include "runtime/sample_outputs.h"
#include "train/skips.h"

typedef struct predicting {
    mt_run *run;
    mt_receiver *receiver;
    void *user;
} predicting;

mt_status mt_check_can_predict(const mt_run *run, mt_error *err)
{
    const mt_model *model = run->setup->model;
    if (!run->engine->valid_loader)
        return mt_fail(err, MT_BAD_INPUT, "valid_set_list is not set, so there is nothing to predict for");
    if (!model->exports.form || !model->exports.finish)
        return mt_fail(err, MT_BAD_INPUT, "model %s makes no predictions: eval gives its metrics",
                       model->name);
    return MT_OK;
}

mt_status mt_predict_prepare(mt_run *run, mt_error *err)
{
    if (mt_check_can_predict(run, &(mt_error){MT_OK}) != MT_OK)
        return MT_OK;
    mt_prediction_form form = run->setup->model->exports.form(run->setup->model_state);
    MT_NEW(&run->heap, run->buffer.slots, form.most_elements, err);
    MT_NEW(&run->heap, run->buffer.values, form.most_elements * form.rows * form.cols, err);
    if (form.is_precise)
        MT_NEW(&run->heap, run->buffer.precise, form.most_elements * form.rows * form.cols, err);
    return MT_OK;
}

static mt_status call_receiver(const predicting *p, const mt_prediction *prediction, mt_error *err)
{
    MT_IN_HOST_LOCALE;
    return p->receiver(p->user, prediction, err);
}

static mt_status hand_over(void *owner, const mt_in_flight_batch *batch, mt_error *err)
{
    const predicting *p = owner;
    const mt_setup *setup = p->run->setup;
    mt_prediction_form form = setup->model->exports.form(setup->model_state);
    mt_prediction_buffer *f = &p->run->buffer;
    mt_sample_iterator iterator = {setup, batch};
    MT_TRY(mt_note_bad_samples(p->run, batch, err));
    mt_totals_add_validation(&p->run->valid_totals, setup, batch);
    for (const mt_sample_outputs *sample; (sample = mt_sample_iterator_next(&iterator));) {
        char room[MT_SAMPLE_NAME_BYTES];
        f->elements = 0;
        f->figures.count = 0;
        setup->model->exports.finish(setup->model_state, sample, f);
        for (int64_t i = 0; f->precise && i < f->elements * form.rows * form.cols; i++)
            f->values[i] = (float)f->precise[i];
        mt_prediction out = {sample->index, mt_set_name(&setup->valid_set, sample->index, room),
                             f->elements,   form.rows,
                             form.cols,     f->slots,
                             f->values,     mt_figures_of(&f->figures),
                             f->precise};
        MT_TRY(call_receiver(p, &out, err));
    }
    return MT_OK;
}

mt_status mt_run_predict(mt_run *run, mt_receiver *receiver, void *user, mt_error *err)
{
    MT_IN_C_LOCALE;
    MT_TRY(mt_check_can_predict(run, err));
    MT_TRY(mt_refresh_validation(run->engine, err));
    predicting p = {run, receiver, user};
    mt_pass pass = {{run->setup->forward_program, hand_over, &p, run->queued_steps - 1, .fetches = true}};
    run->valid_totals = (mt_totals){0};
    mt_status status = mt_submit_pass(run->engine, &pass, err);
    if (pass.end == MT_PASS_FAILED)
        return status;
    /* The samples before a bad one are still handed over. */
    mt_error bad_sample = status == MT_OK ? (mt_error){MT_OK} : *err;
    MT_TRY(mt_engine_drain(run->engine, err));
    if (status != MT_OK)
        *err = bad_sample;
    return status;
}
