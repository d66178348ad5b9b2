/* test_dropout.c - the masks' statistics: rate, scale, and independence.
 *
 * They are read from the CPU back end. Both back ends are held to the reference's masks elsewhere.
 * The seeds are fixed, and a count may be 4.5 standard deviations off. */
#include "base/dropout.h"
#include "cpu/backend.h"
#include "opcheck/graphs.h"
#include "reference/judge.h"
#include "support/suite.h"

enum { ELEMENTS = 512, SIZE = 32, VALUES = ELEMENTS * SIZE };

typedef enum kind { PER_VALUE, PER_SAMPLE, IN_ATTENTION, KINDS } kind;

/* Element e is slot `first_slot + e % slots` of sample `first_sample + e / slots`. */
typedef struct circumstances {
    uint32_t step_key;
    const char *name;
    int32_t first_sample, first_slot, slots;
    bool reversed; /* the elements lie in reverse order */
} circumstances;

static const circumstances usual = {1, "drop", 0, 0, 1, false};

/* The case's name is the op's. */
static void build_dropout(mt_scope s, const mt_case *c)
{
    mt_case_dropout(mt_sub(s, "%s", c->name), c);
}

static void build_drop_path(mt_scope s, const mt_case *c)
{
    mt_case_drop_path(mt_sub(s, "%s", c->name), c);
}

static void build_attention(mt_scope s, const mt_case *c)
{
    mt_case_cross_attention(mt_sub(s, "%s", c->name), c);
}

/* Ones to drop; or equal scores over values that copy each probability, times SIZE, to a column. */
static void make_mask_visible(const mt_call *call)
{
    bool attends = call->op == MT_OP_ATTENTION;
    for (int64_t i = 0; i < VALUES; i++)
        ((float *)call->in[0].data)[i] = attends ? 0 : 1;
    for (int64_t i = 0; attends && i < 2 * SIZE * SIZE; i++)
        ((float *)call->in[MT_ATTENTION_KV].data)[i] = i % (2 * SIZE) == SIZE + i / (2 * SIZE) ? SIZE : 0;
}

static void read_mask(kind k, double rate, circumstances c, float factors[VALUES])
{
    mt_case_builder *const builders[KINDS] = {build_dropout, build_drop_path, build_attention};
    mt_case spec = {c.name, builders[k], {{ELEMENTS}}, 1, SIZE, 1, {{SIZE}}, .rate = rate};
    mt_op_check check;
    mt_op_runner runner;
    mt_start_check(&check, &spec, MT_F32, NULL);
    mt_start_runner(&runner, &mt_cpu_backend, 1, "auto", &spec);
    const mt_call *call = check.list.calls;
    while (call->op != (k == IN_ATTENTION ? MT_OP_ATTENTION : MT_OP_DROPOUT))
        call++;
    make_mask_visible(call);
    const mt_view *control = &call->in[k == IN_ATTENTION ? MT_ATTENTION_CONTROL : 1];
    ((mt_control *)control->data)->step_key = c.step_key;
    int32_t *identity = control[1].data;
    for (int32_t row = 0; row < ELEMENTS; row++) {
        int32_t e = c.reversed ? ELEMENTS - 1 - row : row;
        *identity++ = c.first_sample + e / c.slots;
        *identity++ = c.first_slot + e % c.slots;
    }
    mt_run_call(&runner, &check, call);
    memcpy(factors, mt_op_check_view_in(&check, call->out, runner.after).data, VALUES * sizeof(float));
    mt_op_runner_close(&runner);
    mt_op_check_free(&check);
}

/* From one decision to the next. */
static int stride_of(kind k)
{
    return k == PER_SAMPLE ? SIZE : 1;
}

static void assert_share(int hits, int tries, double chance, const char *what)
{
    double deviation = sqrt(tries * chance * (1 - chance));
    ck_assert_msg(fabs(hits - tries * chance) <= 4.5 * deviation, "%s: %d of %d, where %.0f were expected",
                  what, hits, tries, tries * chance);
}

static const double rates[] = {1e-6, 0.001, 0.02, 0.1, 0.5, 0.9, 0.999};

