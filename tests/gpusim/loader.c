/* loader.c - dlopen and its companions, which the linker's --wrap sends here.
 *
 * The names that mixtrain asks for yield the stand-in; any other goes on to the real loader. A real library
 * really is unloaded by dlclose, and a crash may follow, so the stand-in's open only with RTLD_NODELETE. */
#include "loader.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

void *real_dlopen(const char *name, int flags) __asm__("__real_dlopen");
void *real_dlsym(void *handle, const char *name) __asm__("__real_dlsym");
int real_dlclose(void *handle) __asm__("__real_dlclose");
const char *real_dlerror(void) __asm__("__real_dlerror");

void *gpusim_dlopen(const char *name, int flags) __asm__("__wrap_dlopen");
void *gpusim_dlsym(void *handle, const char *name) __asm__("__wrap_dlsym");
int gpusim_dlclose(void *handle) __asm__("__wrap_dlclose");
const char *gpusim_dlerror(void) __asm__("__wrap_dlerror");

/* A library's handle is the address of its entry. */
static const gpusim_library *libraries[] = {
    &gpusim_lt_library,
#if MT_HAVE_NCCL
    &gpusim_nccl_library,
#endif
};
static _Thread_local char error_text[256];
static _Thread_local bool has_error;

static void *fail(const gpusim_library *library, const char *reason)
{
    snprintf(error_text, sizeof error_text, "%s: %s", library->file, reason);
    has_error = true;
    return NULL;
}

/* NULL for a handle of the real loader's. */
static const gpusim_library *library_of(const void *handle)
{
    for (size_t i = 0; i < GPUSIM_COUNT(libraries); i++)
        if (handle == &libraries[i])
            return libraries[i];
    return NULL;
}

void *gpusim_dlopen(const char *name, int flags)
{
    for (size_t i = 0; name && i < GPUSIM_COUNT(libraries); i++) {
        if (strcmp(basename(name), libraries[i]->file) != 0)
            continue;
        if (!(flags & RTLD_NODELETE))
            return fail(libraries[i], "dlclose would unload it under a live context: add RTLD_NODELETE");
        if (gpusim_settings()->machine == libraries[i]->absent_from)
            return fail(libraries[i], "cannot open shared object file: No such file or directory");
        return &libraries[i];
    }
    return real_dlopen(name, flags);
}

void *gpusim_dlsym(void *handle, const char *name)
{
    const gpusim_library *library = library_of(handle);
    if (!library)
        return real_dlsym(handle, name);
    for (const gpusim_export *each = library->exports; each->name; each++) {
        if (strcmp(each->name, name) == 0) {
            void *address = NULL;
            memcpy(&address, &each->function, sizeof address);
            return address;
        }
    }
    return fail(library, "undefined symbol: the stand-in does not model it");
}

int gpusim_dlclose(void *handle)
{
    return library_of(handle) ? 0 : real_dlclose(handle);
}

const char *gpusim_dlerror(void)
{
    const bool is_ours = has_error;
    has_error = false;
    return is_ours ? error_text : real_dlerror();
}
