/* pack.c - copies that lay values out for the GEMM, or transpose them. gemm.h has the layouts. */
#include "cpu/kernels/gemm.h"

/* The functions below are inlined once for each type of `from`, so that their loops do not test it. */
ALWAYS_INLINE block with_type(block from, mt_dtype type)
{
    from.first.type = type;
    return from;
}

ALWAYS_INLINE void copy_rows(operand to, int64_t to_stride, block from)
{
    for (int64_t i = 0; i < from.rows; i++)
        for (int64_t j = 0; j < from.cols; j += LANES)
            store(to, i * to_stride + j, LANES, load(from.first, i * from.stride + j, from.cols - j));
}

ALWAYS_INLINE void transpose_rows(operand to, int64_t to_stride, block from)
{
    for (int64_t i = 0; i < from.rows; i += LANES) {
        for (int64_t j = 0; j < from.cols; j += LANES) {
            const operand corner = advanced(from.first, i * from.stride + j);
            vec columns[LANES];
            if (from.rows - i >= LANES && from.cols - j >= LANES) { /* this tile stays in registers */
                load_transposed(columns, corner, from.stride, LANES, LANES);
#pragma GCC unroll 16
                for (int v = 0; v < LANES; v++)
                    store(to, (j + v) * to_stride + i, LANES, columns[v]);
                continue;
            }
            vec edge[LANES];
            load_transposed(edge, corner, from.stride, from.rows - i, from.cols - j);
            for (int64_t v = 0; v < mt_min(LANES, from.cols - j); v++)
                store(to, (j + v) * to_stride + i, LANES, edge[v]);
        }
    }
}

void ISA(copy_block)(float *to, int64_t to_row, block from)
{
    if (from.first.type == MT_F32)
        copy_rows(floats_at(to), to_row, with_type(from, MT_F32));
    else
        copy_rows(floats_at(to), to_row, with_type(from, MT_BF16));
}

void ISA(transpose_block)(float *to, int64_t to_row, block from)
{
    if (from.first.type == MT_F32)
        transpose_rows(floats_at(to), to_row, with_type(from, MT_F32));
    else
        transpose_rows(floats_at(to), to_row, with_type(from, MT_BF16));
}

#if MT_BF16_DOT

void ISA(pack_a)(float *to, int64_t to_row, block from)
{
    copy_rows(words_at(to), DEPTH * to_row, from);
}

void ISA(pack_transposed_a)(float *to, int64_t to_row, block from)
{
    transpose_rows(words_at(to), DEPTH * to_row, from);
}

void ISA(pack_b)(float *to, int64_t to_row, block from)
{
    for (int64_t i = 0; i < from.rows; i += DEPTH, to += to_row) {
        const mt_bf16 *row = (const mt_bf16 *)from.first.data + i * from.stride;
        for (int64_t j = 0; j < from.cols; j += LANES) {
            uvec pairs = widen(load_bf16(row + j, from.cols - j));
            if (i + 1 < from.rows)
                pairs |= widen(load_bf16(row + from.stride + j, from.cols - j)) << 16;
            storef(to + j, (vec)pairs);
        }
    }
}

/* The rows of `from` already consist of words, so this transposes those. */
void ISA(pack_transposed_b)(float *to, int64_t to_row, block from)
{
    for (int64_t i = 0; i < from.rows; i += LANES) {
        for (int64_t j = 0; j < from.cols; j += DEPTH * LANES) {
            const int64_t count = mt_min(DEPTH * LANES, from.cols - j);
            vec words[LANES];
            for (int v = 0; v < LANES; v++) {
                words[v] = splat(0);
                if (i + v >= from.rows)
                    continue;
                const void *row = advanced(from.first, (i + v) * from.stride + j).data;
                words[v] = count < DEPTH * LANES ? (vec)read_part(row, 2 * count) : loadf(row);
            }
            transpose(words);
            for (int64_t v = 0; v < words_for(count); v++)
                storef(to + (j / DEPTH + v) * to_row + i, words[v]);
        }
    }
}

#else

void ISA(pack_a)(float *to, int64_t to_row, block from)
{
    ISA(copy_block)(to, to_row, from);
}

void ISA(pack_transposed_a)(float *to, int64_t to_row, block from)
{
    ISA(transpose_block)(to, to_row, from);
}

void ISA(pack_b)(float *to, int64_t to_row, block from)
{
    ISA(copy_block)(to, to_row, from);
}

void ISA(pack_transposed_b)(float *to, int64_t to_row, block from)
{
    ISA(transpose_block)(to, to_row, from);
}

#endif
