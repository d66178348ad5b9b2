#include "cuda/choices.h"

#include "cuda/status.h"

#include <stdio.h>

enum { LEAST_BIAS_ALIGNMENT = 16, MOST_REJECTIONS_SAID = 3 };

typedef struct mt_choice {
    struct mt_choice *older;
    mt_product product;
} mt_choice;

const mt_product *mt_chosen_product(const mt_choices *choices, const mt_call *call)
{
    mt_problem problem = mt_problem_of(call);
    for (const mt_choice *c = choices->newest; c; c = c->older)
        if (c->product.problem.n == problem.n && memcmp(&c->product.problem, &problem, sizeof problem) == 0)
            return &c->product;
    return NULL;
}

static mt_status algorithm_number(const mt_lt *lt, const mt_product *p,
                                  cublasLtMatmulAlgoConfigAttributes_t attribute, int32_t *value,
                                  mt_error *err)
{
    size_t written = 0;
    MT_LT_TRY(lt, err, MatmulAlgoConfigGetAttribute, &p->algorithm, attribute, value, sizeof *value,
              &written);
    return MT_OK;
}

/* Whether the same kernel has run already: on a problem that differs only in having more rows. */
static bool has_run(const mt_choices *choices, const mt_product *p)
{
    for (const mt_choice *c = choices->newest->older; c; c = c->older) {
        mt_problem other = c->product.problem;
        other.n = p->problem.n;
        if (c->product.problem.n > p->problem.n && memcmp(&other, &p->problem, sizeof other) == 0 &&
            c->product.fuses_bias == p->fuses_bias &&
            memcmp(&c->product.algorithm, &p->algorithm, sizeof p->algorithm) == 0)
            return true;
    }
    return false;
}

/* A, the bias and what D accumulates onto are ones. B has ones in as much of the end of k as D's
 * type can count exactly. *fault is what went wrong, or NULL. */
static mt_status multiply_ones(mt_choices *choices, const mt_product *p, const mt_call *call,
                               const char **fault, mt_error *err)
{
    const mt_problem *problem = &p->problem;
    mt_queue *queue = &choices->on->queue;
    mt_operands o = mt_operands_of(call);
    int64_t ones = mt_min(problem->k, (problem->out_type == MT_BF16 ? 1 << 8 : 1 << 24) - 1);
    mt_launch_fill_ones(queue, o.a, 1, 1, 0);
    mt_launch_fill_ones(queue, o.b, problem->transpose_b ? problem->n : 1, problem->k, problem->k - ones);
    mt_launch_fill_ones(queue, o.d, 1, 1, problem->accumulate ? 0 : 1);
    if (p->fuses_bias)
        mt_launch_fill_ones(queue, o.bias, 1, 1, 0);
    MT_CUDA_TRY(queue->error, "preparing the check of a product", err);
    bool refused = false;
    MT_TRY(mt_product_enqueue(p, choices->on, call, &refused, err));
    if (refused)
        cudaGetLastError();                 /* or the next launch inside cuBLASLt could be blamed for it */
    int32_t *flag = choices->on->workspace; /* the product is done with it */
    mt_launch_compare(queue, o.d, (float)(ones + problem->accumulate + p->fuses_bias), flag);
    MT_CUDA_TRY(queue->error, "checking a product", err);
    MT_CUDA_TRY(cudaMemcpyAsync(choices->verdict, flag, sizeof *flag, cudaMemcpyDeviceToHost, queue->stream),
                "checking a product", err);
    MT_CUDA_TRY(cudaStreamSynchronize(queue->stream), "checking a product", err);
    choices->checked++;
    *fault = *choices->verdict ? "gave a wrong product" : NULL;
    if (refused)
        *fault = "failed to run";
    return MT_OK;
}

static mt_status note_rejection(mt_choices *choices, const mt_product *p, int32_t splits, const char *fault,
                                mt_error *err)
{
    int32_t id = 0;
    char text[192];
    MT_TRY(algorithm_number(&choices->on->lt, p, CUBLASLT_ALGO_CONFIG_ID, &id, err));
    snprintf(text, sizeof text, "algorithm %d (split-K %d) %s for m=%lld n=%lld k=%lld", id, splits, fault,
             (long long)p->problem.m, (long long)p->problem.n, (long long)p->problem.k);
    if (!choices->rejections)
        choices->rejections = json_array();
    json_array_append_new(choices->rejections, json_string(text));
    size_t count = json_array_size(choices->rejections);
    if (count <= MOST_REJECTIONS_SAID)
        mt_say(&choices->voice, "cuBLASLt's %s, so the next one is taken%s", text,
               count == MOST_REJECTIONS_SAID ? "; run.json lists any more" : "");
    return MT_OK;
}

static mt_status try_candidates(mt_choices *choices, mt_product *p, const mt_call *call, bool allow_split_k,
                                bool *found, mt_error *err)
{
    const mt_lt *lt = &choices->on->lt;
    cublasLtMatmulAlgo_t candidates[MT_MOST_CANDIDATES];
    int count = 0;
    MT_TRY(mt_product_candidates(p, lt, allow_split_k, candidates, &count, err));
    for (int i = 0; i < count && !*found; i++) {
        int32_t splits = 0;
        const char *fault = NULL;
        p->algorithm = candidates[i];
        MT_TRY(algorithm_number(lt, p, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &splits, err));
        /* A weight gradient's k is its rows, so every one of those is a new problem here. */
        if ((splits != 0 && splits != 1) || !has_run(choices, p))
            MT_TRY(multiply_ones(choices, p, call, &fault, err));
        if (fault)
            MT_TRY(note_rejection(choices, p, splits, fault, err));
        *found = !fault;
    }
    return MT_OK;
}

static mt_status try_form(mt_choices *choices, mt_product *p, const mt_call *call, bool fuse_bias,
                          bool *found, mt_error *err)
{
    if (mt_product_destroy(p, &choices->on->lt) > 0)
        return mt_fail(err, MT_DEVICE_ERROR, "cuBLASLt failed to destroy a descriptor");
    MT_TRY(mt_product_create(p, choices->on, call, fuse_bias, err));
    MT_TRY(try_candidates(choices, p, call, true, found, err));
    return *found ? MT_OK : try_candidates(choices, p, call, false, found, err);
}

mt_status mt_choose_product(mt_choices *choices, const mt_call *call, mt_error *err)
{
    if (mt_chosen_product(choices, call))
        return MT_OK;
    mt_choice *choice;
    MT_NEW(&choices->heap, choice, 1, err);
    choice->older = choices->newest;
    choices->newest = choice;
    mt_problem problem = mt_problem_of(call);
    bool found = false;
    if (problem.bias_alignment >= LEAST_BIAS_ALIGNMENT)
        MT_TRY(try_form(choices, &choice->product, call, true, &found, err));
    if (!found)
        MT_TRY(try_form(choices, &choice->product, call, false, &found, err));
    if (!found)
        return mt_fail(
            err, MT_DEVICE_ERROR,
            "cuBLASLt has no working algorithm for m=%lld n=%lld k=%lld: try a newer cuBLAS, or sizes that "
            "are multiples of 8",
            (long long)problem.m, (long long)problem.n, (long long)problem.k);
    choices->count++;
    choices->separate_biases += problem.bias_alignment > 0 && !choice->product.fuses_bias;
    return MT_OK;
}

int mt_choices_free(mt_choices *choices)
{
    int failures = 0;
    for (mt_choice *c = choices->newest; c; c = c->older)
        failures += mt_product_destroy(&c->product, &choices->on->lt);
    json_decref(choices->rejections);
    mt_heap_free(&choices->heap);
    return failures;
}
