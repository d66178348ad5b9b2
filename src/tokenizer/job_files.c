/* job_files.c - the files that `trainer tokenize` reads and writes. */
#include "format/npy.h"
#include "format/npz.h"
#include "format/npz_write.h"
#include "tokenizer/job.h"
#include "tokenizer/vocabulary.h"

#include <fnmatch.h>

static bool is_archive(const char *path)
{
    return fnmatch("*.npz", path, FNM_CASEFOLD) == 0;
}

/* Replaces the job's actions, one recording of `length` steps, by the chunks that it holds. */
static mt_status cut_recording(mt_tokenize_job *job, int64_t length, mt_error *err)
{
    const mt_tokenize_config *c = &job->config;
    const float *recording = job->actions;
    job->steps = c->time_horizon;
    if (job->steps == 0 || job->steps > length)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: has shape [%lld, %lld], which is one recording: give --time_horizon STEPS, up to %lld, to "
            "cut it into chunks, or save [chunks, steps, dims]",
            c->in, (long long)length, (long long)job->dims, (long long)length);
    job->chunks = (length - job->steps) / c->chunk_stride + 1;
    job->is_recording = true;
    job->unused_steps = length - job->steps - (job->chunks - 1) * mt_min(c->chunk_stride, job->steps);
    const int64_t size = job->steps * job->dims;
    MT_NEW(&job->heap, job->actions, job->chunks * size, err);
    for (int64_t chunk = 0; chunk < job->chunks; chunk++)
        memcpy(job->actions + chunk * size, recording + chunk * c->chunk_stride * job->dims,
               (size_t)size * sizeof(float));
    return MT_OK;
}

static mt_status take_actions(mt_tokenize_job *job, const mt_array *array, mt_error *err)
{
    char shape[MT_SHAPE_TEXT];
    const mt_tokenize_config *c = &job->config;
    const mt_dims *dims = &array->dims;
    if (dims->rank < 2 || dims->rank > 3 || mt_dims_count(dims) == 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: has shape %s; expected some actions [chunks, steps, dims]",
                       c->in, mt_dims_text(dims, shape));
    job->chunks = dims->size[0];
    job->steps = dims->size[1];
    job->dims = dims->size[dims->rank - 1];
    if ((c->action_dim && c->action_dim != job->dims) ||
        (c->time_horizon && dims->rank == 3 && c->time_horizon != job->steps))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: has shape %s, but time_horizon is %lld and action_dim %lld: leave those out",
                       c->in, mt_dims_text(dims, shape), (long long)c->time_horizon,
                       (long long)c->action_dim);
    MT_NEW(&job->heap, job->actions, mt_dims_count(dims), err);
    mt_array_to_floats(array, job->actions);
    return dims->rank == 3 ? MT_OK : cut_recording(job, dims->size[0], err);
}

mt_status mt_tokenize_read_actions(mt_tokenize_job *job, mt_error *err)
{
    const char *path = job->config.in;
    mt_heap scratch = {0};
    mt_npz *npz = NULL;
    mt_array array = {0};
    mt_status status =
        is_archive(path) ? mt_npz_create_for(&npz, path, err) : mt_npy_load(&scratch, path, &array, err);
    if (status == MT_OK && npz)
        status = mt_npz_load(
            npz, mt_npz_has(npz, "arr_0") && !mt_npz_has(npz, "actions") ? "arr_0" : "actions", &array, err);
    if (status == MT_OK)
        status = take_actions(job, &array, err);
    mt_npz_destroy(npz);
    mt_heap_free(&scratch);
    return status;
}

static mt_status take_json(mt_tokenize_job *job, const json_t *file, mt_error *err)
{
    const json_t *rows = json_is_array(file) ? file : json_object_get(file, "ids");
    int64_t count = 0;
    job->chunks = (int64_t)json_array_size(rows);
    for (size_t chunk = 0; chunk < json_array_size(rows); chunk++)
        count += (int64_t)json_array_size(json_array_get(rows, chunk));
    MT_NEW(&job->heap, job->ids, count, err);
    MT_NEW(&job->heap, job->starts, job->chunks + 1, err);
    bool is_good = job->chunks > 0;
    for (int64_t chunk = 0, at = 0; is_good && chunk < job->chunks; job->starts[++chunk] = at) {
        const json_t *row = json_array_get(rows, (size_t)chunk);
        is_good = json_is_array(row);
        for (size_t i = 0; i < json_array_size(row); i++) {
            const json_t *id = json_array_get(row, i);
            if (!json_is_integer(id) || json_integer_value(id) != (int32_t)json_integer_value(id))
                return mt_fail(err, MT_BAD_INPUT,
                               "%s: item %zu of chunk %lld is no id; expected a whole number of 32 bits",
                               job->config.in, i, (long long)chunk);
            job->ids[at++] = (int32_t)json_integer_value(id);
        }
    }
    return is_good
               ? MT_OK
               : mt_fail(err, MT_BAD_INPUT,
                         "%s: expected {\"ids\": [[...], ...]}, with a list for each chunk", job->config.in);
}

/* Loads an array of int32 or bool as int32. A size of -1 in `wanted` accepts any size, and is replaced by
 * it. */
