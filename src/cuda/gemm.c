#include "cuda/gemm.h"

bool mt_is_gemm(const mt_call *call)
{
    return call->op == MT_OP_LINEAR || call->op == MT_OP_LINEAR_DX || call->op == MT_OP_LINEAR_DW;
}

mt_operands mt_operands_of(const mt_call *call)
{
    return (mt_operands){&call->in[1], &call->in[0], &call->out[0],
                         call->op == MT_OP_LINEAR ? &call->in[2] : NULL};
}

/* The largest power of two, up to 256, that divides both an address and a step in bytes. */
static int64_t alignment_of(const void *address, int64_t step)
{
    uintptr_t bits = (uintptr_t)address | (uintptr_t)step | 256;
    return (int64_t)(bits & -bits);
}

static int64_t matrix_alignment(const mt_view *view)
{
    return alignment_of(view->data, view->cols * mt_dtype_bytes(view->type));
}

mt_problem mt_problem_of(const mt_call *call)
{
    mt_operands o = mt_operands_of(call);
    bool of_weight = call->op == MT_OP_LINEAR_DW;
    return (mt_problem){.m = o.d->cols,
                        .n = mt_rows(o.d),
                        .k = of_weight ? mt_rows(o.b) : o.b->cols,
                        .transpose_a = call->op == MT_OP_LINEAR,
                        .transpose_b = of_weight,
                        .accumulate = of_weight,
                        .in_type = o.a->type,
                        .out_type = o.d->type,
                        .a_alignment = matrix_alignment(o.a),
                        .b_alignment = matrix_alignment(o.b),
                        .d_alignment = matrix_alignment(o.d),
                        .bias_alignment = o.bias ? alignment_of(o.bias->data, 0) : 0};
}

/* A row-major [rows, cols] tensor is a column-major cols x rows matrix. */
static mt_status create_layout(const mt_lt *lt, const mt_view *view, cublasLtMatrixLayout_t *out,
                               mt_error *err)
{
    cublasLtMatrixLayout_t layout = NULL;
    cudaDataType type = view->type == MT_BF16 ? CUDA_R_16BF : CUDA_R_32F;
    MT_LT_TRY(lt, err, MatrixLayoutCreate, &layout, type, (uint64_t)view->cols, (uint64_t)mt_rows(view),
              view->cols);
    *out = layout;
    return MT_OK;
}

static mt_status set_operation(const mt_lt *lt, const mt_gemm *gemm, cublasLtMatmulDescAttributes_t attribute,
                               int32_t value, mt_error *err)
{
    MT_LT_TRY(lt, err, MatmulDescSetAttribute, gemm->operation, attribute, &value, sizeof value);
    return MT_OK;
}

static mt_status set_bias(const mt_lt *lt, const mt_gemm *gemm, const mt_call *call, mt_error *err)
{
    const mt_view *view = mt_operands_of(call).bias;
    const void *bias = view ? view->data : NULL;
    MT_LT_TRY(lt, err, MatmulDescSetAttribute, gemm->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias,
              sizeof bias);
    return MT_OK;
}

