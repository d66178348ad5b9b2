#include "data/files.h"

#include "data/growing.h"
#include "settings/key.h"

#include <errno.h>
#include <fts.h> /* config.h comes before it, so its structs match the build's size of off_t */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

mt_status mt_file_list_add(mt_file_list *list, const char *path, mt_error *err)
{
    size_t bytes = strlen(path) + 1;
    MT_GROW(list->text, list->text_room, list->text_size + bytes, err);
    MT_GROW(list->starts, list->start_room, list->count + 1, err);
    memcpy(list->text + list->text_size, path, bytes);
    list->starts[list->count++] = list->text_size;
    list->text_size += bytes;
    return MT_OK;
}

static mt_status fail_to_search(const char *folder, int cause, mt_error *err)
{
    return mt_fail(err, MT_BAD_INPUT, "%s: cannot search this folder: %s", folder, strerror(cause));
}

static bool is_run_output(const mt_run_filter *runs, const char *path, bool is_folder)
{
    return runs && runs->is_output && runs->is_output(runs->owner, path, is_folder);
}

/* A broken link counts as a file, so that the sample which it stands for is reported and not lost. */
static mt_status visit(mt_file_list *list, FTS *walk, FTSENT *entry, const mt_file_filter *filter,
                       const mt_run_filter *runs, mt_file_list *folders, mt_error *err)
{
    char path[MT_PATH_MAX];
    /* Hidden names include the "._NAME" that macOS leaves beside each file. */
    if (entry->fts_level > FTS_ROOTLEVEL &&
        (entry->fts_name[0] == '.' || strcmp(entry->fts_name, "lost+found") == 0)) {
        fts_set(walk, entry, FTS_SKIP);
        return MT_OK;
    }
    MT_TRY(mt_path_join(path, "", entry->fts_path, err));
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
        return fail_to_search(path, entry->fts_errno, err);
    if (entry->fts_info == FTS_D && entry->fts_level > FTS_ROOTLEVEL && is_run_output(runs, path, true)) {
        fts_set(walk, entry, FTS_SKIP);
        list->run_folders++;
    } else if (entry->fts_info == FTS_D && folders) {
        MT_TRY(mt_file_list_add(folders, path, err));
    }
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP || entry->fts_info == FTS_DC ||
        !filter->accepts(path) || is_run_output(runs, path, false))
        return MT_OK;
    return mt_file_list_add(list, path, err);
}

static int by_path(const void *a, const void *b, void *text)
{
    return strcmp((char *)text + *(const size_t *)a, (char *)text + *(const size_t *)b);
}

mt_status mt_file_list_search(mt_file_list *list, const char *folder, const mt_file_filter *filter,
                              const mt_run_filter *runs, mt_file_list *folders, mt_error *err)
{
    /* The working directory belongs to the program that embeds the library, hence FTS_NOCHDIR. */
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!walk)
        return fail_to_search(folder, errno, err);
    mt_status status = MT_OK;
    for (FTSENT *entry; status == MT_OK && (entry = fts_read(walk));)
        status = visit(list, walk, entry, filter, runs, folders, err);
    if (status == MT_OK && errno != 0) /* fts_read clears it at the end of a whole walk */
        status = fail_to_search(folder, errno, err);
    fts_close(walk);
    MT_TRY(status);
    if (list->count == 0 && list->run_folders > 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: no usable %s file in this folder or below it, outside save_dir and other runs' "
                       "folders, which are not searched",
                       folder, filter->kinds);
    if (list->count == 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: no %s file in this folder or below it", folder, filter->kinds);
    list->folder_length = strlen(folder);
    qsort_r(list->starts, (size_t)list->count, sizeof *list->starts, by_path, list->text);
    return MT_OK;
}

void mt_file_list_free(mt_file_list *list)
{
    free(list->text);
    free(list->starts);
}

const char *mt_file_list_path(const mt_file_list *list, int64_t index)
{
    return list->text + list->starts[index];
}

int64_t mt_file_list_bytes(const mt_file_list *list)
{
    return (int64_t)list->text_size + list->count * (int64_t)sizeof *list->starts;
}

const char *mt_path_ending(const char *path)
{
    const char *dot = strrchr(mt_path_name(path), '.');
    return dot ? dot : path + strlen(path);
}

bool mt_is_named_json(const char *path)
{
    return strcasecmp(mt_path_ending(path), ".json") == 0;
}

bool mt_names_synthetic_set(const char *where)
{
    return strncmp(where, MT_SYNTHETIC_PREFIX, strlen(MT_SYNTHETIC_PREFIX)) == 0;
}
