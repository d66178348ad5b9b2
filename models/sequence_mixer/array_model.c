/* array_model.c - the sequence mixer on arrays: its batch, its graph, its metrics and its predictions.
 *
 *   y = head(pool(norm(trunk(x))))
 *
 * Only logits get the norm. It would take from numbers the level that they have to follow. */
#include "layers/layers.h"
#include "model/classes.h"
#include "sequence_mixer/arrays.h"

static mt_status declare(void *state, const mt_declaration *from, mt_model_spec *model_spec, mt_error *err)
{
    mt_sequence_mixer *m = state;
    const mt_sequence_config *c = &m->config;
    mt_array_state *a = &m->arrays;
    mt_layout *layout = &model_spec->layout;
    MT_TRY(mt_fit_task(m, from, &model_spec->heap, err));
    MT_TRY(mt_fit_scaling(m, from, &model_spec->heap, err));
    const mt_shape targets = mt_target_shape(c);
    a->known_targets = mt_layout_counter(layout);
    a->missing_targets = mt_layout_counter(layout);
    a->missing_inputs = mt_layout_counter(layout);
    a->x = mt_layout_data(layout, model_spec->activation,
                          (mt_shape){MT_SAMPLES, c->num_tokens, mt_padded(c->in_channels)});
    a->targets = mt_predicts_classes(c) ? mt_layout_input(layout, (mt_input){MT_ROLE_LABEL, MT_I32, targets})
                                        : mt_layout_data(layout, MT_F32, targets);
    a->weights = mt_layout_weights(layout, targets, a->known_targets);
    a->filled = mt_layout_labels(layout, MT_SAMPLES);
    return MT_OK;
}

static void add_loss(const mt_sequence_mixer *m, mt_scope root, mt_value y)
{
    const mt_sequence_config *c = &m->config;
    const mt_value targets = mt_batch_input(root, m->arrays.targets);
    const mt_value weights = mt_batch_input(root, m->arrays.weights);
    mt_value hits;
    if (mt_predicts_classes(c)) {
        mt_measure(root, "cross_entropy", mt_cross_entropy(root, y, targets, &hits), weights, 1);
        mt_measure(root, "accuracy", hits, weights, 0);
    } else if (mt_predicts_numbers(c)) {
        const bool is_mae = mt_is_choice(c->loss, "mae");
        mt_measure(root, is_mae ? "scaled_mae" : "scaled_mse",
                   mt_pointwise_loss(root, y, targets, is_mae ? MT_ABSOLUTE_ERROR : MT_SQUARED_ERROR),
                   weights, 1);
    } else {
        mt_measure(root, "binary_cross_entropy", mt_pointwise_loss(root, y, targets, MT_BINARY_CROSS_ENTROPY),
                   weights, 1);
    }
}

/* `measure` gives these metrics' numbers in the same order. */
static void add_host_metrics(const mt_sequence_mixer *m, mt_scope root)
{
    if (mt_predicts_numbers(&m->config)) {
        mt_measure_on_host(root, "mse", m->arrays.known_targets);
        mt_measure_on_host(root, "mae", m->arrays.known_targets);
        mt_measure_on_host(root, "baseline_mse", MT_COUNTED_ON_HOST_FROM_DATA);
        mt_measure_on_host(root, "baseline_mae", MT_COUNTED_ON_HOST_FROM_DATA);
        return;
    }
    if (!mt_predicts_classes(&m->config)) {
        mt_measure_on_host(root, "accuracy", m->arrays.known_targets);
        mt_measure_on_host(root, "f1", MT_COUNTED_ON_HOST);
    }
    mt_measure_on_host(root, "baseline_accuracy", MT_COUNTED_ON_HOST_FROM_DATA);
}

static void build(const void *state, mt_scope root)
{
    const mt_sequence_mixer *m = state;
    const mt_sequence_config *c = &m->config;
    const int64_t steps = mt_target_shape(c).tokens, outputs = mt_outputs_per_step(c);
    mt_value x = mt_sequence_trunk(root, c, mt_batch_input(root, m->arrays.x), c->in_channels);
    if (!mt_predicts_numbers(c))
        x = mt_layer_norm(mt_sub(root, "head.norm"), x);
    root.graph->encoding = (mt_encoding){x};
    const char *pooling = mt_pooling_of(c);
    mt_value y = mt_is_choice(pooling, "none")
                     ? mt_token_head(root, c, x, outputs)
                     : mt_sequence_head(root, c, x, mt_is_choice(pooling, "flatten"), steps * outputs);
    y = mt_reshape(root, y, steps, outputs);
    add_loss(m, root, y);
    if (root.graph->predicts) {
        mt_mark_output(root, mt_predicts_numbers(c) ? "scaled_predictions" : "logits", y, MT_ONE_PER_SAMPLE);
        add_host_metrics(m, root);
    }
    mt_measure_counter(root, "missing_inputs", m->arrays.missing_inputs, -1);
    mt_measure_counter(root, "missing_targets", m->arrays.missing_targets, -1);
}

/* A sample's targets, and what the model gave for them. */
typedef struct outcome {
    int64_t count, cols;
    const float *outputs, *weights;
    const void *targets;
} outcome;

