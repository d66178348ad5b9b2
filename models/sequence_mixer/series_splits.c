/* series_splits.c - cut a series in time order, and choose window sizes that suit its length. */
#include "sequence_mixer/window_set.h"

#include <math.h>

enum { SPLITS = 3 };

static bool are_shares(const mt_numbers *sizes)
{
    return sizes->of[0] <= 1;
}

mt_status mt_check_split_sizes(const mt_numbers *sizes, const char *origin, mt_error *err)
{
    double sum = 0;
    bool are_whole = true;
    for (int64_t i = 0; i < sizes->count; i++) {
        sum += sizes->of[i];
        are_whole &= sizes->of[i] == floor(sizes->of[i]);
    }
    if (sizes->count == 0 || (sizes->count <= SPLITS && sizes->of[0] > 0 &&
                              (are_shares(sizes) ? fabs(sum - 1) < 1e-6 : are_whole)))
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s: split_sizes has %lld numbers that add up to %g; expected the sizes of the training, "
        "validation and test splits, either as shares that add up to 1, such as 0.7,0.1,0.2, or as "
        "whole numbers of rows, such as 8640,2880,2880. The first may not be 0",
        origin, (long long)sizes->count, sum);
}

/* The row at which split number `index` ends. */
static int64_t split_end(const mt_numbers *sizes, int index, int64_t rows, int64_t future_len)
{
    if (sizes->count == 0) { /* 70%, 10% and 20%, but with room for a window in each of the last two */
        const int64_t valid = mt_max(rows / 10, future_len);
        const int64_t test = mt_max(rows / 5, future_len);
        return mt_max(0, rows - (index < 2 ? test : 0) - (index < 1 ? valid : 0));
    }
    double sum = 0;
    for (int i = 0; i <= index && i < sizes->count; i++)
        sum += sizes->of[i];
    if (!are_shares(sizes))
        return (int64_t)sum;
    return sum > 1 - 1e-6 ? rows : llround(sum * (double)rows);
}

mt_row_span mt_rows_of_split(const mt_numbers *sizes, mt_data_split split, int64_t rows, int64_t future_len)
{
    const int index = split == MT_SPLIT_TRAIN ? 0 : split == MT_SPLIT_TEST ? 2 : 1;
    return (mt_row_span){index > 0 ? split_end(sizes, index - 1, rows, future_len) : 0,
                         split_end(sizes, index, rows, future_len)};
}

int64_t mt_usual_future_len(int64_t rows)
{
    return mt_max(1, mt_min(24, rows / 20));
}

int64_t mt_usual_time_len(int64_t training_rows, int64_t future_len)
{
    const int64_t wanted = mt_min(512, mt_max(96, 8 * future_len));
    return mt_max(1, mt_min(wanted, (training_rows - future_len) / 3));
}

int64_t mt_usual_patch_len(int64_t time_len)
{
    return mt_max(1, mt_min(16, time_len / 8));
}
