/* nccl_calls.c - the NCCL calls that move data, for one blocking communicator in each of several processes.
 *
 * A call, or a group of them, is one piece of work in a stream, which holds the stream up until the other
 * ranks have done their part. What hangs or corrupts data in NCCL is a fault here. No reduction is offered,
 * since the order of NCCL's sums is not defined. */
#include "capture.h"
#include "card.h"
#include "handle.h"
#include "loader.h"
#include "nccl_mail.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define NCCL_ENTER()                 \
    GPUSIM_LOCK();                   \
    if (gpusim_call_fails(__func__)) \
    return ncclSystemError

#define refuse(result, ...) (gpusim_report(__VA_ARGS__), (result))

/* nccl.h declares these two without prototypes. */
ncclResult_t ncclGroupStart(void); /* NOLINT(readability-redundant-declaration) */
ncclResult_t ncclGroupEnd(void);   /* NOLINT(readability-redundant-declaration) */

enum { MOST_TRANSFERS = 8 * GPUSIM_MAX_RANKS };

struct ncclComm {
    gpusim_mail mail;
    int card;
    gpusim_milestone newest; /* the end of its last piece of work */
    bool is_aborted;
    ncclResult_t asynchronous_error;
    /* NCCL connects, and allocates, at its first use of each peer and of each algorithm. Here every power
     * of two in size stands for another algorithm. These are sets of bits. */
    uint64_t peers_used, sizes_used;
};

typedef struct exchange_work {
    gpusim_work work;
    ncclComm_t comm;
    int count;
    gpusim_transfer transfers[MOST_TRANSFERS];
} exchange_work;

static ncclComm_t the_comm; /* NULL if there is none */
static bool has_progress_thread;

/* The calling thread's calls since its outermost ncclGroupStart. */
static _Thread_local struct {
    int depth;
    ncclResult_t error;
    gpusim_stream *stream;
    exchange_work *work;
} group;

static void release_comm(void *object)
{
    gpusim_mail_leave(&((ncclComm_t)object)->mail);
    the_comm = NULL;
}

static const gpusim_handle_kind comm_kind = {sizeof(struct ncclComm), release_comm};

static ncclResult_t check_comm(ncclComm_t comm)
{
    if (!gpusim_handle_is_live(&comm_kind, comm))
        return refuse(ncclInvalidArgument, "%p is not a live communicator", (void *)comm);
    return ncclSuccess;
}

static bool serve_other_ranks(void)
{
    GPUSIM_LOCK();
    if (the_comm && gpusim_mail_is_awaited(&the_comm->mail))
        gpusim_try_to_finish(the_comm->newest);
    has_progress_thread = the_comm != NULL;
    return has_progress_thread;
}

/* A card works on while its host is busy, or waits in MPI. Other ranks may depend on that. */
static void *make_progress(void *unused)
{
    while (serve_other_ranks())
        usleep(2000);
    return unused;
}

static bool start_progress_thread(void)
{
    pthread_t thread;
    sigset_t blocked;
    sigset_t former;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &former);
    bool started = pthread_create(&thread, NULL, make_progress, NULL) == 0 && pthread_detach(thread) == 0;
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return started;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    NCCL_ENTER();
    if (!uniqueId)
        return refuse(ncclInvalidArgument, "the result pointer is NULL");
    gpusim_mail_name(uniqueId);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    NCCL_ENTER();
    if (!comm || rank < 0 || rank >= nranks)
        return refuse(ncclInvalidArgument, "a NULL result pointer, or no rank %d among %d", rank, nranks);
    if (nranks > GPUSIM_MAX_RANKS || the_comm || group.depth > 0)
        return refuse(ncclInvalidUsage,
                      "over %d ranks, a second communicator and joining in a group are not modelled",
                      GPUSIM_MAX_RANKS);
    if (gpusim_driver_error() || gpusim_sticky_error() || gpusim_forbid_in_capture())
        return ncclUnhandledCudaError;
    gpusim_open_context();
    has_progress_thread = has_progress_thread || start_progress_thread();
    if (!has_progress_thread)
        return refuse(ncclSystemError, "the host cannot start a thread");
    gpusim_mail mail = {.rank = rank, .ranks = nranks};
    const char *problem = gpusim_mail_join(&mail, &commId, gpusim_physical_card());
    if (problem)
        return refuse(ncclInvalidUsage, "%s", problem);
    *comm = the_comm = gpusim_handle_create(&comm_kind);
    **comm = (struct ncclComm){mail, gpusim_current_card};
    return ncclSuccess;
}

