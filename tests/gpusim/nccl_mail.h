/* nccl_mail.h - move bytes between the processes of an NCCL communicator, through a file that they all map.
 *
 * Each ordered pair of ranks has a mailbox for one piece of one message. A send is done only when its last
 * piece has been taken, so nothing that relies on buffering works. */
#ifndef GPUSIM_NCCL_MAIL_H
#define GPUSIM_NCCL_MAIL_H

#include "control.h"

#include <nccl.h>

enum { GPUSIM_MAX_RANKS = 8 };

/* What the two ends of a message must agree on. */
typedef struct gpusim_label {
    bool is_gather; /* it is part of an ncclAllGather, and not an ncclSend */
    ncclDataType_t type;
    size_t count;
} gpusim_label;

/* One end of a message. */
typedef struct gpusim_transfer {
    gpusim_label label;
    bool sends;
    int peer;
    char *data;
    size_t bytes;
    size_t moved;     /* bytes so far */
    bool has_started; /* a piece has been moved, which for an empty message has no bytes */
    bool is_done;
} gpusim_transfer;

typedef struct gpusim_mail {
    struct gpusim_board *board;
    int file, rank, ranks;
} gpusim_mail;

typedef enum gpusim_mail_state {
    GPUSIM_MAIL_DONE,
    GPUSIM_MAIL_WAITING,
    GPUSIM_MAIL_PEER_GONE, /* a rank that is needed has died or has left */
    GPUSIM_MAIL_BROKEN     /* the ranks' calls do not match; gpusim_mail_problem says how */
} gpusim_mail_state;

/* Names a new communicator. */
void gpusim_mail_name(ncclUniqueId *id);
/* Given `rank` and `ranks`, waits until all have joined. Returns NULL, or else why not, and has then left. */
const char *gpusim_mail_join(gpusim_mail *mail, const ncclUniqueId *id, int physical_card);
void gpusim_mail_leave(gpusim_mail *mail);
/* Waits until each other rank has called this too, or has gone. Returns false if one does neither. */
bool gpusim_mail_await_leavers(const gpusim_mail *mail);

/* Moves what can be moved now of transfers that run side by side. */
gpusim_mail_state gpusim_mail_move(gpusim_mail *mail, gpusim_transfer *transfers, int count);
const char *gpusim_mail_problem(const gpusim_mail *mail);
/* Whether another rank has transfers that it cannot finish yet. */
bool gpusim_mail_is_awaited(const gpusim_mail *mail);

#endif
