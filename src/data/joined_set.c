#include "data/joined_set.h"

#include "data/growing.h"
#include "data/ranges.h"

/* Samples that follow each other both in the set and in one of its members. */
typedef struct range {
    int64_t start; /* in the set */
    int64_t member, start_in_member;
} range;

typedef struct joined {
    mt_set *members; /* that of MT_MEMBER_FILES only borrows its list */
    range *ranges;
    int64_t member_count, range_count;
    size_t member_room, range_room;
} joined;

/* Returns the member that has a sample, and turns *index into the sample's index there. */
static const mt_set *locate(const mt_set *set, int64_t *index)
{
    const joined *self = set->state;
    const int64_t found =
        mt_find_range(&self->ranges->start, sizeof *self->ranges, self->range_count, *index);
    *index += self->ranges[found].start_in_member - self->ranges[found].start;
    return &self->members[self->ranges[found].member];
}

static const char *name(const mt_set *set, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    const mt_set *member = locate(set, &index);
    return mt_set_name(member, index, room);
}

static mt_status fetch(const mt_set *set, mt_source *source, mt_error *err)
{
    int64_t index = source->index;
    const mt_set *member = locate(set, &index);
    MT_TRY(mt_set_fetch(member, index, source, err));
    source->only_predicts = set->common.only_predicts;
    return MT_OK;
}

static mt_status blame(const mt_set *set, int64_t index, mt_error *err)
{
    const mt_set *member = locate(set, &index);
    return mt_set_blame(member, index, err);
}

static mt_origin origin(const mt_set *set, int64_t index)
{
    const mt_set *member = locate(set, &index);
    return mt_set_origin(member, index);
}

static void close_members(void *state)
{
    joined *self = state;
    for (int64_t i = MT_MEMBER_FILES + 1; i < self->member_count; i++)
        mt_set_free(&self->members[i]);
    free(self->members);
    free(self->ranges);
}

mt_status mt_open_joined_set(mt_set *set, mt_error *err)
{
    static const mt_set_kind kind = {name, fetch, mt_fingerprint_of_names, blame, close_members, origin};
    joined *self;
    MT_NEW(&set->heap, self, 1, err);
    set->kind = &kind;
    set->state = self;
    for (int64_t member = -1; member < MT_MEMBER_SEQUENCES;)
        MT_TRY(mt_joined_add_member(set, &member, err));
    return MT_OK;
}

mt_status mt_joined_add_member(mt_set *set, int64_t *member, mt_error *err)
{
    joined *self = set->state;
    MT_GROW(self->members, self->member_room, self->member_count + 1, err);
    *member = self->member_count++;
    self->members[*member] = (mt_set){0};
    return MT_OK;
}

mt_set *mt_joined_member(const mt_set *set, int64_t member)
{
    return &((joined *)set->state)->members[member];
}

mt_status mt_joined_append(mt_set *set, int64_t member, int64_t first, int64_t count, mt_error *err)
{
    joined *self = set->state;
    const range *last = self->range_count > 0 ? &self->ranges[self->range_count - 1] : NULL;
    const bool goes_on =
        last && last->member == member && first - last->start_in_member == set->count - last->start;
    if (count > 0 && !goes_on) {
        MT_GROW(self->ranges, self->range_room, self->range_count + 1, err);
        self->ranges[self->range_count++] = (range){set->count, member, first};
    }
    set->count += count;
    return MT_OK;
}

void mt_joined_finish(mt_set *set)
{
    joined *self = set->state;
    if (set->count == set->files.count) {
        close_members(self);
        set->kind = &mt_file_set;
        set->state = NULL;
        return;
    }
    self->members[MT_MEMBER_FILES] = (mt_set){set->files.count, &mt_file_set, .files = set->files};
    set->host_bytes =
        self->member_count * (int64_t)sizeof(mt_set) + self->range_count * (int64_t)sizeof(range);
    for (int64_t i = 0; i < self->member_count; i++) {
        set->host_bytes += self->members[i].host_bytes;
        set->opening_bytes += self->members[i].opening_bytes;
    }
}
