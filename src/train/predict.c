/* predict.c - run the forward program over the validation set, and hand its output over sample by sample. */
#include "train/run.h"

typedef struct predicting {
    mt_run *run;
    mt_receiver *receiver;
    void *user;
} predicting;

const mt_port *mt_predict_port(const mt_run *run)
{
    return run->setup.graphs[run->setup.forward_program].outputs;
}

static mt_shape output_shape(const mt_run *run)
{
    return run->setup.graphs[run->setup.forward_program].tensors[mt_predict_port(run)->value.id].shape;
}

mt_status mt_predict_prepare(mt_run *run, mt_error *err)
{
    if (run->setup.forward_program < 0)
        return MT_OK;
    void *buffer = NULL;
    int64_t values = mt_shape_values(output_shape(run), mt_ladder_top(&run->setup.ladder));
    MT_TRY(
        run->engine.backend->host_buffer(run->engine.device, values * (int64_t)sizeof(float), &buffer, err));
    run->predictions = buffer;
    MT_NEW(&run->heap, run->slots, run->setup.blueprint.layout.spaces[output_shape(run).space].most, err);
    return MT_OK;
}

static mt_status hand_over(const predicting *p, const mt_staged *staged, mt_error *err)
{
    const mt_run *run = p->run;
    const mt_setup *setup = &run->setup;
    const mt_layout *layout = &setup->blueprint.layout;
    const mt_predicting *model = &setup->model->predicting;
    mt_shape shape = output_shape(run);
    int64_t size = shape.tokens * shape.cols;
    int context_input = model->context_input(setup->model_state);
    const float *context = mt_staged_input(setup, staged, context_input);
    const int32_t *samples = mt_staged_input(setup, staged, layout->spaces[MT_SAMPLES].identity);
    const int32_t *identity = mt_staged_input(setup, staged, layout->spaces[shape.space].identity);
    for (int64_t i = 0, e = 0; i < staged->counts.of[MT_SAMPLES]; i++) {
        char room[MT_SAMPLE_NAME_BYTES];
        mt_prediction out = {
            staged->indices[i],         mt_set_name(&setup->valid_set, staged->indices[i], room),
            .rows = size / model->cols, .cols = model->cols,
            .slots = run->slots,        .values = run->predictions + e * size};
        for (; e < staged->counts.of[shape.space] && identity[2 * e] == samples[2 * i]; e++) {
            run->slots[out.elements++] = identity[2 * e + 1];
            model->finish(setup->model_state, context + e * layout->inputs[context_input].shape.cols,
                          run->predictions + e * size);
        }
        MT_TRY(p->receiver(p->user, &out, err));
    }
    return MT_OK;
}

/* Each micro-batch lands before the next is queued, so its output is still in the arena. */
static mt_status collect(void *owner, const mt_flight *flight, mt_error *err)
{
    const predicting *p = owner;
    mt_run *run = p->run;
    mt_view view =
        mt_plan_view(&run->setup.plan, flight->program, &run->setup.ladder.buckets[flight->staged->bucket],
                     run->engine.arena, mt_predict_port(run)->value);
    MT_TRY(mt_note_bad_samples(run, flight, err));
    MT_TRY(mt_engine_download(&run->engine, run->predictions, view.data, mt_view_bytes(&view), err));
    return hand_over(p, flight->staged, err);
}

static mt_status run_epoch(mt_run *run, mt_error *err)
{
    mt_flight flight = {run->setup.forward_program, run->engine.valid_loader, .step = run->queued_steps - 1};
    for (bool done = false; !done;) {
        MT_TRY(mt_setup_explain(&run->setup, mt_engine_take(&flight, err), err));
        done = flight.staged->ends_epoch;
        MT_TRY(mt_engine_submit(&run->engine, &flight, err));
        MT_TRY(mt_engine_drain(&run->engine, err));
    }
    return MT_OK;
}

mt_status mt_run_predict(mt_run *run, mt_receiver *receiver, void *user, mt_error *err)
{
    mt_engine *engine = &run->engine;
    if (!engine->valid_loader)
        return mt_fail(err, MT_BAD_INPUT, "valid_set_list is not set, so there is nothing to predict for");
    MT_TRY(mt_engine_drain(engine, err));
    MT_TRY(mt_loader_finish_epoch(engine->valid_loader, err));
    predicting p = {run, receiver, user};
    engine->on_landing = collect;
    engine->owner = &p;
    mt_status status = run_epoch(run, err);
    engine->on_landing = mt_loop_land;
    engine->owner = run;
    return status;
}
