#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { SIGNALLED = 128 };

static _Atomic(mt_run *) stoppable;
static atomic_int first_signal;
static atomic_llong first_second;
static atomic_bool pipe_is_closed;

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

/* Ctrl-C ends a `tee` too, so a closed pipe is kept apart from the signal that may have caused it. */
static void handle_closed_pipe(int number)
{
    (void)number;
    mt_run *run = stoppable;
    pipe_is_closed = true;
    if (run)
        mt_run_stop(run);
}

static void install(int number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void mt_signals_start(void)
{
    install(SIGTERM, handle);
    install(SIGINT, handle);
    if (!is_ignored(SIGHUP))
        install(SIGHUP, handle);
    if (!is_ignored(SIGPIPE))
        install(SIGPIPE, handle_closed_pipe);
    install(SIGXFSZ, SIG_IGN); /* a file beyond `ulimit -f` then gives an error, like a full disk */
}

void mt_signals_stop(mt_run *run)
{
    stoppable = run;
    if (run && pipe_is_closed)
        mt_run_stop(run);
}

int mt_signals_exit_status(void)
{
    if (first_signal)
        return SIGNALLED + first_signal;
    return pipe_is_closed ? SIGNALLED + SIGPIPE : 0;
}
