/* confusion.h - what a classifier got right and wrong on a set: by class, by pair of classes, and by sample.
 *
 * Memory grows with the samples and with the classes, never with the square of the classes. */
#ifndef MT_COMMANDS_CONFUSION_H
#define MT_COMMANDS_CONFUSION_H

#include "model/classes.h"

#include <stdio.h>

/* The result for one sample that has a label. */
typedef struct mt_outcome {
    int64_t sample; /* its index in the set */
    int32_t label, predicted;
    float loss;       /* its cross-entropy */
    float confidence; /* the probability of the predicted class */
} mt_outcome;

/* A cell of the confusion matrix that is off the diagonal and above 0. */
typedef struct mt_confused_pair {
    int32_t label, predicted;
    int64_t samples;
} mt_confused_pair;

typedef struct mt_class_counts {
    int64_t samples;   /* that have this label */
    int64_t correct;   /* of those */
    int64_t predicted; /* samples of any label that were given this class */
} mt_class_counts;

typedef struct mt_confusion {
    mt_prediction_form form; /* its `cols` are the classes */
    mt_outcome *outcomes;    /* once concluded: the mistakes first, by falling loss */
    int64_t samples;
    /* The rest is filled by mt_confusion_conclude. */
    int64_t mistakes;
    mt_class_counts *classes; /* [form.cols] */
    mt_confused_pair *pairs;  /* the commonest first */
    int64_t pair_count;
} mt_confusion;

mt_status mt_confusion_start(mt_confusion *confusion, mt_prediction_form form, int64_t most_samples,
                             mt_heap *heap, mt_error *err);
/* An mt_receiver, whose `user` is an mt_confusion. Samples without a label are not counted. */
mt_status mt_confusion_add(void *confusion, const mt_prediction *prediction, mt_error *err);
/* Joins the outcomes of all ranks, and counts them. It is collective. */
mt_status mt_confusion_conclude(mt_confusion *confusion, mt_heap *heap, mt_error *err);

/* The share of a class's samples that were given that class; NaN if it has none. */
double mt_class_accuracy(const mt_class_counts *counts);
/* Writes up to `most` classes to `chosen` in rising order, and returns how many. If there are more, it takes
 * those of the commonest pairs, and then others that have samples. */
int mt_confusion_choose(const mt_confusion *confusion, int most, int32_t *chosen);
/* Fills `row` with the number of samples of `label` that were given each of `count` chosen classes. */
void mt_confusion_row(const mt_confusion *confusion, int32_t label, const int32_t *chosen, int count,
                      int64_t *row);

/* In confusion_text.c: a table for people, and a new JSON object for programs, or NULL if memory ran out. */
void mt_confusion_print(const mt_confusion *confusion, FILE *out);
json_t *mt_confusion_json(const mt_confusion *confusion);

#endif
