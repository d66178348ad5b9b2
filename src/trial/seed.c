/* seed.c - a trial's first image: a batch packed as layout.h describes, weights and optimiser state.
 *
 * Unlike in a real batch, data and loss weights are not 0 in padding rows, and gradients do not
 * start at 0. Zeros would hide a kernel that skips its last rows, or overwrites where it should add. */
#include "base/random.h"
#include "trial/trial.h"

/* As in a batch's later micro-batches, samples are not numbered from 0. */
enum { FIRST_SAMPLE = 5 };

typedef struct seeder {
    mt_trial *trial;
    mt_random random;
    int64_t named[MT_MAX_SPACES][MT_CASE_SAMPLES]; /* elements that some index already names */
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

static int64_t elements_of(const mt_trial *trial, int space, int64_t sample)
{
    const mt_case *c = trial->spec;
    if (sample >= trial->capacity.of[MT_SAMPLES] - c->padding_samples)
        return 0;
    if (space == MT_SAMPLES)
        return 1;
    return (space == MT_CASE_ROWS ? c->rows : c->others).of_sample[sample];
}

static int32_t first_of(const mt_trial *trial, int space, int64_t sample)
{
    int64_t first = 0;
    while (sample > 0)
        first += elements_of(trial, space, --sample);
    return (int32_t)first;
}

/* No element is named twice, and some indices name none. */
static int32_t next_index(seeder *s, int space, int sample)
{
    int64_t count = elements_of(s->trial, space, sample);
    int64_t *named = &s->named[space][sample];
    if (*named == count || mt_random_below(&s->random, 5) == 0)
        return -1;
    return first_of(s->trial, space, sample) + (int32_t)mt_shuffled((uint64_t)sample, (*named)++, count);
}

static void fill_integers(seeder *s, const mt_input *input, int32_t *out)
{
    int64_t values = mt_shape_values(input->shape, &s->trial->capacity);
    memset(out, input->role == MT_ROLE_IDENTITY ? 0 : 0xff, (size_t)values * sizeof *out);
    for (int sample = 0; sample < MT_CASE_SAMPLES; sample++) {
        for (int32_t e = 0; e < elements_of(s->trial, input->shape.space, sample); e++) {
            if (input->role == MT_ROLE_IDENTITY) {
                *out++ = FIRST_SAMPLE + sample;
                *out++ = 2 * e + 1; /* slots have gaps */
            } else if (input->role == MT_ROLE_INDEX) {
                *out++ = next_index(s, input->refers_to, sample);
            } else {
                for (int64_t i = 0; i < input->shape.tokens * input->shape.cols; i++)
                    *out++ = (int32_t)mt_random_below(&s->random, s->trial->spec->count + 1) - 1;
            }
        }
    }
}

static void fill_input(seeder *s, const mt_input *input, void *data)
{
    const mt_case *c = s->trial->spec;
    int64_t values = mt_shape_values(input->shape, &s->trial->capacity);
    double deviation = c->deviation > 0 ? c->deviation : 1;
    if (input->role == MT_ROLE_RANGE) {
        for (int64_t i = 0; i < values; i++)
            ((int32_t *)data)[i] = first_of(s->trial, input->refers_to, (i + 1) / 2);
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
    const mt_layout *layout = &s->trial->blueprint.layout;
    char *batch = s->trial->image + s->trial->plan.batch;
    mt_control control = {(uint32_t)mt_random_next(&s->random), !s->trial->spec->holds_back, 0.25F};
    memcpy(batch, &control, sizeof control);
    int64_t offsets[MT_MAX_INPUTS];
    mt_layout_place(layout, &s->trial->capacity, offsets);
    for (int i = 0; i < layout->input_count; i++)
        fill_input(s, &layout->inputs[i], batch + offsets[i]);
}

static float *floats_at(const seeder *s, int64_t region)
{
    return (void *)(s->trial->image + region);
}

static void fill_weights(seeder *s, int64_t first, int64_t count, double deviation)
{
    const mt_plan *plan = &s->trial->plan;
    float *weights = floats_at(s, plan->weights) + first;
    mt_bf16 *halves = (mt_bf16 *)(s->trial->image + plan->half_weights) + first;
    fill(s, weights, MT_F32, count, 0, deviation);
    for (int64_t i = 0; plan->blueprint->activation == MT_BF16 && i < count; i++)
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
    const mt_plan *plan = &s->trial->plan;
    const mt_case *c = s->trial->spec;
    int64_t count = plan->blueprint->parameter_values;
    fill_weights(s, 0, count, 1);
    fill(s, floats_at(s, plan->first_moments), MT_F32, count, 0, 0.5);
    fill(s, floats_at(s, plan->second_moments), MT_F32, count, 1, 0.5);
    fill(s, floats_at(s, plan->averages), MT_F32, c->average_rate > 0 ? count : 0, 0, 1);
    if (c->planted != 0)
        floats_at(s, plan->gradients)[count - 1] = c->planted;
    mt_update stale = {c->updates_so_far, 7, 0.5F, 3, 4};
    memcpy(s->trial->image + plan->report, &stale, sizeof stale);
}

void mt_trial_seed(mt_trial *trial)
{
    seeder s = {trial, mt_random_start(0, trial->spec->name, 0)};
    mt_poison(trial->image, 0, trial->bytes);
    fill_batch(&s);
    for (const mt_table *table = trial->blueprint.tables; table; table = table->next)
        memcpy(floats_at(&s, trial->plan.tables) + table->offset, table->values,
               (size_t)table->count * sizeof(float));
    for (const mt_parameter *p = trial->blueprint.parameters; p; p = p->next)
        fill_parameter(&s, p);
    if (trial->plan.report > trial->plan.second_moments)
        fill_optimizer(&s);
}
