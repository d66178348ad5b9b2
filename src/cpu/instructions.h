/* instructions.h - the instruction sets that the kernels are built for, and the choice among them. */
#ifndef MT_CPU_INSTRUCTIONS_H
#define MT_CPU_INSTRUCTIONS_H

#include "cpu/kernel.h"
#include "graph/backend.h"

/* The kernels of each instruction set, indexed by mt_op_id. Only builds for x86 have more than the first. The
 * last has only the ops that multiply matrices, and takes only bf16. */
extern mt_cpu_kernel *const mt_cpu_kernels_portable[MT_OP_COUNT];
extern mt_cpu_kernel *const mt_cpu_kernels_avx2[MT_OP_COUNT];
extern mt_cpu_kernel *const mt_cpu_kernels_avx512[MT_OP_COUNT];
extern mt_cpu_kernel *const mt_cpu_kernels_avx512_bf16[MT_OP_COUNT];

typedef struct mt_instruction_set {
    const char *name; /* as the key cpu_instructions has it */
    mt_cpu_kernel *const *kernels;
    mt_cpu_kernel *const *bf16_kernels; /* those that replace some of them in bf16; or NULL */
} mt_instruction_set;

enum { MT_MOST_INSTRUCTION_SETS = 4 };

/* Lists the sets that this processor has, the fastest on it first, and returns how many. It is alone in
 * processor.c, so that a test can link another processor in its place. */
int mt_list_instruction_sets(const mt_instruction_set *sets[MT_MOST_INSTRUCTION_SETS]);

/* The set that options->instructions names. */
mt_status mt_choose_instructions(const mt_device_options *options, const mt_instruction_set **chosen,
                                 mt_error *err);
/* Whether the call goes to one of the set's bf16_kernels. */
bool mt_runs_on_bf16_dot(const mt_instruction_set *set, const mt_call *call);
mt_cpu_kernel *mt_kernel_for(const mt_instruction_set *set, const mt_call *call);

#endif
