/* lt_descriptor.c - cuBLASLt's descriptors.
 *
 * As in the real library, a setter checks the attribute and its size but never its value. Values
 * are judged when a descriptor is used, and one that is not modelled must then be at its default. */
#include "handle.h"
#include "lt.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_ATTRIBUTES = CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE + 1, DEFAULT_ALIGNMENT = 256 };

typedef struct attribute {
    size_t bytes; /* 0 if there is no such attribute */
    bool modelled;
    uint64_t initial;
} attribute;

typedef struct descriptor {
    uint64_t values[MAX_ATTRIBUTES];
} descriptor;

typedef struct descriptor_class {
    gpusim_handle_kind kind;
    const char *name;
    attribute attributes[MAX_ATTRIBUTES];
} descriptor_class;

#define OPERATION(name) CUBLASLT_MATMUL_DESC_##name
#define LAYOUT(name) CUBLASLT_MATRIX_LAYOUT_##name
#define PREFERENCE(name) CUBLASLT_MATMUL_PREF_##name
#define TYPE_OF_D UINT32_MAX

static const descriptor_class operation_class = {
    .kind = {.bytes = sizeof(descriptor)},
    .name = "matmul descriptor",
    .attributes =
        {
            [OPERATION(COMPUTE_TYPE)] = {4, true, 0},
            [OPERATION(SCALE_TYPE)] = {4, true, 0},
            [OPERATION(POINTER_MODE)] = {4, false, CUBLASLT_POINTER_MODE_HOST},
            [OPERATION(TRANSA)] = {4, true, CUBLAS_OP_N},
            [OPERATION(TRANSB)] = {4, true, CUBLAS_OP_N},
            [OPERATION(TRANSC)] = {4, false, CUBLAS_OP_N},
            [OPERATION(FILL_MODE)] = {4, false, CUBLAS_FILL_MODE_FULL},
            [OPERATION(EPILOGUE)] = {4, true, CUBLASLT_EPILOGUE_DEFAULT},
            [OPERATION(BIAS_POINTER)] = {8, true, 0},
            [OPERATION(BIAS_BATCH_STRIDE)] = {8, false, 0},
            [OPERATION(EPILOGUE_AUX_POINTER)] = {8, false, 0},
            [OPERATION(EPILOGUE_AUX_LD)] = {8, false, 0},
            [OPERATION(EPILOGUE_AUX_BATCH_STRIDE)] = {8, false, 0},
            [OPERATION(EPILOGUE_AUX_DATA_TYPE)] = {4, false, TYPE_OF_D},
            [OPERATION(BIAS_DATA_TYPE)] = {4, true, TYPE_OF_D},
        },
};

static const descriptor_class layout_class = {
    .kind = {.bytes = sizeof(descriptor)},
    .name = "matrix layout",
    .attributes =
        {
            [LAYOUT(TYPE)] = {4, true, 0},
            [LAYOUT(ORDER)] = {4, false, CUBLASLT_ORDER_COL},
            [LAYOUT(ROWS)] = {8, true, 0},
            [LAYOUT(COLS)] = {8, true, 0},
            [LAYOUT(LD)] = {8, true, 0},
            [LAYOUT(BATCH_COUNT)] = {4, false, 1},
            [LAYOUT(STRIDED_BATCH_OFFSET)] = {8, false, 0},
        },
};

static const descriptor_class preference_class = {
    .kind = {.bytes = sizeof(descriptor)},
    .name = "preference",
    .attributes =
        {
            [PREFERENCE(MAX_WORKSPACE_BYTES)] = {8, true, 0},
            [PREFERENCE(REDUCTION_SCHEME_MASK)] = {4, true, CUBLASLT_REDUCTION_SCHEME_MASK},
            [PREFERENCE(MIN_ALIGNMENT_A_BYTES)] = {4, true, DEFAULT_ALIGNMENT},
            [PREFERENCE(MIN_ALIGNMENT_B_BYTES)] = {4, true, DEFAULT_ALIGNMENT},
            [PREFERENCE(MIN_ALIGNMENT_C_BYTES)] = {4, true, DEFAULT_ALIGNMENT},
            [PREFERENCE(MIN_ALIGNMENT_D_BYTES)] = {4, true, DEFAULT_ALIGNMENT},
            [PREFERENCE(IMPL_MASK)] = {8, false, UINT64_MAX},
        },
};

static cublasStatus_t check_live(const descriptor_class *class, const void *handle)
{
    if (!gpusim_handle_is_live(&class->kind, handle))
        return gpusim_lt_refuse(INVALID_VALUE, "%p is not a live %s", handle, class->name);
    return CUBLAS_STATUS_SUCCESS;
}

static uint64_t *create(const descriptor_class *class)
{
    gpusim_tally.descriptor_calls++;
    descriptor *made = gpusim_handle_create(&class->kind);
    for (int i = 0; i < MAX_ATTRIBUTES; i++)
        made->values[i] = class->attributes[i].initial;
    return made->values;
}

