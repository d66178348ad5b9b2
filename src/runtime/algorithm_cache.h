/* algorithm_cache.h - which files a job takes its algorithms from, and where `tune` puts them.
 *
 * A run's own record comes before the cache, so a run that is repeated or continued keeps its bits
 * whatever has been tuned since. No fault in these files is an error. */
#ifndef MT_RUNTIME_ALGORITHM_CACHE_H
#define MT_RUNTIME_ALGORITHM_CACHE_H

#include "format/file.h"
#include "runtime/engine.h"

/* Before mt_engine_start, and so before an earlier run's files are moved aside. */
void mt_reuse_algorithms(const mt_engine *engine, const mt_settings *settings);
/* Once all is compiled: says how many were reused, if any were offered. */
void mt_log_reused_algorithms(const mt_engine *engine);
/* The cache's file, in a folder that now exists and can be written to. */
mt_status mt_writable_cache(const mt_setup *setup, char path[MT_PATH_MAX], mt_error *err);

#endif
