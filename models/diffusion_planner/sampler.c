/* sampler.c - DPM-Solver++ (2M), laid out as one graph. Its times are evenly spaced in
 * lambda = log(alpha / sigma), so with h that spacing and D the denoiser's outputs, a step is
 *
 *   x = sigma / sigma_before x - alpha expm1(-h) (1.5 D - 0.5 D_before)
 *
 * on all poses but the present one. The first step takes D alone. */
#include "diffusion_planner/denoiser.h"

#include "layers/layers.h"

#include <stdio.h>

enum { SOLVER_STEPS = 10, PASSES = SOLVER_STEPS + 1 };

/* A point on the noise schedule. */
typedef struct level {
    double time, alpha, sigma;
} level;

static double lambda_at(double time)
{
    double log_alpha = -time * ((MT_LAST_BETA - MT_FIRST_BETA) / 4 * time + MT_FIRST_BETA / 2);
    return log_alpha - log(-expm1(2 * log_alpha)) / 2;
}

static level level_at(double lambda)
{
    const double rise = MT_LAST_BETA - MT_FIRST_BETA;
    double alpha = 1 / sqrt(1 + exp(-2 * lambda));
    double time = (sqrt(MT_FIRST_BETA * MT_FIRST_BETA - 4 * rise * log(alpha)) - MT_FIRST_BETA) / rise;
    return (level){time, alpha, alpha * exp(-lambda)};
}

/* The rise of lambda in one step: h in the equation. */
static double spacing(void)
{
    return (lambda_at(MT_LEAST_TIME) - lambda_at(1)) / SOLVER_STEPS;
}

/* The denoiser's first pass is at time 1, and its last at MT_LEAST_TIME. */
static level level_of_pass(int pass)
{
    return level_at(lambda_at(1) + pass * spacing());
}

/* A row for each pass, which has that pass's time for every step of a path. */
static mt_value times_of_passes(mt_scope s, int64_t steps)
{
    int64_t cols = mt_padded(steps);
    float *fill = NULL;
    mt_value times = mt_table_value(s, "times of the sampler", PASSES, cols, &fill);
    for (int pass = 0; fill && pass < PASSES; pass++)
        for (int64_t step = 0; step < cols; step++)
            *fill++ = step < steps ? (float)level_of_pass(pass).time : 0;
    return mt_convert(s, times, s.graph->model_spec->activation);
}

/* Multiply a path's first pose by `present` and all later poses by `future`, and add `to` unless it is
 * MT_NONE. */
static mt_value scale_path(mt_scope s, mt_value path, double present, double future, mt_value to)
{
    char name[128];
    int64_t cols = mt_shape_of(s, path).cols;
    float *fill = NULL;
    snprintf(name, sizeof name, "a path's first pose is %a, the rest %a", present, future);
    mt_value factors = mt_table_value(s, name, 1, cols, &fill);
    for (int64_t i = 0; fill && i < cols; i++)
        fill[i] = (float)(i < MT_POSE ? present : future);
    return mt_multiply(s, path, factors, 0, to);
}

static mt_value denoise(const mt_denoiser *d, mt_value x, const mt_conditioning *conditioning)
{
    int64_t cols = mt_shape_of(d->s, x).cols;
    mt_dtype type = d->s.graph->model_spec->activation;
    mt_value y = mt_denoise(d, mt_pick(d->s, x, (mt_picking){cols, 1}, mt_padded(cols), type), conditioning);
    if (!d->model->config.path_coefficients)
        return y;
    level now = level_of_pass((int)conditioning->row); /* for the skip connection of offsets.h */
    return scale_path(d->s, y, 1, now.sigma * now.sigma, scale_path(d->s, x, 0, now.alpha, MT_NONE));
}

mt_conditioning mt_condition_sampler(const mt_denoiser *d)
{
    return mt_condition_on(d, times_of_passes(mt_sub(d->s, "sampler"), mt_state_rows(&d->model->config)));
}

/* The scope's name selects the noise, so renaming it would change every user's samples. */
static mt_value add_noise(mt_scope s, mt_value x, int draw, double temperature)
{
    mt_value noise =
        mt_random_values(mt_sub(s, "noise.%d", draw), mt_shape_of(s, x), MT_DRAW_NORMAL, 0, temperature);
    return scale_path(s, noise, 0, 1, x);
}

mt_value mt_sample_paths(const mt_denoiser *d, mt_conditioning conditioning, int draw)
{
    mt_scope s = mt_sub(d->s, "sampler");
    mt_value x = scale_path(s, mt_batch_input(s, mt_state_input(d->model)), 1, 0, MT_NONE);
    if (draw > 0)
        x = add_noise(s, x, draw, d->model->config.temperature);
    mt_value older = MT_NONE;
    mt_value newer = denoise(d, x, &conditioning);
    for (int pass = 1; pass < PASSES; pass++) {
        level now = level_of_pass(pass);
        double weight = -now.alpha * expm1(-spacing());
        x = scale_path(s, x, 1, now.sigma / level_of_pass(pass - 1).sigma, MT_NONE);
        x = scale_path(s, newer, 0, older.id ? 1.5 * weight : weight, x);
        if (older.id)
            x = scale_path(s, older, 0, -0.5 * weight, x);
        older = newer;
        conditioning.row = pass;
        newer = denoise(d, x, &conditioning);
    }
    return newer;
}
