/* bench_data.h - `trainer bench --data_only`: time the loader alone. Its micro-batches are staged as for
 * training, and then dropped. */
#ifndef MT_COMMANDS_BENCH_DATA_H
#define MT_COMMANDS_BENCH_DATA_H

#include "commands/command.h"

/* How long either form of `bench` measures when max_steps is 0. */
enum { MT_BENCH_SECONDS = 3 };

/* Takes max_steps batches, or if that is 0 as many as come in MT_BENCH_SECONDS. Needs no device. */
mt_status mt_bench_data(mt_invocation *call, mt_error *err);

#endif
