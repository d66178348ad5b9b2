#include "cpu/emulated_isa.h"

/* Four lanes, which every processor's compiler turns into single instructions. */
typedef uint32_t quad __attribute__((vector_size(16)));
typedef float float_quad __attribute__((vector_size(16)));

/* The bf16 instructions take a subnormal for a zero of its sign, and give such a zero in place of one. */
static float_quad flushed(quad bits)
{
    return (float_quad)(bits & ~((quad)((bits & 0x7f800000U) == 0) >> 1));
}

/* vdpbf16ps adds the product of the upper halves first, and rounds after each. The product of two bf16
 * values needs no rounding of its own. */
vec bf16_dot(vec sum, uvec a, uvec b)
{
    for (size_t at = 0; at < sizeof sum; at += sizeof(quad)) {
        quad total;
        quad x;
        quad y;
        memcpy(&total, (char *)&sum + at, sizeof total);
        memcpy(&x, (char *)&a + at, sizeof x);
        memcpy(&y, (char *)&b + at, sizeof y);
        total = (quad)(flushed(total) + flushed(x & 0xffff0000U) * flushed(y & 0xffff0000U));
        total = (quad)flushed((quad)(flushed(total) + flushed(x << 16) * flushed(y << 16)));
        memcpy((char *)&sum + at, &total, sizeof total);
    }
    return sum;
}

/* vcvtneps2bf16 keeps a NaN's upper half, and makes it quiet. */
hvec to_bf16(vec x)
{
    hvec halves;
    for (int i = 0; i < LANES; i++) {
        uint32_t bits = ((uvec)x)[i];
        if (isnan(x[i]))
            halves[i] = (uint16_t)(bits >> 16 | 0x40);
        else
            halves[i] = bits & 0x7f800000U ? mt_to_bf16(x[i]) : (uint16_t)(bits >> 16 & 0x8000);
    }
    return halves;
}

vec fma_of(vec a, vec b, vec c)
{
    for (int i = 0; i < LANES; i++)
        c[i] = fmaf(a[i], b[i], c[i]);
    return c;
}

vec max_of(vec a, vec b)
{
    return choose(a > b, a, b);
}

vec min_of(vec a, vec b)
{
    return choose(a < b, a, b);
}

vec sqrt_of(vec x)
{
    for (int i = 0; i < LANES; i++)
        x[i] = sqrtf(x[i]);
    return x;
}

float lane_sum(vec x)
{
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            x[i] += x[i + half];
    return x[0];
}

uvec widen(hvec x)
{
    return __builtin_convertvector(x, uvec);
}

uvec pair_products(uvec a, uvec b)
{
    for (int i = 0; i < LANES; i += 2) {
        uint64_t product = (uint64_t)a[i] * b[i];
        a[i] = (uint32_t)product;
        a[i + 1] = (uint32_t)(product >> 32);
    }
    return a;
}

void transpose(vec tile[LANES])
{
    transpose_by_zipping(tile);
}

uvec read_part(const void *from, int64_t bytes)
{
    uvec x = {0};
    memcpy(&x, from, (size_t)bytes);
    return x;
}

void write_part(void *to, uvec x, int64_t bytes)
{
    memcpy(to, &x, (size_t)bytes);
}
