/* launcher.h - what mpirun, mpiexec or srun has told this process through its environment. */
#ifndef MT_CLI_LAUNCHER_H
#define MT_CLI_LAUNCHER_H

#include "base/error.h"

/* Returns the number of ranks that this process was started as one of; 1 if no launcher started it. */
int mt_launched_ranks(void);
/* In a build without MPI, refuses to be one of several ranks, as each would do the whole job. */
mt_status mt_check_launch(mt_error *err);
/* Only in a build with MPI: fills mt_world. Without a launcher the process stays rank 0 of 1. */
mt_status mt_join_ranks(mt_error *err);

#endif
