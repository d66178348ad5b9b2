/* backend.h - the CPU back end: the same plan and storage types as on a GPU, on a thread pool. */
#ifndef MT_CPU_BACKEND_H
#define MT_CPU_BACKEND_H

#include "graph/backend.h"

extern const mt_backend mt_cpu_backend;

#endif
