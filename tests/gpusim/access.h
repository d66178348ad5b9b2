/* access.h - decide whether queued work may touch some global memory. */
#ifndef GPUSIM_ACCESS_H
#define GPUSIM_ACCESS_H

#include "allocation.h"

/* The ranges that one piece of work is confined to. NULL confines it to allocations only. */
typedef struct gpusim_guard gpusim_guard;

/* A copy of the current declaration, for the caller to free(). */
gpusim_guard *gpusim_copy_declared_guard(void);

/* Gives the guard's range `index`, or returns false past the last. A NULL guard has none. */
bool gpusim_guard_range(const gpusim_guard *guard, int index, gpusim_range *out);

/* Add the ranges touched since the last call to the byte counters. */
void gpusim_count_touched(gpusim_guard *guard);

/* NULL if the access is allowed, and then *allowed is a span around it where others of its kind
 * are too. Otherwise the broken rule, valid until the next call. */
const char *gpusim_check_access(gpusim_guard *guard, const void *address, size_t bytes, bool write,
                                gpusim_span *allowed);

/* Checks an access by work other than a kernel. Makes the bytes ready, or raises a sticky fault. */
bool gpusim_claim(gpusim_guard *guard, const char *what, const void *address, size_t bytes, bool write);

/* Whether these bytes include a whole value of poison. */
bool gpusim_holds_poison(const void *address, size_t bytes);

#endif
