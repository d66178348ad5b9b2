#include "commands/predict_npz.h"

#include "base/numeric.h"
#include "format/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { COPY_BYTES = 1 << 16 };

/* NumPy's names for the types of number that outputs have. */
static const char *const type_names[MT_TYPE_TEXT] = {
    [MT_TYPE_FLOAT32] = "<f4", [MT_TYPE_FLOAT64] = "<f8", [MT_TYPE_INT32] = "<i4", [MT_TYPE_INT64] = "<i8"};

mt_status mt_npz_predictions_start(mt_npz_predictions *f, const char *path, mt_error *err)
{
    f->count = 0;
    return mt_npz_start(&f->npz, path, err);
}

static mt_status fail(const mt_npz_predictions *f, mt_error *err)
{
    return mt_fail_to_write(f->npz.file.path, "write", errno, err);
}

static mt_status open_nameless(const mt_npz_predictions *f, FILE **out, mt_error *err)
{
    char path[MT_PATH_MAX + sizeof ".XXXXXX"];
    snprintf(path, sizeof path, "%s.XXXXXX", f->npz.file.path);
    const int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return fail(f, err);
    unlink(path);
    *out = fdopen(fd, "w+");
    if (*out)
        return MT_OK;
    const mt_status status = fail(f, err);
    close(fd);
    return status;
}

/* Only a figure can be new after the first samples, if all of those were skipped. They get NaN. */
static mt_status begin_array(mt_npz_predictions *f, const mt_named_array *part, int64_t samples_before,
                             mt_error *err)
{
    mt_joined_array *array = &f->arrays[f->count++];
    *array = (mt_joined_array){.type = part->type, .dims = {part->rank}, .longest = 1};
    snprintf(array->name, sizeof array->name, "%s", part->name);
    memcpy(array->dims.size, part->shape, (size_t)part->rank * sizeof *part->shape);
    array->dims.size[0] = samples_before;
    if (array == f->arrays)
        return mt_npz_begin_array(&f->npz, array->name, err);
    MT_TRY(open_nameless(f, &array->waiting, err));
    for (int64_t i = 0; i < samples_before; i++)
        fwrite(&(double){NAN}, sizeof(double), 1, array->waiting);
    return MT_OK;
}

static mt_status append(mt_npz_predictions *f, mt_joined_array *array, const mt_arrays *outputs,
                        mt_error *err)
{
    const mt_named_array *part = mt_arrays_find(outputs, array->name);
    const mt_array *numbers = mt_arrays_numbers(outputs, array->name);
    array->dims.size[0] += part->shape[0];
    if (!array->waiting)
        return mt_npz_add_values(&f->npz, part->data, (size_t)mt_array_bytes(numbers), err);
    if (numbers)
        fwrite(part->data, 1, (size_t)mt_array_bytes(numbers), array->waiting);
    for (int64_t i = 0; !numbers && i < part->shape[0]; i++) {
        const char *text = ((const char *const *)part->data)[i];
        const size_t length = strnlen(text, MT_PATH_MAX);
        array->longest = mt_max(array->longest, (int64_t)length);
        fwrite(text, 1, length, array->waiting);
        fputc('\0', array->waiting);
    }
    return ferror(array->waiting) ? fail(f, err) : MT_OK;
}

mt_status mt_npz_predictions_add(mt_npz_predictions *f, const mt_arrays *outputs, int64_t first,
                                 mt_error *err)
{
    for (int64_t i = 0; i < mt_arrays_count(outputs); i++) {
        const mt_named_array *part = mt_arrays_at(outputs, i);
        mt_joined_array *array = f->arrays;
        while (array < f->arrays + f->count && strcmp(array->name, part->name) != 0)
            array++;
        if (array == f->arrays + f->count)
            MT_TRY(begin_array(f, part, first, err));
        MT_TRY(append(f, array, outputs, err));
    }
    return MT_OK;
}

static mt_status copy_numbers(mt_npz_predictions *f, const mt_joined_array *array, mt_error *err)
{
    char block[COPY_BYTES];
    for (size_t size; (size = fread(block, 1, sizeof block, array->waiting)) > 0;)
        MT_TRY(mt_npz_add_values(&f->npz, block, size, err));
    return mt_npz_end_array(&f->npz, type_names[array->type], array->dims, err);
}

/* NumPy's text is UTF-32, padded to one length. */
static mt_status copy_texts(mt_npz_predictions *f, const mt_joined_array *array, mt_error *err)
{
    for (int64_t i = 0; i < array->dims.size[0]; i++) {
        char text[MT_PATH_MAX + 1] = "";
        uint32_t codes[MT_PATH_MAX];
        for (int at = 0, byte; at <= MT_PATH_MAX && (byte = fgetc(array->waiting)) > 0; at++)
            text[at] = (char)byte;
        const char *rest = text;
        for (int64_t at = 0; at < array->longest; at++)
            codes[at] = *rest ? mt_utf8_next(&rest) : 0;
        MT_TRY(mt_npz_add_values(&f->npz, codes, (size_t)array->longest * sizeof *codes, err));
    }
    char type[24];
    snprintf(type, sizeof type, "<U%lld", (long long)array->longest);
    return mt_npz_end_array(&f->npz, type, array->dims, err);
}

static mt_status end_array(mt_npz_predictions *f, const mt_joined_array *array, mt_error *err)
{
    if (!array->waiting)
        return mt_npz_end_array(&f->npz, type_names[array->type], array->dims, err);
    if (fseek(array->waiting, 0, SEEK_SET) != 0)
        return fail(f, err);
    MT_TRY(mt_npz_begin_array(&f->npz, array->name, err));
    MT_TRY((array->type == MT_TYPE_TEXT ? copy_texts : copy_numbers)(f, array, err));
    return ferror(array->waiting) ? fail(f, err) : MT_OK;
}

mt_status mt_npz_predictions_finish(mt_npz_predictions *f, mt_status written, mt_error *err)
{
    for (const mt_joined_array *array = f->arrays; array < f->arrays + f->count; array++) {
        written = written == MT_OK ? end_array(f, array, err) : written;
        if (array->waiting)
            fclose(array->waiting);
    }
    return mt_npz_finish(&f->npz, written, err);
}
