/* kinds.h - the kinds of data set, and what a model says about its files so that a set can be opened.
 *
 *   synthetic    samples that the model makes up from a seed
 *   files        a file per sample
 *   packed       one file of records, written by `trainer pack`
 *   sequence     files of many frames each, which are unpacked into records at start-up
 *   joined       any of the above, one after another, as a list or a folder has them
 *   collection   files that each hold many samples, which the model reads into memory at start-up
 *   memory       a program's arrays, or a function that gives them, in place of either kind of file
 *
 * open.h chooses among the kinds on disk, and array_set.h opens the last. */
#ifndef MT_DATA_KINDS_H
#define MT_DATA_KINDS_H

#include "base/logger.h"
#include "data/sample.h"
#include "format/json.h"
#include "settings/memory_set.h"

enum { MT_FILES_INTRODUCED = 10 }; /* how many of a collection's files get a notice of how they were read */

/* A collection in memory. It is the first member of the model's own struct, which holds the samples. */
typedef struct mt_collection {
    int64_t count;      /* of samples; at least 1 */
    int64_t host_bytes; /* that they take */
    uint32_t checksum;  /* of their contents, wherever their files are */
    void (*name)(const struct mt_collection *collection, int64_t index, char room[MT_SAMPLE_NAME_BYTES]);
    int64_t loading_bytes; /* the most memory that reading them took besides host_bytes, and has freed */
    /* Fails for a sample that cannot be read, before a reader gets it. Must not allocate. May be NULL. */
    mt_status (*check)(const struct mt_collection *collection, int64_t index, mt_error *err);
} mt_collection;

/* A part of data that names its parts, as the arrays x_train and x_test do. */
typedef enum mt_data_split {
    MT_SPLIT_AUTO, /* the validation split, or else the test split */
    MT_SPLIT_TRAIN,
    MT_SPLIT_VALID,
    MT_SPLIT_TEST
} mt_data_split;

/* The value of the key `split` that asks for it. */
const char *mt_split_name(mt_data_split split);

/* What a set is opened for. */
typedef struct mt_set_spec {
    const struct mt_data_format *format; /* NULL if the model reads no files */
    const mt_record_format *records;     /* the records that a packed set must hold */
    const char *model_name;              /* for messages */
    const void *model;                   /* the model's state, with its keys filled in */
    const char *key;                     /* the setting that names the set, for messages */
    bool is_for_training;                /* else it is for validation or prediction */
    const mt_logger *logger;
    bool only_predicts;     /* the set may have samples without targets */
    mt_run_filter runs;     /* for searching a folder; may be zero */
    int threads;            /* for reading sidecars and unpacking sequences; 0 counts as 1 */
    bool trusts_lists;      /* the sidecars of the files that a list names are not read */
    bool draws_by_weight;   /* else each sample is taken once, whatever weights the lists give */
    int64_t subsample_step; /* with `draws_by_weight`: what mt_set_thin will be given; 0 counts as 1 */
    bool only_lists;        /* only the set's lists of files are wanted: it cannot give samples */
    /* Filled in for a format's `collect`: the files to read, and a heap that lasts as long as the set. */
    const mt_file_list *files;
    mt_heap *heap;
    mt_file_list *companions; /* gets the paths of any other files that `collect` reads */
    /* For a format that `has_splits`: the split to take. Data that names none is taken whole, unless
     * `needs_named_split` is set: then it is refused. */
    mt_data_split split;
    bool needs_named_split;
    const mt_memory_set *in_memory; /* filled in for `arrays.collect`, in place of `files` */
    /* Above 0, the model has declared its batch layout for so many samples, and `heap` is reserved. The
     * samples then have to fit the model, which is otherwise sized to them. */
    int64_t most_samples;
    bool skips_bad;  /* `collect` may leave a bad sample for the collection's `check` to report */
    bool only_packs; /* the collection is opened for the format's `pack`, and no reader gets its samples */
    /* For a validation set, the collection that the job trains on; else NULL. */
    const mt_collection *training;
    /* For a format that `splits_in_time`: the job has one set of files for both training and validation. */
    bool shares_series;
    const json_t *normalization; /* as in mt_declaration; may be NULL */
} mt_set_spec;

