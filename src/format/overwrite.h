/* overwrite.h - the one check of whether an output may replace the file that has its name.
 *
 * It may not replace one of the job's inputs, under any name or link, nor a file of another kind than it is.
 * Kinds are told by contents, never by a name's ending. A file that holds nothing may always be replaced.
 * Call the check before the work starts. It allocates. */
#ifndef MT_FORMAT_OVERWRITE_H
#define MT_FORMAT_OVERWRITE_H

#include "format/file.h"
#include "format/safetensors.h"

/* How to recognise a kind of output. A file must pass each test that is not NULL. */
typedef struct mt_file_kind {
    const char *name;      /* for messages, after "is no" */
    const char *start;     /* the text that the file begins with */
    const char *mark;      /* text that is within its first few KiB */
    const char *key;       /* it is a JSON object with this key */
    const char *arrays[3]; /* it is an .npz file with these arrays */
    /* A safetensors file with this entry needs no `mark`, as another program may have saved it again.
     * Without a value, the entry may have any. */
    mt_metadata metadata;
} mt_file_kind;

/* The files that a job reads. A zeroed list is empty. No file is looked at until an output's name is found to
 * be taken, and then each only once. */
typedef struct mt_input_files {
    struct mt_input_file *items;
    size_t count, room;
    bool is_indexed; /* the items have their device and inode, and are sorted by them */
} mt_input_files;

/* `path` must outlive the list. It may be NULL, or name no file. */
mt_status mt_input_files_add(mt_input_files *inputs, const char *path, mt_error *err);
void mt_input_files_free(mt_input_files *inputs);

/* Fails with MT_BAD_INPUT if writing `path` as an mt_new_file would lose an input or a file that is not of
 * `kind`. `setting` is what the user should change, such as "--out". */
mt_status mt_check_overwrite(const char *path, const mt_file_kind *kind, mt_input_files *inputs,
                             const char *setting, mt_error *err);

#endif
