#include "base/system.h"

#include "base/c_locale.h"
#include "base/ranks.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Leaves `text` empty if the file cannot be read. */
static void read_small_file(const char *folder, const char *name, char *text, size_t room)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, room - 1);
    text[size > 0 ? size : 0] = '\0';
    if (fd >= 0)
        close(fd);
}

/* Returns one cgroup's quota in cores. cgroup v2 has "QUOTA PERIOD" in one file, and v1 has a file for each.
 * A quota of "max" or -1 means no limit. */
static double quota_of_group(const char *folder)
{
    char text[64];
    char *rest = NULL;
    read_small_file(folder, "cpu.max", text, sizeof text);
    double quota = strtod(text, &rest);
    double period = strtod(rest, NULL);
    if (quota <= 0) {
        read_small_file(folder, "cpu.cfs_quota_us", text, sizeof text);
        quota = strtod(text, NULL);
        read_small_file(folder, "cpu.cfs_period_us", text, sizeof text);
        period = strtod(text, NULL);
    }
    return quota > 0 && period > 0 ? ceil(quota / period) : INFINITY;
}

/* Returns the lowest quota of a cgroup and its ancestors, up to the mount point. In a container, the mount
 * point may be the only one of them that is visible. */
static double quota_along(const char *root, const char *mount, const char *group)
{
    char folder[PATH_MAX];
    size_t top = strlen(root) + strlen(mount);
    snprintf(folder, sizeof folder, "%s%s%s", root, mount, group);
    double least = quota_of_group(folder);
    for (char *slash; (slash = strrchr(folder, '/')) && slash >= folder + top;) {
        *slash = '\0';
        least = fmin(least, quota_of_group(folder));
    }
    return least;
}

double mt_quota_in_cores(const char *root)
{
    char groups[4096];
    read_small_file(root, "proc/self/cgroup", groups, sizeof groups);
    double least = fmin(quota_along(root, "/sys/fs/cgroup", ""), quota_along(root, "/sys/fs/cgroup/cpu", ""));
    char *rest = groups;
    for (const char *line; (line = strsep(&rest, "\n"));) { /* NUMBER:CONTROLLERS:GROUP */
        const char *group = strstr(line, ":/");
        if (group && strncmp(line, "0::", 3) == 0)
            least = fmin(least, quota_along(root, "/sys/fs/cgroup", group + 1));
        else if (group && (strstr(line, ":cpu:") || strstr(line, ":cpu,") || strstr(line, ",cpu:")))
            least = fmin(least, quota_along(root, "/sys/fs/cgroup/cpu", group + 1));
    }
    return least;
}

int mt_usable_cores(void)
{
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                     : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)fmax(
        1, fmin((double)cores / mt_world.sharing_cores, mt_quota_in_cores("") / mt_world.local_count));
}

void mt_fill_standard_descriptors(void)
{
    int fd = STDIN_FILENO;
    while (fd >= 0 && fd <= STDERR_FILENO) /* open gives the lowest free number */
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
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

/* Lies on the stack of mt_thread_start, which waits until the new thread has copied it. */
typedef struct start_request {
    void *(*body)(void *);
    void *argument;
    sem_t has_started;
} start_request;

static void *enter_thread(void *pointer)
{
    MT_IN_C_LOCALE;
    start_request *request = pointer;
    void *(*body)(void *) = request->body;
    void *argument = request->argument;
    sem_post(&request->has_started);
    return body(argument);
}

mt_status mt_thread_start(pthread_t *thread, void *(*body)(void *), void *argument, mt_error *err)
{
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV); /* faults belong to the thread that causes them */
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    start_request request = {body, argument};
    sem_init(&request.has_started, 0, 0);
    int failure = pthread_create(thread, NULL, enter_thread, &request);
    while (!failure && sem_wait(&request.has_started) != 0)
        continue;
    sem_destroy(&request.has_started);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return mt_fail(err, MT_NO_MEMORY, "cannot start a thread (%s): lower num_threads or num_workers",
                       strerror(failure));
    return MT_OK;
}
