#include "fuzz/targets.h"

#include "checkpoint/checkpoint.h"
#include "data/array_set.h"
#include "data/list_file.h"
#include "data/open.h"
#include "data/sequence_set.h"
#include "format/bytes.h"
#include "format/idx.h"
#include "format/image.h"
#include "format/npy.h"
#include "format/packed.h"
#include "format/series.h"
#include "format/step_table.h"
#include "format/zip.h"
#include "model/prefix_rules.h"
#include "patch_mixer/clip_pack.h"
#include "scene/reader.h"
#include "scene_encoder/crowd.h"
#include "scene_encoder/windows.h"
#include "tokenizer/vocabulary.h"
#include "train/history.h"

#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_MEMBER_BYTES = 1 << 16, MOST_IMAGE_PIXELS = 1 << 20 };

static void require(bool holds)
{
    if (!holds)
        abort();
}

/* Whatever the bytes, the only failure is bad input, with a message. */
static bool accepted(mt_status status, const mt_error *err)
{
    require(status == MT_OK || (status == MT_BAD_INPUT && err->message[0]));
    return status == MT_OK;
}

static const char *as_file(const void *bytes, size_t size)
{
    static int fd = -1;
    static char path[64];
    mt_error err;
    fd = fd < 0 ? memfd_create("fuzz", 0) : fd;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    require(ftruncate(fd, (off_t)size) == 0 && mt_file_write_at(fd, path, bytes, size, 0, &err) == MT_OK);
    return path;
}

/* Exactly as large as asked, so that a sanitizer sees the first byte beyond. */
static void *copy_of(const void *bytes, size_t size)
{
    void *copy = malloc(size ? size : 1);
    require(copy);
    return size ? memcpy(copy, bytes, size) : copy;
}

static void convert(const mt_array *array)
{
    float *values = malloc((size_t)mt_dims_count(&array->dims) * sizeof *values + 1);
    require(values);
    mt_array_to_floats(array, values);
    free(values);
}

bool mt_fuzz_npy(const uint8_t *bytes, size_t size)
{
    mt_array array;
    mt_error err;
    void *copy = copy_of(bytes, size);
    bool ok = accepted(mt_npy_parse(copy, size, &array, &err), &err);
    if (ok)
        convert(&array);
    free(copy);
    return ok;
}

bool mt_fuzz_zip(const uint8_t *bytes, size_t size)
{
    static mt_heap heap;
    static mt_zip zip; /* reused, as a loader's is */
    mt_error err;
    require(heap.newest || mt_zip_init(&zip, &heap, MOST_MEMBER_BYTES, &err) == MT_OK);
    bool ok = accepted(mt_zip_open(&zip, as_file(bytes, size), &err), &err);
    mt_zip_member member;
    for (size_t cursor = 0; mt_zip_next(&zip, &cursor, &member);) {
        mt_bytes contents;
        free(copy_of(member.name.data, member.name.size));
        if (accepted(mt_zip_read(&zip, &member, &contents, &err), &err))
            mt_fuzz_npy(contents.data, contents.size);
    }
    return ok;
}

bool mt_fuzz_safetensors(const uint8_t *bytes, size_t size)
{
    mt_tensor_file *file = NULL;
    mt_error err;
    if (!accepted(mt_tensor_file_open(&file, as_file(bytes, size), &err), &err))
        return false;
    for (int64_t i = 0; i < mt_tensor_file_count(file); i++)
        convert(mt_tensor_file_find(file, mt_tensor_file_name(file, i)));
    mt_progress progress;
    json_t *recipe = NULL;
    accepted(mt_checkpoint_parse(file, &progress, &recipe, &err), &err);
    json_decref(recipe);
    mt_tensor_file_close(file);
    return true;
}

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
        require(mt_scene_allocate(&scene, &heap, &err) == MT_OK);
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
    uint8_t *mended = copy_of(bytes, size);
    mend_checksums(mended, size);
    require(mt_file_list_add(&files, as_file(mended, size), &err) == MT_OK);
    const mt_set_spec spec = {.model_name = "",
                              .model = &config,
                              .key = "",
                              .logger = &(mt_logger){0},
                              .files = &files,
                              .heap = &heap};
    const bool ok = accepted(mt_open_clip_packs(&spec, &clips, &err), &err);
    for (int64_t i = 0; ok && i < clips->collection.count; i++) {
        const mt_clip clip = mt_clips_at(clips, i);
        require(!clips->class_names || clip.label < clips->class_count);
        if (accepted(clips->collection.check(&clips->collection, i, &err), &err))
            mt_array_stored_value(clip.pixels, clip.first + clip.size[MT_TIME] * clip.stride[MT_TIME] - 1);
    }
    mt_heap_free(&heap);
    mt_file_list_free(&files);
    free(mended);
    return ok;
}

