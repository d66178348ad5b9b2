#include "base/system.h"

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The `position`-th number of a small file; 0 if there is none, as for "max". */
static double number_in(const char *path, int position)
{
    char text[64] = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    double value = 0;
    char *next = text;
    for (int i = 0; size > 0 && i <= position; i++)
        value = strtod(next, &next);
    return value;
}

static double quota_in_cores(void)
{
    double quota = number_in("/sys/fs/cgroup/cpu.max", 0);
    double period = number_in("/sys/fs/cgroup/cpu.max", 1);
    if (quota <= 0) {
        quota = number_in("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", 0);
        period = number_in("/sys/fs/cgroup/cpu/cpu.cfs_period_us", 0);
    }
    return quota > 0 && period > 0 ? ceil(quota / period) : INFINITY;
}

int mt_usable_cores(void)
{
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                     : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)fmax(1, fmin((double)cores, quota_in_cores()));
}

static double seconds_on(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double mt_seconds(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

double mt_thread_seconds(pthread_t thread)
{
    clockid_t clock;
    return pthread_getcpuclockid(thread, &clock) == 0 ? seconds_on(clock) : 0;
}

mt_status mt_thread_start(pthread_t *thread, void *(*body)(void *), void *argument, mt_error *err)
{
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV); /* faults belong to the thread that causes them */
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int failure = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return mt_fail(err, MT_NO_MEMORY, "cannot start a thread (%s): lower num_threads or num_workers",
                       strerror(failure));
    return MT_OK;
}
