#include "cuda/stored.h"

#include <stdio.h>

enum { HEX_DIGITS = 2 * sizeof(cublasLtMatmulAlgo_t) };
static const char digits[] = "0123456789abcdef";

_Static_assert(sizeof(mt_problem) == 12 * sizeof(int64_t), "a new field must be in the problem's name");

static const char *type_name(int64_t type)
{
    return type == MT_BF16 ? "bf16" : "fp32";
}

mt_problem_name mt_name_problem(const mt_problem *p)
{
    mt_problem_name name;
    snprintf(name.text, sizeof name.text,
             "m=%lld n=%lld k=%lld %c%c %s to %s beta=%d aligned=%d,%d,%d bias=%d", (long long)p->m,
             (long long)p->n, (long long)p->k, p->transpose_a ? 'T' : 'N', p->transpose_b ? 'T' : 'N',
             type_name(p->in_type), type_name(p->out_type), (int)p->accumulate, (int)p->a_alignment,
             (int)p->b_alignment, (int)p->d_alignment, (int)p->bias_alignment);
    return name;
}

bool mt_stored_read(const json_t *choice, mt_stored *stored)
{
    const char *hex = json_string_value(json_object_get(choice, "bytes"));
    if (!hex || strlen(hex) != HEX_DIGITS || strspn(hex, digits) != HEX_DIGITS)
        return false;
    *stored = (mt_stored){.fuses_bias = json_is_true(json_object_get(choice, "fuses_bias")),
                          .tuned = json_is_true(json_object_get(choice, MT_TUNED))};
    uint8_t *bytes = (uint8_t *)&stored->algorithm;
    for (int i = 0; i < HEX_DIGITS; i++)
        bytes[i / 2] = (uint8_t)(bytes[i / 2] << 4 | (strchr(digits, hex[i]) - digits));
    return true;
}

/* "id" and "splits" are only for a person who reads the file, since "bytes" holds them too. */
mt_status mt_store_gemm(json_t *table, const mt_gemm *gemm, const mt_lt *lt, bool tuned, mt_error *err)
{
    int32_t id = 0;
    int32_t splits = 0;
    MT_TRY(mt_algorithm_number(gemm, lt, CUBLASLT_ALGO_CONFIG_ID, &id, err));
    MT_TRY(mt_algorithm_number(gemm, lt, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &splits, err));
    const uint8_t *bytes = (const uint8_t *)&gemm->algorithm;
    char hex[HEX_DIGITS + 1] = {0};
    for (int i = 0; i < HEX_DIGITS; i++)
        hex[i] = digits[i % 2 ? bytes[i / 2] & 15 : bytes[i / 2] >> 4];
    json_t *choice = json_pack("{s:i, s:i, s:b, s:b, s:s}", "id", id, "splits", splits, "fuses_bias",
                               gemm->fuses_bias, MT_TUNED, tuned, "bytes", hex);
    mt_problem_name name = mt_name_problem(&gemm->problem);
    if (json_object_set_new(table, name.text, choice) != 0)
        return mt_fail(err, MT_NO_MEMORY, "out of host memory for the list of algorithms");
    return MT_OK;
}
