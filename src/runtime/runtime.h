/* runtime.h - the one way from settings to a model that is ready on a device.
 *
 *   mt_runtime runtime;
 *   mt_job_options needs = {&registry, .train_set = MT_REQUIRED, .trains = true};
 *   mt_runtime_open(&runtime, settings, &needs, MT_STAGE_READY, err);
 *   mt_submit_pass(&runtime.engine, &pass, err);
 *   mt_runtime_close(&runtime);
 *
 * A job that needs less stops at an earlier stage. One that has something to do between two stages opens
 * up to the first, and then calls mt_runtime_advance. */
#ifndef MT_RUNTIME_RUNTIME_H
#define MT_RUNTIME_RUNTIME_H

#include "runtime/engine.h"

/* How far start-up has come. Each stage includes those before it. */
typedef enum mt_stage {
    MT_STAGE_SETTINGS = 1, /* the model and the starting file are chosen, and every key has its value */
    MT_STAGE_DATA,         /* the data sets are open, and the batch layout is declared */
    MT_STAGE_DEVICE,       /* the back end is chosen and, unless the job is `without_device`, open */
    MT_STAGE_PLAN,         /* the graphs are built, the data surveyed and the memory planned */
    MT_STAGE_ARENA,        /* the arena is allocated, and the device knows the stored GEMM algorithms */
    MT_STAGE_READY         /* the programs are compiled, the loaders run, and the device has the weights */
} mt_stage;

/* It points into itself, so it must not be moved. A zeroed one may be closed. */
typedef struct mt_runtime {
    mt_setup setup;
    mt_engine engine;
    mt_stage stage; /* the last one reached */
} mt_runtime;

/* Runs start-up as far as `stage`. The settings are copied. After a failure too, close the runtime. */
mt_status mt_runtime_open(mt_runtime *runtime, const mt_settings *settings, const mt_job_options *options,
                          mt_stage stage, mt_error *err);
/* Runs the stages that are left, up to `stage`. A job `without_device` cannot go beyond the plan. */
mt_status mt_runtime_advance(mt_runtime *runtime, mt_stage stage, mt_error *err);
void mt_runtime_close(mt_runtime *runtime);

#endif
