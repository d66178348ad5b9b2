/* example_model.c - a whole model: it tells which of three centres a small cloud of points lies around.
 *
 *   logits = head(mean over the cloud of mlp(point))
 *
 * Clouds differ in size, so the points are a ragged axis. The model reads no files: it makes its samples up,
 * and is trained with --train_set_list synthetic:COUNT. */
#include "layers/layers.h"
#include "model/model.h"

enum { CLASSES = 3, MOST_POINTS = 12, COORDINATES = 2 };

/* The model's state. The runtime allocates it, zeroed. */
typedef struct example {
    int64_t hidden_dim; /* filled from the key of that name */
    /* The numbers that `declare` gets from the batch layout. */
    int points;                               /* the ragged axis */
    int coordinates, ranges, labels, weights; /* the inputs */
} example;

static const mt_key keys[] = {
    {MT_FIELD(example, hidden_dim), MT_KEY_INT, "16", "The width of each point's features.", 1, 1024},
    {NULL},
};

/* Says what a batch holds. */
static mt_status declare(void *state, const mt_declaration *from, mt_model_spec *model_spec, mt_error *err)
{
    (void)from;
    (void)err;
    example *m = state;
    mt_layout *layout = &model_spec->layout;
    m->points = mt_layout_axis(layout, "points", MOST_POINTS);
    /* The spare columns of a padded row stay 0. */
    mt_shape point = {m->points, 1, mt_padded(COORDINATES)};
    m->coordinates = mt_layout_data(layout, model_spec->activation, point);
    m->ranges = mt_layout_ranges(layout, m->points); /* which rows are each sample's; the loader fills it */
    m->labels = mt_layout_labels(layout, MT_SAMPLES);
    /* The loader divides these by the number of samples in the batch, which makes the loss a mean. */
    m->weights = mt_layout_weights(layout, (mt_shape){MT_SAMPLES, 1, 1}, MT_COUNTER_SAMPLES);
    return MT_OK;
}

/* Makes one sample, on a loader's thread. The same source must always give the same sample. */
static mt_status read_sample(void *state, mt_source source, mt_sample *sample, mt_error *err)
{
    (void)err;
    const example *m = state;
    mt_random random = mt_random_start(source.seed, "cloud", (uint64_t)source.index);
    int32_t label = (int32_t)(source.index % CLASSES);
    double angle = 2 * M_PI * label / CLASSES;
    mt_counts counts = {{0}};
    counts.of[m->points] = 1 + (int64_t)(mt_random_next(&random) % MOST_POINTS);
    mt_sample_start(sample, &counts);
    for (int64_t i = 0; i < counts.of[m->points]; i++) {
        float *point = mt_sample_floats(sample, m->coordinates, i);
        point[0] = (float)(cos(angle) + 0.5 * mt_random_normal(&random));
        point[1] = (float)(sin(angle) + 0.5 * mt_random_normal(&random));
        mt_sample_set_slot(sample, m->points, i, i);
    }
    *mt_sample_integer(sample, m->labels, 0) = label;
    *mt_sample_floats(sample, m->weights, 0) = 1;
    return MT_OK;
}

/* Builds the forward graph. A scope's name becomes its parameters' prefix, as in "mlp.fc1.weight". */
static void build(const void *state, mt_scope root)
{
    const example *m = state;
    mt_value x = mt_batch_input(root, m->coordinates);
    x = mt_mlp(mt_sub(root, "mlp"), x, (mt_mlp_spec){COORDINATES, m->hidden_dim, m->hidden_dim});
    x = mt_sample_mean(root, x, mt_batch_input(root, m->ranges));
    mt_linear_spec head = {m->hidden_dim, CLASSES, MT_INIT_XAVIER, .f32 = true};
    mt_value logits = mt_linear(mt_sub(root, "head"), x, head);
    if (root.graph->predicts)
        mt_mark_output(root, "logits", logits, MT_ONE_PER_SAMPLE);

    mt_value hits;
    mt_value losses = mt_cross_entropy(root, logits, mt_batch_input(root, m->labels), &hits);
    mt_value weights = mt_batch_input(root, m->weights);
    mt_measure(root, "cross_entropy", losses, weights, 1); /* all of the loss */
    mt_measure(root, "accuracy", hits, weights, 0);        /* only reported */
}

/* A prediction is one element, with one row of logits. */
static mt_prediction_form prediction_form(const void *state)
{
    (void)state;
    return (mt_prediction_form){"logits", 1, 1, CLASSES, .is_flat = true};
}

static void finish_prediction(const void *state, const mt_sample_outputs *sample,
                              mt_prediction_buffer *buffer)
{
    (void)state;
    buffer->elements = 1;
    buffer->slots[0] = 0;
    memcpy(buffer->values, sample->outputs[0], CLASSES * sizeof(float));
}

const mt_model mt_example_model = {
    .name = "example",
    .state_bytes = sizeof(example),
    .settings = {.keys = keys, .defaults = (const mt_setting[]){{"learning_rate", "0.01"}, {NULL}}},
    .data = {.reader = {.read = read_sample}},
    .graph = {.declare = declare, .build = build},
    .metrics = {.best = "accuracy", .best_is_greatest = true, .headlines = "loss accuracy"},
    .exports = {.form = prediction_form, .finish = finish_prediction},
};