static cublasStatus_t destroy(const descriptor_class *class, void *handle)
{
    gpusim_tally.descriptor_calls++;
    if (handle)
        GPUSIM_TRY(check_live(class, handle));
    gpusim_handle_destroy(&class->kind, handle);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t set(const descriptor_class *class, void *handle, unsigned index, const void *value,
                          size_t bytes)
{
    gpusim_tally.descriptor_calls++;
    GPUSIM_TRY(check_live(class, handle));
    if (index >= MAX_ATTRIBUTES || class->attributes[index].bytes == 0)
        return gpusim_lt_refuse(INVALID_VALUE, "attribute %u is unknown or not modelled", index);
    if (!value || bytes != class->attributes[index].bytes)
        return gpusim_lt_refuse(INVALID_VALUE, "attribute %u needs a buffer of %zu bytes, not %zu at %p",
                                index, class->attributes[index].bytes, bytes, value);
    uint64_t *stored = &((descriptor *)handle)->values[index];
    *stored = 0;
    memcpy(stored, value, bytes);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc, cublasComputeType_t computeType,
                                        cudaDataType_t scaleType)
{
    GPUSIM_LT_ENTER();
    if (!matmulDesc)
        return gpusim_lt_refuse(INVALID_VALUE, "the result pointer is NULL");
    uint64_t *values = create(&operation_class);
    values[OPERATION(COMPUTE_TYPE)] = computeType;
    values[OPERATION(SCALE_TYPE)] = scaleType;
    *matmulDesc = (void *)values;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t ld)
{
    GPUSIM_LT_ENTER();
    if (!matLayout)
        return gpusim_lt_refuse(INVALID_VALUE, "the result pointer is NULL");
    uint64_t *values = create(&layout_class);
    values[LAYOUT(TYPE)] = type;
    values[LAYOUT(ROWS)] = rows;
    values[LAYOUT(COLS)] = cols;
    values[LAYOUT(LD)] = (uint64_t)ld;
    *matLayout = (void *)values;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref)
{
    GPUSIM_LT_ENTER();
    if (!pref)
        return gpusim_lt_refuse(INVALID_VALUE, "the result pointer is NULL");
    *pref = (void *)create(&preference_class);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes)
{
    GPUSIM_LT_ENTER();
    return set(&operation_class, matmulDesc, attr, buf, sizeInBytes);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr, const void *buf,
                                                size_t sizeInBytes)
{
    GPUSIM_LT_ENTER();
    return set(&layout_class, matLayout, attr, buf, sizeInBytes);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes)
{
    GPUSIM_LT_ENTER();
    return set(&preference_class, pref, attr, buf, sizeInBytes);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc)
{
    GPUSIM_LT_ENTER();
    return destroy(&operation_class, matmulDesc);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout)
{
    GPUSIM_LT_ENTER();
    return destroy(&layout_class, matLayout);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref)
{
    GPUSIM_LT_ENTER();
    return destroy(&preference_class, pref);
}

static cublasStatus_t read_values(const descriptor_class *class, const void *handle, const uint64_t **values)
{
    GPUSIM_TRY(check_live(class, handle));
    *values = ((const descriptor *)handle)->values;
    for (int i = 0; i < MAX_ATTRIBUTES; i++)
        if (!class->attributes[i].modelled && (*values)[i] != class->attributes[i].initial)
            return gpusim_lt_refuse(NOT_SUPPORTED, "value %" PRIu64 " of %s attribute %d is not modelled",
                                    (*values)[i], class->name, i);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t gpusim_read_preference(cublasLtMatmulPreference_t handle, gpusim_preference *preference)
{
    const uint64_t *values = NULL;
    GPUSIM_TRY(read_values(&preference_class, handle, &values));
    preference->workspace_bytes = values[PREFERENCE(MAX_WORKSPACE_BYTES)];
    preference->reduction_mask = (uint32_t)values[PREFERENCE(REDUCTION_SCHEME_MASK)];
    for (int i = 0; i < GPUSIM_MATRICES; i++) {
        uint32_t alignment = (uint32_t)values[PREFERENCE(MIN_ALIGNMENT_A_BYTES) + i];
        if (alignment == 0 || (alignment & (alignment - 1)))
            return gpusim_lt_refuse(INVALID_VALUE, "%c's alignment %u is not a power of two", 'A' + i,
                                    alignment);
        preference->alignments[i] = alignment;
    }
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t read_matrix(cublasLtMatrixLayout_t layout, int name, gpusim_matrix *matrix)
{
    const uint64_t *values = NULL;
    GPUSIM_TRY(read_values(&layout_class, layout, &values));
    *matrix = (gpusim_matrix){(cudaDataType)values[LAYOUT(TYPE)], (int64_t)values[LAYOUT(ROWS)],
                              (int64_t)values[LAYOUT(COLS)], (int64_t)values[LAYOUT(LD)]};
    if (matrix->type != CUDA_R_16BF && matrix->type != CUDA_R_32F)
        return gpusim_lt_refuse(NOT_SUPPORTED, "%c's type %d is not modelled", name, (int)matrix->type);
    if (matrix->rows < 1 || matrix->rows > INT32_MAX || matrix->columns < 1 || matrix->columns > INT32_MAX)
        return gpusim_lt_refuse(INVALID_VALUE, "%c is %" PRId64 " by %" PRId64 ": empty, or beyond 32 bits",
                                name, matrix->rows, matrix->columns);
    if (matrix->ld < matrix->rows || matrix->ld > INT32_MAX)
        return gpusim_lt_refuse(INVALID_VALUE,
                                "%c's leading dimension %" PRId64 " does not suit its %" PRId64 " rows", name,
                                matrix->ld, matrix->rows);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t read_types(const uint64_t *values, gpusim_problem *problem)
{
    const gpusim_matrix *matrices = problem->matrices;
    cudaDataType input = matrices[GPUSIM_A].type;
    cudaDataType output = matrices[GPUSIM_D].type;
    uint64_t compute = values[OPERATION(COMPUTE_TYPE)];
    problem->tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
    if (matrices[GPUSIM_B].type != input || matrices[GPUSIM_C].type != output)
        return gpusim_lt_refuse(NOT_SUPPORTED, "A and B must share a type, and so must C and D");
    if (input == CUDA_R_32F && output != CUDA_R_32F)
        return gpusim_lt_refuse(NOT_SUPPORTED, "fp32 inputs cannot give a bf16 output");
    if (problem->tf32 ? input != CUDA_R_32F
                      : compute != CUBLAS_COMPUTE_32F && compute != CUBLAS_COMPUTE_32F_PEDANTIC)
        return gpusim_lt_refuse(NOT_SUPPORTED, "compute type %" PRIu64 " does not suit these inputs",
                                compute);
    if (values[OPERATION(SCALE_TYPE)] != CUDA_R_32F)
        return gpusim_lt_refuse(NOT_SUPPORTED, "the scale type must be fp32");
    if (values[OPERATION(BIAS_DATA_TYPE)] != TYPE_OF_D && values[OPERATION(BIAS_DATA_TYPE)] != output)
        return gpusim_lt_refuse(NOT_SUPPORTED, "the bias must have D's type");
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t read_shape(const uint64_t *values, gpusim_problem *problem)
{
    if (values[OPERATION(TRANSA)] > CUBLAS_OP_T || values[OPERATION(TRANSB)] > CUBLAS_OP_T)
        return gpusim_lt_refuse(INVALID_VALUE, "a transpose flag is neither N nor T");
    problem->transpose_a = values[OPERATION(TRANSA)] == CUBLAS_OP_T;
    problem->transpose_b = values[OPERATION(TRANSB)] == CUBLAS_OP_T;
    const gpusim_matrix *a = &problem->matrices[GPUSIM_A];
    const gpusim_matrix *b = &problem->matrices[GPUSIM_B];
    problem->m = problem->transpose_a ? a->columns : a->rows;
    problem->k = problem->transpose_a ? a->rows : a->columns;
    problem->n = problem->transpose_b ? b->rows : b->columns;
    int64_t b_depth = problem->transpose_b ? b->columns : b->rows;
    for (int i = GPUSIM_C; i <= GPUSIM_D; i++) {
        const gpusim_matrix *result = &problem->matrices[i];
        if (b_depth != problem->k || result->rows != problem->m || result->columns != problem->n)
            return gpusim_lt_refuse(INVALID_VALUE,
                                    "shapes disagree: op(A) is %" PRId64 " by %" PRId64 ", op(B) %" PRId64
                                    " by %" PRId64 ", %c %" PRId64 " by %" PRId64,
                                    problem->m, problem->k, b_depth, problem->n, 'A' + i, result->rows,
                                    result->columns);
    }
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t read_epilogue(const uint64_t *values, gpusim_problem *problem)
{
    uint64_t epilogue = values[OPERATION(EPILOGUE)];
    memcpy(&problem->bias, &values[OPERATION(BIAS_POINTER)], sizeof problem->bias);
    if (epilogue != CUBLASLT_EPILOGUE_DEFAULT && epilogue != CUBLASLT_EPILOGUE_BIAS)
        return gpusim_lt_refuse(NOT_SUPPORTED, "epilogue %" PRIu64 " is not modelled", epilogue);
    if ((epilogue == CUBLASLT_EPILOGUE_BIAS) != (problem->bias != NULL))
        return gpusim_lt_refuse(INVALID_VALUE,
                                "the bias pointer must be set with the bias epilogue, and only then");
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t gpusim_read_problem(cublasLtMatmulDesc_t operation, const cublasLtMatrixLayout_t layouts[],
                                   gpusim_problem *problem)
{
    const uint64_t *values = NULL;
    GPUSIM_TRY(read_values(&operation_class, operation, &values));
    for (int i = 0; i < GPUSIM_MATRICES; i++)
        GPUSIM_TRY(read_matrix(layouts[i], 'A' + i, &problem->matrices[i]));
    GPUSIM_TRY(read_types(values, problem));
    GPUSIM_TRY(read_shape(values, problem));
    return read_epilogue(values, problem);
}