/* Errors are in y's own units. The baseline predicts each channel's mean in the training set. */
static void measure_numbers(const mt_sequence_mixer *m, outcome o, double *numbers)
{
    double squares = 0, gaps = 0, baseline_squares = 0, baseline_gaps = 0, known = 0;
    for (int64_t i = 0; i < o.count; i++) {
        if (!(o.weights[i] > 0))
            continue;
        const mt_channel_scale scale = mt_scale_of(&m->arrays.of_y, i % o.cols, m->config.scale_targets);
        const double target = ((const float *)o.targets)[i];
        const double gap = fabs(o.outputs[i] - target) * scale.unit;
        const double baseline_gap =
            fabs(scale.offset - m->arrays.of_y.mean[i % o.cols] + target * scale.unit);
        squares += gap * gap;
        gaps += gap;
        baseline_squares += baseline_gap * baseline_gap;
        baseline_gaps += baseline_gap;
        known++;
    }
    const double all[] = {squares, gaps, baseline_squares, known, baseline_gaps, known};
    memcpy(numbers, all, sizeof all);
}

/* F1 is over all labels together. The baseline gives each label its commoner value in the training set. */
static void measure_labels(const mt_sequence_mixer *m, outcome o, double *numbers)
{
    double hits = 0, true_positives = 0, baseline_hits = 0, known = 0;
    for (int64_t i = 0; i < o.count; i++) {
        if (!(o.weights[i] > 0))
            continue;
        const bool is_set = ((const float *)o.targets)[i] > 0.5F, is_predicted = o.outputs[i] > 0;
        hits += is_predicted == is_set;
        true_positives += is_predicted && is_set;
        baseline_hits += (m->arrays.of_y.mean[i % o.cols] > 0.5) == is_set;
        known++;
    }
    const double all[] = {hits, 2 * true_positives, 2 * true_positives + known - hits, baseline_hits, known};
    memcpy(numbers, all, sizeof all);
}

/* The baseline predicts the training set's commonest class. */
static void measure_classes(const mt_sequence_mixer *m, outcome o, double *numbers)
{
    const int32_t *classes = o.targets;
    numbers[0] = numbers[1] = 0;
    for (int64_t i = 0; i < o.count; i++) {
        numbers[0] += classes[i] == m->arrays.commonest_class;
        numbers[1] += classes[i] >= 0;
    }
}

static void measure(const void *state, const mt_sample_outputs *sample, double *numbers)
{
    const mt_sequence_mixer *m = state;
    const mt_shape shape = mt_target_shape(&m->config);
    const outcome o = {shape.tokens * shape.cols, shape.cols, sample->outputs[0],
                       sample->inputs[m->arrays.weights], sample->inputs[m->arrays.targets]};
    if (mt_predicts_classes(&m->config))
        measure_classes(m, o, numbers);
    else if (mt_predicts_numbers(&m->config))
        measure_numbers(m, o, numbers);
    else
        measure_labels(m, o, numbers);
}

static mt_prediction_form prediction_form(const void *state)
{
    const mt_sequence_config *c = state;
    const char *name = mt_predicts_classes(c)   ? "logits"
                       : mt_predicts_numbers(c) ? "predictions"
                                                : "probabilities";
    return (mt_prediction_form){name,
                                1,
                                mt_target_shape(c).tokens,
                                mt_outputs_per_step(c),
                                .is_flat = !mt_is_choice(c->task, "sequence"),
                                .is_precise = mt_predicts_numbers(c),
                                .classifies = mt_is_choice(c->task, "classes")};
}

static void finish_values(const mt_sequence_mixer *m, const float *outputs, mt_prediction_buffer *buffer)
{
    const mt_prediction_form form = prediction_form(m);
    const bool are_logits = mt_predicts_classes(&m->config);
    for (int64_t i = 0; i < form.rows * form.cols; i++) {
        const float output = outputs[i];
        if (form.is_precise) {
            const mt_channel_scale scale =
                mt_scale_of(&m->arrays.of_y, i % form.cols, m->config.scale_targets);
            buffer->precise[i] = scale.offset + scale.unit * output;
        } else {
            buffer->values[i] = are_logits ? output : 1 / (1 + expf(-output));
        }
    }
    buffer->elements = 1;
    buffer->slots[0] = 0;
}

static void finish_prediction(const void *state, const mt_sample_outputs *sample,
                              mt_prediction_buffer *buffer)
{
    const mt_sequence_mixer *m = state;
    if (prediction_form(m).classifies)
        mt_finish_classes(buffer, sample->outputs[0], m->config.num_classes,
                          *(const int32_t *)sample->inputs[m->arrays.targets]);
    else
        finish_values(m, sample->outputs[0], buffer);
    mt_figure_add(&buffer->figures, "missing_inputs", *(const int32_t *)sample->inputs[m->arrays.filled]);
}

const mt_sequence_data mt_array_data = {
    .format = &mt_sequence_arrays_format,
    .declare = declare,
    .build = build,
    .reader = {mt_example_read, mt_example_open, .bytes = mt_example_bytes},
    .normalization = mt_scaling_record,
    .measure = measure,
    .form = prediction_form,
    .finish = finish_prediction,
    .plot = mt_plot_example,
    .thumbnail = mt_draw_example,
};
