/* predict.c - run the forward program over the validation set, and hand its output over sample by sample. */
#include "runtime/sample_outputs.h"
#include "train/run.h"

typedef struct predicting {
    mt_run *run;
    mt_receiver *receiver;
    void *user;
} predicting;

mt_status mt_predict_prepare(mt_run *run, mt_error *err)
{
    if (run->setup.forward_program < 0)
        return MT_OK;
    mt_prediction_form form = run->setup.model->predicting.form(run->setup.model_state);
    MT_NEW(&run->heap, run->buffer.slots, form.most_elements, err);
    MT_NEW(&run->heap, run->buffer.values, form.most_elements * form.rows * form.cols, err);
    if (form.is_precise)
        MT_NEW(&run->heap, run->buffer.precise, form.most_elements * form.rows * form.cols, err);
    return MT_OK;
}

static mt_status hand_over(void *owner, const mt_in_flight_batch *batch, mt_error *err)
{
    const predicting *p = owner;
    const mt_setup *setup = &p->run->setup;
    mt_prediction_form form = setup->model->predicting.form(setup->model_state);
    mt_prediction_buffer *f = &p->run->buffer;
    mt_sample_iterator walk;
    MT_TRY(mt_note_bad_samples(p->run, batch, err));
    mt_totals_judge(&p->run->valid_totals, setup, batch);
    mt_sample_iterator_start(&walk, setup, batch);
    for (const mt_sample_outputs *sample; (sample = mt_sample_iterator_next(&walk));) {
        char room[MT_SAMPLE_NAME_BYTES];
        f->elements = 0;
        f->figures.count = 0;
        setup->model->predicting.finish(setup->model_state, sample, f);
        for (int64_t i = 0; f->precise && i < f->elements * form.rows * form.cols; i++)
            f->values[i] = (float)f->precise[i];
        mt_prediction out = {sample->index, mt_set_name(&setup->valid_set, sample->index, room),
                             f->elements,   form.rows,
                             form.cols,     f->slots,
                             f->values,     mt_figures_of(&f->figures),
                             f->precise};
        MT_TRY(p->receiver(p->user, &out, err));
    }
    return MT_OK;
}

static mt_status run_epoch(mt_run *run, mt_error *err)
{
    mt_in_flight_batch batch = {run->setup.forward_program, run->engine.valid_loader,
                                .step = run->queued_steps - 1, .fetches = true};
    for (bool done = false; !done;) {
        mt_error bad_sample;
        if (mt_engine_take(&batch, &bad_sample) != MT_OK) {
            MT_TRY(mt_engine_drain(&run->engine, err));
            *err = bad_sample;
            return mt_setup_explain(&run->setup, err->status, err);
        }
        done = batch.staged->ends_epoch;
        MT_TRY(mt_engine_submit(&run->engine, &batch, err));
    }
    return mt_engine_drain(&run->engine, err);
}

mt_status mt_run_predict(mt_run *run, mt_receiver *receiver, void *user, mt_error *err)
{
    mt_engine *engine = &run->engine;
    if (!engine->valid_loader)
        return mt_fail(err, MT_BAD_INPUT, "valid_set_list is not set, so there is nothing to predict for");
    MT_TRY(mt_engine_drain(engine, err));
    MT_TRY(mt_loader_finish_epoch(engine->valid_loader, err));
    predicting p = {run, receiver, user};
    run->valid_totals = (mt_totals){0};
    engine->on_complete = hand_over;
    engine->owner = &p;
    mt_status status = run_epoch(run, err);
    engine->on_complete = mt_loop_complete;
    engine->owner = run;
    return status;
}
