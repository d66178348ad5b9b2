/* set.h - a data set: which samples there are, and where each comes from. */
#ifndef MT_DATA_SET_H
#define MT_DATA_SET_H

#include "base/random.h"
#include "data/collection.h"
#include "format/packed.h"

typedef struct mt_set {
    int64_t count;
    int64_t gap;      /* of the samples that were opened, this many lie between two that it holds */
    int64_t left_out; /* frames of a folder that are marked is_skipped */
    bool synthetic, is_folder;
    uint64_t seed;     /* of a synthetic set */
    mt_packed *packed; /* NULL unless the set is a packed file */
    /* NULL unless its files each hold many samples. */
    const mt_collecting *collecting;
    const mt_collection *collection;
    mt_heap heap;
    int64_t path_count;
    /* Paths, each ended by a NUL, and where each starts. Two blocks hold a million of them. */
    char *text;
    size_t *starts;
    size_t text_size, text_room, start_room;
} mt_set;

/* A file, or a record, or sample `index` of a collection, or with none of these, sample `index` of the
 * synthetic set `seed`. */
typedef struct mt_source {
    const char *path;
    uint64_t seed;
    int64_t index;
    mt_bytes record;
    /* Whether to augment it. The draws then follow from its place in the run; else from its index alone. */
    bool augment;
    mt_random draws;
    int64_t place, batch_size; /* if it varies: it is sample `place` of a batch of so many */
    const mt_collection *collection;
} mt_source;

/* `where` is a folder (searched recursively, then sorted), a JSON list of paths relative to that
 * list, one .npz file, a packed file of any name, or "synthetic:COUNT[:SEED]". An empty set is an
 * error. On failure too, free it. */
mt_status mt_set_open(mt_set *set, const char *where, mt_error *err);
/* Likewise, but the files are a collection's, and cannot be packed. `spec` lacks its paths and heap. */
mt_status mt_set_collect(mt_set *set, const char *where, const mt_collecting *collecting,
                         mt_collection_spec spec, mt_error *err);
/* Keep every step-th sample. Only once. */
void mt_set_thin(mt_set *set, int64_t step);
void mt_set_free(mt_set *set);

/* The rest do not allocate, and serve any thread. This one reads nothing, so it gives no record. */
mt_source mt_set_source(const mt_set *set, int64_t index);
/* With the record, checked, if the set is packed. */
mt_status mt_set_fetch(const mt_set *set, int64_t index, mt_source *source, mt_error *err);
/* The sample's path, or the one that it was packed from. `room` is used for one that has no file to itself.
 */
const char *mt_set_name(const mt_set *set, int64_t index, char room[MT_SAMPLE_NAME_BYTES]);
/* Whether `path` is one of its samples' files. */
bool mt_set_lists(const mt_set *set, const char *path);
/* A message about a file names it, but one about any other sample cannot: say which it was. */
mt_status mt_set_blame(const mt_set *set, int64_t index, mt_error *err);

#endif
