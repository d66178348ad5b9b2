/* selftest.h - check a device against the portable CPU path. Reads and writes no file. */
#ifndef MT_SELFTEST_SELFTEST_H
#define MT_SELFTEST_SELFTEST_H

#include "graph/backend.h"

/* One row of the report. It lasts for the call that hands it over. */
typedef struct mt_check {
    const char *name;
    mt_dtype precision;
    double error, limit; /* the error is infinite for a NaN, or where there is nothing to measure */
    bool passed;
    const char *note; /* what went wrong, or "" */
} mt_check;

typedef struct mt_selftest {
    const mt_backend *backend;
    mt_device_options options;
    void (*on_check)(void *listener, const mt_check *check);
    void *listener;
    /* Filled in. */
    char instructions[16];
    char device[256];
    int passed, failed;
} mt_selftest;

/* Sets backend, options and device from the keys device, num_threads and cpu_instructions. */
mt_status mt_selftest_choose(mt_selftest *test, const mt_settings *settings, mt_logger logger, mt_error *err);

/* Both go on after a failure, even of the device: it is one more failed check. */

/* kernels.c. Every case, in both precisions; a fused one only where the back end fuses it. */
void mt_selftest_kernels(mt_selftest *test);
/* steps.c. A few optimiser steps of every model, in both precisions. */
void mt_selftest_steps(mt_selftest *test);

/* For those two. Judges, counts and hands over a check. The note is dropped if it passes. */
void mt_selftest_report(mt_selftest *test, mt_check check);
/* How to open the CPU as the reference. */
mt_device_options mt_selftest_reference(const mt_selftest *test);

#endif
