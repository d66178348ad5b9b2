#include "data/array_set.h"

#include "format/named_arrays.h"

#include <stdio.h>

typedef struct mt_samples_in_memory {
    const mt_arrays *arrays;
    int64_t stacked; /* the length of their first axis, if that counts samples; else 0 */
} mt_samples_in_memory;

static const char *name(const mt_set *set, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    (void)set;
    snprintf(room, MT_SAMPLE_NAME_BYTES, "sample %lld", (long long)index);
    return room;
}

static mt_status blame(const mt_set *set, int64_t index, mt_error *err)
{
    char room[MT_SAMPLE_NAME_BYTES];
    return mt_error_prefix(err, "%s", name(set, index, room));
}

static const mt_set_kind kind = {name, .blame = blame};

mt_status mt_reserve_array_set(mt_set *set, const mt_set_spec *spec, int64_t most_samples, mt_error *err)
{
    (void)most_samples;
    *set = (mt_set){.kind = &kind, .common.only_predicts = spec->only_predicts};
    if (!spec->format || !spec->format->count_stacked)
        return mt_fail(err, MT_BAD_INPUT, "model %s reads no arrays", spec->model_name);
    mt_samples_in_memory *samples;
    MT_NEW(&set->heap, samples, 1, err);
    set->common.in_memory = set->state = samples;
    return MT_OK;
}

mt_status mt_fill_array_set(mt_set *set, const mt_set_spec *spec, const mt_arrays *arrays, mt_error *err)
{
    mt_samples_in_memory *samples = set->state;
    set->count = 0;
    samples->arrays = arrays;
    MT_TRY(spec->format->count_stacked(spec, arrays, &samples->stacked, err));
    set->count = samples->stacked > 0 ? samples->stacked : 1;
    return MT_OK;
}

mt_status mt_source_arrays(mt_source source, mt_arrays *room, const mt_arrays **out, mt_error *err)
{
    (void)err;
    const mt_samples_in_memory *samples = source.in_memory;
    *out = samples->stacked > 0 ? room : samples->arrays;
    if (samples->stacked > 0)
        mt_arrays_slice(room, samples->arrays, samples->stacked, source.index);
    return MT_OK;
}
