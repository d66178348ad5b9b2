/* collection.h - files that each hold many samples, which a model reads into memory at start-up. */
#ifndef MT_DATA_COLLECTION_H
#define MT_DATA_COLLECTION_H

#include "base/logger.h"
#include "base/memory.h"

enum { MT_SAMPLE_NAME_BYTES = 512 };
enum { MT_FILES_INTRODUCED = 10 }; /* of a set, each by a notice of how it was read */

/* The first member of the model's own record of them. */
typedef struct mt_collection {
    int64_t count;
    int64_t host_bytes;
    uint32_t checksum; /* of the samples, wherever their files are */
    void (*name)(const struct mt_collection *collection, int64_t index, char room[MT_SAMPLE_NAME_BYTES]);
} mt_collection;

typedef struct mt_collection_spec {
    const void *model;
    const char *key; /* the setting that names the files */
    bool is_for_training;
    const char *const *paths; /* they last as long as `heap` */
    int64_t path_count;
    size_t folder_length; /* of their common start, if they were found in a folder; else 0 */
    mt_heap *heap;
    const mt_logger *logger;
} mt_collection_spec;

typedef struct mt_collecting {
    const char *kinds; /* of files, for messages: ".txt or .csv" */
    /* Whether a file that is met in a folder is one. */
    bool (*accepts)(const char *path);
    /* A collection has a sample at least. */
    mt_status (*open)(const mt_collection_spec *spec, const mt_collection **out, mt_error *err);
} mt_collecting;

/* For a sample's name: as much of the end of a path as leaves room for a few words after it. */
const char *mt_path_for_name(const char *path);

#endif
