#include "data/outage.h"

#include "base/numeric.h"

/* The position up to which all samples must be bad, from `first` on, to make an outage. */
static int64_t outage_end(const mt_outage_watch *watch, int64_t first)
{
    const int64_t next_epoch = mt_round_up(first, watch->epoch_samples);
    const int64_t end = next_epoch + mt_min(watch->epoch_samples, MT_OUTAGE_SAMPLES);
    const int64_t in_a_row = first + MT_OUTAGE_SAMPLES;
    return watch->joins_epochs || in_a_row <= next_epoch ? mt_min(in_a_row, end) : end;
}

bool mt_outage_begins(mt_outage_watch *watch, int64_t position, mt_error *err)
{
    const bool is_searched = position > watch->last_bad && position < watch->readable_at;
    watch->last_bad = position;
    if (!watch->set_name || is_searched)
        return false;
    const int64_t end = outage_end(watch, position);
    mt_error ignored;
    for (watch->readable_at = position + 1; watch->readable_at < end; watch->readable_at++)
        if (watch->read(watch->reader, watch->readable_at, &ignored) != MT_BAD_INPUT)
            return false;
    watch->readable_at = 0;
    const bool is_whole = watch->epoch_samples <= MT_OUTAGE_SAMPLES;
    mt_error_prefix(
        err,
        "%s: %s%lld samples%s cannot be read, which is more than skip_bad_samples leaves out. Bring "
        "the data back, and give the same command again. The first",
        watch->set_name, is_whole ? "all " : "", (long long)mt_min(watch->epoch_samples, MT_OUTAGE_SAMPLES),
        is_whole ? "" : " in a row");
    return true;
}
