#include "data/array_set.h"

#include "settings/settings.h"

#include <stdio.h>

typedef struct array_set {
    mt_memory_set memory;
    /* The rest is for a set that is filled again and again. */
    int64_t most_samples;
    mt_heap room; /* reserved, for a collection */
    bool has_logged;
} array_set;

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

/* Samples in memory have no names by which to know those that the survey did not read. So if they are
 * stacked, one small array of each stands in. */
static uint64_t fingerprint(const mt_set *set, bool all_read)
{
    const mt_memory_set *memory = set->common.in_memory;
    const mt_array *stacked = mt_arrays_numbers(&memory->arrays, set->identifying_array);
    uint64_t sum = 0;
    for (int64_t i = 0; stacked && !all_read && i < set->count; i++) {
        const mt_array values = mt_array_item(stacked, mt_set_source(set, i).index);
        uint64_t hash = 0;
        for (int64_t at = 0, count = mt_dims_count(&values.dims); at < count; at++) {
            const float value = mt_array_stored_value(&values, at);
            uint32_t bits;
            memcpy(&bits, &value, sizeof bits);
            hash = (hash ^ bits) * 0x100000001b3; /* FNV-1a, on words */
        }
        sum += mt_fingerprint_term(hash, i);
    }
    return sum;
}

static mt_status start(mt_set *set, const mt_set_spec *spec, mt_error *err)
{
    static const mt_set_kind kind = {name, NULL, fingerprint, blame};
    const mt_data_format *format = spec->format;
    *set = (mt_set){.kind = &kind, .common.only_predicts = spec->only_predicts};
    if (!format || !(format->collect ? format->arrays.collect != NULL : format->arrays.count_stacked != NULL))
        return mt_fail(err, MT_BAD_INPUT, "model %s reads no arrays: give %s", spec->model_name,
                       format ? "files" : MT_SYNTHETIC_PREFIX "COUNT");
    array_set *self;
    MT_NEW(&set->heap, self, 1, err);
    set->state = self;
    return MT_OK;
}

/* Makes the set the samples of its mt_memory_set. A collection goes in spec.heap. */
static mt_status take_samples(mt_set *set, mt_set_spec spec, mt_error *err)
{
    const mt_array_format *format = &spec.format->arrays;
    mt_memory_set *memory = &((array_set *)set->state)->memory;
    spec.in_memory = memory;
    if (spec.format->collect) {
        MT_TRY(format->collect(&spec, &set->common.collection, err));
        mt_adopt_collection(set);
        return MT_OK;
    }
    if (!memory->source)
        MT_TRY(format->count_stacked(&spec, &memory->arrays, &memory->count, err));
    set->common.in_memory = memory;
    set->identifying_array = format->identifying_array;
    set->count = mt_max(memory->count, 1);
    return MT_OK;
}

mt_status mt_open_memory_set(mt_set *set, const mt_settings *settings, const mt_set_spec *spec, mt_error *err)
{
    MT_TRY(start(set, spec, err));
    if (!mt_settings_memory_set(settings, spec->key, &((array_set *)set->state)->memory))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s has it as " MT_IN_MEMORY
                       ": a program handed these samples over, and no file holds "
                       "them. Give files as --%s PATH, or hand the samples over again",
                       mt_settings_origin(settings, spec->key), spec->key);
    mt_set_spec lasting = *spec;
    lasting.heap = &set->heap;
    return take_samples(set, lasting, err);
}

mt_status mt_reserve_array_set(mt_set *set, const mt_set_spec *spec, int64_t most_samples, mt_error *err)
{
    MT_TRY(start(set, spec, err));
    array_set *self = set->state;
    self->most_samples = most_samples;
    if (!spec->format->collect)
        return MT_OK;
    return mt_heap_reserve(&self->room, &set->heap,
                           (size_t)spec->format->arrays.reserved_bytes(spec->model, most_samples), err);
}

mt_status mt_fill_array_set(mt_set *set, const mt_set_spec *spec, const mt_arrays *arrays, mt_error *err)
{
    static const mt_logger silent;
    array_set *self = set->state;
    mt_set_spec reserved = *spec;
    reserved.heap = &self->room;
    reserved.most_samples = self->most_samples;
    reserved.logger = spec->logger && !self->has_logged ? spec->logger : &silent;
    set->count = 0;
    mt_heap_rewind(&self->room);
    mt_arrays_copy(&self->memory.arrays, arrays);
    const mt_status status = take_samples(set, reserved, err);
    self->has_logged |= status == MT_OK;
    if (status != MT_NO_MEMORY)
        return status;
    return mt_fail(
        err, MT_BAD_INPUT,
        "reading the arrays takes more than the %lld MiB that are reserved for it: hand them over in "
        "several parts, or raise largest_batch from %lld",
        (long long)(spec->format->arrays.reserved_bytes(spec->model, self->most_samples) >> 20),
        (long long)self->most_samples);
}

bool mt_array_set_holds(const mt_set *set, const mt_arrays *arrays)
{
    return set->count > 0 && mt_arrays_are_same(&((const array_set *)set->state)->memory.arrays, arrays);
}
