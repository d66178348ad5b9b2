/* config.h - the settings that every model has. Each field is a key, which its help in config.c explains. */
#ifndef MT_MODEL_CONFIG_H
#define MT_MODEL_CONFIG_H

#include "settings/key.h"

typedef struct mt_config {
    const char *model, *device, *cpu_instructions, *split;
    const char *train_set_list, *valid_set_list, *save_dir, *init_model_path, *resume_model_path;
    int64_t save_every_steps, keep_checkpoints, save_utd, train_subsample_step;
    int64_t batch_size, micro_batch_size, memory_budget;
    int64_t train_epochs, max_steps, seed;
    int64_t device_index, num_threads, num_workers;
    double learning_rate, warm_up_epoch;
    const char *lr_schedule;
    double weight_decay, adam_beta1, adam_beta2, adam_epsilon, max_grad_norm, ema_decay;
    const char *freeze, *lr_multipliers, *best_metric, *best_direction;
    int64_t validate_every_steps, early_stopping_patience;
    double early_stopping_min_delta;
    bool decay_norms_and_biases;
    double valid_share;
    int64_t valid_seed;
    double bucket_growth;
    const char *algorithm_cache;
    double tune_seconds;
    bool use_amp, use_fusion, shuffle, drop_last, skip_bad_samples, filter_lists;
    bool use_ema, use_ema_weights, validate_first, with_tokens;
} mt_config;

/* The keys that fill an mt_config. The choices of `model` and `lr_schedule` depend on a registry, so parse
 * settings with the copy that mt_registry_keys completes. */
extern const mt_key mt_config_keys[];

#endif
