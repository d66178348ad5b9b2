#include "trial/fusion_check.h"

#include "trial/compare.h"
#include "trial/rig.h"
#include "trial/twins.h"

#include <stdio.h>

/* In bf16 the plain path rounds after every step, and most of the difference is its own. */
static const double most_bf16_error = 3e-2, most_fp32_error = 1e-4;

enum { FUSED, PLAIN, PATHS };

typedef struct check {
    mt_heap heap;
    mt_rig rig;
    mt_dtype precision;
    mt_trial trials[PATHS];
    double *wanted; /* room for any result */
    mt_fusion_verdict *verdict;
} check;

static void compare(check *c, const char *what, const char *name, const mt_view views[PATHS], int64_t terms)
{
    mt_fusion_verdict *verdict = c->verdict;
    double limit = c->precision == MT_BF16 ? most_bf16_error : most_fp32_error;
    mt_view_to_doubles(&views[PLAIN], c->wanted);
    double error =
        mt_result_error(&(mt_result){views[PLAIN], sqrt((double)terms)}, &views[FUSED], c->wanted, 0);
    if (error > verdict->error && error > limit)
        snprintf(verdict->mismatch, sizeof verdict->mismatch,
                 "%s: %s %s is off by %.2g of its size, over %.2g", c->trials[FUSED].spec->name, what, name,
                 error, limit);
    verdict->error = fmax(verdict->error, error);
}

/* Fusion changes neither the outputs' order nor the parameters' offsets. */
static void compare_trials(check *c)
{
    const mt_trial *t = c->trials;
    mt_view views[PATHS];
    for (int port = 0; port < t->graph.output_count; port++) {
        for (int i = 0; i < PATHS; i++)
            views[i] =
                mt_plan_view(&t[i].plan, 0, &t[i].capacity, t[i].image, t[i].graph.outputs[port].value);
        compare(c, port == 0 ? "the result" : "the gradient of", t->graph.outputs[port].name, views, 1);
    }
    for (const mt_parameter *p = t->blueprint.parameters; p; p = p->next) {
        for (int i = 0; i < PATHS; i++)
            views[i] = (mt_view){(float *)(t[i].image + t[i].plan.gradients) + p->offset, 1, p->rows,
                                 p->stride, MT_F32};
        compare(c, "the gradient of", p->name, views, t->capacity.of[MT_CASE_ROWS] * t->spec->tokens);
    }
}

static mt_status run_paths(check *c, const mt_case specs[PATHS], mt_error *err)
{
    for (int i = 0; i < PATHS; i++) {
        mt_trial *trial = &c->trials[i];
        MT_TRY(mt_trial_open(trial, &specs[i], c->precision, c->rig.backend->fusion, err));
        mt_trial_seed(trial);
        MT_TRY(mt_rig_run_all(&c->rig, trial, err));
        memcpy(trial->image, c->rig.after, (size_t)trial->bytes);
    }
    compare_trials(c);
    return MT_OK;
}

static mt_status check_twins(check *c, const mt_case *twins, int count, const mt_backend *backend,
                             const mt_device_options *options, mt_error *err)
{
    mt_case(*specs)[PATHS];
    MT_NEW(&c->heap, specs, count, err);
    for (int i = 0; i < count; i++) {
        specs[i][FUSED] = specs[i][PLAIN] = twins[i];
        specs[i][PLAIN].fused = false;
    }
    MT_TRY(mt_rig_open(&c->rig, backend, options, *specs, count * PATHS, err));
    MT_NEW(&c->heap, c->wanted, c->rig.image_bytes / (int64_t)sizeof(float), err);
    for (int i = 0; i < count && !*c->verdict->mismatch; i++) {
        mt_status status = run_paths(c, specs[i], err);
        mt_trial_free(&c->trials[FUSED]);
        mt_trial_free(&c->trials[PLAIN]);
        if (status != MT_OK)
            return mt_error_prefix(err, "%s", twins[i].name);
        c->verdict->cases++;
    }
    return MT_OK;
}

mt_status mt_check_fusion(const mt_graph *graphs, int graph_count, const mt_backend *backend,
                          const mt_device_options *options, mt_fusion_verdict *verdict, mt_error *err)
{
    check c = {.precision = graphs[0].blueprint->activation, .verdict = verdict};
    mt_case *twins = NULL;
    int count = 0;
    *verdict = (mt_fusion_verdict){0};
    mt_status status = mt_twins_of(graphs, graph_count, &c.heap, &twins, &count, err);
    if (status == MT_OK && count > 0)
        status = check_twins(&c, twins, count, backend, options, err);
    mt_rig_close(&c.rig);
    mt_heap_free(&c.heap);
    return status;
}
