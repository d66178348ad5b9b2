/* listing.c - match the kernels that nvcc's objects register with their code in the linked listing. */
#include "sass/listing.h"

#include "gpusim/control.h"

#include <stdlib.h>
#include <string.h>

/* The linker defines these around the section. */
extern const char __start_sass_listing[], __stop_sass_listing[];

typedef struct registered_kernel {
    struct registered_kernel *next;
    const void *address;
    const char *name;
    sass_kernel kernel; /* for the architecture that was last asked for */
} registered_kernel;

static registered_kernel *registered;

/* What nvcc's objects call before main, in place of the CUDA runtime's own functions. */

void **__cudaRegisterFatBinary(void *binary);
void __cudaRegisterFatBinaryEnd(void **handle);
void __cudaUnregisterFatBinary(void **handle);
void __cudaRegisterFunction(void **handle, const char *address, const char *device_function,
                            const char *name);

void **__cudaRegisterFatBinary(void *binary)
{
    return binary;
}

void __cudaRegisterFatBinaryEnd(void **handle)
{
    (void)handle;
}

void __cudaUnregisterFatBinary(void **handle)
{
    (void)handle;
}

void __cudaRegisterFunction(void **handle, const char *address, const char *device_function, const char *name)
{
    (void)handle;
    (void)device_function;
    registered_kernel *entry = gpusim_zeroed(sizeof *entry);
    *entry = (registered_kernel){.next = registered, .address = address, .name = name};
    registered = entry;
}

static registered_kernel *find_registered(const void *address)
{
    registered_kernel *entry = registered;
    while (entry && entry->address != address)
        entry = entry->next;
    return entry;
}

const char *sass_kernel_name(const void *address)
{
    const registered_kernel *entry = find_registered(address);
    return entry ? entry->name : NULL;
}

void sass_set_code(sass_kernel *kernel, const char *code, size_t bytes)
{
    const char *end = code + bytes;
    kernel->instruction_count = 0;
    for (const char *at = code; at < end; at++)
        kernel->instruction_count += *at == '\n';
    kernel->instructions = gpusim_zeroed((size_t)kernel->instruction_count * sizeof(sass_instruction));
    for (int i = 0; i < kernel->instruction_count; i++) {
        kernel->instructions[i].line = code;
        code = (const char *)memchr(code, '\n', (size_t)(end - code)) + 1;
    }
}

bool sass_next_listed(sass_listed *listed)
{
    const char *at = listed->code ? listed->code + listed->code_bytes : __start_sass_listing;
    if (at == __stop_sass_listing)
        return false;
    *listed = (sass_listed){.name = at};
    char *numbers = rawmemchr(at, ' ');
    listed->name_length = (size_t)(numbers - at);
    sass_kernel *kernel = &listed->kernel;
    int *const fields[] = {&kernel->architecture,     &kernel->registers,      &kernel->stack_bytes,
                           &kernel->shared_bytes,     &kernel->max_threads,    &kernel->parameter_count,
                           &kernel->parameter_offset, &kernel->parameter_bytes};
    for (size_t i = 0; i < GPUSIM_COUNT(fields); i++)
        *fields[i] = (int)strtol(numbers, &numbers, 10);
    listed->code_bytes = strtoull(numbers, &numbers, 10);
    listed->code = numbers + 1;
    return true;
}

sass_kernel *sass_find_kernel(const void *address, int architecture)
{
    registered_kernel *entry = find_registered(address);
    if (!entry || entry->kernel.architecture == architecture)
        return entry ? &entry->kernel : NULL;
    for (sass_listed listed = {0}; sass_next_listed(&listed);) {
        if (listed.kernel.architecture == architecture && listed.name_length == strlen(entry->name) &&
            memcmp(listed.name, entry->name, listed.name_length) == 0) {
            free(entry->kernel.instructions);
            entry->kernel = listed.kernel;
            sass_set_code(&entry->kernel, listed.code, listed.code_bytes);
            return &entry->kernel;
        }
    }
    return NULL;
}
