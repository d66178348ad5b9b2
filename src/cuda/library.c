#include "cuda/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Unloading a library while the CUDA context that holds its kernels lives on can crash the process. */
enum { OPEN_FLAGS = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE };

mt_status mt_library_load(const mt_library *library, void *functions, mt_error *err)
{
    char path[PATH_MAX];
    char reason[512];
    void *handle = dlopen(library->file, OPEN_FLAGS);
    if (!handle) {
        const char *said = dlerror();
        snprintf(reason, sizeof reason, "%s", said ? said : "not found");
        snprintf(path, sizeof path, "%s/%s", library->folder, library->file);
        handle = dlopen(path, OPEN_FLAGS);
    }
    if (!handle)
        return mt_fail(
            err, MT_DEVICE_ERROR,
            "%s could not be loaded (%s); %s needs %s: install %s, or add its folder to LD_LIBRARY_PATH",
            library->title, reason, library->user, library->file, library->package);
    for (const mt_symbol *symbol = library->symbols; symbol->name; symbol++) {
        void *address = dlsym(handle, symbol->name);
        if (!address)
            return mt_fail(err, MT_DEVICE_ERROR, "the %s that was found lacks %s; install %s", library->title,
                           symbol->name, library->package);
        memcpy((char *)functions + symbol->offset, &address, sizeof address);
    }
    return MT_OK;
}
