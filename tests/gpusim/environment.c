/* environment.c - read the GPUSIM_* variables.
 *
 * A bad value ends the process: a test that silently ran with the defaults would prove nothing. */
#include "control.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_HARD_ERROR = 99 }; /* Automake never takes this status for an expected failure */

static _Noreturn void reject(const char *variable, const char *value)
{
    fprintf(stderr, "gpusim: %s cannot be '%s': see gpusim.h\n", variable, value);
    _exit(EXIT_HARD_ERROR);
}

/* `names` ends with NULL. */
static int read_choice(const char *variable, const char *const *names, int fallback)
{
    const char *value = getenv(variable);
    if (!value || !*value)
        return fallback;
    for (int i = 0; names[i]; i++)
        if (strcmp(value, names[i]) == 0)
            return i;
    reject(variable, value);
}

static uint64_t read_number(const char *variable)
{
    static const char units[] = "KMG";
    const char *value = getenv(variable);
    if (!value || !*value)
        return 0;
    char *end = NULL;
    errno = 0;
    uint64_t number = strtoull(value, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (errno || !isdigit((unsigned char)*value) || end[unit != NULL] || number > UINT64_MAX >> shift)
        reject(variable, value);
    return number << shift;
}

gpusim_config gpusim_read_environment(void)
{
    static const char *const cards[] = {"sm_75", "sm_80", "sm_89", "sm_90", NULL};
    static const char *const machines[] = {"working",     "no_driver", "old_driver", "no_device",
                                           "no_cublaslt", "no_nccl",   NULL};
    static const char *const links[] = {"nvlink", "network", NULL};
    static const char *const epilogues[] = {"offered", "not_supported", "zero_count", "fail_to_run", NULL};
    static const char *const flag[] = {"0", "1", NULL};
    return (gpusim_config){
        .card = (gpusim_card)read_choice("GPUSIM_CARD", cards, GPUSIM_SM_90),
        .machine = (gpusim_machine)read_choice("GPUSIM_MACHINE", machines, GPUSIM_WORKING),
        .link = (gpusim_link)read_choice("GPUSIM_LINK", links, GPUSIM_NVLINK),
        .epilogues = (gpusim_epilogues)read_choice("GPUSIM_EPILOGUES", epilogues, GPUSIM_EPILOGUES_OFFERED),
        .memory_bytes = read_number("GPUSIM_MEMORY"),
        .cards = read_number("GPUSIM_CARDS"),
        .seed = read_number("GPUSIM_SEED"),
        .fail_call = read_number("GPUSIM_FAIL_CALL"),
        .lt_version = read_number("GPUSIM_LT_VERSION"),
        .faulty_split_k = read_choice("GPUSIM_FAULTY_SPLIT_K", flag, 0),
        .last_block_only = read_choice("GPUSIM_LAST_BLOCK_ONLY", flag, 0),
        .trap_poison = read_choice("GPUSIM_TRAP_POISON", flag, 0),
        .abort_waits = read_choice("GPUSIM_ABORT_WAITS", flag, 0),
    };
}
