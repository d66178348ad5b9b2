#include "data/open.h"

#include "data/members.h"
#include "format/fields.h"
#include "format/packed.h"
#include "format/text.h"
#include "settings/key.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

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

static mt_status load_list(mt_set *set, const char *path, const mt_set_spec *spec, mt_error *err)
{
    const mt_file_filter *filter = &spec->format->filter;
    char line[MT_PATH_MAX];
    mt_status status = mt_open_members(set, path, MT_A_LIST, spec, err);
    if (status != MT_BAD_INPUT || mt_is_named_json(path) || set->listings.count > 0)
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
    if (mt_names_synthetic_set(where))
        return mt_open_synthetic_set(set, where, spec, err);
    if (!format)
        return mt_fail(err, MT_BAD_INPUT, "model %s reads no files: give " MT_SYNTHETIC_PREFIX "COUNT",
                       spec->model_name);
    if (stat(where, &status) != 0)
        return mt_fail(
            err, MT_BAD_INPUT, "%s: %s; expected a folder of %s files or a JSON list of them, or %s", where,
            strerror(errno), format->filter.kinds, format->collect ? "one of them" : "a packed file");
    if (S_ISDIR(status.st_mode))
        MT_TRY(mt_open_members(set, where, MT_A_FOLDER, spec, err));
    else if (!format->collect && mt_is_packed(where))
        return mt_open_packed_set(set, where, spec, err);
    /* A collection's file may have any name, but a sample's file is known by its ending. */
    else if (format->collect ? mt_is_named_json(where) : !format->filter.accepts(where))
        MT_TRY(load_list(set, where, spec, err));
    else
        MT_TRY(mt_open_members(set, where, MT_A_FILE, spec, err));
    return format->collect && !spec->only_lists ? mt_open_collection(set, *spec, err) : MT_OK;
}
