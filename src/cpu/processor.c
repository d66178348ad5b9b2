/* processor.c - which instruction sets this processor has. */
#include "cpu/instructions.h"

int mt_list_instruction_sets(const mt_instruction_set *sets[MT_MOST_INSTRUCTION_SETS])
{
    static const mt_instruction_set portable = {"portable", mt_cpu_kernels_portable};
    int count = 0;
#if MT_HAVE_X86
    static const mt_instruction_set avx2 = {"avx2", mt_cpu_kernels_avx2};
    static const mt_instruction_set avx512 = {"avx512", mt_cpu_kernels_avx512};
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq"))
        sets[count++] = &avx512;
#if MT_HAVE_X86_BF16
    static const mt_instruction_set bf16 = {"avx512_bf16", mt_cpu_kernels_avx512, mt_cpu_kernels_avx512_bf16};
    if (count > 0 && __builtin_cpu_supports("avx512bf16")) {
        /* AMD's cores do twice as many products with vdpbf16ps as with fp32 FMA. Intel's do half as many. */
        const bool is_faster = __builtin_cpu_is("amd");
        sets[0] = is_faster ? &bf16 : &avx512;
        sets[count++] = is_faster ? &avx512 : &bf16;
    }
#endif
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        sets[count++] = &avx2;
#endif
    sets[count++] = &portable;
    return count;
}