/* How a training set's files are validated on, if the settings name no second set and no share. */
typedef struct mt_usual_validation {
    bool has_split; /* they include a split for that */
    double share;   /* else so many of their samples are held out; may be 0 */
} mt_usual_validation;

/* How a format's samples are taken from a program's memory. */
typedef struct mt_array_format {
    /* The first two are for a format without `collect`.
     * Checks the arrays' names and shapes. Gives the number of samples that are stacked on their first axis,
     * or 0 if they are one sample, without that axis. */
    mt_status (*count_stacked)(const mt_set_spec *spec, const mt_arrays *arrays, int64_t *count,
                               mt_error *err);
    /* A small array that every sample has, and that differs between samples. A resumed run compares it. */
    const char *identifying_array;
    /* As the format's `collect`, for spec->in_memory. It takes memory from nowhere but spec->heap. */
    mt_status (*collect)(const mt_set_spec *spec, const mt_collection **out, mt_error *err);
    /* The size of that heap, if it is reserved. */
    int64_t (*reserved_bytes)(const void *model, int64_t most_samples);
} mt_array_format;

/* How a format with a file per sample also keeps many in one .npz file; see sequence_set.h. */
typedef struct mt_sequence_format {
    const char *frame_numbers; /* the array that numbers the frames, and that only a sequence has */
    /* The name of each array that a sample has, and NULL after the last. */
    const char *(*array_name)(int number);
} mt_sequence_format;

/* How `trainer normalize` works out a normalisation file. Both functions have `sum_count` sums. */
typedef struct mt_statistics {
    int sum_count;
    /* Adds one sample to the sums, unless it fails. */
    mt_status (*add)(void *reader, mt_source source, double *sums, mt_error *err);
    /* Returns the file's contents, as a new JSON object. */
    json_t *(*conclude)(const void *model, const double *sums, const mt_logger *logger);
    const char *key; /* one that every such file has */
} mt_statistics;

/* How a model's samples are kept in files. */
typedef struct mt_data_format {
    mt_file_filter filter;
    /* Reads spec->files into a collection in spec->heap. NULL if each file holds one sample, which is then
     * read when it is needed. */
    mt_status (*collect)(const mt_set_spec *spec, const mt_collection **out, mt_error *err);
    bool has_splits;        /* `collect` follows spec->split */
    mt_array_format arrays; /* zero if a program cannot hand such samples over */
    /* Opens readers that need nothing from the model but its keys. They serve the model's records and the
     * two members below, and have no `read`. */
    const mt_sample_reader *plain_reader;
    const mt_sequence_format *sequences; /* may be NULL; needs `arrays`, and the model's records */
    const mt_statistics *statistics;     /* may be NULL */
    /* Looks at the files of a training set, before they are read. If NULL, they have no validation. */
    mt_usual_validation (*usual_validation)(const mt_file_list *files);
    /* Its samples overlap in time, so that none may be held out at random. Without a valid_set_list,
     * `collect` takes each split from the training set's files. */
    bool splits_in_time;
    /* Writes a collection as a packed file, which `collect` reads again, and gives its size. May be NULL. */
    mt_status (*pack)(const mt_collection *collection, const char *path, int threads, const mt_logger *logger,
                      int64_t *bytes, mt_error *err);
} mt_data_format;

/* Each of these fills a zeroed set. After a failure too, free the set. */

/* `where` is "synthetic:COUNT" or "synthetic:COUNT:SEED". */
mt_status mt_open_synthetic_set(mt_set *set, const char *where, const mt_set_spec *spec, mt_error *err);
/* Refuses records that the model does not read. */
mt_status mt_open_packed_set(mt_set *set, const char *path, const mt_set_spec *spec, mt_error *err);
/* Reads the files that the caller has listed in set->files. */
mt_status mt_open_collection(mt_set *set, mt_set_spec spec, mt_error *err);
/* Makes the set the samples of set->common.collection. */
void mt_adopt_collection(mt_set *set);

/* A set is synthetic if its kind is the first of these. The second needs only set->files and a count. */
extern const mt_set_kind mt_synthetic_set, mt_file_set;
/* For the name of a collection's sample: as much of the end of a path as leaves room for a few words. */
const char *mt_path_for_name(const char *path);

#endif
