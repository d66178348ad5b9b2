#include "data/watch.h"

#include "base/numeric.h"
#include "data/open.h"

#include <stdio.h>
#include <sys/stat.h>

typedef struct mt_watch {
    const char *where;
    mt_set_spec spec;
    uint64_t listing_stamp; /* of `where`, and of the folders below it that lead to the set's files */
    uint64_t *file_stamps;  /* for a collection: of its files, and then of their companions */
} mt_watch;

/* A hash that changes when a file is written or replaced, or a folder's entries change. 0 if it is absent. */
static uint64_t stamp_of(const char *path)
{
    struct stat s;
    if (stat(path, &s) != 0)
        return 0;
    return mt_fingerprint_term(s.st_ino, 0) + mt_fingerprint_term((uint64_t)s.st_size, 1) +
           mt_fingerprint_term((uint64_t)s.st_mtim.tv_sec, 2) +
           mt_fingerprint_term((uint64_t)s.st_mtim.tv_nsec, 3);
}

/* A folder's files are sorted, so each subfolder is stamped at the first file within it. */
static uint64_t listing_stamp(const mt_file_list *files, const char *where)
{
    uint64_t sum = stamp_of(where);
    for (int64_t i = 0; files->folder_length > 0 && i < files->count; i++) {
        const char *path = mt_file_list_path(files, i);
        for (const char *slash = path + files->folder_length; (slash = strchr(slash + 1, '/'));) {
            char folder[MT_PATH_MAX];
            int length = (int)(slash - path) + 1;
            if (i > 0 && strncmp(path, mt_file_list_path(files, i - 1), (size_t)length) == 0)
                continue;
            snprintf(folder, sizeof folder, "%.*s", length, path);
            sum += stamp_of(folder);
        }
    }
    return sum;
}

static int64_t files_in_memory(const mt_set *set)
{
    return set->common.collection ? set->files.count + set->companions.count : 0;
}

static const char *file_in_memory(const mt_set *set, int64_t index)
{
    return index < set->files.count ? mt_file_list_path(&set->files, index)
                                    : mt_file_list_path(&set->companions, index - set->files.count);
}

mt_status mt_set_watch(mt_set *set, const char *where, const mt_set_spec *spec, mt_error *err)
{
    bool is_one_sample = set->kind == &mt_file_set && strcmp(mt_file_list_path(&set->files, 0), where) == 0;
    if (set->kind == &mt_synthetic_set || is_one_sample)
        return MT_OK;
    MT_NEW(&set->heap, set->watch, 1, err);
    *set->watch = (mt_watch){where, *spec, listing_stamp(&set->files, where)};
    MT_NEW(&set->heap, set->watch->file_stamps, files_in_memory(set), err);
    for (int64_t i = 0; i < files_in_memory(set); i++)
        set->watch->file_stamps[i] = stamp_of(file_in_memory(set, i));
    return MT_OK;
}

/* Opening the set for a format without `collect` only lists its files. */
static mt_status compare_listing(const mt_set *set, bool *is_same, mt_error *err)
{
    mt_set_spec spec = set->watch->spec;
    spec.format = &(mt_data_format){spec.format->filter};
    spec.logger = &(mt_logger){0};
    mt_set now;
    mt_status status = mt_set_open(&now, set->watch->where, &spec, err);
    *is_same = status == MT_OK && now.files.count == set->files.count;
    for (int64_t i = 0; *is_same && i < now.files.count; i++)
        *is_same = strcmp(mt_file_list_path(&now.files, i), mt_file_list_path(&set->files, i)) == 0;
    mt_set_free(&now);
    return status;
}

static mt_status refuse(const mt_watch *watch, const char *path, const char *what, mt_error *err)
{
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s: %s %s since the run was opened, and is read only then: close the run and open it again",
        watch->spec.key, path, what);
}

mt_status mt_set_check_unchanged(const mt_set *set, mt_error *err)
{
    mt_watch *watch = set->watch;
    if (!watch)
        return MT_OK;
    for (int64_t i = 0; i < files_in_memory(set); i++)
        if (stamp_of(file_in_memory(set, i)) != watch->file_stamps[i])
            return refuse(watch, file_in_memory(set, i), "has changed", err);
    uint64_t stamp = listing_stamp(&set->files, watch->where);
    if (stamp == watch->listing_stamp)
        return MT_OK;
    if (set->files.count == 0) /* it is a packed set */
        return refuse(watch, watch->where, "has changed", err);
    bool is_same = false;
    if (compare_listing(set, &is_same, err) != MT_OK)
        return mt_error_prefix(err, "%s", watch->spec.key);
    if (!is_same)
        return refuse(watch, watch->where, "has gained or lost files", err);
    watch->listing_stamp = stamp;
    return MT_OK;
}
