/* memory_set.h - a data set that a program hands over in place of a path: its arrays, or a function. */
#ifndef MT_SETTINGS_MEMORY_SET_H
#define MT_SETTINGS_MEMORY_SET_H

#include "format/named_arrays.h"

/* It points into itself, as any mt_arrays does, so it must not be moved. */
typedef struct mt_memory_set {
    mt_arrays arrays;         /* empty if there is a `source` */
    mt_sample_source *source; /* may be NULL */
    void *user;               /* the source's first argument */
    /* The source's samples, or those that are stacked in `arrays`. For arrays it is 0 until a data set has
     * counted them, and stays 0 if they are not stacked. */
    int64_t count;
} mt_memory_set;

/* Gives the set that mt_settings_set_arrays or mt_settings_set_source has made the value of `key`. Returns
 * false if the key has another value, or none. */
bool mt_settings_memory_set(const mt_settings *settings, const char *key, mt_memory_set *out);

/* Gives the arrays of sample `index`, as that sample's own file would hold them. They may lie in `room`,
 * which is the calling thread's. Does not allocate, unless the source does. */
mt_status mt_memory_sample(const mt_memory_set *set, int64_t index, mt_arrays *room, const mt_arrays **out,
                           mt_error *err);

#endif
