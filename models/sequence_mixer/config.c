#include "sequence_mixer/config.h"

#include "sequence_mixer/series_keys.h"
#include "sequence_mixer/window_set.h"

#define KEY(field) MT_FIELD(mt_sequence_config, field)
#define FORECAST_KEY(field) #field, offsetof(mt_sequence_config, forecast.field)

/* clang-format off */
const mt_key mt_sequence_keys[] = {
    {KEY(hidden_dim), MT_KEY_INT, "64", "The number of channels in a token.", 1, 8192},
    {KEY(mixer_depth), MT_KEY_INT, "2", "The number of MLP-Mixer blocks.", 0, 128},
    {KEY(token_mlp_dim), MT_KEY_INT, "0", "The hidden width of a Mixer block's token-mixing MLP. 0 takes half of hidden_dim.", 0, 65536},
    {KEY(channel_mlp_dim), MT_KEY_INT, "0", "The hidden width of a Mixer block's channel-mixing MLP. 0 takes twice hidden_dim.", 0, 65536},
    {KEY(proj_drop_rate), MT_KEY_RATE, "0", "The rate of dropout within the MLPs."},
    {KEY(drop_path_rate), MT_KEY_RATE, "0", "The probability that a sample skips one of a block's residual branches (stochastic depth)."},
    {KEY(head_drop_rate), MT_KEY_RATE, "0", "The rate of dropout on the head's input."},
    {KEY(use_rope), MT_KEY_BOOL, "false", "Rotate each embedded token by its position (RoPE), before the first block."},
    {KEY(rope_theta), MT_KEY_REAL, "10000", "The base of RoPE's frequencies.", 1, 1e12},
    {KEY(loss), MT_KEY_CHOICE, "auto", "The loss. auto takes cross_entropy for classes, binary_cross_entropy for labels, and else mse.", .choices = "auto, cross_entropy, binary_cross_entropy, mse, mae"},

    {KEY(task), MT_KEY_CHOICE, "auto", "What y holds for each sample: one class, several labels that are each 0 or 1, some numbers, or a sequence. auto tells it from y's shape, type and values. forecast reads time series instead, and auto takes it for CSV files.", .choices = "auto, classes, labels, numbers, sequence, forecast"},
    {KEY(pooling), MT_KEY_CHOICE, "auto", "What the head reads: the mean of the tokens, all of them in one row, or with none each token for its own step of a sequence. auto takes none for a sequence as long as x, flatten for any other, and else mean.", .choices = "auto, mean, flatten, none"},
    {KEY(sequence_axes), MT_KEY_CHOICE, "ntc", "The order of the axes in x and y, if they have three: n is the sample, t the token and c the channel.", .choices = "ntc, nct"},
    {KEY(num_tokens), MT_KEY_INT, "0", "The number of tokens in x. 0 takes it from the data.", 0, MT_MOST_SEQUENCE_SIZE},
    {KEY(in_channels), MT_KEY_INT, "0", "The number of values in a token of x. 0 takes it from the data.", 0, MT_MOST_SEQUENCE_SIZE},
    {KEY(num_classes), MT_KEY_INT, "0", "With the loss cross_entropy, the number of classes, which count from 0. A value of 0 takes it from the data.", 0, MT_MOST_SEQUENCE_SIZE},
    {KEY(out_tokens), MT_KEY_INT, "0", "With the task sequence, the number of steps in y. 0 takes it from the data.", 0, MT_MOST_SEQUENCE_SIZE},
    {KEY(out_channels), MT_KEY_INT, "0", "With any loss but cross_entropy, the number of labels or numbers in y, or in each of its steps. 0 takes it from the data.", 0, MT_MOST_SEQUENCE_SIZE},
    {KEY(scale_inputs), MT_KEY_BOOL, "true", "Standardise each channel of x by its mean and deviation in the training set."},
    {KEY(scale_targets), MT_KEY_BOOL, "true", "With the loss mse or mae, standardise each channel of y likewise. Predictions are in y's own units either way."},

    {FORECAST_KEY(time_len), MT_KEY_INT, "0", "The number of past rows that a forecast is made from. 0 takes 8 times future_len, within 96 to 512, or fewer if the series is short.", 0, 1 << 16},
    {FORECAST_KEY(future_len), MT_KEY_INT, "0", "The number of rows to forecast. 0 takes 24, or a twentieth of a short series.", 0, 1 << 16},
    {FORECAST_KEY(target_columns), MT_KEY_WORDS, NULL, "The names of the columns to forecast. If unset, all columns of numbers."},
    {FORECAST_KEY(split_sizes), MT_KEY_LIST, NULL, "The sizes of a series' training, validation and test splits, in time order: shares that add up to 1, or numbers of rows. If unset, 0.7,0.1,0.2, with at least future_len rows in each of the last two.", 0, 1e12},
    {FORECAST_KEY(window_norm), MT_KEY_CHOICE, "standard", "How each column of a window is normalised by its own past: by its mean and deviation, by its mean, by its last value, or not at all.", .choices = "standard, mean, last, none"},
    {FORECAST_KEY(patch_len), MT_KEY_INT, "0", "The number of rows in a token. 0 takes an eighth of time_len, and at most 16.", 0, 1 << 16},
    {FORECAST_KEY(mix_columns), MT_KEY_BOOL, "false", "Forecast each target from all the columns. If false, each is forecast from its own past, with weights that all share."},
    {FORECAST_KEY(linear_path), MT_KEY_BOOL, "true", "Add a linear map of each target's own past to the Mixer's forecast."},
    {FORECAST_KEY(flag_missing), MT_KEY_CHOICE, "auto", "Tell the Mixer which past values are missing, in a second channel for each column. auto does so if any are in the training rows.", .choices = "auto, on, off"},
    MT_SERIES_KEYS(offsetof(mt_sequence_config, forecast.file)),
    {NULL},
};

