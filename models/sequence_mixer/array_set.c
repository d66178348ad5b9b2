/* array_set.c - sets of arrays x and y: from files, from a program's memory, or from its source of samples.
 *
 * Nothing is copied or converted here. A source is asked for each sample once at start-up, since the model is
 * sized to its data, and again whenever the sample is read. */
#include "data/array_files.h"
#include "data/buckets.h"
#include "data/ranges.h"
#include "format/array_scan.h"
#include "sequence_mixer/arrays.h"

#include <stdio.h>

/* A predictor's set holds only descriptions of the caller's arrays. */
enum { RESERVED_BYTES = 64 << 10 };

static const mt_array_names names = {
    "sequences",
    {[MT_INPUT_ARRAY] = {"x", "X", "inputs", "sequences", "features", "data", "arr_0"},
     [MT_TARGET_ARRAY] = {"y", "Y", "targets", "target", "labels", "label", "arr_1"}},
    {"logits", "probabilities", "predictions"},
};

/* Sees an array as sequences. Unless it `is_stacked`, it is a single sample, without the first axis. Returns
 * false if it has no values, or not from `least_axes` to 2 axes in a sample. */
static bool view(mt_sequences *s, const mt_file_arrays *arrays, int id, bool is_stacked, int least_axes,
                 const mt_sequence_config *c)
{
    *s = (mt_sequences){arrays->origin[id], arrays->of[id], arrays->is_mapped[id]};
    mt_dims *dims = &s->array.dims;
    const int axes = dims->rank - is_stacked;
    if (axes < least_axes || axes > 2 || mt_dims_count(dims) == 0)
        return false;
    if (!is_stacked)
        *dims = (mt_dims){axes + 1, {1, dims->size[0], dims->size[1]}};
    const int64_t size[] = {dims->size[0], axes > 0 ? dims->size[1] : 1, axes > 1 ? dims->size[2] : 1};
    const int64_t row_major[] = {size[1] * size[2], size[2], 1},
                  column_major[] = {1, size[0], size[0] * size[1]};
    const int64_t *stride = s->array.fortran_order ? column_major : row_major;
    const int rows = axes == 2 && mt_is_choice(c->sequence_axes, "nct") ? 2 : 1, cols = 3 - rows;
    s->rows = size[rows];
    s->cols = size[cols];
    s->sample_stride = stride[0];
    s->row_stride = stride[rows];
    s->col_stride = stride[cols];
    return true;
}

static mt_status view_file(mt_sequence_file *file, const mt_file_arrays *arrays, bool is_stacked,
                           const mt_sequence_config *c, mt_error *err)
{
    char shape[MT_SHAPE_TEXT];
    const char *n = is_stacked ? "n, " : "";
    *file = (mt_sequence_file){.target_hint = arrays->label_hint};
    if (!view(&file->x, arrays, MT_INPUT_ARRAY, is_stacked, 1, c))
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s has shape %s; expected some values as [%stokens, channels] or [%stokens]: reshape it",
            file->x.origin, mt_dims_text(&arrays->of[MT_INPUT_ARRAY].dims, shape), n, n);
    file->count = file->x.array.dims.size[0];
    if (!arrays->origin[MT_TARGET_ARRAY] || (view(&file->y, arrays, MT_TARGET_ARRAY, is_stacked, 0, c) &&
                                             file->y.array.dims.size[0] == file->count))
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s has shape %s; expected one value, a row or [steps, channels] for each of the %lld samples "
        "of %s",
        file->y.origin, mt_dims_text(&arrays->of[MT_TARGET_ARRAY].dims, shape), (long long)file->count,
        file->x.origin);
}

/* Adds a file's targets to a survey. An infinite one is left for the loader to report. */
static void survey_targets(mt_target_survey *s, const mt_sequence_file *file)
{
    const mt_sequences *y = &file->y;
    for (int64_t sample = 0; y->origin && sample < file->count; sample++) {
        double sum = 0;
        for (int64_t row = 0; row < y->rows; row++) {
            for (int64_t col = 0; col < y->cols; col++) {
                const double value = mt_sequence_value(y, sample, row, col);
                sum += value;
                if (!isfinite(value))
                    continue;
                s->least = s->known == 0 || value < s->least ? value : s->least;
                s->most = s->known == 0 || value > s->most ? value : s->most;
                s->has_fractions |= value != floor(value);
                s->known++;
            }
        }
        s->has_other_sums |= sum != 1 && !isnan(sum);
    }
}

