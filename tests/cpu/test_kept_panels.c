/* test_kept_panels.c - a weight's layout is used again, and never after the weight has changed. */
#include "cpu/backend.h"
#include "support/suite.h"

enum { INPUTS = 3, OUTPUTS = 2 };

typedef struct tensors {
    float x[INPUTS], weight[OUTPUTS][INPUTS], bias[OUTPUTS], y[OUTPUTS], zeros[OUTPUTS][INPUTS];
} tensors;

typedef enum change { BEHIND_ITS_BACK, BY_A_COPY, BY_CLEARING, BY_A_CALL, CHANGES } change;

static void run(mt_device *device, const mt_call *call)
{
    mt_error err;
    mt_executable *executable;
    mt_assert_ok(mt_cpu_backend.compile(device, call, 1, &executable, &err), err);
    mt_assert_ok(mt_cpu_backend.launch(device, executable, &err), err);
}

/* Sets the weight's last row to 0. */
static void change_weight(mt_device *device, tensors *t, change how)
{
    mt_error err;
    const mt_view rows[] = {{t->zeros, 1, 1, INPUTS}, {t->weight[1], 1, 1, INPUTS}};
    if (how == BEHIND_ITS_BACK)
        memset(t->weight[1], 0, sizeof t->weight[1]);
    else if (how == BY_A_COPY)
        mt_assert_ok(mt_cpu_backend.copy_in(device, t->weight[1], t->zeros, sizeof t->weight[1], &err), err);
    else if (how == BY_CLEARING)
        mt_assert_ok(mt_cpu_backend.clear(device, t->weight[1], sizeof t->weight[1], &err), err);
    else
        run(device, &(mt_call){MT_OP_GELU, .in = rows, .out = rows + 1, .in_count = 1, .out_count = 1});
}

START_TEST(a_layout_lasts_until_the_back_end_writes_to_its_weight)
{
    enum { TENSOR_BYTES = 256, SCRATCH_BYTES = 1 << 20 };
    mt_error err;
    mt_device *device;
    void *arena;
    const int64_t kept = mt_cpu_backend.kept_bytes(OUTPUTS, INPUTS);
    const mt_reservation wanted = {TENSOR_BYTES + kept + SCRATCH_BYTES, kept + SCRATCH_BYTES,
                                   .kept_bytes = kept};
    mt_assert_ok(mt_cpu_backend.open(&device, &(mt_device_options){1, "auto"}, &err), err);
    mt_assert_ok(mt_cpu_backend.reserve(device, &wanted, &arena, &err), err);
    tensors *t = arena;
    *t = (tensors){{1, 2, 3}, {{1, 1, 1}, {1, 0, 2}}, {10, 20}};
    const mt_view views[] = {{t->x, 1, 1, INPUTS},
                             {t->weight, 1, OUTPUTS, INPUTS},
                             {t->bias, 1, 1, OUTPUTS},
                             {t->y, 1, 1, OUTPUTS}};
    const mt_call linear = {MT_OP_LINEAR, .in = views, .out = views + 3, .in_count = 3, .out_count = 1};
    run(device, &linear);
    ck_assert_float_eq(t->y[1], 27);
    change_weight(device, t, (change)_i);
    run(device, &linear);
    ck_assert_float_eq(t->y[0], 16);
    ck_assert_float_eq(t->y[1], _i == BEHIND_ITS_BACK ? 27 : 20);
    mt_cpu_backend.close(device);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("kept panels");
    TCase *tests = tcase_create("kept panels");
    tcase_add_loop_test(tests, a_layout_lasts_until_the_back_end_writes_to_its_weight, 0, CHANGES);
    suite_add_tcase(suite, tests);
    return suite;
}
