/* algorithms.h - a back end's choices of GEMM algorithm, as it exchanges them with the files that keep
 * them.
 *
 * A table is a JSON object that maps a problem (a GEMM's sizes and types) to a choice. A choice is opaque
 * to all but the back end, except for its flag MT_TUNED. The back end owns the tables. */
#ifndef MT_GRAPH_ALGORITHMS_H
#define MT_GRAPH_ALGORITHMS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* The key of a choice's flag that says that it was picked by timing. */
#define MT_TUNED "tuned"

/* Where earlier choices come from, in the order in which they are tried: the record of the run that is
 * being resumed, and the machine's algorithm cache. */
typedef enum mt_algorithm_source { MT_FROM_RECORD, MT_FROM_CACHE, MT_ALGORITHM_SOURCES } mt_algorithm_source;

/* The earlier choices from one source, and what became of them. */
typedef struct mt_algorithm_offer {
    json_t *table;          /* the caller fills it before anything is compiled */
    int64_t taken, refused; /* of the choices that this run needed, how many it could use and could not */
} mt_algorithm_offer;

typedef struct mt_algorithms {
    char machine[384]; /* describes everything that a choice depends on, other than its problem */
    mt_algorithm_offer offers[MT_ALGORITHM_SOURCES];
    json_t *chosen; /* the table of all choices that are in use */
} mt_algorithms;

/* What tuning did, summed over the problems that it timed. */
typedef struct mt_tuning {
    int64_t timed, changed, candidates; /* problems timed, those whose choice changed, and algorithms tried */
    double untuned_seconds, tuned_seconds; /* for one call of each problem, before and after */
} mt_tuning;

#endif
