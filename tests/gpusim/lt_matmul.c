/* lt_matmul.c - check a GEMM's pointers and workspace, and queue it. */
#include "capture.h"
#include "lt.h"

#include <inttypes.h>
#include <stdio.h>

enum { WORKSPACE_ALIGNMENT = 256 };
enum { BIAS = GPUSIM_MATRICES, WORKSPACE, OPERANDS };

/* Columns of `column_bytes`, `stride` bytes apart. An operand that is not used has none. */
typedef struct operand {
    const char *start;
    size_t columns;
    size_t column_bytes;
    size_t stride;
} operand;

typedef struct matmul_work {
    gpusim_work work;
    gpusim_gemm gemm;
    operand operands[OPERANDS];
    void *workspace;
} matmul_work;

static const char *const operand_names[OPERANDS] = {"A", "B", "C", "D", "the bias", "the workspace"};

static size_t extent(const operand *of)
{
    return of->columns ? (of->columns - 1) * of->stride + of->column_bytes : 0;
}

static bool overlap(const operand *a, const operand *b)
{
    uintptr_t gap = (uintptr_t)b->start - (uintptr_t)a->start;
    if (!a->columns || !b->columns || (gap >= extent(a) && -gap >= extent(b)))
        return false;
    if (a->stride != b->stride)
        return true;
    /* Different rows of one wider matrix interleave without meeting. */
    size_t shift = gap < extent(a) ? gap % a->stride : (a->stride - -gap % a->stride) % a->stride;
    return shift < a->column_bytes || shift + b->column_bytes > a->stride;
}

static void list_operands(matmul_work *matmul)
{
    const gpusim_gemm *gemm = &matmul->gemm;
    const gpusim_matrix *matrices = gemm->problem.matrices;
    for (int i = 0; i < GPUSIM_MATRICES; i++) {
        size_t element = gpusim_element_bytes(&matrices[i]);
        matmul->operands[i] =
            (operand){i == GPUSIM_D ? gemm->d : gemm->inputs[i], (size_t)matrices[i].columns,
                      (size_t)matrices[i].rows * element, (size_t)matrices[i].ld * element};
    }
    if (gemm->beta == 0)
        matmul->operands[GPUSIM_C].columns = 0;
    size_t bias_bytes = matmul->operands[GPUSIM_D].column_bytes;
    size_t workspace_bytes = gpusim_workspace_bytes(&gemm->algorithm, &gemm->problem);
    matmul->operands[BIAS] =
        (operand){gemm->problem.bias, gemm->problem.bias != NULL, bias_bytes, bias_bytes};
    matmul->operands[WORKSPACE] =
        (operand){matmul->workspace, workspace_bytes > 0, workspace_bytes, workspace_bytes};
}

