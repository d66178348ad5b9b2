/* streaming.h - write long runs of memory that this core will not read again, past its caches.
 *
 * An ordinary store first reads its cache line from memory, which is a third of a copy's traffic. These
 * functions write whole lines with non-temporal stores on x86-64, and are plain loops elsewhere. */
#ifndef MT_BASE_STREAMING_H
#define MT_BASE_STREAMING_H

#include <stddef.h>
#include <stdint.h>

/* As memcpy. */
void mt_copy_past_cache(void *to, const void *from, size_t bytes);
/* Sets to[i] = from[i] * factor. The two must not overlap. */
void mt_scale_past_cache(float *to, const float *from, int64_t count, float factor);
/* Orders this thread's earlier calls of those before its later stores, which a lock alone need not do. Call
 * it before another thread or a device is told to read the memory. */
void mt_finish_stores_past_cache(void);

#endif
