/* gemm_libraries.c - the CPU back end's GEMM beside OpenBLAS's and LIBXSMM's, on one thread, for
 * the blocks that a step multiplies. It needs AVX-512, libopenblas-serial-dev and libxsmm-dev.
 * From a build folder:
 *
 *   cc -O2 -march=native -DMT_ISA=avx512 -DMT_ISA_HEADER='"cpu/isa/avx512.h"' -I$SOURCE/src \
 *      -I$SOURCE/include $SOURCE/tools/benchmark/gemm_libraries.c \
 *      libmixtrain.a -lxsmm -lopenblas -lpthread -ldl -lm && ./a.out */
#include "base/system.h"
#include "cpu/kernels/gemm.h"

#include <cblas.h>
#include <libxsmm.h>
#include <stdio.h>

enum { ROOM = 1 << 20, ROUNDS = 40, LIBRARIES = 3 };

/* c[m][n] = a b, where b is [k][n], and a is [m][k] or, for a weight's gradient, [k][m]. */
static const struct shape {
    const char *name;
    int m, n, k;
    bool a_transposed;
} shapes[] = {
    {"Mixer 32", 96, 32, 32, false},           {"Mixer 32, gradient", 32, 32, 96, true},
    {"Mixer 128", 64, 128, 128, false},        {"Mixer 128, gradient", 128, 128, 64, true},
    {"attention scores", 48, 272, 32, false},  {"fusion MLP", 96, 1024, 256, false},
    {"fusion, gradient", 256, 256, 128, true},
};

static _Alignas(64) float a[ROOM], b[ROOM], c[ROOM];

/* Strides are skewed for all three alike, as in the back end's scratch. */
static double gflops(const struct shape *s, int library)
{
    const int a_row = (int)mt_skewed(s->a_transposed ? s->m : s->k);
    const int b_row = (int)mt_skewed(s->n);
    const float one = 1;
    const float zero = 0;
    const int flags = s->a_transposed ? LIBXSMM_GEMM_FLAG_TRANS_B : LIBXSMM_GEMM_FLAG_NONE;
    libxsmm_smmfunction generated =
        libxsmm_smmdispatch(s->n, s->m, s->k, &b_row, &a_row, &b_row, &one, &zero, &flags, NULL);
    gemm ours = {.m = s->m,
                 .n = s->n,
                 .k = s->k,
                 .a = a,
                 .a_row = s->a_transposed ? 1 : a_row,
                 .a_col = s->a_transposed ? a_row : 1,
                 .b = b,
                 .b_row = b_row,
                 .c = floats_at(c),
                 .c_row = b_row};
    double flops = 2.0 * s->m * s->n * s->k;
    int repeats = (int)(2e8 / flops) + 1;
    double start = mt_seconds();
    for (int i = 0; i < repeats; i++) {
        if (library == 0)
            ISA(gemm)(&ours);
        else if (library == 1)
            cblas_sgemm(CblasRowMajor, s->a_transposed ? CblasTrans : CblasNoTrans, CblasNoTrans, s->m, s->n,
                        s->k, 1, a, a_row, b, b_row, 0, c, b_row);
        else if (generated)
            generated(b, a, c);
        else
            return 0;
    }
    return repeats * flops / (mt_seconds() - start) / 1e9;
}

int main(void)
{
    for (int i = 0; i < ROOM; i++)
        a[i] = b[i] = (float)(i % 17 - 8) / 8;
    printf("OpenBLAS kernel: %s\n| block | m x n x k | ours | OpenBLAS | LIBXSMM |\n|---|---|---|---|---|\n",
           openblas_get_corename());
    for (const struct shape *s = shapes; s < shapes + MT_COUNT(shapes); s++) {
        double best[LIBRARIES] = {0};
        for (int round = 0; round < ROUNDS * LIBRARIES; round++)
            best[round % LIBRARIES] = fmax(best[round % LIBRARIES], gflops(s, round % LIBRARIES));
        printf("| %s | %d x %d x %d | %.0f | %.0f | %.0f |\n", s->name, s->m, s->n, s->k, best[0], best[1],
               best[2]);
    }
    return 0;
}
