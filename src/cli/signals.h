/* signals.h - SIGTERM and SIGINT. Process 1 has no default actions, so both always have a handler. */
#ifndef MT_CLI_SIGNALS_H
#define MT_CLI_SIGNALS_H

#include "mixtrain.h"

/* From here on, either signal ends the program at once. */
void mt_signals_start(void);
/* While `run` is not NULL, they stop it instead, so that it saves. A later SIGINT does not wait for that. */
void mt_signals_stop(mt_run *run);
/* 0, or 128 plus the signal that stopped a run. */
int mt_signals_exit_status(void);

#endif
