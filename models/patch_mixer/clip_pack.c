/* clip_pack.c - read packed sets of images or clips. Each part of a pack becomes an mt_clip_file. */
#include "patch_mixer/clip_pack.h"

#include "data/packed_set.h"
#include "data/ranges.h"
#include "format/crc.h"
#include "patch_mixer/image_list.h"

#include <stdio.h>

typedef struct mt_clip_pack {
    const mt_packed *file;
    int64_t first, count; /* the range of its samples in the set */
    bool *is_bad;         /* for each sample: its image could not be read when it was packed */
} mt_clip_pack;

/* A pack's last record. */
typedef struct description {
    json_t *json; /* owns the three lists */
    json_t *parts, *class_names, *bad;
    int is_of_image_files;
    json_int_t checksum;
    int64_t samples;
} description;

static mt_status refuse_corrupt(const mt_packed *file, mt_error *err)
{
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s: is corrupt: its records do not match their description; make it anew with `trainer pack`",
        file->path);
}

static mt_status read_record(const mt_packed *file, int64_t index, mt_bytes *record, mt_error *err)
{
    return mt_packed_read(file, index, record, err) == MT_OK
               ? MT_OK
               : mt_error_prefix(err, "%s: record %lld", file->path, (long long)index);
}

static mt_status read_description(const mt_packed *file, const char *model_name, description *d,
                                  mt_error *err)
{
    mt_bytes text;
    MT_TRY(mt_packed_require(file, MT_CLIP_RECORD_KIND, MT_CLIP_RECORD_VERSION, model_name, err));
    MT_TRY(read_record(file, (int64_t)file->header.count - 1, &text, err));
    d->json = json_loadb(text.data, text.size, 0, NULL);
    if (json_unpack(d->json, "{s:o, s:o, s:o, s:b, s:I}", "parts", &d->parts, "class_names", &d->class_names,
                    "bad", &d->bad, "of_image_files", &d->is_of_image_files, "checksum", &d->checksum) != 0)
        return refuse_corrupt(file, err);
    d->samples = (int64_t)file->header.count - 1 - MT_RECORDS_PER_PART * (int64_t)json_array_size(d->parts);
    return json_array_size(d->parts) > 0 && d->samples > 0 ? MT_OK : refuse_corrupt(file, err);
}

static bool is_number_type(int kind, int bytes)
{
    static const int sizes[] = {[MT_KIND_FLOAT] = 2 | 4 | 8,
                                [MT_KIND_BFLOAT] = 2,
                                [MT_KIND_INT] = 1 | 2 | 4 | 8,
                                [MT_KIND_UINT] = 1 | 2 | 4 | 8,
                                [MT_KIND_BOOL] = 1};
    return kind >= 0 && kind < MT_COUNT(sizes) && bytes > 0 && (bytes & (bytes - 1)) == 0 &&
           (sizes[kind] & bytes);
}

/* Whether the `count` records from `first` on have one size, and follow each other. */
static bool are_an_array(const mt_packed_entry *first, int64_t count, int64_t bytes)
{
    for (int64_t i = 0; i < count; i++)
        if (first[i].bytes != (uint64_t)bytes ||
            (i > 0 &&
             first[i].offset != first[i - 1].offset + (uint64_t)mt_round_up(bytes, MT_RECORD_ALIGNMENT)))
            return false;
    return true;
}

/* Takes a part's labels, lengths, indices and positions, from the records that start at `record`. */
static mt_status take_integers(const mt_packed *file, int64_t record, int64_t listed, mt_file_arrays *arrays,
                               mt_error *err)
{
    const int ranks[MT_CLIP_ARRAYS] = {
        [MT_LABELS] = 1, [MT_LENGTHS] = 1, [MT_VISIBLE_INDICES] = 2, [MT_PATCH_POSITIONS] = 3};
    for (mt_clip_array_id id = MT_LABELS; id < MT_CLIP_ARRAYS; id++) {
        mt_bytes values;
        MT_TRY(read_record(file, record++, &values, err));
        arrays->of[id] = (mt_array){{ranks[id], {arrays->of[MT_PIXELS].dims.size[0], listed, MT_GRID_AXES}},
                                    MT_KIND_INT,
                                    sizeof(int32_t),
                                    .data = values.data};
        arrays->origin[id] = values.size > 0 ? file->path : NULL;
        if (values.size > 0 && mt_array_bytes(&arrays->of[id]) != (int64_t)values.size)
            return refuse_corrupt(file, err);
    }
    return MT_OK;
}

