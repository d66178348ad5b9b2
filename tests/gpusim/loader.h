/* loader.h - the libraries that dlopen finds in the stand-in. */
#ifndef GPUSIM_LOADER_H
#define GPUSIM_LOADER_H

#include "control.h"

typedef struct gpusim_export {
    const char *name;
    void (*function)(void);
} gpusim_export;

#define GPUSIM_EXPORT(function) #function, (void (*)(void))(function)

typedef struct gpusim_library {
    const char *file;
    gpusim_machine absent_from;
    const gpusim_export *exports; /* ended by a zeroed entry */
} gpusim_library;

extern const gpusim_library gpusim_lt_library, gpusim_nccl_library;

#endif