/* As mend_checksums, for the chunks of a PNG file. */
static void mend_png(uint8_t *file, size_t size)
{
    for (uint64_t at = 8, length = 0; file[0] == 0x89 && at + 12 <= size; at += length + 12) {
        length = mt_big_endian(file + at, 4);
        if (length > size - at - 12)
            return;
        const uint32_t crc = __builtin_bswap32(libdeflate_crc32(0, file + at + 4, length + 4));
        memcpy(file + at + 8 + length, &crc, sizeof crc);
    }
}

bool mt_fuzz_image(const uint8_t *bytes, size_t size)
{
    const mt_image_form wanted = {3, 5, size % 2 ? 1 : 3, size % 3 ? 1 : 2};
    uint8_t *file = copy_of(bytes, size);
    void *pixels = malloc((size_t)mt_image_bytes(&wanted));
    mt_image_info info;
    mt_error err;
    require(pixels);
    if (size > 0)
        mend_png(file, size);
    const bool ok = accepted(mt_image_describe((mt_bytes){file, size}, &info, &err), &err) &&
                    info.form.height * info.form.width <= MOST_IMAGE_PIXELS &&
                    accepted(mt_image_decode((mt_bytes){file, size}, &wanted, pixels, &err), &err);
    free(pixels);
    free(file);
    return ok;
}

bool mt_fuzz_packed(const uint8_t *bytes, size_t size)
{
    mt_packed *packed = NULL;
    mt_error err;
    uint8_t *mended = copy_of(bytes, size);
    mend_checksums(mended, size);
    bool ok = accepted(mt_packed_open(&packed, as_file(mended, size), &err), &err);
    for (int64_t i = 0; packed && i < (int64_t)packed->header.count; i++) {
        mt_bytes record;
        free(strdup(mt_packed_name(packed, i)));
        if (!accepted(mt_packed_read(packed, i, &record, &err), &err))
            continue;
        void *copy = copy_of(record.data, record.size);
        ok &= accepted(mt_scene_from_record(scene_to_fill(), (mt_bytes){copy, record.size}, &err), &err);
        free(copy);
    }
    mt_packed_close(packed);
    free(mended);
    return ok;
}

bool mt_fuzz_idx(const uint8_t *bytes, size_t size)
{
    mt_heap heap = {0};
    mt_array array;
    mt_error err;
    bool ok = accepted(mt_idx_load(&heap, as_file(bytes, size), &array, &err), &err);
    if (ok)
        convert(&array);
    mt_heap_free(&heap);
    return ok;
}

/* The tree's nearest neighbour must be as near as any in the crowd. */
static void check_nearest(const mt_track_point *ego)
{
    mt_neighbor nearest = {NULL, INFINITY};
    const mt_crowd *crowd = &ego->track->file->crowds[ego->tick];
    mt_find_nearest(ego, 1, &nearest);
    for (int64_t i = 0; i < crowd->count; i++) {
        const double *a = crowd->members[i]->at, *b = ego->at;
        double distance = hypot(hypot(a[0] - b[0], a[1] - b[1]), a[2] - b[2]);
        require(crowd->members[i]->track == ego->track ||
                distance * 1.001 + 1e-150 >= sqrt(nearest.distance));
    }
}

