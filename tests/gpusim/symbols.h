/* symbols.h - kernels and __shared__ arrays, as the program's own symbol table lists them. */
#ifndef GPUSIM_SYMBOLS_H
#define GPUSIM_SYMBOLS_H

#include "allocation.h"

typedef struct gpusim_symbol {
    gpusim_span span;
    const char *mangled_name;
    bool is_shared_array;
} gpusim_symbol;

/* The function or __shared__ array that holds this address. NULL if none, or if the program is stripped. */
const gpusim_symbol *gpusim_find_symbol(uintptr_t address);

/* The bytes of the __shared__ arrays declared in this function's own body. */
size_t gpusim_shared_bytes_in(const gpusim_symbol *function);

/* The name as in the source, with template arguments but no scope. The caller frees it. */
char *gpusim_short_name(const char *mangled_name);

#endif