/* Even when it is the call that was chosen to fail, it ends the communicator's work. */
ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    GPUSIM_LOCK();
    const bool fails = gpusim_call_fails(__func__);
    GPUSIM_TRY(comm ? check_comm(comm) : ncclSuccess);
    if (group.depth > 0)
        return refuse(ncclInvalidUsage, "a group is still open");
    if (comm) {
        comm->is_aborted = true;
        gpusim_finish(comm->newest);
        /* NCCL's proxy thread stays for as long as a rank of its machine is connected to it. */
        if (gpusim_options.abort_waits && !gpusim_mail_await_leavers(&comm->mail))
            gpusim_report("another rank does not abort, and NCCL may wait for ever");
        gpusim_handle_destroy(&comm_kind, comm);
    }
    return fails ? ncclSystemError : ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    NCCL_ENTER();
    GPUSIM_TRY(check_comm(comm));
    if (!asyncError)
        return refuse(ncclInvalidArgument, "the result pointer is NULL");
    *asyncError = comm->asynchronous_error;
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    static const char *const texts[] = {
        [ncclSuccess] = "no error",
        [ncclUnhandledCudaError] = "unhandled cuda error",
        [ncclSystemError] = "unhandled system error",
        [ncclInternalError] = "internal error",
        [ncclInvalidArgument] = "invalid argument",
        [ncclInvalidUsage] = "invalid usage",
        [ncclRemoteError] = "remote process exited or there was a network error",
    };
    return (size_t)result < GPUSIM_COUNT(texts) ? texts[result] : "unknown result code";
}

const char *ncclGetLastError(ncclComm_t comm)
{
    GPUSIM_LOCK();
    return comm && comm == the_comm && comm->asynchronous_error ? "a peer has closed its connection"
                                                                : gpusim_last_fault();
}

static bool poll_exchange(gpusim_work *work, bool blocks)
{
    exchange_work *exchange = (exchange_work *)work;
    ncclComm_t comm = exchange->comm;
    for (const gpusim_transfer *t = exchange->transfers; t < exchange->transfers + exchange->count; t++)
        if (comm->is_aborted || (t->bytes > 0 && !gpusim_claim(NULL, "NCCL", t->data, t->bytes, !t->sends)))
            return true;
    const gpusim_mail_state state = gpusim_mail_move(&comm->mail, exchange->transfers, exchange->count);
    if (state == GPUSIM_MAIL_BROKEN)
        gpusim_fatal(cudaErrorLaunchFailure, "NCCL: %s", gpusim_mail_problem(&comm->mail));
    else if (state == GPUSIM_MAIL_PEER_GONE && blocks)
        gpusim_fatal(cudaErrorLaunchFailure, "NCCL: a rank has gone, so the host would wait for ever");
    else if (state == GPUSIM_MAIL_PEER_GONE && gpusim_options.link == GPUSIM_NETWORK)
        comm->asynchronous_error = ncclRemoteError;
    return state == GPUSIM_MAIL_DONE || gpusim_sticky_error();
}

static bool range_of_exchange(const gpusim_work *work, int index, gpusim_range *out)
{
    const exchange_work *exchange = (const exchange_work *)work;
    if (index >= exchange->count)
        return false;
    const gpusim_transfer *t = &exchange->transfers[index];
    *out = (gpusim_range){t->data, t->bytes, !t->sends};
    return true;
}

static void use(uint64_t *used, int bit)
{
    gpusim_tally.device_allocations += !(*used >> bit & 1);
    *used |= UINT64_C(1) << bit;
}

/* Within one piece of work nothing is ordered, so what is received may share no byte with anything else. */
static ncclResult_t check_overlaps(const gpusim_transfer *added)
{
    for (const gpusim_transfer *t = group.work->transfers; t < group.work->transfers + group.work->count; t++)
        if (!(t->sends && added->sends) && (uintptr_t)t->data < (uintptr_t)added->data + added->bytes &&
            (uintptr_t)added->data < (uintptr_t)t->data + t->bytes)
            return refuse(ncclInvalidArgument,
                          "a buffer that receives overlaps another of the same operation");
    return ncclSuccess;
}

static ncclResult_t check_stream(ncclComm_t comm, cudaStream_t handle)
{
    gpusim_stream *stream = NULL;
    if (gpusim_sticky_error() || gpusim_check_card("communicator", comm->card) ||
        gpusim_open_stream(handle, &stream))
        return ncclUnhandledCudaError;
    const gpusim_stream *former = group.stream ? group.stream : comm->newest.stream;
    if (stream->capture || (former && former != stream))
        return refuse(ncclInvalidUsage,
                      "capture, and a second stream for one communicator, are not modelled");
    group.stream = stream;
    return ncclSuccess;
}

static size_t bytes_of(gpusim_label label)
{
    return label.count * (label.type == ncclUint8 ? 1 : 4);
}

