/* reference.h - every op in float64, as plain loops written from its definition in call.h.
 *
 * It shares no arithmetic with the back ends. It works on a shadow of a trial's image, with one
 * double per stored value, so that tensors overlap in the shadow just as they do in the arena. */
#ifndef MT_TESTS_REFERENCE_H
#define MT_TESTS_REFERENCE_H

#include "opcheck/op_check.h"

typedef struct mt_shadow {
    const char *host_copy;
    double *wide, *narrow; /* for values of four bytes, and of two */
} mt_shadow;

/* It is freed with the trial. */
mt_shadow mt_shadow_of(mt_op_check *check);
double *mt_shadow_values(const mt_shadow *shadow, const mt_view *view);
/* Copy a tensor from the image. */
void mt_shadow_load(const mt_shadow *shadow, const mt_view *view);

/* Floats are read from the shadow, integers and records from the image. Results go to the shadow. */
void mt_reference_run(const mt_shadow *shadow, const mt_call *call);

/* For the reference's own files. */
typedef struct mt_operands {
    const mt_call *call;
    const double *in[MT_MAX_OPERANDS];
    double *out[MT_MAX_RESULTS];
} mt_operands;

typedef void mt_reference_op(const mt_operands *o);
mt_reference_op mt_reference_dropout, mt_reference_attention, mt_reference_attention_grad;
mt_reference_op mt_reference_layer_norm, mt_reference_layer_norm_grad;
mt_reference_op mt_reference_mixer, mt_reference_mixer_grad, mt_reference_activate,
    mt_reference_activate_grad;
mt_reference_op mt_reference_residual, mt_reference_residual_grad;
mt_reference_op mt_reference_draw, mt_reference_diffuse;
mt_reference_op mt_reference_pose_error, mt_reference_pose_error_grad;
mt_reference_op mt_reference_intrusion, mt_reference_intrusion_grad;
mt_reference_op mt_reference_argmax, mt_reference_cross_entropy, mt_reference_cross_entropy_grad;

double mt_reference_gelu(double x);
double mt_reference_gelu_slope(double x);

/* One dropout of a call, whose control record is input `control_at`, with the identities after it. */
typedef struct mt_mask {
    const mt_call *call;
    int control_at;
    uint32_t salt;
    double rate;
    bool per_sample;
} mt_mask;

/* 0 or 1 / (1 - rate), for the value at a flat coordinate within an element. */
double mt_mask_factor(mt_mask mask, int64_t element, int64_t coordinate);

#endif