static mt_status add_part(mt_clips *clips, mt_clip_pack *pack, const description *d, size_t part,
                          const mt_set_spec *spec, mt_error *err)
{
    mt_clip_file *file = &clips->files[clips->file_count];
    mt_array *pixels = &file->arrays.of[MT_PIXELS];
    const mt_packed_entry *first = pack->file->entries + pack->count;
    json_int_t n[1 + MT_CLIP_AXES], classes = 0, listed = 0;
    int kind = 0, value_bytes = 0, is_big_endian = 0;
    double least = 0, most = 0;
    if (json_unpack(json_array_get(d->parts, part), "{s:[I, I, I, I, I], s:i, s:i, s:b, s:F, s:F, s:I, s:I}",
                    "shape", &n[0], &n[1], &n[2], &n[3], &n[4], "kind", &kind, "value_bytes", &value_bytes,
                    "big_endian", &is_big_endian, "least", &least, "most", &most, "classes", &classes,
                    "listed", &listed) != 0 ||
        !is_number_type(kind, value_bytes) || classes > MT_MOST_CLASSES)
        return refuse_corrupt(pack->file, err);
    *file = (mt_clip_file){{.origin[MT_PIXELS] = pack->file->path,
                            .is_mapped[MT_PIXELS] = true,
                            .label_hint = "among the files that it was packed from"},
                           .axes = "nthwc",
                           .classes = classes,
                           .least = (float)least,
                           .most = (float)most};
    *pixels =
        (mt_array){{5, {n[0], n[1], n[2], n[3], n[4]}}, (mt_number_kind)kind, value_bytes, is_big_endian};
    if (mt_array_bytes(pixels) <= 0 || n[0] > d->samples - pack->count ||
        !are_an_array(first, n[0], mt_array_bytes(pixels) / n[0]))
        return refuse_corrupt(pack->file, err);
    MT_TRY(take_integers(pack->file, d->samples + MT_RECORDS_PER_PART * (int64_t)part, listed, &file->arrays,
                         err));
    MT_TRY(mt_clips_add_next(clips, spec, err)); /* without `data`, it reads no pixel */
    pixels->data = pack->file->map + first->offset;
    file->sample_stride = mt_round_up((int64_t)first->bytes, MT_RECORD_ALIGNMENT) / value_bytes;
    pack->count += file->count;
    return clips->class_names && file->classes > clips->class_count ? refuse_corrupt(pack->file, err) : MT_OK;
}

static mt_status take_class_names(mt_clips *clips, const description *d, mt_heap *heap, mt_error *err)
{
    const char **names;
    clips->class_count = (int64_t)json_array_size(d->class_names);
    MT_NEW(heap, names, clips->class_count, err);
    for (int64_t i = 0; i < clips->class_count; i++) {
        const char *name = json_string_value(json_array_get(d->class_names, (size_t)i));
        if (!name)
            return refuse_corrupt(clips->packs->file, err);
        names[i] = mt_heap_format(heap, err, "%s", name);
        if (!names[i])
            return MT_NO_MEMORY;
    }
    clips->class_names = clips->class_count > 0 ? names : NULL;
    return MT_OK;
}

