/* world.h - make this process one of the ranks that mpirun or srun has started. This is all that calls MPI.
 */
#ifndef MT_CLI_WORLD_H
#define MT_CLI_WORLD_H

#include "base/ranks.h"

/* Fills mt_world. Without a launcher, or in a build without MPI, the process stays rank 0 of 1. */
mt_status mt_world_join(mt_error *err);
/* Returns once all ranks have called it, so that no launcher ends a rank that is still saving. */
void mt_world_finish(void);
/* Ends all ranks at once. */
void mt_world_abort(int exit_status);

#endif
