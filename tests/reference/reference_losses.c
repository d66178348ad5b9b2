/* reference_losses.c - errors of poses and of classes. Points of the plane are complex numbers. */
#include "reference/reference.h"

#include <complex.h>

static double complex point_at(const double *values)
{
    return values[0] + I * values[1];
}

static void put_point(double *values, double complex point)
{
    values[0] = creal(point);
    values[1] = cimag(point);
}

static double complex gap_in_frame(const double *pose, const double *target)
{
    return (point_at(pose) - point_at(target)) * conj(point_at(target + 2));
}

void mt_reference_pose_error(const mt_operands *o)
{
    for (int64_t i = 0; i < mt_values(&o->call->in[0]) / 4; i++) {
        const double *pose = o->in[0] + 4 * i, *target = o->in[1] + 4 * i;
        o->out[0][3 * i] = fabs(creal(gap_in_frame(pose, target)));
        o->out[0][3 * i + 1] = fabs(cimag(gap_in_frame(pose, target)));
        o->out[0][3 * i + 2] = pow(cabs(point_at(pose + 2) - point_at(target + 2)), 2);
    }
}

static double sign_of(double value)
{
    return value == 0 ? 0 : copysign(1, value);
}

void mt_reference_pose_error_grad(const mt_operands *o)
{
    for (int64_t i = 0; i < mt_values(&o->call->out[0]) / 4; i++) {
        const double *dy = o->in[0] + 3 * i, *pose = o->in[1] + 4 * i, *target = o->in[2] + 4 * i;
        double complex gap = gap_in_frame(pose, target);
        put_point(o->out[0] + 4 * i,
                  (dy[0] * sign_of(creal(gap)) + I * dy[1] * sign_of(cimag(gap))) * point_at(target + 2));
        put_point(o->out[0] + 4 * i + 2, 2 * dy[2] * (point_at(pose + 2) - point_at(target + 2)));
    }
}

/* Point `index` of the outline, in the box's frame. */
static double complex outline_point(const double *box, int index, int per_edge)
{
    static const double signs[][2] = {{1, 1}, {1, -1}, {-1, -1}, {-1, 1}, {1, 1}};
    const double *from = signs[index / per_edge], *to = signs[index / per_edge + 1];
    double share = (double)(index % per_edge) / per_edge;
    return (box[0] + box[1] * (from[0] + share * (to[0] - from[0])) +
            I * box[2] * (from[1] + share * (to[1] - from[1]))) /
           2;
}

static double complex gap_to_segment(double complex point, const double *segment)
{
    double complex offset = point - point_at(segment), along = point_at(segment + 2) - point_at(segment);
    double share = creal(offset * conj(along)) / fmax(pow(cabs(along), 2), 1e-8);
    return offset - fmin(fmax(share, 0), 1) * along;
}

/* Every point against every segment. */
void mt_reference_intrusion(const mt_operands *o)
{
    const mt_attributes *a = &o->call->attributes;
    int64_t steps = o->call->out[0].cols, per_element = o->call->in[2].tokens;
    for (int64_t i = 0; i < mt_values(&o->call->out[0]); i++) {
        const int32_t *range = (const int32_t *)o->call->in[3].data + i / steps * 2;
        double complex heading = point_at(o->in[0] + 4 * i + 2), unit = heading / cabs(heading);
        double complex nearest = 1e30, arm = 0;
        for (int p = 0; p < 4 * a->edge_points; p++) {
            double complex offset = unit * outline_point(o->in[1] + i / steps * 3, p, a->edge_points);
            for (int64_t s = range[0] * per_element; s < range[1] * per_element; s++) {
                double complex gap = gap_to_segment(point_at(o->in[0] + 4 * i) + offset, o->in[2] + 4 * s);
                arm = cabs(gap) < cabs(nearest) ? offset : arm;
                nearest = cabs(gap) < cabs(nearest) ? gap : nearest;
            }
        }
        o->out[0][i] = fmax(a->offset - fmax(cabs(nearest), 1e-4), 0);
        double complex pull = o->out[0][i] > 0 && cabs(nearest) >= 1e-4 ? -nearest / cabs(nearest) : 0;
        double by_angle = creal(conj(pull) * I * arm);
        put_point(o->out[1] + 4 * i, pull);
        put_point(o->out[1] + 4 * i + 2, by_angle * I * unit / cabs(heading));
    }
}

void mt_reference_intrusion_grad(const mt_operands *o)
{
    for (int64_t i = 0; i < mt_values(&o->call->out[0]); i++)
        o->out[0][i] = o->in[0][i / 4] * o->in[1][i];
}

void mt_reference_pointwise_loss(const mt_operands *o)
{
    for (int64_t i = 0; i < mt_values(&o->call->out[0]); i++) {
        double x = o->in[0][i], target = o->in[1][i];
        const double losses[] = {[MT_SQUARED_ERROR] = pow(x - target, 2),
                                 [MT_ABSOLUTE_ERROR] = fabs(x - target),
                                 [MT_BINARY_CROSS_ENTROPY] = log1p(exp(x)) - x * target};
        o->out[0][i] = losses[o->call->attributes.loss];
    }
}

void mt_reference_pointwise_loss_grad(const mt_operands *o)
{
    for (int64_t i = 0; i < mt_values(&o->call->out[0]); i++) {
        double x = o->in[1][i], target = o->in[2][i];
        const double slopes[] = {[MT_SQUARED_ERROR] = 2 * (x - target),
                                 [MT_ABSOLUTE_ERROR] = sign_of(x - target),
                                 [MT_BINARY_CROSS_ENTROPY] = 1 / (1 + exp(-x)) - target};
        o->out[0][i] = o->in[0][i] * slopes[o->call->attributes.loss];
    }
}

void mt_reference_cross_entropy(const mt_operands *o)
{
    int64_t classes = o->call->in[0].cols;
    for (int64_t row = 0; row < mt_rows(&o->call->in[0]); row++) {
        const double *logits = o->in[0] + row * classes;
        int32_t label = ((const int32_t *)o->call->in[1].data)[row];
        double sum = 0;
        bool is_hit = label >= 0;
        for (int64_t j = 0; j < classes; j++) {
            sum += exp(logits[j]);
            is_hit = is_hit && (j < label ? logits[j] < logits[label] : logits[j] <= logits[label]);
        }
        o->out[0][row] = label < 0 ? 0 : log(sum) - logits[label];
        o->out[1][row] = is_hit;
        o->out[2][row] = log(sum);
    }
}

void mt_reference_cross_entropy_grad(const mt_operands *o)
{
    int64_t classes = o->call->in[1].cols;
    for (int64_t i = 0; i < mt_values(&o->call->out[0]); i++) {
        int64_t row = i / classes;
        int32_t label = ((const int32_t *)o->call->in[2].data)[row];
        o->out[0][i] =
            label < 0 ? 0 : o->in[0][row] * (exp(o->in[1][i] - o->in[3][row]) - (i % classes == label));
    }
}

void mt_reference_argmax(const mt_operands *o)
{
    int64_t classes = o->call->in[0].cols;
    for (int64_t row = 0; row < mt_rows(&o->call->in[0]); row++) {
        const double *logits = o->in[0] + row * classes;
        int64_t best = classes - 1;
        for (int64_t j = classes - 1; j >= 0; j--)
            best = logits[j] >= logits[best] ? j : best;
        for (int64_t j = 0; j < classes; j++)
            best = isfinite(logits[j]) ? best : -1;
        o->out[0][row] = (double)best;
    }
}
