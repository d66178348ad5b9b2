#include "diffusion_planner/smoothness.h"

#include "diffusion_planner/boxes.h"
#include "diffusion_planner/smoothing.h"
#include "graph/geometry.h"

enum { LONGEST_REACH = 5, LEAST_REACH = 2 }; /* of a window, in steps to either side */

static const double dt = MT_STEP_SECONDS;
static const double least_speed = 0.1; /* for the curvature's denominator, in m/s */

typedef struct derivatives {
    double complex velocity, acceleration, jerk;
} derivatives;

static int64_t reach_for(int64_t steps)
{
    return mt_min((steps - 1) / 2, LONGEST_REACH);
}

/* Fits the cubic as a sum of the polynomials t, t^2 - p and t^3 - q t, which are orthogonal over the window's
 * steps t. So each one's coefficient is a projection. */
static derivatives derivatives_at(const float *poses, int64_t steps, int64_t step)
{
    const int64_t reach = reach_for(steps);
    const double p = (double)(reach * (reach + 1)) / 3;
    const double q = (double)(3 * reach * (reach + 1) - 1) / 5;
    double complex products[3] = {0};
    double squares[3] = {0};
    for (int64_t i = -reach; i <= reach; i++) {
        const double t = (double)i;
        const double basis[3] = {t, t * t - p, t * (t * t - q)};
        const double complex place = mt_complex_at(poses + MT_POSE * mt_min(mt_max(step + i, 0), steps - 1));
        for (int k = 0; k < 3; k++) {
            products[k] += basis[k] * place;
            squares[k] += basis[k] * basis[k];
        }
    }
    const double complex cubic = products[2] / squares[2];
    return (derivatives){(products[0] / squares[0] - q * cubic) / dt,
                         2 * products[1] / squares[1] / (dt * dt), 6 * cubic / (dt * dt * dt)};
}

static double jerk_at(const float *poses, int64_t steps, int64_t step)
{
    return cabs(derivatives_at(poses, steps, step).jerk);
}

static double curvature_at(const float *poses, int64_t steps, int64_t step)
{
    const derivatives d = derivatives_at(poses, steps, step);
    const double speed = fmax(cabs(d.velocity), least_speed);
    return cimag(conj(d.velocity) * d.acceleration) / (speed * speed * speed);
}

static double curvature_rate_at(const float *poses, int64_t steps, int64_t step)
{
    return fabs(curvature_at(poses, steps, step + 1) - curvature_at(poses, steps, step)) / dt;
}

/* The mean of a series with `count` values, without its ends if that leaves more than one. */
static double inner_mean(double (*value_at)(const float *poses, int64_t steps, int64_t step),
                         const float *poses, int64_t steps, int64_t count)
{
    const int64_t reach = reach_for(steps);
    if (reach < LEAST_REACH)
        return 0;
    const int64_t cut = count > 2 * reach + 1 ? reach : 0;
    double sum = 0;
    for (int64_t step = cut; step < count - cut; step++)
        sum += value_at(poses, steps, step);
    return sum / (double)(count - 2 * cut);
}

double mt_mean_jerk(const float *poses, int64_t steps)
{
    return inner_mean(jerk_at, poses, steps, steps);
}

double mt_mean_curvature_rate(const float *poses, int64_t steps)
{
    return inner_mean(curvature_rate_at, poses, steps, steps - 1);
}
