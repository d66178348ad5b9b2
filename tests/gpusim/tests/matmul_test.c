/* matmul_test.c - GEMMs against the definition, and cuBLASLt's rules.
 *
 * Operands are small integers, so every sum is exact in any order and in bf16. */
#include "harness.h"

#include <cublasLt.h>
#include <stdlib.h>

enum { A, B, C, D, MATRICES };
enum { MAX_ALGORITHMS = 8, WORKSPACE_BYTES = 1 << 20, SLACK_BYTES = 256 };

#define BF16 CUDA_R_16BF
#define FP32 CUDA_R_32F

typedef struct gemm_case {
    int m, n, k;
    cudaDataType input, output;
    bool transpose_a, transpose_b, bias;
    float beta;
    int padding;    /* of each leading dimension */
    int algorithms; /* on offer */
} gemm_case;

/* A prepared call. Scenarios spoil one field of it. */
static struct {
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layouts[MATRICES];
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t offers[MAX_ALGORITHMS];
    int offer_count;
    int lds[MATRICES];
    char *data[MATRICES];
    char *workspace;
    size_t workspace_bytes;
    float beta;
} call;

#define SET(setter, object, attribute, type, value) \
    OK(setter(object, attribute, &(type){value}, sizeof(type)))
#define SET_OPERATION(name, type, value) \
    SET(cublasLtMatmulDescSetAttribute, call.operation, CUBLASLT_MATMUL_DESC_##name, type, value)
#define SET_LAYOUT(matrix, name, type, value) \
    SET(cublasLtMatrixLayoutSetAttribute, call.layouts[matrix], CUBLASLT_MATRIX_LAYOUT_##name, type, value)
#define SET_PREFERENCE(name, type, value) \
    SET(cublasLtMatmulPreferenceSetAttribute, call.preference, CUBLASLT_MATMUL_PREF_##name, type, value)

/* -1, 0 or 1. */
static float element(int matrix, int index)
{
    uint32_t hash = (uint32_t)(index * MATRICES + matrix) * 2654435761U;
    return (float)((hash ^ hash >> 15) % 3) - 1;
}

static char *upload_elements(int matrix, cudaDataType type, int count)
{
    size_t bytes = type == BF16 ? 2 : 4;
    char *host = calloc((size_t)count * bytes + SLACK_BYTES, 1);
    for (int i = 0; i < count; i++) {
        float value = element(matrix, i);
        memcpy(host + i * bytes, (char *)&value + sizeof value - bytes, bytes);
    }
    char *device = upload(host, (size_t)count * bytes + SLACK_BYTES);
    free(host);
    return device;
}

static void prepare(const gemm_case *p)
{
    const int rows[] = {p->transpose_a ? p->k : p->m, p->transpose_b ? p->n : p->k, p->m, p->m};
    const int columns[] = {p->transpose_a ? p->m : p->k, p->transpose_b ? p->k : p->n, p->n, p->n};
    OK(cublasLtCreate(&call.handle));
    OK(cublasLtMatmulDescCreate(&call.operation, CUBLAS_COMPUTE_32F, FP32));
    OK(cublasLtMatmulPreferenceCreate(&call.preference));
    SET_OPERATION(TRANSA, int32_t, p->transpose_a);
    SET_OPERATION(TRANSB, int32_t, p->transpose_b);
    SET_PREFERENCE(MAX_WORKSPACE_BYTES, uint64_t, WORKSPACE_BYTES);
    for (int i = 0; i < MATRICES; i++) {
        cudaDataType type = i <= B ? p->input : p->output;
        call.lds[i] = rows[i] + p->padding;
        call.data[i] = upload_elements(i, type, call.lds[i] * columns[i]);
        OK(cublasLtMatrixLayoutCreate(&call.layouts[i], type, rows[i], columns[i], call.lds[i]));
    }
    if (p->bias) {
        SET_OPERATION(EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BIAS);
        SET_OPERATION(BIAS_POINTER, void *, upload_elements(D, p->output, p->m));
    }
    call.workspace = new_device(WORKSPACE_BYTES + SLACK_BYTES);
    call.workspace_bytes = WORKSPACE_BYTES;
    call.beta = p->beta;
}

static int ask(void)
{
    return cublasLtMatmulAlgoGetHeuristic(call.handle, call.operation, call.layouts[A], call.layouts[B],
                                          call.layouts[C], call.layouts[D], call.preference, MAX_ALGORITHMS,
                                          call.offers, &call.offer_count);
}

static int multiply(int offer)
{
    int status =
        cublasLtMatmul(call.handle, call.operation, &(float){1}, call.data[A], call.layouts[A], call.data[B],
                       call.layouts[B], &call.beta, call.data[C], call.layouts[C], call.data[D],
                       call.layouts[D], &call.offers[offer].algo, call.workspace, call.workspace_bytes, NULL);
    return status ? status : (int)cudaDeviceSynchronize();
}

static float expected_at(const gemm_case *p, int i, int j)
{
    float sum = p->beta * element(C, i + j * call.lds[C]) + (p->bias ? element(D, i) : 0);
    for (int depth = 0; depth < p->k; depth++)
        sum += element(A, p->transpose_a ? depth + i * call.lds[A] : i + depth * call.lds[A]) *
               element(B, p->transpose_b ? j + depth * call.lds[B] : depth + j * call.lds[B]);
    return sum;
}

/* The padding between D's columns must keep what it held. */
static int count_errors(const gemm_case *p)
{
    size_t bytes = p->output == BF16 ? 2 : 4;
    int count = call.lds[D] * p->n, errors = 0;
    char *host = malloc((size_t)count * bytes);
    download(host, call.data[D], (size_t)count * bytes);
    for (int at = 0; at < count; at++) {
        float got = 0;
        memcpy((char *)&got + sizeof got - bytes, host + at * bytes, bytes);
        errors += got != (at % call.lds[D] < p->m ? expected_at(p, at % call.lds[D], at / call.lds[D])
                                                  : element(D, at));
    }
    free(host);
    return errors;
}

static const gemm_case gemm_cases[] = {
    /* m, n, k, types, transposes, bias, beta, padding, algorithms */
    {1, 1, 1, FP32, FP32, false, false, false, 0, 0, 1},
    {15, 3, 9, BF16, BF16, true, false, true, 0, 2, 1},
    {17, 5, 255, BF16, FP32, false, true, true, 1, 3, 1},
    {33, 7, 257, FP32, FP32, true, true, false, 1, 0, 1},
    {16, 4, 8, BF16, BF16, false, false, true, 1, 8, 2},
    {24, 40, 72, BF16, BF16, true, false, true, 0, 0, 4},
    {8, 16, 1001, BF16, FP32, false, true, false, 1, 8, 4},
};

START_TEST(every_algorithm_gives_the_product)
{
    const gemm_case *p = &gemm_cases[_i];
    prepare(p);
    OK(ask());
    ck_assert_int_eq(call.offer_count, p->algorithms);
    for (int offer = 0; offer < call.offer_count; offer++) {
        for (size_t j = 0, bytes = p->output == BF16 ? 2 : 4; j < (size_t)p->n; j++)
            OK(gpusim_enqueue_poison(NULL, call.data[D] + j * call.lds[D] * bytes, p->m * bytes));
        call.data[C] = p->beta == 0 ? call.data[D] : call.data[C];
        OK(multiply(offer));
        ck_assert_int_eq(count_errors(p), 0);
    }
}
END_TEST

static const gemm_case linear = {16, 8, 32, BF16, BF16, true, false, true};
static const gemm_case weight_gradient = {8, 8, 1024, BF16, FP32, false, true, false, 1};

#define SPOILED_DESCRIPTOR(name, change) \
    static int name(bool broken)         \
    {                                    \
        prepare(&linear);                \
        change;                          \
        return ask();                    \
    }

SPOILED_DESCRIPTOR(short_ld, SET_LAYOUT(B, LD, int64_t, 32 - broken))
SPOILED_DESCRIPTOR(empty_matrix, SET_LAYOUT(A, COLS, uint64_t, broken ? 0 : 16))
SPOILED_DESCRIPTOR(wrong_transpose, SET_OPERATION(TRANSA, int32_t, !broken))
SPOILED_DESCRIPTOR(mixed_inputs, SET_LAYOUT(A, TYPE, uint32_t, broken ? FP32 : BF16))
SPOILED_DESCRIPTOR(wide_residual, SET_LAYOUT(C, TYPE, uint32_t, broken ? FP32 : BF16))
SPOILED_DESCRIPTOR(wide_bias, SET_OPERATION(BIAS_DATA_TYPE, int32_t, broken ? FP32 : BF16))
SPOILED_DESCRIPTOR(narrow_scale, SET_OPERATION(SCALE_TYPE, int32_t, broken ? BF16 : FP32))
SPOILED_DESCRIPTOR(tf32_on_bf16, SET_OPERATION(COMPUTE_TYPE, int32_t,
                                               broken ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F))
SPOILED_DESCRIPTOR(stray_bias, SET_OPERATION(EPILOGUE, uint32_t,
                                             broken ? CUBLASLT_EPILOGUE_DEFAULT : CUBLASLT_EPILOGUE_BIAS))
SPOILED_DESCRIPTOR(gelu, SET_OPERATION(EPILOGUE, uint32_t,
                                       broken ? CUBLASLT_EPILOGUE_GELU : CUBLASLT_EPILOGUE_BIAS))
SPOILED_DESCRIPTOR(batch, SET_LAYOUT(D, BATCH_COUNT, int32_t, 1 + broken))
SPOILED_DESCRIPTOR(destroyed_layout, OK(cublasLtMatrixLayoutDestroy(broken ? call.layouts[C] : NULL)))

#define SPOILED_CALL(name, change) \
    static int name(bool broken)   \
    {                              \
        prepare(&weight_gradient); \
        OK(ask());                 \
        change;                    \
        return multiply(0);        \
    }

static void declare_operands(size_t d_bytes)
{
    const gpusim_range ranges[] = {
        {call.data[A], 16384}, {call.data[B], 16384}, {call.data[C], 256}, {call.data[D], d_bytes, true}};
    gpusim_declare_access(ranges, COUNT(ranges));
}

static void poison_with_trap(char *data)
{
    gpusim_settings()->trap_poison = true;
    OK(gpusim_enqueue_poison(NULL, data + 100, 4));
}

SPOILED_CALL(broken_promise, call.data[A] += broken ? 16 : 256)
SPOILED_CALL(small_workspace, call.workspace_bytes = call.offers[0].workspaceSize - broken)
SPOILED_CALL(misaligned_workspace, call.workspace += broken ? 128 : 256)
SPOILED_CALL(null_workspace, call.workspace = broken ? NULL : call.workspace)
SPOILED_CALL(output_on_input, call.data[D] = call.data[broken ? B : C])
SPOILED_CALL(output_in_workspace, call.data[D] = call.workspace + (broken ? 0 : WORKSPACE_BYTES))
SPOILED_CALL(damaged_algorithm, call.offers[0].algo.data[1] += broken)
SPOILED_CALL(past_allocation, call.data[B] += broken ? 512 : 256)
SPOILED_CALL(past_tensor, declare_operands(256 - broken))
SPOILED_CALL(poisoned_input, poison_with_trap(call.data[broken ? C : D]))

static int unaligned_ld(bool broken)
{
    prepare(&linear);
    OK(ask());
    SET_LAYOUT(D, LD, int64_t, broken ? 20 : 24);
    cublasLtMatmulHeuristicResult_t verdict;
    int checked = cublasLtMatmulAlgoCheck(call.handle, call.operation, call.layouts[A], call.layouts[B],
                                          call.layouts[C], call.layouts[D], &call.offers[0].algo, &verdict);
    ck_assert_int_eq(checked, broken ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS);
    return multiply(0);
}

enum { INVALID = CUBLAS_STATUS_INVALID_VALUE, UNSUPPORTED = CUBLAS_STATUS_NOT_SUPPORTED };

static const rule rules[] = {
    {"ld below rows", short_ld, INVALID, "leading dimension 31"},
    {"empty matrix", empty_matrix, INVALID, "empty"},
    {"wrong transpose", wrong_transpose, INVALID, "shapes disagree"},
    {"mixed inputs", mixed_inputs, UNSUPPORTED, "share a type"},
    {"fp32 C under a bf16 D", wide_residual, UNSUPPORTED, "share a type"},
    {"fp32 bias under a bf16 D", wide_bias, UNSUPPORTED, "D's type"},
    {"bf16 scale", narrow_scale, UNSUPPORTED, "scale type"},
    {"TF32 on bf16", tf32_on_bf16, UNSUPPORTED, "compute type"},
    {"stray bias", stray_bias, INVALID, "bias pointer"},
    {"GELU", gelu, UNSUPPORTED, "not modelled"},
    {"batch", batch, UNSUPPORTED, "not modelled"},
    {"destroyed layout", destroyed_layout, INVALID, "live matrix layout"},
    {"alignment below the preference", broken_promise, UNSUPPORTED, "promised 256"},
    {"unaligned ld", unaligned_ld, UNSUPPORTED, "leading dimension is not aligned"},
    {"small workspace", small_workspace, INVALID, "needs a workspace"},
    {"misaligned workspace", misaligned_workspace, INVALID, "aligned to 256"},
    {"NULL workspace", null_workspace, INVALID, "device memory"},
    {"D on B", output_on_input, INVALID, "D overlaps B"},
    {"D in the workspace", output_in_workspace, INVALID, "workspace overlaps D"},
    {"damaged algorithm", damaged_algorithm, INVALID, "did not come from"},
    {"past an allocation", past_allocation, cudaErrorIllegalAddress, "B: read"},
    {"past a tensor", past_tensor, cudaErrorIllegalAddress, "D: write"},
    {"poison trap", poisoned_input, cudaErrorLaunchFailure, "C: read of poison in column 3"},
};

START_TEST(rule_is_enforced)
{
    check_rule(&rules[_i]);
}
END_TEST

static uint32_t first_offer(cublasLtMatmulAlgoConfigAttributes_t attribute)
{
    uint32_t value = 0;
    OK(ask());
    OK(cublasLtMatmulAlgoConfigGetAttribute(&call.offers[0].algo, attribute, &value, sizeof value, NULL));
    return value;
}

START_TEST(preferences_narrow_the_offer)
{
    prepare(&weight_gradient);
    ck_assert_uint_eq(first_offer(CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME),
                      CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE);
    SET_PREFERENCE(REDUCTION_SCHEME_MASK, uint32_t, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    ck_assert_uint_eq(first_offer(CUBLASLT_ALGO_CONFIG_SPLITK_NUM), 4);
    SET_PREFERENCE(MAX_WORKSPACE_BYTES, uint64_t, call.offers[0].workspaceSize - 1);
    ck_assert_uint_eq(first_offer(CUBLASLT_ALGO_CONFIG_TILE_ID), CUBLASLT_MATMUL_TILE_128x128);
    SET_PREFERENCE(MIN_ALIGNMENT_B_BYTES, uint32_t, 2);
    ck_assert_uint_eq(first_offer(CUBLASLT_ALGO_CONFIG_TILE_ID), CUBLASLT_MATMUL_TILE_32x32);
    call.data[B] += 2;
    OK(multiply(0));
}
END_TEST

START_TEST(tf32_rounds_the_inputs)
{
    const float fine = 1 + 0x1p-12F;
    float got = 0;
    prepare(&gemm_cases[0]);
    SET_OPERATION(COMPUTE_TYPE, int32_t, _i ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F);
    call.data[A] = upload(&fine, sizeof fine);
    call.data[B] = upload(&(float){1}, sizeof(float));
    OK(ask());
    OK(multiply(0));
    download(&got, call.data[D], sizeof got);
    ck_assert_float_eq(got, _i ? 1 : fine);
}
END_TEST

/* Two blocks of rows in one wider matrix, as in a fused QKV buffer. */
START_TEST(interleaved_slices_do_not_overlap)
{
    const int shifts[] = {8, -8, 4, -4, 12};
    prepare(&(gemm_case){8, 4, 8, FP32, FP32, .padding = 8});
    SET_PREFERENCE(MIN_ALIGNMENT_B_BYTES, uint32_t, 16);
    OK(ask());
    call.data[D] = call.workspace + 256;
    call.data[B] = call.data[D] + shifts[_i] * (int)sizeof(float);
    ck_assert_int_eq(multiply(0), _i < 2 ? 0 : INVALID);
}
END_TEST

START_TEST(the_faulty_split_drops_the_end_of_k)
{
    gpusim_settings()->faulty_split_k = true;
    prepare(&weight_gradient);
    ck_assert_uint_eq(first_offer(CUBLASLT_ALGO_CONFIG_ID), 66);
    gemm_case shortened = weight_gradient;
    shortened.k -= weight_gradient.k % (int)first_offer(CUBLASLT_ALGO_CONFIG_SPLITK_NUM);
    OK(multiply(0));
    ck_assert(count_errors(&weight_gradient) > 0 && count_errors(&shortened) == 0);
    OK(multiply(1));
    ck_assert_int_eq(count_errors(&weight_gradient), 0);
}
END_TEST

START_TEST(epilogues_are_refused_on_request)
{
    prepare(&linear);
    call.offer_count = -1;
    gpusim_settings()->epilogues = GPUSIM_EPILOGUES_NOT_SUPPORTED;
    ck_assert(ask() == UNSUPPORTED && call.offer_count == -1);
    gpusim_settings()->epilogues = GPUSIM_EPILOGUES_ZERO_COUNT;
    ck_assert(ask() == 0 && call.offer_count == 0 && call.offers[0].state != CUBLAS_STATUS_SUCCESS);
    prepare(&weight_gradient);
    ck_assert(ask() == 0 && call.offer_count > 0);
    ck_assert(gpusim_read_counters().heuristic_calls == 3 && gpusim_read_counters().faults == 0);
}
END_TEST

void add_matmul_tests(Suite *suite)
{
    TCase *tests = new_case(suite, "matmul");
    tcase_add_loop_test(tests, every_algorithm_gives_the_product, 0, COUNT(gemm_cases));
    tcase_add_loop_test(tests, rule_is_enforced, 0, COUNT(rules));
    tcase_add_test(tests, preferences_narrow_the_offer);
    tcase_add_loop_test(tests, tf32_rounds_the_inputs, 0, 2);
    tcase_add_loop_test(tests, interleaved_slices_do_not_overlap, 0, 5);
    tcase_add_test(tests, the_faulty_split_drops_the_end_of_k);
    tcase_add_test(tests, epilogues_are_refused_on_request);
}
