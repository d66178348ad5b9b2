/* bench.h - time whole training steps, data loading included. */
#ifndef MT_COMMANDS_BENCH_H
#define MT_COMMANDS_BENCH_H

#include "base/figures.h"
#include "base/logger.h"
#include "graph/call.h"

/* One micro-batch's calls, run one at a time, by op. */
typedef struct mt_op_time {
    const char *name; /* NULL if the op did not run */
    int64_t calls;
    double seconds;
} mt_op_time;

typedef struct mt_profile {
    mt_op_time ops[MT_OP_COUNT]; /* must start zeroed */
    const char *calls_path;      /* if not NULL, this JSON file gets each call's op, name and ms, in order */
} mt_profile;

/* After a warm-up, takes max_steps steps; if that is 0, as many as fit in a few seconds.
 * `profile` may be NULL. */
mt_status mt_bench(const mt_settings *settings, mt_logger logger, mt_figure_list *figures,
                   mt_profile *profile, mt_error *err);

#endif
