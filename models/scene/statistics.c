#include "scene/statistics.h"

#include <math.h>

/* Dividing by less would blow up the noise of data in which the quantity does vary. */
static const double least_deviation = 0.01;

typedef struct array_sums {
    double points, values[MT_MEASURED_COLS], squares[MT_MEASURED_COLS];
} array_sums;

_Static_assert(MT_SCENE_ARRAYS * sizeof(array_sums) == MT_SCENE_SUMS * sizeof(double), "the sums' layout");

static void add_slot(const mt_scene_array *a, int64_t slot, array_sums *sums)
{
    const int64_t cols = mt_min(mt_point_cols(a), MT_MEASURED_COLS);
    for (int64_t point = 0; point < a->points; point++) {
        const float *row = mt_scene_point(a, slot, point);
        sums->points += mt_scene_has_point(a, slot, point);
        for (int64_t col = 0; col < cols; col++) {
            sums->values[col] += row[col];
            sums->squares[col] += (double)row[col] * row[col];
        }
    }
}

void mt_scene_add_to_sums(const mt_scene *scene, double *sums)
{
    for (int id = 0; id < MT_SCENE_ARRAYS; id++)
        for (int64_t slot = 0; mt_is_scaled_column(id, 0) && slot < scene->arrays[id].slots; slot++)
            if (scene->arrays[id].used[slot])
                add_slot(&scene->arrays[id], slot, (array_sums *)sums + id);
}

typedef struct positions {
    double mean[2], deviation;
} positions;

static positions positions_of(const array_sums *ego, const mt_logger *logger)
{
    const double points = fmax(ego->points, 1);
    positions p = {{0}};
    double variance = 0;
    for (int col = 0; col < 2; col++) {
        p.mean[col] = ego->values[col] / points;
        variance += ego->squares[col] / points - p.mean[col] * p.mean[col];
    }
    p.deviation = sqrt(fmax(variance, 0) / 2);
    if (p.deviation >= least_deviation)
        return p;
    mt_log(logger, "the ego never moves in these scenes, so positions keep the usual mean and deviation");
    return (positions){{MT_USUAL_MEAN_X, 0}, MT_USUAL_DEVIATION};
}

/* Of the pair of columns that has `col`, or of an array's only column. */
static double root_mean_square(const mt_scene_array *a, const array_sums *sums, int64_t col,
                               const mt_logger *logger)
{
    const int64_t first = col - col % 2;
    const double values = fmax(sums->points, 1) * (a->cols > 1 ? 2 : 1);
    const double measured = sqrt((sums->squares[first] + sums->squares[first + 1]) / values);
    if (measured >= least_deviation)
        return measured;
    if (col == first)
        mt_log(logger, "%s has nothing to measure in column %lld%s, so the deviation stays %d", a->name,
               (long long)col, a->cols > 1 ? " and the next" : "", MT_USUAL_DEVIATION);
    return MT_USUAL_DEVIATION;
}

static json_t *rounded(double value)
{
    return json_real(round(value * 1e4) / 1e4 + 0); /* the sum turns -0 into 0 */
}

json_t *mt_normalization_of_sums(const void *config, const double *sums, const mt_logger *logger)
{
    const mt_scene form = mt_normalizer_form(config);
    const array_sums *of_array = (const array_sums *)sums;
    const positions p = positions_of(&of_array[MT_EGO_FUTURE], logger);
    json_t *table = json_object();
    for (int id = 0; id < MT_SCENE_ARRAYS; id++) {
        const mt_scene_array *a = &form.arrays[id];
        if (!mt_is_scaled_column(id, 0))
            continue;
        json_t *means = json_array(), *deviations = json_array();
        for (int64_t col = 0; col < a->cols; col++) {
            const bool is_position = a->cols > 1 && col < 2;
            double deviation = 1;
            if (mt_is_scaled_column(id, col))
                deviation = is_position ? p.deviation : root_mean_square(a, &of_array[id], col, logger);
            json_array_append_new(means, rounded(is_position ? p.mean[col] : 0));
            json_array_append_new(deviations, rounded(deviation));
        }
        json_object_set_new(table, a->name, json_pack("{s:o, s:o}", "mean", means, "std", deviations));
    }
    return table;
}
