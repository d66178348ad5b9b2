/* setup.h - what a job asks for, and all that is decided for it before a device does any work.
 *
 *   settings -> data sets -> batch layout -> graphs -> gradients -> fusion -> buckets -> memory plan
 *   resolve.h   datasets.h                   programs.h                       planning.h
 *
 * Those modules fill an mt_setup in that order, and runtime.h calls them. */
#ifndef MT_RUNTIME_SETUP_H
#define MT_RUNTIME_SETUP_H

#include "base/ranks.h"
#include "checkpoint/folder.h"
#include "checkpoint/start.h"
#include "data/loader.h"
#include "graph/plan.h"
#include "model/registry.h"
#include "opcheck/fusion_check.h"

/* Whether a job opens one of the data sets. */
typedef enum mt_need {
    MT_UNUSED,   /* never, whatever the settings name */
    MT_OPTIONAL, /* if the settings name one */
    MT_REQUIRED
} mt_need;

/* Where a job's weights come from. checkpoint/start.h has each rule in full. */
typedef enum mt_start_rule {
    MT_NAMED_WEIGHTS,  /* the file that the settings name, else the seed. save_dir is not read */
    MT_RUN_TO_TRAIN,   /* first the run in save_dir, which the job locks and continues */
    MT_RUN_TO_EVALUATE /* the file that the user names, else the best weights in save_dir */
} mt_start_rule;

/* What a job needs. Apart from `registry`, any member may be left zero. */
typedef struct mt_job_options {
    const mt_registry *registry;
    mt_logger logger;
    mt_start_rule start;
    /* A job with a valid_set gets a forward program for it, and a second for the weights' EMA if it has one.
     */
    mt_need train_set, valid_set;

    /* The job takes optimiser steps on train_set, with shuffling, augmentation and dropout. */
    bool trains;
    /* The job wants gradients on train_set but no update, with samples in order and as they are. */
    bool differentiates;
    bool dropout;           /* with `differentiates`: turn dropout on nevertheless */
    bool with_probe_inputs; /* the job will fill the graph's mt_probe_input tensors */
    /* The job takes train_set's samples as they are stored, and reads no weights: pack and normalize. */
    bool only_packs;
    /* The job wants predictions for valid_set, so that set may have samples without targets. */
    bool only_predicts;
    /* The job reports no metrics of the weights' EMA, so it needs no program for that, nor its memory. */
    bool without_ema;
    /* The job reports no metrics at all, so its programs compute only their outputs. */
    bool without_metrics;
    /* The job hands out arrays of predictions, so it follows the key with_tokens. */
    bool gives_arrays;
    /* The job has no set to survey, and no loaders. Its caller stages one micro-batch at a time for the
     * forward program, which computes as the run that wrote the starting file did. */
    bool awaits_arrays;

    /* The job runs no kernel, so it can plan for a device that this machine lacks. */
    bool without_device;
    /* For testing a back end: open this one, with these options, whatever the settings say. Its fused
     * kernels are then used unchecked, so that a faulty one shows. */
    const mt_backend *backend;
    mt_device_options device;
    /* With `without_device`: the multiprocessors of the GPU to plan for, or 0 for the back end's usual. */
    int64_t multiprocessors;
    /* With `without_device`: plan as one of this many ranks. With 0, as one of those in mt_world. */
    int ranks;

    /* Whose keys these are: the user is told of those that this job does not use. With 0, of none. */
    mt_job job;
} mt_job_options;

/* It points into itself, so it must not be moved. mt_setup_free releases what it holds. */
typedef struct mt_setup {
    mt_heap heap; /* for anything that lasts as long as the job */
    mt_job_options options;

    /* From mt_resolve_settings. */
    mt_settings *settings;       /* the user's, with all that other sources added */
    const mt_key *keys;          /* mt_config_keys, completed from the registry */
    mt_config config;            /* the values of those keys */
    const mt_schedule *schedule; /* the registry's that lr_schedule names; NULL for a built-in one */
    const mt_model *model;
    void *model_state;
    mt_folder folder; /* save_dir, only under MT_RUN_TO_TRAIN */
    mt_start start;

    /* From mt_open_datasets. */
    mt_set train_set, valid_set; /* one that the job lacks has a count of 0 */
    bool reads_collections;      /* the model's files each hold many samples */
    mt_model_spec model_spec;    /* so far the batch layout; building the graphs adds the parameters */

    /* The CPU instructions of the run that the job continues. It sets them before the device is chosen. */
    const char *former_instructions;

    /* From choosing a device. */
    const mt_backend *backend;
    mt_device_options device_options;
    mt_fusion fusion; /* the back end's, fitted to the device */

    /* From mt_plan_job. */
    int workers; /* threads that read each data set */
    mt_graph graphs[MT_MAX_PROGRAMS];
    int program_count;
    int gradient_program, forward_program, ema_program; /* indices in `graphs`; -1 if the job has none */
    int update_program; /* with several ranks, the optimiser is no part of the gradient program; else -1 */
    int tokens_output;  /* the forward program's output that holds the encoder's tokens; -1 if none does */
    mt_fusion_verdict fusion_verdict;
    mt_survey survey;    /* of the training set, or else of the validation set */
    int64_t micro_batch; /* the most samples in one launch */
    mt_buckets buckets;
    mt_plan plan;

    /* Where the training loader starts. A resumed run sets it before the loaders are started. */
    int64_t first_position;
} mt_setup;

/* Releases what the setup holds, at any stage of filling it. */
void mt_setup_free(mt_setup *setup);
/* Tells the user of the keys that they gave and that the job does not use. Call it once the back end has been
 * chosen, if the job has one. */
void mt_setup_log_unused_keys(const mt_setup *setup);
/* The ranks that share each of the job's batches. */
int mt_setup_ranks(const mt_setup *setup);
/* The most samples that one rank has of a batch. `set` is the one that it is drawn from, and may be empty. */
int64_t mt_setup_share(const mt_setup *setup, const mt_set *set);
/* Whether the job returns the encoder's tokens. */
bool mt_setup_gives_tokens(const mt_setup *setup);
/* Returns whether a file or a folder is a run's, and so no data: any run's folder, the folder that this job
 * trains into, or a run's logs. `setup` is an mt_setup. */
bool mt_setup_is_run_output(const void *setup, const char *path, bool is_folder);

/* A stream for surveying one of the job's sets, on as many cores as help. For a job that saves checkpoints,
 * or has several ranks, it also checksums the samples. */
mt_stream_spec mt_setup_survey_stream(const mt_setup *setup, const mt_set *set, bool shuffle);
/* The job's two loaders, once it has been planned. */
mt_loader_spec mt_setup_train_loader(const mt_setup *setup);
mt_loader_spec mt_setup_valid_loader(const mt_setup *setup);
/* Surveys up to `most` samples of such a stream. An error about a bad sample says what can be done. */
mt_status mt_setup_survey(const mt_setup *setup, mt_stream_spec stream, int64_t most, mt_survey *survey,
                          mt_error *err);
/* Given the status of a loader, adds advice to an error about a bad sample. Returns the status. */
mt_status mt_explain_bad_sample(const mt_setup *setup, mt_status status, mt_error *err);

#endif
