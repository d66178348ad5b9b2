/* files.h - lists of a data set's files, and the search for those below a folder. */
#ifndef MT_DATA_FILES_H
#define MT_DATA_FILES_H

#include "format/file.h"

/* Which files a model reads. */
typedef struct mt_file_filter {
    const char *kinds; /* their endings, for messages: ".txt or .csv" */
    /* Whether a file that is found in a folder is of this kind. */
    bool (*accepts)(const char *path);
    /* For data whose makers can mark a sample as unfit for training: the key that does so, in the file's
     * sidecar (see sidecar.h) or in a list's item. Else NULL. */
    const char *mark;
} mt_file_filter;

/* Tells a search which files and folders training runs wrote, since a run may lie inside its data's folder.
 */
typedef struct mt_run_filter {
    bool (*is_output)(const void *owner, const char *path, bool is_folder);
    const void *owner;
} mt_run_filter;

/* Paths in two growing blocks, so that a million of them take no million allocations. Zeroed, it is empty. */
typedef struct mt_file_list {
    int64_t count;
    int64_t marked;       /* samples that were left out because of their mark */
    int64_t run_folders;  /* that a folder's search passed over */
    size_t folder_length; /* of the folder's path, with which all paths then start; else 0 */
    char *text;           /* the paths, each ended by a NUL */
    size_t *starts;       /* where each path starts in `text` */
    size_t text_size, text_room, start_room; /* the last two count items, for MT_GROW */
} mt_file_list;

/* Adds one path, without looking at its file. */
mt_status mt_file_list_add(mt_file_list *list, const char *path, mt_error *err);
/* Fills an empty list with the filter's files at any depth below `folder`, sorted by path. Links are
 * followed, but not round a loop. Hidden names and lost+found are passed over, and so is what `runs` names,
 * unless that is NULL. `folders` gets each folder that was read, unless it is NULL. Finding no file is an
 * error. */
mt_status mt_file_list_search(mt_file_list *list, const char *folder, const mt_file_filter *filter,
                              const mt_run_filter *runs, mt_file_list *folders, mt_error *err);
void mt_file_list_free(mt_file_list *list);

const char *mt_file_list_path(const mt_file_list *list, int64_t index);
/* The memory that the list takes. */
int64_t mt_file_list_bytes(const mt_file_list *list);

/* Returns the end of a path from the last dot of its file's name on, or "" if there is no dot. */
const char *mt_path_ending(const char *path);
bool mt_is_named_json(const char *path);
bool mt_names_synthetic_set(const char *where);

#endif
