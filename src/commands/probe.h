/* probe.h - one forward and backward pass on the first batch, written out for comparison. */
#ifndef MT_COMMANDS_PROBE_H
#define MT_COMMANDS_PROBE_H

#include "base/figures.h"

#include "base/logger.h"

typedef struct mt_probe_options {
    const char *given; /* the model's given tensors; NULL differentiates the training loss */
    const char *out;   /* gets the outputs, the metrics and grad.NAME, as float32 safetensors */
    bool training;     /* use the dropout of the first step */
    mt_logger logger;
} mt_probe_options;

/* Lists "samples", "micro_batches", "loss" and the model's metrics. */
mt_status mt_probe(const mt_settings *settings, const mt_probe_options *options, mt_figure_list *figures,
                   mt_error *err);

#endif
