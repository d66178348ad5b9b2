/* watch_example.c - linked with the manual's example, this reports on standard error what the process has
 * done while opening its predictor, and from then until closing it. */
#include "mixtrain.h"
#include "support/allocations.h"
#include "support/file_calls.h"

#include <stdio.h>

typedef struct counts {
    long long allocations, file_calls;
} counts;

static counts before_opening, after_opening;

static counts counts_now(void)
{
    const mt_allocations a = mt_allocations_so_far();
    return (counts){a.mallocs + a.mappings, mt_file_calls_so_far()};
}

static void report(const char *when, counts from, counts to)
{
    fprintf(stderr, "%s: %lld allocations, %lld file calls\n", when, to.allocations - from.allocations,
            to.file_calls - from.file_calls);
}

__typeof__(mt_predictor_open) __real_mt_predictor_open, __wrap_mt_predictor_open;
__typeof__(mt_predictor_close) __real_mt_predictor_close, __wrap_mt_predictor_close;

mt_status __wrap_mt_predictor_open(mt_predictor **out, const char *path, int64_t largest_batch,
                                   const mt_settings *settings, mt_listener *listener, void *user,
                                   mt_error *err)
{
    before_opening = counts_now();
    const mt_status status =
        __real_mt_predictor_open(out, path, largest_batch, settings, listener, user, err);
    after_opening = counts_now();
    return status;
}

void __wrap_mt_predictor_close(mt_predictor *predictor)
{
    const counts before_closing = counts_now();
    report("opening", before_opening, after_opening);
    report("open", after_opening, before_closing);
    __real_mt_predictor_close(predictor);
}
