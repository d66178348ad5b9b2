#include "cuda/choices.h"

#include "cuda/status.h"
#include "cuda/stored.h"
#include "graph/traffic.h"

#include <stdio.h>

enum { MOST_REJECTIONS_LOGGED = 3 };

mt_status mt_choices_start(mt_choices *choices, mt_error *err)
{
    mt_algorithms *algorithms = &choices->algorithms;
    json_t **tables[] = {&algorithms->chosen, &algorithms->offers[MT_FROM_RECORD].table,
                         &algorithms->offers[MT_FROM_CACHE].table};
    for (int i = 0; i < MT_COUNT(tables); i++) {
        *tables[i] = json_object();
        if (!*tables[i])
            return mt_fail(err, MT_NO_MEMORY, "out of host memory for the list of algorithms");
    }
    return MT_OK;
}

const mt_gemm *mt_chosen_gemm(const mt_choices *choices, const mt_call *call)
{
    mt_problem problem = mt_problem_of(call);
    for (const mt_choice *c = choices->newest; c; c = c->older)
        if (c->gemm.problem.n == problem.n && memcmp(&c->gemm.problem, &problem, sizeof problem) == 0)
            return &c->gemm;
    return NULL;
}

/* Whether this algorithm has already passed the check on a problem that differs only in having more rows. */
static bool has_run(const mt_choices *choices, const mt_gemm *gemm)
{
    for (const mt_choice *c = choices->newest->older; c; c = c->older) {
        mt_problem other = c->gemm.problem;
        other.n = gemm->problem.n;
        if (c->gemm.problem.n > gemm->problem.n && memcmp(&other, &gemm->problem, sizeof other) == 0 &&
            c->gemm.fuses_bias == gemm->fuses_bias &&
            memcmp(&c->gemm.algorithm, &gemm->algorithm, sizeof gemm->algorithm) == 0)
            return true;
    }
    return false;
}

/* Runs the GEMM on operands whose result is known exactly. A, the bias and an accumulated D are all ones. B
 * is ones at the end of k, as many as D's type can count exactly, and zeros before. Sets *fault to a
 * description of what went wrong, or to NULL. */
