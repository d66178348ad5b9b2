#include "scene/reader.h"

#include "scene/statistics.h"

#include <fnmatch.h>

static bool is_scene_file(const char *path)
{
    return fnmatch("*.npz", path, FNM_CASEFOLD) == 0;
}

static mt_status count_stacked(const mt_set_spec *spec, const mt_arrays *arrays, int64_t *count,
                               mt_error *err)
{
    const mt_scene form = mt_scene_form(spec->model);
    return mt_scene_count_stacked(&form, arrays, spec->only_predicts, count, err);
}

static const char *array_name(int number)
{
    return number < MT_SCENE_ARRAYS ? mt_scene_form(&(mt_scene_config){0}).arrays[number].name : NULL;
}

static mt_status open_plain_reader(const void *model, mt_heap *heap, void **reader, mt_error *err)
{
    return mt_scene_reader_open(model, 0, heap, reader, err);
}

static mt_status add_to_statistics(void *reader, mt_source source, double *sums, mt_error *err)
{
    mt_scene_reader *r = reader;
    MT_TRY(mt_scene_reader_load(r, source, err));
    mt_scene_add_to_sums(&r->scene, sums);
    return MT_OK;
}

const mt_data_format *mt_scene_format(const void *model)
{
    static const mt_sample_reader plain_reader = {NULL, open_plain_reader, mt_scene_reader_close};
    static const mt_sequence_format sequences = {MT_FRAME_NUMBERS, array_name};
    static const mt_statistics statistics = {MT_SCENE_SUMS, add_to_statistics, mt_normalization_of_sums,
                                             "lanes"};
    static const mt_data_format format = {{".npz", is_scene_file, "is_skipped"},
                                          .arrays = {count_stacked, "ego_agent_past"},
                                          .plain_reader = &plain_reader,
                                          .sequences = &sequences,
                                          .statistics = &statistics};
    (void)model;
    return &format;
}

int64_t mt_scene_reader_bytes(const void *model)
{
    mt_scene form = mt_scene_form(model);
    size_t largest = (size_t)mt_scene_most_values(&form) * sizeof(double); /* a file may hold float64 */
    return mt_scene_bytes(&form) + (int64_t)mt_npz_host_bytes(largest);
}

mt_status mt_scene_reader_open(const void *model, size_t scratch_bytes, mt_heap *heap, void **reader,
                               mt_error *err)
{
    mt_scene_reader *r;
    MT_NEW(heap, r, 1, err);
    r->model = model;
    r->scene = mt_scene_form(model);
    MT_TRY(mt_scene_allocate(&r->scene, heap, err));
    r->scratch = mt_heap_alloc(heap, 1, scratch_bytes, err);
    if (!r->scratch)
        return MT_NO_MEMORY;
    MT_TRY(mt_npz_create(&r->npz, mt_scene_largest_member(&r->scene), err));
    *reader = r;
    return MT_OK;
}

void mt_scene_reader_close(void *reader)
{
    mt_npz_destroy(((mt_scene_reader *)reader)->npz);
}

mt_status mt_scene_reader_load(mt_scene_reader *r, mt_source source, mt_error *err)
{
    r->scene.lacks_future = false;
    if (source.record.data)
        return mt_scene_from_record(&r->scene, source.record, err);
    if (source.path)
        return mt_scene_read(&r->scene, r->npz, source.path, source.only_predicts, err);
    if (source.in_memory) {
        const mt_arrays *arrays = NULL;
        MT_TRY(mt_memory_sample(source.in_memory, source.index, &r->arrays, &arrays, err));
        return mt_scene_take(&r->scene, arrays, source.only_predicts, err);
    }
    mt_scene_generate(&r->scene, source.seed, source.index);
    return MT_OK;
}

mt_status mt_scene_blame(mt_source source, mt_error *err)
{
    return source.path ? mt_error_prefix(err, "%s", source.path) : err->status;
}

static int64_t record_bytes(const void *model)
{
    mt_scene form = mt_scene_form(model);
    return mt_scene_record_most_bytes(&form);
}

static mt_status write_record(void *reader, mt_source source, void *record, int64_t *bytes, mt_error *err)
{
    mt_scene_reader *r = reader;
    MT_TRY(mt_scene_reader_load(r, source, err));
    *bytes = mt_scene_to_record(&r->scene, record);
    return MT_OK;
}

const mt_record_format mt_scene_records = {MT_SCENE_RECORD_KIND, MT_SCENE_RECORD_VERSION, record_bytes,
                                           write_record};

mt_status mt_scene_reader_plot(void *reader, mt_source source, const mt_prediction *prediction, mt_svg *svg,
                               mt_error *err)
{
    mt_scene_reader *r = reader;
    MT_TRY(mt_scene_reader_load(r, source, err));
    mt_scene_plot(&r->scene, prediction, (mt_plot_scale){1, "m", true}, svg);
    return MT_OK;
}
