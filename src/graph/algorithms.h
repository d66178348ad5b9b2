/* algorithms.h - choices of algorithm, as they pass between a back end and the files that keep them.
 *
 * A table is a JSON object of choices by problem. Only the back end reads a choice, except for its
 * flag MT_TUNED. The back end owns the tables. */
#ifndef MT_GRAPH_ALGORITHMS_H
#define MT_GRAPH_ALGORITHMS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define MT_TUNED "tuned"

/* In the order in which they are tried. */
typedef enum mt_algorithm_source { MT_FROM_RECORD, MT_FROM_CACHE, MT_ALGORITHM_SOURCES } mt_algorithm_source;

typedef struct mt_algorithm_offer {
    json_t *table;          /* filled before anything is compiled */
    int64_t taken, refused; /* of those that were needed */
} mt_algorithm_offer;

typedef struct mt_algorithms {
    char machine[384]; /* all that a choice depends on, beside its problem */
    mt_algorithm_offer offers[MT_ALGORITHM_SOURCES];
    json_t *chosen; /* the table of all that are in use */
} mt_algorithms;

/* Sums over the problems that were timed. Seconds are for one call of each. */
typedef struct mt_tuning {
    int64_t timed, changed, candidates;
    double untuned_seconds, tuned_seconds;
} mt_tuning;

#endif
