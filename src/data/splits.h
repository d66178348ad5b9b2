/* splits.h - tell from their paths which of a set's files are for training, validation and testing. */
#ifndef MT_DATA_SPLITS_H
#define MT_DATA_SPLITS_H

#include "data/kinds.h"

enum { MT_SPLITS = MT_SPLIT_TEST + 1 };

/* Finds one of the `known` words in a name, in any case and with no letter on either side. Returns where it
 * starts, or NULL. *word gets the word. */
const char *mt_find_word(const char *name, const char *const *known, const char **word);
/* The split that a word in the path names, such as "train", "val" or "t10k"; MT_SPLIT_AUTO if none does. */
mt_data_split mt_split_named(const char *path);
/* The split that a file is named for: by its path within a folder, or else by its own name. */
mt_data_split mt_split_of_file(const mt_file_list *files, int64_t file);
/* The split that the set's folder is itself named for; MT_SPLIT_AUTO if the set is no folder. */
mt_data_split mt_split_of_folder(const mt_file_list *files);
/* Gives the split whose files the set takes, or MT_SPLIT_AUTO if it takes them all. It takes only some from a
 * folder that has both training files and others, or if the user asks for a split that some are named for.
 * `has` says which splits spec->files are named for. */
mt_status mt_choose_split(const mt_set_spec *spec, const bool has[MT_SPLITS], mt_data_split *wanted,
                          mt_error *err);

#endif