static mt_status multiply_ones(mt_choices *choices, const mt_gemm *gemm, const mt_call *call,
                               const char **fault, mt_error *err)
{
    const mt_problem *problem = &gemm->problem;
    mt_queue *queue = &choices->on->queue;
    mt_operands o = mt_operands_of(call);
    int64_t ones = mt_min(problem->k, (problem->out_type == MT_BF16 ? 1 << 8 : 1 << 24) - 1);
    mt_launch_fill_ones(queue, o.a, 1, 1, 0);
    mt_launch_fill_ones(queue, o.b, problem->transpose_b ? problem->n : 1, problem->k, problem->k - ones);
    mt_launch_fill_ones(queue, o.d, 1, 1, problem->accumulate ? 0 : 1);
    if (gemm->fuses_bias)
        mt_launch_fill_ones(queue, o.bias, 1, 1, 0);
    MT_CUDA_TRY(queue->error, "preparing the check of a product", err);
    bool refused = false;
    MT_TRY(mt_gemm_enqueue(gemm, choices->on, call, &refused, err));
    /* Clear CUDA's last error, or cuBLASLt could blame its next launch for this one. */
    if (refused)
        cudaGetLastError();
    int32_t *flag = choices->on->workspace; /* the GEMM no longer needs the workspace */
    mt_launch_compare(queue, o.d, (float)(ones + problem->accumulate + gemm->fuses_bias), flag);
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

static mt_status note_rejection(mt_choices *choices, const mt_gemm *gemm, int32_t splits, const char *fault,
                                mt_error *err)
{
    int32_t id = 0;
    char text[192];
    MT_TRY(mt_algorithm_number(gemm, &choices->on->lt, CUBLASLT_ALGO_CONFIG_ID, &id, err));
    snprintf(text, sizeof text, "algorithm %d (split-K %d) %s for m=%lld n=%lld k=%lld", id, splits, fault,
             (long long)gemm->problem.m, (long long)gemm->problem.n, (long long)gemm->problem.k);
    if (!choices->rejections)
        choices->rejections = json_array();
    json_array_append_new(choices->rejections, json_string(text));
    size_t count = json_array_size(choices->rejections);
    if (count <= MOST_REJECTIONS_LOGGED)
        mt_log(&choices->logger, "cuBLASLt's %s, so the next one is taken%s", text,
               count == MOST_REJECTIONS_LOGGED ? "; run.json lists any more" : "");
    return MT_OK;
}

mt_status mt_check_gemm(mt_choices *choices, const mt_gemm *gemm, const mt_call *call, bool *works,
                        mt_error *err)
{
    int32_t splits = 0;
    const char *fault = NULL;
    MT_TRY(mt_algorithm_number(gemm, &choices->on->lt, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &splits, err));
    /* Split-K algorithms always run. So does every weight gradient, since its rows are k and not n. */
    if ((splits != 0 && splits != 1) || !has_run(choices, gemm))
        MT_TRY(multiply_ones(choices, gemm, call, &fault, err));
    *works = !fault;
    return fault ? note_rejection(choices, gemm, splits, fault, err) : MT_OK;
}

static mt_status try_candidates(mt_choices *choices, mt_choice *choice, const mt_call *call,
                                bool allow_split_k, bool *found, mt_error *err)
{
    mt_gemm *gemm = &choice->gemm;
    cublasLtMatmulAlgo_t candidates[MT_MOST_CANDIDATES];
    int count = 0;
    MT_TRY(mt_gemm_candidates(gemm, &choices->on->lt, allow_split_k, candidates, &count, err));
    for (int i = 0; i < count; i++) {
        if (*found) {
            choice->rivals[choice->rival_count++] = candidates[i];
            continue;
        }
        gemm->algorithm = candidates[i];
        MT_TRY(mt_check_gemm(choices, gemm, call, found, err));
    }
    return MT_OK;
}

static mt_status recreate_gemm(mt_choices *choices, mt_gemm *gemm, const mt_call *call, bool fuse_bias,
                               mt_error *err)
{
    if (mt_gemm_destroy(gemm, &choices->on->lt) > 0)
        return mt_fail(err, MT_DEVICE_ERROR, "cuBLASLt failed to destroy a descriptor");
    return mt_gemm_create(gemm, choices->on, call, fuse_bias, err);
}

/* Tries the heuristic's candidates with or without the bias epilogue: first all, then those without
 * split-K. */
static mt_status try_form(mt_choices *choices, mt_choice *choice, const mt_call *call, bool fuse_bias,
                          bool *found, mt_error *err)
{
    MT_TRY(recreate_gemm(choices, &choice->gemm, call, fuse_bias, err));
    MT_TRY(try_candidates(choices, choice, call, true, found, err));
    return *found ? MT_OK : try_candidates(choices, choice, call, false, found, err);
}

static mt_status try_stored(mt_choices *choices, mt_gemm *gemm, const mt_call *call, const mt_stored *stored,
                            bool *found, mt_error *err)
{
    bool accepted = false;
    if (stored->fuses_bias && mt_problem_of(call).bias_alignment < MT_LEAST_BIAS_ALIGNMENT)
        return MT_OK;
    MT_TRY(recreate_gemm(choices, gemm, call, stored->fuses_bias, err));
    gemm->algorithm = stored->algorithm;
    MT_TRY(mt_gemm_accepts(gemm, choices->on, &accepted, err));
    return accepted ? mt_check_gemm(choices, gemm, call, found, err) : MT_OK;
}

static mt_status try_offers(mt_choices *choices, mt_choice *choice, const mt_call *call, bool *tuned,
                            mt_error *err)
{
    mt_problem problem = mt_problem_of(call);
    mt_problem_name name = mt_name_problem(&problem);
    for (int source = 0; source < MT_ALGORITHM_SOURCES && !choice->was_offered; source++) {
        mt_algorithm_offer *offer = &choices->algorithms.offers[source];
        const json_t *offered = json_object_get(offer->table, name.text);
        mt_stored stored = {.tuned = false};
        if (mt_stored_read(offered, &stored))
            MT_TRY(try_stored(choices, &choice->gemm, call, &stored, &choice->was_offered, err));
        offer->taken += choice->was_offered;
        offer->refused += offered && !choice->was_offered;
        *tuned = choice->was_offered && stored.tuned;
    }
    return MT_OK;
}

mt_status mt_choose_gemm(mt_choices *choices, const mt_call *call, mt_error *err)
{
    if (mt_chosen_gemm(choices, call))
        return MT_OK;
    mt_choice *choice;
    MT_NEW(&choices->heap, choice, 1, err);
    choice->older = choices->newest;
    choices->newest = choice;
    mt_problem problem = mt_problem_of(call);
    bool tuned = false;
    MT_TRY(try_offers(choices, choice, call, &tuned, err));
    bool found = choice->was_offered;
    if (!found && problem.bias_alignment >= MT_LEAST_BIAS_ALIGNMENT)
        MT_TRY(try_form(choices, choice, call, true, &found, err));
    if (!found)
        MT_TRY(try_form(choices, choice, call, false, &found, err));
    if (!found)
        return mt_fail(
            err, MT_DEVICE_ERROR,
            "cuBLASLt has no working algorithm for m=%lld n=%lld k=%lld: try a newer cuBLAS, or sizes that "
            "are multiples of 8",
            (long long)problem.m, (long long)problem.n, (long long)problem.k);
    choices->count++;
    choices->separate_biases += problem.bias_alignment > 0 && !choice->gemm.fuses_bias;
    return mt_store_gemm(choices->algorithms.chosen, &choice->gemm, &choices->on->lt, tuned, err);
}

int mt_choices_free(mt_choices *choices)
{
    int failures = 0;
    for (mt_choice *c = choices->newest; c; c = c->older)
        failures += mt_gemm_destroy(&c->gemm, &choices->on->lt);
    for (int source = 0; source < MT_ALGORITHM_SOURCES; source++)
        json_decref(choices->algorithms.offers[source].table);
    json_decref(choices->algorithms.chosen);
    json_decref(choices->rejections);
    mt_heap_free(&choices->heap);
    return failures;
}
