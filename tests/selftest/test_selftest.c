/* test_selftest.c - the self-test passes a sound device, and names what is wrong with a faulty one.
 *
 * The faulty device is the CPU back end, with one op's first result spoilt after each call. */
#include "cpu/backend.h"
#include "reference/judge.h"
#include "selftest/selftest.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <unistd.h>

typedef enum flaw { SOUND, SLIGHTLY_OFF, GIVES_NAN, IDLE, OVERRUNS, FAILS, DRIFTS, CANNOT_OPEN } flaw;

static flaw planted;
static mt_op_id victim;
static int devices_opened;
static bool is_broken; /* as on a GPU, a failure sticks to the device */

/* One executable per call, so that a result can be spoilt before the next call reads it. */
typedef struct program {
    const mt_call *calls;
    int count;
    mt_executable *each[];
} program;

static mt_status open_device(mt_device **out, const mt_device_options *options, mt_error *err)
{
    devices_opened++;
    is_broken = false;
    if (planted == CANNOT_OPEN)
        return mt_fail(err, MT_DEVICE_ERROR, "the card is gone");
    return mt_cpu_backend.open(out, options, err);
}

static mt_status compile(mt_device *device, const mt_call *calls, int count, mt_executable **out,
                         mt_error *err)
{
    void *memory = NULL;
    MT_TRY(mt_cpu_backend.host_buffer(device, (int64_t)(sizeof(program) + count * sizeof(mt_executable *)),
                                      &memory, err));
    program *p = memory;
    *p = (program){calls, count};
    for (int i = 0; i < count; i++)
        MT_TRY(mt_cpu_backend.compile(device, &calls[i], 1, &p->each[i], err));
    *out = memory;
    return MT_OK;
}

static void multiply(const mt_view *view, int64_t index, float factor)
{
    mt_bf16 *halves = view->data;
    if (view->type == MT_BF16)
        halves[index] = mt_to_bf16(mt_from_bf16(halves[index]) * factor);
    else
        ((float *)view->data)[index] *= factor;
}

static void spoil(const mt_view *result)
{
    /* In bf16, the least that is always more than one step. */
    float slightly = result->type == MT_BF16 ? 1 + 0x1p-6F : 1 + 1e-4F;
    for (int64_t i = 0; planted == SLIGHTLY_OFF && i < mt_values(result); i++)
        multiply(result, i, slightly);
    if (planted == GIVES_NAN)
        multiply(result, mt_values(result) - 1, NAN);
    if (planted == OVERRUNS)
        ((char *)result->data)[mt_view_bytes(result)] ^= 1;
    /* In many values, since a single last bit may be rounded away, or flipped back. */
    for (int i = 0; planted == DRIFTS && devices_opened % 2 == 0 && i < 64; i++)
        ((uint32_t *)result->data)[i] ^= 1;
}

static mt_status launch(mt_device *device, const mt_executable *executable, mt_error *err)
{
    const program *p = (const void *)executable;
    for (int i = 0; i < p->count; i++) {
        bool is_victim = p->calls[i].op == victim;
        is_broken |= is_victim && planted == FAILS;
        if (is_broken)
            return mt_fail(err, MT_DEVICE_ERROR, "an illegal address");
        if (!(is_victim && planted == IDLE))
            MT_TRY(mt_cpu_backend.launch(device, p->each[i], err));
        if (is_victim)
            spoil(&p->calls[i].out[0]);
    }
    return MT_OK;
}

typedef struct scenario {
    flaw flaw;
    mt_op_id victim;
    const char *failing; /* in the name of each check that fails, and of no other */
    const char *note;
} scenario;

static void expect(void *listener, const mt_check *check)
{
    const scenario *s = listener;
    bool should_fail = s->failing && strstr(check->name, s->failing);
    ck_assert_msg(check->passed != should_fail, "%s: error %g: %s", check->name, check->error, check->note);
    ck_assert_msg(check->passed || strstr(check->note, s->note), "%s: %s", check->name, check->note);
}

static mt_selftest run(const scenario *s, void (*part)(mt_selftest *test))
{
    static mt_backend faulty;
    faulty = mt_cpu_backend;
    faulty.open = open_device;
    faulty.compile = compile;
    faulty.launch = launch;
    planted = s->flaw;
    victim = s->victim;
    mt_selftest test = {&faulty, {1, "auto"}, expect, (void *)s, &mt_builtin_registry};
    part(&test);
    ck_assert_int_eq(test.failed > 0, s->failing != NULL);
    return test;
}

static int kernel_checks(void)
{
    int count = 0;
    for (int i = 0; i < 2 * mt_case_count; i++)
        count += mt_case_arises(&mt_cases[i / 2], i % 2 ? MT_BF16 : MT_F32, mt_cpu_backend.fusion);
    return count;
}

static const scenario of_kernels[] = {
    {SLIGHTLY_OFF, MT_OP_ROPE, "rope", "rope: result 1 differs"},
    {GIVES_NAN, MT_OP_SPREAD, "mean", "spread: result 1 is NaN"},
    {IDLE, MT_OP_TRANSPOSE, "transpose", "transpose: result 1 is NaN"},
    {OVERRUNS, MT_OP_DISTANCE_GRAD, "distance", "distance_grad: wrote outside its results"},
    {FAILS, MT_OP_POOL, "mean", "pool: an illegal address"},
    {CANNOT_OPEN, MT_OP_COUNT, "", "the card is gone"},
};

START_TEST(a_faulty_kernel_fails_its_own_cases_and_the_rest_go_on)
{
    mt_selftest test = run(&of_kernels[_i], mt_selftest_kernels);
    ck_assert_int_eq(test.passed + test.failed, kernel_checks());
}
END_TEST

static const scenario of_steps[] = {
    {IDLE, MT_OP_ADAMW, "steps", "differs from the CPU's"},
    {IDLE, MT_OP_LINEAR_DW, "steps", "differs from the CPU's"},
    {GIVES_NAN, MT_OP_WEIGHTED_SUM, "", ""},
    {DRIFTS, MT_OP_ADAMW, "equal bits", "the second time"},
    {FAILS, MT_OP_ADAMW, "", "an illegal address"},
};

START_TEST(a_faulty_step_fails)
{
    run(&of_steps[_i], mt_selftest_steps);
}
END_TEST

START_TEST(a_sound_device_passes_and_leaves_no_file)
{
    const scenario sound = {SOUND, MT_OP_COUNT};
    char previous[4096];
    const char *folder = mt_scratch_folder();
    ck_assert(getcwd(previous, sizeof previous) && chdir(folder) == 0);
    ck_assert_int_eq(run(&sound, mt_selftest_kernels).passed, kernel_checks());
    ck_assert_int_ge(run(&sound, mt_selftest_steps).passed, 4);
    ck_assert_msg(chdir(previous) == 0 && rmdir(folder) == 0, "the working directory is not empty");
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("selftest");
    TCase *devices = tcase_create("devices");
    tcase_add_test(devices, a_sound_device_passes_and_leaves_no_file);
    tcase_add_loop_test(devices, a_faulty_kernel_fails_its_own_cases_and_the_rest_go_on, 0,
                        MT_COUNT(of_kernels));
    tcase_add_loop_test(devices, a_faulty_step_fails, 0, MT_COUNT(of_steps));
    suite_add_tcase(suite, devices);
    return suite;
}
