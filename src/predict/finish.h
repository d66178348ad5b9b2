/* finish.h - have the model turn one sample's outputs into its prediction. */
#ifndef MT_PREDICT_FINISH_H
#define MT_PREDICT_FINISH_H

#include "runtime/setup.h"

/* Fails, with the reason, if the model makes no predictions. */
mt_status mt_check_model_predicts(const mt_model *model, mt_error *err);
/* Gives a zeroed buffer room for the predictions of `samples` samples. */
mt_status mt_allocate_predictions(const mt_setup *setup, int64_t samples, mt_heap *heap,
                                  mt_prediction_buffer *buffer, mt_error *err);
/* Writes the prediction for a sample of the setup's valid_set to `buffer`. The result points into that, and
 * its name may lie in `room`. Does not allocate. */
mt_prediction mt_finish_prediction(const mt_setup *setup, const mt_sample_outputs *sample,
                                   mt_prediction_buffer *buffer, char room[MT_SAMPLE_NAME_BYTES]);

#endif
