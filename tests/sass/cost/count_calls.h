/* count_calls.h - launch a micro-batch's calls with their real arguments, and estimate each launch. */
#ifndef SASS_COUNT_CALLS_H
#define SASS_COUNT_CALLS_H

#include "graph/plan.h"
#include "sass/cost/sample.h"

typedef struct sass_micro_batch {
    mt_call_list list;
    const char *arena; /* only addresses, except for `batch` */
    gpusim_span batch;
    bool applies; /* it ends its step, so the optimiser runs */
} sass_micro_batch;

/* Append an object for each call to the JSON array `calls`. tools/support/cost_model.py reads them. */
mt_status sass_count_calls(const sass_card *card, const sass_micro_batch *work, json_t *calls, mt_error *err);

#endif
