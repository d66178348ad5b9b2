/* list_file.h - read a JSON list of a data set's members, without looking at what they hold.
 *
 *   ["a.npz", "day1", {"path": "rain.pack", "weight": 2.5}]
 *
 * The list may be under the key "files" of an object. Relative paths start at the list's own folder, and may
 * have backslashes for slashes. */
#ifndef MT_DATA_LIST_FILE_H
#define MT_DATA_LIST_FILE_H

#include "base/logger.h"
#include "data/files.h"
#include "format/json.h"

typedef struct mt_list_item {
    double weight;  /* 1 if the item gives none */
    bool is_marked; /* the item itself has the filter's mark */
} mt_list_item;

/* A zeroed one is empty. */
typedef struct mt_list_file {
    mt_file_list paths;  /* one for each item, in order. "synthetic:..." stays as it is written */
    mt_list_item *items; /* [paths.count] */
    bool has_weights;    /* some item gives one */
} mt_list_file;

/* Fills an empty list. An item's key that means nothing here gets a notice. After a failure too, free it. */
mt_status mt_list_file_load(mt_list_file *list, const char *path, const mt_file_filter *filter,
                            const mt_logger *logger, mt_error *err);
void mt_list_file_free(mt_list_file *list);

/* Whether `notes` is an object whose key `mark` is true, "true" or a number other than 0. Either may be NULL.
 */
bool mt_has_mark(const json_t *notes, const char *mark);

#endif
