/* lt_algorithm.c - the algorithms on offer, and the heuristic that ranks them.
 *
 * They differ as real ones do: in the alignment and workspace they need, and in the order and
 * precision of their sums. Split-K comes first when k is long and the output small. */
#include "capture.h"
#include "lt.h"

#include <string.h>

enum {
    VECTOR_ALIGNMENT = 16,
    MIN_SPLIT_LENGTH = 16,
    LONG_K = 512,
    FAULTY_ID = 66,
    FAULTY_K_TILE = 4, /* far below a real tile, so that small GEMMs show the fault too */
    FAULTY_MAX_SPLITS = 256
};

/* Plain algorithms first. */
static const gpusim_algorithm catalogue[] = {
    {21, CUBLASLT_MATMUL_TILE_128x128, 1, CUBLASLT_REDUCTION_SCHEME_NONE, VECTOR_ALIGNMENT, {0}},
    {1, CUBLASLT_MATMUL_TILE_32x32, 1, CUBLASLT_REDUCTION_SCHEME_NONE, 1, {0}},
    {24, CUBLASLT_MATMUL_TILE_128x64, 2, CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE, VECTOR_ALIGNMENT, {0}},
    {23, CUBLASLT_MATMUL_TILE_64x64, 4, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, VECTOR_ALIGNMENT, {0}},
};
enum { PLAIN_ALGORITHMS = 2 };

_Static_assert(sizeof(gpusim_algorithm) <= sizeof(cublasLtMatmulAlgo_t), "an algorithm must fit its handle");

static gpusim_algorithm faulty_algorithm(int32_t splits)
{
    return (gpusim_algorithm){
        FAULTY_ID, CUBLASLT_MATMUL_TILE_64x64, splits, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 1, {0}};
}

static bool drops_end_of_k(int32_t splits, int64_t k)
{
    return k > splits && k % splits != 0 && k / splits % FAULTY_K_TILE == 0;
}

int64_t gpusim_split_length(const gpusim_algorithm *algorithm, int64_t k)
{
    if (algorithm->id == FAULTY_ID && drops_end_of_k(algorithm->splits, k))
        return k / algorithm->splits;
    return (k + algorithm->splits - 1) / algorithm->splits;
}

/* Long, so that a tuner needs few repeats. More splits are faster, the faulty algorithm is the most
 * tempting, and the unaligned one is ahead of the first by too little to matter. */
int64_t gpusim_modelled_ns(const gpusim_algorithm *algorithm, const gpusim_problem *problem)
{
    enum { LEAST_NS = 2000000 };
    int64_t percent = algorithm->needed_alignment == 1 ? 98 : 100 - 20 * (algorithm->splits - 1);
    if (algorithm->id == FAULTY_ID)
        percent = 20;
    return (LEAST_NS + problem->m * problem->n * problem->k / 1000) * percent / 100;
}

size_t gpusim_workspace_bytes(const gpusim_algorithm *algorithm, const gpusim_problem *problem)
{
    if (algorithm->splits == 1)
        return 0;
    bool narrow = algorithm->reduction == CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE;
    size_t element = narrow ? gpusim_element_bytes(&problem->matrices[GPUSIM_D]) : sizeof(float);
    return (size_t)algorithm->splits * (size_t)problem->m * (size_t)problem->n * element;
}

/* Why the algorithm cannot solve the problem, or NULL. It knows no pointers but the bias. */
static const char *objection(const gpusim_algorithm *algorithm, const gpusim_problem *problem)
{
    for (int i = 0; i < GPUSIM_MATRICES; i++) {
        const gpusim_matrix *matrix = &problem->matrices[i];
        if ((size_t)matrix->ld * gpusim_element_bytes(matrix) % algorithm->needed_alignment)
            return "a leading dimension is not aligned for it";
    }
    if ((uintptr_t)problem->bias % algorithm->needed_alignment)
        return "the bias is not aligned for it";
    if (problem->bias && gpusim_options.epilogues != GPUSIM_EPILOGUES_OFFERED &&
        gpusim_options.epilogues != GPUSIM_EPILOGUES_FAIL_TO_RUN)
        return "epilogues are refused on request";
    if (algorithm->id != FAULTY_ID && algorithm->splits > 1 &&
        problem->k / algorithm->splits < MIN_SPLIT_LENGTH)
        return "k is too short to split";
    return NULL;
}

