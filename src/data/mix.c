#include "data/mix.h"

#include "base/random.h"
#include "data/growing.h"

#include <math.h>

enum { SHARES_SHOWN = 20 };
/* Weights become integers with a sum below this, so that the product of two fits 64 bits. */
static const double most_total_weight = 1e9;

mt_status mt_mix_add(mt_mix *mix, int64_t samples, mt_error *err)
{
    if (samples == 0)
        return MT_OK;
    if (!mix->is_open) {
        const mt_share last = mix->count > 0 ? mix->shares[mix->count - 1] : (mt_share){0};
        MT_GROW(mix->shares, mix->room, mix->count + 1, err);
        mix->shares[mix->count++] = (mt_share){last.first + last.count, .name = -1};
        mix->is_open = true;
    }
    mix->shares[mix->count - 1].count += samples;
    mix->shares[mix->count - 1].weight += (double)samples;
    return MT_OK;
}

int64_t mt_mix_begin(mt_mix *mix)
{
    mix->is_open = false;
    return mix->count;
}

static double weight_from(const mt_mix *mix, int64_t first)
{
    double sum = 0;
    for (int64_t i = first; i < mix->count; i++)
        sum += mix->shares[i].weight;
    return sum;
}

mt_status mt_mix_weigh(mt_mix *mix, int64_t first, double weight, const char *name, mt_error *err)
{
    const double sum = weight_from(mix, first);
    mix->is_open = false;
    for (int64_t i = first; i < mix->count; i++) {
        mt_share *share = &mix->shares[i];
        share->weight = weight * (share->weight / sum);
        share->name = share->name < 0 ? mix->names.count : share->name;
    }
    return mt_file_list_add(&mix->names, name, err);
}

const char *mt_share_name(const mt_mix *mix, int64_t share)
{
    const int64_t name = mix->shares[share].name;
    return name < 0 ? "items without a weight" : mt_file_list_path(&mix->names, name);
}

static int64_t weight_below(const mt_mix *mix, int64_t share)
{
    return share < mix->count ? mix->shares[share].weight_below : mix->total_weight;
}

double mt_share_fraction(const mt_mix *mix, int64_t share)
{
    return (double)(weight_below(mix, share + 1) - weight_below(mix, share)) / (double)mix->total_weight;
}

static void log_shares(const mt_mix *mix, const char *key, const mt_logger *logger)
{
    const mt_share *last = &mix->shares[mix->count - 1];
    const double epoch = (double)(last->first + last->count);
    for (int64_t i = 0; i < mt_min(mix->count, SHARES_SHOWN); i++)
        mt_log(logger, "%s: %.3g%% of the draws are from %s: %lld samples, each %.3g times an epoch", key,
               100 * mt_share_fraction(mix, i), mt_share_name(mix, i), (long long)mix->shares[i].count,
               epoch * mt_share_fraction(mix, i) / (double)mix->shares[i].count);
    if (mix->count > SHARES_SHOWN)
        mt_log(logger, "%s: %.3g%% of the draws are from %lld more members", key,
               100 - 100 * (double)weight_below(mix, SHARES_SHOWN) / (double)mix->total_weight,
               (long long)(mix->count - SHARES_SHOWN));
}

/* The scale is a power of ten, so that weights as people write them keep their exact ratio. */
static double scale_for(double total)
{
    double scale = 1;
    while (total * scale >= most_total_weight)
        scale /= 10;
    while (total * scale * 10 < most_total_weight)
        scale *= 10;
    return scale;
}

mt_status mt_mix_finish(mt_mix *mix, int64_t step, const char *key, const mt_logger *logger, mt_error *err)
{
    const double scale = scale_for(weight_from(mix, 0));
    for (int64_t i = 0; i < mix->count; i++) {
        mt_share *share = &mix->shares[i];
        const int64_t first = mt_ceil_div(share->first, step);
        const int64_t end = mt_ceil_div(share->first + share->count, step);
        if (end == first)
            return mt_fail(err, MT_BAD_INPUT,
                           "train_subsample_step is %lld, which leaves none of the %lld samples of %s to "
                           "draw: lower it, or give that member the weight 0",
                           (long long)step, (long long)share->count, mt_share_name(mix, i));
        share->first = first;
        share->count = end - first;
        share->weight_below = mix->total_weight;
        mix->total_weight += mt_max(llround(share->weight * scale), 1);
    }
    log_shares(mix, key, logger);
    return MT_OK;
}

void mt_mix_free(mt_mix *mix)
{
    free(mix->shares);
    mt_file_list_free(&mix->names);
    *mix = (mt_mix){0};
}

/* floor(draws * part / whole), without overflow. */
static int64_t portion(int64_t draws, int64_t part, int64_t whole)
{
    return draws / whole * part + draws % whole * part / whole;
}

/* The shares are halved until one is left. Of the first n draws of a range of shares, its lower half gets
 * its portion of n, rounded down, and the upper half the rest. That tells which half gets a draw, and how
 * many that half has had before it. */
int64_t mt_mix_draw(const mt_mix *mix, int64_t number, bool shuffle, uint64_t seed)
{
    int64_t low = 0;
    for (int64_t high = mix->count; high - low > 1;) {
        const int64_t middle = (low + high) / 2;
        const int64_t part = mix->shares[middle].weight_below - mix->shares[low].weight_below;
        const int64_t whole = weight_below(mix, high) - mix->shares[low].weight_below;
        const int64_t earlier = portion(number, part, whole);
        if (portion(number + 1, part, whole) > earlier) {
            high = middle;
            number = earlier;
        } else {
            low = middle;
            number -= earlier;
        }
    }
    const mt_share *share = &mix->shares[low];
    if (!shuffle)
        return share->first + number % share->count;
    mt_random own = mt_random_start(seed, "share", (uint64_t)low);
    mt_random pass = mt_random_start(mt_random_next(&own), "pass", (uint64_t)(number / share->count));
    return share->first + mt_shuffled(mt_random_next(&pass), number % share->count, share->count);
}
