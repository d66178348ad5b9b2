/* test_gradients.c - derived gradients against central differences, all in the float64 reference.
 *
 * This proves the rules in graph/ops and the reference's backward ops. The back ends are then held
 * to that reference. Each input is moved along a random direction, which tests all its values at once. */
#include "base/random.h"
#include "opcheck/graphs.h"
#include "reference/judge.h"
#include "support/suite.h"

/* The step must be small beside the sharpest bend, which is LayerNorm's within 3e-3 of a constant row. The
 * fused cases and the multiplications have no such row unless they are all zeros, and their larger losses
 * need a longer step. */
static double step_of(const mt_case *spec)
{
    bool has_norm = spec->build == mt_case_half_block || spec->build == mt_case_add_and_norm ||
                    spec->build == mt_case_adaln;
    return (has_norm && !spec->zeros) || spec->build == mt_case_multiply ? 2e-6 : 2e-7;
}

/* Of the gradient's length, or of 1. The loss's own rounding, over the step, sets this floor. */
static const double most_error = 1e-7;

typedef struct subject {
    mt_op_check check;
    mt_shadow derived, moved;
    int forward_calls;
    mt_random random;
} subject;

static mt_view view_of(subject *s, mt_value value)
{
    return mt_plan_view(&s->check.plan, 0, &s->check.capacity, s->check.host_copy, value);
}

static mt_view floats_at(subject *s, int64_t region, int64_t first, int64_t count)
{
    return (mt_view){(float *)(s->check.host_copy + region) + first, 1, 1, count, MT_F32};
}

static double loss(subject *s)
{
    const mt_model_spec *model_spec = &s->check.model_spec;
    for (int i = 0; i < s->forward_calls; i++)
        mt_reference_run(&s->moved, &s->check.list.calls[i]);
    mt_view sums = floats_at(s, s->check.plan.report + (int64_t)offsetof(mt_report, sums), 0, MT_MAX_SUMS);
    double total = 0;
    for (int m = 0; m < model_spec->metric_count; m++)
        total += model_spec->metrics[m].loss_share * mt_shadow_values(&s->moved, &sums)[m];
    return total;
}

static void check_gradient(subject *s, const char *name, mt_view input, mt_view gradient)
{
    double *values = mt_shadow_values(&s->moved, &input);
    const double *grads = mt_shadow_values(&s->derived, &gradient);
    double step = step_of(s->check.spec);
    double derived = 0, measured = 0, squares = 0;
    ck_assert_int_eq(mt_values(&input), mt_values(&gradient));
    for (int side = -1; side <= 1; side += 2) {
        mt_random directions = s->random;
        derived = squares = 0;
        for (int64_t i = 0; i < mt_values(&input); i++) {
            double direction = mt_random_uniform(&directions, -1, 1);
            values[i] += side * step * direction;
            derived += grads[i] * direction;
            squares += grads[i] * grads[i];
        }
        measured += side * loss(s) / (2 * step);
        mt_shadow_load(&s->moved, &input);
    }
    double error = fabs(measured - derived) / sqrt(fmax(squares, 1));
    ck_assert_msg(error <= most_error,
                  "%s: the derivative along %s is %.9g, but %.9g was derived: error %.2g",
                  s->check.spec->name, name, measured, derived, error);
}

static void derive(subject *s)
{
    const mt_plan *plan = &s->check.plan;
    memset(s->check.host_copy + plan->gradients, 0, (size_t)(plan->first_moments - plan->gradients));
    mt_view before_transients = floats_at(s, 0, 0, plan->transients / (int64_t)sizeof(float));
    mt_shadow_load(&s->derived, &before_transients);
    mt_shadow_load(&s->moved, &before_transients);
    for (int i = 0; i < s->check.list.count; i++) {
        mt_reference_run(&s->derived, &s->check.list.calls[i]);
        if (s->check.list.calls[i].op == MT_OP_WEIGHTED_SUM)
            s->forward_calls = i + 1;
    }
}

static int check_variables(subject *s)
{
    const mt_graph *graph = &s->check.graph;
    int checked = 0;
    for (const mt_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const mt_tensor *input = &graph->tensors[node->in[0].id];
        if (input->storage != MT_BATCH || !input->needs_gradient)
            continue;
        const mt_port *port = graph->outputs;
        while (port < graph->outputs + graph->output_count && strcmp(port->name, node->name) != 0)
            port++;
        ck_assert_msg(port < graph->outputs + graph->output_count, "%s: %s got no gradient",
                      s->check.spec->name, node->name);
        check_gradient(s, node->name, view_of(s, node->in[0]), view_of(s, port->value));
        checked++;
    }
    return checked;
}

static int check_parameters(subject *s)
{
    const mt_plan *plan = &s->check.plan;
    for (const mt_parameter *p = s->check.model_spec.parameters; p; p = p->next)
        check_gradient(s, p->name, floats_at(s, plan->weights, p->offset, p->rows * p->stride),
                       floats_at(s, plan->gradients, p->offset, p->rows * p->stride));
    return (int)s->check.model_spec.parameter_count;
}

START_TEST(derived_gradients_match_differences)
{
    subject s = {.random = mt_random_start(1, "directions", (uint64_t)_i)};
    mt_start_check(&s.check, &mt_cases[_i], MT_F32, &mt_eager_fusion);
    s.derived = mt_shadow_of(&s.check);
    s.moved = mt_shadow_of(&s.check);
    derive(&s);
    ck_assert_int_gt(check_variables(&s) + check_parameters(&s), 0);
    mt_op_check_free(&s.check);
}
END_TEST

static void count_calls(const mt_case *spec, mt_dtype precision, int calls[MT_OP_COUNT])
{
    mt_error err;
    mt_op_check check;
    mt_assert_ok(mt_op_check_open(&check, spec, precision, &mt_eager_fusion, &err), err);
    for (int i = 0; i < check.list.count; i++)
        calls[check.list.calls[i].op]++;
    mt_op_check_free(&check);
}

START_TEST(the_cases_reach_every_op)
{
    int calls[MT_OP_COUNT] = {0};
    for (int i = 0; i < mt_case_count; i++)
        count_calls(&mt_cases[i], _i ? MT_BF16 : MT_F32, calls);
    for (int op = 0; op < MT_OP_COUNT; op++)
        ck_assert_msg(calls[op] > 0, "no case reaches the op %s: add one to src/selftest/cases.c",
                      mt_ops[op].name);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("gradients");
    TCase *cases = tcase_create("cases");
    for (int i = 0; i < mt_case_count; i++)
        if (mt_cases[i].build != mt_case_optimizer && mt_cases[i].build != mt_case_add_parts)
            tcase_add_loop_test(cases, derived_gradients_match_differences, i, i + 1);
    tcase_add_loop_test(cases, the_cases_reach_every_op, 0, 2);
    suite_add_tcase(suite, cases);
    return suite;
}
