/* algorithm_cache.h - the files from which a job takes its GEMM algorithms, and where `tune` stores them.
 *
 * There are two sources. A run's record, algorithms.json in its folder, has the algorithms that the run
 * used. The cache has those that `trainer tune` found fastest. The record comes first, so that a run which
 * is repeated or continued keeps its bits whatever has been tuned since. A faulty file is only a notice. */
#ifndef MT_RUNTIME_ALGORITHM_CACHE_H
#define MT_RUNTIME_ALGORITHM_CACHE_H

#include "runtime/engine.h"

/* Hands the device what both sources hold for it. Call it before compiling. */
void mt_offer_stored_algorithms(const mt_engine *engine);
/* After compiling: tells the user how many algorithms came from each source, if either had any. */
void mt_log_algorithm_sources(const mt_engine *engine);
/* Gives the path of the cache's file, in a folder that now exists and can be written to. */
mt_status mt_writable_cache(const mt_setup *setup, char path[MT_PATH_MAX], mt_error *err);

#endif
