#include "model/config.h"

#include "model/usage.h"

#define KEY(field) MT_FIELD(mt_config, field)

/* clang-format off */
const mt_key mt_config_keys[] = {
    {KEY(model), MT_KEY_CHOICE, NULL, "The model to train or to run.", .choices = ""},
    {KEY(device), MT_KEY_CHOICE, "auto", "Where to compute. auto takes a usable GPU, and else the CPU; cuda never falls back to the CPU.", .choices = "auto, cpu, cuda", MT_INCIDENTAL},
    {KEY(device_index), MT_KEY_INT, "-1", "Which of the visible GPUs to use, counted from 0. -1 takes the first, or for one of several ranks, the GPU of its local rank.", -1, 1023, MT_INCIDENTAL},
    {KEY(use_amp), MT_KEY_BOOL, "true", "Use mixed precision: GEMM operands and stored activations are bf16. If false, everything is fp32."},
    {KEY(use_fusion), MT_KEY_BOOL, "true", "Use fused kernels wherever the sizes allow them. If false, only the plain kernels run."},
    {KEY(seed), MT_KEY_INT, "3407", "The seed of the initial weights, the order of the samples, augmentation, dropout and sampled predictions.", 0, 1e15},

    {KEY(train_set_list), MT_KEY_SET, NULL, "The training set.", MT_INCIDENTAL},
    {KEY(valid_set_list), MT_KEY_SET, NULL, "The validation set, which is used after each epoch or every validate_every_steps steps, and by eval and predict.", MT_INCIDENTAL},
    {KEY(split), MT_KEY_CHOICE, "auto", "The samples that eval and predict take. train is the training set, and valid and test are the parts of valid_set_list that are named so. auto takes what validation does.", .choices = "auto, train, valid, test", MT_INCIDENTAL},
    {KEY(with_tokens), MT_KEY_BOOL, "false", "Have predict, or a predictor, also return the encoder's tokens, as the arrays tokens, token_slot and token_sample.", MT_INCIDENTAL},
    {KEY(shuffle), MT_KEY_BOOL, "true", "Take the training set in a new seeded order each epoch."},
    {KEY(drop_last), MT_KEY_BOOL, "false", "Leave out an epoch's last batch if it has fewer than batch_size samples."},
    {KEY(train_subsample_step), MT_KEY_INT, "1", "Train on every n-th sample of the training set. 1 uses them all.", 1, 1e12},
    {KEY(validate_first), MT_KEY_BOOL, "false", "Also validate once before the run's first step.", MT_INCIDENTAL},
    {KEY(filter_lists), MT_KEY_BOOL, "true", "Leave out the files in a list whose NAME.json marks them as unfit, as is always done in a folder. false spares reading those, for a list that was filtered when it was made.", MT_INCIDENTAL},
    {KEY(skip_bad_samples), MT_KEY_BOOL, "false", "Leave out, count and list samples that cannot be read. If false, the first such sample is an error.", MT_INCIDENTAL},

    {KEY(save_dir), MT_KEY_PATH, "runs/default", "The run's folder, which gets its settings, log and checkpoints. Training goes on with a run that is already there.", MT_INCIDENTAL},
    {KEY(init_model_path), MT_KEY_PATH, NULL, "A safetensors file of weights to start training from, or to evaluate.", MT_INCIDENTAL},
    {KEY(use_ema_weights), MT_KEY_BOOL, "false", "When a job takes only the weights of a checkpoint, take their exponential moving average (EMA) instead.", MT_INCIDENTAL},
    {KEY(resume_model_path), MT_KEY_PATH, NULL, "A checkpoint to resume from, optimiser state included, in a new save_dir. Other settings may then change.", MT_INCIDENTAL},
    {KEY(save_every_steps), MT_KEY_INT, "1000", "Save a periodic checkpoint every this many steps. 0 saves only at the end of each epoch.", 0, 1e12, MT_INCIDENTAL},
    {KEY(keep_checkpoints), MT_KEY_INT, "3", "How many periodic checkpoints to keep, beside the latest and the best.", 0, 1e6, MT_INCIDENTAL},
    {KEY(save_utd), MT_KEY_INT, "0", "Every this many epochs, save a checkpoint that is never removed. 0 saves none.", 0, 1e6, MT_INCIDENTAL},

    {KEY(batch_size), MT_KEY_INT, "64", "The number of samples in one optimiser step.", 1, 1 << 20},
    {KEY(train_epochs), MT_KEY_INT, "100", "The number of passes over the training set.", 1, 1e6},
    {KEY(max_steps), MT_KEY_INT, "0", "Stop after this many optimiser steps, without changing the learning rate's schedule. 0 sets no limit.", 0, 1e12, MT_INCIDENTAL},
    {KEY(learning_rate), MT_KEY_REAL, "1e-4", "The peak learning rate.", 0, 100},
    {KEY(warm_up_epoch), MT_KEY_REAL, "5", "The number of epochs over which the learning rate rises to its peak.", 0, 1e6},
    {KEY(lr_schedule), MT_KEY_CHOICE, "constant", "After the warm-up the learning rate stays constant, or falls towards 0 at the last epoch's end along a cosine or a line.", .choices = "constant, cosine, linear"},
    {KEY(weight_decay), MT_KEY_REAL, "0.01", "AdamW's decoupled weight decay, which applies to every trained parameter unless decay_norms_and_biases is false.", 0, 10},
    {KEY(adam_beta1), MT_KEY_RATE, "0.9", "AdamW's decay rate for the running mean of the gradient."},
    {KEY(adam_beta2), MT_KEY_RATE, "0.999", "AdamW's decay rate for the running mean of the squared gradient."},
    {KEY(adam_epsilon), MT_KEY_REAL, "1e-8", "Added to the denominator of AdamW's update, the root of the mean squared gradient.", 1e-30, 1},
    {KEY(max_grad_norm), MT_KEY_REAL, "5", "Clip the L2 norm of the whole gradient to this. 0 turns clipping off.", 0, 1e9},
    {KEY(use_ema), MT_KEY_BOOL, "false", "Keep an exponential moving average (EMA) of the weights, and validate it too."},
    {KEY(ema_decay), MT_KEY_RATE, "0.999", "The decay of the weights' EMA in each optimiser step."},

    {KEY(freeze), MT_KEY_WORDS, NULL, "Do not train the parameters whose names start with one of these prefixes, such as head. or blocks.0.,blocks.1."},
    {KEY(lr_multipliers), MT_KEY_WORDS, NULL, "Multiply the learning rate of some parameters, given as PREFIX=NUMBER. Among these prefixes and those of freeze, the longest that matches a name decides."},
    {KEY(decay_norms_and_biases), MT_KEY_BOOL, "true", "Apply weight_decay to the parameters that have one axis, which are the biases and the norms' weights."},
    {KEY(validate_every_steps), MT_KEY_INT, "0", "Validate every this many steps, and at the run's end. 0 validates at the end of each epoch instead.", 0, 1e12, MT_INCIDENTAL},
    {KEY(best_metric), MT_KEY_WORDS, NULL, "The validation metric that chooses best.safetensors and decides early stopping, such as loss or ema_loss. If unset, the model chooses it."},
    {KEY(best_direction), MT_KEY_CHOICE, "auto", "Whether the least or the greatest best_metric is the best. auto takes the greatest of an accuracy, and else the least.", .choices = "auto, min, max"},
    {KEY(early_stopping_patience), MT_KEY_INT, "0", "End the run after this many validations in a row that did not improve best_metric. 0 never ends it early.", 0, 1e9, MT_INCIDENTAL},
    {KEY(early_stopping_min_delta), MT_KEY_REAL, "0", "For early stopping, best_metric improves only if it gains more than this.", 0, 1e9, MT_INCIDENTAL},

    {KEY(memory_budget), MT_KEY_BYTES, "12GiB", "The most device memory that the run may plan for. A batch that needs more is split into micro-batches.", 1 << 20, 1e15, MT_INCIDENTAL},
    {KEY(micro_batch_size), MT_KEY_INT, "0", "The most samples that run at once; a batch's gradient is accumulated over them. 0 takes as many as memory_budget allows.", 0, 1 << 20, MT_INCIDENTAL},
    {KEY(bucket_growth), MT_KEY_REAL, "1.1", "The ratio between the sizes of neighbouring buckets, the shapes that micro-batches are padded to. A smaller ratio means less padding, and more graphs to capture.", 1.02, 4},
    {KEY(num_threads), MT_KEY_INT, "0", "The number of threads of the CPU back end. 0 takes one for each usable core.", 0, 1024, MT_INCIDENTAL},
    {KEY(num_workers), MT_KEY_INT, "0", "The number of threads that read each data set. 0 chooses it from the number of cores. pack, normalize and the unpacking of sequences use all cores, unless this is a flag.", 0, 1024, MT_INCIDENTAL},
    {KEY(cpu_instructions), MT_KEY_CHOICE, "auto", "The vector instructions that the CPU back end uses. auto takes the fastest, or those that a resumed run has had so far. Name one set to get the same bits on different processors.", .choices = "auto, avx512_bf16, avx512, avx2, portable"},
    {KEY(algorithm_cache), MT_KEY_PLACE, "auto", "The file in which tune stores the fastest GEMM algorithms for a GPU. auto puts it in $XDG_CACHE_HOME or ~/.cache, or else in save_dir.", MT_INCIDENTAL},
    {KEY(tune_seconds), MT_KEY_REAL, "600", "How long tune may spend timing algorithms before it stores what it has.", 0, 1e6, MT_INCIDENTAL},
    {NULL},
};

