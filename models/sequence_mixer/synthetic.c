/* synthetic.c - seeded sequences for the example and the tests. They are not recorded data.
 *
 * A sample is a sum of waves of 1, 2, 3, ... cycles in its length, with random phases, and noise. Each
 * channel sees the waves at another phase. The targets are which one wave it has, which of several it has,
 * their amplitudes, or the sum without its noise. */
#include "sequence_mixer/arrays.h"

enum { USUAL_TOKENS = 32, USUAL_CHANNELS = 3, USUAL_WAVES = 4 };

static const double most_noise = 0.8;

static void fill_in(int64_t *setting, int64_t usual)
{
    *setting = *setting > 0 ? *setting : usual;
}

void mt_size_synthetic_sequences(mt_sequence_config *c)
{
    if (mt_is_choice(c->task, "auto"))
        c->task = mt_is_choice(c->loss, "auto") || mt_predicts_classes(c) ? "classes"
                  : mt_predicts_numbers(c)                                ? "numbers"
                                                                          : "labels";
    const bool is_sequence = mt_is_choice(c->task, "sequence");
    fill_in(&c->num_tokens, USUAL_TOKENS);
    fill_in(&c->in_channels, USUAL_CHANNELS);
    if (is_sequence)
        fill_in(&c->out_tokens, c->num_tokens);
    if (mt_predicts_classes(c))
        fill_in(&c->num_classes, USUAL_WAVES);
    else
        fill_in(&c->out_channels, is_sequence ? 1 : USUAL_WAVES);
}

/* A point of the plane. Turning it step by step costs far less than a sine for each value. */
typedef struct point {
    double x, y;
} point;

static point at_angle(double angle, double length)
{
    return (point){length * cos(angle), length * sin(angle)};
}

static point turned(point p, point by)
{
    return (point){p.x * by.x - p.y * by.y, p.y * by.x + p.x * by.y};
}

/* Adds a wave to values of the given shape. Column j is j radians ahead. */
static void add_wave(double *values, mt_shape shape, int64_t cycles, double amplitude, double phase)
{
    const point per_token = at_angle(2 * M_PI * (double)cycles / (double)shape.tokens, 1);
    const point per_column = at_angle(1, 1);
    point first = at_angle(phase, amplitude);
    for (int64_t t = 0; t < shape.tokens; t++, first = turned(first, per_token)) {
        point p = first;
        for (int64_t j = 0; j < shape.cols; j++, p = turned(p, per_column))
            *values++ += p.y;
    }
}

/* Turns the sum at one step into the band that it lies in, or into whether it is above 0. */
static double discrete_target(const mt_sequence_config *c, double sum)
{
    if (!mt_predicts_classes(c))
        return sum > 0;
    return fmin(floor((tanh(sum) + 1) / 2 * (double)c->num_classes), (double)(c->num_classes - 1));
}

void mt_make_synthetic_example(mt_example *e, mt_source source)
{
    const mt_sequence_config *c = &e->model->config;
    const mt_shape x = {MT_SAMPLES, c->num_tokens, c->in_channels}, y = mt_target_shape(c);
    mt_random random = mt_random_start(source.seed, "synthetic sequence", (uint64_t)source.index);
    for (int64_t i = 0; i < x.tokens * x.cols; i++)
        e->x[i] = mt_random_uniform(&random, -most_noise, most_noise);
    e->has_targets = true;
    if (mt_is_choice(c->task, "classes")) {
        e->y[0] = (double)mt_random_below(&random, c->num_classes);
        add_wave(e->x, x, (int64_t)e->y[0] + 1, 1, mt_random_uniform(&random, 0, 2 * M_PI));
        return;
    }
    const bool is_sequence = mt_is_choice(c->task, "sequence");
    memset(e->y, 0, (size_t)(y.tokens * y.cols) * sizeof *e->y);
    for (int64_t wave = 0; wave < (is_sequence ? USUAL_WAVES : y.cols); wave++) {
        const double phase = mt_random_uniform(&random, 0, 2 * M_PI);
        const double drawn = mt_random_uniform(&random, 0, 1);
        const double amplitude = mt_is_choice(c->task, "labels") ? round(drawn) : drawn;
        add_wave(e->x, x, wave + 1, amplitude, phase);
        if (is_sequence)
            add_wave(e->y, y, wave + 1, amplitude, phase);
        else
            e->y[wave] = amplitude;
    }
    for (int64_t i = 0; is_sequence && !mt_predicts_numbers(c) && i < y.tokens * y.cols; i++)
        e->y[i] = discrete_target(c, e->y[i]);
}
