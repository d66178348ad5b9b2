#include "commands/confusion.h"

#include "base/ranks.h"

#include <math.h>
#include <stdlib.h>

mt_status mt_confusion_start(mt_confusion *c, mt_prediction_form form, int64_t most_samples, mt_heap *heap,
                             mt_error *err)
{
    *c = (mt_confusion){form};
    MT_NEW(heap, c->outcomes, most_samples, err);
    return MT_OK;
}

mt_status mt_confusion_add(void *confusion, const mt_prediction *p, mt_error *err)
{
    (void)err;
    mt_confusion *c = confusion;
    const int32_t label = (int32_t)mt_figure_value(p->figures, MT_LABEL_FIGURE);
    const int32_t predicted = (int32_t)mt_figure_value(p->figures, MT_CLASS_FIGURE);
    if (label < 0)
        return MT_OK;
    const double total = mt_log_sum_exp(p->values, p->cols);
    const double loss = total - p->values[label];
    c->outcomes[c->samples++] =
        (mt_outcome){p->sample, label, predicted, isnan(loss) ? INFINITY : (float)loss,
                     (float)exp(p->values[predicted] - total)};
    return MT_OK;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_gravity(const void *first, const void *second)
{
    const mt_outcome *a = first, *b = second;
    const int kind = ORDER(a->label == a->predicted, b->label == b->predicted);
    return kind ? kind : a->loss != b->loss ? ORDER(b->loss, a->loss) : ORDER(a->sample, b->sample);
}

static int by_frequency(const void *first, const void *second)
{
    const mt_confused_pair *a = first, *b = second;
    if (a->samples != b->samples)
        return ORDER(b->samples, a->samples);
    return a->label != b->label ? ORDER(a->label, b->label) : ORDER(a->predicted, b->predicted);
}

/* Each mistake starts as a pair of one sample, so the first sort brings equal pairs together. */
static void count_pairs(mt_confusion *c)
{
    for (int64_t i = 0; i < c->mistakes; i++)
        c->pairs[i] = (mt_confused_pair){c->outcomes[i].label, c->outcomes[i].predicted, 1};
    qsort(c->pairs, (size_t)c->mistakes, sizeof *c->pairs, by_frequency);
    for (int64_t i = 0, end = 0; i < c->mistakes; i = end) {
        while (end < c->mistakes && by_frequency(&c->pairs[i], &c->pairs[end]) == 0)
            end++;
        c->pairs[c->pair_count++] = (mt_confused_pair){c->pairs[i].label, c->pairs[i].predicted, end - i};
    }
    qsort(c->pairs, (size_t)c->pair_count, sizeof *c->pairs, by_frequency);
}

mt_status mt_confusion_conclude(mt_confusion *c, mt_heap *heap, mt_error *err)
{
    MT_TRY(mt_ranks_concatenate(c->outcomes, &c->samples, sizeof *c->outcomes, err));
    MT_NEW(heap, c->classes, c->form.cols, err);
    for (const mt_outcome *o = c->outcomes; o < c->outcomes + c->samples; o++) {
        c->classes[o->label].samples++;
        c->classes[o->label].correct += o->label == o->predicted;
        c->classes[o->predicted].predicted++;
        c->mistakes += o->label != o->predicted;
    }
    qsort(c->outcomes, (size_t)c->samples, sizeof *c->outcomes, by_gravity);
    MT_NEW(heap, c->pairs, c->mistakes, err);
    count_pairs(c);
    return MT_OK;
}

double mt_class_accuracy(const mt_class_counts *counts)
{
    return counts->samples > 0 ? (double)counts->correct / (double)counts->samples : NAN;
}

/* Inserts a class into a rising list of `count`, unless it is there already. Returns the new count. */
static int insert(int32_t *chosen, int count, int32_t number)
{
    int at = 0;
    while (at < count && chosen[at] < number)
        at++;
    if (at < count && chosen[at] == number)
        return count;
    memmove(chosen + at + 1, chosen + at, (size_t)(count - at) * sizeof *chosen);
    chosen[at] = number;
    return count + 1;
}

int mt_confusion_choose(const mt_confusion *c, int most, int32_t *chosen)
{
    int count = 0;
    for (int64_t i = 0; i < 2 * c->pair_count && count < most; i++)
        count = insert(chosen, count, i % 2 ? c->pairs[i / 2].predicted : c->pairs[i / 2].label);
    for (int32_t i = 0; i < c->form.cols && count < most; i++)
        if (c->form.cols <= most || c->classes[i].samples > 0)
            count = insert(chosen, count, i);
    return count;
}

void mt_confusion_row(const mt_confusion *c, int32_t label, const int32_t *chosen, int count, int64_t *row)
{
    for (int i = 0; i < count; i++)
        row[i] = chosen[i] == label ? c->classes[label].correct : 0;
    for (const mt_confused_pair *pair = c->pairs; pair < c->pairs + c->pair_count; pair++)
        for (int i = 0; pair->label == label && i < count; i++)
            row[i] += chosen[i] == pair->predicted ? pair->samples : 0;
}
