/* checkpoint.c - how long a checkpoint holds up the step loop, beside a save that blocks it.
 *
 *   make tools/benchmark/checkpoint
 *   tools/benchmark/checkpoint SETTINGS save_dir NEW_FOLDER [KEY VALUE]...
 *
 * Each round resumes the run, takes some steps with one periodic save among them, and stops it. A stop
 * waits for its save. */
#include "base/system.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 9, PERIOD = 8, STEPS_AFTER = 2 };
enum { HELD, BLOCKING, STEP_ALONE, STEP_BESIDE_SAVE, FIGURES };

typedef struct timings {
    int round;
    double ms[FIGURES][ROUNDS];
} timings;

static void note(void *user, const mt_event *event)
{
    timings *t = user;
    if (event->kind != MT_EVENT_STEP)
        return;
    int place = (int)mt_figure_value(event->figures, "step") % PERIOD;
    double ms =
        1e3 * mt_figure_value(event->figures, "samples") / mt_figure_value(event->figures, "samples_per_s");
    if (place == 0)
        t->ms[HELD][t->round] = mt_figure_value(event->figures, "save_wait_ms");
    else if (place == 1 || place == PERIOD - 1)
        t->ms[place == 1 ? STEP_BESIDE_SAVE : STEP_ALONE][t->round] = ms;
}

static mt_status time_round(mt_run *run, timings *t, mt_error *err)
{
    mt_figures unused;
    while (mt_run_steps_left(run) > 0 && mt_run_steps_done(run) < (t->round + 1) * PERIOD + STEPS_AFTER)
        MT_TRY(mt_run_step(run, err));
    MT_TRY(mt_run_evaluate(run, &unused, err)); /* lets queued steps finish */
    mt_run_stop(run);
    double start = mt_seconds();
    MT_TRY(mt_run_step(run, err));
    t->ms[BLOCKING][t->round] = 1e3 * (mt_seconds() - start);
    return MT_OK;
}

static mt_status measure(mt_settings *settings, int count, char **words, timings *t, mt_error *err)
{
    static const char *const fixed[][2] = {{"train_set_list", "synthetic:100000"},
                                           {"valid_set_list", "synthetic:1"},
                                           {"save_every_steps", "8"},
                                           {"keep_checkpoints", "0"}};
    if (count < 4 || count % 2)
        return mt_fail(err, MT_BAD_INPUT, "usage: checkpoint SETTINGS save_dir NEW_FOLDER [KEY VALUE]...");
    MT_TRY(mt_settings_load(settings, words[1], err));
    for (int i = 0; i < MT_COUNT(fixed); i++)
        MT_TRY(mt_settings_set(settings, fixed[i][0], fixed[i][1], err));
    for (int i = 2; i < count; i += 2)
        MT_TRY(mt_settings_set(settings, words[i], words[i + 1], err));
    for (; t->round < ROUNDS; t->round++) {
        mt_run *run = NULL;
        MT_TRY(mt_run_open(&run, settings, MT_TO_TRAIN, note, t, err));
        mt_status status = t->round == 0 && mt_run_steps_done(run) > 0
                               ? mt_fail(err, MT_BAD_INPUT, "save_dir holds a run already; name a new folder")
                               : time_round(run, t, err);
        mt_run_close(run);
        MT_TRY(status);
    }
    return MT_OK;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    static const char *const names[FIGURES] = {"loop held by a save", "blocking save", "step alone",
                                               "step beside a save"};
    timings t = {0};
    mt_settings *settings = NULL;
    mt_error err;
    bool ok =
        mt_settings_create(&settings, &err) == MT_OK && measure(settings, argc, argv, &t, &err) == MT_OK;
    mt_settings_destroy(settings);
    if (!ok) {
        fprintf(stderr, "checkpoint: %s\n", err.message);
        return 1;
    }
    for (int i = 0; i < FIGURES; i++) {
        qsort(t.ms[i], ROUNDS, sizeof(double), ascending);
        printf("%-20s median %7.1f ms, from %.1f to %.1f\n", names[i], t.ms[i][ROUNDS / 2], t.ms[i][0],
               t.ms[i][ROUNDS - 1]);
    }
    return 0;
}
