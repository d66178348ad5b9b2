/* packed_set.c - a set in one packed file. A sample's name is the path that it was packed from. */
#include "data/packed_set.h"

#include "data/kinds.h"
#include "format/describe.h"

typedef struct packed_set {
    mt_packed *file;
    mt_origin origin;
} packed_set;

static const mt_packed *file_of(const mt_set *set)
{
    return ((const packed_set *)set->state)->file;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): other kinds write to `room` */
static const char *name(const mt_set *set, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    (void)room;
    return mt_packed_name(file_of(set), index);
}

static mt_status fetch(const mt_set *set, mt_source *source, mt_error *err)
{
    return mt_packed_read(file_of(set), source->index, &source->record, err);
}

/* A long name loses its start, since the end of a path tells more. */
static mt_status blame(const mt_set *set, int64_t index, mt_error *err)
{
    const mt_packed *packed = file_of(set);
    const char *path = mt_packed_name(packed, index);
    size_t length = strlen(path);
    size_t cut = length > MT_QUOTE_BYTES - sizeof "..." ? length - (MT_QUOTE_BYTES - sizeof "...") : 0;
    char quote[MT_QUOTE_BYTES];
    return mt_error_prefix(err, "%s: sample %lld (%s%s)", packed->path, (long long)index, cut ? "..." : "",
                           mt_quote(quote, path + cut, length - cut));
}

static mt_origin origin(const mt_set *set, int64_t index)
{
    mt_origin of_record = ((const packed_set *)set->state)->origin;
    of_record.place = file_of(set)->entries[index].offset;
    return of_record;
}

static void close_file(void *state)
{
    mt_packed_close(((packed_set *)state)->file);
}

mt_status mt_packed_require(const mt_packed *p, const char *kind, uint32_t version, const char *model_name,
                            mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    mt_quote(quote, p->header.record_kind, strlen(p->header.record_kind));
    if (!kind || strcmp(p->header.record_kind, kind) != 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: holds \"%s\" records, which model %s does not read: choose the model that it was "
                       "packed for, or another set",
                       p->path, quote, model_name);
    if (p->header.record_version > version)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: holds %s records of version %u, and this release reads up to %u: use a newer "
                       "mixtrain, or pack the set again",
                       p->path, quote, p->header.record_version, version);
    return MT_OK;
}

mt_status mt_open_packed_set(mt_set *set, const char *path, const mt_set_spec *spec, mt_error *err)
{
    static const mt_set_kind kind = {name, fetch, mt_fingerprint_of_names, blame, close_file, origin};
    packed_set *self;
    MT_NEW(&set->heap, self, 1, err);
    set->kind = &kind;
    set->state = self;
    MT_TRY(mt_packed_open(&self->file, path, err));
    MT_TRY(mt_file_list_add(&set->companions, path, err));
    self->origin = mt_file_origin(path);
    const mt_packed *packed = self->file;
    const mt_packed_header *header = &packed->header;
    set->count = (int64_t)header->count;
    set->host_bytes = (int64_t)(header->file_bytes - header->index_offset);
    const mt_record_format records = spec->records ? *spec->records : (mt_record_format){NULL};
    return mt_packed_require(packed, records.kind, records.version, spec->model_name, err);
}
