/* emulated_processor.c - a processor whose fastest instructions are AVX512-BF16. The kernels on its dot
 * products are emulated, and the portable ones stand in for the rest. It replaces src/cpu/processor.c. */
#include "cpu/instructions.h"

int mt_list_instruction_sets(const mt_instruction_set *sets[MT_MOST_INSTRUCTION_SETS])
{
    static const mt_instruction_set bf16 = {"avx512_bf16", mt_cpu_kernels_portable,
                                            mt_cpu_kernels_avx512_bf16};
    static const mt_instruction_set portable = {"portable", mt_cpu_kernels_portable};
    sets[0] = &bf16;
    sets[1] = &portable;
    return 2;
}