static cublasStatus_t check_pointers(const matmul_work *matmul)
{
    const gpusim_gemm *gemm = &matmul->gemm;
    for (int i = 0; i < GPUSIM_MATRICES; i++) {
        const void *start = matmul->operands[i].start;
        uint32_t promised = gemm->algorithm.promised_alignments[i];
        if (!start && matmul->operands[i].columns)
            return gpusim_lt_refuse(INVALID_VALUE, "%s is NULL", operand_names[i]);
        if ((uintptr_t)start % promised ||
            (uintptr_t)start % gpusim_element_bytes(&gemm->problem.matrices[i]))
            return gpusim_lt_refuse(NOT_SUPPORTED, "%s at %p is misaligned: the preference promised %u bytes",
                                    operand_names[i], start, promised);
    }
    if ((uintptr_t)gemm->problem.bias % gpusim_element_bytes(&gemm->problem.matrices[GPUSIM_D]))
        return gpusim_lt_refuse(NOT_SUPPORTED, "the bias at %p is misaligned", gemm->problem.bias);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_overlaps(const operand operands[OPERANDS])
{
    const operand *d = &operands[GPUSIM_D];
    bool in_place = operands[GPUSIM_C].start == d->start && operands[GPUSIM_C].stride == d->stride;
    for (int i = 0; i < WORKSPACE; i++) {
        if (i != GPUSIM_D && !(i == GPUSIM_C && in_place) && overlap(d, &operands[i]))
            return gpusim_lt_refuse(INVALID_VALUE, "D overlaps %s", operand_names[i]);
        if (overlap(&operands[WORKSPACE], &operands[i]))
            return gpusim_lt_refuse(INVALID_VALUE, "the workspace overlaps %s", operand_names[i]);
    }
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_workspace(const operand *workspace, size_t offered)
{
    if (offered < extent(workspace))
        return gpusim_lt_refuse(INVALID_VALUE, "the algorithm needs a workspace of %zu bytes, not %zu",
                                extent(workspace), offered);
    if (offered == 0)
        return CUBLAS_STATUS_SUCCESS;
    gpusim_span allowed;
    if ((uintptr_t)workspace->start % WORKSPACE_ALIGNMENT ||
        gpusim_check_access(NULL, workspace->start, offered, true, &allowed))
        return gpusim_lt_refuse(INVALID_VALUE,
                                "the workspace at %p is not %zu bytes of device memory, aligned to %d",
                                (const void *)workspace->start, offered, WORKSPACE_ALIGNMENT);
    return CUBLAS_STATUS_SUCCESS;
}

static bool claim_operand(const matmul_work *matmul, int index)
{
    const operand *claimed = &matmul->operands[index];
    const gpusim_problem *problem = &matmul->gemm.problem;
    if (!claimed->columns)
        return true;
    char what[128];
    snprintf(what, sizeof what, "matmul with m %" PRId64 ", n %" PRId64 ", k %" PRId64 ", %s", problem->m,
             problem->n, problem->k, operand_names[index]);
    bool write = index == GPUSIM_D || index == WORKSPACE;
    if (!gpusim_claim(index == WORKSPACE ? NULL : matmul->work.guard, what, claimed->start, extent(claimed),
                      write))
        return false;
    for (size_t column = 0; gpusim_options.trap_poison && !write && column < claimed->columns; column++) {
        if (gpusim_holds_poison(claimed->start + column * claimed->stride, claimed->column_bytes)) {
            gpusim_fatal(cudaErrorLaunchFailure, "%s: read of poison in column %zu", what, column);
            return false;
        }
    }
    return true;
}

static void run_matmul(gpusim_work *work)
{
    const matmul_work *matmul = (matmul_work *)work;
    for (int i = 0; i < OPERANDS; i++)
        if (!claim_operand(matmul, i))
            return;
    gpusim_multiply(&matmul->gemm);
    gpusim_write_pattern(matmul->workspace, extent(&matmul->operands[WORKSPACE]), GPUSIM_POISON);
    gpusim_clock_ns += gpusim_modelled_ns(&matmul->gemm.algorithm, &matmul->gemm.problem);
    gpusim_tally.matmuls_run++;
}

/* Host alpha and beta are read now, and so are frozen by a capture. */
static cublasStatus_t read_scales(const float *alpha, const float *beta, gpusim_gemm *gemm)
{
    const gpusim_allocation *homes[] = {gpusim_find_allocation(alpha), gpusim_find_allocation(beta)};
    if (!alpha || !beta || (homes[0] && !homes[0]->pinned) || (homes[1] && !homes[1]->pinned))
        return gpusim_lt_refuse(INVALID_VALUE, "alpha and beta must be in host memory");
    gemm->alpha = *alpha;
    gemm->beta = *beta;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc, const void *B,
                              cublasLtMatrixLayout_t Bdesc, const void *beta, const void *C,
                              cublasLtMatrixLayout_t Cdesc, void *D, cublasLtMatrixLayout_t Ddesc,
                              const cublasLtMatmulAlgo_t *algo, void *workspace, size_t workspaceSizeInBytes,
                              cudaStream_t stream)
{
    static const gpusim_work_type type = {
        .node_type = cudaGraphNodeTypeKernel, .guarded = true, .run = run_matmul};
    GPUSIM_LT_ENTER();
    matmul_work wanted = {.gemm = {.inputs = {A, B, C}, .d = D}, .workspace = workspace};
    gpusim_problem *problem = &wanted.gemm.problem;
    GPUSIM_TRY(gpusim_lt_check_handle(lightHandle));
    GPUSIM_TRY(
        gpusim_read_problem(computeDesc, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc}, problem));
    GPUSIM_TRY(gpusim_read_algorithm(algo, problem, &wanted.gemm.algorithm));
    GPUSIM_TRY(read_scales(alpha, beta, &wanted.gemm));
    list_operands(&wanted);
    GPUSIM_TRY(check_pointers(&wanted));
    GPUSIM_TRY(check_workspace(&wanted.operands[WORKSPACE], workspaceSizeInBytes));
    GPUSIM_TRY(check_overlaps(wanted.operands));

    if (problem->bias && gpusim_options.epilogues == GPUSIM_EPILOGUES_FAIL_TO_RUN)
        return CUBLAS_STATUS_EXECUTION_FAILED;
    gpusim_stream *opened = NULL;
    if (gpusim_sticky_error() || gpusim_open_stream(stream, &opened))
        return CUBLAS_STATUS_EXECUTION_FAILED;
    matmul_work *matmul = gpusim_new_work(&type, sizeof *matmul);
    wanted.work = matmul->work;
    *matmul = wanted;
    gpusim_submit(opened, &matmul->work);
    return CUBLAS_STATUS_SUCCESS;
}