static bool is_preferred(const gpusim_algorithm *algorithm, const gpusim_problem *problem,
                         const gpusim_preference *preference)
{
    for (int i = 0; i < GPUSIM_MATRICES; i++)
        if (preference->alignments[i] < algorithm->needed_alignment)
            return false;
    return !(algorithm->reduction & ~preference->reduction_mask) &&
           gpusim_workspace_bytes(algorithm, problem) <= preference->workspace_bytes;
}

static size_t rank_candidates(const gpusim_problem *problem, gpusim_algorithm *ranked)
{
    size_t count = 0;
    for (int32_t splits = 2; gpusim_options.faulty_split_k && count == 0 && splits <= FAULTY_MAX_SPLITS;
         splits++)
        if (drops_end_of_k(splits, problem->k))
            ranked[count++] = faulty_algorithm(splits);
    bool split_first = problem->k >= LONG_K && problem->k > problem->m && problem->k > problem->n;
    for (size_t i = 0; i < GPUSIM_COUNT(catalogue); i++)
        ranked[count++] = catalogue[(i + (split_first ? PLAIN_ALGORITHMS : 0)) % GPUSIM_COUNT(catalogue)];
    return count;
}

static void describe(const gpusim_algorithm *algorithm, const gpusim_problem *problem,
                     cublasLtMatmulHeuristicResult_t *result)
{
    result->workspaceSize = gpusim_workspace_bytes(algorithm, problem);
    result->state = CUBLAS_STATUS_SUCCESS;
    result->wavesCount = 1;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t lightHandle,
                                              cublasLtMatmulDesc_t operationDesc,
                                              cublasLtMatrixLayout_t Adesc, cublasLtMatrixLayout_t Bdesc,
                                              cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
                                              cublasLtMatmulPreference_t preference, int requestedAlgoCount,
                                              cublasLtMatmulHeuristicResult_t heuristicResultsArray[],
                                              int *returnAlgoCount)
{
    GPUSIM_LT_ENTER();
    gpusim_tally.heuristic_calls++;
    gpusim_problem problem;
    gpusim_preference wishes;
    GPUSIM_TRY(gpusim_lt_check_handle(lightHandle));
    if (gpusim_forbid_in_capture()) /* it may load kernels */
        return CUBLAS_STATUS_INTERNAL_ERROR;
    GPUSIM_TRY(
        gpusim_read_problem(operationDesc, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc}, &problem));
    GPUSIM_TRY(gpusim_read_preference(preference, &wishes));
    if (requestedAlgoCount < 1 || !heuristicResultsArray || !returnAlgoCount)
        return gpusim_lt_refuse(INVALID_VALUE, "there is no room for a result");
    if (problem.bias && gpusim_options.epilogues == GPUSIM_EPILOGUES_NOT_SUPPORTED)
        return CUBLAS_STATUS_NOT_SUPPORTED;

    for (int i = 0; i < requestedAlgoCount; i++)
        heuristicResultsArray[i] = (cublasLtMatmulHeuristicResult_t){.state = CUBLAS_STATUS_NOT_SUPPORTED};
    gpusim_algorithm ranked[GPUSIM_COUNT(catalogue) + 1];
    size_t candidates = rank_candidates(&problem, ranked);
    int count = 0;
    for (size_t i = 0; i < candidates && count < requestedAlgoCount; i++) {
        if (objection(&ranked[i], &problem) || !is_preferred(&ranked[i], &problem, &wishes))
            continue;
        memcpy(ranked[i].promised_alignments, wishes.alignments, sizeof wishes.alignments);
        memcpy(&heuristicResultsArray[count].algo, &ranked[i], sizeof ranked[i]);
        describe(&ranked[i], &problem, &heuristicResultsArray[count++]);
    }
    *returnAlgoCount = count;
    return CUBLAS_STATUS_SUCCESS;
}

