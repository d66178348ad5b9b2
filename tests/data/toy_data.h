/* toy_data.h - a data set with one kind of element, whose samples say which they are. */
#ifndef MT_TESTS_PROGRAM_TOY_DATA_H
#define MT_TESTS_PROGRAM_TOY_DATA_H

#include "data/prefetch.h"

#include <stdatomic.h>

enum { TOY_MOST_ITEMS = 100 };

typedef struct toy_data {
    mt_set set;
    mt_layout layout;
    int items;        /* a ragged axis */
    int item_counter; /* counts them */
    int index;        /* an input: each sample's place in the set */
    int item_weight;  /* an input: 1 for each item, over item_counter */
    int64_t (*items_of)(int64_t index);
    int64_t bad_from; /* samples from here on cannot be read */
} toy_data;

/* Over all threads. */
extern atomic_long toy_reads, toy_open_readers;

/* From 0 to 40 items, about evenly. */
int64_t toy_scattered_items(int64_t index);

/* Scattered items, and no bad sample. */
void toy_start(toy_data *toy, int64_t samples);
/* In order, on three workers. */
mt_stream_spec toy_stream(const toy_data *toy);

#endif
