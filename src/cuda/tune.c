#include "cuda/tune.h"

#include "cuda/status.h"
#include "cuda/stored.h"

#include <stdlib.h>

enum { ROUNDS = 5, MOST_REPEATS = 256 };
/* The shortest that a timed graph should run: about a hundred times the cost of its launch. */
static const double least_seconds = 1e-3;
/* The share of the time that a candidate must save to replace the heuristic's choice. A smaller gain may be
 * noise, and would change the results' bits for nothing. */
static const double clear_gain = 0.05;

typedef struct candidate {
    mt_gemm gemm;
    cudaGraphExec_t graph;
    int repeats;
    double seconds[ROUNDS]; /* the time of one GEMM, in each round */
} candidate;

typedef struct comparison {
    mt_lt_queue *on;
    const mt_call *call;
    cudaEvent_t start, end;
    candidate candidates[MT_MOST_CANDIDATES]; /* the heuristic's choice is the first */
    int count;
} comparison;

static mt_status capture_repeats(const comparison *c, candidate *one, int repeats, mt_error *err)
{
    cudaStream_t stream = c->on->queue.stream;
    cudaGraphExec_t earlier = one->graph;
    one->graph = NULL;
    one->repeats = repeats;
    if (earlier)
        MT_CUDA_TRY(cudaGraphExecDestroy(earlier), "releasing a graph", err);
    MT_CUDA_TRY(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a capture", err);
    mt_status status = MT_OK;
    for (int i = 0; i < repeats && status == MT_OK; i++)
        status = mt_gemm_enqueue(&one->gemm, c->on, c->call, NULL, err);
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    cudaError_t ended = cudaStreamEndCapture(stream, &graph);
    if (status == MT_OK)
        status = mt_cuda_status(ended, "ending a capture", err);
    if (status == MT_OK)
        status = mt_cuda_status(cudaGraphInstantiate(&executable, graph, 0), "instantiating a graph", err);
    one->graph = status == MT_OK ? executable : NULL;
    cudaError_t destroyed = ended == cudaSuccess ? cudaGraphDestroy(graph) : cudaSuccess;
    return status != MT_OK ? status : mt_cuda_status(destroyed, "releasing a graph", err);
}

/* The first launch warms the caches, and keeps the card busy while the host queues the second. */
static mt_status time_once(const comparison *c, const candidate *one, double *seconds, mt_error *err)
{
    cudaStream_t stream = c->on->queue.stream;
    float milliseconds = 0;
    MT_CUDA_TRY(cudaGraphLaunch(one->graph, stream), "timing a product", err);
    MT_CUDA_TRY(cudaEventRecord(c->start, stream), "timing a product", err);
    MT_CUDA_TRY(cudaGraphLaunch(one->graph, stream), "timing a product", err);
    MT_CUDA_TRY(cudaEventRecord(c->end, stream), "timing a product", err);
    MT_CUDA_TRY(cudaEventSynchronize(c->end), "timing a product", err);
    MT_CUDA_TRY(cudaEventElapsedTime(&milliseconds, c->start, c->end), "reading a time", err);
    *seconds = 1e-3 * milliseconds / one->repeats;
    return MT_OK;
}

static mt_status warm_up(const comparison *c, candidate *one, mt_error *err)
{
    double seconds = 0;
    MT_TRY(capture_repeats(c, one, 1, err));
    MT_TRY(time_once(c, one, &seconds, err));
    int repeats = (int)ceil(least_seconds / fmax(seconds, least_seconds / MOST_REPEATS));
    return repeats > 1 ? capture_repeats(c, one, repeats, err) : MT_OK;
}

static mt_status time_candidates(comparison *c, mt_error *err)
{
    mt_operands o = mt_operands_of(c->call);
    const mt_view *operands[] = {o.a, o.b, o.d, o.bias};
    for (int i = 0; i < MT_COUNT(operands) && operands[i]; i++)
        mt_launch_fill_noise(&c->on->queue, operands[i], (uint32_t)i);
    MT_CUDA_TRY(c->on->queue.error, "preparing to time a product", err);
    MT_CUDA_TRY(cudaEventCreateWithFlags(&c->start, cudaEventDefault), "creating an event", err);
    MT_CUDA_TRY(cudaEventCreateWithFlags(&c->end, cudaEventDefault), "creating an event", err);
    for (candidate *one = c->candidates; one < c->candidates + c->count; one++)
        MT_TRY(warm_up(c, one, err));
    for (int turn = 0; turn < ROUNDS; turn++)
        for (candidate *one = c->candidates; one < c->candidates + c->count; one++)
            MT_TRY(time_once(c, one, &one->seconds[turn], err));
    return MT_OK;
}

/* Releases everything, and returns the last failure. */
static cudaError_t release(const comparison *c)
{
    cudaError_t failure = cudaSuccess;
    cudaEvent_t events[] = {c->start, c->end};
    for (int i = 0; i < MT_COUNT(events); i++) {
        cudaError_t result = events[i] ? cudaEventDestroy(events[i]) : cudaSuccess;
        failure = result != cudaSuccess ? result : failure;
    }
    for (const candidate *one = c->candidates; one < c->candidates + c->count; one++) {
        cudaError_t result = one->graph ? cudaGraphExecDestroy(one->graph) : cudaSuccess;
        failure = result != cudaSuccess ? result : failure;
    }
    return failure;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static const candidate *pick_fastest(comparison *c, mt_tuning *tuning)
{
    enum { MEDIAN = ROUNDS / 2 };
    const candidate *first = c->candidates;
    const candidate *best = first;
    for (candidate *one = c->candidates; one < c->candidates + c->count; one++) {
        qsort(one->seconds, ROUNDS, sizeof *one->seconds, ascending);
        best = one->seconds[MEDIAN] < best->seconds[MEDIAN] ? one : best;
    }
    if (best->seconds[MEDIAN] > (1 - clear_gain) * first->seconds[MEDIAN])
        best = first;
    tuning->timed++;
    tuning->candidates += c->count;
    tuning->changed += best != first;
    tuning->untuned_seconds += first->seconds[MEDIAN];
    tuning->tuned_seconds += best->seconds[MEDIAN];
    return best;
}

/* Lists the chosen algorithm, then each rival that passes the check. All share the choice's descriptors. */
static mt_status list_candidates(mt_choices *choices, const mt_choice *choice, comparison *c, mt_error *err)
{
    c->candidates[c->count++].gemm = choice->gemm;
    for (int i = 0; i < choice->rival_count; i++) {
        mt_gemm rival = choice->gemm;
        bool works = false;
        rival.algorithm = choice->rivals[i];
        MT_TRY(mt_check_gemm(choices, &rival, c->call, &works, err));
        if (works)
            c->candidates[c->count++].gemm = rival;
    }
    return MT_OK;
}

mt_status mt_tune_gemm(mt_choices *choices, const mt_call *call, mt_tuning *tuning, mt_error *err)
{
    if (mt_chosen_gemm(choices, call))
        return MT_OK;
    MT_TRY(mt_choose_gemm(choices, call, err));
    mt_choice *choice = choices->newest;
    if (choice->was_offered)
        return MT_OK;
    comparison c = {.on = choices->on, .call = call};
    MT_TRY(list_candidates(choices, choice, &c, err));
    mt_status status = time_candidates(&c, err);
    cudaError_t released = release(&c);
    MT_TRY(status);
    MT_CUDA_TRY(released, "releasing what timed a product", err);
    choice->gemm = pick_fastest(&c, tuning)->gemm;
    return mt_store_gemm(choices->algorithms.chosen, &choice->gemm, &choices->on->lt, true, err);
}
