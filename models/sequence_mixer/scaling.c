/* scaling.c - the training set's statistics, by which inputs and targets are scaled and a baseline predicts.
 *
 * Checkpoints keep them in this record, where the 1 is its version:
 *
 *   {"arrays": 1, "task": {...}, "x": {"mean": [...], "deviation": [...]}, "y": {...}}
 *
 * For classes, "commonest_class" takes the place of "y". "task" has the settings that came from the data. */
#include "sequence_mixer/arrays.h"

enum {
    RECORD_VERSION = 1,
    MOST_VALUES_READ = 1 << 26, /* a larger set is sampled */
    MOST_SYNTHETIC_SAMPLES = 1024
};

/* Running statistics, by Welford's method. Until `conclude`, the deviations are sums of squares. */
typedef struct tally {
    mt_channel_statistics *statistics;
    double *counts;
} tally;

static mt_status allocate(mt_channel_statistics *s, int64_t channels, mt_heap *heap, mt_error *err)
{
    s->channels = channels;
    MT_NEW(heap, s->mean, channels, err);
    MT_NEW(heap, s->deviation, channels, err);
    return MT_OK;
}

static void add_rows(tally t, const double *values, int64_t rows)
{
    mt_channel_statistics *s = t.statistics;
    for (int64_t row = 0; t.counts && row < rows; row++) {
        for (int64_t j = 0; j < s->channels; j++, values++) {
            if (isnan(*values))
                continue;
            const double gap = *values - s->mean[j];
            s->mean[j] += gap / ++t.counts[j];
            s->deviation[j] += gap * (*values - s->mean[j]);
        }
    }
}

/* A channel that varies by no more than rounding does is constant. Scaling it would only magnify that. */
static void conclude(tally t)
{
    mt_channel_statistics *s = t.statistics;
    for (int64_t j = 0; t.counts && j < s->channels; j++) {
        const double deviation = sqrt(s->deviation[j] / fmax(t.counts[j], 1));
        s->deviation[j] = deviation > 1e-12 * fabs(s->mean[j]) ? deviation : 1;
    }
}

/* Works out the statistics of x, of y, or of both. Bad samples are left for the loader to report. */
static mt_status survey(mt_sequence_mixer *m, const mt_set *set, bool of_x, bool of_y, mt_heap *work,
                        mt_error *err)
{
    const mt_sequence_config *c = &m->config;
    mt_array_state *a = &m->arrays;
    const int64_t steps = mt_target_shape(c).tokens;
    tally x = {&a->of_x}, y = {&a->of_y};
    int64_t *of_class = NULL;
    void *opened;
    MT_TRY(mt_example_open(m, work, &opened, err));
    mt_example *example = opened;
    if (of_x)
        MT_NEW(work, x.counts, a->of_x.channels, err);
    if (of_y && mt_predicts_classes(c))
        MT_NEW(work, of_class, c->num_classes, err);
    else if (of_y)
        MT_NEW(work, y.counts, a->of_y.channels, err);
    const int64_t most =
        set->common.collection ? MOST_VALUES_READ / (c->num_tokens * c->in_channels) : MOST_SYNTHETIC_SAMPLES;
    for (int64_t i = 0; i < mt_min(set->count, most); i++) {
        const int64_t index = set->count > most ? mt_shuffled(0, i, set->count) : i;
        const mt_status status = mt_example_load(example, mt_set_source(set, index), err);
        if (status == MT_BAD_INPUT)
            continue;
        MT_TRY(status);
        add_rows(x, example->x, c->num_tokens);
        add_rows(y, example->y, steps);
        for (int64_t step = 0; of_class && step < steps; step++)
            if (!isnan(example->y[step]) &&
                ++of_class[(int64_t)example->y[step]] > of_class[a->commonest_class])
                a->commonest_class = (int64_t)example->y[step];
    }
    conclude(x);
    conclude(y);
    return MT_OK;
}

/* Takes statistics from their part of a record. Returns false, and changes nothing, unless it has usable ones
 * for each channel. */
