/* predictor.h - what the program and the tests need of a predictor, beyond the functions in mixtrain.h.
 *
 * A predictor is a job with one program, which computes only the model's outputs. Its samples are either a
 * caller's arrays, which it reads on the caller's thread, or valid_set_list, which a loader reads ahead. Both
 * end in the arrays of outputs.h. */
#ifndef MT_PREDICT_PREDICTOR_H
#define MT_PREDICT_PREDICTOR_H

#include "runtime/metrics.h"
#include "runtime/setup.h"

/* What every predictor asks of the runtime. It lacks the source of the samples: valid_set, or awaits_arrays.
 */
mt_job_options mt_predictor_job(const mt_registry *registry, mt_logger logger);

/* As mt_predictor_open, which is this with mt_builtin_registry. The registry must outlive the predictor. */
mt_status mt_predictor_open_with(mt_predictor **out, const mt_registry *registry, const char *path,
                                 int64_t largest_batch, const mt_settings *settings, mt_listener *listener,
                                 void *user, mt_error *err);
/* Opens one for valid_set_list, with the weights that `trainer eval` would take. It is only for
 * mt_predictor_run_set. Unless `with_metrics`, it computes no loss. */
mt_status mt_predictor_open_on_set(mt_predictor **out, const mt_registry *registry,
                                   const mt_settings *settings, bool with_metrics, mt_logger logger,
                                   mt_error *err);
const mt_setup *mt_predictor_setup(const mt_predictor *predictor);

/* Who gets the predictions for a set, in its order. What a function is given lasts for the call. */
typedef struct mt_set_receiver {
    mt_receiver *on_sample; /* gets each sample that was not skipped */
    /* Gets the arrays of each run of consecutive samples, the first of which is number `first`. */
    mt_status (*on_arrays)(void *user, const mt_arrays *outputs, int64_t first, mt_error *err);
    void *user;
    mt_totals *totals; /* gets the sums of the metrics; NULL unless the predictor is `with_metrics` */
} mt_set_receiver;

/* Predicts for the whole set. Call it once. */
mt_status mt_predictor_run_set(mt_predictor *predictor, const mt_set_receiver *receiver, mt_error *err);

#endif
