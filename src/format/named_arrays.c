#include "format/named_arrays.h"

#include "format/describe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How each mt_value_type is stored. */
static const struct {
    mt_number_kind kind;
    int bytes;
} storage[] = {
    [MT_TYPE_FLOAT32] = {MT_KIND_FLOAT, 4}, [MT_TYPE_FLOAT64] = {MT_KIND_FLOAT, 8},
    [MT_TYPE_FLOAT16] = {MT_KIND_FLOAT, 2}, [MT_TYPE_BFLOAT16] = {MT_KIND_BFLOAT, 2},
    [MT_TYPE_INT8] = {MT_KIND_INT, 1},      [MT_TYPE_INT16] = {MT_KIND_INT, 2},
    [MT_TYPE_INT32] = {MT_KIND_INT, 4},     [MT_TYPE_INT64] = {MT_KIND_INT, 8},
    [MT_TYPE_UINT8] = {MT_KIND_UINT, 1},    [MT_TYPE_UINT16] = {MT_KIND_UINT, 2},
    [MT_TYPE_UINT32] = {MT_KIND_UINT, 4},   [MT_TYPE_UINT64] = {MT_KIND_UINT, 8},
    [MT_TYPE_BOOL] = {MT_KIND_BOOL, 1},     [MT_TYPE_TEXT] = {MT_KIND_UINT, sizeof(const char *)},
};

mt_status mt_arrays_create(mt_arrays **out, mt_error *err)
{
    *out = calloc(1, sizeof **out);
    return *out ? MT_OK : mt_fail(err, MT_NO_MEMORY, "out of host memory for a list of arrays");
}

void mt_arrays_destroy(mt_arrays *arrays)
{
    free(arrays);
}

void mt_arrays_clear(mt_arrays *arrays)
{
    arrays->count = 0;
}

int64_t mt_arrays_count(const mt_arrays *arrays)
{
    return arrays->count;
}

const mt_named_array *mt_arrays_at(const mt_arrays *arrays, int64_t index)
{
    return index >= 0 && index < arrays->count ? &arrays->entries[index].shown : NULL;
}

/* The number of the array of that name, or else the count. */
static int index_of(const mt_arrays *arrays, const char *name)
{
    int index = 0;
    while (index < arrays->count && strcmp(arrays->entries[index].name, name) != 0)
        index++;
    return index;
}

const mt_named_array *mt_arrays_find(const mt_arrays *arrays, const char *name)
{
    return mt_arrays_at(arrays, index_of(arrays, name));
}

const mt_array *mt_arrays_numbers(const mt_arrays *arrays, const char *name)
{
    int index = index_of(arrays, name);
    bool has = index < arrays->count && arrays->entries[index].shown.type != MT_TYPE_TEXT;
    return has ? &arrays->entries[index].array : NULL;
}

const char *mt_arrays_names(const mt_arrays *arrays, char names[MT_ARRAY_LIST_BYTES])
{
    char quote[MT_QUOTE_BYTES];
    int used = 0;
    memcpy(names, "none", sizeof "none");
    for (int i = 0; i < arrays->count; i++) {
        const char *name = arrays->entries[i].name;
        const bool fits = used + MT_QUOTE_BYTES + sizeof ", , ..." <= MT_ARRAY_LIST_BYTES;
        used += snprintf(names + used, (size_t)(MT_ARRAY_LIST_BYTES - used), "%s%s", i > 0 ? ", " : "",
                         fits ? mt_quote(quote, name, strlen(name)) : "...");
        if (!fits)
            break;
    }
    return names;
}

mt_status mt_arrays_load(const mt_arrays *arrays, const char *name, mt_array *array, mt_error *err)
{
    char names[MT_ARRAY_LIST_BYTES];
    const mt_array *numbers = mt_arrays_numbers(arrays, name);
    if (!numbers && mt_arrays_find(arrays, name))
        return mt_fail(err, MT_BAD_INPUT, "%s holds text; expected numbers", name);
    if (!numbers)
        return mt_fail(err, MT_BAD_INPUT, "there is no array %s; the arrays are: %s", name,
                       mt_arrays_names(arrays, names));
    *array = *numbers;
    return MT_OK;
}

