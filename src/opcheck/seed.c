/* seed.c - the first contents of an op check's host copy: a batch laid out as layout.h describes, weights
 * and optimiser state.
 *
 * Unlike in a real batch, data and loss weights are not 0 in padding rows, and gradients do not start at
 * 0. Zeros would hide a kernel that skips its last rows, or overwrites where it should add. */
#include "base/random.h"
#include "opcheck/op_check.h"

/* As in a batch's later micro-batches, samples are not numbered from 0. */
enum { FIRST_SAMPLE = 5 };

typedef struct seeder {
    mt_op_check *check;
    mt_random random;
    /* How many elements of each axis and sample an index already names. */
    int64_t named[MT_MAX_AXES][MT_CASE_SAMPLES];
} seeder;

void mt_poison(char *arena, int64_t offset, int64_t bytes)
{
    const uint32_t nan_twice = 0x7fc07fc0U;
    const uint32_t payloads = 0x003f003fU;
    uint32_t *words = (void *)arena;
    for (int64_t i = offset / 4; i < mt_ceil_div(offset + bytes, 4); i++)
        words[i] = nan_twice | ((((uint32_t)i * MT_GOLDEN) >> 10) & payloads);
}

static void fill(seeder *s, void *data, mt_dtype type, int64_t count, double mean, double deviation)
{
    double reach = sqrt(3.0) * deviation;
    for (int64_t i = 0; i < count; i++) {
        float value = (float)mt_random_uniform(&s->random, mean - reach, mean + reach);
        if (type == MT_BF16)
            ((mt_bf16 *)data)[i] = mt_to_bf16(value);
        else
            ((float *)data)[i] = value;
    }
}

static int64_t elements_of(const mt_op_check *check, int axis, int64_t sample)
{
    const mt_case *c = check->spec;
    if (sample >= check->capacity.of[MT_SAMPLES] - c->padding_samples)
        return 0;
    if (axis == MT_SAMPLES)
        return 1;
    return (axis == MT_CASE_ROWS ? c->rows : c->others).of_sample[sample];
}

static int32_t first_of(const mt_op_check *check, int axis, int64_t sample)
{
    int64_t first = 0;
    while (sample > 0)
        first += elements_of(check, axis, --sample);
    return (int32_t)first;
}

/* The next index into `axis` for a sample. No element is named twice, and about one index in five is -1. */
static int32_t next_index(seeder *s, int axis, int sample)
{
    int64_t count = elements_of(s->check, axis, sample);
    int64_t *named = &s->named[axis][sample];
    if (*named == count || mt_random_below(&s->random, 5) == 0)
        return -1;
    return first_of(s->check, axis, sample) + (int32_t)mt_shuffled((uint64_t)sample, (*named)++, count);
}

static void fill_integers(seeder *s, const mt_input *input, int32_t *out)
{
    int64_t values = mt_shape_values(input->shape, &s->check->capacity);
    memset(out, input->role == MT_ROLE_IDENTITY ? 0 : 0xff, (size_t)values * sizeof *out);
    for (int sample = 0; sample < MT_CASE_SAMPLES; sample++) {
        for (int32_t e = 0; e < elements_of(s->check, input->shape.axis, sample); e++) {
            if (input->role == MT_ROLE_IDENTITY) {
                *out++ = FIRST_SAMPLE + sample;
                *out++ = 2 * e + 1; /* slots have gaps */
            } else if (input->role == MT_ROLE_INDEX) {
                *out++ = next_index(s, input->refers_to, sample);
            } else {
                for (int64_t i = 0; i < input->shape.tokens * input->shape.cols; i++)
                    *out++ = (int32_t)mt_random_below(&s->random, s->check->spec->count + 1) - 1;
            }
        }
    }
}

