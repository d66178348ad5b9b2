#include "base/streaming.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { LINE_BYTES = 64, LEAST_BYTES = 4 * LINE_BYTES, QUAD_BYTES = 16, AHEAD_BYTES = 1024 };
typedef float quad __attribute__((vector_size(QUAD_BYTES), aligned(1), may_alias));

/* The part of a run that is written past the cache, in bytes from its start. */
typedef struct lines {
    size_t begin, end;
} lines;

/* A run shorter than LEAST_BYTES gets none. */
static lines whole_lines(const void *start, size_t bytes)
{
    size_t begin = -(uintptr_t)start % LINE_BYTES;
    return bytes < LEAST_BYTES ? (lines){0, 0} : (lines){begin, bytes - (bytes - begin) % LINE_BYTES};
}

static inline void store(char *to, quad value)
{
#ifdef __SSE2__
    _mm_stream_ps((float *)(void *)to, value);
#else
    *(quad *)to = value;
#endif
}

void mt_copy_past_cache(void *to, const void *from, size_t bytes)
{
    const lines whole = whole_lines(to, bytes);
    char *out = to;
    const char *in = from;
    memcpy(out, in, whole.begin);
    for (size_t at = whole.begin; at < whole.end; at += LINE_BYTES) {
        const quad *line = (const quad *)(in + at);
        __builtin_prefetch(in + at + AHEAD_BYTES);
        store(out + at, line[0]);
        store(out + at + 1 * QUAD_BYTES, line[1]);
        store(out + at + 2 * QUAD_BYTES, line[2]);
        store(out + at + 3 * QUAD_BYTES, line[3]);
    }
    memcpy(out + whole.end, in + whole.end, bytes - whole.end);
}

void mt_scale_past_cache(float *to, const float *from, int64_t count, float factor)
{
    const lines whole = whole_lines(to, (size_t)count * sizeof *to);
    for (size_t i = 0; i < whole.begin / sizeof *to; i++)
        to[i] = from[i] * factor;
    for (size_t at = whole.begin; at < whole.end; at += QUAD_BYTES)
        store((char *)to + at, *(const quad *)((const char *)from + at) * factor);
    for (size_t i = whole.end / sizeof *to; i < (size_t)count; i++)
        to[i] = from[i] * factor;
}

void mt_finish_stores_past_cache(void)
{
#ifdef __SSE2__
    _mm_sfence();
#endif
}
