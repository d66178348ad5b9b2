/* set.h - a data set: how many samples there are, what each is called, and where each comes from.
 *
 * A set is a count and a table of functions. Each kind of set fills that table in a file of its own (see
 * kinds.h). A set never parses a sample: it gives an mt_source, which the model's reader turns into one.
 * Once a set is open, its functions do not allocate and may be called from any thread. */
#ifndef MT_DATA_SET_H
#define MT_DATA_SET_H

#include "base/memory.h"
#include "base/random.h"
#include "data/mix.h"

enum { MT_SAMPLE_NAME_BYTES = 512 };

/* Where one sample comes from, and how to augment it. A reader takes the first of `record`, `path`,
 * `in_memory` and `collection` that is set. If none is, it makes up sample `index` of the synthetic set
 * `seed`. */
typedef struct mt_source {
    const char *path; /* a file that holds this sample alone */
    uint64_t seed;
    int64_t index;                          /* in the set as it was opened, before any dividing or thinning */
    mt_bytes record;                        /* the sample as a packed set stores it */
    const struct mt_collection *collection; /* samples in memory, of which this is number `index` */
    bool augment;                           /* true in training, false in validation and prediction */
    /* Random numbers for this sample. With `augment` they follow from the seed and the sample's position
     * in the run, so they differ each epoch. Without it they follow from its index alone. */
    mt_random draws;
    int64_t place, batch_size; /* with `augment`: it is sample `place` of a batch of `batch_size` */
    const struct mt_memory_set *in_memory; /* a program's samples, of which this is number `index` */
    bool only_predicts;                    /* the sample may lack its targets */
} mt_source;

/* Where a sample is stored. Samples with equal origins are one sample, which a set has several times. */
typedef struct mt_origin {
    uint64_t path_hash, inode; /* of its file, once links have been followed */
    uint64_t place;            /* within a file of many samples */
} mt_origin;

typedef struct mt_set mt_set;

/* What one kind of set does. An `index` here is that of mt_source: thinning has been undone. */
typedef struct mt_set_kind {
    /* The sample's name, for messages and predictions. It may be written in `room`. */
    const char *(*name)(const mt_set *set, int64_t index, char room[MT_SAMPLE_NAME_BYTES]);
    /* Adds the sample's path or record to `source`. NULL if the set's `common` source says it all. */
    mt_status (*fetch)(const mt_set *set, mt_source *source, mt_error *err);
    /* A hash by which a resumed run notices other data. It is added to the checksums of the samples that
     * the survey read, and `all_read` says whether those were all. It must not change when the set is
     * moved. NULL for 0. */
    uint64_t (*fingerprint)(const mt_set *set, bool all_read);
    /* Puts the sample's name before a reader's error. NULL if such errors say which sample it was. */
    mt_status (*blame)(const mt_set *set, int64_t index, mt_error *err);
    /* Releases `state`. May be NULL. */
    void (*close)(void *state);
    /* May allocate. NULL if the set has no sample twice. */
    mt_origin (*origin)(const mt_set *set, int64_t index);
} mt_set_kind;

/* A zeroed set is an empty one, which stands for a set that a job does not have. */
struct mt_set {
    int64_t count; /* samples in use. It may be lowered, to use only the first ones */
    const mt_set_kind *kind;
    void *state;           /* the kind's own */
    mt_source common;      /* what the sources of all its samples share */
    int64_t gap;           /* after thinning, the samples left out between two that are in use */
    int64_t host_bytes;    /* taken by the samples, or the index, that stay in memory */
    int64_t opening_bytes; /* that unpacking sequences took besides, and has freed */
    mt_file_list files;    /* a collection's, or those that hold one sample each */
    /* The other files that are read when it is opened: packed sets and sequences, or what a collection read
     * or looked for, such as labels. */
    mt_file_list companions;
    mt_file_list listings;  /* the lists and folders that were read to find all those */
    mt_mix mix;             /* without shares, unless the samples are drawn by weight */
    struct mt_watch *watch; /* NULL unless the set is watched for changes; see watch.h */
    mt_heap heap;
    const char *identifying_array; /* for samples in memory; see mt_array_format */
    const int64_t *chosen;         /* the samples that remain after mt_set_divide, rising; NULL for all */
    bool is_borrowed;              /* it owns only `heap`: the rest is that of the set it was divided from */
};

/* Moves `held_count` of a set's samples, which follow from `seed`, into the set *held. That must be freed
 * first. Both keep their order. With `held` NULL those samples are only left out, and if it is `set`, the
 * others are. Call it at most once, before any thinning, and not for a set that is drawn by weight. */
mt_status mt_set_divide(mt_set *set, mt_set *held, int64_t held_count, uint64_t seed, mt_error *err);
/* Keeps every step-th sample, starting with the first. Call it at most once. */
void mt_set_thin(mt_set *set, int64_t step);
void mt_set_free(mt_set *set);

/* A sample's source without its path or record. It reads nothing and cannot fail. */
mt_source mt_set_source(const mt_set *set, int64_t index);
/* A sample's whole source. A record's checksum has been verified. */
mt_status mt_set_fetch(const mt_set *set, int64_t index, mt_source *source, mt_error *err);
/* The sample's path, or the path that it was packed from, or else a description written in `room`. */
const char *mt_set_name(const mt_set *set, int64_t index, char room[MT_SAMPLE_NAME_BYTES]);
/* Makes a reader's error say which sample it is about, and returns the error's status. */
mt_status mt_set_blame(const mt_set *set, int64_t index, mt_error *err);
mt_origin mt_set_origin(const mt_set *set, int64_t index);
/* The origin of a file's only sample. */
mt_origin mt_file_origin(const char *path);

/* Returns the sample that stands at `place` in an epoch of set->count samples. Without weights, each sample
 * has one place. With `shuffle`, the order follows from `seed` and differs in each epoch. */
int64_t mt_set_draw(const mt_set *set, int64_t epoch, int64_t place, bool shuffle, uint64_t seed);

/* One term of a fingerprint. Terms are summed, so the order in which threads deliver them is no matter. */
uint64_t mt_fingerprint_term(uint64_t value, int64_t index);
/* A kind's `fingerprint`, from the samples' names without their folders; 0 if all samples were read. So a
 * set keeps its fingerprint when it is moved or packed. */
uint64_t mt_fingerprint_of_names(const mt_set *set, bool all_read);
/* A hash of a share's weight, its size and its samples' names. */
uint64_t mt_fingerprint_of_share(const mt_set *set, int64_t share);

#endif
