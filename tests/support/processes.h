/* processes.h - run part of a Check test in several processes at once. */
#ifndef MT_TESTS_PROCESSES_H
#define MT_TESTS_PROCESSES_H

#include <stddef.h>

/* Calls `body` in each of `count` new processes, with their numbers from 0, and waits for them. It may make
 * assertions: the first that fails ends the others and the test. */
void mt_in_processes(int count, void (*body)(int number));
/* Returns zeroed memory that later processes share with this one, for the rest of the test. */
void *mt_shared_memory(size_t bytes);

#endif
