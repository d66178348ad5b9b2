/* test_planner_plan.c - the planner's programs do no work twice, and none for each agent that a scene's
 * agents share. These tests read plans for a GPU, and run no kernel. */
#include "runtime/runtime.h"
#include "support/run_settings.h"
#include "support/suite.h"

enum { BLOCKS = 3, SAMPLER_PASSES = 11 };

typedef struct planned {
    mt_runtime runtime;
    mt_call_list training, validation;
} planned;

static void list_calls(mt_setup *setup, int program, mt_call_list *list)
{
    mt_error err;
    const mt_counts *bucket = &setup->buckets.capacities[setup->buckets.count - 1];
    mt_assert_ok(mt_plan_calls(&setup->plan, program, bucket, NULL, &setup->heap, list, &err), err);
}

static void plan(planned *p)
{
    static const char *const pairs[] = {
        "device",      "cuda",           "batch_size",    "2", "train_set_list",
        "synthetic:2", "valid_set_list", "synthetic:2:7", NULL};
    const mt_job_options job = {&mt_builtin_registry, .train_set = MT_REQUIRED, .valid_set = MT_REQUIRED,
                                .trains = true, .without_device = true};
    mt_error err;
    mt_settings *settings = mt_test_settings("models/diffusion_planner/mixer-32.json");
    mt_test_set_pairs(settings, pairs);
    mt_assert_ok(mt_runtime_open(&p->runtime, settings, &job, MT_STAGE_PLAN, &err), err);
    mt_settings_destroy(settings);
    mt_setup *setup = &p->runtime.setup;
    list_calls(setup, setup->gradient_program, &p->training);
    list_calls(setup, setup->forward_program, &p->validation);
}

/* How many nodes have `part` in their name. With `axis` not MT_MAX_AXES, their first input must lie on it. */
static int count_nodes(const mt_graph *graph, const char *part, int axis)
{
    int count = 0;
    for (const mt_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        count += strstr(node->name, part) &&
                 (axis == MT_MAX_AXES || graph->tensors[node->in[0].id].shape.axis == axis);
    return count;
}

static int axis_named(const mt_graph *graph, const char *name)
{
    const mt_layout *layout = &graph->model_spec->layout;
    int axis = 0;
    while (axis < layout->axis_count && strcmp(layout->axes[axis].name, name) != 0)
        axis++;
    ck_assert_int_lt(axis, layout->axis_count);
    return axis;
}

static int64_t decoder_launches(const mt_call_list *list)
{
    mt_traffic traffic = {0};
    for (const mt_call *call = list->calls; call < list->calls + list->count; call++)
        if (strncmp(call->name, "decoder", strlen("decoder")) == 0)
            mt_traffic_add(&traffic, call, 0);
    return traffic.launches;
}

/* A validation has one pass for the loss, and then the sampler's. */
START_TEST(the_passes_share_what_depends_only_on_the_scene_or_the_time)
{
    planned p;
    plan(&p);
    const mt_graph *graph = &p.runtime.setup.graphs[p.runtime.setup.forward_program];
    ck_assert_int_eq(count_nodes(graph, "preproj.fc1", MT_MAX_AXES), 1 + SAMPLER_PASSES);
    ck_assert_int_eq(count_nodes(graph, "cross_attn", axis_named(graph, "tokens")), BLOCKS);
    ck_assert_int_eq(count_nodes(graph, "agent_embedding", MT_MAX_AXES), 1);
    ck_assert_int_eq(count_nodes(graph, "t_embedder.fc1", MT_NO_AXIS), 1);
    ck_assert_int_eq(count_nodes(graph, "adaLN_modulation", MT_NO_AXIS), BLOCKS + 1);
    ck_assert_int_le(decoder_launches(&p.validation), 850);
    mt_runtime_close(&p.runtime);
}
END_TEST

START_TEST(training_computes_no_modulation_for_each_agent)
{
    planned p;
    plan(&p);
    const mt_graph *graph = &p.runtime.setup.graphs[p.runtime.setup.gradient_program];
    int agents = axis_named(graph, "agents");
    ck_assert_int_gt(count_nodes(graph, "adaLN_modulation", MT_SAMPLES), 0);
    ck_assert_int_eq(count_nodes(graph, "adaLN_modulation", agents), 0);
    ck_assert_int_eq(count_nodes(graph, "t_embedder", agents), 0);
    ck_assert_int_le(decoder_launches(&p.training), 285);
    mt_runtime_close(&p.runtime);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("planner plan");
    TCase *tests = tcase_create("plans");
    tcase_add_test(tests, the_passes_share_what_depends_only_on_the_scene_or_the_time);
    tcase_add_test(tests, training_computes_no_modulation_for_each_agent);
    suite_add_tcase(suite, tests);
    return suite;
}
