/* hooks.h - the calls that the compiler plants in kernels.
 *
 * -fsanitize=thread plants one before each load and store. -fsanitize=alignment,bounds plants one
 * behind a test of each pointer and array index, early enough to see a vector access before the
 * optimiser splits it. prelude.h sends them here instead of to the sanitizers' libraries. */
#ifndef GPUSIM_HOOKS_H
#define GPUSIM_HOOKS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GPUSIM_ACCESS_SIZES(X) X(1) X(2) X(4) X(8) X(16)

#define GPUSIM_DECLARE_HOOKS(bytes)               \
    void gpusim_read##bytes(const void *address); \
    void gpusim_write##bytes(const void *address);
GPUSIM_ACCESS_SIZES(GPUSIM_DECLARE_HOOKS)

void gpusim_read_range(const void *address, size_t bytes);
void gpusim_write_range(const void *address, size_t bytes);

/* The start of what the compiler passes to a report. */
typedef struct gpusim_report_site {
    const char *file;
    uint32_t line;
    uint32_t column;
    const void *type;
    unsigned char log2_alignment; /* for a bad pointer only */
} gpusim_report_site;

__attribute__((noreturn)) void gpusim_bad_pointer(const gpusim_report_site *where, uintptr_t address);
__attribute__((noreturn)) void gpusim_bad_index(const gpusim_report_site *where, uintptr_t index);

/* What one launch was allowed says nothing about the next. */
void gpusim_forget_allowed_spans(void);

#ifdef __cplusplus
}
#endif

#endif
