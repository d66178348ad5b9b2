#include "cli/launcher.h"

#include <stdlib.h>

int mt_launched_ranks(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", NULL};
    for (const char *const *name = names; *name; name++) {
        const char *text = getenv(*name);
        if (text)
            return strtol(text, NULL, 10) > 1 ? (int)strtol(text, NULL, 10) : 1;
    }
    return 1;
}
