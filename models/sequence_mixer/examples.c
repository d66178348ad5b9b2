/* examples.c - from a source to an example in the user's units, and from that to a scaled sample. */
#include "layers/layers.h"
#include "sequence_mixer/arrays.h"

#include <float.h>

static int64_t target_values(const mt_sequence_config *c)
{
    return mt_target_shape(c).tokens * mt_target_shape(c).cols;
}

int64_t mt_example_bytes(const void *state)
{
    const mt_sequence_config *c = state;
    return (int64_t)sizeof(mt_example) +
           (c->num_tokens * c->in_channels + target_values(c)) * (int64_t)sizeof(double);
}

mt_status mt_example_open(const void *state, mt_heap *heap, void **out, mt_error *err)
{
    const mt_sequence_config *c = state;
    mt_example *e;
    MT_NEW(heap, e, 1, err);
    MT_NEW(heap, e->x, c->num_tokens * c->in_channels, err);
    MT_NEW(heap, e->y, target_values(c), err);
    e->model = state;
    *out = e;
    return MT_OK;
}

static mt_status copy_values(const mt_sequences *s, int64_t sample, const char *name, double *out,
                             mt_error *err)
{
    for (int64_t row = 0; row < s->rows; row++) {
        for (int64_t col = 0; col < s->cols; col++, out++) {
            *out = mt_sequence_value(s, sample, row, col);
            if (fabs(*out) > FLT_MAX)
                return mt_fail(err, MT_BAD_INPUT,
                               "%s has %g at [%lld, %lld]: mend it, or write NaN for a missing value", name,
                               *out, (long long)row, (long long)col);
        }
    }
    return MT_OK;
}

/* The class of a one-hot row, or NaN if it has no 1. */
static double hot_class(const mt_sequences *y, int64_t sample)
{
    for (int64_t i = 0; i < y->rows; i++)
        if (mt_sequence_value(y, sample, i, 0) == 1)
            return (double)i;
    return NAN;
}

/* A source may give other values than it gave at start-up, and a class is an index. */
static mt_status check_classes(const mt_example *e, mt_error *err)
{
    const mt_sequence_config *c = &e->model->config;
    for (int64_t i = 0, count = target_values(c); i < count; i++)
        if (e->y[i] < 0 || e->y[i] >= (double)c->num_classes || e->y[i] > floor(e->y[i]))
            return mt_fail(err, MT_BAD_INPUT, "y has %.15g; expected a class from 0 to %lld", e->y[i],
                           (long long)c->num_classes - 1);
    return MT_OK;
}

mt_status mt_example_load(mt_example *e, mt_source source, mt_error *err)
{
    const mt_sequence_config *c = &e->model->config;
    const int64_t targets = target_values(c);
    if (!source.collection) {
        mt_make_synthetic_example(e, source);
        return MT_OK;
    }
    mt_sequence_file file;
    int64_t sample = source.index;
    MT_TRY(mt_find_sequence((const mt_sequence_set *)source.collection, &sample, &e->room, &file, err));
    MT_TRY(copy_values(&file.x, sample, "x", e->x, err));
    e->has_targets = file.y.origin != NULL;
    if (!e->has_targets) {
        for (int64_t i = 0; i < targets; i++)
            e->y[i] = NAN;
    } else if (file.y.rows * file.y.cols > targets) {
        e->y[0] = hot_class(&file.y, sample);
    } else {
        MT_TRY(copy_values(&file.y, sample, "y", e->y, err));
    }
    return mt_predicts_classes(c) ? check_classes(e, err) : MT_OK;
}

static void put_inputs(const mt_example *e, mt_sample *sample)
{
    const mt_sequence_config *c = &e->model->config;
    const mt_array_state *a = &e->model->arrays;
    const int64_t width = mt_padded(c->in_channels);
    float *x = mt_sample_floats(sample, a->x, 0);
    int32_t missing = 0;
    for (int64_t t = 0; t < c->num_tokens; t++) {
        for (int64_t j = 0; j < c->in_channels; j++) {
            const mt_channel_scale scale = mt_scale_of(&a->of_x, j, c->scale_inputs);
            const double value = e->x[t * c->in_channels + j];
            missing += isnan(value) != 0;
            x[t * width + j] =
                (float)(((isnan(value) ? a->of_x.mean[j] : value) - scale.offset) / scale.unit);
        }
    }
    sample->counters[a->missing_inputs] = *mt_sample_integer(sample, a->filled, 0) = missing;
}

static void put_targets(const mt_example *e, mt_sample *sample)
{
    const mt_sequence_config *c = &e->model->config;
    const mt_array_state *a = &e->model->arrays;
    const mt_shape shape = mt_target_shape(c);
    const bool are_classes = mt_predicts_classes(c), is_scaled = mt_predicts_numbers(c) && c->scale_targets;
    float *weights = mt_sample_floats(sample, a->weights, 0);
    for (int64_t i = 0; i < shape.tokens * shape.cols; i++) {
        const bool is_known = !isnan(e->y[i]);
        const mt_channel_scale scale = mt_scale_of(&a->of_y, i % shape.cols, is_scaled);
        if (are_classes)
            mt_sample_integer(sample, a->targets, 0)[i] = is_known ? (int32_t)e->y[i] : -1;
        else if (is_known)
            mt_sample_floats(sample, a->targets, 0)[i] = (float)((e->y[i] - scale.offset) / scale.unit);
        weights[i] = is_known;
        sample->counters[a->known_targets] += is_known;
        sample->counters[a->missing_targets] += e->has_targets && !is_known;
    }
}

mt_status mt_example_read(void *opened, mt_source source, mt_sample *sample, mt_error *err)
{
    MT_TRY(mt_example_load(opened, source, err));
    mt_sample_start(sample, &(mt_counts){{0}});
    put_inputs(opened, sample);
    put_targets(opened, sample);
    return MT_OK;
}
