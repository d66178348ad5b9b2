/* signals.h - handle SIGTERM and SIGINT. Both always have a handler, since in a container the program may be
 * process 1, which has no default actions. */
#ifndef MT_CLI_SIGNALS_H
#define MT_CLI_SIGNALS_H

#include "mixtrain.h"

/* From here on, either signal ends the program at once. */
void mt_signals_start(void);
/* Until this is called again with NULL, either signal stops `run`, so that it saves. A second SIGINT, a few
 * seconds later, ends the program without waiting for that. */
void mt_signals_stop(mt_run *run);
/* Returns 0, or 128 plus the signal that stopped a run. */
int mt_signals_exit_status(void);

#endif