static bool open_tracks(const char *path, const mt_track_config *config, bool only_predicts)
{
    mt_set set;
    mt_error err;
    mt_normalizer normalizer = {false};
    mt_set_spec spec = {&mt_track_format, .model = config, "fuzz", .logger = &(mt_logger){NULL},
                        .only_predicts = only_predicts};
    bool ok = accepted(mt_set_open(&set, path, &spec, &err), &err);
    require(!ok || mt_windows_normalizer(&normalizer, config, &set, &set.heap, &err) == MT_OK);
    for (int64_t i = 0; ok && i < set.count; i++) {
        const mt_source source = mt_set_source(&set, i);
        const float offsets[2 * MT_POSE] = {1, 2};
        mt_prediction_buffer buffer = {.slots = (int32_t[1]){0}, .precise = (double[2 * 2]){0}};
        require(*mt_set_name(&set, i, (char[MT_SAMPLE_NAME_BYTES]){0}));
        require(only_predicts || mt_window_has_future(config, source));
        mt_window_forecast(config, source, &(mt_motion){{0}}, offsets, &buffer);
        check_nearest(((const mt_tracks *)source.collection)->windows[i]);
    }
    mt_set_free(&set);
    return ok;
}

/* The table's fields, row by row, become columns of text in memory. Its size chooses one column to be its
 * very bytes instead, as numbers of some type. */
static void fill_tracks(const uint8_t *bytes, size_t size, const mt_track_config *config)
{
    enum { COLUMNS = 4, MOST_ROWS = 256 };
    static const char *const names[COLUMNS] = {"time", "id", "x", "y"};
    static mt_set set;
    const char *cells[COLUMNS][MOST_ROWS];
    mt_arrays arrays = {0};
    mt_error err;
    const mt_set_spec spec = {&mt_track_format, .model = config, "fuzz", .only_predicts = true};
    char *text = strndup((const char *)bytes, size);
    int64_t fields = 0;
    require(text && (set.kind || mt_reserve_array_set(&set, &spec, 1, &err) == MT_OK));
    for (char *rest = text; rest && fields < (int64_t)COLUMNS * MOST_ROWS; fields++)
        cells[fields % COLUMNS][fields / COLUMNS] = strsep(&rest, "; \t\n");
    for (size_t c = 0; c < COLUMNS; c++) {
        const int64_t rows = mt_min(fields / COLUMNS, (int64_t)size / 8);
        const bool is_text = size % 7 != c;
        const mt_value_type type = is_text ? MT_TYPE_TEXT : (mt_value_type)(1 + size % MT_TYPE_BOOL);
        require(mt_arrays_set(&arrays, names[c], type, 1, &rows, is_text ? (const void *)cells[c] : bytes,
                              &err) == MT_OK);
    }
    accepted(mt_fill_array_set(&set, &spec, &arrays, &err), &err);
    free(text);
    for (int64_t i = 0; i < set.count; i++)
        require(*mt_set_name(&set, i, (char[MT_SAMPLE_NAME_BYTES]){0}));
}

/* The table is read with the default settings. It is then read for prediction, with settings that its size
 * chooses, and with its first line as track_columns if that starts with '#'. Last it is read from memory. */
bool mt_fuzz_tracks(const uint8_t *bytes, size_t size)
{
    static const char *const modes[] = {"auto", "latest", "all"};
    mt_track_config config = {{.agent_num = 2,
                               .static_objects_num = 1,
                               .lane_num = 1,
                               .route_num = 1,
                               .polygon_num = 1,
                               .line_string_num = 1,
                               .time_len = 3,
                               .future_len = 2,
                               .history_steps = 3,
                               .use_ego_history = true}};
    const char *path = as_file(bytes, size);
    bool ok = open_tracks(path, &config, false);
    char columns[64] = "";
    for (size_t i = 1; i < size && i < sizeof columns && *bytes == '#' && bytes[i] != '\n'; i++)
        columns[i - 1] = (char)bytes[i];
    config.track_columns = *columns ? columns : NULL;
    config.track_predict = modes[size % 3];
    config.track_frame_step = size % 5 == 0 ? 20 : 0;
    config.track_max_gap = size % 5 == 1 ? 25 : 0;
    /* Its first line has then been used, and must not serve as a header too. */
    size_t used = *columns ? 1 + strlen(columns) : 0;
    open_tracks(as_file(bytes + used, size - used), &config, true);
    fill_tracks(bytes, size, &config);
    return ok;
}