static void show(struct mt_array_entry *entry, mt_value_type type)
{
    entry->shown = (mt_named_array){entry->name, type, entry->array.dims.rank, entry->array.dims.size,
                                    entry->array.data};
}

mt_status mt_arrays_set(mt_arrays *arrays, const char *name, mt_value_type type, int32_t rank,
                        const int64_t *shape, const void *data, mt_error *err)
{
    char text[MT_SHAPE_TEXT];
    const size_t length = name ? strnlen(name, MT_ARRAY_NAME_BYTES) : 0;
    if (length == 0 || length == MT_ARRAY_NAME_BYTES)
        return mt_fail(err, MT_BAD_INPUT, "an array's name must have 1 to %d bytes", MT_ARRAY_NAME_BYTES - 1);
    if (type < MT_TYPE_FLOAT32 || type > MT_TYPE_TEXT)
        return mt_fail(err, MT_BAD_INPUT, "%s has the type %d; expected an mt_value_type", name, (int)type);
    if (rank < 0 || rank > MT_MAX_RANK || (rank > 0 && !shape))
        return mt_fail(err, MT_BAD_INPUT, "%s has %d axes; expected 0 to %d, and their lengths", name,
                       (int)rank, MT_MAX_RANK);
    mt_array array = {{rank}, storage[type].kind, storage[type].bytes, .data = data};
    for (int axis = 0; axis < rank; axis++)
        array.dims.size[axis] = shape[axis];
    const int64_t bytes = mt_array_bytes(&array);
    if (bytes < 0)
        return mt_fail(err, MT_BAD_INPUT, "%s has shape %s, which no array can have", name,
                       mt_dims_text(&array.dims, text));
    if (bytes > 0 && !data)
        return mt_fail(err, MT_BAD_INPUT, "%s has shape %s, but its data is NULL", name,
                       mt_dims_text(&array.dims, text));
    const int index = index_of(arrays, name);
    if (index == MT_MAX_NAMED_ARRAYS)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s is one array more than the %d that a list holds: leave out any "
                       "that the model does not read",
                       name, MT_MAX_NAMED_ARRAYS);
    struct mt_array_entry *entry = &arrays->entries[index];
    memmove(entry->name, name, length + 1); /* it may be this entry's own */
    entry->array = array;
    show(entry, type);
    arrays->count += index == arrays->count;
    return MT_OK;
}

mt_status mt_arrays_put(mt_arrays *arrays, const char *name, const mt_array *array, mt_error *err)
{
    mt_value_type type = MT_TYPE_FLOAT32;
    while (type < MT_TYPE_BOOL &&
           (storage[type].kind != array->kind || storage[type].bytes != array->item_bytes))
        type++;
    MT_TRY(mt_arrays_set(arrays, name, type, array->dims.rank, array->dims.size, array->data, err));
    arrays->entries[index_of(arrays, name)].array = *array; /* for its byte order */
    return MT_OK;
}

void mt_arrays_copy(mt_arrays *to, const mt_arrays *from)
{
    to->count = from->count;
    for (int i = 0; i < from->count; i++) {
        to->entries[i] = from->entries[i];
        show(&to->entries[i], from->entries[i].shown.type);
    }
}

bool mt_arrays_are_same(const mt_arrays *a, const mt_arrays *b)
{
    bool are_same = a->count == b->count;
    for (int i = 0; are_same && i < a->count; i++) {
        const struct mt_array_entry *first = &a->entries[i], *second = &b->entries[i];
        are_same = strcmp(first->name, second->name) == 0 && first->shown.type == second->shown.type &&
                   first->array.data == second->array.data &&
                   mt_dims_equal(&first->array.dims, &second->array.dims);
    }
    return are_same;
}

void mt_arrays_slice(mt_arrays *to, const mt_arrays *from, int64_t count, int64_t index)
{
    to->count = 0;
    for (const struct mt_array_entry *whole = from->entries; whole < from->entries + from->count; whole++) {
        if (whole->array.dims.rank == 0 || whole->array.dims.size[0] != count)
            continue;
        struct mt_array_entry *item = &to->entries[to->count++];
        *item = *whole;
        item->array = mt_array_item(&whole->array, index);
        show(item, whole->shown.type);
    }
}
