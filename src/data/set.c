#include "data/set.h"

void mt_set_thin(mt_set *set, int64_t step)
{
    set->count = mt_ceil_div(set->count, step);
    set->gap = step - 1;
}

void mt_set_free(mt_set *set)
{
    if (set->kind && set->kind->close)
        set->kind->close(set->state);
    mt_heap_free(&set->heap);
    mt_file_list_free(&set->files);
    mt_file_list_free(&set->companions);
    *set = (mt_set){0};
}

mt_source mt_set_source(const mt_set *set, int64_t index)
{
    mt_source source = set->common;
    source.index = index * (set->gap + 1);
    return source;
}

mt_status mt_set_fetch(const mt_set *set, int64_t index, mt_source *source, mt_error *err)
{
    *source = mt_set_source(set, index);
    return set->kind->fetch ? set->kind->fetch(set, source, err) : MT_OK;
}

const char *mt_set_name(const mt_set *set, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    return set->kind->name(set, mt_set_source(set, index).index, room);
}

mt_status mt_set_blame(const mt_set *set, int64_t index, mt_error *err)
{
    return set->kind->blame ? set->kind->blame(set, mt_set_source(set, index).index, err) : err->status;
}

uint64_t mt_fingerprint_term(uint64_t value, int64_t index)
{
    mt_random random = mt_random_start(value, "fingerprint", (uint64_t)index);
    return mt_random_next(&random);
}

uint64_t mt_fingerprint_of_names(const mt_set *set, bool all_read)
{
    char room[MT_SAMPLE_NAME_BYTES];
    uint64_t sum = 0;
    for (int64_t i = 0; !all_read && i < set->count; i++)
        sum += mt_fingerprint_term(mt_hash_text(mt_path_name(mt_set_name(set, i, room))), i);
    return sum;
}
