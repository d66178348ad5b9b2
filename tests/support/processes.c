#include "support/processes.h"

#include <check.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void mt_in_processes(int count, void (*body)(int number))
{
    for (int number = 0; number < count; number++) {
        pid_t child = fork();
        ck_assert_int_ge(child, 0);
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            body(number);
            _exit(0);
        }
    }
    for (int status = 0; wait(&status) > 0;) {
        if (WIFSIGNALED(status))
            ck_abort_msg("a process ended by signal %d", WTERMSIG(status));
        if (status != 0) /* an assertion of ours would replace the message of the one that failed */
            _exit(1);
    }
}

void *mt_shared_memory(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(memory != MAP_FAILED);
    return memory;
}
