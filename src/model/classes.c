#include "model/classes.h"

#include <math.h>
#include <stdio.h>

void mt_finish_classes(mt_prediction_buffer *buffer, const float *logits, int64_t classes, int32_t label)
{
    int64_t best = 0;
    for (int64_t i = 0; i < classes; i++) {
        buffer->values[i] = logits[i];
        best = logits[i] > logits[best] ? i : best;
    }
    buffer->elements = 1;
    buffer->slots[0] = 0;
    mt_figure_add(&buffer->figures, MT_CLASS_FIGURE, (double)best);
    mt_figure_add(&buffer->figures, MT_LABEL_FIGURE, label);
}

const char *mt_class_name(const mt_prediction_form *form, int64_t number, char room[MT_CLASS_NUMBER_BYTES])
{
    if (form->class_names)
        return form->class_names[number];
    snprintf(room, MT_CLASS_NUMBER_BYTES, "%lld", (long long)number);
    return room;
}

double mt_log_sum_exp(const float *logits, int64_t classes)
{
    double greatest = logits[0];
    double sum = 0;
    for (int64_t i = 1; i < classes; i++)
        greatest = fmax(greatest, logits[i]);
    for (int64_t i = 0; i < classes; i++)
        sum += exp(logits[i] - greatest);
    return greatest + log(sum);
}

static int64_t rows_of_head(const mt_tensor_file *weights)
{
    const mt_array *head = mt_tensor_file_find(weights, "head.weight");
    return head && head->dims.rank > 0 ? head->dims.size[0] : 0;
}

int64_t mt_classes_of_head(const mt_declaration *from)
{
    return from->fine_tunes ? rows_of_head(from->weights) : 0;
}

/* A run's args.json speaks for the user only if it names the weights too: then that run is being repeated. */
bool mt_is_key_chosen(const mt_declaration *from, const char *key)
{
    const mt_key_source source = mt_settings_source(from->settings, key);
    return source == MT_BY_RUN ? mt_settings_is_recorded(from->settings, "init_model_path")
                               : source != MT_IMPLIED;
}

bool mt_is_class_count_chosen(const mt_declaration *from)
{
    return mt_is_key_chosen(from, "num_classes");
}

bool mt_fit_head(const mt_declaration *from, int64_t in_data, int64_t *num_classes)
{
    const int64_t in_head = mt_classes_of_head(from);
    const bool is_chosen = mt_is_class_count_chosen(from) && *num_classes > 0;
    if (from->fine_tunes && !is_chosen)
        *num_classes = in_data > 0 ? in_data : mt_max(in_head, *num_classes);
    /* The command that began a new head may go on with it, and still name the earlier run's args.json. */
    if (from->resumed && !is_chosen && mt_settings_source(from->settings, "init_model_path") >= MT_BY_FILE)
        *num_classes = rows_of_head(from->weights);
    if (in_head == 0 || *num_classes == in_head)
        return false;
    char way_back[128] = "";
    if (!is_chosen && in_data < in_head)
        snprintf(way_back, sizeof way_back,
                 ". If the labels are the old classes' numbers, --num_classes %lld keeps the old head",
                 (long long)in_head);
    mt_log(from->logger,
           "%s has %lld classes and %s %lld, so a new head starts untrained; all but head.* is loaded%s",
           from->weights_path, (long long)in_head, is_chosen ? "num_classes is" : "the data has",
           (long long)*num_classes, way_back);
    return true;
}
