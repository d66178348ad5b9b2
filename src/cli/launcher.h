/* launcher.h - what mpirun or srun tells a process through its environment. */
#ifndef MT_CLI_LAUNCHER_H
#define MT_CLI_LAUNCHER_H

/* The number of processes that were started together with this one; 1 without a launcher. */
int mt_launched_ranks(void);

#endif
