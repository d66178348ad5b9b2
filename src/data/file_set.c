/* file_set.c - a set with a file per sample. A sample's name is its path. */
#include "data/kinds.h"

/* NOLINTNEXTLINE(readability-non-const-parameter): other kinds write to `room` */
static const char *name(const mt_set *set, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    (void)room;
    return mt_file_list_path(&set->files, index);
}

static mt_status fetch(const mt_set *set, mt_source *source, mt_error *err)
{
    (void)err;
    source->path = mt_file_list_path(&set->files, source->index);
    return MT_OK;
}

static mt_origin origin(const mt_set *set, int64_t index)
{
    return mt_file_origin(mt_file_list_path(&set->files, index));
}

const mt_set_kind mt_file_set = {name, fetch, mt_fingerprint_of_names, .origin = origin};
