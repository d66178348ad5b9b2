/* buckets.h - the few shapes that every micro-batch is padded to, chosen from a survey of the data.
 *
 * A bucket is a capacity for each ragged axis. The survey gives, for each axis, the count that a full
 * micro-batch rarely exceeds. The buckets are those counts times a scale that grows geometrically, with
 * each axis held to the range in which a full micro-batch can be expected. Three smaller buckets serve
 * short micro-batches, and the last also holds the largest legal sample, so that anything fits somewhere.
 * A layout that lists its own lengths gets just those. */
#ifndef MT_DATA_BUCKETS_H
#define MT_DATA_BUCKETS_H

#include "data/prefetch.h"

enum { MT_SURVEY_SAMPLES = 1000 }; /* that a run's buckets are chosen from */

/* What reading some of a set's samples showed. */
typedef struct mt_survey {
    int64_t samples, bad_samples; /* that were read, and that could not be */
    /* The elements of one sample, on each ragged axis. */
    double mean[MT_MAX_AXES], deviation[MT_MAX_AXES];
    mt_counts least, most;
    uint64_t fingerprint; /* the checksums of the samples read, plus the set's own fingerprint */
} mt_survey;

typedef struct mt_buckets {
    int count;
    mt_counts capacities[MT_MAX_BUCKETS]; /* in order of preference; the last holds all the others */
} mt_buckets;

/* Reads the stream's first `most` samples, or a whole epoch if that is shorter. Fails if all are bad. */
mt_status mt_survey_stream(mt_survey *survey, const mt_stream_spec *spec, int64_t most, mt_error *err);
/* The ring through which mt_survey_stream reads. */
mt_ring_size mt_survey_ring(const mt_stream_spec *spec);
/* A survey for a plan without data: every sample is the largest legal one. */
mt_survey mt_survey_of_largest(const mt_layout *layout);

/* Chooses buckets for micro-batches of up to `micro_batch` samples. `growth` is the ratio of two scales. */
void mt_buckets_build(mt_buckets *buckets, const mt_layout *layout, const mt_survey *survey,
                      int64_t micro_batch, double growth);
/* Chooses buckets for up to `micro_batch` samples of which nothing is known. The last holds that many of the
 * largest. Unless `only_top`, others have half as many samples, and so on, each with shares of their slots.
 */
void mt_buckets_for_any(mt_buckets *buckets, const mt_layout *layout, int64_t micro_batch, bool only_top);
/* The most buckets that mt_buckets_build makes, whatever the survey and the micro-batch size. */
int mt_most_buckets(const mt_layout *layout, double growth);
/* The largest bucket. */
const mt_counts *mt_buckets_top(const mt_buckets *buckets);
/* The smallest bucket that holds `counts`, or -1. */
int mt_buckets_find(const mt_buckets *buckets, const mt_counts *counts);
/* The bucket of an average full micro-batch. */
int mt_buckets_typical(const mt_buckets *buckets, const mt_survey *survey, int64_t micro_batch);

/* How full the buckets of some micro-batches were. A row is one element, of any axis. */
typedef struct mt_padding {
    int64_t used_rows, rows;
} mt_padding;

void mt_padding_add(mt_padding *padding, const mt_counts *counts, const mt_counts *bucket);
/* The share of the rows that were padding, from 0 to 1. */
double mt_padding_share(const mt_padding *padding);

#endif
