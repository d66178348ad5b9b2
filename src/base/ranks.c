#include "base/ranks.h"

#include <math.h>
#include <string.h>

/* How long a rank that has failed waits to tell the others, who may be waiting for its device. */
static const double leaving_seconds = 5;

mt_ranks mt_world = {.count = 1, .local_count = 1, .sharing_cores = 1};

/* A rank's answer to a roll call. */
typedef struct answer {
    int32_t bytes; /* that it has for the others. If it has failed, they are an mt_error */
    bool has_failed, leaves;
} answer;

static answer answers[MT_MAX_RANKS];
static int sizes[MT_MAX_RANKS], offsets[MT_MAX_RANKS + 1];
/* Once a rank has left there can be no other roll call, and this is the result of each that is asked for. */
static mt_error last_result;

/* Gives all ranks the error of `rank`, which says whose it is unless every rank has one. */
static mt_status share_error(int rank, int failures, mt_error *err)
{
    for (int r = 0; r < mt_world.count; r++) {
        sizes[r] = r == rank ? (int)sizeof *err : 0;
        offsets[r] = 0;
    }
    mt_world.transport->gather(err, sizes, offsets);
    return failures < mt_world.count ? mt_error_prefix(err, "rank %d", rank) : err->status;
}

/* Returns the result of the roll call that has just filled `answers`. */
static mt_status judge_answers(mt_error *err)
{
    int first_failure = 0;
    int failures = 0;
    int leavers = 0;
    for (int r = mt_world.count - 1; r >= 0; r--) {
        first_failure = answers[r].has_failed ? r : first_failure;
        failures += answers[r].has_failed;
        leavers += answers[r].leaves;
    }
    mt_status status = failures > 0 ? share_error(first_failure, failures, err) : MT_OK;
    if (status == MT_OK && leavers > 0 && leavers < mt_world.count)
        status =
            mt_fail(err, MT_BAD_INPUT, "%d of %d ranks ended before the others: give all the same command",
                    leavers, mt_world.count);
    if (status != MT_OK && leavers > 0)
        last_result = *err;
    return status;
}

static mt_status call_roll(answer mine, mt_error *err)
{
    if (last_result.status != MT_OK) {
        *err = last_result;
        return err->status;
    }
    mt_world.transport->roll_call(&mine, answers, sizeof mine, INFINITY);
    return judge_answers(err);
}

mt_status mt_ranks_check(mt_status status, mt_error *err)
{
    return mt_world.count == 1 ? status : call_roll((answer){.has_failed = status != MT_OK}, err);
}

mt_status mt_ranks_concatenate(void *items, int64_t *count, size_t item_bytes, mt_error *err)
{
    if (mt_world.count == 1)
        return MT_OK;
    MT_TRY(call_roll((answer){(int32_t)(*count * (int64_t)item_bytes)}, err));
    for (int r = 0; r < mt_world.count; r++) {
        sizes[r] = answers[r].bytes;
        if (__builtin_add_overflow(offsets[r], sizes[r], &offsets[r + 1]))
            return mt_fail(err, MT_BAD_INPUT,
                           "the ranks have over 2 GiB to tell each other: lower batch_size");
    }
    *count = offsets[mt_world.count] / (int64_t)item_bytes;
    if (*count > 0) {
        memmove((char *)items + offsets[mt_world.rank], items, (size_t)sizes[mt_world.rank]);
        mt_world.transport->gather(items, sizes, offsets);
    }
    return MT_OK;
}

mt_status mt_ranks_any(bool *flag, mt_error *err)
{
    char marks[MT_MAX_RANKS] = {0};
    int64_t ranks = *flag;
    MT_TRY(mt_ranks_concatenate(marks, &ranks, 1, err));
    *flag = ranks > 0;
    return MT_OK;
}

bool mt_ranks_leave(mt_status *status, mt_error *err)
{
    const answer mine = {.has_failed = *status != MT_OK, .leaves = true};
    if (mt_world.count == 1 || last_result.status != MT_OK) {
        *status = mt_ranks_check(*status, err);
        return true;
    }
    if (!mt_world.transport->roll_call(&mine, answers, sizeof mine,
                                       mine.has_failed ? leaving_seconds : INFINITY)) {
        mt_error_prefix(err, "rank %d", mt_world.rank);
        return false;
    }
    *status = judge_answers(err);
    return true;
}
