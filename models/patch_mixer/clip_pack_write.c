/* clip_pack_write.c - write a set of images or clips as a packed set. Image files are decoded in rounds, so
 * memory does not grow with their pixels. */
#include "base/system.h"
#include "format/packed.h"
#include "patch_mixer/clip_pack.h"
#include "patch_mixer/image_set.h"

#include <libdeflate.h>
#include <math.h>

enum { ROUND_SAMPLES = 64, MOST_ROUND_BYTES = 8 << 20 }; /* both for each thread */
static const double progress_period = 5;                 /* seconds */

typedef struct packer {
    const mt_clips *clips;
    const mt_logger *logger;
    int threads;
    mt_pool *pool;
    mt_heap heap;
    mt_packed_writer writer;
    json_t *parts, *bad; /* lists for the description */
    uint32_t checksum;   /* that the set has when its files are read for training */
    double shown;        /* when progress was last logged */
    char name[MT_SAMPLE_NAME_BYTES];
} packer;

/* Copies all of a sample's frames, in the order of time, row, column and channel. */
static void gather(const mt_clip_file *file, int64_t sample, char *out)
{
    const int64_t *size = file->form.size, *stride = file->form.stride;
    const int64_t bytes = file->form.pixels->item_bytes;
    const char *first = (const char *)file->form.pixels->data + sample * file->sample_stride * bytes;
    const bool has_whole_rows =
        stride[MT_WIDTH] == size[MT_CHANNEL] && (size[MT_CHANNEL] == 1 || stride[MT_CHANNEL] == 1);
    const int64_t row_values = size[MT_WIDTH] * size[MT_CHANNEL], run = has_whole_rows ? row_values : 1;
    for (int64_t row = 0; row < size[MT_TIME] * size[MT_HEIGHT]; row++) {
        const int64_t start =
            row / size[MT_HEIGHT] * stride[MT_TIME] + row % size[MT_HEIGHT] * stride[MT_HEIGHT];
        for (int64_t i = 0; i < row_values; i += run, out += run * bytes) {
            const int64_t at =
                i / size[MT_CHANNEL] * stride[MT_WIDTH] + i % size[MT_CHANNEL] * stride[MT_CHANNEL];
            memcpy(out, first + (start + at) * bytes, (size_t)(run * bytes));
        }
    }
}

static mt_status check(packer *p, int64_t sample, mt_error *err)
{
    const mt_collection *all = &p->clips->collection;
    if (all->check(all, sample, err) == MT_OK)
        return MT_OK;
    all->name(all, sample, p->name);
    return mt_error_prefix(err, "%s", p->name);
}

static mt_status add_sample(packer *p, mt_bytes pixels, mt_error *err)
{
    const mt_collection *all = &p->clips->collection;
    const int64_t index = p->writer.added;
    mt_error fault;
    if (p->clips->images && check(p, index, &fault) != MT_OK) {
        mt_log(p->logger, "packed as a bad sample, for skip_bad_samples: %s", fault.message);
        json_array_append_new(p->bad, json_integer(index));
    }
    MT_TRY(mt_packed_add(&p->writer, pixels, err));
    if (p->writer.added == all->count || mt_seconds() - p->shown >= progress_period) {
        p->shown = mt_seconds();
        mt_log(p->logger, "packed %lld/%lld samples, %.1f MiB", (long long)p->writer.added,
               (long long)all->count, (double)p->writer.header.file_bytes / (1 << 20));
    }
    return MT_OK;
}

static json_t *describe_part(const mt_clip_file *file, float least, float most)
{
    const mt_array *pixels = file->form.pixels;
    const int64_t *size = file->form.size;
    return json_pack("{s:[I, I, I, I, I], s:i, s:i, s:b, s:f, s:f, s:I, s:I}", "shape",
                     (json_int_t)file->count, (json_int_t)size[MT_TIME], (json_int_t)size[MT_HEIGHT],
                     (json_int_t)size[MT_WIDTH], (json_int_t)size[MT_CHANNEL], "kind", (int)pixels->kind,
                     "value_bytes", pixels->item_bytes, "big_endian", pixels->big_endian, "least",
                     (double)least, "most", (double)most, "classes", (json_int_t)file->classes, "listed",
                     (json_int_t)file->form.listed);
}