/* What was encoded must decode, with the right count. */
static void encode_and_decode(const mt_tokenizer *tokenizer, const uint8_t *bytes, size_t size)
{
    enum { VALUES = 48, WIDTH = 4 * VALUES };
    float actions[VALUES];
    int32_t tokens[WIDTH];
    bool mask[WIDTH];
    mt_codec *codec = NULL;
    mt_token_losses losses = {0};
    mt_error err;
    require(mt_codec_create(&codec, tokenizer, 1, VALUES, &(mt_framing){WIDTH}, &err) == MT_OK);
    for (size_t i = 0; i < VALUES; i++)
        actions[i] = (float)(bytes[i % size] % 3) / 10;
    if (accepted(mt_codec_encode(codec, actions, 1, (mt_token_rows){tokens, mask}, &losses, &err), &err)) {
        int64_t count = 0;
        for (int i = 0; i < WIDTH; i++)
            count += mask[i];
        require(mt_codec_decode(codec, tokens, count, false, actions, &losses, &err) == MT_OK);
    }
    for (size_t i = 0; i < WIDTH; i++)
        tokens[i] = bytes[i % size] % 16;
    require(mt_codec_decode(codec, tokens, WIDTH, true, actions, &losses, &err) == MT_OK);
    mt_codec_destroy(codec);
}

/* In the form that a checkpoint keeps. */
bool mt_fuzz_tokenizer(const uint8_t *bytes, size_t size)
{
    json_t *object = NULL;
    mt_tokenizer *tokenizer = NULL;
    mt_error err;
    if (!accepted(mt_json_load_with_nul(as_file(bytes, size), &object, &err), &err) ||
        !accepted(mt_tokenizer_own(&tokenizer, object, &err), &err))
        return false;
    encode_and_decode(tokenizer, bytes, size);
    mt_tokenizer_destroy(tokenizer);
    return true;
}

/* The first line is the key freeze, and the second lr_multipliers. Each rule must decide its own prefix. */
bool mt_fuzz_prefixes(const uint8_t *bytes, size_t size)
{
    char *text = strndup((const char *)bytes, size);
    char *rest = text;
    mt_config config = {.freeze = strsep(&rest, "\n")};
    config.lr_multipliers = strsep(&rest, "\n");
    mt_heap heap = {0};
    mt_prefix_rules rules;
    mt_error err;
    const bool ok = accepted(mt_prefix_rules_parse(&config, &heap, &rules, &err), &err);
    for (const mt_prefix_rule *rule = rules.items; ok && rule < rules.items + rules.count; rule++) {
        require(*rule->prefix && mt_prefix_rule_for(&rules, rule->prefix) == rule);
        require(isfinite(rule->lr_multiplier) &&
                (rule->lr_multiplier > 0) != (strcmp(rule->key, "freeze") == 0));
    }
    mt_heap_free(&heap);
    free(text);
    return ok;
}

/* The rows before any damage must make a chart. */
bool mt_fuzz_log(const uint8_t *bytes, size_t size)
{
    static const mt_model model = {"fuzz", .metrics = {.headlines = "ade constant_velocity_ade"}};
    mt_heap heap = {0};
    mt_history history;
    mt_new_file file;
    mt_error err;
    require(mt_history_open(&history, &model, NULL, &heap, &err) == MT_OK);
    const bool ok = accepted(mt_read_step_table(as_file(bytes, size), history.columns, history.count,
                                                mt_history_add_row, &history, &err),
                             &err);
    require(mt_new_file_open(&file, "/dev/null", &err) == MT_OK);
    require(mt_new_file_finish(&file, mt_history_draw(&history, &file, &err), &err) == MT_OK);
    mt_heap_free(&heap);
    return ok;
}

