/* buckets.h - the buckets: the few shapes that every micro-batch is padded to.
 *
 * A survey of some samples gives each space's mix, the count that a full micro-batch rarely
 * exceeds. A bucket is that mix times a scale that grows geometrically, with each space held to
 * the range that a full micro-batch can be expected in. Three halvings serve short micro-batches,
 * and the last bucket also holds the largest legal sample, so that anything fits somewhere.
 * A layout that lists lengths gets just those. */
#ifndef MT_DATA_BUCKETS_H
#define MT_DATA_BUCKETS_H

#include "data/prefetch.h"

enum { MT_SURVEY_SAMPLES = 1000 };

/* Elements per sample, in each space. */
typedef struct mt_survey {
    int64_t samples, bad_samples;
    double mean[MT_MAX_AXES], deviation[MT_MAX_AXES];
    mt_counts least, most;
    uint64_t fingerprint; /* of the records of the samples read, and of the names of any others */
} mt_survey;

typedef struct mt_buckets {
    int count;
    mt_counts capacities[MT_MAX_BUCKETS]; /* each at least the one before, in every space */
} mt_buckets;

/* Reads the stream's first MT_SURVEY_SAMPLES samples, or all if there are fewer. */
mt_status mt_survey_stream(mt_survey *survey, const mt_stream_spec *spec, mt_error *err);
mt_status mt_survey_first(mt_survey *survey, const mt_stream_spec *spec, int64_t most, mt_error *err);
/* With no data to look at: every sample is the largest. */
mt_survey mt_survey_of_largest(const mt_layout *layout);

void mt_buckets_build(mt_buckets *buckets, const mt_layout *layout, const mt_survey *survey,
                      int64_t micro_batch, double growth);
/* The most buckets that mt_buckets_build makes, whatever the survey and the micro-batch size. */
int mt_buckets_most_buckets(const mt_layout *layout, double growth);
const mt_counts *mt_buckets_top(const mt_buckets *buckets);
/* The smallest bucket that holds `counts`, or -1. */
int mt_buckets_find(const mt_buckets *buckets, const mt_counts *counts);
/* The bucket of an average full micro-batch. */
int mt_buckets_typical(const mt_buckets *buckets, const mt_survey *survey, int64_t micro_batch);

/* Over some micro-batches. A row is one element, of any space. */
typedef struct mt_padding {
    int64_t used_rows, rows;
} mt_padding;

void mt_padding_add(mt_padding *padding, const mt_counts *counts, const mt_counts *bucket);
double mt_padding_share(const mt_padding *padding);

#endif
