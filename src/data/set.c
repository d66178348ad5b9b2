#include "data/set.h"

#include "format/describe.h"
#include "settings/key.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static const char extension[] = ".npz";

static bool is_sample_file(const char *path)
{
    size_t length = strlen(path);
    return length > strlen(extension) && strcasecmp(path + length - strlen(extension), extension) == 0;
}

static const char *kinds_of(const mt_set *set)
{
    return set->collecting ? set->collecting->kinds : extension;
}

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

static mt_status add_path(mt_set *set, const char *path, mt_error *err)
{
    size_t bytes = strlen(path) + 1;
    char *text = grown(set->text, &set->text_room, set->text_size + bytes);
    set->text = text ? text : set->text;
    size_t *starts = grown(set->starts, &set->start_room, ((size_t)set->path_count + 1) * sizeof *starts);
    set->starts = starts ? starts : set->starts;
    if (!text || !starts)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory after listing %lld files",
                       (long long)set->path_count);
    memcpy(text + set->text_size, path, bytes);
    starts[set->path_count++] = set->text_size;
    set->count = set->path_count;
    set->text_size += bytes;
    return MT_OK;
}

/* Converters mark a frame unfit for training in NAME.json beside NAME.npz. */
static mt_status is_marked_skipped(const char *path, bool *skipped, mt_error *err)
{
    char beside[MT_PATH_MAX + sizeof ".json"];
    snprintf(beside, sizeof beside, "%.*s.json", (int)(strlen(path) - strlen(extension)), path);
    *skipped = false;
    if (!mt_file_exists(beside))
        return MT_OK;
    json_t *notes = NULL;
    MT_TRY(mt_json_load(beside, &notes, err));
    const json_t *mark = json_object_get(notes, "is_skipped");
    *skipped = json_is_true(mark) || json_number_value(mark) != 0 ||
               (json_is_string(mark) && strcasecmp(json_string_value(mark), "true") == 0);
    json_decref(notes);
    return MT_OK;
}

/* The folders being searched, innermost first, so that a link back to one is not followed. */
typedef struct ancestor {
    const struct ancestor *parent;
    dev_t device;
    ino_t inode;
} ancestor;

static mt_status search(mt_set *set, const char *folder, const ancestor *parent, mt_error *err);

static mt_status visit(mt_set *set, const char *folder, const struct dirent *entry, const ancestor *parent,
                       mt_error *err)
{
    char path[MT_PATH_MAX];
    struct stat status;
    MT_TRY(mt_path_join(path, folder, entry->d_name, err));
    if (entry->d_type != DT_REG && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return search(set, path, parent, err);
    if (set->collecting)
        return set->collecting->accepts(path) ? add_path(set, path, err) : MT_OK;
    if (!is_sample_file(entry->d_name))
        return MT_OK;
    bool skipped = false;
    MT_TRY(is_marked_skipped(path, &skipped, err));
    set->left_out += skipped;
    return skipped ? MT_OK : add_path(set, path, err);
}

static mt_status search(mt_set *set, const char *folder, const ancestor *parent, mt_error *err)
{
    struct stat status;
    DIR *entries = stat(folder, &status) == 0 ? opendir(folder) : NULL;
    if (!entries)
        return mt_fail(err, MT_BAD_INPUT, "%s: cannot search this folder: %s", folder, strerror(errno));
    ancestor self = {parent, status.st_dev, status.st_ino};
    bool is_loop = false;
    for (const ancestor *a = parent; a; a = a->parent)
        is_loop |= a->device == self.device && a->inode == self.inode;
    mt_status result = MT_OK;
    /* Hidden names include the "._NAME.npz" that macOS leaves beside each file. */
    for (const struct dirent *entry; !is_loop && result == MT_OK && (entry = readdir(entries));)
        if (entry->d_name[0] != '.' && strcmp(entry->d_name, "lost+found") != 0)
            result = visit(set, folder, entry, &self, err);
    closedir(entries);
    return result;
}

static int by_path(const void *a, const void *b, void *text)
{
    return strcmp((char *)text + *(const size_t *)a, (char *)text + *(const size_t *)b);
}

static mt_status open_folder(mt_set *set, const char *folder, mt_error *err)
{
    set->is_folder = true;
    MT_TRY(search(set, folder, NULL, err));
    if (set->count == 0 && set->collecting)
        return mt_fail(err, MT_BAD_INPUT, "%s: no %s file in this folder or below it", folder, kinds_of(set));
    if (set->count == 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: no usable %s file in this folder or below it (%lld marked is_skipped)", folder,
                       extension, (long long)set->left_out);
    qsort_r(set->starts, (size_t)set->count, sizeof *set->starts, by_path, set->text);
    return MT_OK;
}

static mt_status add_listed(mt_set *set, const json_t *list, const char *list_path, mt_error *err)
{
    if (json_array_size(list) == 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: holds %s; expected a list of paths, each of a %s file",
                       list_path, json_is_array(list) ? "an empty list" : mt_json_kind(list), kinds_of(set));
    char folder[MT_PATH_MAX];
    char path[MT_PATH_MAX];
    MT_TRY(mt_path_folder(folder, list_path, err));
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (!json_is_string(item))
            return mt_fail(err, MT_BAD_INPUT, "%s: item %zu is %s; expected the path of a %s file", list_path,
                           i + 1, mt_json_kind(item), kinds_of(set));
        MT_TRY(mt_path_join(path, folder, json_string_value(item), err));
        MT_TRY(add_path(set, path, err));
    }
    return MT_OK;
}

static mt_status open_list(mt_set *set, const char *path, mt_error *err)
{
    json_t *list = NULL;
    MT_TRY(mt_json_load(path, &list, err));
    mt_status status = add_listed(set, list, path, err);
    json_decref(list);
    return status;
}