const mt_key_use mt_sequence_uses[] = {
    {MT_JOBS_THAT_BUILD_THE_MODEL, "hidden_dim mixer_depth use_rope loss"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "token_mlp_dim channel_mlp_dim", "mixer_depth"},
    {MT_JOBS_WITH_DROPOUT, "proj_drop_rate drop_path_rate", "mixer_depth"},
    {MT_JOBS_WITH_DROPOUT, "head_drop_rate"},
    {MT_JOBS_THAT_RUN_THE_MODEL, "rope_theta", "use_rope"},

    {MT_JOBS_THAT_BUILD_THE_MODEL, "task"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "pooling sequence_axes num_tokens in_channels", "!task=forecast"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "num_classes", "!task=forecast task=classes|task=auto|loss=cross_entropy"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "out_tokens", "task=sequence|task=auto"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "out_channels", "!task=forecast !task=classes !loss=cross_entropy"},
    {MT_JOBS_THAT_RUN_THE_MODEL, "scale_inputs", "!task=forecast"},
    {MT_JOBS_THAT_RUN_THE_MODEL, "scale_targets", "!task=forecast !task=classes !task=labels !loss=*cross_entropy"},

    {MT_JOBS_THAT_BUILD_THE_MODEL, "time_len future_len target_columns patch_len mix_columns linear_path flag_missing", "task=forecast"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "valid_seed", "!task=forecast !valid_set_list valid_share"},
    {MT_JOB_PREDICT, "split_sizes", "task=forecast !split=auto"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "split_sizes " MT_SERIES_KEY_NAMES, "task=forecast"},
    {MT_JOBS_THAT_RUN_THE_MODEL, "window_norm", "task=forecast"},
    {0},
};
/* clang-format on */

/* Returns the losses that the task takes, for a message, or NULL if it takes the one that is set. */
static const char *other_losses(const mt_sequence_config *c)
{
    if (mt_is_choice(c->loss, "auto"))
        return NULL;
    if (mt_is_choice(c->task, "classes") && !mt_is_choice(c->loss, "cross_entropy"))
        return "cross_entropy";
    if (mt_is_choice(c->task, "labels") && !mt_is_choice(c->loss, "binary_cross_entropy"))
        return "binary_cross_entropy";
    const bool regresses = mt_is_choice(c->task, "numbers") || mt_is_choice(c->task, "forecast");
    return regresses && strstr(c->loss, "cross_entropy") ? "mse or mae" : NULL;
}

mt_status mt_sequence_config_check(const void *config, const mt_settings *settings, mt_error *err)
{
    const mt_sequence_config *c = config;
    if (c->use_rope && c->hidden_dim % 2 != 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "hidden_dim is %lld (%s); expected an even number, since use_rope turns pairs of channels",
            (long long)c->hidden_dim, mt_settings_origin(settings, "hidden_dim"));
    if (other_losses(c))
        return mt_fail(err, MT_BAD_INPUT,
                       "loss is %s (%s), but the task %s (%s) takes %s: change one of them", c->loss,
                       mt_settings_origin(settings, "loss"), c->task, mt_settings_origin(settings, "task"),
                       other_losses(c));
    return mt_check_split_sizes(&c->forecast.split_sizes, mt_settings_origin(settings, "split_sizes"), err);
}
