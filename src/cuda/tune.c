#include "cuda/tune.h"

#include "cuda/status.h"
#include "cuda/stored.h"

#include <stdlib.h>

enum { ROUNDS = 5, MOST_REPEATS = 256 };
/* Of one timed graph: about a hundred times what its launch costs. */
static const double least_seconds = 1e-3;
/* A rival must save this share of the time. Less may be noise, and changes bits for nothing. */
static const double clear_gain = 0.05;

typedef struct entrant {
    mt_gemm gemm;
    cudaGraphExec_t graph;
    int repeats;
    double seconds[ROUNDS]; /* of one product */
} entrant;

typedef struct race {
    mt_lt_queue *on;
    const mt_call *call;
    cudaEvent_t start, end;
    entrant entrants[MT_MOST_CANDIDATES]; /* the heuristic's choice is the first */
    int count;
} race;

static mt_status capture_repeats(const race *r, entrant *e, int repeats, mt_error *err)
{
    cudaStream_t stream = r->on->queue.stream;
    cudaGraphExec_t earlier = e->graph;
    e->graph = NULL;
    e->repeats = repeats;
    if (earlier)
        MT_CUDA_TRY(cudaGraphExecDestroy(earlier), "releasing a graph", err);
    MT_CUDA_TRY(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a capture", err);
    mt_status status = MT_OK;
    for (int i = 0; i < repeats && status == MT_OK; i++)
        status = mt_gemm_enqueue(&e->gemm, r->on, r->call, NULL, err);
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    cudaError_t ended = cudaStreamEndCapture(stream, &graph);
    if (status == MT_OK)
        status = mt_cuda_status(ended, "ending a capture", err);
    if (status == MT_OK)
        status = mt_cuda_status(cudaGraphInstantiate(&executable, graph, 0), "instantiating a graph", err);
    e->graph = status == MT_OK ? executable : NULL;
    cudaError_t destroyed = ended == cudaSuccess ? cudaGraphDestroy(graph) : cudaSuccess;
    return status != MT_OK ? status : mt_cuda_status(destroyed, "releasing a graph", err);
}

/* The first launch warms the caches, and keeps the card busy while the host queues the second. */
static mt_status time_once(const race *r, const entrant *e, double *seconds, mt_error *err)
{
    cudaStream_t stream = r->on->queue.stream;
    float milliseconds = 0;
    MT_CUDA_TRY(cudaGraphLaunch(e->graph, stream), "timing a product", err);
    MT_CUDA_TRY(cudaEventRecord(r->start, stream), "timing a product", err);
    MT_CUDA_TRY(cudaGraphLaunch(e->graph, stream), "timing a product", err);
    MT_CUDA_TRY(cudaEventRecord(r->end, stream), "timing a product", err);
    MT_CUDA_TRY(cudaEventSynchronize(r->end), "timing a product", err);
    MT_CUDA_TRY(cudaEventElapsedTime(&milliseconds, r->start, r->end), "reading a time", err);
    *seconds = 1e-3 * milliseconds / e->repeats;
    return MT_OK;
}

static mt_status warm_up(const race *r, entrant *e, mt_error *err)
{
    double seconds = 0;
    MT_TRY(capture_repeats(r, e, 1, err));
    MT_TRY(time_once(r, e, &seconds, err));
    int repeats = (int)ceil(least_seconds / fmax(seconds, least_seconds / MOST_REPEATS));
    return repeats > 1 ? capture_repeats(r, e, repeats, err) : MT_OK;
}

static mt_status run_race(race *r, mt_error *err)
{
    mt_operands o = mt_operands_of(r->call);
    const mt_view *operands[] = {o.a, o.b, o.d, o.bias};
    for (int i = 0; i < MT_COUNT(operands) && operands[i]; i++)
        mt_launch_fill_noise(&r->on->queue, operands[i], (uint32_t)i);
    MT_CUDA_TRY(r->on->queue.error, "preparing to time a product", err);
    MT_CUDA_TRY(cudaEventCreateWithFlags(&r->start, cudaEventDefault), "creating an event", err);
    MT_CUDA_TRY(cudaEventCreateWithFlags(&r->end, cudaEventDefault), "creating an event", err);
    for (entrant *e = r->entrants; e < r->entrants + r->count; e++)
        MT_TRY(warm_up(r, e, err));
    for (int turn = 0; turn < ROUNDS; turn++)
        for (entrant *e = r->entrants; e < r->entrants + r->count; e++)
            MT_TRY(time_once(r, e, &e->seconds[turn], err));
    return MT_OK;
}

/* Releases everything, and returns the last failure. */
static cudaError_t release(const race *r)
{
    cudaError_t failure = cudaSuccess;
    cudaEvent_t events[] = {r->start, r->end};
    for (int i = 0; i < MT_COUNT(events); i++) {
        cudaError_t result = events[i] ? cudaEventDestroy(events[i]) : cudaSuccess;
        failure = result != cudaSuccess ? result : failure;
    }
    for (const entrant *e = r->entrants; e < r->entrants + r->count; e++) {
        cudaError_t result = e->graph ? cudaGraphExecDestroy(e->graph) : cudaSuccess;
        failure = result != cudaSuccess ? result : failure;
    }
    return failure;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static const entrant *judge(race *r, mt_tuning *tuning)
{
    enum { MEDIAN = ROUNDS / 2 };
    const entrant *first = r->entrants;
    const entrant *best = first;
    for (entrant *e = r->entrants; e < r->entrants + r->count; e++) {
        qsort(e->seconds, ROUNDS, sizeof *e->seconds, ascending);
        best = e->seconds[MEDIAN] < best->seconds[MEDIAN] ? e : best;
    }
    if (best->seconds[MEDIAN] > (1 - clear_gain) * first->seconds[MEDIAN])
        best = first;
    tuning->timed++;
    tuning->candidates += r->count;
    tuning->changed += best != first;
    tuning->untuned_seconds += first->seconds[MEDIAN];
    tuning->tuned_seconds += best->seconds[MEDIAN];
    return best;
}

/* Entrants share the chosen product's descriptors. */
static mt_status admit(mt_choices *choices, const mt_choice *choice, race *r, mt_error *err)
{
    r->entrants[r->count++].gemm = choice->gemm;
    for (int i = 0; i < choice->rival_count; i++) {
        mt_gemm rival = choice->gemm;
        bool works = false;
        rival.algorithm = choice->rivals[i];
        MT_TRY(mt_check_gemm(choices, &rival, r->call, &works, err));
        if (works)
            r->entrants[r->count++].gemm = rival;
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
    race r = {.on = choices->on, .call = call};
    MT_TRY(admit(choices, choice, &r, err));
    mt_status status = run_race(&r, err);
    cudaError_t released = release(&r);
    MT_TRY(status);
    MT_CUDA_TRY(released, "releasing what timed a product", err);
    choice->gemm = judge(&r, tuning)->gemm;
    return mt_store_gemm(choices->algorithms.chosen, &choice->gemm, &choices->on->lt, true, err);
}