static mt_status create_operation(const mt_lt *lt, mt_gemm *gemm, const mt_call *call, mt_error *err)
{
    cublasLtMatmulDesc_t operation = NULL;
    /* Plain 32F: fp32 sums for bf16 inputs, and no TF32 for fp32 ones. */
    MT_LT_TRY(lt, err, MatmulDescCreate, &operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    gemm->operation = operation;
    MT_TRY(set_operation(lt, gemm, CUBLASLT_MATMUL_DESC_TRANSA,
                         gemm->problem.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, err));
    MT_TRY(set_operation(lt, gemm, CUBLASLT_MATMUL_DESC_TRANSB,
                         gemm->problem.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N, err));
    if (!gemm->fuses_bias)
        return MT_OK;
    MT_TRY(set_operation(lt, gemm, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS, err));
    return set_bias(lt, gemm, call, err); /* the heuristic reads its alignment */
}

static mt_status prefer(const mt_lt *lt, const mt_gemm *gemm, cublasLtMatmulPreferenceAttributes_t attribute,
                        int64_t value, mt_error *err)
{
    uint32_t word = (uint32_t)value;
    MT_LT_TRY(lt, err, MatmulPreferenceSetAttribute, gemm->preference, attribute, &word, sizeof word);
    return MT_OK;
}

static mt_status create_preference(const mt_lt *lt, mt_gemm *gemm, uint64_t workspace_bytes, mt_error *err)
{
    cublasLtMatmulPreference_t preference = NULL;
    MT_LT_TRY(lt, err, MatmulPreferenceCreate, &preference);
    gemm->preference = preference;
    MT_LT_TRY(lt, err, MatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
              &workspace_bytes, sizeof workspace_bytes);
    MT_TRY(prefer(lt, gemm, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, gemm->problem.a_alignment, err));
    MT_TRY(prefer(lt, gemm, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, gemm->problem.b_alignment, err));
    MT_TRY(prefer(lt, gemm, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, gemm->problem.d_alignment, err));
    return prefer(lt, gemm, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, gemm->problem.d_alignment, err);
}

mt_status mt_gemm_create(mt_gemm *gemm, const mt_lt_queue *on, const mt_call *call, bool fuse_bias,
                         mt_error *err)
{
    mt_operands o = mt_operands_of(call);
    gemm->problem = mt_problem_of(call);
    gemm->fuses_bias = fuse_bias;
    MT_TRY(create_layout(&on->lt, o.a, &gemm->a, err));
    MT_TRY(create_layout(&on->lt, o.b, &gemm->b, err));
    MT_TRY(create_layout(&on->lt, o.d, &gemm->d, err));
    MT_TRY(create_operation(&on->lt, gemm, call, err));
    return create_preference(&on->lt, gemm, on->workspace_bytes, err);
}

int mt_gemm_destroy(mt_gemm *gemm, const mt_lt *lt)
{
    cublasLtMatrixLayout_t layouts[] = {gemm->a, gemm->b, gemm->d};
    int failures = 0;
    for (int i = 0; i < MT_COUNT(layouts); i++)
        failures += layouts[i] && lt->MatrixLayoutDestroy(layouts[i]) != CUBLAS_STATUS_SUCCESS;
    failures += gemm->operation && lt->MatmulDescDestroy(gemm->operation) != CUBLAS_STATUS_SUCCESS;
    failures += gemm->preference && lt->MatmulPreferenceDestroy(gemm->preference) != CUBLAS_STATUS_SUCCESS;
    *gemm = (mt_gemm){.fuses_bias = false};
    return failures;
}

/* The statuses with which cuBLASLt has been reported to refuse one particular GEMM. */
static bool is_refusal(cublasStatus_t status)
{
    return status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE ||
           status == CUBLAS_STATUS_EXECUTION_FAILED;
}

mt_status mt_gemm_candidates(const mt_gemm *gemm, const mt_lt *lt, bool allow_split_k,
                             cublasLtMatmulAlgo_t candidates[MT_MOST_CANDIDATES], int *count, mt_error *err)
{
    /* Split-K's partial sums must be fp32. Every scheme but COMPUTE_TYPE keeps them in D's type. */
    int64_t in_fp32 = gemm->problem.out_type == MT_F32 ? CUBLASLT_REDUCTION_SCHEME_MASK
                                                       : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    int64_t schemes = allow_split_k ? in_fp32 : CUBLASLT_REDUCTION_SCHEME_NONE;
    MT_TRY(prefer(lt, gemm, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, schemes, err));
    cublasLtMatmulHeuristicResult_t results[MT_MOST_CANDIDATES];
    int found = 0;
    cublasStatus_t status =
        lt->MatmulAlgoGetHeuristic(lt->handle, gemm->operation, gemm->a, gemm->b, gemm->d, gemm->d,
                                   gemm->preference, MT_MOST_CANDIDATES, results, &found);
    *count = 0;
    if (is_refusal(status))
        return MT_OK;
    MT_TRY(mt_lt_status(lt, status, "cublasLtMatmulAlgoGetHeuristic", err));
    for (int i = 0; i < found; i++)
        if (results[i].state == CUBLAS_STATUS_SUCCESS)
            candidates[(*count)++] = results[i].algo;
    return MT_OK;
}

mt_status mt_gemm_accepts(const mt_gemm *gemm, const mt_lt_queue *on, bool *accepted, mt_error *err)
{
    const mt_lt *lt = &on->lt;
    cublasLtMatmulHeuristicResult_t result = {.state = CUBLAS_STATUS_SUCCESS};
    cublasStatus_t status = lt->MatmulAlgoCheck(lt->handle, gemm->operation, gemm->a, gemm->b, gemm->d,
                                                gemm->d, &gemm->algorithm, &result);
    *accepted = status == CUBLAS_STATUS_SUCCESS && result.state == CUBLAS_STATUS_SUCCESS &&
                result.workspaceSize <= on->workspace_bytes;
    if (is_refusal(status) || status == CUBLAS_STATUS_ARCH_MISMATCH)
        return MT_OK;
    return mt_lt_status(lt, status, "cublasLtMatmulAlgoCheck", err);
}

mt_status mt_algorithm_number(const mt_gemm *gemm, const mt_lt *lt,
                              cublasLtMatmulAlgoConfigAttributes_t attribute, int32_t *value, mt_error *err)
{
    size_t written = 0;
    MT_LT_TRY(lt, err, MatmulAlgoConfigGetAttribute, &gemm->algorithm, attribute, value, sizeof *value,
              &written);
    return MT_OK;
}

mt_status mt_gemm_enqueue(const mt_gemm *gemm, const mt_lt_queue *on, const mt_call *call, bool *refused,
                          mt_error *err)
{
    const mt_lt *lt = &on->lt;
    mt_operands o = mt_operands_of(call);
    const float alpha = 1;
    const float beta = gemm->problem.accumulate ? 1 : 0;
    if (gemm->fuses_bias)
        MT_TRY(set_bias(lt, gemm, call, err));
    cublasStatus_t status = lt->Matmul(
        lt->handle, gemm->operation, &alpha, o.a->data, gemm->a, o.b->data, gemm->b, &beta, o.d->data,
        gemm->d, o.d->data, gemm->d, &gemm->algorithm, on->workspace, on->workspace_bytes, on->queue.stream);
    if (refused)
        *refused = is_refusal(status);
    return refused && *refused ? MT_OK : mt_lt_status(lt, status, "cublasLtMatmul", err);
}