static mt_status load_integers(mt_tokenize_job *job, mt_npz *npz, const char *name, mt_dims *wanted,
                               int32_t **out, mt_error *err)
{
    char shape[MT_SHAPE_TEXT];
    mt_array array;
    MT_TRY(mt_npz_load(npz, name, &array, err));
    for (int axis = 0; axis < wanted->rank && axis < array.dims.rank; axis++)
        wanted->size[axis] = wanted->size[axis] < 0 ? array.dims.size[axis] : wanted->size[axis];
    const int64_t count = mt_dims_count(&array.dims);
    bool is_ours = array.kind == MT_KIND_BOOL ||
                   (array.kind == MT_KIND_INT && array.item_bytes == sizeof **out && !array.big_endian);
    if (!mt_dims_equal(&array.dims, wanted) || count == 0 || !is_ours || array.fortran_order)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: %s, of shape %s, is not as `tokenize --out` writes it: give that file, or the ids as JSON",
            job->config.in, name, mt_dims_text(&array.dims, shape));
    MT_NEW(&job->heap, *out, count, err);
    for (int64_t i = 0; array.kind == MT_KIND_BOOL && i < count; i++)
        (*out)[i] = ((const uint8_t *)array.data)[i];
    if (array.kind != MT_KIND_BOOL)
        memcpy(*out, array.data, (size_t)count * sizeof **out);
    return MT_OK;
}

static mt_status take_archive(mt_tokenize_job *job, mt_npz *npz, mt_error *err)
{
    mt_dims rows = {2, {-1, -1}};
    int32_t *is_code = NULL;
    int32_t *shape = NULL;
    int32_t *mirror = NULL;
    MT_TRY(load_integers(job, npz, "tokens", &rows, &job->ids, err));
    MT_TRY(load_integers(job, npz, "code_mask", &rows, &is_code, err));
    MT_TRY(load_integers(job, npz, "chunk_shape", &(mt_dims){1, {2}}, &shape, err));
    MT_TRY(load_integers(job, npz, "token_of_id_0", &(mt_dims){0}, &mirror, err));
    const mt_tokenize_config *c = &job->config;
    if ((c->time_horizon && c->time_horizon != shape[0]) || (c->action_dim && c->action_dim != shape[1]))
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: has chunks of [%d, %d], but time_horizon is %lld and action_dim %lld: leave those out",
            c->in, shape[0], shape[1], (long long)c->time_horizon, (long long)c->action_dim);
    job->chunks = rows.size[0];
    job->steps = shape[0];
    job->dims = shape[1];
    MT_NEW(&job->heap, job->starts, job->chunks + 1, err);
    for (int64_t chunk = 0, at = 0; chunk < job->chunks; job->starts[++chunk] = at)
        for (int64_t i = chunk * rows.size[1]; i < (chunk + 1) * rows.size[1]; i++)
            if (is_code[i])
                job->ids[at++] = *mirror ? (int32_t)((int64_t)*mirror - job->ids[i]) : job->ids[i];
    return MT_OK;
}

mt_status mt_tokenize_read_ids(mt_tokenize_job *job, mt_error *err)
{
    const mt_tokenize_config *c = &job->config;
    mt_npz *npz = NULL;
    json_t *file = NULL;
    job->steps = job->tokenizer->time_horizon;
    job->dims = job->tokenizer->action_dim;
    mt_status status =
        is_archive(c->in) ? mt_npz_create_for(&npz, c->in, err) : mt_json_load(c->in, &file, err);
    if (status == MT_OK)
        status = npz ? take_archive(job, npz, err) : take_json(job, file, err);
    mt_npz_destroy(npz);
    json_decref(file);
    job->steps = c->time_horizon ? c->time_horizon : job->steps;
    job->dims = c->action_dim ? c->action_dim : job->dims;
    if (status == MT_OK && (job->steps == 0 || job->dims == 0))
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: ids do not tell a chunk's shape, nor does %s: give --time_horizon and --action_dim", c->in,
            c->tokenizer_path);
    return status;
}

typedef struct named_array {
    const char *name, *type;
    mt_dims dims;
    const void *values;
    size_t item_bytes;
} named_array;

static mt_status add_arrays(mt_npz_writer *writer, const named_array *arrays, int count, mt_error *err)
{
    for (const named_array *a = arrays; a < arrays + count; a++) {
        MT_TRY(mt_npz_begin_array(writer, a->name, err));
        MT_TRY(mt_npz_add_values(writer, a->values, (size_t)mt_dims_count(&a->dims) * a->item_bytes, err));
        MT_TRY(mt_npz_end_array(writer, a->type, a->dims, err));
    }
    return MT_OK;
}

static mt_status write_arrays(const char *path, const named_array *arrays, int count, mt_error *err)
{
    mt_npz_writer writer;
    MT_TRY(mt_npz_start(&writer, path, err));
    return mt_npz_finish(&writer, add_arrays(&writer, arrays, count, err), err);
}

mt_status mt_tokenize_write_tokens(const mt_tokenize_job *job, const mt_framing *framing, mt_token_rows rows,
                                   mt_error *err)
{
    const mt_dims dims = {2, {job->chunks, framing->max_tokens}};
    const int32_t shape[] = {(int32_t)job->steps, (int32_t)job->dims};
    const int32_t mirror = framing->lm_vocab_size ? (int32_t)(framing->lm_vocab_size - 1 - framing->skip) : 0;
    const named_array arrays[] = {{"tokens", "<i4", dims, rows.tokens, sizeof *rows.tokens},
                                  {"mask", "|b1", dims, rows.mask, sizeof(bool)},
                                  {"code_mask", "|b1", dims, rows.code_mask, sizeof(bool)},
                                  {"chunk_shape", "<i4", {1, {2}}, shape, sizeof *shape},
                                  {"token_of_id_0", "<i4", {0}, &mirror, sizeof mirror}};
    return write_arrays(job->out, arrays, MT_COUNT(arrays), err);
}

mt_status mt_tokenize_write_actions(const mt_tokenize_job *job, mt_error *err)
{
    const named_array actions = {
        "actions", "<f4", {3, {job->chunks, job->steps, job->dims}}, job->actions, sizeof(float)};
    return write_arrays(job->out, &actions, 1, err);
}
