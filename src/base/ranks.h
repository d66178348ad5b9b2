/* ranks.h - the processes of a data-parallel run, and what they tell each other on the host.
 *
 * A process is rank 0 of 1 until the program gives it a transport, which only `trainer` does. With one rank
 * the functions here return at once and change nothing.
 *
 * They are collective: all ranks call the same ones in the same order, from the main thread. Each begins with
 * a roll call that has the same form in all of them. So a rank that fails and leaves answers whichever roll
 * call the others have come to, and they return its error instead of waiting. Nothing here allocates. */
#ifndef MT_BASE_RANKS_H
#define MT_BASE_RANKS_H

#include "base/error.h"

#include <stdbool.h>

enum { MT_MAX_RANKS = 1024 };

/* What moves bytes between the ranks. It ends the job if it fails. */
typedef struct mt_transport {
    /* Fills `all` with each rank's `bytes`. Returns false if they have not all come within `seconds`. */
    bool (*roll_call)(const void *mine, void *all, int bytes, double seconds);
    /* The next three may wait for ever, so call them only after a roll call that all ranks have answered. */
    /* Rank r has bytes[r] at all + offsets[r], and every rank gets them there. */
    void (*gather)(void *all, const int *bytes, const int *offsets);
    /* Shard r of `from` goes to rank r. Shard r of `to` comes from rank r. */
    void (*scatter_shards)(float *to, const float *from, int shard_values);
    /* Rank r has shard r of `values`, and every rank gets it there. */
    void (*gather_shards)(float *values, int shard_values);
    void (*finish)(void); /* waits for all ranks, so that no launcher ends one that is still saving */
    void (*abort)(int exit_status); /* ends all ranks at once */
} mt_transport;

typedef struct mt_ranks {
    int rank, count;
    int local_rank, local_count; /* among the ranks on this machine */
    int sharing_cores;           /* the ranks, this one included, that may run on the very same cores */
    const mt_transport *transport;
} mt_ranks;

/* This process's place. It is set once, before any thread starts. */
extern mt_ranks mt_world;

/* Returns MT_OK if every rank gives that. Else all return the error of the lowest rank that has one. */
mt_status mt_ranks_check(mt_status status, mt_error *err);
/* Replaces this rank's *count items with those of all ranks, in rank order. `items` has room for them. */
mt_status mt_ranks_concatenate(void *items, int64_t *count, size_t item_bytes, mt_error *err);
/* Sets *flag if it is set on any rank. */
mt_status mt_ranks_any(bool *flag, mt_error *err);
/* A rank's last call. Makes *status and *err those of the whole job. Returns false if this rank has failed
 * and the others do not answer within a few seconds: then the program must end them. */
bool mt_ranks_leave(mt_status *status, mt_error *err);

#endif