static mt_status write_pixels(packer *p, const mt_clip_file *file, mt_heap *heap, mt_error *err)
{
    const bool decodes = p->clips->images != NULL;
    mt_array values = *file->form.pixels;
    const int64_t bytes = mt_array_bytes(&values) / file->count;
    const int64_t round =
        decodes ? p->threads * mt_max(mt_min(ROUND_SAMPLES, MOST_ROUND_BYTES / bytes), 1) : 1;
    float least = decodes ? INFINITY : file->least, most = decodes ? -INFINITY : file->most;
    char *room;
    MT_NEW(heap, room, round * bytes, err);
    values.data = room;
    for (int64_t first = 0; first < file->count; first += round) {
        const int64_t count = values.dims.size[0] = mt_min(round, file->count - first);
        float low = 0, high = 0;
        if (decodes) {
            MT_TRY(mt_decode_images(p->clips, first, count, room, p->pool, err));
            p->checksum = libdeflate_crc32(p->checksum, room, (size_t)(count * bytes));
            mt_array_range(&values, &low, &high);
            least = fminf(least, low);
            most = fmaxf(most, high);
        } else {
            MT_TRY(check(p, file->first + first, err));
            gather(file, first, room);
        }
        for (int64_t i = 0; i < count; i++)
            MT_TRY(add_sample(p, (mt_bytes){room + i * bytes, (size_t)bytes}, err));
    }
    const mt_array *labels = &file->arrays.of[MT_LABELS];
    if (decodes && file->labels)
        p->checksum = libdeflate_crc32(p->checksum, labels->data, (size_t)mt_array_bytes(labels));
    json_array_append_new(p->parts, describe_part(file, least, most));
    return MT_OK;
}

static mt_status write_integers(packer *p, const mt_clip_file *file, mt_error *err)
{
    const int32_t *arrays[MT_RECORDS_PER_PART] = {file->labels, file->lengths, file->form.visible_indices,
                                                  file->form.positions};
    const int64_t per_sample[] = {1, 1, file->form.listed, file->form.listed * MT_GRID_AXES};
    for (int i = 0; i < MT_RECORDS_PER_PART; i++) {
        const size_t bytes = (size_t)(file->count * per_sample[i]) * sizeof(int32_t);
        MT_TRY(mt_packed_add(&p->writer, arrays[i] ? (mt_bytes){arrays[i], bytes} : (mt_bytes){"", 0}, err));
    }
    return MT_OK;
}

static mt_status write_description(packer *p, mt_error *err)
{
    const mt_clips *clips = p->clips;
    json_t *names = json_array();
    for (int64_t i = 0; i < clips->class_count; i++)
        json_array_append_new(names, json_string(clips->class_names[i]));
    json_t *description =
        json_pack("{s:O, s:o, s:O, s:b, s:I}", "parts", p->parts, "class_names", names, "bad", p->bad,
                  "of_image_files", clips->is_of_image_files, "checksum", (json_int_t)p->checksum);
    const size_t size = json_dumpb(description, NULL, 0, JSON_COMPACT);
    char *text = size > 0 ? mt_heap_alloc(&p->heap, size, 1, err) : NULL;
    if (text)
        json_dumpb(description, text, size, JSON_COMPACT);
    json_decref(description);
    return text ? mt_packed_add(&p->writer, (mt_bytes){text, size}, err)
                : mt_fail(err, MT_NO_MEMORY, "out of host memory for the packed set's description");
}

static mt_status write_records(packer *p, mt_error *err)
{
    const mt_clips *clips = p->clips;
    MT_TRY(mt_pool_create(&p->pool, p->threads, err));
    for (int64_t i = 0; i < clips->file_count; i++) {
        mt_heap heap = {0};
        const mt_status status = write_pixels(p, &clips->files[i], &heap, err);
        mt_heap_free(&heap);
        MT_TRY(status);
    }
    for (int64_t i = 0; i < clips->file_count; i++)
        MT_TRY(write_integers(p, &clips->files[i], err));
    return write_description(p, err);
}

static const char *name_of(void *owner, int64_t record)
{
    packer *p = owner;
    const mt_collection *all = &p->clips->collection;
    if (record >= all->count)
        return "";
    all->name(all, record, p->name);
    return p->name;
}

mt_status mt_write_clip_pack(const mt_collection *collection, const char *path, int threads,
                             const mt_logger *logger, int64_t *bytes, mt_error *err)
{
    const mt_clips *clips = (const mt_clips *)collection;
    packer p = {clips,
                logger,
                threads,
                .parts = json_array(),
                .bad = json_array(),
                .checksum = clips->images ? 0 : collection->checksum,
                .shown = mt_seconds()};
    mt_status status =
        mt_packed_start(&p.writer, path, MT_CLIP_RECORD_KIND, MT_CLIP_RECORD_VERSION,
                        collection->count + MT_RECORDS_PER_PART * clips->file_count + 1, &p.heap, err);
    if (status == MT_OK)
        status = mt_packed_finish(&p.writer, write_records(&p, err), name_of, &p, err);
    *bytes = (int64_t)p.writer.header.file_bytes;
    json_decref(p.parts);
    json_decref(p.bad);
    mt_pool_destroy(p.pool);
    mt_heap_free(&p.heap);
    return status;
}