START_TEST(drops_at_its_rate_and_scales_the_rest)
{
    enum { STEPS = 16 };
    static float factors[VALUES];
    kind k = _i % KINDS;
    double rate = rates[_i / KINDS];
    double true_rate = (double)mt_drop_threshold((float)rate) / MT_DROP_LEVELS;
    int dropped = 0, misscaled = 0;
    circumstances c = usual;
    for (c.step_key = 0; c.step_key < STEPS; c.step_key++) {
        read_mask(k, rate, c, factors);
        for (int i = 0; i < VALUES; i++) {
            dropped += factors[i] == 0 && i % stride_of(k) == 0;
            misscaled += factors[i] != 0 && !(fabs(factors[i] * (1 - true_rate) - 1) < 5e-7);
        }
    }
    assert_share(dropped, STEPS * VALUES / stride_of(k), true_rate, "dropped");
    ck_assert_double_eq_tol(true_rate, rate, 1.0 / MT_DROP_LEVELS);
    ck_assert_int_eq(misscaled, 0);
}
END_TEST

static int agreements(const float *a, const float *b, int count, int stride)
{
    int agree = 0;
    for (int i = 0; i < count; i += stride)
        agree += (a[i] == 0) == (b[i] == 0);
    return agree;
}

static const struct {
    const char *what;
    circumstances other;
} changes[] = {
    {"another step", {2, "drop", 0, 0, 1, false}},
    {"another name", {1, "drop2", 0, 0, 1, false}},
    {"the next sample", {1, "drop", 1, 0, 1, false}},
    {"a sample 2^16 further", {1, "drop", 1 << 16, 0, 1, false}},
    {"the next slot", {1, "drop", 0, 1, 1, false}},
    {"samples and slots swapped", {1, "drop", 0, 0, ELEMENTS, false}},
};

START_TEST(any_change_gives_an_independent_mask)
{
    static float first[VALUES], second[VALUES];
    kind k = _i % KINDS;
    circumstances other = changes[_i / KINDS].other;
    read_mask(k, 0.5, usual, first);
    read_mask(k, 0.5, other, second);
    if (k == PER_SAMPLE && other.first_slot > 0)
        ck_assert_int_eq(agreements(first, second, VALUES, 1), VALUES);
    else
        assert_share(agreements(first, second, VALUES, stride_of(k)), VALUES / stride_of(k), 0.5,
                     changes[_i / KINDS].what);
}
END_TEST

START_TEST(values_of_one_mask_are_independent)
{
    static float factors[VALUES];
    circumstances c = usual;
    c.slots = 8;
    read_mask(_i ? IN_ATTENTION : PER_VALUE, 0.5, c, factors);
    const int lags[] = {1, 2, 3, 4, 16, SIZE - 1, SIZE, SIZE + 1, 8 * SIZE};
    for (int i = 0; i < MT_COUNT(lags); i++)
        assert_share(agreements(factors, factors + lags[i], VALUES - lags[i], 1), VALUES - lags[i], 0.5,
                     "equal to a later value");
}
END_TEST

START_TEST(drop_path_decides_once_per_sample)
{
    enum { SLOTS = 4 };
    static float factors[VALUES];
    circumstances c = usual;
    c.slots = SLOTS;
    read_mask(PER_SAMPLE, 0.5, c, factors);
    int dropped = 0, unlike_their_sample = 0;
    for (int i = 0; i < VALUES; i++) {
        dropped += factors[i] == 0;
        unlike_their_sample += factors[i] != factors[i - i % (SLOTS * SIZE)];
    }
    ck_assert_int_eq(unlike_their_sample, 0);
    assert_share(dropped / (SLOTS * SIZE), ELEMENTS / SLOTS, 0.5, "samples dropped");
}
END_TEST

START_TEST(the_packed_row_plays_no_part)
{
    static float forwards[VALUES], backwards[VALUES];
    circumstances c = usual;
    c.slots = 3;
    read_mask(_i, 0.5, c, forwards);
    c.reversed = true;
    read_mask(_i, 0.5, c, backwards);
    int agree = 0;
    for (int e = 0; e < ELEMENTS; e++)
        agree += agreements(forwards + e * SIZE, backwards + (ELEMENTS - 1 - e) * SIZE, SIZE, 1);
    ck_assert_int_eq(agree, VALUES);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("dropout");
    TCase *masks = tcase_create("masks");
    tcase_add_loop_test(masks, drops_at_its_rate_and_scales_the_rest, 0, KINDS * MT_COUNT(rates));
    tcase_add_loop_test(masks, any_change_gives_an_independent_mask, 0, KINDS * MT_COUNT(changes));
    tcase_add_loop_test(masks, values_of_one_mask_are_independent, 0, 2);
    tcase_add_test(masks, drop_path_decides_once_per_sample);
    tcase_add_loop_test(masks, the_packed_row_plays_no_part, 0, KINDS);
    suite_add_tcase(suite, masks);
    return suite;
}
