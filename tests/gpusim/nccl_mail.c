#include "nccl_mail.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define NAME_PREFIX "/gpusim-nccl-"

enum { PIECE_BYTES = 1 << 18, JOINING_MILLISECONDS = 60000, LEAVING_MILLISECONDS = 20000 };

typedef struct mailbox {
    atomic_bool is_full;
    gpusim_label label;
    char piece[PIECE_BYTES];
} mailbox;

typedef struct member {
    atomic_int ranks; /* as it gave them; 0 until it has joined */
    int card;
    /* 1 + the board's `moves` when it last found that it could move nothing; 0 if it has no work in hand. */
    _Atomic uint64_t stuck_at;
    atomic_bool is_leaving, has_problem;
    char problem[256];
} member;

/* The shared file, which starts as zeros. A rank holds a lock on the byte of its number for as long as it
 * takes part, so the others can tell when it has gone, however it went. */
typedef struct gpusim_board {
    _Atomic uint64_t moves; /* pieces that have been put or taken */
    member members[GPUSIM_MAX_RANKS];
    mailbox from_to[GPUSIM_MAX_RANKS][GPUSIM_MAX_RANKS];
} board;

void gpusim_mail_name(ncclUniqueId *id)
{
    const char *folder = getenv("TMPDIR");
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *id = (ncclUniqueId){{0}};
    snprintf(id->internal, sizeof id->internal, "%s" NAME_PREFIX "%d-%lld.%ld",
             folder && *folder && strlen(folder) < sizeof *id / 2 ? folder : P_tmpdir, (int)getpid(),
             (long long)now.tv_sec, now.tv_nsec);
}

static struct flock lock_of(int rank)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1};
}

