/* synthetic_set.c - a set without files: the model makes each sample up from a seed and an index. */
#include "data/kinds.h"
#include "settings/key.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static const char *name(const mt_set *set, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    snprintf(room, MT_SAMPLE_NAME_BYTES, "synthetic sample %lld of seed %llu", (long long)index,
             (unsigned long long)set->common.seed);
    return room;
}

static mt_origin origin(const mt_set *set, int64_t index)
{
    return (mt_origin){.inode = set->common.seed, .place = (uint64_t)index};
}

const mt_set_kind mt_synthetic_set = {name, .origin = origin};

mt_status mt_open_synthetic_set(mt_set *set, const char *where, const mt_set_spec *spec, mt_error *err)
{
    char *end = NULL;
    *set = (mt_set){strtoll(where + strlen(MT_SYNTHETIC_PREFIX), &end, 10), &mt_synthetic_set};
    if (*end == ':' && isdigit((unsigned char)end[1]))
        set->common.seed = strtoull(end + 1, &end, 10);
    if (*end || set->count < 1 || set->count > INT32_MAX)
        return mt_fail(err, MT_BAD_INPUT, "\"%s\": expected %sCOUNT or %sCOUNT:SEED, with COUNT from 1 to %d",
                       where, MT_SYNTHETIC_PREFIX, MT_SYNTHETIC_PREFIX, INT32_MAX);
    mt_log(spec->logger, "%s: %lld synthetic samples, made by the program", spec->key, (long long)set->count);
    return MT_OK;
}
