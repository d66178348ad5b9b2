/* mpi.c - join the ranks that a launcher has started. This is all that calls MPI. */
#include "base/ranks.h"
#include "base/system.h"
#include "cli/launcher.h"

#include <mpi.h>
#include <sched.h>
#include <time.h>

/* MPI's own waits spin. This one soon sleeps, which leaves the core to the loaders and the saver. */
static bool roll_call(const void *mine, void *all, int bytes, double seconds)
{
    const double start = mt_seconds();
    MPI_Request request;
    int is_done = 0;
    MPI_Iallgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, MPI_COMM_WORLD, &request);
    while (MPI_Test(&request, &is_done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !is_done &&
           mt_seconds() - start < seconds) {
        if (mt_seconds() - start < 1e-3)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    return is_done; /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): it knows no MPI_Test */
}

static void gather(void *all, const int *bytes, const int *offsets)
{
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, all, bytes, offsets, MPI_BYTE, MPI_COMM_WORLD);
}

static void scatter_shards(float *to, const float *from, int shard_values)
{
    MPI_Alltoall(from, shard_values, MPI_FLOAT, to, shard_values, MPI_FLOAT, MPI_COMM_WORLD);
}

static void gather_shards(float *values, int shard_values)
{
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_FLOAT, values, shard_values, MPI_FLOAT, MPI_COMM_WORLD);
}

static void finish(void)
{
    MPI_Finalize();
}

static void abort_all(int exit_status)
{
    MPI_Abort(MPI_COMM_WORLD, exit_status);
}

static void find_place_on_machine(mt_ranks *world)
{
    static cpu_set_t cores[MT_MAX_RANKS];
    cpu_set_t mine = {0};
    MPI_Comm machine;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &world->local_rank);
    MPI_Comm_size(machine, &world->local_count);
    sched_getaffinity(0, sizeof mine, &mine);
    MPI_Allgather(&mine, sizeof mine, MPI_BYTE, cores, sizeof mine, MPI_BYTE, machine);
    for (int r = 0; r < world->local_count; r++)
        world->sharing_cores += CPU_EQUAL(&mine, &cores[r]);
    MPI_Comm_free(&machine);
}

/* MPI's default is to end the job at any error of its own, so no result of a call is checked. */
mt_status mt_join_ranks(mt_error *err)
{
    static const mt_transport transport = {roll_call,     gather, scatter_shards,
                                           gather_shards, finish, abort_all};
    mt_ranks world = {.transport = &transport};
    int thread_support = 0;
    if (mt_launched_ranks() == 1)
        return MT_OK;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &thread_support);
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.count);
    if (world.count == 1)
        return mt_fail(
            err, MT_BAD_INPUT,
            "this is one of %d processes, but MPI sees no others: start them with the mpirun of the "
            "MPI that trainer was built with, or with srun --mpi=pmix",
            mt_launched_ranks());
    if (world.count > MT_MAX_RANKS)
        return mt_fail(err, MT_BAD_INPUT, "%d ranks are too many: start at most %d", world.count,
                       MT_MAX_RANKS);
    find_place_on_machine(&world);
    mt_world = world;
    return MT_OK;
}
