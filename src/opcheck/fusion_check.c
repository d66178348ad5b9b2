#include "opcheck/fusion_check.h"

#include "opcheck/compare.h"
#include "opcheck/miniatures.h"
#include "opcheck/runner.h"

#include <stdio.h>

/* In bf16 the plain path rounds after every op, and that causes most of the difference. */
static const double most_bf16_error = 3e-2, most_fp32_error = 1e-4;

enum { FUSED, PLAIN, PATHS };

typedef struct comparison {
    mt_heap heap;
    mt_op_runner runner;
    mt_dtype precision;
    const mt_fusion *fusion; /* the run's */
    mt_op_check checks[PATHS];
    double *wanted; /* room for any result */
    mt_fusion_verdict *verdict;
} comparison;

static void compare(comparison *c, const char *what, const char *name, const mt_view views[PATHS],
                    int64_t terms)
{
    mt_fusion_verdict *verdict = c->verdict;
    double limit = c->precision == MT_BF16 ? most_bf16_error : most_fp32_error;
    mt_view_to_doubles(&views[PLAIN], c->wanted);
    double error =
        mt_result_error(&(mt_result){views[PLAIN], sqrt((double)terms)}, &views[FUSED], c->wanted, 0);
    if (error > verdict->error && error > limit)
        snprintf(verdict->mismatch, sizeof verdict->mismatch,
                 "%s: %s %s is off by %.2g of its size, over %.2g", c->checks[FUSED].spec->name, what, name,
                 error, limit);
    verdict->error = fmax(verdict->error, error);
}

/* Fusion changes neither the outputs' order nor the parameters' offsets. */
static void compare_checks(comparison *c)
{
    const mt_op_check *t = c->checks;
    mt_view views[PATHS];
    for (int port = 0; port < t->graph.output_count; port++) {
        for (int i = 0; i < PATHS; i++)
            views[i] =
                mt_plan_view(&t[i].plan, 0, &t[i].capacity, t[i].host_copy, t[i].graph.outputs[port].value);
        compare(c, port == 0 ? "the result" : "the gradient of", t->graph.outputs[port].name, views, 1);
    }
    for (const mt_parameter *p = t->model_spec.parameters; p; p = p->next) {
        for (int i = 0; i < PATHS; i++)
            views[i] = (mt_view){(float *)(t[i].host_copy + t[i].plan.gradients) + p->offset, 1, p->rows,
                                 p->stride, MT_F32};
        compare(c, "the gradient of", p->name, views, t->capacity.of[MT_CASE_ROWS] * t->spec->tokens);
    }
}

static mt_status run_paths(comparison *c, const mt_case specs[PATHS], mt_error *err)
{
    for (int i = 0; i < PATHS; i++) {
        mt_op_check *check = &c->checks[i];
        MT_TRY(mt_op_check_open(check, &specs[i], c->precision, c->fusion, err));
        mt_op_check_seed(check);
        MT_TRY(mt_op_runner_run_all(&c->runner, check, err));
        memcpy(check->host_copy, c->runner.after, (size_t)check->bytes);
    }
    compare_checks(c);
    return MT_OK;
}

static mt_status check_miniatures(comparison *c, const mt_case *miniatures, int count,
                                  const mt_backend *backend, const mt_device_options *options, mt_error *err)
{
    mt_case(*specs)[PATHS];
    MT_NEW(&c->heap, specs, count, err);
    for (int i = 0; i < count; i++) {
        specs[i][FUSED] = specs[i][PLAIN] = miniatures[i];
        specs[i][PLAIN].fused = false;
    }
    MT_TRY(mt_op_runner_open(&c->runner, backend, options, *specs, count * PATHS, err));
    MT_NEW(&c->heap, c->wanted, c->runner.host_copy_bytes / (int64_t)sizeof(float), err);
    for (int i = 0; i < count && !*c->verdict->mismatch; i++) {
        mt_status status = run_paths(c, specs[i], err);
        mt_op_check_free(&c->checks[FUSED]);
        mt_op_check_free(&c->checks[PLAIN]);
        if (status != MT_OK)
            return mt_error_prefix(err, "%s", miniatures[i].name);
        c->verdict->cases++;
    }
    return MT_OK;
}

mt_status mt_check_fusion(const mt_graph *graphs, int graph_count, const mt_backend *backend,
                          const mt_device_options *options, mt_fusion_verdict *verdict, mt_error *err)
{
    const mt_model_spec *model_spec = graphs[0].model_spec;
    comparison c = {.precision = model_spec->activation, .fusion = model_spec->fusion, .verdict = verdict};
    mt_case *miniatures = NULL;
    int count = 0;
    *verdict = (mt_fusion_verdict){0};
    mt_status status = mt_miniatures_of(graphs, graph_count, &c.heap, &miniatures, &count, err);
    if (status == MT_OK && count > 0)
        status = check_miniatures(&c, miniatures, count, backend, options, err);
    mt_op_runner_close(&c.runner);
    mt_heap_free(&c.heap);
    return status;
}
