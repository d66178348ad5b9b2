/* decoding.c - a cache that grows by a token in each pass of a decoder, and attention for that one token.
 *
 * A cache is one transient tensor, which each append updates in place. It lives from its first append to its
 * last reader, so no pass copies what the earlier ones wrote. */
#include "graph/ops.h"

static bool is_row_per_sample(mt_shape shape)
{
    return shape.axis == MT_SAMPLES && shape.tokens == 1;
}

void mt_append(mt_scope s, mt_cache *cache, mt_value x)
{
    mt_tensor in = mt_tensor_of(s, x);
    if (cache->length == 0)
        cache->tokens = mt_transient(s, in.type, (mt_shape){MT_SAMPLES, cache->capacity, in.shape.cols});
    mt_tensor kept = mt_tensor_of(s, cache->tokens);
    mt_require(s, cache->length < cache->capacity, "a cache of %lld tokens is full",
               (long long)cache->capacity);
    mt_require(s,
               is_row_per_sample(in.shape) && in.type != MT_I32 && in.type == kept.type &&
                   in.shape.cols == kept.shape.cols,
               "a cache takes a row of floats for each sample, always of one width and type");
    mt_emit(s,
            (mt_node){MT_OP_APPEND, .attributes.position = cache->length, .in = {x}, .out = {cache->tokens}});
    cache->length++;
}

/* With ranges, this counts all samples as equally long, since only a batch knows their true lengths. */
static double attention_flops(const mt_call *call)
{
    const mt_view *q = &call->in[0];
    int64_t keys = call->in_count > 2 ? call->in[1].elements : q->elements * call->attributes.most_keys;
    return 4.0 * (double)q->cols * (double)keys;
}

static mt_value attend(mt_scope s, mt_value q, mt_value kv, mt_value ranges, mt_attributes attributes)
{
    mt_tensor queries = mt_tensor_of(s, q);
    mt_tensor keys = mt_tensor_of(s, kv);
    int64_t width = queries.shape.cols;
    mt_require(s, attributes.heads > 0 && width % attributes.heads == 0,
               "%lld heads do not divide a width of %lld", (long long)attributes.heads, (long long)width);
    if (!mt_require(
            s, is_row_per_sample(queries.shape) && queries.type == keys.type && keys.shape.cols == 2 * width,
            "queries must be [samples, 1, width], and keys with values twice as wide"))
        return MT_NONE;
    int64_t head_size = width / attributes.heads;
    attributes.factor = (float)(1 / sqrt((double)head_size));
    return mt_emit(s, (mt_node){MT_OP_DECODE_ATTENTION, .flops = attention_flops, .attributes = attributes,
                                .in = {q, kv, ranges}, .out = {mt_transient_like(s, q)}});
}

mt_value mt_attend_to_cache(mt_scope s, mt_value q, const mt_cache *cache, int64_t heads)
{
    mt_require(s, cache->length > 0, "the cache is empty");
    return attend(s, q, cache->tokens, MT_NONE, (mt_attributes){.heads = heads, .most_keys = cache->length});
}

mt_value mt_attend_to_range(mt_scope s, mt_value q, mt_value kv, mt_value key_ranges, int64_t heads)
{
    mt_shape keys = mt_shape_of(s, kv);
    if (!mt_require(s, keys.tokens == 1 && mt_are_ranges_of(s, key_ranges, keys.axis),
                    "keys of one token were expected, with their ranges"))
        return MT_NONE;
    int64_t most_keys = s.graph->model_spec->layout.axes[keys.axis].most;
    return attend(s, q, kv, key_ranges, (mt_attributes){.heads = heads, .most_keys = most_keys});
}
