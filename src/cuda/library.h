/* library.h - open a library of NVIDIA's at run time, so that the program also starts without it. */
#ifndef MT_CUDA_LIBRARY_H
#define MT_CUDA_LIBRARY_H

#include "base/error.h"

#include <stddef.h>

/* A function's name, and the place of the pointer to it in a struct. */
typedef struct mt_symbol {
    const char *name;
    size_t offset;
} mt_symbol;

typedef struct mt_library {
    const char *file, *folder; /* the folder is tried if the system's loader does not find the file */
    const char *title, *user, *package; /* for messages: its name, what needs it, and what to install */
    const mt_symbol *symbols;           /* ended by a zeroed entry */
} mt_library;

/* Loads the library for the rest of the process's life, and fills the pointers in the struct `functions`. */
mt_status mt_library_load(const mt_library *library, void *functions, mt_error *err);

#endif
