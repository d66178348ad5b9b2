#include "data/buckets.h"

#include "base/random.h"

#include <math.h>

/* The counts that buckets are sized for, in standard deviations from the mean of a full micro-batch. */
static const double lowest = -2, usual = 1, highest = 5;

enum { HALVINGS = 3 };

mt_survey mt_survey_of_largest(const mt_layout *layout)
{
    mt_survey survey = {.least = mt_layout_largest_sample(layout), .most = mt_layout_largest_sample(layout)};
    for (int s = 0; s < layout->axis_count; s++)
        survey.mean[s] = (double)survey.most.of[s];
    return survey;
}

/* Reads `count` samples. For now the survey's `mean` gets sums, and its `deviation` sums of squares. */
static mt_status add_up(mt_survey *survey, mt_prefetch *prefetch, int64_t count, mt_error *err)
{
    for (int64_t position = 0; position < count; mt_prefetch_release(prefetch, ++position)) {
        const mt_sample *sample = mt_prefetch_wait(prefetch, position, err);
        if (!sample)
            return err->status;
        if (sample->fault) {
            *err = *sample->fault;
            survey->bad_samples++;
            continue;
        }
        survey->samples++;
        survey->fingerprint += mt_fingerprint_term(sample->checksum, sample->index);
        for (int s = 0; s < MT_MAX_AXES; s++) {
            int64_t elements = sample->counts.of[s];
            survey->mean[s] += (double)elements;
            survey->deviation[s] += (double)elements * (double)elements;
            survey->least.of[s] = mt_min(survey->least.of[s], elements);
            survey->most.of[s] = mt_max(survey->most.of[s], elements);
        }
    }
    return survey->samples > 0
               ? MT_OK
               : mt_error_prefix(err, "all %lld samples tried are bad; the last", (long long)count);
}

mt_ring_size mt_survey_ring(const mt_stream_spec *spec)
{
    mt_counts largest = mt_layout_largest_sample(spec->layout);
    return (mt_ring_size){(int64_t)4 * spec->workers, mt_finished_bytes(spec->layout, &largest)};
}

mt_status mt_survey_stream(mt_survey *survey, const mt_stream_spec *spec, int64_t most, mt_error *err)
{
    mt_prefetch *prefetch = NULL;
    MT_TRY(mt_prefetch_start(&prefetch, spec, mt_survey_ring(spec), err));
    *survey = (mt_survey){.least = mt_layout_largest_sample(spec->layout)};
    mt_status status = add_up(survey, prefetch, mt_min(spec->set->count, most), err);
    mt_prefetch_destroy(prefetch);
    MT_TRY(status);
    for (int s = 0; s < MT_MAX_AXES; s++) {
        survey->mean[s] /= (double)survey->samples;
        survey->deviation[s] =
            sqrt(fmax(0, survey->deviation[s] / (double)survey->samples - survey->mean[s] * survey->mean[s]));
    }
    if (spec->set->kind->fingerprint)
        survey->fingerprint += spec->set->kind->fingerprint(spec->set, spec->set->count <= most);
    for (int64_t i = 0; i < spec->set->mix.count; i++)
        survey->fingerprint += mt_fingerprint_term(mt_fingerprint_of_share(spec->set, i), i);
    return MT_OK;
}

/* The count that lies `deviations` from a micro-batch's mean, within what its samples could give. */
static double count_at(const mt_survey *survey, int axis, int64_t micro_batch, double deviations)
{
    double samples = (double)micro_batch;
    double count = samples * survey->mean[axis] + deviations * sqrt(samples) * survey->deviation[axis];
    return fmin(fmax(count, samples * (double)survey->least.of[axis]),
                samples * (double)survey->most.of[axis]);
}

/* Rounds a count up to a capacity. cuBLASLt prefers long sums over rows to be multiples of 64; short ones are
 * not worth the padding. */
static int64_t capacity_for(double count, int axis)
{
    int64_t whole = (int64_t)ceil(count);
    if (axis == MT_SAMPLES || whole < 256)
        return whole;
    return mt_round_up(whole, whole < 2048 ? 16 : 64);
}

/* Appends a bucket, raised to the one before on every axis. Drops it if the one before holds as much. */
static void add_bucket(mt_buckets *buckets, mt_counts bucket)
{
    if (buckets->count > 0) {
        const mt_counts *below = mt_buckets_top(buckets);
        if (mt_counts_fit(&bucket, below))
            return;
        for (int s = 0; s < MT_MAX_AXES; s++)
            bucket.of[s] = mt_max(bucket.of[s], below->of[s]);
    }
    buckets->capacities[buckets->count++] = bucket;
}

