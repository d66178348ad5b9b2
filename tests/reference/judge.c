#include "reference/judge.h"

#include "opcheck/compare.h"
#include "support/suite.h"

/* A bf16 result must be the nearest one, give or take the error of fp32 arithmetic. */
static const double free_steps = 0.5;

static const char *no_obstacle(const mt_mixer_form *form)
{
    (void)form;
    return NULL;
}

static int64_t three_parts(const mt_fusion *fusion, const mt_mixer_form *form)
{
    (void)fusion;
    (void)form;
    return 3;
}

static bool any_attention(mt_dtype type, int64_t head_size)
{
    (void)type;
    (void)head_size;
    return true;
}

static bool any_linear(mt_dtype type, int64_t inputs, int64_t outputs)
{
    (void)type;
    (void)inputs;
    (void)outputs;
    return true;
}

static bool any_width(int64_t cols)
{
    (void)cols;
    return true;
}

const mt_fusion mt_eager_fusion = {.mixer_obstacle = no_obstacle,
                                   .mixer_parts = three_parts,
                                   .takes_attention = any_attention,
                                   .takes_adaln = any_width,
                                   .widest_residual = INT64_MAX,
                                   .shares_launches = true,
                                   .is_small_linear = any_linear};

void mt_start_check(mt_op_check *check, const mt_case *spec, mt_dtype precision, const mt_fusion *fusion)
{
    mt_error err;
    mt_assert_ok(mt_op_check_open(check, spec, precision, fusion, &err), err);
    mt_op_check_seed(check);
}

bool mt_case_arises(const mt_case *spec, mt_dtype precision, const mt_fusion *fusion)
{
    mt_error err;
    mt_op_check check;
    bool is_empty =
        mt_op_check_open(&check, spec, precision, fusion, &err) == MT_OK && mt_op_check_is_empty(&check);
    mt_op_check_free(&check);
    return !is_empty;
}

void mt_start_runner(mt_op_runner *runner, const mt_backend *backend, int threads, const char *instructions,
                     const mt_case *spec)
{
    mt_error err;
    mt_device_options options = {threads, instructions};
    mt_assert_ok(mt_op_runner_open(runner, backend, &options, spec, 1, &err), err);
}

#define PLACE "%s, in %s: %s on %s"
#define PLACE_OF(runner, check, call)                                                                \
    (check)->spec->name, (check)->model_spec.activation == MT_BF16 ? "bf16" : "fp32", call->op_name, \
        (runner)->backend->describe((runner)->device)

void mt_run_call(mt_op_runner *runner, const mt_op_check *check, const mt_call *call)
{
    mt_error err;
    mt_status status = mt_op_runner_run(runner, check, call, &err);
    ck_assert_msg(status == MT_OK, PLACE ": %s", PLACE_OF(runner, check, call), err.message);
}

void mt_expect(const mt_shadow *shadow, const mt_call *call)
{
    for (const mt_call *member = call; member; member = member->next) {
        for (int i = 0; i < member->in_count; i++)
            mt_shadow_load(shadow, &member->in[i]);
        for (int i = 0; i < member->out_count; i++)
            mt_shadow_load(shadow, &member->out[i]);
    }
    mt_reference_run(shadow, call);
}

static void assert_results(const mt_op_runner *runner, const mt_op_check *check, const mt_shadow *shadow,
                           const mt_call *call)
{
    mt_result results[MT_MAX_RESULTS];
    int count = mt_results_of(check, call, results);
    double limit = mt_rounds_within(runner->backend, runner->device, call) ? MT_MOST_ROUNDED_ERROR
                                                                           : mt_reference_tolerance(call->op);
    for (int i = 0; i < count; i++) {
        mt_view got = mt_op_check_view_in(check, &results[i].view, runner->after);
        double error =
            mt_result_error(&results[i], &got, mt_shadow_values(shadow, &results[i].view), free_steps);
        ck_assert_msg(error <= limit, PLACE ": result %d has error %.2g, over %.2g",
                      PLACE_OF(runner, check, call), i + 1, error, limit);
    }
}

void mt_assert_as_expected(const mt_op_runner *runner, const mt_op_check *check, const mt_shadow *shadow,
                           const mt_call *call)
{
    int64_t stray = mt_op_check_stray_write(check, call, runner->after);
    ck_assert_msg(stray < 0, PLACE " wrote outside its results, at byte %lld", PLACE_OF(runner, check, call),
                  (long long)stray);
    for (; call; call = call->next)
        assert_results(runner, check, shadow, call);
}

void mt_assert_equal_bits(const mt_op_runner *runner, const mt_op_check *check, const mt_call *call,
                          char *other, const char *circumstances)
{
    for (; call; call = call->next) {
        mt_result results[MT_MAX_RESULTS];
        int count = mt_results_of(check, call, results);
        for (int i = 0; i < count; i++) {
            mt_view a = mt_op_check_view_in(check, &results[i].view, runner->after);
            mt_view b = mt_op_check_view_in(check, &results[i].view, other);
            ck_assert_msg(memcmp(a.data, b.data, (size_t)mt_view_bytes(&a)) == 0,
                          PLACE ": result %d has other bits %s", PLACE_OF(runner, check, call), i + 1,
                          circumstances);
        }
    }
}
