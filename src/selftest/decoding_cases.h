/* decoding_cases.h - the builders of the self-test's cases for decoding. Each has one query for each sample,
 * of `cols` columns in `count` heads. The rows only give the number of samples. */
#ifndef MT_SELFTEST_DECODING_CASES_H
#define MT_SELFTEST_DECODING_CASES_H

#include "opcheck/case.h"

/* `tokens` passes, each of which appends to a cache and attends to it. The cache has room for `outputs`
 * more. */
mt_case_builder mt_case_cached_attention;
/* Attention to each sample's range of `others`. */
mt_case_builder mt_case_range_attention;

#endif
