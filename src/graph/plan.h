/* plan.h - the layout of all of a run's device memory, and each program's calls for a bucket.
 *
 * The arena holds these regions, in order:
 *
 *   weights | bf16 weights | tables | gradients | moments | EMA | report |
 *   batch | incoming batch | bf16 EMA | transients | workspace
 *
 * Programs run one at a time, so they share the regions of the second line. A GPU receives the next
 * micro-batch in the incoming batch while a program runs. Planning needs no device. */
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
    /* The byte offset of each region, and last the arena's size. A region that no program uses is empty. */
    int64_t weights, half_weights, tables, gradients, first_moments, second_moments, ema, report;
    int64_t batch, incoming, half_ema, transients, workspace, bytes;
    int64_t kept_bytes;   /* of the workspace, for weights that the back end keeps in a layout of its own */
    int64_t shard_values; /* each rank's part of the gradients in their exchange; 0 if there is no exchange */
} mt_plan;

/* One program's calls for one bucket, in the order in which they run. A group is listed as its first call. */
typedef struct mt_call_list {
    mt_call *calls;
    int count;
    double flops; /* the arithmetic in their GEMMs */
    mt_traffic traffic;
    mt_call *members; /* room for the calls that follow the first of a group */
    mt_view *views;   /* room for all calls' operands */
} mt_call_list;

/* Plan `count` programs, which share one model spec and must outlive the plan. `largest` is a capacity
 * that covers every bucket on every axis. Free the plan even if this fails. */
mt_status mt_plan_build(mt_plan *plan, const mt_graph *graphs, int count, const mt_counts *largest,
                        const mt_backend *backend, int threads, mt_error *err);
void mt_plan_free(mt_plan *plan);
bool mt_plan_has_ema(const mt_plan *plan);
/* The most rows that any tensor has at this capacity. */
int64_t mt_plan_most_rows(const mt_plan *plan, const mt_counts *capacity);

/* List a program's calls for one bucket, allocated from `heap`. Nodes that have nothing to do in this
 * bucket are left out. If `arena` is NULL, the views have their sizes but no data. */
mt_status mt_plan_calls(const mt_plan *plan, int program, const mt_counts *capacity, char *arena,
                        mt_heap *heap, mt_call_list *out, mt_error *err);
/* Make a list from mt_plan_calls that of the same program for another capacity. Does not allocate. */
void mt_plan_relist(const mt_plan *plan, int program, const mt_counts *capacity, char *arena,
                    mt_call_list *list);
/* Where one value of a program lies in `arena`, for one bucket. */
mt_view mt_plan_view(const mt_plan *plan, int program, const mt_counts *capacity, char *arena,
                     mt_value value);

#endif