static mt_status add_pack(mt_clips *clips, const description *d, const mt_set_spec *spec, mt_error *err)
{
    mt_clip_pack *pack = &clips->packs[clips->pack_count++];
    mt_collection *all = &clips->collection;
    const uint32_t before = all->checksum;
    pack->first = all->count;
    for (size_t part = 0; part < json_array_size(d->parts); part++)
        MT_TRY(add_part(clips, pack, d, part, spec, err));
    MT_NEW(spec->heap, pack->is_bad, pack->count, err);
    for (size_t i = 0; i < json_array_size(d->bad); i++) {
        const json_int_t sample = json_integer_value(json_array_get(d->bad, i));
        if (sample < 0 || sample >= pack->count)
            return refuse_corrupt(pack->file, err);
        pack->is_bad[sample] = true;
    }
    /* One pack has the checksum of the files that it was made from, so a run can move from them to it. */
    all->checksum = mt_crc32_join(before, (uint32_t)d->checksum, sizeof before);
    all->host_bytes +=
        (int64_t)(pack->file->header.file_bytes - pack->file->header.index_offset) + pack->count;
    clips->is_of_image_files |= d->is_of_image_files;
    return MT_OK;
}

/* Returns the pack that has a sample, and turns *index into the sample's record there. */
static const mt_clip_pack *locate(const mt_collection *collection, int64_t *index)
{
    const mt_clips *clips = (const mt_clips *)collection;
    const int64_t found =
        mt_find_range(&clips->packs->first, sizeof *clips->packs, clips->pack_count, *index);
    *index -= clips->packs[found].first;
    return &clips->packs[found];
}

static void name_sample(const mt_collection *collection, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    const mt_clip_pack *pack = locate(collection, &index);
    snprintf(room, MT_SAMPLE_NAME_BYTES, "%s", mt_packed_name(pack->file, index));
}

static mt_status check_sample(const mt_collection *collection, int64_t index, mt_error *err)
{
    const mt_clip_pack *pack = locate(collection, &index);
    if (pack->is_bad[index])
        return mt_fail(err, MT_BAD_INPUT, "could not be read when %s was made: mend it and pack again",
                       pack->file->path);
    return read_record(pack->file, index, &(mt_bytes){0}, err);
}

static mt_status open_packs(const mt_set_spec *spec, description *described, mt_clips **out, mt_error *err)
{
    const int64_t count = spec->files->count;
    mt_clip_pack *packs;
    int64_t parts = 0;
    MT_NEW(spec->heap, packs, count, err);
    for (int64_t i = 0; i < count; i++) {
        MT_TRY(mt_packed_open_in(spec->heap, &packs[i].file, mt_file_list_path(spec->files, i), err));
        MT_TRY(read_description(packs[i].file, spec->model_name, &described[i], err));
        parts += (int64_t)json_array_size(described[i].parts);
        if (!json_equal(described[i].class_names, described->class_names))
            return mt_fail(err, MT_BAD_INPUT, "%s: has other classes than %s: pack their images as one set",
                           packs[i].file->path, packs->file->path);
    }
    MT_TRY(mt_clips_start(out, spec, parts, err));
    mt_clips *clips = *out;
    clips->packs = packs;
    clips->collection.name = name_sample;
    clips->collection.check = check_sample;
    MT_TRY(take_class_names(clips, described, spec->heap, err));
    for (int64_t i = 0; i < count; i++)
        MT_TRY(add_pack(clips, &described[i], spec, err));
    return MT_OK;
}

mt_status mt_open_clip_packs(const mt_set_spec *spec, mt_clips **out, mt_error *err)
{
    description *described;
    if (spec->needs_named_split)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: is a packed set, which has no %s split: give that split's own as --valid_set_list, and "
            "leave split out",
            mt_file_list_path(spec->files, 0), mt_split_name(spec->split));
    MT_NEW(spec->heap, described, spec->files->count, err);
    const mt_status status = open_packs(spec, described, out, err);
    for (int64_t i = 0; i < spec->files->count; i++)
        json_decref(described[i].json);
    return status;
}

mt_usual_validation mt_usual_pack_validation(const mt_file_list *files)
{
    mt_packed *file = NULL;
    description d = {0};
    mt_error ignored;
    const bool is_of_image_files = mt_packed_open(&file, mt_file_list_path(files, 0), &ignored) == MT_OK &&
                                   read_description(file, "", &d, &ignored) == MT_OK && d.is_of_image_files;
    json_decref(d.json);
    mt_packed_close(file);
    return (mt_usual_validation){.share = is_of_image_files ? mt_usual_image_share(d.samples) : 0};
}