static mt_status open_synthetic(mt_set *set, const char *where, mt_error *err)
{
    char *end = NULL;
    set->synthetic = true;
    set->count = strtoll(where + strlen(MT_SYNTHETIC_PREFIX), &end, 10);
    if (*end == ':' && isdigit((unsigned char)end[1]))
        set->seed = strtoull(end + 1, &end, 10);
    if (*end || set->count < 1 || set->count > INT32_MAX)
        return mt_fail(err, MT_BAD_INPUT, "\"%s\": expected %sCOUNT or %sCOUNT:SEED, with COUNT from 1 to %d",
                       where, MT_SYNTHETIC_PREFIX, MT_SYNTHETIC_PREFIX, INT32_MAX);
    return MT_OK;
}

static mt_status open_any(mt_set *set, const char *where, mt_error *err)
{
    if (strncmp(where, MT_SYNTHETIC_PREFIX, strlen(MT_SYNTHETIC_PREFIX)) == 0)
        return open_synthetic(set, where, err);
    struct stat status;
    if (stat(where, &status) != 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: %s; expected a folder of %s files or a JSON list of them, or %s", where,
                       strerror(errno), kinds_of(set), set->collecting ? "one of them" : "a packed file");
    if (S_ISDIR(status.st_mode))
        return open_folder(set, where, err);
    if (set->collecting)
        return fnmatch("*.json", where, FNM_CASEFOLD) == 0 ? open_list(set, where, err)
                                                           : add_path(set, where, err);
    if (mt_is_packed(where)) {
        MT_TRY(mt_packed_open(&set->packed, where, err));
        set->count = (int64_t)set->packed->header.count;
        return MT_OK;
    }
    return is_sample_file(where) ? add_path(set, where, err) : open_list(set, where, err);
}

mt_status mt_set_open(mt_set *set, const char *where, mt_error *err)
{
    *set = (mt_set){0};
    return open_any(set, where, err);
}

mt_status mt_set_collect(mt_set *set, const char *where, const mt_collecting *collecting,
                         mt_collection_spec spec, mt_error *err)
{
    *set = (mt_set){.collecting = collecting};
    MT_TRY(open_any(set, where, err));
    if (set->synthetic)
        return MT_OK;
    const char **paths = NULL;
    MT_NEW(&set->heap, paths, set->path_count, err);
    for (int64_t i = 0; i < set->path_count; i++)
        paths[i] = set->text + set->starts[i];
    spec.paths = paths;
    spec.path_count = set->path_count;
    spec.folder_length = set->is_folder ? strlen(where) : 0;
    spec.heap = &set->heap;
    MT_TRY(collecting->open(&spec, &set->collection, err));
    set->count = set->collection->count;
    return MT_OK;
}

const char *mt_path_for_name(const char *path)
{
    const size_t most = MT_SAMPLE_NAME_BYTES - 2 * MT_QUOTE_BYTES;
    return path + (strlen(path) > most ? strlen(path) - most : 0);
}

void mt_set_thin(mt_set *set, int64_t step)
{
    set->count = mt_ceil_div(set->count, step);
    set->gap = step - 1;
}

static int64_t as_opened(const mt_set *set, int64_t index)
{
    return index * (set->gap + 1);
}

void mt_set_free(mt_set *set)
{
    mt_packed_close(set->packed);
    mt_heap_free(&set->heap);
    free(set->text);
    free(set->starts);
    *set = (mt_set){0};
}

mt_source mt_set_source(const mt_set *set, int64_t index)
{
    index = as_opened(set, index);
    if (set->collection)
        return (mt_source){.index = index, .collection = set->collection};
    return (mt_source){set->text ? set->text + set->starts[index] : NULL, set->seed, index};
}

mt_status mt_set_fetch(const mt_set *set, int64_t index, mt_source *source, mt_error *err)
{
    *source = mt_set_source(set, index);
    return set->packed ? mt_packed_read(set->packed, source->index, &source->record, err) : MT_OK;
}

const char *mt_set_name(const mt_set *set, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    if (set->packed)
        return mt_packed_name(set->packed, as_opened(set, index));
    if (set->collection) {
        set->collection->name(set->collection, as_opened(set, index), room);
        return room;
    }
    if (!set->synthetic)
        return mt_set_source(set, index).path;
    snprintf(room, MT_SAMPLE_NAME_BYTES, "synthetic sample %lld of seed %llu",
             (long long)as_opened(set, index), (unsigned long long)set->seed);
    return room;
}

bool mt_set_lists(const mt_set *set, const char *path)
{
    int64_t count = mt_file_exists(path) ? set->path_count : 0;
    for (int64_t i = 0; i < count; i++)
        if (mt_is_same_file(path, set->text + set->starts[i]))
            return true;
    return false;
}

mt_status mt_set_blame(const mt_set *set, int64_t index, mt_error *err)
{
    char room[MT_SAMPLE_NAME_BYTES];
    if (set->collection)
        return mt_error_prefix(err, "%s", mt_set_name(set, index, room));
    if (!set->packed)
        return err->status;
    index = as_opened(set, index);
    /* The end of a long path tells more than its start. */
    const char *name = mt_packed_name(set->packed, index);
    size_t length = strlen(name);
    size_t cut = length > MT_QUOTE_BYTES - sizeof "..." ? length - (MT_QUOTE_BYTES - sizeof "...") : 0;
    char quote[MT_QUOTE_BYTES];
    return mt_error_prefix(err, "%s: sample %lld (%s%s)", set->packed->path, (long long)index,
                           cut ? "..." : "", mt_quote(quote, name + cut, length - cut));
}
