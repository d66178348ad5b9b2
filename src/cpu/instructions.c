#include "cpu/instructions.h"

static const mt_instruction_set *named(const mt_instruction_set *const *sets, int count, const char *name)
{
    for (int i = 0; name && i < count; i++)
        if (strcmp(sets[i]->name, name) == 0)
            return sets[i];
    return NULL;
}

mt_status mt_choose_instructions(const mt_device_options *options, const mt_instruction_set **chosen,
                                 mt_error *err)
{
    const mt_instruction_set *sets[MT_MOST_INSTRUCTION_SETS];
    const int count = mt_list_instruction_sets(sets);
    if (strcmp(options->instructions, "auto") != 0) {
        *chosen = named(sets, count, options->instructions);
        return *chosen ? MT_OK
                       : mt_fail(err, MT_BAD_INPUT,
                                 "cpu_instructions is \"%s\", which this processor lacks: use \"auto\"",
                                 options->instructions);
    }
    const mt_instruction_set *former = named(sets, count, options->former_instructions);
    *chosen = former ? former : sets[0];
    if (*chosen != sets[0])
        mt_log(&options->logger,
               "the run goes on with the %s instructions that it has had so far; a new run would take %s",
               (*chosen)->name, sets[0]->name);
    return MT_OK;
}

bool mt_runs_on_bf16_dot(const mt_instruction_set *set, const mt_call *call)
{
    return set->bf16_kernels && set->bf16_kernels[call->op] && call->in[0].type == MT_BF16;
}

mt_cpu_kernel *mt_kernel_for(const mt_instruction_set *set, const mt_call *call)
{
    return (mt_runs_on_bf16_dot(set, call) ? set->bf16_kernels : set->kernels)[call->op];
}