static bool same_configuration(const gpusim_algorithm *a, const gpusim_algorithm *b)
{
    return memcmp(a, b, offsetof(gpusim_algorithm, promised_alignments)) == 0;
}

/* The bytes may come from a file, so none is trusted. */
static cublasStatus_t decode(const cublasLtMatmulAlgo_t *opaque, gpusim_algorithm *algorithm)
{
    if (!opaque)
        return gpusim_lt_refuse(NOT_SUPPORTED, "a NULL algorithm, which hides a heuristic, is not modelled");
    memcpy(algorithm, opaque, sizeof *algorithm);
    gpusim_algorithm faulty = faulty_algorithm(algorithm->splits);
    bool known =
        same_configuration(algorithm, &faulty) && faulty.splits > 1 && faulty.splits <= FAULTY_MAX_SPLITS;
    for (size_t i = 0; i < GPUSIM_COUNT(catalogue); i++)
        known |= same_configuration(algorithm, &catalogue[i]);
    for (int i = 0; i < GPUSIM_MATRICES; i++)
        known &= algorithm->promised_alignments[i] >= algorithm->needed_alignment;
    if (!known)
        return gpusim_lt_refuse(INVALID_VALUE, "the algorithm did not come from the heuristic");
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t gpusim_read_algorithm(const cublasLtMatmulAlgo_t *opaque, const gpusim_problem *problem,
                                     gpusim_algorithm *algorithm)
{
    GPUSIM_TRY(decode(opaque, algorithm));
    const char *reason = objection(algorithm, problem);
    if (reason)
        return gpusim_lt_refuse(NOT_SUPPORTED, "algorithm %d does not apply: %s", algorithm->id, reason);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc,
                                       cublasLtMatrixLayout_t Adesc, cublasLtMatrixLayout_t Bdesc,
                                       cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
                                       const cublasLtMatmulAlgo_t *algo,
                                       cublasLtMatmulHeuristicResult_t *result)
{
    GPUSIM_LT_ENTER();
    gpusim_tally.heuristic_calls++;
    gpusim_problem problem;
    gpusim_algorithm algorithm;
    GPUSIM_TRY(gpusim_lt_check_handle(lightHandle));
    GPUSIM_TRY(
        gpusim_read_problem(operationDesc, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc}, &problem));
    GPUSIM_TRY(decode(algo, &algorithm));
    if (!result)
        return gpusim_lt_refuse(INVALID_VALUE, "the result pointer is NULL");
    if (objection(&algorithm, &problem)) /* an answer to the question, and so no fault */
        return CUBLAS_STATUS_NOT_SUPPORTED;
    describe(&algorithm, &problem, result);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t *algo,
                                                    cublasLtMatmulAlgoConfigAttributes_t attr, void *buf,
                                                    size_t sizeInBytes, size_t *sizeWritten)
{
    GPUSIM_LT_ENTER();
    gpusim_algorithm algorithm;
    GPUSIM_TRY(decode(algo, &algorithm));
    const uint32_t values[] = {
        [CUBLASLT_ALGO_CONFIG_ID] = (uint32_t)algorithm.id,
        [CUBLASLT_ALGO_CONFIG_TILE_ID] = algorithm.tile,
        [CUBLASLT_ALGO_CONFIG_SPLITK_NUM] = (uint32_t)algorithm.splits,
        [CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME] = algorithm.reduction,
    };
    if ((size_t)attr >= GPUSIM_COUNT(values))
        return gpusim_lt_refuse(INVALID_VALUE, "attribute %d is unknown or not modelled", (int)attr);
    bool asks_size = sizeInBytes == 0 && sizeWritten;
    if (!asks_size && (!buf || sizeInBytes != sizeof *values))
        return gpusim_lt_refuse(INVALID_VALUE, "attribute %d needs a buffer of 4 bytes", (int)attr);
    if (!asks_size)
        memcpy(buf, &values[attr], sizeof *values);
    if (sizeWritten)
        *sizeWritten = sizeof *values;
    return CUBLAS_STATUS_SUCCESS;
}
