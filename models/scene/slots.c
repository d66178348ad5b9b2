#include "scene/slots.h"

/* A slot as mt_slot_fill is given it. */
typedef struct given_slot {
    int64_t own_cols;
    const float *shared, *own;
} given_slot;

/* Writes `cols` columns, from column `first` on, of the first `points` points. */
static inline void fill_rows(float *out, int64_t points, int64_t first, int64_t cols, const given_slot *from)
{
    int64_t own = mt_min(mt_max(from->own_cols - first, 0), cols);
    for (int64_t point = 0; own > 0 && point < points; point++)
        mt_copy_row(out + point * cols, from->own + point * from->own_cols + first, own);
    for (int64_t point = 0; own < cols && point < points; point++)
        mt_copy_row(out + point * cols + own, from->shared + (first + own - from->own_cols), cols - own);
}

void mt_slot_fill(const mt_scene_array *a, int64_t slot, int64_t own_cols, const float *from)
{
    given_slot given = {own_cols, from, from + (a->cols - own_cols)};
    a->used[slot] = true;
    a->shares_attributes[slot] = own_cols <= mt_point_cols(a);
    if (own_cols == mt_point_cols(a))
        memcpy(mt_scene_point(a, slot, 0), given.own, (size_t)(a->points * own_cols) * sizeof *from);
    else
        fill_rows(mt_scene_point(a, slot, 0), a->points, 0, mt_point_cols(a), &given);
    if (a->attribute_cols > 0)
        fill_rows(mt_scene_attributes(a, slot, 0), a->shares_attributes[slot] ? 1 : a->points,
                  mt_point_cols(a), a->attribute_cols, &given);
}

void mt_slot_clear(const mt_scene_array *a, int64_t slot)
{
    a->used[slot] = a->shares_attributes[slot] = true;
    memset(mt_scene_point(a, slot, 0), 0, (size_t)(a->points * mt_point_cols(a)) * sizeof(float));
    memset(mt_scene_attributes(a, slot, 0), 0, (size_t)a->attribute_cols * sizeof(float));
}

void mt_slot_clear_point(const mt_scene_array *a, int64_t slot, int64_t point)
{
    memset(mt_scene_point(a, slot, point), 0, (size_t)mt_point_cols(a) * sizeof(float));
    if (a->attribute_cols == 0)
        return;
    float *first = mt_scene_attributes(a, slot, 0);
    for (int64_t other = 1; a->shares_attributes[slot] && other < a->points; other++)
        mt_copy_row(first + other * a->attribute_cols, first, a->attribute_cols);
    a->shares_attributes[slot] = false;
    memset(mt_scene_attributes(a, slot, point), 0, (size_t)a->attribute_cols * sizeof(float));
}

static void *append(void *out, const float *row, int64_t begin, int64_t end)
{
    if (begin >= end)
        return out;
    size_t bytes = (size_t)(end - begin) * sizeof *row;
    return (char *)memcpy(out, row + begin, bytes) + bytes;
}

void *mt_slot_copy_cols(void *out, const mt_scene_array *a, int64_t slot, int64_t point, int64_t begin,
                        int64_t end)
{
    int64_t cut = mt_point_cols(a);
    out = append(out, mt_scene_point(a, slot, point), begin, mt_min(end, cut));
    return append(out, mt_scene_attributes(a, slot, point), mt_max(begin - cut, 0), end - cut);
}
