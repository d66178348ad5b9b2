#include "cuda/exchange.h"

#include "base/ranks.h"
#include "base/system.h"
#include "cuda/library.h"
#include "cuda/status.h"

#include <nccl.h>
#include <time.h>

/* NCCL need not notice that a rank has died, so a wait has a limit. */
enum { PATIENCE_SECONDS = 600, POLL_NANOSECONDS = 100000 };

/* clang-format off */
#define FUNCTIONS(X) \
    X(GetUniqueId) X(CommInitRank) X(CommGetAsyncError) X(CommAbort) X(GetErrorString) X(GetLastError) \
    X(GroupStart) X(GroupEnd) X(Send) X(Recv) X(AllGather)
/* clang-format on */
#define FIELD(name) __typeof__(nccl##name) *name;
#define SYMBOL(name) {"nccl" #name, offsetof(mt_exchange, name)},

struct mt_exchange {
    ncclComm_t comm;
    FUNCTIONS(FIELD)
};

/* What a rank tells the others before they join. */
typedef struct member {
    ncclUniqueId id; /* only that of rank 0 is set */
    cudaUUID_t card;
} member;

static mt_status status_of(const mt_exchange *nccl, ncclResult_t result, const char *doing, mt_error *err)
{
    if (result == ncclSuccess)
        return MT_OK;
    return mt_fail(err, MT_DEVICE_ERROR, "NCCL failed while %s: %s (%s); NCCL_DEBUG=INFO may say more", doing,
                   nccl->GetErrorString(result), nccl->GetLastError(nccl->comm));
}

static mt_status check_cards_differ(const member *members, const mt_card *card, mt_error *err)
{
    for (int rank = 0; rank < mt_world.count; rank++)
        for (int other = 0; other < rank; other++)
            if (memcmp(&members[rank].card, &members[other].card, sizeof(cudaUUID_t)) == 0)
                return mt_fail(err, MT_BAD_INPUT,
                               "ranks %d and %d are on the same GPU (rank %d sees %d, for %d ranks on its "
                               "machine): start one rank for each GPU, and leave device_index at -1",
                               other, rank, mt_world.rank, card->visible, mt_world.local_count);
    return MT_OK;
}

mt_status mt_exchange_open(mt_exchange **out, const mt_card *card, mt_heap *heap, mt_error *err)
{
    static const mt_symbol symbols[] = {FUNCTIONS(SYMBOL){NULL}};
    static const mt_library library = {"libnccl.so.2",          MT_NCCL_LIBDIR,       "NCCL",
                                       "a run on several GPUs", "NCCL 2.13 or newer", symbols};
    mt_exchange *nccl;
    member *members;
    int64_t count = 1;
    ncclComm_t comm = NULL;
    MT_NEW(heap, nccl, 1, err);
    MT_NEW(heap, members, mt_world.count, err);
    MT_TRY(mt_library_load(&library, nccl, err));
    members[0].card = card->uuid;
    if (mt_world.rank == 0)
        MT_TRY(status_of(nccl, nccl->GetUniqueId(&members[0].id), "starting", err));
    /* ncclCommInitRank waits for ever for a rank that does not come. This shows that all have got so far. */
    MT_TRY(mt_ranks_concatenate(members, &count, sizeof *members, err));
    MT_TRY(check_cards_differ(members, card, err));
    MT_TRY(status_of(nccl, nccl->CommInitRank(&comm, mt_world.count, members[0].id, mt_world.rank),
                     "joining the GPUs", err));
    nccl->comm = comm;
    *out = nccl;
    return MT_OK;
}

/* Shard r of `from` goes to rank r, and shard r of `to` comes from it. */
static ncclResult_t scatter(const mt_exchange *nccl, float *to, const float *from, size_t shard,
                            cudaStream_t stream)
{
    ncclResult_t result = nccl->GroupStart();
    if (result != ncclSuccess)
        return result;
    for (int r = 0; r < mt_world.count && result == ncclSuccess; r++) {
        result = nccl->Send(from + r * shard, shard, ncclFloat, r, nccl->comm, stream);
        if (result == ncclSuccess)
            result = nccl->Recv(to + r * shard, shard, ncclFloat, r, nccl->comm, stream);
    }
    ncclResult_t ended = nccl->GroupEnd(); /* after a failure too */
    return result != ncclSuccess ? result : ended;
}

mt_status mt_exchange_sum(const mt_exchange *nccl, mt_queue *queue, float *values, float *received,
                          int64_t shard_values, mt_error *err)
{
    const size_t shard = (size_t)shard_values;
    const mt_view sum = {values + mt_world.rank * shard, 1, 1, shard_values, MT_F32};
    MT_TRY(status_of(nccl, scatter(nccl, received, values, shard, queue->stream), "sending gradients", err));
    for (int r = 1; r < mt_world.count; r++) {
        mt_view terms[] = {sum, sum};
        terms[0].data = r == 1 ? received : sum.data;
        terms[1].data = received + r * shard;
        mt_launch_add(queue, &(mt_call){MT_OP_ADD, .in = terms, .out = &sum, .in_count = 2, .out_count = 1});
    }
    MT_CUDA_TRY(queue->error, "adding the ranks' gradients", err);
    ncclResult_t result = nccl->AllGather(sum.data, values, shard, ncclFloat, nccl->comm, queue->stream);
    return status_of(nccl, result, "gathering gradients", err);
}

mt_status mt_exchange_wait(const mt_exchange *nccl, cudaEvent_t event, mt_error *err)
{
    for (double waited = 0; waited < PATIENCE_SECONDS;) {
        double start = mt_seconds();
        cudaError_t progress = cudaEventQuery(event);
        if (progress != cudaErrorNotReady)
            return mt_cuda_status(progress, "running queued work", err);
        ncclResult_t state = ncclSuccess;
        ncclResult_t asked = nccl->CommGetAsyncError(nccl->comm, &state);
        MT_TRY(status_of(nccl, asked != ncclSuccess ? asked : state, "exchanging gradients", err));
        nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
        waited += fmin(mt_seconds() - start, 1); /* the time for which a job is suspended does not count */
    }
    return mt_fail(err, MT_DEVICE_ERROR,
                   "waited %d s for the other ranks' gradients: a rank or a link is down", PATIENCE_SECONDS);
}

/* ncclCommDestroy would wait for an unfinished exchange. */
bool mt_exchange_close(const mt_exchange *nccl)
{
    return nccl->CommAbort(nccl->comm) == ncclSuccess;
}