/* x and y have a sum each, so that a source's samples give the checksum of the same samples stacked. */
static void add_to_checksum(mt_sequence_set *set, const mt_sequence_file *file)
{
    float least, most;
    mt_array_scan(&file->x.array, false, &set->x_checksum, &least, &most);
    if (file->y.origin)
        mt_array_scan(&file->y.array, false, &set->y_checksum, &least, &most);
    set->collection.checksum = mt_draw(set->x_checksum, set->y_checksum);
}

static const mt_sequence_file *file_of(const mt_sequence_set *set, int64_t index)
{
    const int64_t found = mt_find_range(&set->files->first, sizeof *set->files, set->file_count, index);
    return &set->files[found];
}

static void name_sample(const mt_collection *collection, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    const mt_sequence_file *file = file_of((const mt_sequence_set *)collection, index);
    snprintf(room, MT_SAMPLE_NAME_BYTES, "%s[%lld]", mt_path_for_name(file->x.origin),
             (long long)(index - file->first));
}

static mt_status check_mapped(const mt_collection *collection, int64_t index, mt_error *err)
{
    const mt_sequence_file *file = file_of((const mt_sequence_set *)collection, index);
    const mt_sequences *x = &file->x, *y = &file->y;
    if (x->is_mapped)
        MT_TRY(mt_check_mapped(&x->array, index - file->first, x->sample_stride, err));
    if (y->is_mapped && mt_check_mapped(&y->array, index - file->first, y->sample_stride, err) != MT_OK)
        return mt_error_prefix(err, "its target in %s", y->origin);
    return MT_OK;
}

static mt_status start_set(mt_sequence_set **set, const mt_set_spec *spec, int64_t files, mt_error *err)
{
    MT_NEW(spec->heap, *set, 1, err);
    MT_NEW(spec->heap, (*set)->files, files, err);
    (*set)->collection.name = name_sample;
    (*set)->collection.check = check_mapped;
    (*set)->spec = *spec;
    return MT_OK;
}

/* Counts in the set's next file, which has been filled in. */
static mt_status add_next_file(mt_sequence_set *set, const mt_set_spec *spec, mt_error *err)
{
    mt_sequence_file *file = &set->files[set->file_count++];
    if (!file->y.origin && spec->is_for_training)
        return mt_fail(err, MT_BAD_INPUT, "%s has no targets to train on; expected %s", file->x.origin,
                       file->target_hint);
    if (set->file_count <= MT_FILES_INTRODUCED)
        mt_log(spec->logger, "%s: %s: %lld samples: tokens %lld, channels %lld", spec->key, file->x.origin,
               (long long)file->count, (long long)file->x.rows, (long long)file->x.cols);
    if (!file->y.origin && !spec->only_predicts)
        mt_log(spec->logger, "%s has no targets, so no figure counts it; they would be %s", file->x.origin,
               file->target_hint);
    file->first = set->collection.count;
    set->collection.count += file->count;
    return MT_OK;
}

static mt_status take_arrays(mt_sequence_set *set, const mt_set_spec *spec, const mt_file_arrays *arrays,
                             bool is_stacked, mt_error *err)
{
    mt_sequence_file *file = &set->files[set->file_count];
    MT_TRY(view_file(file, arrays, is_stacked, spec->model, err));
    survey_targets(&file->survey, file);
    if (spec->most_samples == 0) /* a predictor has no run to recognise its data */
        add_to_checksum(set, file);
    return add_next_file(set, spec, err);
}

/* In prediction, x is one sample if it suits the model that way and not as several. */
static bool is_one_sample(const mt_file_arrays *arrays, const mt_set_spec *spec)
{
    const mt_sequence_config *c = spec->model;
    bool suits[2];
    for (int is_stacked = 0; is_stacked < 2; is_stacked++) {
        mt_sequences x;
        suits[is_stacked] = view(&x, arrays, MT_INPUT_ARRAY, is_stacked, 1, c) && x.rows == c->num_tokens &&
                            x.cols == c->in_channels;
    }
    return spec->only_predicts && suits[false] && !suits[true];
}

static mt_status take_file(void *set, const mt_set_spec *spec, const mt_file_arrays *arrays, mt_error *err)
{
    mt_collection *all = set;
    for (int id = MT_INPUT_ARRAY; id <= MT_TARGET_ARRAY; id++)
        all->host_bytes += arrays->origin[id] && !arrays->is_mapped[id] ? mt_array_bytes(&arrays->of[id]) : 0;
    all->loading_bytes = mt_max(all->loading_bytes, arrays->loading_bytes);
    return take_arrays(set, spec, arrays, !is_one_sample(arrays, spec), err);
}

static mt_status collect_files(const mt_set_spec *spec, const mt_collection **out, mt_error *err)
{
    mt_sequence_set *set;
    MT_TRY(start_set(&set, spec, spec->files->count, err));
    MT_TRY(mt_take_array_files(&names, spec, take_file, set, err));
    *out = &set->collection;
    return MT_OK;
}

