/* classes.h - what the models that give each sample one class have in common. */
#ifndef MT_MODEL_CLASSES_H
#define MT_MODEL_CLASSES_H

#include "model/model.h"

/* The figures of such a prediction: the likeliest class, and the true one or -1. */
#define MT_CLASS_FIGURE "class"
#define MT_LABEL_FIGURE "label"

enum { MT_CLASS_NUMBER_BYTES = 24 };

/* The body of exports.finish for a form that `classifies`. `label` is -1 if the sample has none. */
void mt_finish_classes(mt_prediction_buffer *buffer, const float *logits, int64_t classes, int32_t label);
/* A class's name, or else its number, written in `room`. */
const char *mt_class_name(const mt_prediction_form *form, int64_t number, char room[MT_CLASS_NUMBER_BYTES]);
/* The logarithm of softmax's denominator: a class's probability is exp(its logit - this). */
double mt_log_sum_exp(const float *logits, int64_t classes);

/* The rows of head.weight in the weights that the job fine-tunes; 0 if it has no such weights or head. */
int64_t mt_classes_of_head(const mt_declaration *from);
/* Whether the user chose the value of a key for this job. If not, it is unset, or only repeats what the
 * starting weights or their run had. The second form is for num_classes. */
bool mt_is_key_chosen(const mt_declaration *from, const char *key);
bool mt_is_class_count_chosen(const mt_declaration *from);
/* For `declare`, before it checks labels against *num_classes. `in_data` is one more than the greatest label.
 * If the job fine-tunes, sets *num_classes to the number that the user chose, or else to `in_data`.
 * If the weights' head has another number, tells the user and returns true, for graph.has_new_head. */
bool mt_fit_head(const mt_declaration *from, int64_t in_data, int64_t *num_classes);

#endif
