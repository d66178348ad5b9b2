/* plan.h - all of a run's device memory, and each program's calls for a bucket.
 *
 *   weights | bf16 weights | tables | gradients | moments | averages | report |
 *   batch | bf16 averages | transients | workspace
 *
 * Programs run one at a time, so they share the second line. No device is needed. */
#ifndef MT_GRAPH_PLAN_H
#define MT_GRAPH_PLAN_H

#include "graph/arena.h"
#include "graph/backend.h"
#include "graph/traffic.h"

enum { MT_MAX_PROGRAMS = 4 };

typedef struct mt_plan {
    mt_heap heap;
    const mt_model_spec *model_spec;
    const mt_graph *graphs[MT_MAX_PROGRAMS];
    mt_placement *placements[MT_MAX_PROGRAMS];
    int program_count;
    /* Byte offsets of the regions. One that no program uses is empty. */
    int64_t weights, half_weights, tables, gradients, first_moments, second_moments, ema, report;
    int64_t batch, half_ema, transients, workspace, bytes;
} mt_plan;

typedef struct mt_call_list {
    mt_call *calls;
    int count;
    double flops; /* in matrix products */
    mt_traffic traffic;
} mt_call_list;

/* `largest` is at least every bucket in every space. On failure too, free the plan. */
mt_status mt_plan_build(mt_plan *plan, const mt_graph *graphs, int count, const mt_counts *largest,
                        const mt_backend *backend, int threads, mt_error *err);
void mt_plan_free(mt_plan *plan);
bool mt_plan_has_ema(const mt_plan *plan);
/* The rows of the tallest tensor. */
int64_t mt_plan_most_rows(const mt_plan *plan, const mt_counts *capacity);

/* Calls that have nothing to do in this bucket are left out. With no arena, views hold no data. */
mt_status mt_plan_calls(const mt_plan *plan, int program, const mt_counts *capacity, char *arena,
                        mt_heap *heap, mt_call_list *out, mt_error *err);
mt_view mt_plan_view(const mt_plan *plan, int program, const mt_counts *capacity, char *arena,
                     mt_value value);

#endif
