#include "data/splits.h"

#include <stdio.h>
#include <string.h>

static bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

const char *mt_find_word(const char *name, const char *const *known, const char **word)
{
    for (; *known; known++) {
        *word = *known;
        for (const char *at = name; (at = strcasestr(at, *known)); at++)
            if ((at == name || !is_letter(at[-1])) && !is_letter(at[strlen(*known)]))
                return at;
    }
    return NULL;
}

mt_data_split mt_split_named(const char *path)
{
    static const char *const names[][5] = {[MT_SPLIT_TRAIN] = {"train", "training"},
                                           [MT_SPLIT_VALID] = {"valid", "val", "validation", "dev"},
                                           [MT_SPLIT_TEST] = {"test", "testing", "t10k"}};
    const char *word = NULL;
    for (mt_data_split split = MT_SPLIT_TRAIN; split <= MT_SPLIT_TEST; split++)
        if (mt_find_word(path, names[split], &word))
            return split;
    return MT_SPLIT_AUTO;
}

mt_data_split mt_split_of_file(const mt_file_list *files, int64_t file)
{
    const char *path = mt_file_list_path(files, file);
    return mt_split_named(files->folder_length > 0 ? path + files->folder_length : mt_path_name(path));
}

mt_data_split mt_split_of_folder(const mt_file_list *files)
{
    char folder[MT_PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)files->folder_length, mt_file_list_path(files, 0));
    for (size_t length = strlen(folder); length > 0 && folder[length - 1] == '/';)
        folder[--length] = '\0';
    return mt_split_named(mt_path_name(folder));
}

mt_status mt_choose_split(const mt_set_spec *spec, const bool has[MT_SPLITS], mt_data_split *wanted,
                          mt_error *err)
{
    bool is_divided =
        spec->files->folder_length > 0 && has[MT_SPLIT_TRAIN] && (has[MT_SPLIT_VALID] || has[MT_SPLIT_TEST]);
    bool is_asked_for = spec->split == MT_SPLIT_VALID || spec->needs_named_split;
    *wanted = spec->split;
    if (spec->split == MT_SPLIT_AUTO)
        *wanted = has[MT_SPLIT_VALID] ? MT_SPLIT_VALID : MT_SPLIT_TEST;
    if (is_divided && !has[*wanted])
        return mt_fail(
            err, MT_BAD_INPUT,
            "%.*s: has no %s split, but only files that are named for train and %s: choose one of those",
            (int)spec->files->folder_length, mt_file_list_path(spec->files, 0), mt_split_name(*wanted),
            has[MT_SPLIT_VALID] ? "valid" : "test");
    if (!is_divided && !(is_asked_for && has[*wanted]))
        *wanted = MT_SPLIT_AUTO;
    return MT_OK;
}
