/* allocations.c - the C library's allocators, interposed; under a sanitizer, its hooks instead. */
#include "support/allocations.h"

#if WITH_STAND_IN
#include "gpusim/gpusim.h"
#endif

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#undef SANITIZED
#define SANITIZED
#endif

static atomic_int_fast64_t mallocs, mappings;

static void count(atomic_int_fast64_t *counter)
{
#if WITH_STAND_IN
    if (gpusim_is_inside())
        return;
#endif
    atomic_fetch_add(counter, 1);
}

mt_allocations mt_allocations_so_far(void)
{
    return (mt_allocations){atomic_load(&mallocs), atomic_load(&mappings)};
}

/* The linker sends both names of mmap here, in every build. */
#define COUNT_MAPPINGS(name)                                                                         \
    __typeof__(name) __real_##name, __wrap_##name;                                                   \
    void *__wrap_##name(void *address, size_t size, int protection, int flags, int fd, off_t offset) \
    {                                                                                                \
        count(&mappings);                                                                            \
        return __real_##name(address, size, protection, flags, fd, offset);                          \
    }
COUNT_MAPPINGS(mmap)
COUNT_MAPPINGS(mmap64)

#ifdef SANITIZED

int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                              void (*)(const volatile void *));

static void on_malloc(const volatile void *block, size_t size)
{
    (void)block;
    (void)size;
    count(&mallocs);
}

static void on_free(const volatile void *block)
{
    (void)block;
}

__attribute__((constructor)) static void install_hooks(void)
{
    __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}

#else

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t items, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size)
{
    count(&mallocs);
    return __libc_malloc(size);
}

void *calloc(size_t items, size_t size)
{
    count(&mallocs);
    return __libc_calloc(items, size);
}

void *realloc(void *block, size_t size)
{
    count(&mallocs);
    return __libc_realloc(block, size);
}

void *memalign(size_t alignment, size_t size)
{
    count(&mallocs);
    return __libc_memalign(alignment, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

int posix_memalign(void **out, size_t alignment, size_t size)
{
    *out = memalign(alignment, size);
    return *out ? 0 : ENOMEM;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

#endif
