/* packs.c - the fuzz targets for files that hold many samples: packed sets and sequences of scenes. */
#include "fuzz/common.h"
#include "fuzz/targets.h"

#include "data/open.h"
#include "data/sequence_set.h"
#include "format/bytes.h"
#include "format/packed.h"
#include "patch_mixer/clip_pack.h"
#include "scene/reader.h"

#include <libdeflate.h>
#include <stdlib.h>

/* Otherwise hardly any change would get past the checksums. */
static void mend_checksums(uint8_t *file, size_t size)
{
    mt_packed_header h;
    if (size < sizeof h)
        return;
    memcpy(&h, file, sizeof h);
    h.file_bytes = size;
    for (uint64_t i = 0, at = h.index_offset; i < h.count && at <= size - sizeof(mt_packed_entry); i++) {
        mt_packed_entry entry;
        memcpy(&entry, file + at, sizeof entry);
        if (entry.offset <= size && entry.bytes <= size - entry.offset)
            entry.checksum = libdeflate_crc32(0, file + entry.offset, entry.bytes);
        memcpy(file + at, &entry, sizeof entry);
        at += sizeof entry;
    }
    if (h.index_offset <= size)
        h.index_checksum = libdeflate_crc32(0, file + h.index_offset, size - h.index_offset);
    h.checksum = libdeflate_crc32(0, &h, offsetof(mt_packed_header, checksum));
    memcpy(file, &h, sizeof h);
}

/* The sizes of tests/fixtures/case. */
static mt_scene *scene_to_fill(void)
{
    static const mt_scene_config config = {.agent_num = 11,
                                           .static_objects_num = 5,
                                           .lane_num = 41,
                                           .route_num = 7,
                                           .polygon_num = 3,
                                           .line_string_num = 15,
                                           .time_len = 31,
                                           .future_len = 80,
                                           .lane_len = 20,
                                           .route_len = 20,
                                           .polygon_len = 40,
                                           .line_string_len = 20};
    static mt_heap heap;
    static mt_scene scene;
    mt_error err;
    if (!heap.newest) {
        scene = mt_scene_form(&config);
        fuzz_require(mt_scene_allocate(&scene, &heap, &err) == MT_OK);
    }
    return &scene;
}

/* Each sample that passes its check is read, to its last value. */
bool mt_fuzz_image_pack(const uint8_t *bytes, size_t size)
{
    static const mt_patch_config config = {.patch_size = 1, .image_axes = "auto"};
    mt_heap heap = {0};
    mt_file_list files = {0};
    mt_clips *clips = NULL;
    mt_error err;
    uint8_t *mended = fuzz_copy_of(bytes, size);
    mend_checksums(mended, size);
    fuzz_require(mt_file_list_add(&files, fuzz_as_file(mended, size), &err) == MT_OK);
    const mt_set_spec spec = {.model_name = "",
                              .model = &config,
                              .key = "",
                              .logger = &(mt_logger){0},
                              .files = &files,
                              .heap = &heap};
    const bool ok = fuzz_accepted(mt_open_clip_packs(&spec, &clips, &err), &err);
    for (int64_t i = 0; ok && i < clips->collection.count; i++) {
        const mt_clip clip = mt_clips_at(clips, i);
        fuzz_require(!clips->class_names || clip.label < clips->class_count);
        if (fuzz_accepted(clips->collection.check(&clips->collection, i, &err), &err))
            mt_array_stored_value(clip.pixels, clip.first + clip.size[MT_TIME] * clip.stride[MT_TIME] - 1);
    }
    mt_heap_free(&heap);
    mt_file_list_free(&files);
    free(mended);
    return ok;
}

bool mt_fuzz_packed(const uint8_t *bytes, size_t size)
{
    mt_packed *packed = NULL;
    mt_error err;
    uint8_t *mended = fuzz_copy_of(bytes, size);
    mend_checksums(mended, size);
    bool ok = fuzz_accepted(mt_packed_open(&packed, fuzz_as_file(mended, size), &err), &err);
    for (int64_t i = 0; packed && i < (int64_t)packed->header.count; i++) {
        mt_bytes record;
        free(strdup(mt_packed_name(packed, i)));
        if (!fuzz_accepted(mt_packed_read(packed, i, &record, &err), &err))
            continue;
        void *copy = fuzz_copy_of(record.data, record.size);
        ok &= fuzz_accepted(mt_scene_from_record(scene_to_fill(), (mt_bytes){copy, record.size}, &err), &err);
        free(copy);
    }
    mt_packed_close(packed);
    free(mended);
    return ok;
}

/* Gives each uncompressed member of an archive its right CRC, so that damage reaches the arrays. */
static void mend_crcs(uint8_t *bytes, size_t size)
{
    enum { LOCAL_BYTES = 30, ENTRY_BYTES = 46 };
    for (uint8_t *entry = bytes; (entry = memmem(entry, (size_t)(bytes + size - entry), "PK\1\2", 4));
         entry++) {
        if (bytes + size - entry < ENTRY_BYTES || mt_little_endian(entry + 42, 4) + LOCAL_BYTES > size)
            return;
        const uint8_t *local = bytes + mt_little_endian(entry + 42, 4);
        const uint64_t start = (uint64_t)(local - bytes) + LOCAL_BYTES + mt_little_endian(local + 26, 2) +
                               mt_little_endian(local + 28, 2);
        const uint64_t length = mt_little_endian(entry + 24, 4);
        if (start + length <= size)
            memcpy(entry + 16, &(uint32_t){libdeflate_crc32(0, bytes + start, length)}, sizeof(uint32_t));
    }
}

/* For the sizes of tests/format/data/sequence.npz. */
bool mt_fuzz_sequence(const uint8_t *bytes, size_t size)
{
    static const mt_scene_config config = {.agent_num = 1,
                                           .static_objects_num = 1,
                                           .lane_num = 1,
                                           .route_num = 1,
                                           .polygon_num = 1,
                                           .line_string_num = 1,
                                           .time_len = 2,
                                           .future_len = 2,
                                           .lane_len = 2,
                                           .route_len = 2,
                                           .polygon_len = 2,
                                           .line_string_len = 2};
    const mt_set_spec spec = {mt_scene_format(NULL), &mt_scene_records, .model = &config, .key = "set",
                              .logger = &(mt_logger){0}};
    mt_set set = {0};
    mt_error err;
    int64_t marked = 0;
    uint8_t *mended = fuzz_copy_of(bytes, size);
    mend_crcs(mended, size);
    fuzz_require(mt_open_sequence_set(&set, &spec, &err) == MT_OK);
    const bool opens =
        fuzz_accepted(mt_sequence_set_add(&set, fuzz_as_file(mended, size), NULL, &marked, &err), &err) &&
        fuzz_accepted(mt_sequence_set_unpack(&set, &spec, &err), &err);
    bool ok = opens;
    for (int64_t i = 0; opens && i < set.count; i++) {
        mt_source source;
        if (fuzz_accepted(mt_set_fetch(&set, i, &source, &err), &err))
            free(fuzz_copy_of(source.record.data, source.record.size));
        else
            ok = false;
    }
    mt_set_free(&set);
    free(mended);
    return ok;
}
