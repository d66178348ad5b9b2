/* mixer.h - the state of the model "sequence_mixer", its layers, and the kinds of data that it reads. */
#ifndef MT_SEQUENCE_MIXER_MIXER_H
#define MT_SEQUENCE_MIXER_MIXER_H

#include "model/model.h"
#include "sequence_mixer/config.h"
#include "sequence_mixer/forecaster.h"

/* The mean and the standard deviation of each channel in the training set. */
typedef struct mt_channel_statistics {
    int64_t channels;
    double *mean, *deviation; /* a channel that never varies has the deviation 1 */
} mt_channel_statistics;

/* What the model keeps when it reads arrays. */
typedef struct mt_array_state {
    mt_channel_statistics of_x, of_y; /* of_y has no channels if y holds classes */
    int64_t commonest_class;          /* in the training set */
    /* Inputs. `targets` has integers for classes and else floats; `weights` is 0 where a target is missing;
     * `filled` is the number of the sample's values of x that were missing. */
    int x, targets, weights, filled;
    int known_targets, missing_targets, missing_inputs; /* counters of values */
} mt_array_state;

typedef struct mt_sequence_mixer {
    mt_sequence_config config; /* first, since the keys fill it by offset */
    bool has_new_head;         /* the job fine-tunes weights whose head is for other targets */
    mt_array_state arrays;
    mt_forecaster forecaster;
} mt_sequence_mixer;

/* All that differs between the kinds of data. model/model.h describes each member. Their `state` is the
 * mt_sequence_mixer. */
typedef struct mt_sequence_data {
    const mt_data_format *format;
    mt_status (*declare)(void *state, const mt_declaration *from, mt_model_spec *model_spec, mt_error *err);
    void (*build)(const void *state, mt_scope root);
    mt_sample_reader reader;
    json_t *(*normalization)(const void *state);
    void (*measure)(const void *state, const mt_sample_outputs *sample, double *numbers);
    mt_prediction_form (*form)(const void *state);
    void (*finish)(const void *state, const mt_sample_outputs *sample, mt_prediction_buffer *buffer);
    /* NULL unless this kind of data has classes. */
    mt_status (*thumbnail)(void *reader, mt_source source, mt_svg *svg, double x, double y, double side,
                           mt_error *err);
    mt_status (*plot)(void *reader, mt_source source, const mt_prediction *prediction, mt_svg *svg,
                      mt_error *err);
    /* NULL if its form has no label_heading. */
    void (*label_row)(const void *state, mt_source source, int64_t row, char out[MT_LABEL_BYTES]);
} mt_sequence_data;

extern const mt_sequence_data mt_array_data;

/* The layers, in graph.c. x is [elements of any axis, tokens, cols], in the type of activations. */

/* Embeds each token's first `features` columns, and applies any RoPE and all Mixer blocks, with no norm
 * after. */
mt_value mt_sequence_trunk(mt_scope root, const mt_sequence_config *c, mt_value x, int64_t features);
/* Dropout and the Linear layer "head", on each token of x: fp32 [elements, tokens, outputs]. */
mt_value mt_token_head(mt_scope root, const mt_sequence_config *c, mt_value x, int64_t outputs);
/* The same on all of an element's tokens in one row if `flattens`, or else on their mean. */
mt_value mt_sequence_head(mt_scope root, const mt_sequence_config *c, mt_value x, bool flattens,
                          int64_t outputs);

#endif
