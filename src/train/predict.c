#include "train/predict.h"

#include "base/c_locale.h"
#include "predict/finish.h"
#include "runtime/pass.h"
#include "runtime/sample_outputs.h"
#include "train/skips.h"

typedef struct predicting {
    mt_run *run;
    mt_receiver *receiver;
    void *user;
} predicting;

static mt_status check_can_predict(const mt_run *run, mt_error *err)
{
    if (!run->engine->valid_loader)
        return mt_fail(err, MT_BAD_INPUT, "valid_set_list is not set, so there is nothing to predict for");
    return mt_check_model_predicts(run->setup->model, err);
}

mt_status mt_predict_prepare(mt_run *run, mt_error *err)
{
    if (check_can_predict(run, &(mt_error){MT_OK}) != MT_OK)
        return MT_OK;
    return mt_allocate_predictions(run->setup, 1, &run->heap, &run->buffer, err);
}

static mt_status call_receiver(mt_receiver *receiver, void *user, const mt_prediction *prediction,
                               mt_error *err)
{
    MT_IN_HOST_LOCALE;
    return receiver(user, prediction, err);
}

mt_status mt_hand_over_predictions(mt_run *run, const mt_in_flight_batch *batch, mt_receiver *receiver,
                                   void *user, mt_error *err)
{
    mt_sample_iterator iterator = {run->setup, batch};
    for (const mt_sample_outputs *sample; (sample = mt_sample_iterator_next(&iterator));) {
        char room[MT_SAMPLE_NAME_BYTES];
        const mt_prediction prediction = mt_finish_prediction(run->setup, sample, &run->buffer, room);
        MT_TRY(call_receiver(receiver, user, &prediction, err));
    }
    return MT_OK;
}

static mt_status hand_over(void *owner, const mt_in_flight_batch *batch, mt_error *err)
{
    const predicting *p = owner;
    MT_TRY(mt_note_bad_samples(p->run, batch, err));
    return mt_hand_over_predictions(p->run, batch, p->receiver, p->user, err);
}

mt_status mt_run_predict(mt_run *run, mt_receiver *receiver, void *user, mt_error *err)
{
    MT_IN_C_LOCALE;
    MT_TRY(check_can_predict(run, err));
    MT_TRY(mt_refresh_validation(run->engine, err));
    predicting p = {run, receiver, user};
    const mt_work work = {run->setup->forward_program, hand_over, &p, run->queued_steps - 1, .fetches = true};
    return mt_run_validation_pass(run->engine, work, err);
}