/* The items are weighed and drawn from, but none is opened. */
bool mt_fuzz_list(const uint8_t *bytes, size_t size)
{
    static const mt_logger silent;
    mt_list_file list = {0};
    mt_mix mix = {0};
    mt_error err;
    int64_t samples = 0;
    const bool ok = accepted(
        mt_list_file_load(&list, as_file(bytes, size), &mt_scene_format(NULL)->filter, &silent, &err), &err);
    for (int64_t i = 0; ok && i < list.paths.count; i++) {
        const int64_t first = mt_mix_begin(&mix);
        const int64_t count = list.items[i].weight > 0 ? 1 + i % 3 : 0;
        samples += count;
        require(mt_mix_add(&mix, count, &err) == MT_OK &&
                mt_mix_weigh(&mix, first, list.items[i].weight, mt_file_list_path(&list.paths, i), &err) ==
                    MT_OK);
    }
    require(samples == 0 || mt_mix_finish(&mix, 1, "list", &silent, &err) == MT_OK);
    for (int64_t draw = 0; samples > 0 && draw < INT64_MAX / 8; draw = 5 * draw + 1) {
        const int64_t index = mt_mix_draw(&mix, draw, draw % 2, 0);
        require(index >= 0 && index < samples);
    }
    mt_mix_free(&mix);
    mt_list_file_free(&list);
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
    uint8_t *mended = copy_of(bytes, size);
    mend_crcs(mended, size);
    require(mt_open_sequence_set(&set, &spec, &err) == MT_OK);
    const bool opens =
        accepted(mt_sequence_set_add(&set, as_file(mended, size), NULL, &marked, &err), &err) &&
        accepted(mt_sequence_set_unpack(&set, &spec, &err), &err);
    bool ok = opens;
    for (int64_t i = 0; opens && i < set.count; i++) {
        mt_source source;
        if (accepted(mt_set_fetch(&set, i, &source, &err), &err))
            free(copy_of(source.record.data, source.record.size));
        else
            ok = false;
    }
    mt_set_free(&set);
    free(mended);
    return ok;
}

static bool load_series(const char *path, mt_series_options options, size_t size)
{
    mt_heap heap = {0};
    mt_series s;
    mt_error err;
    char time[MT_TIME_BYTES];
    const bool ok = accepted(mt_series_load(&heap, path, &options, NULL, 0, &(mt_logger){0}, &s, &err), &err);
    if (ok) {
        int64_t missing = 0;
        require(s.rows >= 1 && s.columns >= 1 && s.rows * s.columns <= 110 * (int64_t)size);
        for (int64_t i = 0; i < s.rows * s.columns; i++) {
            require(!isinf((float)s.values[i]));
            missing += isnan(s.values[i]) != 0;
        }
        require(missing == s.missing_cells + s.gap_rows * s.columns);
        for (int64_t row = 0; row < 10000000; row = 3 * row + 1)
            require(*mt_series_time_text(&s.clock, row, time));
    }
    mt_heap_free(&heap);
    return ok;
}

bool mt_fuzz_series(const uint8_t *bytes, size_t size)
{
    static const mt_series_options others[] = {{.time_column = "none", .decimal_mark = "comma"},
                                               {.time_step = "row", .date_order = "dmy"},
                                               {.time_step = "2h", .repeated_times = "mean"},
                                               {.time_step = "1q", .repeated_times = "last"},
                                               {.time_step = "1b", .repeated_times = "first"},
                                               {.time_step = "0.5", .missing_values = "-999,x"},
                                               {.time_column = "date,time", .ignore_columns = "site"}};
    const char *path = as_file(bytes, size);
    load_series(path, others[size % MT_COUNT(others)], size);
    return load_series(path, (mt_series_options){0}, size);
}
