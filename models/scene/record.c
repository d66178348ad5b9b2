#include "scene/record.h"

#include "base/avx2.h"

_Static_assert(MT_SCENE_ARRAYS == 17, "another array needs another version of the record");

/* These two structs are stored in the record as they are. */
typedef struct array_head {
    uint32_t slots, points, cols, used_slots;
} array_head;

/* In the record it is followed by the columns that all points share, and then by each point's own. */
typedef struct slot_head {
    uint32_t index, own_cols;
} slot_head;

enum { LEAST_SHARED_COLS = 8 }; /* sharing fewer saves less than copying point by point costs */

int64_t mt_scene_record_most_bytes(const mt_scene *form)
{
    int64_t bytes = 0;
    for (const mt_scene_array *a = form->arrays; a < form->arrays + MT_SCENE_ARRAYS; a++)
        bytes += (int64_t)sizeof(array_head) +
                 a->most_slots * ((int64_t)sizeof(slot_head) + a->points * a->cols * (int64_t)sizeof(float));
    return bytes;
}

/* How many leading columns of some rows it takes to include all whose bits differ from the first row's. */
static int64_t varying_cols(const float *first, int64_t rows, int64_t cols)
{
    int64_t varying = 0;
    for (const float *row = first + cols; row < first + rows * cols; row += cols)
        while (memcmp((const void *)(row + varying), (const void *)(first + varying),
                      (size_t)(cols - varying) * sizeof *first) != 0)
            varying++;
    return varying;
}

/* How many leading columns each point must store itself. */
static int64_t own_cols_of(const mt_scene_array *a, int64_t slot)
{
    int64_t rows = a->shares_attributes[slot] ? 1 : a->points;
    int64_t attributes = varying_cols(mt_scene_attributes(a, slot, 0), rows, a->attribute_cols);
    int64_t own = attributes > 0 ? mt_point_cols(a) + attributes
                                 : varying_cols(mt_scene_point(a, slot, 0), a->points, mt_point_cols(a));
    return a->cols - own >= LEAST_SHARED_COLS ? own : a->cols;
}

static char *put(char *out, const void *data, size_t bytes)
{
    return (char *)memcpy(out, data, bytes) + bytes;
}

static char *put_slot(char *out, const mt_scene_array *a, int64_t slot)
{
    int64_t own = own_cols_of(a, slot);
    out = put(out, &(slot_head){(uint32_t)slot, (uint32_t)own}, sizeof(slot_head));
    out = mt_slot_copy_cols(out, a, slot, 0, own, a->cols);
    for (int64_t point = 0; point < a->points; point++)
        out = mt_slot_copy_cols(out, a, slot, point, 0, own);
    return out;
}

int64_t mt_scene_to_record(const mt_scene *scene, void *record)
{
    char *out = record;
    for (const mt_scene_array *a = scene->arrays; a < scene->arrays + MT_SCENE_ARRAYS; a++) {
        array_head head = {(uint32_t)a->slots, (uint32_t)a->points, (uint32_t)a->cols, 0};
        for (int64_t slot = 0; slot < a->slots; slot++)
            head.used_slots += a->used[slot];
        out = put(out, &head, sizeof head);
        for (int64_t slot = 0; slot < a->slots; slot++)
            if (a->used[slot])
                out = put_slot(out, a, slot);
    }
    return out - (char *)record;
}

/* Takes the record's next `bytes`. Returns NULL if it has fewer left. */
static const void *take(mt_bytes *rest, size_t bytes)
{
    const char *taken = rest->data;
    if (bytes > rest->size)
        return NULL;
    *rest = (mt_bytes){taken + bytes, rest->size - bytes};
    return taken;
}

static bool take_copy(mt_bytes *rest, void *out, size_t bytes)
{
    const void *taken = take(rest, bytes);
    return taken && memcpy(out, taken, bytes);
}

static mt_status refuse_as_corrupt(const mt_scene_array *a, const char *fault, mt_error *err)
{
    return mt_fail(err, MT_BAD_INPUT, "is corrupt: %s %s; make the file anew with `trainer pack`", a->name,
                   fault);
}

static mt_status refuse_size(const mt_scene_array *a, const char *what, uint32_t packed, const char *key,
                             int64_t setting, mt_error *err)
{
    if (!key)
        return refuse_as_corrupt(a, "has a shape that no scene has", err);
    return mt_fail(err, MT_BAD_INPUT,
                   "%s was packed with %lld %s, and %s is %lld: set it to %lld, or pack files of this size",
                   a->name, (long long)packed, what, key, (long long)setting, (long long)packed);
}

static mt_status check_sizes(const mt_scene_array *a, const array_head *head, mt_error *err)
{
    if (head->slots > a->most_slots || (!a->slots_key && head->slots != 1))
        return refuse_size(a, "slots", head->slots, a->slots_key, a->most_slots, err);
    if (head->points != a->points)
        return refuse_size(a, "points", head->points, a->points_key, a->points, err);
    if (head->cols != a->cols)
        return refuse_size(a, "columns", head->cols, a->cols_key, a->cols, err);
    return MT_OK;
}

static mt_status take_slots(mt_scene_array *a, int64_t count, mt_bytes *rest, mt_error *err)
{
    for (int64_t before = -1; count > 0; count--) {
        slot_head head;
        if (!take_copy(rest, &head, sizeof head))
            return refuse_as_corrupt(a, "is cut short", err);
        if (head.index <= before || head.index >= a->slots || head.own_cols > a->cols)
            return refuse_as_corrupt(a, "has a slot that is out of order or out of range", err);
        int64_t values = a->cols + (a->points - 1) * head.own_cols;
        const float *stored = take(rest, (size_t)values * sizeof *stored);
        if (!stored)
            return refuse_as_corrupt(a, "is cut short", err);
        if (!mt_all_finite(stored, values))
            return refuse_as_corrupt(a, "holds a number that is not finite", err);
        mt_slot_fill(a, head.index, head.own_cols, stored);
        before = head.index;
    }
    return MT_OK;
}

static mt_status take_arrays(mt_scene *scene, mt_bytes record, mt_error *err)
{
    for (mt_scene_array *a = scene->arrays; a < scene->arrays + MT_SCENE_ARRAYS; a++) {
        array_head head;
        if (!take_copy(&record, &head, sizeof head))
            return refuse_as_corrupt(a, "is cut short", err);
        MT_TRY(check_sizes(a, &head, err));
        a->slots = head.slots;
        memset(a->used, 0, (size_t)a->slots * sizeof *a->used);
        MT_TRY(take_slots(a, head.used_slots, &record, err));
    }
    if (record.size > 0)
        return refuse_as_corrupt(&scene->arrays[MT_SCENE_ARRAYS - 1], "is followed by stray bytes", err);
    return mt_scene_complete(scene, err);
}

MT_FOR_AVX2 static mt_status take_arrays_avx2(mt_scene *scene, mt_bytes record, mt_error *err)
{
    return take_arrays(scene, record, err);
}

mt_status mt_scene_from_record(mt_scene *scene, mt_bytes record, mt_error *err)
{
    return mt_has_avx2() ? take_arrays_avx2(scene, record, err) : take_arrays(scene, record, err);
}
