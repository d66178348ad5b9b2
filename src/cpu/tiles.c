#include "cpu/tiles.h"

static int64_t padded(int64_t size)
{
    return mt_round_up(size, MT_WIDEST_PANEL);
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
    return (mt_scratch){0, 5 * keys * head + 2 * (keys + head) * MT_QUERY_ROWS};
}

mt_scratch mt_cpu_scratch(const mt_call *call)
{
    const mt_view *result = &call->out[0];
    switch (call->op) {
    case MT_OP_LINEAR:
    case MT_OP_LINEAR_DX:
        return (mt_scratch){padded(result->cols) * (call->in[0].cols + 1),
                            MT_PRODUCT_ROWS * padded(call->in[0].cols)};
    case MT_OP_LINEAR_DW:
        return (mt_scratch){
            mt_gradient_parts(result) > 1 ? padded(mt_gradient_parts(result) * mt_values(result)) : 0,
            (int64_t)2 * MT_GRADIENT_ROWS * (MT_GRADIENT_TILE + MT_WIDEST_PANEL)};
    case MT_OP_ATTENTION:
    case MT_OP_ATTENTION_GRAD:
        return attention_scratch(call);
    default:
        return (mt_scratch){0, 0};
    }
}
