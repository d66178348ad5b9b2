/* outputs.h - the predictions for a run of consecutive samples, as named arrays.
 *
 *   the form's name       [elements, rows, cols]   float32, or float64 if the form is precise
 *   its sampled_name      [elements, draws, rows, cols]   float32; only if the form has draws
 *   each figure           [samples]                float64; NaN for a sample that was skipped
 *   class, label          [samples]                int64, for a form that classifies; -1 for none
 *   class_name            [samples]                text, if its classes have names; empty for none
 *   slot, sample          [elements]               int32, int64: whose each element is
 *   name                  [samples]                text
 *   tokens                [tokens, width]          float32. These three only with the key with_tokens
 *   token_slot, token_sample   [tokens]            int32, int64
 *
 * A predictor returns these, and `trainer predict` writes them. Only mt_outputs_start allocates. */
#ifndef MT_PREDICT_OUTPUTS_H
#define MT_PREDICT_OUTPUTS_H

#include "format/named_arrays.h"
#include "runtime/setup.h"

typedef struct mt_outputs {
    const mt_setup *setup;
    mt_prediction_form form;
    int64_t most_samples;
    int64_t first, samples; /* the samples that it is for, in the setup's valid_set */

    mt_prediction_buffer all;    /* the elements of all those samples so far; its figures are not used */
    int64_t *element_samples;    /* [elements] */
    mt_figure_list figure_names; /* those of the first sample that was ever added */
    double *figures;             /* [figure, most_samples] */
    const char **names;          /* [samples] */
    char (*name_rooms)[MT_SAMPLE_NAME_BYTES];

    /* [samples] each. They stand in for the figures of those names, and are NULL unless the form classifies.
     */
    int64_t *classes, *labels;
    const char **class_names;

    int64_t token_count;
    mt_shape token_shape; /* of the forward program's output */
    float *tokens;        /* NULL unless the job gives tokens */
    int32_t *token_slots;
    int64_t *token_samples;

    mt_prediction_buffer last; /* the part of `all` that the last sample added has, with its figures */
    mt_arrays arrays;
} mt_outputs;

/* Fills zeroed outputs for a planned job, with room in `heap` for `most_samples`. */
mt_status mt_outputs_start(mt_outputs *outputs, const mt_setup *setup, int64_t most_samples, mt_heap *heap,
                           mt_error *err);
/* Empties them, for `samples` samples from number `first` on. */
void mt_outputs_reset(mt_outputs *outputs, int64_t first, int64_t samples);
/* Adds one of those samples, in rising order. Returns its prediction, which lasts until the next call. */
mt_prediction mt_outputs_add(mt_outputs *outputs, const mt_sample_outputs *sample);
/* Gives the arrays of what has been added. They last until the next reset. */
mt_status mt_outputs_arrays(mt_outputs *outputs, const mt_arrays **out, mt_error *err);

#endif
