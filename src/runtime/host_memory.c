#include "runtime/host_memory.h"

#include "cpu/backend.h"
#include "runtime/engine.h"

#include <stdio.h>
#include <sys/stat.h>

/* Allowances for what is not planned byte by byte. */
enum {
    PROGRAM_BYTES = 16 << 20,  /* code, libraries, settings and the saver's buffers */
    THREAD_BYTES = 128 << 10,  /* the part of a stack that gets used */
    NODE_BYTES = 512,          /* the name of a node's scope, and planning's scratch */
    PARAMETER_BYTES = 8 << 10, /* the names of a parameter and its optimiser state, in lists and headers */
    LISTED_PATH_BYTES = 128    /* an item of a JSON list while it is parsed, besides its text */
};

static const double bytes_per_mib = 1 << 20;

/* What a job holds while it runs. */
typedef struct parts {
    int64_t data;    /* collections, indices and lists of files */
    int64_t loaders; /* their rings, workers and staging slots */
    int64_t graphs;  /* with their plan and their calls */
    int64_t state;   /* the host's copies of the weights, the optimiser's state and the outputs */
    int64_t arena;   /* 0 unless the device is the CPU */
} parts;

static int64_t set_bytes(const mt_set *set)
{
    if (set->is_borrowed)
        return 0;
    return set->host_bytes + mt_file_list_bytes(&set->files) + mt_file_list_bytes(&set->companions) +
           mt_file_list_bytes(&set->listings) + mt_file_list_bytes(&set->mix.names) +
           set->mix.count * (int64_t)sizeof(mt_share);
}

/* What opening a set took besides, and has freed. */
static int64_t opening_bytes(const mt_set *set)
{
    const mt_file_list *files = &set->files;
    int64_t parsed =
        files->folder_length > 0 ? 0 : 2 * (int64_t)files->text_size + files->count * LISTED_PATH_BYTES;
    int64_t list = parsed + 2 * mt_file_list_bytes(files); /* the paths before they joined the set */
    return mt_max(list, set->common.collection ? set->common.collection->loading_bytes : set->opening_bytes);
}

static int64_t survey_bytes(const mt_setup *setup)
{
    mt_stream_spec stream = mt_setup_survey_stream(setup, &setup->train_set, false);
    /* A plan reads no records, but the run that it is for does. */
    stream.records = setup->reads_collections ? NULL : setup->model->data.records;
    return mt_prefetch_host_bytes(&stream, mt_survey_ring(&stream)) + (int64_t)stream.workers * THREAD_BYTES;
}

static int64_t loader_bytes(mt_loader_spec spec)
{
    int64_t threads = spec.stream.workers + 1;
    return spec.stream.set->count > 0 ? mt_loader_host_bytes(&spec) + threads * THREAD_BYTES : 0;
}

/* A graph's arrays grow by doubling, and their earlier copies stay. */
static int64_t graph_bytes(const mt_graph *graph, int buckets)
{
    size_t calls = (size_t)graph->node_count * sizeof(mt_call);
    for (const mt_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        calls += (size_t)(node->in_count + node->out_count) * sizeof(mt_view);
    return (int64_t)((size_t)graph->node_room * (2 * sizeof(mt_node) + NODE_BYTES) +
                     (size_t)graph->tensor_room * (2 * sizeof(mt_tensor) + sizeof(mt_placement)) +
                     (size_t)buckets * calls);
}

static parts parts_of(const mt_setup *setup)
{
    mt_set one_batch = {.count = setup->config.batch_size};
    mt_loader_spec train = mt_setup_train_loader(setup);
    if (setup->train_set.count == 0 && setup->options.trains) /* a plan without data */
        train.stream.set = &one_batch;
    parts p = {set_bytes(&setup->train_set) + set_bytes(&setup->valid_set),
               loader_bytes(train) + loader_bytes(mt_setup_valid_loader(setup)),
               setup->model_spec.parameter_count * PARAMETER_BYTES +
                   setup->model_spec.table_values * (int64_t)sizeof(float),
               setup->plan.gradients + mt_optimizer_bytes(&setup->plan) + mt_output_bytes(setup)};
    for (int i = 0; i < setup->program_count; i++)
        p.graphs += graph_bytes(&setup->graphs[i], setup->buckets.count);
    if (setup->backend == &mt_cpu_backend)
        p.arena = setup->plan.bytes + (int64_t)setup->device_options.threads * THREAD_BYTES;
    return p;
}

/* The file that a run starts from: the one that the settings name, or its own checkpoint if it is resumed. */
static int64_t starting_file_bytes(const mt_setup *setup)
{
    struct stat file;
    int64_t checkpoint = setup->plan.half_weights + mt_optimizer_bytes(&setup->plan);
    return mt_max(checkpoint, setup->start.file && stat(setup->start.path, &file) == 0 ? file.st_size : 0);
}

/* The starting file is open from the first, and is closed before the arena is first written. */
int64_t mt_host_bytes(const mt_setup *setup)
{
    parts p = parts_of(setup);
    int64_t file = starting_file_bytes(setup);
    int64_t opening = file + mt_max(opening_bytes(&setup->train_set), opening_bytes(&setup->valid_set));
    int64_t surveying = file + p.graphs + survey_bytes(setup);
    int64_t running = mt_max(file, p.arena) + p.graphs + p.loaders + p.state;
    return PROGRAM_BYTES + p.data + mt_max(opening, mt_max(surveying, running));
}

static void append(mt_error *err, const char *text)
{
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, "%s", text);
}

void mt_advise_smaller_data(mt_error *err)
{
    append(err, ", or give fewer or smaller samples, since these files are held in memory whole");
}

mt_status mt_explain_no_memory(const mt_setup *setup, mt_status status, mt_error *err)
{
    if (status != MT_NO_MEMORY || !strstr(err->message, "out of host memory"))
        return status;
    parts p = parts_of(setup);
    /* The arena up to its batch holds the weights, their gradients and the optimiser's state. */
    int64_t activations = p.arena > 0 ? p.arena - setup->plan.batch : 0;
    int64_t model = p.graphs + p.state + p.arena - activations;
    int64_t most = mt_max(mt_max(p.data, p.loaders), mt_max(activations, model));
    char text[256];
    if (most == p.data) {
        mt_advise_smaller_data(err);
    } else if (most == p.loaders && setup->config.batch_size > 1) {
        append(err, ", or lower batch_size or num_workers");
    } else if (most == activations && setup->micro_batch > 1) {
        snprintf(text, sizeof text, ", or lower micro_batch_size from %lld", (long long)setup->micro_batch);
        append(err, text);
    } else {
        append(err, ", or make the model or its samples smaller");
    }
    snprintf(text, sizeof text,
             ". In MiB, the data sets take %.0f, the batches read ahead %.0f, the activations %.0f and the "
             "model %.0f",
             (double)p.data / bytes_per_mib, (double)p.loaders / bytes_per_mib,
             (double)activations / bytes_per_mib, (double)model / bytes_per_mib);
    append(err, text);
    return status;
}
