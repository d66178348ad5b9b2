#include "data/watch.h"

#include "data/open.h"

#include <sys/stat.h>

typedef struct mt_watch {
    const char *where;
    mt_set_spec spec;
    uint64_t listing_stamp; /* of the set's lists and folders */
    uint64_t *file_stamps;  /* of a collection's files, and then of any set's companions */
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

static uint64_t listing_stamp(const mt_set *set)
{
    uint64_t sum = 0;
    for (int64_t i = 0; i < set->listings.count; i++)
        sum += stamp_of(mt_file_list_path(&set->listings, i));
    return sum;
}

static int64_t collected_files(const mt_set *set)
{
    return set->common.collection ? set->files.count : 0;
}

static int64_t files_read_once(const mt_set *set)
{
    return collected_files(set) + set->companions.count;
}

static const char *file_read_once(const mt_set *set, int64_t index)
{
    return index < collected_files(set) ? mt_file_list_path(&set->files, index)
                                        : mt_file_list_path(&set->companions, index - collected_files(set));
}

mt_status mt_set_watch(mt_set *set, const char *where, const mt_set_spec *spec, mt_error *err)
{
    if (set->listings.count == 0 && files_read_once(set) == 0)
        return MT_OK;
    MT_NEW(&set->heap, set->watch, 1, err);
    *set->watch = (mt_watch){where, *spec, listing_stamp(set)};
    MT_NEW(&set->heap, set->watch->file_stamps, files_read_once(set), err);
    for (int64_t i = 0; i < files_read_once(set); i++)
        set->watch->file_stamps[i] = stamp_of(file_read_once(set, i));
    return MT_OK;
}

static bool are_same(const mt_file_list *a, const mt_file_list *b)
{
    return a->text_size == b->text_size && (a->count == 0 || memcmp(a->text, b->text, a->text_size) == 0);
}

static mt_status compare_listing(const mt_set *set, bool *is_same, mt_error *err)
{
    mt_set_spec spec = set->watch->spec;
    spec.only_lists = true;
    spec.logger = &(mt_logger){0};
    mt_set now;
    mt_status status = mt_set_open(&now, set->watch->where, &spec, err);
    *is_same = status == MT_OK && are_same(&now.files, &set->files) &&
               (set->common.collection || are_same(&now.companions, &set->companions));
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
    for (int64_t i = 0; i < files_read_once(set); i++)
        if (stamp_of(file_read_once(set, i)) != watch->file_stamps[i])
            return refuse(watch, file_read_once(set, i), "has changed", err);
    uint64_t stamp = listing_stamp(set);
    if (stamp == watch->listing_stamp)
        return MT_OK;
    bool is_same = false;
    if (compare_listing(set, &is_same, err) != MT_OK)
        return mt_error_prefix(err, "%s", watch->spec.key);
    if (!is_same)
        return refuse(watch, watch->where, "has gained or lost files", err);
    watch->listing_stamp = stamp;
    return MT_OK;
}
