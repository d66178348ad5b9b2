/* reference_random.c - the ops that draw random numbers: dropout, attention, draws and the diffusion.
 *
 * The hash is spelt out again, constants and all. A back end that matches it drops the same values as
 * every other. If it changes, so must MT_MASK_VERSION. */
#include "reference/reference.h"

static uint32_t scramble(uint32_t x)
{
    x ^= x >> 16;
    x *= 0x7feb352dU;
    x ^= x >> 15;
    x *= 0x846ca68bU;
    return x ^ (x >> 16);
}

static uint32_t branch(uint32_t key, int64_t index)
{
    return scramble(key + (uint32_t)(index + 1) * 0x9e3779b9U);
}

static mt_mask mask_of(const mt_call *call, int control_at)
{
    const mt_attributes *a = &call->attributes;
    return (mt_mask){call, control_at, a->salt, a->rate, a->per_sample};
}

static uint32_t element_key(mt_mask mask, int64_t element)
{
    const mt_control *control = mask.call->in[mask.control_at].data;
    const int32_t *identity = (const int32_t *)mask.call->in[mask.control_at + 1].data + 2 * element;
    uint32_t of_sample = branch(scramble(control->step_key ^ mask.salt), identity[0]);
    return branch(of_sample, mask.per_sample ? 0 : identity[1]);
}

static uint32_t fold(uint64_t x, uint64_t multiplier)
{
    return (uint32_t)((x * multiplier >> 32) ^ (x * multiplier));
}

/* The factor of the value at (row, col) in the mask that `key` selects for a matrix of `cols` columns. */
static double keep_factor(double rate, uint32_t key, int64_t row, int64_t col, int64_t cols)
{
    int64_t group = row * ((cols + 3) / 4) + col / 4;
    uint32_t state = fold((uint32_t)(key + (uint64_t)group * 0x9e3779b9U), 0xd2511f53U);
    uint32_t word = fold(state, col % 4 < 2 ? 0x846ca68bU : 0xcd9e8d57U);
    uint32_t level = (col % 2 == 0 ? word : word / 65536) % 32768;
    double dropped_levels = rate == 0 ? 0 : fmin(fmax(round(rate * 32768), 1), 32767);
    return level < dropped_levels ? 0 : 1 / (1 - dropped_levels / 32768);
}

double mt_mask_factor(mt_mask mask, int64_t index, int64_t tokens, int64_t cols)
{
    uint32_t key = element_key(mask, index / (tokens * cols));
    return mask.per_sample ? keep_factor(mask.rate, key, 0, 0, 1)
                           : keep_factor(mask.rate, key, index / cols % tokens, index % cols, cols);
}

void mt_reference_dropout(const mt_operands *o)
{
    const mt_call *call = o->call;
    const mt_view *x = &call->in[0];
    for (int64_t i = 0; i < mt_values(x); i++)
        o->out[0][i] = o->in[0][i] * mt_mask_factor(mask_of(call, 1), i, x->tokens, x->cols);
}

/* One head of one query, and the keys that it sees. */
typedef struct query {
    const mt_operands *o;
    int64_t size, width;
    int64_t at;      /* where its part of q and y starts */
    int64_t sum_at;  /* its place in the log-sum-exp */
    int64_t keys_at; /* where its part of the first key starts */
    int64_t keys;
    uint32_t drop_key;
} query;

static int64_t key_at(const query *q, int64_t key)
{
    return q->keys_at + key * 2 * q->width;
}

static int64_t value_at(const query *q, int64_t key)
{
    return key_at(q, key) + q->width;
}

