/* sampler.c - DPM-Solver++ (2M), laid out as one graph. Its times are evenly spaced in
 * lambda = log(alpha / sigma), so with h that spacing and D the denoiser's outputs, a step is
 *
 *   x = sigma / sigma_before x - alpha expm1(-h) (1.5 D - 0.5 D_before)
 *
 * on all poses but the present one. The first step takes D alone. */
#include "diffusion_planner/denoiser.h"

#include "layers/layers.h"

#include <stdio.h>

enum { SOLVER_STEPS = 10 };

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

/* A row of `cols` values: `count` times `first`, and then `rest`. */
static mt_value two_valued_row(mt_scope s, int64_t cols, int64_t count, double first, double rest)
{
    char name[128];
    float *fill = NULL;
    snprintf(name, sizeof name, "%lld of %lld are %a, the rest %a", (long long)count, (long long)cols, first,
             rest);
    mt_value row = mt_table_value(s, name, 1, cols, &fill);
    for (int64_t i = 0; fill && i < cols; i++)
        fill[i] = (float)(i < count ? first : rest);
    return row;
}

/* Multiply a path's first pose by `present`, and all later poses by `future`. */
static mt_value scale_path(mt_scope s, mt_value path, double present, double future)
{
    return mt_scale(s, path, 1, two_valued_row(s, mt_shape_of(s, path).cols, MT_POSE, present, future));
}

static mt_value denoise_at(const mt_denoiser *d, mt_value x, double time)
{
    mt_scope s = d->s;
    mt_dtype type = s.graph->model_spec->activation;
    int64_t steps = mt_path_steps(&d->model->config);
    mt_value times = mt_convert(s, two_valued_row(s, mt_padded(steps), steps, time, 0), type);
    return mt_denoise(d, mt_pick(s, x, (mt_picking){MT_POSE * steps, 1}, mt_padded(MT_POSE * steps), type),
                      times);
}

mt_value mt_sample_paths(const mt_denoiser *d)
{
    mt_scope s = mt_sub(d->s, "sampler");
    double first = lambda_at(1);
    double h = (lambda_at(MT_LEAST_TIME) - first) / SOLVER_STEPS;
    level before = level_at(first);
    mt_value x = scale_path(s, mt_batch_input(s, d->model->agents.path), 1, 0);
    mt_value older = MT_NONE;
    mt_value newer = denoise_at(d, x, before.time);
    for (int i = 1; i <= SOLVER_STEPS; i++) {
        level now = level_at(first + i * h);
        double weight = -now.alpha * expm1(-h);
        x = scale_path(s, x, 1, now.sigma / before.sigma);
        x = mt_add(s, x, scale_path(s, newer, 0, older.id ? 1.5 * weight : weight));
        if (older.id)
            x = mt_add(s, x, scale_path(s, older, 0, -0.5 * weight));
        older = newer;
        newer = denoise_at(d, x, now.time);
        before = now;
    }
    return newer;
}
