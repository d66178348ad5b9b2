#include "cpu/tiles.h"

static int64_t padded(int64_t size)
{
    return mt_round_up(size, MT_WIDEST_PANEL);
}

int64_t mt_panel_floats(int64_t k, int64_t n)
{
    return k * padded(n);
}

int64_t mt_gradient_tile(int64_t size)
{
    return padded(mt_ceil_div(size, mt_ceil_div(size, MT_GRADIENT_TILE)));
}

int64_t mt_gradient_parts(const mt_view *gradient)
{
    int64_t tiles =
        mt_ceil_div(gradient->tokens, MT_GRADIENT_TILE) * mt_ceil_div(gradient->cols, MT_GRADIENT_TILE);
    return mt_max(1, MT_SUM_TASKS / (2 * tiles));
}

static mt_scratch attention_scratch(const mt_call *call)
{
    int64_t keys = padded(call->attributes.most_keys);
    int64_t head = padded(call->in[MT_ATTENTION_Q].cols / call->attributes.heads);
    return (mt_scratch){0, 5 * keys * head + (keys + head) * (2 * MT_QUERY_ROWS + MT_QUERY_ROWS / 2)};
}

mt_mixer_tiles mt_mixer_tiles_of(const mt_call *call)
{
    const mt_view *x = &call->in[MT_MIXER_X];
    const mt_view *w2 = &call->in[MT_MIXER_W2];
    bool over_tokens = call->attributes.over_tokens;
    int64_t rows = over_tokens ? x->cols : x->tokens;
    return (mt_mixer_tiles){rows, over_tokens ? x->tokens : x->cols, w2->cols, w2->tokens,
                            mt_max(1, MT_GEMM_ROWS / rows)};
}

static mt_scratch mixer_scratch(const mt_call *call)
{
    mt_mixer_tiles t = mt_mixer_tiles_of(call);
    int64_t weights = (t.in + t.out + 1) * mt_skewed(t.hidden) + t.hidden * mt_skewed(t.in) +
                      (t.hidden + 1) * mt_skewed(t.out);
    int64_t rows = t.group * t.rows * (mt_skewed(t.in) + 2 * mt_skewed(t.hidden) + mt_skewed(t.out));
    int64_t statistics = padded(2 * t.group * call->in[MT_MIXER_X].tokens);
    int64_t spare = mt_mixer_spare_floats(&t);
    return (mt_scratch){weights, rows + spare + mt_max(t.in, t.out) * mt_skewed(t.rows) + statistics};
}

mt_scratch mt_cpu_scratch(const mt_call *call)
{
    const mt_view *result = &call->out[0];
    switch (call->op) {
    case MT_OP_LINEAR:
    case MT_OP_LINEAR_DX:
    case MT_OP_SMALL_LINEAR:
    case MT_OP_SMALL_LINEAR_DX:
        return (mt_scratch){mt_panel_floats(call->in[0].cols, result->cols),
                            MT_WIDEST_PANEL + MT_GEMM_ROWS * mt_skewed(call->in[0].cols)};
    case MT_OP_LINEAR_DW:
    case MT_OP_SMALL_LINEAR_DW:
        return (mt_scratch){
            mt_gradient_parts(result) > 1 ? padded(mt_gradient_parts(result) * mt_values(result)) : 0,
            (int64_t)2 * MT_GRADIENT_ROWS * (MT_GRADIENT_TILE + MT_WIDEST_PANEL)};
    case MT_OP_ATTENTION:
    case MT_OP_ATTENTION_GRAD:
    case MT_OP_FLASH_ATTENTION:
    case MT_OP_FLASH_ATTENTION_GRAD:
        return attention_scratch(call);
    case MT_OP_DECODE_ATTENTION:
        return (mt_scratch){0, padded(call->attributes.most_keys)};
    case MT_OP_MIXER:
    case MT_OP_MIXER_GRAD:
        return mixer_scratch(call);
    case MT_OP_RESIDUAL:
    case MT_OP_RESIDUAL_GRAD:
        return (mt_scratch){0, padded(result->cols)};
    case MT_OP_ADALN:
    case MT_OP_ADALN_GRAD:
        return (mt_scratch){0, padded(MT_ADALN_SCRATCH_ROWS * result->cols)};
    default:
        return (mt_scratch){0, 0};
    }
}