static bool has_gone(const gpusim_mail *mail, int rank)
{
    struct flock lock = lock_of(rank);
    return rank != mail->rank && fcntl(mail->file, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

static const char *await_members(const gpusim_mail *mail)
{
    const member *members = mail->board->members;
    for (int rank = 0, waited = 0; rank < mail->ranks; rank++) {
        for (; members[rank].ranks == 0; waited++) {
            if (waited == JOINING_MILLISECONDS)
                return "a rank does not come, and NCCL would wait for ever";
            usleep(1000);
        }
        if (members[rank].ranks != mail->ranks)
            return "the ranks disagree on how many they are";
        for (int other = 0; other < rank; other++)
            if (members[other].card == members[rank].card)
                return "two ranks are on the same card";
    }
    return NULL;
}

static const char *enter(gpusim_mail *mail, int physical_card)
{
    struct flock lock = lock_of(mail->rank);
    if (mail->file < 0 || ftruncate(mail->file, sizeof(board)) != 0)
        return "the host cannot make the file that the ranks share";
    void *mapped = mmap(NULL, sizeof(board), PROT_READ | PROT_WRITE, MAP_SHARED, mail->file, 0);
    if (mapped == MAP_FAILED)
        return "the host cannot map the file that the ranks share";
    mail->board = mapped;
    if (fcntl(mail->file, F_SETLK, &lock) != 0)
        return "two processes give the same rank";
    mail->board->members[mail->rank].card = physical_card;
    mail->board->members[mail->rank].ranks = mail->ranks;
    return await_members(mail);
}

const char *gpusim_mail_join(gpusim_mail *mail, const ncclUniqueId *id, int physical_card)
{
    if (id->internal[sizeof *id - 1] || !strstr(id->internal, NAME_PREFIX))
        return "the id is not from ncclGetUniqueId";
    mail->file = open(id->internal, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    const char *problem = enter(mail, physical_card);
    unlink(id->internal);
    if (problem)
        gpusim_mail_leave(mail);
    return problem;
}

void gpusim_mail_leave(gpusim_mail *mail)
{
    if (mail->board) {
        mail->board->members[mail->rank].stuck_at = 0;
        munmap(mail->board, sizeof(board));
    }
    if (mail->file >= 0)
        close(mail->file);
    *mail = (gpusim_mail){.file = -1};
}

bool gpusim_mail_await_leavers(const gpusim_mail *mail)
{
    member *members = mail->board->members;
    members[mail->rank].is_leaving = true;
    for (int rank = 0, waited = 0; rank < mail->ranks; rank++) {
        for (; !members[rank].is_leaving && !has_gone(mail, rank); waited++) {
            if (waited == LEAVING_MILLISECONDS)
                return false;
            usleep(1000);
        }
    }
    return true;
}

const char *gpusim_mail_problem(const gpusim_mail *mail)
{
    for (const member *each = mail->board->members; each < mail->board->members + mail->ranks; each++)
        if (each->has_problem)
            return each->problem;
    return NULL;
}

static bool labels_match(const gpusim_mail *mail, const gpusim_transfer *transfer, gpusim_label sent)
{
    const gpusim_label wanted = transfer->label;
    member *me = &mail->board->members[mail->rank];
    if (sent.is_gather == wanted.is_gather && sent.type == wanted.type && sent.count == wanted.count)
        return true;
    snprintf(
        me->problem, sizeof me->problem,
        "mismatched calls: rank %d has %s of %zu values of type %d, and rank %d has %s of %zu of type %d",
        transfer->peer, sent.is_gather ? "ncclAllGather" : "ncclSend", sent.count, (int)sent.type, mail->rank,
        wanted.is_gather ? "ncclAllGather" : "ncclRecv", wanted.count, (int)wanted.type);
    me->has_problem = true;
    return false;
}

/* Puts or takes one piece, or finds a send done. Returns whether it did. */
static bool step(const gpusim_mail *mail, gpusim_transfer *t)
{
    mailbox *box =
        t->sends ? &mail->board->from_to[mail->rank][t->peer] : &mail->board->from_to[t->peer][mail->rank];
    const size_t bytes = t->bytes - t->moved < PIECE_BYTES ? t->bytes - t->moved : PIECE_BYTES;
    if (box->is_full == t->sends || (!t->sends && !labels_match(mail, t, box->label)))
        return false;
    if (t->sends && t->has_started && bytes == 0)
        return t->is_done = true;
    if (t->sends)
        box->label = t->label;
    if (bytes > 0)
        memcpy(t->sends ? box->piece : t->data + t->moved, t->sends ? t->data + t->moved : box->piece, bytes);
    t->moved += bytes;
    t->has_started = true;
    t->is_done = !t->sends && t->moved == t->bytes;
    gpusim_tally.bytes_sent += t->sends && t->peer != mail->rank ? (int64_t)bytes : 0;
    box->is_full = t->sends;
    mail->board->moves++;
    return true;
}

/* Transfers that share a mailbox go in their order. */
static bool step_each(const gpusim_mail *mail, gpusim_transfer *transfers, int count)
{
    bool is_taken[2][GPUSIM_MAX_RANKS] = {{false}};
    bool stepped = false;
    for (gpusim_transfer *t = transfers; t < transfers + count && !gpusim_mail_problem(mail); t++) {
        if (t->is_done || is_taken[t->sends][t->peer])
            continue;
        is_taken[t->sends][t->peer] = true;
        stepped |= step(mail, t);
    }
    return stepped;
}

/* If every rank has found nothing to move since the last move of any, none ever will. */
static void look_for_deadlock(const gpusim_mail *mail, uint64_t moves)
{
    member *me = &mail->board->members[mail->rank];
    me->stuck_at = moves + 1;
    for (int rank = 0; rank < mail->ranks; rank++)
        if (mail->board->members[rank].stuck_at != moves + 1)
            return;
    if (mail->board->moves != moves || gpusim_mail_problem(mail))
        return;
    snprintf(me->problem, sizeof me->problem, "mismatched calls: every rank waits for another");
    me->has_problem = true;
}

gpusim_mail_state gpusim_mail_move(gpusim_mail *mail, gpusim_transfer *transfers, int count)
{
    /* Asked first, since a rank may do its part and then leave. */
    bool gone[GPUSIM_MAX_RANKS] = {false};
    for (int rank = 0; rank < mail->ranks; rank++)
        gone[rank] = has_gone(mail, rank);
    uint64_t moves = mail->board->moves;
    while (step_each(mail, transfers, count))
        moves = mail->board->moves;
    gpusim_mail_state state = GPUSIM_MAIL_DONE;
    for (const gpusim_transfer *t = transfers; t < transfers + count && state != GPUSIM_MAIL_PEER_GONE; t++)
        if (!t->is_done)
            state = gone[t->peer] ? GPUSIM_MAIL_PEER_GONE : GPUSIM_MAIL_WAITING;
    if (state == GPUSIM_MAIL_WAITING)
        look_for_deadlock(mail, moves);
    else
        mail->board->members[mail->rank].stuck_at = 0;
    return gpusim_mail_problem(mail) ? GPUSIM_MAIL_BROKEN : state;
}

bool gpusim_mail_is_awaited(const gpusim_mail *mail)
{
    for (int rank = 0; rank < mail->ranks; rank++)
        if (rank != mail->rank && mail->board->members[rank].stuck_at != 0)
            return true;
    return false;
}
