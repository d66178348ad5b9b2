/* norm.h - LayerNorm and its gradient on one row, for the plain and the fused kernels. */
#ifndef MT_CPU_NORM_H
#define MT_CPU_NORM_H

#include "cpu/kernels/vector.h"

ALWAYS_INLINE operand row_of(const mt_view *view, int64_t row)
{
    return advanced(operand_of(view), row * view->cols);
}

ALWAYS_INLINE operand optional_row_of(const mt_view *view, int64_t row)
{
    return view->cols > 0 ? row_of(view, row) : floats_at(NULL);
}

typedef struct norm {
    int64_t cols;
    float epsilon;
    operand weight, bias;
} norm;

ALWAYS_INLINE norm norm_of(const mt_call *call, const mt_view *weight, const mt_view *bias)
{
    return (norm){weight->cols, call->attributes.epsilon, floats_at(weight->data),
                  floats_at(bias ? bias->data : NULL)};
}

ALWAYS_INLINE float mean_of(norm n, operand x)
{
    vec sum = splat(0);
    for (int64_t j = 0; j < n.cols; j += LANES)
        sum += load(x, j, n.cols - j);
    return lane_sum(sum) * (1.0F / (float)n.cols);
}

/* 1 / deviation of a row. */
ALWAYS_INLINE float scale_of(norm n, operand x, float mean)
{
    const int64_t cols = n.cols;
    vec sum = splat(0);
    for (int64_t j = 0; j < cols; j += LANES) {
        vec centred = load(x, j, cols - j) - mean;
        centred = cols - j < LANES ? only(first_lanes(cols - j), centred) : centred;
        sum = fma_of(centred, centred, sum);
    }
    return 1 / sqrtf(lane_sum(sum) * (1.0F / (float)cols) + n.epsilon);
}

/* The normalised values of a row's columns from `j` on, and 0 beyond its end. */
ALWAYS_INLINE vec normalised(norm n, operand x, int64_t j, float mean, float scale)
{
    vec unit = (load(x, j, n.cols - j) - mean) * scale;
    return fma_of(unit, load(n.weight, j, n.cols - j), load(n.bias, j, n.cols - j));
}

/* LayerNorm of one row. Also writes the row's mean and 1 / deviation to `statistics`. */
ALWAYS_INLINE void normalise_row(norm n, operand y, operand x, float *statistics)
{
    const float mean = mean_of(n, x);
    const float scale = scale_of(n, x, mean);
    for (int64_t j = 0; j < n.cols; j += LANES)
        store(y, j, n.cols - j, normalised(n, x, j, mean, scale));
    statistics[0] = mean;
    statistics[1] = scale;
}

/* LayerNorm's gradient for one row. With u the normalised x and g = dy * weight:
 *   dx = (g - mean(g) - u mean(g u)) / deviation, plus `other` if that has data
 * The row's share of the weight's gradient, followed by the bias's, is added to `sums`. */
ALWAYS_INLINE void differentiate_row(norm n, operand dx, operand dy, operand x, const float *statistics,
                                     operand other, operand sums)
{
    const int64_t cols = n.cols;
    const float share = 1.0F / (float)cols;
    const float mean = statistics[0];
    const float scale = statistics[1];
    vec g_sum = splat(0);
    vec gu_sum = splat(0);
    for (int64_t j = 0; j < cols; j += LANES) {
        int64_t count = cols - j;
        vec unit = (load(x, j, count) - mean) * scale;
        vec d = load(dy, j, count);
        vec g = d * load(n.weight, j, count);
        g_sum += g;
        gu_sum = fma_of(g, unit, gu_sum);
        add_to(sums, j, count, d * unit);
        add_to(sums, cols + j, count, d);
    }
    float g_mean = lane_sum(g_sum) * share;
    float gu_mean = lane_sum(gu_sum) * share;
    for (int64_t j = 0; j < cols; j += LANES) {
        vec unit = (load(x, j, cols - j) - mean) * scale;
        vec g = load(dy, j, cols - j) * load(n.weight, j, cols - j);
        vec d = (g - g_mean - unit * gu_mean) * scale;
        store(dx, j, cols - j, other.data ? d + load(other, j, cols - j) : d);
    }
}

#endif
