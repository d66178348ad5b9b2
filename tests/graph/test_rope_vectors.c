/* test_rope_vectors.c - 3D RoPE against OneVision Encoder's own numbers, which are not kept in the project.
 */
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "format/safetensors.h"
#include "opcheck/graphs.h"
#include "reference/judge.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <stdio.h>
#include <stdlib.h>

#ifndef BACKEND
#define BACKEND mt_cpu_backend
#endif

#define VECTORS "../shared/vectors/rope.safetensors"

static const char *const names[] = {"dense0", "dense1", "dense2", "sparse", "positions"};
/* One maximum serves every grid within it. */
static const int64_t most[MT_GRID_AXES] = {128, 48, 32};

static void build(mt_scope s, const mt_case *c)
{
    mt_input places = {MT_ROLE_LABEL, MT_I32, {MT_CASE_ROWS, 1, MT_GRID_AXES}};
    mt_grid_rope_spec spec = {mt_identity_of(s, MT_CASE_ROWS),
                              {most[0], most[1], most[2]},
                              c->outputs,
                              c->to_cols,
                              10000,
                              c->is_doubled};
    if (c->first == MT_GRID_AXES)
        spec.places = mt_batch_input(s, mt_layout_input(&s.graph->model_spec->layout, places));
    mt_value x = mt_case_variable(s, "x", MT_F32, (mt_shape){MT_CASE_ROWS, 1, c->cols});
    mt_case_loss(s, "objective", mt_grid_rope(s, x, &spec), 1);
}

static const mt_array *find(const mt_tensor_file *file, int index, const char *part, const char *ending)
{
    char name[64];
    snprintf(name, sizeof name, "%s.%s%s", names[index], part, ending);
    return mt_tensor_file_find(file, name);
}

static int32_t integer_at(const mt_array *array, int64_t index)
{
    return (int32_t)mt_array_stored_value(array, index);
}

static void place(const mt_tensor_file *file, int index, int64_t tokens, const mt_view *places)
{
    const mt_array *grid = find(file, index, "grid", ""), *visible = find(file, index, "visible_indices", "");
    int32_t *out = places->data;
    for (int64_t i = 0; !grid && i < mt_values(places); i++)
        out[i] = integer_at(find(file, index, "patch_positions", ""), i);
    for (int64_t row = 0; grid && row < places->elements; row++) {
        int64_t number = visible ? integer_at(visible, row) : row % tokens;
        int64_t rows = integer_at(grid, 1), cols = integer_at(grid, 2);
        out[2 * row + 1] =
            (int32_t)((number / cols / rows * most[1] + number / cols % rows) * most[2] + number % cols);
    }
}

/* From [batch, tokens, heads, size] to the file's [batch, heads, tokens, size]. */
static float value_for(const mt_array *array, int64_t i)
{
    int64_t heads = array->dims.size[1], tokens = array->dims.size[2], size = array->dims.size[3];
    int64_t row = i / size / heads, head = i / size % heads;
    return mt_array_stored_value(array,
                                 ((row / tokens * heads + head) * tokens + row % tokens) * size + i % size);
}

START_TEST(both_passes_match)
{
    const int index = _i / 2;
    const bool is_doubled = _i % 2;
    mt_tensor_file *file = NULL;
    mt_error err;
    mt_assert_ok(mt_tensor_file_open(&file, mt_source_path(VECTORS), &err), err);
    const int64_t *size = find(file, index, "x", "")->dims.size;
    mt_case spec = {names[index],          build,
                    {{size[0] * size[2]}}, 1,
                    size[1] * size[3],     .outputs = size[1],
                    .to_cols = size[3],    .is_doubled = is_doubled};
    spec.first = find(file, index, "grid", "") ? 2 : MT_GRID_AXES;
    mt_op_runner runner;
    mt_op_check check;
    mt_start_runner(&runner, &BACKEND, 1, "auto", &spec);
    mt_start_check(&check, &spec, MT_F32, NULL);
    int passes = 0;
    for (const mt_call *call = check.list.calls; call < check.list.calls + check.list.count; call++) {
        if (call->op != MT_OP_GRID_ROPE)
            continue;
        const mt_array *in = find(file, index, passes ? "dy" : "x", "");
        const mt_array *want = find(file, index, passes++ ? "dx" : "y", is_doubled ? "" : "_paired");
        place(file, index, size[2], &call->in[MT_GRID_ROPE_PLACES]);
        for (int64_t i = 0; i < mt_values(call->in); i++)
            ((float *)call->in[0].data)[i] = value_for(in, i);
        mt_run_call(&runner, &check, call);
        const float *got = mt_op_check_view_in(&check, call->out, runner.after).data;
        for (int64_t i = 0; i < mt_values(call->out); i++)
            ck_assert_msg(fabsf(got[i] - value_for(want, i)) <= 1e-5F,
                          "%s, pass %d: value %lld is %g, not %g", names[index], passes, (long long)i,
                          (double)got[i], (double)value_for(want, i));
    }
    ck_assert_int_eq(passes, 2);
    mt_op_check_free(&check);
    mt_op_runner_close(&runner);
    mt_tensor_file_close(file);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("3D RoPE");
    TCase *cases = tcase_create("vectors");
    if (mt_source_has(VECTORS))
        tcase_add_loop_test(cases, both_passes_match, 0, 2 * MT_COUNT(names));
    else
        mt_report_skipped(2 * MT_COUNT(names), "there is no ../shared/vectors beside the source folder");
    suite_add_tcase(suite, cases);
    return suite;
}
