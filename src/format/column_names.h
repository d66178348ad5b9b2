/* column_names.h - find a table's columns by the names that a user gives. Nothing here allocates. */
#ifndef MT_FORMAT_COLUMN_NAMES_H
#define MT_FORMAT_COLUMN_NAMES_H

#include "base/error.h"

enum { MT_NAME_LIST_BYTES = 512 };

/* Returns the index of `name` among `count` names: as written, or else in any case. Returns -1 for none. */
int64_t mt_find_column(const char *const *names, int64_t count, const char *name);
/* Finds the names of a key's `list` among `count` names in the same way. A name may itself
 * hold commas. Writes their indices to `found`, which has room for `count`, and their number to *found_count.
 * An unknown or repeated name is refused, in a message that names `key` and the columns. */
mt_status mt_find_columns(const char *const *names, int64_t count, const char *key, const char *list,
                          int64_t *found, int64_t *found_count, mt_error *err);

/* Writes the first few names, in quotes and with commas, for a message. Returns `out`. */
const char *mt_list_names(char out[MT_NAME_LIST_BYTES], const char *const *names, int64_t count);

#endif
