/* state.h - the small records that host and device exchange, and the optimiser's arithmetic.
 *
 * A captured graph freezes its arguments, so whatever changes between steps is read from these records.
 * Both back ends compile the functions here, which makes them update weights in the same way. */
#ifndef MT_GRAPH_STATE_H
#define MT_GRAPH_STATE_H

#include "base/numeric.h"

#include <math.h>

/* The most metrics that a report can carry. */
enum { MT_MAX_SUMS = 24 };

/* What the host tells the device, at the start of every staged batch. */
typedef struct mt_control {
    uint32_t step_key; /* a hash of the seed and the optimiser step, and the root of all random numbers */
    int32_t apply;     /* set on a step's last micro-batch: update the weights, then clear the gradients */
    float learning_rate;
} mt_control;

/* The state of the optimiser's current update. MT_OP_GRADIENT_NORM writes it, and MT_OP_ADAMW reads it. */
typedef struct mt_update {
    int64_t applied;     /* updates made so far, without skipped ones: Adam's t */
    float gradient_norm; /* before clipping; if it is not finite, the update is skipped */
    float clip_scale;    /* what clipping multiplies the gradient by; at most 1 */
    float first_correction, second_correction; /* Adam's bias corrections, 1 / (1 - beta^t) */
} mt_update;

/* What the device tells the host, after every micro-batch. */
typedef struct mt_report {
    mt_update update;
    float sums[MT_MAX_SUMS]; /* each metric's numerator, over this micro-batch alone */
} mt_report;

typedef struct mt_adamw {
    double beta1, beta2, epsilon, weight_decay;
    double max_norm; /* clip the gradient to this norm; 0 for no clipping */
    double ema_rate; /* 1 - the decay of the weights' EMA; 0 if no EMA is kept */
} mt_adamw;

MT_INLINE bool mt_is_finite(float value)
{
    return fabsf(value) < INFINITY;
}

MT_INLINE double mt_whole_power(double base, int64_t exponent)
{
    double power = 1;
    for (; exponent > 0; exponent /= 2) {
        power *= exponent % 2 ? base : 1;
        base *= base;
    }
    return power;
}

/* Start an update from the gradient's squared norm: count it unless it is skipped, and set its factors. */
MT_INLINE void mt_update_begin(mt_update *update, const mt_adamw *adamw, float squared_norm)
{
    float norm = sqrtf(squared_norm);
    update->gradient_norm = norm;
    update->applied += mt_is_finite(norm);
    update->clip_scale = adamw->max_norm > 0 ? fminf(1, (float)adamw->max_norm / (norm + 1e-6F)) : 1;
    int64_t t = mt_max(update->applied, 1);
    update->first_correction = (float)(1 / (1 - mt_whole_power(adamw->beta1, t)));
    update->second_correction = (float)(1 / (1 - mt_whole_power(adamw->beta2, t)));
}

/* The constants of one AdamW update. With g the clipped gradient:
 *   m += first_rate (g - m);  v += second_rate (g g - v)
 *   w = decay w - step m / (sqrt(second_correction v) + epsilon)
 *   ema += ema_rate (w - ema) */
typedef struct mt_update_factors {
    float clip_scale, first_rate, second_rate, decay, step, second_correction, epsilon, ema_rate;
} mt_update_factors;

MT_INLINE mt_update_factors mt_update_factors_of(const mt_update *update, const mt_adamw *adamw, float rate)
{
    mt_update_factors factors;
    factors.clip_scale = update->clip_scale;
    factors.first_rate = (float)(1 - adamw->beta1);
    factors.second_rate = (float)(1 - adamw->beta2);
    factors.decay = 1 - rate * (float)adamw->weight_decay;
    factors.step = rate * update->first_correction;
    factors.second_correction = update->second_correction;
    factors.epsilon = (float)adamw->epsilon;
    factors.ema_rate = (float)adamw->ema_rate;
    return factors;
}

#endif
