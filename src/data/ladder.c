#include "data/ladder.h"

#include <math.h>

/* In deviations of a micro-batch's count from its mean. */
static const double lowest = -2, usual = 1, highest = 5;

enum { HALVINGS = 3 };

mt_survey mt_survey_of_largest(const mt_layout *layout)
{
    mt_survey survey = {.least = mt_layout_largest_sample(layout), .most = mt_layout_largest_sample(layout)};
    for (int s = 0; s < layout->space_count; s++)
        survey.mean[s] = (double)survey.most.of[s];
    return survey;
}

mt_status mt_survey_stream(mt_survey *survey, const mt_stream_spec *spec, mt_error *err)
{
    mt_prefetch *prefetch = NULL;
    MT_TRY(mt_prefetch_start(&prefetch, spec, (int64_t)4 * spec->workers, err));
    int64_t samples = mt_min(spec->set->count, MT_SURVEY_SAMPLES);
    *survey = (mt_survey){.least = mt_layout_largest_sample(spec->layout)};
    double sums[MT_MAX_SPACES] = {0};
    double squares[MT_MAX_SPACES] = {0};
    for (; survey->samples < samples; survey->samples++) {
        const mt_sample *sample = mt_prefetch_wait(prefetch, survey->samples, err);
        if (!sample)
            break;
        for (int s = 0; s < MT_MAX_SPACES; s++) {
            int64_t count = sample->counts.of[s];
            sums[s] += (double)count;
            squares[s] += (double)count * (double)count;
            survey->least.of[s] = mt_min(survey->least.of[s], count);
            survey->most.of[s] = mt_max(survey->most.of[s], count);
        }
        mt_prefetch_release(prefetch, survey->samples + 1);
    }
    mt_prefetch_destroy(prefetch);
    for (int s = 0; s < MT_MAX_SPACES; s++) {
        survey->mean[s] = sums[s] / (double)samples;
        survey->deviation[s] =
            sqrt(fmax(0, squares[s] / (double)samples - survey->mean[s] * survey->mean[s]));
    }
    return survey->samples == samples ? MT_OK : err->status;
}

/* The count that lies `deviations` from a micro-batch's mean, within what its samples could give. */
static double count_at(const mt_survey *survey, int space, int64_t micro_batch, double deviations)
{
    double samples = (double)micro_batch;
    double count = samples * survey->mean[space] + deviations * sqrt(samples) * survey->deviation[space];
    return fmin(fmax(count, samples * (double)survey->least.of[space]),
                samples * (double)survey->most.of[space]);
}

/* Long sums over rows suit cuBLASLt in multiples of 64; short ones are not worth the padding. */
static int64_t capacity_for(double count, int space)
{
    int64_t whole = (int64_t)ceil(count);
    if (space == MT_SAMPLES || whole < 256)
        return whole;
    return mt_round_up(whole, whole < 2048 ? 16 : 64);
}

/* Keeps the ladder rising and free of repeats. */
static void add_bucket(mt_ladder *ladder, mt_counts bucket)
{
    if (ladder->count > 0) {
        const mt_counts *below = mt_ladder_top(ladder);
        if (mt_counts_fit(&bucket, below))
            return;
        for (int s = 0; s < MT_MAX_SPACES; s++)
            bucket.of[s] = mt_max(bucket.of[s], below->of[s]);
    }
    ladder->buckets[ladder->count++] = bucket;
}

static mt_counts bucket_at(const mt_survey *survey, int64_t micro_batch, double scale)
{
    mt_counts bucket;
    for (int s = 0; s < MT_MAX_SPACES; s++) {
        double count =
            fmax(scale * count_at(survey, s, micro_batch, usual), count_at(survey, s, micro_batch, lowest));
        bucket.of[s] = capacity_for(fmin(count, count_at(survey, s, micro_batch, highest)), s);
    }
    return bucket;
}

void mt_ladder_build(mt_ladder *ladder, const mt_layout *layout, const mt_survey *survey, int64_t micro_batch,
                     double growth)
{
    const double smallest_scale = 0.75;
    const double largest_scale = 2;
    ladder->count = 0;
    for (int halvings = HALVINGS; halvings > 0; halvings--)
        if (micro_batch >> halvings > 0)
            add_bucket(ladder, bucket_at(survey, micro_batch >> halvings, smallest_scale));
    for (int power = (int)ceil(log(smallest_scale) / log(growth)); ladder->count < MT_MAX_BUCKETS - 2;
         power++) {
        add_bucket(ladder, bucket_at(survey, micro_batch, pow(growth, power)));
        if (pow(growth, power + 1) > largest_scale)
            break;
    }
    add_bucket(ladder, bucket_at(survey, micro_batch, 1e9));
    add_bucket(ladder, mt_layout_largest_sample(layout));
}

const mt_counts *mt_ladder_top(const mt_ladder *ladder)
{
    return &ladder->buckets[ladder->count - 1];
}

int mt_ladder_find(const mt_ladder *ladder, const mt_counts *counts)
{
    for (int b = 0; b < ladder->count; b++)
        if (mt_counts_fit(counts, &ladder->buckets[b]))
            return b;
    return -1;
}

int mt_ladder_typical(const mt_ladder *ladder, const mt_survey *survey, int64_t micro_batch)
{
    mt_counts counts;
    for (int s = 0; s < MT_MAX_SPACES; s++)
        counts.of[s] = (int64_t)count_at(survey, s, micro_batch, 0);
    return mt_ladder_find(ladder, &counts);
}

void mt_padding_add(mt_padding *padding, const mt_counts *counts, const mt_counts *bucket)
{
    for (int s = 0; s < MT_MAX_SPACES; s++) {
        padding->used_rows += counts->of[s];
        padding->rows += bucket->of[s];
    }
}

double mt_padding_share(const mt_padding *padding)
{
    return (double)(padding->rows - padding->used_rows) / (double)mt_max(padding->rows, 1);
}
