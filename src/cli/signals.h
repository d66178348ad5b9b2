/* signals.h - handle the signals that end the program: SIGTERM, SIGINT, SIGHUP and SIGPIPE.
 *
 * The first two always have a handler, since in a container the program may be process 1, which has no
 * default actions. The other two stay ignored if the program was started so, as by nohup. */
#ifndef MT_CLI_SIGNALS_H
#define MT_CLI_SIGNALS_H

#include "mixtrain.h"

/* From here on, SIGTERM, SIGINT and SIGHUP end the program at once. SIGPIPE is only noted, so that a line of
 * progress which nobody reads does not cost a command its work. */
void mt_signals_start(void);
/* Until this is called again with NULL, any of the signals stops `run`, so that it saves. So does an earlier
 * SIGPIPE. A second SIGINT, a few seconds later, ends the program without waiting for that. */
void mt_signals_stop(mt_run *run);
/* Returns 0, or 128 plus the signal that stopped a run, or else plus SIGPIPE if a pipe was found closed. */
int mt_signals_exit_status(void);

#endif
