/* collection_set.c - a set whose files each hold many samples, which the model reads into memory. */
#include "data/kinds.h"
#include "format/describe.h"

static const char *name(const mt_set *set, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    set->common.collection->name(set->common.collection, index, room);
    return room;
}

/* A collection's samples have no records for a survey to checksum, so this is all that identifies it. */
static uint64_t fingerprint(const mt_set *set, bool all_read)
{
    (void)all_read;
    return mt_fingerprint_term(set->common.collection->checksum, set->count);
}

static mt_status blame(const mt_set *set, int64_t index, mt_error *err)
{
    char room[MT_SAMPLE_NAME_BYTES];
    return mt_error_prefix(err, "%s", name(set, index, room));
}

static mt_status fetch(const mt_set *set, mt_source *source, mt_error *err)
{
    const mt_collection *collection = set->common.collection;
    return collection->check ? collection->check(collection, source->index, err) : MT_OK;
}

void mt_adopt_collection(mt_set *set)
{
    static const mt_set_kind kind = {name, fetch, fingerprint, blame};
    set->kind = &kind;
    set->count = set->common.collection->count;
    set->host_bytes = set->common.collection->host_bytes;
}

mt_status mt_open_collection(mt_set *set, mt_set_spec spec, mt_error *err)
{
    spec.files = &set->files;
    spec.companions = &set->companions;
    spec.heap = &set->heap;
    MT_TRY(spec.format->collect(&spec, &set->common.collection, err));
    mt_adopt_collection(set);
    return MT_OK;
}

const char *mt_path_for_name(const char *path)
{
    const size_t most = MT_SAMPLE_NAME_BYTES - 2 * MT_QUOTE_BYTES;
    return path + (strlen(path) > most ? strlen(path) - most : 0);
}

const char *mt_split_name(mt_data_split split)
{
    static const char *const names[] = {"auto", "train", "valid", "test"};
    return names[split];
}
