/* memory_cases.h - a tiny data set for each model and format: as files, as arrays, and from a source. */
#ifndef MT_TESTS_MEMORY_CASES_H
#define MT_TESTS_MEMORY_CASES_H

#include "base/memory.h"
#include "format/named_arrays.h"

typedef enum mt_case_id {
    MT_ENCODER_CASE,
    MT_PLANNER_CASE,
    MT_TOKEN_CASE,
    MT_IMAGE_CASE,    /* uint8 [8, 4, 6, 3], for Mixer blocks */
    MT_CLIP_CASE,     /* float32 [8, 3, 4, 4, 1] with lengths, for attention blocks */
    MT_SEQUENCE_CASE, /* float32 x [8, 5, 3] and y [8, 2, 3], with some NaN in both */
    MT_TRACK_CASE,    /* three walkers with ids of text, in 24 rows */
    MT_MEMORY_CASES
} mt_case_id;

typedef enum mt_set_form { MT_AS_FILES, MT_AS_ARRAYS, MT_AS_SOURCE } mt_set_form;

typedef struct mt_memory_case {
    mt_case_id id;
    mt_heap heap;     /* holds the values, which a test may change */
    mt_arrays arrays; /* stacked */
    int64_t count;    /* of the source's calls: the samples, or 1 for a table */
    const char *path; /* of the same data as files */
} mt_memory_case;

/* Any error in these fails the running test. The caller frees the case's heap, and destroys the settings. */
void mt_case_make(mt_memory_case *c, mt_case_id id);
/* Settings for two epochs on the CPU, with the data as both sets. `save_dir` is in the scratch folder. */
mt_settings *mt_case_settings(mt_memory_case *c, mt_set_form form, const char *save_dir);
void mt_case_hand_over(mt_memory_case *c, mt_set_form form, mt_settings *settings, const char *key);
/* Its `user` is the case. */
mt_sample_source mt_case_source;

/* Adds a zeroed array to the case, or replaces one, and returns its values. */
void *mt_case_add(mt_memory_case *c, const char *name, mt_value_type type, mt_dims dims);
void *mt_case_values(const mt_memory_case *c, const char *name);
void mt_arrays_remove(mt_arrays *arrays, const char *name);

#endif
