/* handle.c - a hash set of live objects, searched by address without reading through the handle. */
#include "handle.h"

#include <stdlib.h>

enum { BUCKETS = 4093 };

typedef struct entry {
    struct entry *next;
    const gpusim_handle_kind *kind;
    max_align_t object[];
} entry;

static entry *buckets[BUCKETS];
static int64_t live_count;

/* The link that leads to the object, or the null link that ends its chain. */
static entry **link_to(const void *object)
{
    entry **link = &buckets[(uintptr_t)object % BUCKETS];
    while (*link && (const void *)(*link)->object != object)
        link = &(*link)->next;
    return link;
}

static void remove_entry(entry **link)
{
    entry *removed = *link;
    *link = removed->next;
    if (removed->kind->release)
        removed->kind->release(removed->object);
    free(removed);
    live_count--;
}

void *gpusim_handle_create(const gpusim_handle_kind *kind)
{
    entry *created = gpusim_zeroed(sizeof *created + kind->bytes);
    created->kind = kind;
    *link_to(created->object) = created;
    live_count++;
    return created->object;
}

bool gpusim_handle_is_live(const gpusim_handle_kind *kind, const void *object)
{
    const entry *found = *link_to(object);
    return found && found->kind == kind;
}

bool gpusim_handle_destroy(const gpusim_handle_kind *kind, void *object)
{
    entry **link = link_to(object);
    if (!*link || (*link)->kind != kind)
        return false;
    remove_entry(link);
    return true;
}

int64_t gpusim_live_handles(void)
{
    return live_count;
}

void gpusim_reset_handles(void)
{
    for (int i = 0; i < BUCKETS; i++)
        while (buckets[i])
            remove_entry(&buckets[i]);
}
