/* set.h - a data set: which samples there are, and where each comes from. */
#ifndef MT_DATA_SET_H
#define MT_DATA_SET_H

#include "base/error.h"

typedef struct mt_set {
    int64_t count;
    int64_t left_out; /* frames of a folder that are marked is_skipped */
    bool synthetic;
    uint64_t seed; /* of a synthetic set */
    /* Paths, each ended by a NUL, and where each starts. Two blocks hold a million of them. */
    char *text;
    size_t *starts;
    size_t text_size, text_room, start_room;
} mt_set;

typedef struct mt_source {
    const char *path; /* NULL: generate sample `index` of the synthetic set `seed` */
    uint64_t seed;
    int64_t index;
} mt_source;

/* `where` is a folder (searched recursively, then sorted), a JSON list of paths relative to that
 * list, one .npz file, or "synthetic:COUNT[:SEED]". An empty set is an error. On failure too, free it. */
mt_status mt_set_open(mt_set *set, const char *where, mt_error *err);
void mt_set_free(mt_set *set);
mt_source mt_set_source(const mt_set *set, int64_t index);

#endif