static mt_counts bucket_at(const mt_survey *survey, int64_t micro_batch, double scale)
{
    mt_counts bucket;
    for (int s = 0; s < MT_MAX_AXES; s++) {
        double count =
            fmax(scale * count_at(survey, s, micro_batch, usual), count_at(survey, s, micro_batch, lowest));
        bucket.of[s] = capacity_for(fmin(count, count_at(survey, s, micro_batch, highest)), s);
    }
    return bucket;
}

static void follow_list(mt_buckets *buckets, const mt_layout *layout, int64_t micro_batch)
{
    for (int i = 0; i < layout->length_count; i++) {
        mt_counts bucket = mt_layout_largest_sample(layout);
        bucket.of[layout->listed_axis] = layout->lengths[i];
        for (int s = 0; s < MT_MAX_AXES; s++)
            bucket.of[s] *= micro_batch;
        add_bucket(buckets, bucket);
    }
}

static const double smallest_scale = 0.75;
static const double largest_scale = 2;

int mt_most_buckets(const mt_layout *layout, double growth)
{
    if (layout->length_count > 0)
        return layout->length_count;
    int scales = (int)(log(largest_scale / smallest_scale) / log(growth)) + 1;
    return (int)mt_min(HALVINGS + scales + 2, MT_MAX_BUCKETS);
}

void mt_buckets_build(mt_buckets *buckets, const mt_layout *layout, const mt_survey *survey,
                      int64_t micro_batch, double growth)
{
    buckets->count = 0;
    if (layout->length_count > 0) {
        follow_list(buckets, layout, micro_batch);
        return;
    }
    for (int halvings = HALVINGS; halvings > 0; halvings--)
        if (micro_batch >> halvings > 0)
            add_bucket(buckets, bucket_at(survey, micro_batch >> halvings, smallest_scale));
    for (int power = (int)ceil(log(smallest_scale) / log(growth)); buckets->count < MT_MAX_BUCKETS - 2;
         power++) {
        add_bucket(buckets, bucket_at(survey, micro_batch, pow(growth, power)));
        if (pow(growth, power + 1) > largest_scale)
            break;
    }
    add_bucket(buckets, bucket_at(survey, micro_batch, 1e9));
    add_bucket(buckets, mt_layout_largest_sample(layout));
}

/* Room for `samples` samples that use this share of the slots on each ragged axis. */
static mt_counts bucket_of_share(const mt_layout *layout, int64_t samples, double share)
{
    mt_counts bucket = {{samples}};
    for (int s = MT_SAMPLES + 1; s < layout->axis_count; s++) {
        int64_t most = samples * layout->axes[s].most;
        bucket.of[s] = mt_min(capacity_for(share * (double)most, s), most);
    }
    return bucket;
}

void mt_buckets_for_any(mt_buckets *buckets, const mt_layout *layout, int64_t micro_batch, bool only_top)
{
    /* Below FEW_SAMPLES a GPU's time goes to launches and not to rows, so one share is enough. */
    enum { MOST_HALVINGS = 10, FEW_SAMPLES = 8 };
    static const double shares[] = {0.35, 0.5, 0.7, 1};
    buckets->count = 0;
    for (int halvings = only_top ? 0 : MOST_HALVINGS; halvings >= 0; halvings--) {
        int64_t samples = mt_ceil_div(micro_batch, (int64_t)1 << halvings);
        for (int i = only_top || samples < FEW_SAMPLES ? MT_COUNT(shares) - 1 : 0; i < MT_COUNT(shares);
             i++) {
            mt_counts bucket = bucket_of_share(layout, samples, shares[i]);
            if (mt_buckets_find(buckets, &bucket) < 0)
                buckets->capacities[buckets->count++] = bucket;
        }
    }
}

const mt_counts *mt_buckets_top(const mt_buckets *buckets)
{
    return &buckets->capacities[buckets->count - 1];
}

int mt_buckets_find(const mt_buckets *buckets, const mt_counts *counts)
{
    for (int b = 0; b < buckets->count; b++)
        if (mt_counts_fit(counts, &buckets->capacities[b]))
            return b;
    return -1;
}

int mt_buckets_typical(const mt_buckets *buckets, const mt_survey *survey, int64_t micro_batch)
{
    mt_counts counts;
    for (int s = 0; s < MT_MAX_AXES; s++)
        counts.of[s] = (int64_t)count_at(survey, s, micro_batch, 0);
    return mt_buckets_find(buckets, &counts);
}

void mt_padding_add(mt_padding *padding, const mt_counts *counts, const mt_counts *bucket)
{
    for (int s = 0; s < MT_MAX_AXES; s++) {
        padding->used_rows += counts->of[s];
        padding->rows += bucket->of[s];
    }
}

double mt_padding_share(const mt_padding *padding)
{
    return (double)(padding->rows - padding->used_rows) / (double)mt_max(padding->rows, 1);
}
