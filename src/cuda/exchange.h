/* exchange.h - sum the gradients over the cards of all ranks.
 *
 * The order of NCCL's own sums follows the machines' topology. So NCCL only moves shards here, and a kernel
 * of ours adds them in rank order. These functions exist only if MT_HAVE_NCCL is 1. */
#ifndef MT_CUDA_EXCHANGE_H
#define MT_CUDA_EXCHANGE_H

#include "base/memory.h"
#include "cuda/card.h"
#include "cuda/queue.h"

typedef struct mt_exchange mt_exchange;

/* Loads NCCL and joins `card`, which is current, to the others. It is collective (base/ranks.h). If it has
 * set *out, close that after a failure too. */
mt_status mt_exchange_open(mt_exchange **out, const mt_card *card, mt_heap *heap, mt_error *err);
/* Does the work of mt_backend.sum_over_ranks. */
mt_status mt_exchange_sum(const mt_exchange *nccl, mt_queue *queue, float *values, float *received,
                          int64_t shard_values, mt_error *err);
/* Waits for an event that may lie behind an exchange, unless NCCL fails or the other ranks stay away. */
mt_status mt_exchange_wait(const mt_exchange *nccl, cudaEvent_t event, mt_error *err);
/* Ends any unfinished exchange. It may wait until the others close too, so call it after mt_ranks_leave.
 * Returns false if NCCL reported a failure. */
bool mt_exchange_close(const mt_exchange *nccl);

#endif
