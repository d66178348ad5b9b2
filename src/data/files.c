#include "data/files.h"

#include "format/describe.h"
#include "format/json.h"
#include "format/windows_path.h"

#include <errno.h>
#include <fts.h> /* config.h comes before it, so its structs match the build's size of off_t */
#include <stdlib.h>
#include <string.h>

/* Returns `block` with room for `needed` bytes, or NULL with `block` untouched. */
static void *grown(void *block, size_t *room, size_t needed)
{
    if (needed <= *room)
        return block;
    void *larger = realloc(block, 2 * needed);
    if (larger)
        *room = 2 * needed;
    return larger;
}

mt_status mt_file_list_add(mt_file_list *list, const char *path, mt_error *err)
{
    size_t bytes = strlen(path) + 1;
    char *text = grown(list->text, &list->text_room, list->text_size + bytes);
    list->text = text ? text : list->text;
    size_t *starts = grown(list->starts, &list->start_room, ((size_t)list->count + 1) * sizeof *starts);
    list->starts = starts ? starts : list->starts;
    if (!text || !starts)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory after listing %lld files",
                       (long long)list->count);
    memcpy(text + list->text_size, path, bytes);
    starts[list->count++] = list->text_size;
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
                       const mt_run_filter *runs, mt_error *err)
{
    char path[MT_PATH_MAX];
    bool marked = false;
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
    }
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP || entry->fts_info == FTS_DC ||
        !filter->accepts(path) || is_run_output(runs, path, false))
        return MT_OK;
    if (filter->is_marked)
        MT_TRY(filter->is_marked(path, &marked, err));
    list->marked += marked;
    return marked ? MT_OK : mt_file_list_add(list, path, err);
}

static int by_path(const void *a, const void *b, void *text)
{
    return strcmp((char *)text + *(const size_t *)a, (char *)text + *(const size_t *)b);
}

mt_status mt_file_list_search(mt_file_list *list, const char *folder, const mt_file_filter *filter,
                              const mt_run_filter *runs, mt_error *err)
{
    /* The working directory belongs to the program that embeds the library, hence FTS_NOCHDIR. */
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!walk)
        return fail_to_search(folder, errno, err);
    mt_status status = MT_OK;
    for (FTSENT *entry; status == MT_OK && (entry = fts_read(walk));)
        status = visit(list, walk, entry, filter, runs, err);
    if (status == MT_OK && errno != 0) /* fts_read clears it at the end of a whole walk */
        status = fail_to_search(folder, errno, err);
    fts_close(walk);
    MT_TRY(status);
    if (list->count == 0 && list->run_folders > 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: no usable %s file in this folder or below it, outside save_dir and other runs' "
                       "folders, which are not searched",
                       folder, filter->kinds);
    if (list->count == 0 && filter->mark)
        return mt_fail(err, MT_BAD_INPUT, "%s: no usable %s file in this folder or below it (%lld marked %s)",
                       folder, filter->kinds, (long long)list->marked, filter->mark);
    if (list->count == 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: no %s file in this folder or below it", folder, filter->kinds);
    list->folder_length = strlen(folder);
    qsort_r(list->starts, (size_t)list->count, sizeof *list->starts, by_path, list->text);
    return MT_OK;
}

/* Gives the path of a listed file. One that is missing in either form stays as it is written. */
static mt_status path_of_item(char path[MT_PATH_MAX], const char *folder, const char *item, mt_error *err)
{
    char text[MT_PATH_MAX];
    if (mt_path_from_windows(text, folder, item) && mt_path_join(path, folder, text, err) == MT_OK &&
        mt_file_exists(path))
        return MT_OK;
    MT_TRY(mt_path_join(path, folder, item, err));
    if (mt_path_has_drive(item) && !mt_file_exists(path))
        return mt_fail(err, MT_BAD_INPUT, "%s " MT_DRIVE_ADVICE, mt_quote(text, item, strlen(item)));
    return MT_OK;
}

static mt_status add_items(mt_file_list *list, const json_t *items, const char *json_path, const char *kinds,
                           mt_error *err)
{
    if (json_array_size(items) == 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: holds %s; expected a list of paths, each of a %s file, alone or under the key \"files\"",
            json_path, json_is_array(items) ? "an empty list" : mt_json_kind(items), kinds);
    char folder[MT_PATH_MAX];
    char path[MT_PATH_MAX];
    MT_TRY(mt_path_folder(folder, json_path, err));
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (!json_is_string(item))
            return mt_fail(err, MT_BAD_INPUT, "%s: item %zu is %s; expected the path of a %s file", json_path,
                           i + 1, mt_json_kind(item), kinds);
        if (path_of_item(path, folder, json_string_value(item), err) != MT_OK)
            return mt_error_prefix(err, "%s: item %zu", json_path, i + 1);
        MT_TRY(mt_file_list_add(list, path, err));
    }
    return MT_OK;
}

mt_status mt_file_list_load(mt_file_list *list, const char *json_path, const mt_file_filter *filter,
                            mt_error *err)
{
    json_t *items = NULL;
    MT_TRY(mt_json_load(json_path, &items, err));
    const json_t *files = json_object_get(items, "files");
    mt_status status = add_items(list, json_is_array(files) ? files : items, json_path, filter->kinds, err);
    json_decref(items);
    return status;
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