const mt_key_use mt_config_uses[] = {
    {MT_JOBS_THAT_READ_DATA, "model num_workers filter_lists"},
    {MT_JOB_NORMALIZE, "skip_bad_samples"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "use_amp use_fusion seed skip_bad_samples resume_model_path"},
    {MT_JOBS_THAT_BUILD_THE_MODEL, "batch_size micro_batch_size memory_budget bucket_growth"},
    {MT_JOBS_THAT_BUILD_THE_MODEL | MT_JOB_SELFTEST, "device"},
    {MT_JOBS_THAT_BUILD_THE_MODEL | MT_JOB_SELFTEST, "num_threads", "device=cpu"},
    {MT_JOBS_THAT_RUN_THE_MODEL | MT_JOB_TUNE | MT_JOB_SELFTEST, "cpu_instructions", "device=cpu"},
    {MT_JOBS_THAT_RUN_THE_MODEL | MT_JOB_TUNE, "algorithm_cache", "device=cuda"},
    {MT_JOBS_THAT_BUILD_THE_MODEL | MT_JOB_SELFTEST, "device_index", "device=cuda"},
    {MT_JOB_TUNE, "tune_seconds", "device=cuda"},

    {MT_JOBS_THAT_READ_DATA & ~MT_JOBS_THAT_EVALUATE, "train_set_list"},
    {MT_JOBS_THAT_PLAN_TRAINING | MT_JOBS_THAT_PROBE | MT_JOB_NORMALIZE, "train_subsample_step", "train_set_list"},
    {MT_JOB_TRAIN | MT_JOB_PLAN | MT_JOB_TUNE | MT_JOBS_THAT_EVALUATE, "valid_set_list"},
    {MT_JOBS_THAT_EVALUATE, "train_set_list", "split=train|!valid_set_list !split=auto"},
    {MT_JOBS_THAT_EVALUATE, "train_subsample_step", "split=train"},
    {MT_JOB_PACK, "valid_set_list", "!train_set_list"},
    {MT_JOBS_THAT_AUGMENT, "shuffle max_steps"},
    {MT_JOB_TRAIN | MT_JOB_BENCH_DATA, "drop_last"},

    {MT_JOBS_THAT_BUILD_THE_MODEL, "init_model_path", "!resume_model_path"},
    {MT_JOBS_THAT_EVALUATE, "use_ema_weights split"},
    {MT_JOB_PREDICT, "with_tokens"},
    {MT_JOB_TRAIN, "use_ema_weights", "!resume_model_path init_model_path"},
    {MT_JOBS_THAT_RUN_THE_MODEL, "use_ema_weights", "init_model_path|resume_model_path"},
    /* On a GPU, any job looks in save_dir for stored GEMM algorithms. */
    {MT_JOBS_THAT_EVALUATE, "save_dir", "!init_model_path|device=cuda !resume_model_path|device=cuda"},
    {MT_JOB_BENCH | MT_JOBS_THAT_PROBE | MT_JOB_TUNE, "save_dir", "device=cuda"},

    {MT_JOB_TRAIN, "save_dir save_every_steps save_utd train_epochs warm_up_epoch lr_schedule"},
    {MT_JOB_TRAIN, "keep_checkpoints", "save_every_steps"},
    {MT_JOB_TRAIN, "validate_first validate_every_steps", "valid_set_list"},
    {MT_JOB_TRAIN, "best_metric best_direction early_stopping_patience", "valid_set_list"},
    {MT_JOB_TRAIN, "early_stopping_min_delta", "early_stopping_patience valid_set_list"},
    {MT_JOBS_THAT_PLAN_TRAINING, "freeze lr_multipliers"},
    {MT_JOBS_THAT_PLAN_TRAINING, "decay_norms_and_biases", "weight_decay"},
    {MT_JOBS_THAT_UPDATE, "learning_rate weight_decay adam_beta1 adam_beta2 adam_epsilon max_grad_norm"},
    {MT_JOBS_THAT_PLAN_TRAINING, "use_ema"},
    {MT_JOBS_THAT_UPDATE, "ema_decay", "use_ema"},
    {0},
};
/* clang-format on */
