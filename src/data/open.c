#include "data/open.h"

#include "format/fields.h"
#include "format/packed.h"
#include "format/text.h"
#include "settings/key.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

static bool is_named_json(const char *path)
{
    return fnmatch("*.json", path, FNM_CASEFOLD) == 0;
}

/* Gives a text file's first line, cut to the length of a path; "" if the file cannot be read. */
static const char *first_line(const char *path, char out[MT_PATH_MAX])
{
    mt_heap heap = {0};
    mt_text text = {0};
    mt_span line = {"", 0};
    mt_error ignored;
    if (mt_text_load(&heap, path, "text", 1, &text, &ignored) == MT_OK)
        mt_next_line(&(mt_span){text.bytes, text.size}, &line);
    snprintf(out, MT_PATH_MAX, "%.*s", (int)line.size, line.start);
    mt_heap_free(&heap);
    return out;
}

static mt_status load_list(mt_set *set, const char *path, const mt_file_filter *filter, mt_error *err)
{
    char line[MT_PATH_MAX];
    mt_status status = mt_file_list_load(&set->files, path, filter, err);
    if (status != MT_BAD_INPUT || is_named_json(path))
        return status;
    if (!filter->accepts(first_line(path, line)))
        return mt_error_prefix(err, "no %s file and no packed set, so it is read as a JSON list of paths",
                               filter->kinds);
    /* Advice on other models goes by a set's first file, which is this one and not the list. */
    MT_TRY(mt_file_list_add(&set->files, line, err));
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s: has a path on each line: write them as a JSON list, [\"a\", \"b\"], or give their folder", path);
}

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
        MT_TRY(mt_file_list_search(&set->files, where, &format->filter, &spec->runs, err));
    else if (!format->collect && mt_is_packed(where))
        return mt_open_packed_set(set, where, spec, err);
    /* A collection's file may have any name, but a sample's file is known by its ending. */
    else if (format->collect ? is_named_json(where) : !format->filter.accepts(where))
        MT_TRY(load_list(set, where, &format->filter, err));
    else
        MT_TRY(mt_file_list_add(&set->files, where, err));
    if (set->files.marked > 0)
        mt_log(spec->logger, "%s: left out %lld marked %s", spec->key, (long long)set->files.marked,
               format->filter.mark);
    if (set->files.run_folders > 0)
        mt_log(spec->logger, "%s: passed over the folders of runs (%lld)", spec->key,
               (long long)set->files.run_folders);
    set->kind = &mt_file_set;
    set->common.only_predicts = spec->only_predicts;
    set->count = set->files.count;
    return format->collect ? mt_open_collection(set, *spec, err) : MT_OK;
}