static ncclResult_t add_transfer(gpusim_label label, bool sends, const void *data, int peer, ncclComm_t comm,
                                 cudaStream_t stream)
{
    static const gpusim_work_type type = {
        .node_type = cudaGraphNodeTypeKernel, .poll = poll_exchange, .range = range_of_exchange};
    GPUSIM_TRY(check_comm(comm));
    GPUSIM_TRY(comm->asynchronous_error);
    GPUSIM_TRY(check_stream(comm, stream));
    if (label.type != ncclFloat && label.type != ncclInt32 && label.type != ncclUint8)
        return refuse(ncclInvalidArgument, "type %d is not modelled", (int)label.type);
    if (peer < 0 || peer >= comm->mail.ranks)
        return refuse(ncclInvalidArgument, "there is no rank %d among %d", peer, comm->mail.ranks);
    gpusim_transfer added = {label, sends, peer, NULL, bytes_of(label)};
    memcpy(&added.data, &data, sizeof data);
    gpusim_span allowed;
    const char *broken = added.bytes ? gpusim_check_access(NULL, data, added.bytes, !sends, &allowed) : NULL;
    if (broken)
        return refuse(ncclInvalidArgument, "%zu bytes at %p: %s", added.bytes, data, broken);
    if (!group.work)
        group.work = gpusim_new_work(&type, sizeof *group.work);
    if (group.work->count == MOST_TRANSFERS)
        return refuse(ncclInvalidUsage, "over %d transfers in a group are not modelled", MOST_TRANSFERS);
    GPUSIM_TRY(check_overlaps(&added));
    group.work->comm = comm;
    group.work->transfers[group.work->count++] = added;
    if (label.is_gather)
        use(&comm->sizes_used, 63 - __builtin_clzll(added.bytes | 1));
    else
        use(&comm->peers_used, peer);
    return ncclSuccess;
}

/* Ends a call that has this result. Outside a group, that queues its work. A group with an error has none. */
static ncclResult_t conclude(ncclResult_t result)
{
    group.error = group.error ? group.error : result;
    if (group.depth > 0)
        return result;
    result = group.error;
    if (group.work && result) {
        gpusim_free_work(&group.work->work);
    } else if (group.work) {
        gpusim_submit(group.stream, &group.work->work);
        group.work->comm->newest = gpusim_stream_end(group.stream);
    }
    memset(&group, 0, sizeof group);
    return result;
}

ncclResult_t ncclGroupStart(void)
{
    NCCL_ENTER();
    group.depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    GPUSIM_LOCK();
    const bool fails = gpusim_call_fails(__func__);
    if (group.depth == 0)
        return refuse(ncclInvalidUsage, "no group is open");
    group.depth--;
    return conclude(fails ? ncclSystemError : ncclSuccess);
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    GPUSIM_LOCK();
    const gpusim_label label = {false, datatype, count};
    return conclude(gpusim_call_fails(__func__) ? ncclSystemError
                                                : add_transfer(label, true, sendbuff, peer, comm, stream));
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    GPUSIM_LOCK();
    const gpusim_label label = {false, datatype, count};
    return conclude(gpusim_call_fails(__func__) ? ncclSystemError
                                                : add_transfer(label, false, recvbuff, peer, comm, stream));
}

static ncclResult_t add_gather(gpusim_label label, const void *mine, char *all, ncclComm_t comm,
                               cudaStream_t stream)
{
    GPUSIM_TRY(check_comm(comm));
    for (int peer = 0; peer < comm->mail.ranks; peer++) {
        char *place = all + (size_t)peer * bytes_of(label);
        if (peer == comm->mail.rank && place == mine) /* in place */
            continue;
        GPUSIM_TRY(add_transfer(label, true, mine, peer, comm, stream));
        GPUSIM_TRY(add_transfer(label, false, place, peer, comm, stream));
    }
    return ncclSuccess;
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount, ncclDataType_t datatype,
                           ncclComm_t comm, cudaStream_t stream)
{
    GPUSIM_LOCK();
    const gpusim_label label = {true, datatype, sendcount};
    return conclude(gpusim_call_fails(__func__) ? ncclSystemError
                                                : add_gather(label, sendbuff, recvbuff, comm, stream));
}

static const gpusim_export exports[] = {
    {GPUSIM_EXPORT(ncclGetUniqueId)},    {GPUSIM_EXPORT(ncclCommInitRank)},
    {GPUSIM_EXPORT(ncclCommAbort)},      {GPUSIM_EXPORT(ncclCommGetAsyncError)},
    {GPUSIM_EXPORT(ncclGetErrorString)}, {GPUSIM_EXPORT(ncclGetLastError)},
    {GPUSIM_EXPORT(ncclGroupStart)},     {GPUSIM_EXPORT(ncclGroupEnd)},
    {GPUSIM_EXPORT(ncclSend)},           {GPUSIM_EXPORT(ncclRecv)},
    {GPUSIM_EXPORT(ncclAllGather)},      {NULL},
};

const gpusim_library gpusim_nccl_library = {"libnccl.so.2", GPUSIM_NO_NCCL, exports};