static void fill_input(seeder *s, const mt_input *input, void *data)
{
    const mt_case *c = s->check->spec;
    int64_t values = mt_shape_values(input->shape, &s->check->capacity);
    double deviation = c->deviation > 0 ? c->deviation : 1;
    if (input->role == MT_ROLE_RANGE) {
        for (int64_t i = 0; i < values; i++)
            ((int32_t *)data)[i] = first_of(s->check, input->refers_to, (i + 1) / 2);
    } else if (input->type == MT_I32) {
        fill_integers(s, input, data);
    } else if (input->role == MT_ROLE_DATA) {
        fill(s, data, input->type, values, c->mean, c->zeros ? 0 : deviation);
    } else {
        fill(s, data, input->type, values, 0, 1);
    }
}

static void fill_batch(seeder *s)
{
    const mt_layout *layout = &s->check->model_spec.layout;
    char *batch = s->check->host_copy + s->check->plan.batch;
    mt_control control = {(uint32_t)mt_random_next(&s->random), !s->check->spec->only_accumulates, 0.25F};
    memcpy(batch, &control, sizeof control);
    int64_t offsets[MT_MAX_INPUTS];
    mt_layout_place(layout, &s->check->capacity, offsets);
    for (int i = 0; i < layout->input_count; i++)
        fill_input(s, &layout->inputs[i], batch + offsets[i]);
}

static float *floats_at(const seeder *s, int64_t region)
{
    return (void *)(s->check->host_copy + region);
}

static void fill_weights(seeder *s, int64_t first, int64_t count, double deviation)
{
    const mt_plan *plan = &s->check->plan;
    float *weights = floats_at(s, plan->weights) + first;
    mt_bf16 *halves = (mt_bf16 *)(s->check->host_copy + plan->half_weights) + first;
    fill(s, weights, MT_F32, count, 0, deviation);
    for (int64_t i = 0; plan->model_spec->activation == MT_BF16 && i < count; i++)
        halves[i] = mt_to_bf16(weights[i]);
    if (plan->first_moments > plan->gradients)
        fill(s, floats_at(s, plan->gradients) + first, MT_F32, count, 0, 1);
}

static void fill_parameter(seeder *s, const mt_parameter *p)
{
    double deviation = p->dims.rank > 1 ? 1 / sqrt((double)p->cols) : 1;
    fill_weights(s, p->offset, p->rows * p->stride, deviation);
    for (int64_t row = 0; row < p->rows; row++)
        fill_weights(s, p->offset + row * p->stride + p->cols, p->stride - p->cols, 0);
}

/* The optimiser also passes over the gaps between parameters. */
static void fill_optimizer(seeder *s)
{
    const mt_plan *plan = &s->check->plan;
    const mt_case *c = s->check->spec;
    int64_t count = plan->model_spec->parameter_values;
    fill_weights(s, 0, count, 1);
    fill(s, floats_at(s, plan->first_moments), MT_F32, count, 0, 0.5);
    fill(s, floats_at(s, plan->second_moments), MT_F32, count, 1, 0.5);
    fill(s, floats_at(s, plan->ema), MT_F32, c->ema_rate > 0 ? count : 0, 0, 1);
    if (c->planted != 0)
        floats_at(s, plan->gradients)[count - 1] = c->planted;
    mt_update stale = {c->updates_so_far, 7, 0.5F, 3, 4};
    memcpy(s->check->host_copy + plan->report, &stale, sizeof stale);
}

void mt_op_check_seed(mt_op_check *check)
{
    seeder s = {check, mt_random_start(0, check->spec->name, 0)};
    mt_poison(check->host_copy, 0, check->bytes);
    fill_batch(&s);
    for (const mt_table *table = check->model_spec.tables; table; table = table->next)
        memcpy(floats_at(&s, check->plan.tables) + table->offset, table->values,
               (size_t)table->count * sizeof(float));
    for (const mt_parameter *p = check->model_spec.parameters; p; p = p->next)
        fill_parameter(&s, p);
    if (check->plan.report > check->plan.second_moments)
        fill_optimizer(&s);
}
