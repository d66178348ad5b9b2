/* setup.h - all that is decided before a device does any work:
 *
 *   settings -> data sets -> model graphs -> gradients -> fusion -> buckets -> memory plan */
#ifndef MT_RUNTIME_SETUP_H
#define MT_RUNTIME_SETUP_H

#include "base/logger.h"
#include "checkpoint/start.h"
#include "graph/plan.h"
#include "model/config.h"
#include "model/model.h"
#include "opcheck/fusion_check.h"
#include "runtime/metrics.h"

typedef enum mt_job {
    MT_JOB_TRAIN,
    MT_JOB_SIZE,  /* as for training, but data sets are optional */
    MT_JOB_BENCH, /* as for training, without validation */
    MT_JOB_TUNE,  /* as for training, with no steps */
    MT_JOB_PACK,  /* only opens train_set_list */
    MT_JOB_EVALUATE,
    MT_JOB_PROBE
} mt_job;

typedef struct mt_job_options {
    mt_job job;
    bool with_probe_inputs; /* for a probe */
    bool training;          /* for a probe: use the dropout of the first step */
    mt_logger logger;
    bool trusts_fusion; /* for a job that runs no kernel, or must not work round a faulty one */
    bool owns_save_dir; /* for training that goes on with the run there, if any */
} mt_job_options;

typedef struct mt_setup {
    mt_heap heap;
    mt_job_options options;
    mt_config config;
    const mt_model *model;
    void *model_state;
    mt_start start;
    mt_settings *adopted;   /* the settings as the model takes them, with its defaults */
    mt_settings *completed; /* and with what the start gave */
    mt_model_spec model_spec;
    mt_graph graphs[MT_MAX_PROGRAMS];
    int program_count;
    int gradient_program, forward_program, ema_program; /* -1 if the job has none */
    mt_set train_set, valid_set;                        /* count 0 if the job has none */
    /* Filled by mt_setup_plan. */
    const mt_backend *backend;
    int threads, workers;
    mt_fusion_verdict fusion_verdict;
    mt_survey survey;
    int64_t micro_batch;
    mt_buckets buckets;
    mt_plan plan;
    int64_t first_position; /* of the training set's loader; a resumed run sets it */
} mt_setup;

/* Settings, the batch layout and the lists of files. On failure too, free the setup. It may not be moved. */
mt_status mt_setup_open(mt_setup *setup, const mt_settings *settings, mt_job_options options, mt_error *err);
/* Builds the graphs and surveys the data, then finds the micro-batch size, the buckets and the plan.
 * If the job will run, and its fused kernels fail the back end's check, the graphs are plain. */
mt_status mt_setup_plan(mt_setup *setup, const mt_backend *backend, mt_error *err);
/* Allocates the plan's arena, if the device also has room for every program's executable in every bucket. */
mt_status mt_setup_reserve(const mt_setup *setup, mt_device *device, void **arena, mt_error *err);
void mt_setup_free(mt_setup *setup);

/* Adds the way out to a loader's failure, and returns its status. */
mt_status mt_setup_explain(const mt_setup *setup, mt_status status, mt_error *err);
int mt_setup_threads(const mt_setup *setup);
/* For a run that saves, it gives checksums too. */
mt_stream_spec mt_setup_survey_stream(const mt_setup *setup, const mt_set *set, bool shuffle);
mt_loader_spec mt_setup_train_loader(const mt_setup *setup);
mt_loader_spec mt_setup_valid_loader(const mt_setup *setup);

#endif
