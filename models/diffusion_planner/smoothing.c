/* smoothing.c - four least-squares fits in a row: heading, speed, acceleration, curvature.
 *
 * Each is penalised on its second or third differences, so its normal equations are a band, and Cholesky's
 * method takes linear time. The weights are Diffusion Planner's. */
#include "diffusion_planner/smoothing.h"

#include "base/numeric.h"

#include <math.h>
#include <string.h>

enum { BAND = 4, SERIES = 4 };

static const double dt = MT_STEP_SECONDS, ridge = 1e-4;
static const double heading_weight = 1e-2, speed_weight = 1e-6, acceleration_weight = 1e-4,
                    curvature_weight = 1e-4;

/* A symmetric banded system A x = b. rows[i][k] is A's entry (i, i - k). */
typedef struct fit {
    int64_t count;
    double (*rows)[BAND];
    double *x; /* b, until it is solved */
} fit;

size_t mt_smoothing_room(int64_t steps)
{
    return (size_t)(steps + 1) * (BAND + SERIES) * sizeof(double);
}

static fit start_fit(double (*rows)[BAND], double *x, int64_t count, int order, double weight)
{
    static const double differences[][BAND] = {[2] = {1, -2, 1}, [3] = {1, -3, 3, -1}};
    double scale = weight / pow(dt, 2 * order);
    memset(rows, 0, (size_t)count * sizeof *rows);
    memset(x, 0, (size_t)count * sizeof *x);
    for (int64_t row = 0; row < count; row++) {
        if (row > order && row + order < count) { /* away from the ends, all rows are alike */
            memcpy(rows[row], rows[order], sizeof *rows);
            continue;
        }
        /* The row is place i of each difference that has it. */
        for (int64_t i = mt_min(row, order); i >= 0 && row - i + order < count; i--)
            for (int64_t j = 0; j <= i; j++)
                rows[row][i - j] += scale * differences[order][i] * differences[order][j];
        rows[row][0] += ridge;
    }
    return (fit){count, rows, x};
}

static void fix_first(fit *f, double value)
{
    for (int k = 1; k < BAND && k < f->count; k++) {
        f->x[k] -= f->rows[k][k] * value;
        f->rows[k][k] = 0;
    }
    f->rows[0][0] = 1;
    f->x[0] = value;
}

/* Turns row i into that of L, and takes its step of the forward substitution. `reach` rows lie before it in
 * the band. */
static inline void factor_row(double (*restrict rows)[BAND], double *restrict x, int64_t i, int reach)
{
    double *row = rows[i];
#pragma GCC unroll 4
    for (int k = reach; k >= 0; k--) {
#pragma GCC unroll 4
        for (int l = k + 1; l <= reach; l++)
            row[k] -= row[l] * rows[i - k][l - k];
        row[k] = k > 0 ? row[k] / rows[i - k][0] : sqrt(row[0]);
    }
#pragma GCC unroll 4
    for (int k = 1; k <= reach; k++)
        x[i] -= row[k] * x[i - k];
    x[i] /= row[0];
}

/* Solves the system by Cholesky's method. The rows become those of L, with A = L L'. */
static void solve(fit *f)
{
    for (int i = 0; i < BAND - 1 && i < f->count; i++)
        factor_row(f->rows, f->x, i, i);
    for (int64_t i = BAND - 1; i < f->count; i++)
        factor_row(f->rows, f->x, i, BAND - 1);
    for (int64_t i = f->count - 1; i >= 0; i--) {
        double rest = f->x[i];
        for (int k = 1; k < BAND && i + k < f->count; k++)
            rest -= f->rows[i + k][k] * f->x[i + k];
        f->x[i] = rest / f->rows[i][0];
    }
}

static void fit_headings(fit f, const mt_waypoint *path)
{
    for (int64_t i = 1; i < f.count; i++) {
        f.rows[i][0] += 1;
        f.x[i] = f.x[i - 1] + remainder(path[i - 1].heading - f.x[i - 1], 2 * M_PI);
    }
    fix_first(&f, 0);
    solve(&f);
}

/* Fits the speeds so that each step's displacement matches the mean of the velocities at its ends. */
static void fit_speeds(fit f, const mt_waypoint *path, const double *headings, double complex before,
                       double first)
{
    double complex ahead = 1;
    for (int64_t i = 1; i < f.count; i++) {
        double complex twice = 2 / dt * (path[i - 1].place - before);
        double complex next = cexp(headings[i] * I);
        f.rows[i - 1][0] += 1;
        f.rows[i][0] += 1;
        f.rows[i][1] += creal(next * conj(ahead));
        f.x[i - 1] += creal(twice * conj(ahead));
        f.x[i] += creal(twice * conj(next));
        before = path[i - 1].place;
        ahead = next;
    }
    fix_first(&f, first);
    solve(&f);
}

static void fit_accelerations(fit f, const double *speeds)
{
    for (int64_t i = 0; i < f.count; i++) {
        f.rows[i][0] += 1;
        f.x[i] = (speeds[i + 1] - speeds[i]) / dt;
    }
    solve(&f);
}

static double distance_of_step(double speed, double acceleration)
{
    return dt * (speed + dt / 2 * acceleration);
}

static void fit_curvatures(fit f, const double *headings, const double *speeds, const double *accelerations)
{
    for (int64_t i = 0; i < f.count; i++) {
        double distance = distance_of_step(speeds[i], accelerations[i]);
        f.rows[i][0] += distance * distance;
        f.x[i] = distance * (headings[i + 1] - headings[i]);
    }
    solve(&f);
}

void mt_smooth(mt_waypoint *path, int64_t steps, double complex before, double speed, void *room)
{
    double(*rows)[BAND] = room;
    double *headings = (double *)room + BAND * (steps + 1);
    double *speeds = headings + steps + 1;
    double *accelerations = speeds + steps + 1;
    double *curvatures = accelerations + steps + 1;
    fit_headings(start_fit(rows, headings, steps + 1, 3, heading_weight), path);
    fit_speeds(start_fit(rows, speeds, steps + 1, 3, speed_weight), path, headings, before, speed);
    fit_accelerations(start_fit(rows, accelerations, steps, 2, acceleration_weight), speeds);
    fit_curvatures(start_fit(rows, curvatures, steps, 2, curvature_weight), headings, speeds, accelerations);

    mt_waypoint now = {0, 0};
    double complex velocity = speed;
    for (int64_t i = 0; i < steps; i++) {
        now.heading += curvatures[i] * distance_of_step(speed, accelerations[i]);
        speed += dt * accelerations[i];
        double complex next = speed * cexp(now.heading * I);
        now.place += dt / 2 * (velocity + next);
        velocity = next;
        path[i] = now;
    }
}
