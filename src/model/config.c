#include "model/config.h"

#define KEY(field) MT_FIELD(mt_config, field)

/* clang-format off */
const mt_key mt_config_keys[] = {
    {KEY(model), MT_KEY_CHOICE, NULL, "What to train.", .choices = ""},
    {KEY(device), MT_KEY_CHOICE, "auto", "auto takes a usable GPU, else the CPU; cuda never falls back.", .choices = "auto, cpu, cuda", MT_INCIDENTAL},
    {KEY(use_amp), MT_KEY_BOOL, "true", "Keep matrix operands and activations in bf16; else all is fp32."},
    {KEY(use_fusion), MT_KEY_BOOL, "true", "Use fused kernels where the sizes have them; else only the plain ones."},
    {KEY(seed), MT_KEY_INT, "3407", "Decides initial weights, order and dropout.", 0, 1e15},

    {KEY(train_set_list), MT_KEY_SET, NULL, "The training data.", MT_INCIDENTAL},
    {KEY(valid_set_list), MT_KEY_SET, NULL, "Data to validate on after each epoch, and for eval and predict.", MT_INCIDENTAL},
    {KEY(shuffle), MT_KEY_BOOL, "true", "Take the training data in a new seeded order each epoch."},
    {KEY(drop_last), MT_KEY_BOOL, "false", "End an epoch with its last full batch."},
    {KEY(train_subsample_step), MT_KEY_INT, "1", "Train on every n-th sample of the set.", 1, 1e12},
    {KEY(validate_first), MT_KEY_BOOL, "false", "Also validate before the run's first step.", MT_INCIDENTAL},
    {KEY(skip_bad_samples), MT_KEY_BOOL, "false", "Leave out, count and list samples that cannot be read; else stop at one.", MT_INCIDENTAL},

    {KEY(save_dir), MT_KEY_PATH, "runs/default", "Where training writes its settings, log and checkpoints, and goes on from.", MT_INCIDENTAL},
    {KEY(init_model_path), MT_KEY_PATH, NULL, "A safetensors file of weights to start from, or to evaluate.", MT_INCIDENTAL},
    {KEY(use_ema_weights), MT_KEY_BOOL, "false", "Where only a checkpoint's weights are taken, take their moving average.", MT_INCIDENTAL},
    {KEY(resume_model_path), MT_KEY_PATH, NULL, "A checkpoint to go on from in a new save_dir, where other settings may change.", MT_INCIDENTAL},
    {KEY(save_every_steps), MT_KEY_INT, "1000", "Steps between periodic checkpoints. 0: save only at each epoch's end.", 0, 1e12, MT_INCIDENTAL},
    {KEY(keep_checkpoints), MT_KEY_INT, "3", "Periodic checkpoints to keep beside the latest and the best.", 0, 1e6, MT_INCIDENTAL},
    {KEY(save_utd), MT_KEY_INT, "0", "Epochs between checkpoints that are kept for good. 0: none.", 0, 1e6, MT_INCIDENTAL},

    {KEY(batch_size), MT_KEY_INT, "64", "Samples per optimiser step.", 1, 1 << 20},
    {KEY(train_epochs), MT_KEY_INT, "100", "Passes over the training data.", 1, 1e6},
    {KEY(max_steps), MT_KEY_INT, "0", "Stop early after this many steps, on the same schedule. 0: no limit.", 0, 1e12, MT_INCIDENTAL},
    {KEY(learning_rate), MT_KEY_REAL, "1e-4", "The peak rate.", 0, 100},
    {KEY(warm_up_epoch), MT_KEY_REAL, "5", "Epochs over which the rate rises to its peak.", 0, 1e6},
    {KEY(lr_schedule), MT_KEY_CHOICE, "constant", "After the warm-up: stay, or fall towards 0 at the last epoch's end. staged is Diffusion Planner's.", .choices = "constant, cosine, linear"},
    {KEY(weight_decay), MT_KEY_REAL, "0.01", "AdamW's decoupled decay, on every parameter.", 0, 10},
    {KEY(adam_beta1), MT_KEY_RATE, "0.9", "Decay of the gradient's running mean."},
    {KEY(adam_beta2), MT_KEY_RATE, "0.999", "Decay of the squared gradient's running mean."},
    {KEY(adam_epsilon), MT_KEY_REAL, "1e-8", "Added to the root of the latter.", 1e-30, 1},
    {KEY(max_grad_norm), MT_KEY_REAL, "5", "Clip the whole gradient to this length. 0: do not clip.", 0, 1e9},
    {KEY(use_ema), MT_KEY_BOOL, "false", "Keep a moving average of the weights, and validate it too."},
    {KEY(ema_decay), MT_KEY_RATE, "0.999", "Its decay per step."},

    {KEY(memory_budget), MT_KEY_BYTES, "12GiB", "Device memory that the run may plan for.", 1 << 20, 1e15, MT_INCIDENTAL},
    {KEY(micro_batch_size), MT_KEY_INT, "0", "Samples per launch. 0: as many as memory_budget allows.", 0, 1 << 20, MT_INCIDENTAL},
    {KEY(bucket_growth), MT_KEY_REAL, "1.1", "The ratio between neighbouring buckets.", 1.02, 4},
    {KEY(num_threads), MT_KEY_INT, "0", "Threads of the CPU back end. 0: one per usable core.", 0, 1024, MT_INCIDENTAL},
    {KEY(num_workers), MT_KEY_INT, "0", "Threads that read each data set. 0: chosen from the cores.", 0, 1024, MT_INCIDENTAL},
    {KEY(cpu_instructions), MT_KEY_CHOICE, "auto", "Fix this to get the same bits on unlike processors.", .choices = "auto, avx512, avx2, portable"},
    {KEY(algorithm_cache), MT_KEY_PLACE, "auto", "The file of tuned GPU algorithms. auto: in $XDG_CACHE_HOME or ~/.cache, else in save_dir.", MT_INCIDENTAL},
    {KEY(tune_seconds), MT_KEY_REAL, "600", "How long tune may spend timing before it stores what it has.", 0, 1e6, MT_INCIDENTAL},
    {NULL},
};
/* clang-format on */
