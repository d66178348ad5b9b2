#include "data/open.h"

#include "format/packed.h"
#include "settings/key.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

mt_status mt_set_open(mt_set *set, const char *where, const mt_set_spec *spec, mt_error *err)
{
    const mt_data_format *format = spec->format;
    struct stat status;
    *set = (mt_set){0};
    if (strncmp(where, MT_SYNTHETIC_PREFIX, strlen(MT_SYNTHETIC_PREFIX)) == 0)
        return mt_open_synthetic_set(set, where, spec, err);
    if (!format)
        return mt_fail(err, MT_BAD_INPUT, "model %s reads no files: give " MT_SYNTHETIC_PREFIX "COUNT",
                       spec->model_name);
    if (stat(where, &status) != 0)
        return mt_fail(
            err, MT_BAD_INPUT, "%s: %s; expected a folder of %s files or a JSON list of them, or %s", where,
            strerror(errno), format->filter.kinds, format->collect ? "one of them" : "a packed file");
    if (S_ISDIR(status.st_mode))
        MT_TRY(mt_file_list_search(&set->files, where, &format->filter, err));
    else if (!format->collect && mt_is_packed(where))
        return mt_open_packed_set(set, where, spec, err);
    /* A collection's file may have any name, but a sample's file is known by its ending. */
    else if (format->collect ? fnmatch("*.json", where, FNM_CASEFOLD) == 0 : !format->filter.accepts(where))
        MT_TRY(mt_file_list_load(&set->files, where, &format->filter, err));
    else
        MT_TRY(mt_file_list_add(&set->files, where, err));
    if (set->files.marked > 0)
        mt_log(spec->logger, "%s: left out %lld marked %s", spec->key, (long long)set->files.marked,
               format->filter.mark);
    set->kind = &mt_file_set;
    set->count = set->files.count;
    return format->collect ? mt_open_collection(set, *spec, err) : MT_OK;
}
