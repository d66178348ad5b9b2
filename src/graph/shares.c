#include "graph/shares.h"

void mt_share_multiprocessors(const mt_call *group, int64_t shares[MT_MAX_GROUP])
{
    int64_t tiles[MT_MAX_GROUP];
    int64_t multiprocessors = group->attributes.multiprocessors;
    int count = 0;
    for (const mt_call *call = group; call; call = call->next) {
        const mt_view *x = &call->in[MT_MIXER_X];
        int64_t items = call->attributes.over_tokens ? x->elements : mt_rows(x);
        tiles[count] = mt_ceil_div(items, call->attributes.tile_items);
        shares[count++] = 1;
    }
    for (int64_t spare = multiprocessors - count; spare > 0; spare--) {
        int busiest = 0;
        for (int i = 1; i < count; i++)
            if (tiles[i] * shares[busiest] > tiles[busiest] * shares[i])
                busiest = i;
        shares[busiest] += shares[busiest] < tiles[busiest];
    }
}