static bool take_recorded(mt_channel_statistics *s, const json_t *part)
{
    const json_t *mean = json_object_get(part, "mean"), *deviation = json_object_get(part, "deviation");
    bool fits = (int64_t)json_array_size(mean) == s->channels;
    for (size_t j = 0; fits && j < (size_t)s->channels; j++)
        fits = json_is_number(json_array_get(mean, j)) && json_number_value(json_array_get(deviation, j)) > 0;
    for (size_t j = 0; fits && j < (size_t)s->channels; j++) {
        s->mean[j] = json_number_value(json_array_get(mean, j));
        s->deviation[j] = json_number_value(json_array_get(deviation, j));
    }
    return fits;
}

static bool take_recorded_targets(mt_sequence_mixer *m, const json_t *record)
{
    const json_t *commonest = json_object_get(record, "commonest_class");
    if (!mt_predicts_classes(&m->config))
        return take_recorded(&m->arrays.of_y, json_object_get(record, "y"));
    const int64_t class = json_integer_value(commonest);
    m->arrays.commonest_class = class >= 0 && class < m->config.num_classes ? class : 0;
    return json_is_integer(commonest);
}

mt_status mt_fit_scaling(mt_sequence_mixer *m, const mt_declaration *from, mt_heap *heap, mt_error *err)
{
    const mt_sequence_config *c = &m->config;
    const json_t *record = from->resumed ? from->resumed : from->normalization;
    const json_int_t version = json_integer_value(json_object_get(record, "arrays"));
    if (version > RECORD_VERSION)
        return mt_fail(
            err, MT_BAD_INPUT,
            "the weights' statistics have version %lld, but this release reads up to %d: use a later one",
            (long long)version, RECORD_VERSION);
    MT_TRY(allocate(&m->arrays.of_x, c->in_channels, heap, err));
    MT_TRY(allocate(&m->arrays.of_y, mt_predicts_classes(c) ? 0 : c->out_channels, heap, err));
    /* Weights keep the scales that they were trained with. So does a head for numbers, but a new run on
     * classes or labels needs the statistics of y only for its own baseline. */
    const bool starts_anew = from->train_set->count > 0 && !from->resumed;
    const bool keeps_y =
        !starts_anew || (from->weights_with_head && !m->has_new_head && mt_predicts_numbers(c));
    const bool has_x = take_recorded(&m->arrays.of_x, json_object_get(record, "x"));
    const bool has_y = keeps_y && take_recorded_targets(m, record);
    if (has_x && starts_anew)
        mt_log(from->logger, "%s scaled as for the starting weights, and not by this training set",
               has_y ? "x and y are" : "x is");
    if (has_x && has_y)
        return MT_OK;
    const bool needs_them =
        (!has_x && c->scale_inputs) || (!has_y && c->scale_targets && mt_predicts_numbers(c));
    if (from->train_set->count == 0 && needs_them && (record || from->bare_weights))
        return mt_fail(
            err, MT_BAD_INPUT,
            "the weights record no statistics that suit these settings to scale x and y by: use the "
            "run's own settings, or scale the arrays yourself and set scale_inputs and scale_targets "
            "to false");
    mt_heap work = {0};
    const mt_status status = survey(m, from->train_set, !has_x, !has_y, &work, err);
    mt_heap_free(&work);
    return status;
}

static json_t *record_of(const mt_channel_statistics *s)
{
    json_t *mean = json_array(), *deviation = json_array();
    for (int64_t j = 0; j < s->channels; j++) {
        json_array_append_new(mean, json_real(s->mean[j]));
        json_array_append_new(deviation, json_real(s->deviation[j]));
    }
    return json_pack("{s:o, s:o}", "mean", mean, "deviation", deviation);
}

json_t *mt_scaling_record(const void *state)
{
    const mt_sequence_mixer *m = state;
    const bool are_classes = mt_predicts_classes(&m->config);
    return json_pack("{s:i, s:o, s:o, s:o}", "arrays", RECORD_VERSION, "task", mt_task_record(&m->config),
                     "x", record_of(&m->arrays.of_x), are_classes ? "commonest_class" : "y",
                     are_classes ? json_integer(m->arrays.commonest_class) : record_of(&m->arrays.of_y));
}