static mt_status view_sample(const mt_sequence_set *set, const mt_arrays *sample, mt_sequence_file *out,
                             mt_error *err)
{
    mt_file_arrays arrays;
    MT_TRY(mt_find_arrays(&names, &set->spec, sample, &arrays, err));
    return view_file(out, &arrays, false, set->spec.model, err);
}

static mt_status check_alike(const mt_sequences *s, const mt_sequences *first, const char *name,
                             mt_error *err)
{
    if (s->rows == first->rows && s->cols == first->cols)
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s has %lld by %lld values, but %lld by %lld in the first sample: give samples of one shape", name,
        (long long)s->rows, (long long)s->cols, (long long)first->rows, (long long)first->cols);
}

mt_status mt_find_sequence(const mt_sequence_set *set, int64_t *index, mt_arrays *room, mt_sequence_file *out,
                           mt_error *err)
{
    const mt_arrays *sample = NULL;
    if (!set->source) {
        *out = *file_of(set, *index);
        *index -= out->first;
        return MT_OK;
    }
    MT_TRY(mt_memory_sample(set->source, *index, room, &sample, err));
    MT_TRY(view_sample(set, sample, out, err));
    *index = 0;
    MT_TRY(check_alike(&out->x, &set->files->x, "x", err));
    return check_alike(&out->y, &set->files->y, "y", err);
}

/* Describes the set's one file by sample `index`. `kept` gets that sample's list, which holds the names. */
static mt_status describe_source(mt_sequence_set *set, int64_t index, mt_arrays *room, mt_arrays *kept,
                                 mt_error *err)
{
    const mt_arrays *sample = NULL;
    MT_TRY(mt_memory_sample(set->source, index, room, &sample, err));
    mt_arrays_copy(kept, sample);
    MT_TRY(view_sample(set, kept, set->files, err));
    mt_sequence_file *file = set->files;
    file->count = file->x.array.dims.size[0] = file->y.array.dims.size[0] = set->source->count;
    file->x.array.data = file->y.array.data = NULL;
    return MT_OK;
}

/* A bad sample is left for the loader to report. */
static mt_status take_source(mt_sequence_set *set, const mt_set_spec *spec, mt_error *err)
{
    const int64_t count = spec->in_memory->count;
    mt_arrays *lists;
    MT_NEW(spec->heap, lists, 2, err);
    set->source = spec->in_memory;
    int64_t index = 0;
    for (; describe_source(set, index, &lists[0], &lists[1], err) != MT_OK; index++) {
        if (mt_error_prefix(err, "sample %lld", (long long)index) != MT_BAD_INPUT)
            return err->status;
        if (index + 1 == mt_min(count, MT_SURVEY_SAMPLES))
            return mt_error_prefix(err, "all %lld samples tried are bad; the last", (long long)index + 1);
    }
    for (; index < count; index++) {
        mt_sequence_file one;
        if (mt_find_sequence(set, &(int64_t){index}, &lists[0], &one, err) == MT_OK) {
            survey_targets(&set->files->survey, &one);
            add_to_checksum(set, &one);
        } else if (mt_error_prefix(err, "sample %lld", (long long)index) != MT_BAD_INPUT) {
            return err->status;
        }
    }
    return add_next_file(set, spec, err);
}

static mt_status take_callers_arrays(mt_sequence_set *set, const mt_set_spec *spec, mt_error *err)
{
    mt_file_arrays arrays;
    MT_TRY(mt_find_arrays(&names, spec, &spec->in_memory->arrays, &arrays, err));
    MT_TRY(take_arrays(set, spec, &arrays, !is_one_sample(&arrays, spec), err));
    return spec->most_samples > 0 ? mt_check_sequences_fit(spec->model, set->files, err) : MT_OK;
}

static mt_status collect_from_memory(const mt_set_spec *spec, const mt_collection **out, mt_error *err)
{
    mt_sequence_set *set;
    MT_TRY(start_set(&set, spec, 1, err));
    MT_TRY(spec->in_memory->source ? take_source(set, spec, err) : take_callers_arrays(set, spec, err));
    *out = &set->collection;
    return MT_OK;
}

static int64_t reserved_bytes(const void *model, int64_t most_samples)
{
    (void)model;
    (void)most_samples;
    return RESERVED_BYTES;
}

static bool is_sequence_file(const char *path)
{
    return mt_is_array_file(&names, path);
}

const mt_data_format mt_sequence_arrays_format = {{".npz or .npy", is_sequence_file},
                                                  collect_files,
                                                  .has_splits = true,
                                                  .arrays = {.collect = collect_from_memory, reserved_bytes}};
