#include "data/set.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

mt_status mt_set_divide(mt_set *set, mt_set *held, int64_t held_count, uint64_t seed, mt_error *err)
{
    mt_random order = mt_random_start(seed, "valid_share", 0);
    const uint64_t key = mt_random_next(&order);
    int64_t *chosen;
    MT_NEW(&set->heap, chosen, set->count, err);
    set->host_bytes += set->count * (int64_t)sizeof *chosen;
    int64_t *next_held = chosen, *next_kept = chosen + held_count;
    for (int64_t i = 0; i < set->count; i++)
        *(mt_shuffled(key, i, set->count) < held_count ? next_held++ : next_kept++) = i;
    set->count -= held_count;
    set->chosen = chosen + held_count;
    if (held && held != set) {
        *held = *set;
        held->heap = (mt_heap){0};
        held->is_borrowed = true;
    }
    if (held) {
        held->count = held_count;
        held->chosen = chosen;
    }
    return MT_OK;
}

void mt_set_thin(mt_set *set, int64_t step)
{
    set->count = mt_ceil_div(set->count, step);
    set->gap = step - 1;
}

void mt_set_free(mt_set *set)
{
    if (set->is_borrowed)
        *set = (mt_set){.heap = set->heap};
    if (set->kind && set->kind->close)
        set->kind->close(set->state);
    mt_heap_free(&set->heap);
    mt_file_list_free(&set->files);
    mt_file_list_free(&set->companions);
    mt_file_list_free(&set->listings);
    mt_mix_free(&set->mix);
    *set = (mt_set){0};
}

mt_source mt_set_source(const mt_set *set, int64_t index)
{
    mt_source source = set->common;
    source.index = index * (set->gap + 1);
    source.index = set->chosen ? set->chosen[source.index] : source.index;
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

mt_origin mt_set_origin(const mt_set *set, int64_t index)
{
    index = mt_set_source(set, index).index;
    return set->kind->origin ? set->kind->origin(set, index) : (mt_origin){.place = (uint64_t)index};
}

/* The inode alone would not do: some network file systems give many files the same. */
mt_origin mt_file_origin(const char *path)
{
    char real[MT_PATH_MAX];
    struct stat status;
    return (mt_origin){mt_hash_text(realpath(path, real) ? real : path),
                       stat(path, &status) == 0 ? status.st_ino : 0};
}

int64_t mt_set_draw(const mt_set *set, int64_t epoch, int64_t place, bool shuffle, uint64_t seed)
{
    if (shuffle) {
        mt_random order = mt_random_start(seed, "shuffle", (uint64_t)epoch);
        place = mt_shuffled(mt_random_next(&order), place, set->count);
    }
    return set->mix.count > 0 ? mt_mix_draw(&set->mix, epoch * set->count + place, shuffle, seed) : place;
}

uint64_t mt_fingerprint_term(uint64_t value, int64_t index)
{
    mt_random random = mt_random_start(value, "fingerprint", (uint64_t)index);
    return mt_random_next(&random);
}

static uint64_t hash_names(const mt_set *set, int64_t first, int64_t count)
{
    char room[MT_SAMPLE_NAME_BYTES];
    uint64_t sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += mt_fingerprint_term(mt_hash_text(mt_path_name(mt_set_name(set, first + i, room))), i);
    return sum;
}

uint64_t mt_fingerprint_of_names(const mt_set *set, bool all_read)
{
    return all_read ? 0 : hash_names(set, 0, set->count);
}

uint64_t mt_fingerprint_of_share(const mt_set *set, int64_t share)
{
    const mt_share *s = &set->mix.shares[share];
    return mt_fingerprint_term(hash_names(set, s->first, s->count),
                               llround(1e12 * mt_share_fraction(&set->mix, share)));
}