static double dot(const double *a, const double *b, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void add_multiple(double *sum, double factor, const double *x, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        sum[i] += factor * x[i];
}

static double score(const query *q, int64_t key)
{
    const double *const *in = q->o->in;
    return dot(in[MT_ATTENTION_Q] + q->at, in[MT_ATTENTION_KV] + key_at(q, key), q->size) /
           sqrt((double)q->size);
}

static void for_each_query(const mt_operands *o, void (*visit)(const query *q))
{
    const mt_call *call = o->call;
    const int32_t *rows = call->in[MT_ATTENTION_QUERY_RANGES].data;
    const int32_t *keys = call->in[MT_ATTENTION_KEY_RANGES].data;
    int64_t heads = call->attributes.heads;
    query q = {o, call->in[MT_ATTENTION_Q].cols / heads, call->in[MT_ATTENTION_Q].cols};
    for (int i = 0; i < 2; i++)
        memset(o->out[i], 0, (size_t)mt_values(&call->out[i]) * sizeof(double));
    for (int64_t s = 0; s < call->in[MT_ATTENTION_QUERY_RANGES].elements; s++, rows += 2, keys += 2) {
        for (int64_t row = rows[0]; row < rows[1]; row++) {
            q.keys = keys[1] - keys[0];
            if (call->attributes.causal && q.keys > row - rows[0])
                q.keys = row - rows[0] + 1;
            for (int64_t head = 0; head < heads && q.keys > 0; head++) {
                q.at = row * q.width + head * q.size;
                q.sum_at = row * heads + head;
                q.keys_at = keys[0] * 2 * q.width + head * q.size;
                q.drop_key = branch(element_key(mask_of(call, MT_ATTENTION_CONTROL), row), head);
                visit(&q);
            }
        }
    }
}

/* float64 holds e^700, so the largest score need not be taken off first. */
static void attend(const query *q)
{
    const mt_operands *o = q->o;
    double sum = 0;
    for (int64_t key = 0; key < q->keys; key++)
        sum += exp(score(q, key));
    for (int64_t key = 0; key < q->keys; key++) {
        double share =
            exp(score(q, key)) / sum * keep_factor(o->call->attributes.rate, q->drop_key, 0, key, q->keys);
        add_multiple(o->out[0] + q->at, share, o->in[MT_ATTENTION_KV] + value_at(q, key), q->size);
    }
    o->out[1][q->sum_at] = log(sum);
}

void mt_reference_attention(const mt_operands *o)
{
    for_each_query(o, attend);
}

/* The op is given y and the log-sum-exp, so their rounding is part of its input. */
static void differentiate(const query *q)
{
    const mt_operands *o = q->o;
    const double *kv = o->in[MT_ATTENTION_KV];
    const double *dy = o->in[MT_ATTENTION_DY] + q->at;
    double on_average = dot(dy, o->in[MT_ATTENTION_Y] + q->at, q->size);
    for (int64_t key = 0; key < q->keys; key++) {
        double probability = exp(score(q, key) - o->in[MT_ATTENTION_LOG_SUMS][q->sum_at]);
        double keep = keep_factor(o->call->attributes.rate, q->drop_key, 0, key, q->keys);
        double by_probability = keep * dot(dy, kv + value_at(q, key), q->size);
        double by_product = probability * (by_probability - on_average) / sqrt((double)q->size);
        add_multiple(o->out[0] + q->at, by_product, kv + key_at(q, key), q->size);
        add_multiple(o->out[1] + key_at(q, key), by_product, o->in[MT_ATTENTION_Q] + q->at, q->size);
        add_multiple(o->out[1] + value_at(q, key), probability * keep, dy, q->size);
    }
}

void mt_reference_attention_grad(const mt_operands *o)
{
    for_each_query(o, differentiate);
}

void mt_reference_flash_attention(const mt_operands *o)
{
    mt_reference_attention(o);
}

void mt_reference_flash_attention_grad(const mt_operands *o)
{
    mt_reference_attention_grad(o);
    for (int result = MT_FLASH_DQ; result <= MT_FLASH_DKV; result++) {
        const mt_view *summed = &o->call->out[result];
        int bias = MT_FLASH_DQ_BIAS + result;
        for (int64_t i = 0; mt_values(&o->call->out[bias]) > 0 && i < mt_values(summed); i++)
            o->out[bias][i % summed->cols] += o->out[result][i];
    }
}

static double unit_of(uint32_t draw)
{
    return ldexp(draw >> 8, -24);
}

void mt_reference_draw(const mt_operands *o)
{
    const mt_attributes *a = &o->call->attributes;
    const mt_view *y = &o->call->out[0];
    int64_t size = y->tokens * y->cols;
    for (int64_t i = 0; i < mt_values(y); i++) {
        const int32_t *identity = (const int32_t *)o->call->in[1].data + i / size * 2;
        uint32_t key = mt_element_key(((const mt_control *)o->call->in[0].data)->step_key, a->salt,
                                      a->draw == MT_DRAW_PER_STEP ? 0 : identity[0],
                                      a->draw == MT_DRAW_NORMAL ? identity[1] : 0);
        double radius = sqrt(-2 * log1p(-unit_of(mt_draw(key, (uint32_t)(i % size * 2)))));
        double turn = unit_of(mt_draw(key, (uint32_t)(i % size * 2 + 1))) + 0x1p-25;
        double draw = a->draw == MT_DRAW_NORMAL ? -radius * cos(M_PI * turn) : unit_of(key);
        o->out[0][i] = a->offset + a->factor * draw;
    }
}

/* The row of the second result that gets a path's times, or -1 if none does. */
static int64_t row_of_times(const mt_call *call, int64_t path)
{
    const mt_view *times = &call->out[1];
    for (int64_t sample = 0; sample < times->elements; sample++) {
        const int32_t *range = (const int32_t *)call->in[MT_DIFFUSE_RANGES].data + 2 * sample;
        if (path >= range[0] && path < mt_min(range[1], range[0] + times->tokens))
            return sample * times->tokens + path - range[0];
    }
    return -1;
}

void mt_reference_diffuse(const mt_operands *o)
{
    const mt_view *x = &o->call->out[0], *times = &o->call->out[1];
    const mt_noise_schedule *schedule = &o->call->attributes.schedule;
    int64_t steps = o->call->in[MT_DIFFUSE_CLEAN].cols / 4;
    memset(o->out[0], 0, (size_t)mt_values(x) * sizeof(double));
    memset(o->out[1], 0, (size_t)mt_values(times) * sizeof(double));
    for (int64_t e = 0; e < x->elements; e++) {
        int64_t row = row_of_times(o->call, e);
        double t = o->in[MT_DIFFUSE_TIME][e];
        double alpha = exp(-t * t * schedule->quadratic - t * schedule->linear);
        for (int64_t step = 0; step < steps; step++) {
            bool is_kept =
                o->in[MT_DIFFUSE_HAS_PREFIX][e] > 0 && (double)step <= floor(o->in[MT_DIFFUSE_PREFIX_END][e]);
            if (row >= 0)
                o->out[1][row * times->cols + step] =
                    is_kept ? fmax(t * o->in[MT_DIFFUSE_TIME_SHARE][e], 0.001) : t;
            for (int64_t i = 4 * step; i < 4 * step + 4; i++) {
                double value = o->in[MT_DIFFUSE_CLEAN][e * 4 * steps + i];
                if (step > 0 && !is_kept)
                    value = alpha * value +
                            sqrt(1 - alpha * alpha) * o->in[MT_DIFFUSE_NOISE][e * 4 * (steps - 1) + i - 4];
                o->out[0][e * x->cols + i] = value;
            }
        }
    }
}
