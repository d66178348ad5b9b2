/* config.h - the sequence mixer's settings. */
#ifndef MT_SEQUENCE_MIXER_CONFIG_H
#define MT_SEQUENCE_MIXER_CONFIG_H

#include "model/usage.h"
#include "sequence_mixer/forecast_config.h"

#include <string.h>

/* The most tokens, channels or classes, and the most values in one sample's inputs or outputs. */
enum { MT_MOST_SEQUENCE_SIZE = 1 << 20, MT_MOST_SEQUENCE_VALUES = 1 << 26 };

/* Each field is a key, which its help in config.c explains. task.c fills in what is left to the data. */
typedef struct mt_sequence_config {
    int64_t hidden_dim, mixer_depth, token_mlp_dim, channel_mlp_dim;
    double proj_drop_rate, drop_path_rate, head_drop_rate;
    bool use_rope;
    double rope_theta;
    const char *loss;

    /* The rest is for arrays. */
    const char *task, *pooling, *sequence_axes;
    int64_t num_tokens, in_channels, num_classes, out_tokens, out_channels;
    bool scale_inputs, scale_targets;

    mt_forecast_config forecast; /* for the task forecast */
} mt_sequence_config;

extern const mt_key mt_sequence_keys[];
extern const mt_key_use mt_sequence_uses[];

/* Whether the value of a key with choices is `choice`. */
static inline bool mt_is_choice(const char *value, const char *choice)
{
    return strcmp(value, choice) == 0;
}

/* The model's settings.check: refuses values that do not go together. */
mt_status mt_sequence_config_check(const void *config, const mt_settings *settings, mt_error *err);

#endif
