#include "runtime/shared_batch.h"

/* What one rank has found in its share. */
typedef struct share {
    double counters[MT_MAX_COUNTERS];
    double waited;
    bool lacks_data;
} share;

mt_status mt_shared_batch_open(mt_shared_batch *whole, mt_status taken, mt_in_flight_batch *first,
                               mt_error *err)
{
    static share shares[MT_MAX_RANKS];
    int64_t ranks = 1;
    *whole = (mt_shared_batch){0};
    shares[0] = (share){.waited = first->waited, .lacks_data = taken != MT_OK};
    if (taken == MT_OK)
        memcpy(shares[0].counters, first->staged->batch_counters, sizeof shares[0].counters);
    MT_TRY(mt_ranks_concatenate(shares, &ranks, sizeof *shares, err));
    for (int r = 0; r < ranks; r++) {
        if (r == mt_world.rank)
            whole->first_number = (int64_t)whole->counters[MT_COUNTER_SAMPLES];
        for (int t = 0; t < MT_MAX_COUNTERS; t++)
            whole->counters[t] += shares[r].counters[t];
        whole->lacks_data |= shares[r].lacks_data;
        first->waited = fmax(first->waited, shares[r].waited);
    }
    if (whole->lacks_data)
        return mt_ranks_check(taken, err);
    return mt_ranks_concatenate(first->staged->skipped, &first->staged->skipped_count, sizeof(mt_skipped),
                                err);
}
