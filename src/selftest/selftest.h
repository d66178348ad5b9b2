/* selftest.h - check a device against the portable CPU path. Reads and writes no file. */
#ifndef MT_SELFTEST_SELFTEST_H
#define MT_SELFTEST_SELFTEST_H

#include "graph/backend.h"
#include "model/registry.h"

/* One row of the report. It lasts for the call that hands it over. */
typedef struct mt_check {
    const char *name;
    mt_dtype precision;
    double error; /* infinite for a NaN, or if the check could not be run */
    double limit; /* the largest error that passes */
    bool passed;
    const char *note; /* what went wrong, or "" */
} mt_check;

typedef struct mt_selftest {
    const mt_backend *backend; /* under test */
    mt_device_options options;
    void (*on_check)(void *listener, const mt_check *check); /* gets each check as it finishes */
    void *listener;
    const mt_registry *registry; /* the models to train */
    char device[256];            /* the device's description, from mt_selftest_choose */
    int passed, failed;          /* checks so far */
} mt_selftest;

/* Sets `backend`, `options` and `device` from the keys device, device_index, num_threads and
 * cpu_instructions. The keys of any model of the registry are accepted, so that any run's settings will do.
 * `heap` must outlive the test.
 */
mt_status mt_selftest_choose(mt_selftest *test, const mt_settings *settings, mt_logger logger, mt_heap *heap,
                             mt_error *err);

/* The two parts of the test. Both go on after a failure, even the device's: it is one more failed check. */

/* In kernels.c: every op's cases, in both precisions; a fused case only where the back end fuses it. */
void mt_selftest_kernels(mt_selftest *test);
/* In steps.c: a few optimiser steps of every model, in both precisions. */
void mt_selftest_steps(mt_selftest *test);

/* For those parts: sets a check's `passed`, counts it and hands it over. One that passes loses its note. */
void mt_selftest_report(mt_selftest *test, mt_check check);
/* The options with which to open the CPU as the reference. */
mt_device_options mt_selftest_reference(const mt_selftest *test);

#endif
