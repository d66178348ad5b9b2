#include "cli/launcher.h"

#include <stdlib.h>

/* Open MPI's, MPICH's and srun's. The first that is set decides, since mpirun may start its own helpers with
 * srun. SLURM_NTASKS would not do: a batch script has it too, and is one process. */
static const char *count_variable(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") ? "OMPI_COMM_WORLD_SIZE"
           : getenv("PMI_SIZE")           ? "PMI_SIZE"
                                          : "SLURM_STEP_NUM_TASKS";
}

int mt_launched_ranks(void)
{
    const char *text = getenv(count_variable());
    long count = text ? strtol(text, NULL, 10) : 1;
    return count > 1 && count <= INT32_MAX ? (int)count : 1;
}

mt_status mt_check_launch(mt_error *err)
{
    if (MT_HAVE_MPI || mt_launched_ranks() == 1)
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT,
        "this is one of %d ranks, but the program was built without MPI: build it with ./configure "
        "--with-mpi. For separate runs, each with its own save_dir, set %s=1",
        mt_launched_ranks(), count_variable());
}
