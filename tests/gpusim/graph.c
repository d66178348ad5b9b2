/* graph.c - instantiate and replay captured work.
 *
 * A graph, its executable forms and their queued launches share one counted list of work, so each
 * may be destroyed while the others live. */
#include "capture.h"
#include "handle.h"

#include <stdlib.h>

typedef struct program {
    gpusim_work **work;
    size_t count;
    int64_t owners;
} program;

struct CUgraph_st {
    program *program;
};

struct CUgraphExec_st {
    program *program;
    gpusim_milestone last_launch;
};

/* A node's handle points at its type; nothing else about a node can be asked. */
struct CUgraphNode_st {
    enum cudaGraphNodeType type;
};

static struct CUgraphNode_st node_of_type[] = {
    [cudaGraphNodeTypeKernel] = {cudaGraphNodeTypeKernel},
    [cudaGraphNodeTypeMemcpy] = {cudaGraphNodeTypeMemcpy},
    [cudaGraphNodeTypeMemset] = {cudaGraphNodeTypeMemset},
};

static program *share(program *shared)
{
    shared->owners++;
    return shared;
}

static void disown(program *shared)
{
    if (--shared->owners > 0)
        return;
    for (size_t i = 0; i < shared->count; i++)
        gpusim_free_work(shared->work[i]);
    free(shared->work);
    free(shared);
}

static void release_graph(void *object)
{
    disown(((cudaGraph_t)object)->program);
}

static void release_executable(void *object)
{
    disown(((cudaGraphExec_t)object)->program);
}

static const gpusim_handle_kind graph_kind = {sizeof(struct CUgraph_st), release_graph};
static const gpusim_handle_kind executable_kind = {sizeof(struct CUgraphExec_st), release_executable};

static cudaError_t check_live(const gpusim_handle_kind *kind, void *object)
{
    if (!gpusim_handle_is_live(kind, object))
        return gpusim_refuse(cudaErrorInvalidValue, "%p is not a live %s", object,
                             kind == &graph_kind ? "graph" : "executable graph");
    return cudaSuccess;
}

cudaGraph_t gpusim_new_graph(gpusim_work **work, size_t count)
{
    cudaGraph_t graph = gpusim_handle_create(&graph_kind);
    graph->program = gpusim_zeroed(sizeof(program));
    *graph->program = (program){work, count, 1};
    return graph;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *numNodes)
{
    GPUSIM_ENTER();
    GPUSIM_TRY(check_live(&graph_kind, graph));
    if (!numNodes)
        return gpusim_refuse(cudaErrorInvalidValue, "the count pointer is NULL");
    size_t room = nodes ? *numNodes : SIZE_MAX;
    size_t count = 0;
    for (size_t i = 0; i < graph->program->count && count < room; i++) {
        int type = graph->program->work[i]->type->node_type;
        if (type == GPUSIM_HIDDEN_NODE)
            continue;
        if (nodes)
            nodes[count] = &node_of_type[type];
        count++;
    }
    for (size_t i = count; nodes && i < room; i++)
        nodes[i] = NULL;
    *numNodes = count;
    return cudaSuccess;
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, enum cudaGraphNodeType *pType)
{
    GPUSIM_ENTER();
    for (size_t i = 0; pType && i < GPUSIM_COUNT(node_of_type); i++) {
        if (node == &node_of_type[i]) {
            *pType = node->type;
            return cudaSuccess;
        }
    }
    return gpusim_refuse(cudaErrorInvalidValue, "not a node, or a NULL result pointer");
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph, unsigned long long flags)
{
    GPUSIM_ENTER();
    GPUSIM_TRY(gpusim_forbid_in_capture());
    GPUSIM_TRY(check_live(&graph_kind, graph));
    if (!pGraphExec || flags)
        return gpusim_refuse(cudaErrorInvalidValue, "a NULL result pointer, or unmodelled flags %#llx",
                             flags);
    *pGraphExec = gpusim_handle_create(&executable_kind);
    (*pGraphExec)->program = share(graph->program);
    return cudaSuccess;
}

static cudaError_t open_for_launch(cudaGraphExec_t executable, cudaStream_t handle, gpusim_stream **stream)
{
    GPUSIM_TRY(check_live(&executable_kind, executable));
    GPUSIM_TRY(gpusim_open_stream(handle, stream));
    if ((*stream)->capture)
        return gpusim_break_capture((*stream)->capture, cudaErrorStreamCaptureUnsupported,
                                    "the stream is capturing");
    return cudaSuccess;
}

cudaError_t cudaGraphUpload(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    GPUSIM_ENTER();
    gpusim_stream *opened = NULL;
    return open_for_launch(graphExec, stream, &opened);
}

typedef struct replay_work {
    gpusim_work work;
    program *program;
} replay_work;

static void run_replay(gpusim_work *work)
{
    const program *replayed = ((replay_work *)work)->program;
    for (size_t i = 0; i < replayed->count; i++)
        gpusim_run_work(replayed->work[i]);
}

static void announce_replay(gpusim_work *work, gpusim_stream *stream)
{
    const program *replayed = ((replay_work *)work)->program;
    for (size_t i = 0; i < replayed->count; i++)
        if (replayed->work[i]->type->announce)
            replayed->work[i]->type->announce(replayed->work[i], stream);
    gpusim_tally.graph_launches++;
}

static void release_replay(gpusim_work *work)
{
    disown(((replay_work *)work)->program);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    static const gpusim_work_type type = {.node_type = GPUSIM_HIDDEN_NODE,
                                          .run = run_replay,
                                          .announce = announce_replay,
                                          .release = release_replay};
    GPUSIM_ENTER();
    gpusim_stream *opened = NULL;
    GPUSIM_TRY(open_for_launch(graphExec, stream, &opened));
    replay_work *replay = gpusim_new_work(&type, sizeof *replay);
    replay->program = share(graphExec->program);
    replay->work.nodes = replay->program->work;
    replay->work.node_count = replay->program->count;
    gpusim_queue_wait(opened, graphExec->last_launch);
    gpusim_submit(opened, &replay->work);
    graphExec->last_launch = gpusim_stream_end(opened);
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    GPUSIM_ENTER();
    GPUSIM_TRY(check_live(&graph_kind, graph));
    gpusim_handle_destroy(&graph_kind, graph);
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec)
{
    GPUSIM_ENTER();
    GPUSIM_TRY(check_live(&executable_kind, graphExec));
    gpusim_handle_destroy(&executable_kind, graphExec);
    return cudaSuccess;
}
