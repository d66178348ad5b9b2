#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { SIGNALLED = 128 };

static _Atomic(mt_run *) stoppable;
static atomic_int first_signal;
static atomic_llong first_second;

static void handle(int number)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    mt_run *run = stoppable;
    /* A wrapper script may pass on a SIGINT that the terminal has sent already, so a repeat within a second
     * or two does not count. */
    bool insists = first_signal && number == SIGINT && now.tv_sec > first_second + 1;
    if (!run || insists)
        _exit(SIGNALLED + number);
    if (!first_signal) {
        first_signal = number;
        first_second = now.tv_sec;
    }
    mt_run_stop(run);
}

void mt_signals_start(void)
{
    struct sigaction action = {.sa_handler = handle, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    /* A file beyond `ulimit -f` then gives an error, like a full disk. */
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

void mt_signals_stop(mt_run *run)
{
    stoppable = run;
    /* Ctrl-C ends a `tee` too, and a line of progress must not then end the run before it has saved. */
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

int mt_signals_exit_status(void)
{
    return first_signal ? SIGNALLED + first_signal : 0;
}
