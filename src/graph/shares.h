/* shares.h - share a GPU's multiprocessors among the Mixers of one launch.
 *
 * A Mixer's thread block loads one layer's weights and then loops over that layer's tiles. The launch lasts
 * as long as the block with the most tiles, so the shares make that number as small as it can be. They
 * depend only on the bucket and the card, so bits repeat. */
#ifndef MT_GRAPH_SHARES_H
#define MT_GRAPH_SHARES_H

#include "graph/call.h"

/* Set shares[i] for the i-th call of `group`, whose op is MT_OP_MIXER or MT_OP_MIXER_GRAD. Each gets at least
 * 1, and no more than it has tiles. */
void mt_share_multiprocessors(const mt_call *group, int64_t shares[MT_MAX_GROUP]);

#endif
